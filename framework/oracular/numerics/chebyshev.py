"""Piecewise Chebyshev interpolation, and a bound on the maximum of such a curve."""

import functools
from collections.abc import Callable
from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time

_MOST_PIECES = 20_000


@attrs.frozen(eq=False)
class Piecewise:
    """One Chebyshev series, a row of `coefficients`, between each pair of `breaks`."""

    breaks: Floats
    coefficients: Floats

    @classmethod
    def through(cls, function: Callable[[Floats], Floats], breaks: Floats, degree: int) -> Self:
        """Interpolates at the Chebyshev extreme points of each piece."""
        return cls(breaks, _fit(function, breaks[:-1], breaks[1:], degree))

    @classmethod
    def resolving(
        cls,
        function: Callable[[Floats], Floats],
        breaks: Floats,
        degree: int,
        error: float,
        size: float,
    ) -> Self:
        """Halves pieces until each is right to `error`, relative to its own size or `size`."""
        left, right = breaks[:-1], breaks[1:]
        starts, series, floor = [], [], 2e-18 * np.ptp(breaks)
        for depth in range(40, -1, -1):
            check_time()
            fitted = _fit(function, left, right, degree)
            done = _tails(fitted) <= error * np.maximum(size, abs(fitted[:, 0]))
            # Between neighbouring numbers, as on the two sides of a jump, there is nothing to miss.
            if (
                slivers := right - left <= 2 * np.spacing(np.maximum(abs(left), abs(right))) + floor
            ).any():
                ends = function(np.append(left[slivers], right[slivers])).reshape(2, -1)
                fitted[slivers], done[slivers] = 0, True
                fitted[slivers, 0] = ends.max(axis=0)
            if depth == 0 or len(left) > _MOST_PIECES:
                done[:] = True
            starts.append(left[done])
            series.append(fitted[done])
            if done.all():
                break
            left, right = left[~done], right[~done]
            middle = (left + right) / 2
            left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
        order = np.argsort(np.concatenate(starts), kind="stable")
        return cls(
            np.append(np.concatenate(starts)[order], breaks[-1]), np.concatenate(series)[order]
        )

    @property
    def tail(self) -> float:
        """The size of the last coefficients: an estimate of the interpolation's error."""
        return float(_tails(self.coefficients).max())

    def __call__(self, points: Floats) -> Floats:
        """Clenshaw's recurrence, for points between the first and the last break."""
        piece = np.searchsorted(self.breaks[1:-1], points)
        left, right = self.breaks[piece], self.breaks[piece + 1]
        twice = 2 * (2 * points - left - right) / (right - left)
        later, last = np.zeros_like(twice), np.zeros_like(twice)
        for column in self.coefficients.T[:0:-1]:
            later, last = last, column[piece] + twice * last - later
        return np.asarray(self.coefficients[:, 0][piece] + twice * last / 2 - later)

    def ceiling(self, slack: float) -> float:
        """A value that the curve never exceeds, within about `slack` of its maximum.

        In t = arccos x a piece is a cosine series, whose second derivative is at most Σ k²|cₖ|.
        That limits how far it can rise between samples, and cells that could hide more are split.
        """
        orders = np.arange(self.coefficients.shape[1])
        bends = abs(self.coefficients) @ orders**2
        piece = np.arange(len(bends))
        start, width, parts = np.zeros(len(bends)), np.pi, 2 * len(orders)
        highest = -np.inf
        while True:
            width /= parts
            angles = start[:, None] + width * np.arange(parts + 1)
            values = np.polynomial.chebyshev.chebval(
                np.cos(angles), self.coefficients[piece].T[:, :, None], tensor=False
            )
            highest = max(highest, values.max())
            tops = np.maximum(values[:, 1:], values[:, :-1]) + bends[piece, None] * width**2 / 8
            row, cell = np.nonzero(tops > highest + slack)
            if not len(row) or len(row) > 10 * _MOST_PIECES or width < 1e-9:
                return float(max(highest + slack, tops.max()))
            piece, start, parts = piece[row], angles[row, cell], 16


def _tails(coefficients: Floats) -> Floats:
    return np.asarray(abs(coefficients[:, -3:]).sum(axis=1))


def _fit(function: Callable[[Floats], Floats], left: Floats, right: Floats, degree: int) -> Floats:
    shares, transform = extreme_points(degree)
    points = left[:, None] * (1 - shares) + right[:, None] * shares
    points = points.clip(left[:, None], right[:, None])  # rounding must not cross a jump
    return function(points.ravel()).reshape(points.shape) @ transform


@functools.lru_cache(64)
def extreme_points(degree: int) -> tuple[Floats, Floats]:
    """Where the extreme points lie between 0 and 1, and the map from values there to a series."""
    if degree == 0:
        return np.zeros(1), np.ones((1, 1))
    angles = np.linspace(np.pi, 0, degree + 1)
    transform = np.cos(np.outer(angles, np.arange(degree + 1))) * 2 / degree
    transform[[0, -1]] /= 2
    transform[:, [0, -1]] /= 2
    return (1 + np.cos(angles)) / 2, transform
