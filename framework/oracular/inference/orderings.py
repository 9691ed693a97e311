"""Test statistics. Each is large when an outcome suggests that the target is above a null value."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.inference.climbing import climb
from oracular.inference.lattices import Lattice
from oracular.inference.likelihood import RIGHT_ANGLE
from oracular.models.statement.functions import ExtendedFunction
from oracular.problems import one_of

ORDERINGS = ("likelihood-ratio", "score")
TIE = 1e-6
"""Statistics closer than this, relative to their size or to one, count as equal."""


@attrs.frozen(eq=False)
class Fits:
    """Maximum likelihood fits: (outcomes, dim) angles, and the (outcomes,) log likelihoods."""

    angles: Floats
    logs: Floats

    @classmethod
    def of(
        cls,
        lattice: Lattice,
        data: Floats,
        starts: Floats,
        null: float | None = None,
        precision: float = 0.01,
    ) -> "Fits":
        """Fit each row of `data` from its row of `starts`, with the target at `null` if given."""
        model = lattice.model

        def log_likelihood(angles: Floats, rows: Any) -> Floats:
            return model.at(angles).log_likelihood(data[rows])

        return cls(
            *climb(
                model, log_likelihood, starts, lattice.spacing(starts), null, precision=precision
            )
        )


class Ordering:
    """The signed root of the likelihood ratio, the score statistic, or a user's `f(data, null)`."""

    def __init__(self, given: str | Callable[..., Any] | None, width: int) -> None:
        self.name = "the user's" if callable(given) else given or ORDERINGS[0]
        self._function, self._null = None, 0.0
        # The score depends on where a fit is, and the likelihood ratio only on how high it is.
        self.precision = 2e-3 if self.name == "score" else 0.01
        if callable(given):
            self._function = ExtendedFunction(
                "ordering", lambda data: given(data, self._null), width
            )
        else:
            one_of(*ORDERINGS)("ordering", self.name)

    @property
    def needs_fits(self) -> bool:
        """Whether the statistic needs maximum likelihood fits, as every named ordering does."""
        return self._function is None

    def given(self, data: Floats, null: float) -> Floats:
        """Return the user's statistic for (outcomes, width) data. NaN, as from 0 / 0, is zero."""
        assert self._function is not None
        self._null = null
        return np.nan_to_num(self._function.scalars(data), posinf=1e30, neginf=-1e30)

    def from_fits(
        self,
        lattice: Lattice,
        data: Floats,
        null: float,
        under_null: Fits,
        free: Callable[[], Fits],
    ) -> Floats:
        """Return the (outcomes,) statistics. `free` gives the fits that ignore the null."""
        if self.name == "score":
            return _score(lattice, data, under_null.angles)
        found = free()
        return signed_root(found.logs, under_null.logs, lattice.model.target(found.angles) - null)


def signed_root(free: Floats, under_null: Floats, direction: Floats) -> Floats:
    """Return the signed root of the likelihood ratio, or ±1e4 if the null rules an outcome out."""
    gain = np.maximum(free, -1e300) - np.maximum(under_null, -1e300)
    return np.asarray(np.sign(np.nan_to_num(direction)) * np.sqrt(2 * gain.clip(0, 5e7)))


def _score(lattice: Lattice, data: Floats, angles: Floats) -> Floats:
    """The score statistic that the means and variances of the data give at the null's fit.

    It is Rao's for binomial, multinomial and Poisson counts and for normal means, and so Farrington
    and Manning's for two proportions.
    """
    model, (count, dim) = lattice.model, angles.shape
    steps = 1e-4 * lattice.spacing(angles)
    angles = np.clip(angles, 3 * steps, RIGHT_ANGLE - 3 * steps)
    moves = np.vstack([np.zeros(dim), np.eye(dim), -np.eye(dim)])
    points = (angles + moves[:, None] * steps).reshape(-1, dim)
    means, variances = (each.reshape(len(moves), count, -1) for each in model.at(points).moments())
    targets = model.target(points).reshape(len(moves), count)
    spreads = np.sqrt(np.maximum(variances[0], 1e-300))
    slopes = (means[1 : 1 + dim] - means[1 + dim :]) / spreads
    if not np.isfinite(slopes).all() or not slopes.any():
        raise InputError("the score ordering needs data whose means exist and follow the target")
    gradient = (targets[1 : 1 + dim] - targets[1 + dim :]).T
    # The weights that make a linear estimate of the target from the standardised data.
    weights = np.einsum("nwd,nd->nw", np.linalg.pinv(slopes.transpose(1, 0, 2)), gradient)
    estimate = (weights * (data - means[0]) / spreads).sum(axis=1)
    return np.asarray(np.clip(estimate / (np.linalg.norm(weights, axis=1) + 1e-300), -1e4, 1e4))


def margins(statistics: Floats, observed: float, side: str) -> Floats:
    """Return numbers that are zero or more for the outcomes at least as extreme as `observed`."""
    tie = TIE * max(abs(observed), 0.1)
    if side == "shortest":
        return abs(statistics) - (abs(observed) - tie)
    return statistics - (observed - tie) if side == "greater" else (observed + tie) - statistics
