"""The interface through which SciPy's and torch's distributions are used.

The object inside may be for one parameter value or for many, and arguments broadcast against it.
"""

import enum
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from oracular.arrays import Bools, Floats, Ints


class DataType(enum.Enum):
    """What one of the user's distributions draws."""

    CONTINUOUS = enum.auto()  # independent numbers with densities
    DISCRETE = enum.auto()  # independent numbers with probabilities
    COUNTS = enum.auto()  # a multinomial vector
    OTHER_COUNTS = enum.auto()  # any other vector of counts with a fixed total
    JOINT = enum.auto()  # any other vector with a density

    @property
    def is_vector(self) -> bool:
        """Whether the numbers of one draw depend on each other."""
        return self not in (DataType.CONTINUOUS, DataType.DISCRETE)


class Adapter(ABC):
    """One distribution, for one parameter value or for a batch of them.

    Attributes:
        kind: What it draws.
        has_cdf: Whether `below` and `above` work. If not, the density is integrated.
        has_quantiles: Whether `quantile` is fast. If not, they are found from the density.
        is_angle: Whether the density has the period 2π.
    """

    kind: DataType
    has_cdf = True
    has_quantiles = True
    is_angle = False

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    @abstractmethod
    def log_density(self, x: Floats) -> Floats:
        """Return the log density or probability at `x`, which is −∞ outside the support."""

    def below(self, x: Floats) -> Floats:
        """Return the probability of at most `x`."""
        raise NotImplementedError

    def above(self, x: Floats) -> Floats:
        """Return the probability of more than `x`, accurately in the far tail."""
        raise NotImplementedError

    @abstractmethod
    def support(self) -> tuple[Floats, Floats]:
        """Return the lowest and the highest possible value."""

    def moments(self) -> tuple[Floats, Floats]:
        """Return the mean and the variance of a scalar law, or NaN if they are not known."""
        return np.array(np.nan), np.array(np.nan)

    def quantile(self, level: float | Floats) -> Floats:
        """Return a quantile. Without `has_quantiles` it may be rough, as that of draws is."""
        draws = self.draws(1024, np.random.default_rng(0))
        return np.asarray(np.quantile(draws, level, 0, method="nearest"))

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` independent draws, along the first axis."""

    def counts(self) -> tuple[Floats, Floats]:
        """Return a multinomial's number of trials and its probabilities."""
        raise NotImplementedError

    def distinct(self, shape: tuple[int, ...], column: int) -> tuple[Self, Ints, Ints] | None:
        """Drop the members of a batch whose laws repeat, or return None if that cannot be told.

        Args:
            shape: The shape of the batch, whose first axis counts its members.
            column: Only the law of this number of a draw is compared.

        Returns:
            The smaller batch, and `distinct_rows` of the members.
        """
        return None

    def listed_values(self) -> Floats | None:
        """Return all the values of a discrete law that is not on a lattice, and otherwise None."""
        return None

    def shape(self) -> tuple[int, ...]:
        """Return the shape of one draw."""
        if self.kind.is_vector:
            return self.draws(2, np.random.default_rng(0)).shape[1:]
        return np.shape(self.quantile(0.5)) if self.has_cdf else np.shape(self.support()[0])


def distinct_rows(rows: Floats | Ints) -> tuple[Ints, Ints]:
    """Return the index of the first row of each kind, and for every row the number of its kind."""
    varying = np.ascontiguousarray(rows[:, (rows != rows[:1]).any(axis=0)], float)
    if varying.shape[1] < 2:
        keys = varying.sum(axis=1)
    else:
        keys = varying.view(f"V{varying.strides[0]}")[:, 0]
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def same_value(some: Floats, others: Floats) -> Bools:
    """Return which values are equal apart from rounding, as 0.1 + 0.2 and 0.3 are."""
    return np.asarray(abs(some - others) <= 1e-14 * (abs(some) + abs(others)))


def nearest(values: Floats, x: Floats) -> Ints:
    """Return the index of the closest of the sorted `values` to each `x`."""
    return np.searchsorted((values[1:] + values[:-1]) / 2, x)
