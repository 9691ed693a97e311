"""Means that each have their own standard error, about a stated centre or about their own mean."""

import functools
import math

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.strategies import Estimator
from oracular_plugins.gaussian.ellipsoid.model import AxisModel, Shrink, moderate_numbers
from oracular_plugins.gaussian.rules import vector_estimator


@attrs.frozen(slots=False)
class AboutCenter(AxisModel):
    """Means in a ball about a stated centre. The axes are the scored coordinates, sorted by noise.

    Attributes:
        dim: The number of coordinates in the data, of which the first ones are scored.
        errors: The standard errors of the scored coordinates, (scored,).
        center: The centre of the ball on those, (scored,).
    """

    dim: int
    errors: Floats = attrs.field(eq=attrs.cmp_using(np.array_equal))
    center: Floats = attrs.field(eq=attrs.cmp_using(np.array_equal))

    @functools.cached_property
    def deviations(self) -> Floats:
        return self.errors[self._order]

    def on_axes(self, rows: Floats) -> Floats:
        """Return (rows, scored) data as (rows, axes) values of X."""
        return np.asarray((moderate_numbers(rows) - self.center)[:, self._order])

    def estimator(self, shrink: Shrink) -> Estimator:
        back = np.argsort(self._order)
        return vector_estimator(
            lambda rows: self.center + shrink(self.on_axes(rows))[0][:, back], self.dim, len(back)
        )

    @functools.cached_property
    def _order(self) -> Ints:
        return np.argsort(-self.errors, kind="stable")


@attrs.frozen(slots=False)
class AboutMean(AxisModel):
    """θ is a free level, its plain mean, plus a spread that lies in the ball.

    The axes are the contrasts of the data whose errors are independent. The precision-weighted
    mean is independent of them all, but it measures the level plus a weighted mean of the spread.
    That part has to be estimated and subtracted, which gives the model its tilt. No rule depends on
    the signs of the axes, or on the choice among axes of equal noise.

    Attributes:
        errors: The standard errors, (dim,).
    """

    errors: Floats = attrs.field(eq=attrs.cmp_using(np.array_equal))

    @property
    def deviations(self) -> Floats:
        return self._contrasts[0]

    @functools.cached_property
    def tilt(self) -> Floats:
        unequal = self._weights - self._weights[0]
        return np.asarray(math.sqrt(len(self.errors)) * unequal @ self._contrasts[1])

    @property
    def constant(self) -> float:
        return float(len(self.errors) * self._weights**2 @ self.errors**2)

    def on_axes(self, rows: Floats) -> Floats:
        """Return (rows, dim) data as (rows, axes) values of X."""
        return np.asarray((moderate_numbers(rows) - rows[:, :1]) @ self._contrasts[1])

    def reported(self, values: Floats, tilted: Floats) -> Floats:
        """The result is the means less the data's precision-weighted mean, (rows, dim)."""
        levels = tilted[:, None] / math.sqrt(len(self.errors))
        return np.asarray(values @ self._contrasts[1].T - levels)

    def from_reported(self, values: Floats) -> tuple[Floats, Floats]:
        return values @ self._contrasts[1], -values.sum(axis=1) / math.sqrt(len(self.errors))

    def estimator(self, shrink: Shrink) -> Estimator:
        def estimates(rows: Floats) -> Floats:
            return (rows @ self._weights)[:, None] + self.reported(*shrink(self.on_axes(rows)))

        return vector_estimator(estimates, len(self.errors), len(self.errors))

    @functools.cached_property
    def _weights(self) -> Floats:
        precisions = (self.errors.min() / self.errors) ** 2
        return np.asarray(precisions / precisions.sum())

    @functools.cached_property
    def _contrasts(self) -> tuple[Floats, Floats]:
        """The deviations, and the (dim, axes) matrix that has an axis in each column."""
        basis = np.linalg.qr(np.ones((len(self.errors), 1)), mode="complete").Q[:, 1:]
        _, deviations, rotation = np.linalg.svd(self.errors[:, None] * basis, full_matrices=False)
        return deviations, basis @ rotation.T
