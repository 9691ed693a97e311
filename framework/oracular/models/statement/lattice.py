"""Boxes in which some parameters take only whole numbers."""

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.domains import Box


class MixedBox(Box):
    """A product of intervals and of evenly spaced whole numbers.

    Args:
        low: The lowest value of each parameter.
        high: The highest.
        strides: The distance between a parameter's values, or 0 if it is real.
    """

    def __init__(self, low: ArrayLike, high: ArrayLike, strides: ArrayLike) -> None:
        super().__init__(low, high)
        self.strides: Floats = np.array(strides, float)

    @property
    def count(self) -> float:
        """How many combinations of values the whole-number parameters have."""
        is_whole = self.strides > 0
        return float(np.prod(1 + self.width[is_whole] / self.strides[is_whole]))

    def project(self, points: Floats) -> Floats:
        points = super().project(points)
        for axis in np.flatnonzero(self.strides).tolist():
            points[..., axis] = self.nearest(axis, points[..., axis])
        return points

    def nearest(self, axis: int, places: Floats) -> Floats:
        """Return the values of one parameter that are closest to some `places` in its bounds."""
        low, stride = self.low[axis], self.strides[axis]
        return np.asarray(low + stride * np.round((places - low) / stride)) if stride else places

    def values(self, axis: int) -> Floats:
        """Return every value of a whole-number parameter."""
        return np.arange(self.low[axis], self.high[axis] + 1, self.strides[axis])
