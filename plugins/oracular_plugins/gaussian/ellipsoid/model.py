"""A user's problem, rotated to axes on which the errors are independent."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats, finite_numbers
from oracular.errors import InputError
from oracular.games.strategies import Estimator
from oracular.numerics.blocks import in_blocks

Shrink: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""Maps (rows, axes) data X to estimates of θ, (rows, axes), and of tilt·θ, (rows,)."""

_LARGEST_NUMBER = 1e120


class AxisModel(ABC):
    """Independent Xᵢ ~ N(θᵢ, deviationsᵢ²), with ‖θ‖ bounded.

    The loss is the squared error in θ, plus that in the one number tilt·θ, plus `constant`. Only a
    free common level gives a tilt or a constant. A subclass is a frozen attrs class whose fields
    are saved with each rule.
    """

    @property
    @abstractmethod
    def deviations(self) -> Floats:
        """The standard deviations, in decreasing order and the user's units, (axes,)."""

    @abstractmethod
    def estimator(self, shrink: Shrink) -> Estimator:
        """Return the function that puts the user's data on the axes, shrinks, and rotates back."""

    @functools.cached_property
    def tilt(self) -> Floats:
        """The coefficients of the extra number that is scored, (axes,)."""
        return np.zeros(len(self.deviations))

    @property
    def constant(self) -> float:
        """The part of the risk that is the same for every rule."""
        return 0.0

    @property
    def variances(self) -> Floats:
        """The squares of the deviations, (axes,)."""
        return self.deviations**2

    @property
    def unbiased_risk(self) -> float:
        """The risk of X itself."""
        return float(self.variances @ (1 + self.tilt**2)) + self.constant

    def reported(self, values: Floats, tilted: Floats) -> Floats:
        """Rotate (rows, axes) values of θ and (rows,) of tilt·θ to the numbers that users judge.

        Those are the user's means, or in regression the coefficients on the axes.
        """
        return values

    def from_reported(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the inverse of `reported`."""
        return values, np.zeros(len(values))

    def losses(self, shrink: Shrink, theta: Floats, noise: Floats) -> Floats:
        """Return a rule's losses for (draws, axes) standard normal `noise`. θ broadcasts to it."""
        estimates, tilted = shrink(theta + self.deviations * noise)
        squares = ((estimates - theta) ** 2).sum(axis=1) + (tilted - theta @ self.tilt) ** 2
        return np.asarray(squares + self.constant)

    def rough_risks(self, shrink: Shrink, thetas: Floats, rng: np.random.Generator) -> Floats:
        """Return a rule's risks at (n, axes) values of θ, simulated on a few shared draws."""
        count = int(np.clip(2**18 // thetas.size, 2, 512))
        noise = rng.standard_normal((count, thetas.shape[1]))
        noise = np.vstack([noise, -noise]) / np.sqrt((noise**2).mean(axis=0))

        def risks(some: Floats) -> Floats:
            tiled = np.tile(noise, (len(some), 1))
            losses = self.losses(shrink, some.repeat(len(noise), axis=0), tiled)
            return np.asarray(losses.reshape(len(some), -1).mean(axis=1))

        return in_blocks(risks, thetas, noise.size)


def moderate_numbers(data: ArrayLike) -> Floats:
    """Return data as an array. Raise InputError if rotating or squaring them could overflow."""
    values = finite_numbers(data)
    if abs(values).max(initial=0) > _LARGEST_NUMBER:
        raise InputError(f"the data hold a number past the limit of {_LARGEST_NUMBER:g}")
    return values
