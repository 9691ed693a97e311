"""Parameter sets. Points are rows of an array."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Bools, Floats
from oracular.errors import InputError


class Domain(ABC):
    """A compact set of parameters, inside the box from `low` to `high`."""

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low: Floats = np.array(low, float, ndmin=1)
        self.high: Floats = np.array(high, float, ndmin=1)
        if not (np.isfinite(self.low).all() and np.isfinite(self.high).all()):
            raise InputError(f"the parameter set must be bounded, not {self.low} to {self.high}")
        if not (self.low < self.high).all():
            raise InputError(f"each lower limit {self.low} must be below its upper {self.high}")
        self.dim = len(self.low)
        self.width: Floats = self.high - self.low

    @abstractmethod
    def project(self, points: Floats) -> Floats:
        """For each point, itself if it is in the set, and otherwise a nearby point that is."""

    def allows(self, points: Floats) -> Bools:
        """Which of some (points, dim) are in the set, up to rounding."""
        return np.asarray((abs(self.project(points) - points) <= 1e-14 * self.width).all(axis=1))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Points all over the set, to start searches from."""
        return self.from_unit(rng.random((count, self.dim)))

    def to_unit(self, points: Floats) -> Floats:
        """Coordinates in which the bounding box is the unit cube."""
        return (points - self.low) / self.width

    def from_unit(self, unit: Floats) -> Floats:
        """The inverse of `to_unit`, projected into the set."""
        return self.project(self.low * (1 - unit) + self.high * unit)


class Box(Domain):
    """An interval, or a product of intervals."""

    def project(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(points, self.low), self.high)


class Ball(Domain):
    """A Euclidean ball, or with `positive`, its part with no coordinate below the centre's."""

    def __init__(self, center: ArrayLike, radius: float, *, positive: bool = False) -> None:
        self.center: Floats = np.array(center, float, ndmin=1)
        self.radius, self.positive = radius, positive
        super().__init__(self.center - (0 if positive else radius), self.center + radius)

    def project(self, points: Floats) -> Floats:
        offsets = (points - self.center) / self.radius
        if self.positive:
            offsets = np.maximum(offsets, 0)
        lengths = np.linalg.norm(offsets, axis=-1, keepdims=True)
        return np.asarray(self.center + self.radius * offsets / np.maximum(lengths, 1))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        directions = rng.standard_normal((count, self.dim))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        # Worst cases favour the surface, so a third of the points land on it.
        lengths = self.radius * rng.uniform(0, 1.5, (count, 1))
        return self.project(
            self.center + lengths * (abs(directions) if self.positive else directions)
        )


class Simplex(Domain):
    """Probability vectors on a number of cells."""

    def __init__(self, cells: int) -> None:
        super().__init__(np.zeros(cells), np.ones(cells))

    def project(self, points: Floats) -> Floats:
        descending = -np.sort(-points, axis=-1)
        shifts = (np.cumsum(descending, axis=-1) - 1) / np.arange(1, self.dim + 1)
        return np.asarray(np.maximum(points - shifts.max(axis=-1, keepdims=True), 0))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        # From nearly one cell to nearly uniform.
        concentrations = np.exp(rng.uniform(np.log(0.5 / self.dim), np.log(10), count))
        return np.array([rng.dirichlet(np.full(self.dim, each)) for each in concentrations])
