"""Gradients from differences of values, over intervals that suit the noise and each variable."""

import numpy as np

from oracular.arrays import Floats, Ints
from oracular.subspace.objectives import along_axes
from oracular.subspace.search import ROUNDING, Search

_MOST_PASSES = 8
_PILOT_AXES = 5


class Differences:
    """Estimates the slope and the curvature along each axis, at the point of a search.

    An interval h is set by its *height*, the second-order rise curvature × h² / 2. Tying that to
    the noise balances the errors of noise and of truncation, whatever the units of the variables.

    Attributes:
        slopes, curvatures: the latest estimates, (d,).
        errors: the standard deviation that noise gives each slope, (d,).
        walls: +1 or -1 where the function was not finite on that side of the point, else 0, (d,).
    """

    def __init__(self, search: Search) -> None:
        size = len(search.point)
        self._search = search
        self.slopes, self.curvatures, self.errors, self.walls = np.zeros((4, size))
        self._movable = np.flatnonzero(search.box.low < search.box.high)
        self._intervals = np.where(search.sizes, 1e-3 * search.sizes, 1.0)
        self._heights = np.full(size, np.nan)  # of `_intervals`, and at least the noise
        self._widenings = np.ones(size)  # what the third-order terms allow, of each interval
        self._thirds = np.zeros(size)  # a sixth of the third derivatives

    @property
    def bounded_curvatures(self) -> Floats:
        """Positive curvatures, which are no less than the noise could hide, (d,)."""
        curvatures: Floats = 2 * self._heights / self._intervals / self._intervals
        return np.where(np.isnan(curvatures), 1.0, curvatures)

    def forward(self, height: float) -> None:
        """Takes one value on each axis, and corrects it by the curvature last measured."""
        search, axes = self._search, self._movable
        shares = np.minimum(np.sqrt(height / self._heights[axes]), 1)
        intervals = self._within_limits(axes, self._intervals[axes] * shares)
        has_room = search.point[axes] + intervals <= search.box.high[axes]
        offsets, rises = self._rises(axes, np.where(has_room, intervals, -intervals))
        self.slopes[axes] = rises / offsets - self.curvatures[axes] * offsets / 2
        self.errors[axes], self.walls[axes] = 1.4 * search.noise / intervals, 0
        self.central(height, axes[~np.isfinite(rises)])

    def central(self, height: float, axes: Ints | None = None) -> None:
        """Takes two values on each axis, and again wherever the interval proves far off."""
        axes = self._movable if axes is None else np.intersect1d(axes, self._movable)
        fresh = axes[np.isnan(self._heights[axes])]
        if len(fresh) > 3 * _PILOT_AXES:  # a few axes show how wide the others should start
            pilots = fresh[:: len(fresh) // _PILOT_AXES]
            self._measure(height, pilots)
            axes, fresh = np.setdiff1d(axes, pilots), np.setdiff1d(fresh, pilots)
            sizes = self._search.sizes
            self._intervals[fresh] = sizes[fresh] * np.median(
                self._intervals[pilots] / sizes[pilots]
            )
        self._measure(height, axes)

    def extrapolate(self) -> None:
        """Measures the third-order error of the last central differences, by Richardson's rule.

        Where it shows above the noise, it is taken off these slopes and later ones, and the
        interval narrows. Elsewhere the interval widens.
        """
        axes, noise = self._movable, self._search.noise
        halves = self._within_limits(axes, self._intervals[axes] / 2)
        slopes, _, products = self._parabolas(axes, halves)
        raw = self.slopes[axes] + 4 * products * self._thirds[axes]
        is_biased = np.abs(raw - slopes) * halves > 2.5 * noise
        thirds = np.where(is_biased, (raw - slopes) / (3 * products), 0)
        self.slopes[axes] = np.where(
            np.isfinite(slopes), raw - 4 * products * thirds, self.slopes[axes]
        )
        self._thirds[axes] = thirds
        changes = np.where(is_biased, 0.7, 1.4)
        self._widenings[axes] = np.clip(self._widenings[axes] * changes, 0.3, 8)

    def _measure(self, height: float, axes: Ints) -> None:
        search = self._search
        heights = height * self._widenings**2
        gain = search.gain / len(search.point) if search.gain < np.inf else 0.0
        self.walls[axes] = 0
        known = axes[np.isfinite(self._heights[axes])]
        # Higher powers may take over as an interval grows, so it grows more warily than it shrinks.
        ratios = heights[known] / self._heights[known]
        rises = np.abs(self.slopes[known]) * self._intervals[known] + search.noise
        growths = np.minimum(np.cbrt(ratios), np.maximum(3 * heights[known], gain) / rises)
        self._intervals[known] *= np.where(
            ratios > 1, np.clip(growths, 1, 3), np.maximum(ratios**0.4, 0.01)
        )
        self.slopes[axes], has_shrunk = 0, np.zeros(len(heights), bool)
        for passes in range(_MOST_PASSES):
            intervals = self._intervals[axes] = self._within_limits(axes, self._intervals[axes])
            slopes, curvatures, products = self._parabolas(axes, intervals)
            found = np.abs(curvatures) * intervals * intervals / 2
            slopes -= products * self._thirds[axes]
            self.slopes[axes] = np.where(np.isfinite(slopes), slopes, self.slopes[axes])
            self.curvatures[axes] = np.where(found > 2 * search.noise, curvatures, 0)
            self.errors[axes] = 0.7 * search.noise / intervals
            self._heights[axes] = np.fmax(found, 2 * search.noise)
            signals = found + np.abs(slopes) * intervals
            is_wide = ~(found <= np.maximum(30 * heights[axes], gain / 10))
            is_faint = signals < np.maximum(heights[axes] / 10, 5 * search.noise)
            has_shrunk[axes] |= is_wide
            ratios = heights[axes] / np.where(
                is_wide, self._heights[axes], np.fmax(signals, search.noise)
            )
            factors = np.where(is_wide, np.where(np.isfinite(found), ratios**0.4, 0.1), 1)
            factors = np.where(
                is_faint & ~has_shrunk[axes],
                np.minimum(np.sqrt(ratios), 30) * (1 + passes // 2),
                factors,
            )
            wanted = self._within_limits(axes, intervals * factors)
            again = np.abs(np.log(wanted / intervals)) > 0.3
            if passes + 1 == _MOST_PASSES or not again.any():
                return
            axes = axes[again]
            self._intervals[axes] = wanted[again]

    def _within_limits(self, axes: Ints, intervals: Floats) -> Floats:
        search = self._search
        at = np.abs(search.point[axes])
        reach = np.maximum(np.maximum(at, search.sizes[axes]), max(np.abs(search.stride).max(), 1))
        intervals = np.clip(intervals, np.maximum(8 * ROUNDING * at, 1e-140), 100 * reach)
        return np.minimum(intervals, search.box.widths[axes] / 4)

    def _parabolas(self, axes: Ints, intervals: Floats) -> tuple[Floats, Floats, Floats]:
        """Slopes and curvatures from three values. Beside a bound or a wall, they are one-sided.

        A slope errs by a sixth of the third derivative times the last array returned.
        """
        search = self._search
        at, count = search.point[axes], len(axes)
        first = np.where(at + intervals <= search.box.high[axes], intervals, -2 * intervals)
        second = np.where(at - intervals >= search.box.low[axes], -intervals, 2 * intervals)
        offsets, rises = self._rises(np.tile(axes, 2), np.concatenate([first, second]))
        offsets, rises = offsets.reshape(2, count), rises.reshape(2, count)
        is_finite = np.isfinite(rises)
        sides, where = np.nonzero(~is_finite & is_finite[::-1])
        self.walls[axes[where]] = np.sign(offsets[sides, where])
        nearer = offsets[1 - sides, where] / 4
        offsets[sides, where], rises[sides, where] = self._rises(axes[where], nearer)
        with np.errstate(all="ignore"):
            secants = np.where(np.isfinite(rises), rises / offsets, np.nan)
            curvatures = 2 * (secants[0] - secants[1]) / (offsets[0] - offsets[1])
            return secants[0] - curvatures * offsets[0] / 2, curvatures, -offsets[0] * offsets[1]

    def _rises(self, axes: Ints, offsets: Floats) -> tuple[Floats, Floats]:
        """The offsets as they are after rounding, and the change of value over each."""
        search = self._search
        ends = search.point[axes] + offsets
        rises = along_axes(search.values, search.point, axes, ends) - search.value
        return ends - search.point[axes], rises
