"""The interface through which SciPy's and torch's distributions are used.

The object inside may be for one parameter value or for many, and arguments broadcast against it.
"""

import enum
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from oracular.arrays import Bools, Floats, Ints


class DataType(enum.Enum):
    CONTINUOUS = enum.auto()  # independent numbers with densities
    DISCRETE = enum.auto()  # independent numbers with probabilities
    COUNTS = enum.auto()  # a multinomial vector
    OTHER_COUNTS = enum.auto()  # any other vector of counts with a fixed total
    JOINT = enum.auto()  # any other vector with a density

    @property
    def is_vector(self) -> bool:
        return self not in (DataType.CONTINUOUS, DataType.DISCRETE)


class Adapter(ABC):
    """Without `has_cdf`, the density is integrated. `is_angle` marks a density of period 2π."""

    kind: DataType
    has_cdf = True
    has_quantiles = True
    is_angle = False

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    @abstractmethod
    def log_density(self, x: Floats) -> Floats:
        """Minus infinity outside the support."""

    def below(self, x: Floats) -> Floats:
        """The chance of falling below, for a law that `has_cdf`."""
        raise NotImplementedError

    def above(self, x: Floats) -> Floats:
        raise NotImplementedError

    @abstractmethod
    def support(self) -> tuple[Floats, Floats]: ...

    def quantile(self, level: float) -> Floats:
        """It may be rough, since it only shows where to look. By default it is that of draws."""
        draws = self.draws(1024, np.random.default_rng(0))
        return np.asarray(np.quantile(draws, level, 0, method="nearest"))

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> Floats: ...

    def counts(self) -> tuple[Floats, Floats]:
        """A multinomial's number of trials and its probabilities."""
        raise NotImplementedError

    def listed_values(self) -> Floats | None:
        """All the values, for a discrete law that is not on a lattice."""
        return None

    def shape(self) -> tuple[int, ...]:
        """The shape of one draw."""
        if self.kind.is_vector:
            return self.draws(2, np.random.default_rng(0)).shape[1:]
        return np.shape(self.quantile(0.5)) if self.has_cdf else np.shape(self.support()[0])


def same_value(some: Floats, others: Floats) -> Bools:
    """Whether values of a discrete law are equal apart from rounding, as 0.1 + 0.2 and 0.3 are."""
    return np.asarray(abs(some - others) <= 1e-14 * (abs(some) + abs(others)))


def nearest(values: Floats, x: Floats) -> Ints:
    """The index of the sorted value that is closest to each `x`."""
    return np.searchsorted((values[1:] + values[:-1]) / 2, x)
