"""A user's problem, turned to axes on which the errors are independent."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats, finite_numbers
from oracular.errors import InputError
from oracular.games.listings import Finding
from oracular.games.strategies import Estimator

Shrink: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""Takes rows of X, and gives for each an estimate of θ and an estimate of tilt·θ."""

_LARGEST_NUMBER = 1e120


class Model(ABC):
    """Xᵢ ~ N(θᵢ, deviationsᵢ²) with ‖θ‖ ≤ radius. The deviations are in falling order.

    The loss is the squared error in θ, plus that in the one number tilt·θ, plus `constant`.
    """

    risk_name: str
    coordinates: int  # how many of the user's numbers the loss is summed over

    def __init__(
        self, deviations: Floats, radius: float, tilt: Floats | None = None, constant: float = 0.0
    ) -> None:
        self.deviations, self.radius, self.constant = deviations, radius, constant
        self.variances = deviations**2
        self.tilt = np.zeros(len(deviations)) if tilt is None else tilt

    @property
    def unbiased_risk(self) -> float:
        """The risk of X itself."""
        return float(self.variances @ (1 + self.tilt**2)) + self.constant

    @abstractmethod
    def estimator(self, shrink: Shrink) -> Estimator:
        """From the user's data to X, and from its estimate back."""

    @abstractmethod
    def baselines(self, pinsker: float) -> dict[str, float]:
        """Exact worst cases under the names that this user knows, given Pinsker's."""

    def baseline_risks(self, thetas: Floats, pinsker: Floats) -> dict[str, ArrayLike]:
        """The same estimators' risks at some rows of θ, given Pinsker's."""
        return {}

    def findings(self, upper: float) -> list[Finding]:
        """What else this user should know."""
        return []


def moderate_numbers(data: ArrayLike) -> Floats:
    """Data as an array, if they are small enough to turn and to square without overflow."""
    values = finite_numbers(data)
    if abs(values).max(initial=0) > _LARGEST_NUMBER:
        raise InputError(f"the data hold a number past the limit of {_LARGEST_NUMBER:g}")
    return values
