"""The radius of a confidence ball about the estimate, valid at every θ in the parameter set.

Put θ on the first axis, X = (b + z, rest), and s = ‖rest‖. With c = g(r) / r, the squared error is
(cz − (1 − c)b)² + (cs)². On each cell of a grid in (z, s), and for b in an interval, it is bounded
from the ranges of its parts. The intervals whose quantile is highest are halved.
"""

import heapq
import math

import numpy as np
from scipy import special

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular_plugins.gaussian.radial.risk import LengthFunction, range_of_norms

_TAIL = 7.0
_SAMPLES_PER_UNIT = 128
_BINS = 4096
_MOST_INTERVALS = 150
_NARROWEST = 0.02


def ball_radius(
    dim: int, radius: float, length: LengthFunction, level: float, free_level: bool
) -> float:
    """Return a distance from the estimate within which θ lies with probability at least `level`.

    Args:
        dim: The number of coordinates. The noise is 1.
        radius: The largest ‖θ‖.
        length: The rule's function g.
        level: The coverage.
        free_level: Whether a common level adds one more coordinate, with a plain N(0, 1) error.
    """
    cells = _Quadrature(dim, radius, length)

    def entry(least: float, most: float) -> tuple[float, float, float]:
        return -_quantile(cells.errors(least, most), cells.chances, level, free_level), least, most

    intervals = [entry(0, radius)]
    while len(intervals) < _MOST_INTERVALS:
        check_time()
        _, least, most = intervals[0]
        if most - least < _NARROWEST * min(radius, 1):
            break
        heapq.heapreplace(intervals, entry(least, (least + most) / 2))
        heapq.heappush(intervals, entry((least + most) / 2, most))
    return -intervals[0][0]


def usual_radius(dim: int, level: float) -> float:
    """Return the radius of the usual confidence ball, about X itself, at noise 1."""
    return math.sqrt(special.chdtri(dim, 1 - level))


class _Quadrature:
    def __init__(self, dim: int, radius: float, length: LengthFunction) -> None:
        self._z = np.linspace(-_TAIL, _TAIL, 281 if dim > 1 else 8001)[:, None]
        self._s, across = np.zeros(2), np.ones(1)
        if dim > 1:
            self._s = np.linspace(max(math.sqrt(dim - 1) - 5.5, 0), math.sqrt(dim - 1) + 5.5, 161)
            across = np.diff(special.chdtr(dim - 1, self._s**2))
        self.chances = np.diff(special.ndtr(self._z), axis=0) * across

        self._low, high = range_of_norms(dim, 0, radius)
        r = self._low + np.arange((high - self._low + 6) * _SAMPLES_PER_UNIT) / _SAMPLES_PER_UNIT
        r = np.maximum(r, 1e-9)
        ratio = length(r) / r
        # c is a rising part less a falling part, which gives its range on any interval at once.
        self._rises = ratio[0] + np.append(0, np.cumsum(np.maximum(np.diff(ratio), 0)))
        self._falls = self._rises - ratio
        self._between_samples = abs(np.diff(ratio, 2)).max()

    def errors(self, least: float, most: float) -> Floats:
        """Return the largest error on each cell, for b from `least` to `most`."""
        z_low, z_high, s_low, s_high = self._z[:-1], self._z[1:], self._s[:-1], self._s[1:]
        x_low, x_high = least + z_low, most + z_high
        nearest = np.sqrt(np.clip(0, x_low, x_high) ** 2 + s_low**2)
        farthest = np.sqrt(np.maximum(x_low**2, x_high**2) + s_high**2)
        first = ((nearest - self._low) * _SAMPLES_PER_UNIT).astype(int)
        last = ((farthest - self._low) * _SAMPLES_PER_UNIT).astype(int) + 1
        largest = np.zeros(self.chances.shape)
        # The squared error is convex in c, z and b one at a time, so a corner attains its maximum.
        for c in (
            np.maximum(self._rises[first] - self._falls[last] - self._between_samples, 0),
            self._rises[last] - self._falls[first] + self._between_samples,
        ):
            middle = c * (z_low + z_high) / 2 - (1 - c) * (least + most) / 2
            along = abs(middle) + c * (z_high - z_low) / 2 + abs(1 - c) * (most - least) / 2
            largest = np.maximum(largest, along**2 + (c * s_high) ** 2)
        return np.sqrt(largest)


def _quantile(errors: Floats, chances: Floats, level: float, free_level: bool) -> float:
    """Round the errors up to bins. Whatever the cells leave out counts as not covered."""
    least = errors.min()
    step = (errors.max() - least) / _BINS + 1e-300
    mass = np.bincount(((errors - least) / step).astype(int).ravel(), chances.ravel())
    tops = least + step * np.arange(1, len(mass) + 1)
    if not free_level:
        return float(tops[np.searchsorted(np.cumsum(mass), level)])
    low, high = 0.0, tops[-1] + _TAIL
    for _ in range(24):
        middle = (low + high) / 2
        covered = mass @ special.erf(np.sqrt(np.maximum(middle**2 - tops**2, 0) / 2))
        low, high = (low, middle) if covered >= level else (middle, high)
    return float(high)
