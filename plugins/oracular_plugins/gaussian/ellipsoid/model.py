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


def moderate_numbers(data: ArrayLike) -> Floats:
    """Return data as an array. Raise InputError if rotating or squaring them could overflow."""
    values = finite_numbers(data)
    if abs(values).max(initial=0) > _LARGEST_NUMBER:
        raise InputError(f"the data hold a number past the limit of {_LARGEST_NUMBER:g}")
    return values
