"""Gradients from differences of values, over intervals that suit the noise and each variable."""

import math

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
        is_unknown: whether no interval was found that shows the slope, (d,).
        walls: +1 or -1 where the function was not finite on that side of the point, else 0, (d,).
    """

    def __init__(self, search: Search) -> None:
        size = len(search.point)
        self._search = search
        self.slopes, self.curvatures, self.errors, self.walls = np.zeros((4, size))
        self.is_unknown = np.zeros(size, bool)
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
        is_idle = (np.abs(rises) < 16 * search.noise) & (self.slopes[axes] == 0)
        slopes = rises / offsets - self.curvatures[axes] * offsets / 2
        self.slopes[axes] = np.where(is_idle | np.isinf(rises), 0, slopes)
        self.errors[axes], self.walls[axes] = math.sqrt(2) * search.noise / intervals, 0
        self.central(height, axes[np.isinf(rises)])

    def central(self, height: float, axes: Ints | None = None) -> None:
        """Takes two values on each axis, and again wherever the interval proves far off."""
        axes = self._movable if axes is None else np.intersect1d(axes, self._movable)
        heights, is_fresh = height * self._widenings**2, np.isnan(self._heights[axes])
        self._aim(heights, axes[~is_fresh])
        self._measure(heights, axes[~is_fresh], heights / 10)
        fresh, sizes = axes[is_fresh], self._search.sizes
        if len(fresh) > 3 * _PILOT_AXES:  # a few axes show how wide the others should start
            pilots = fresh[:: len(fresh) // _PILOT_AXES]
            self._measure(heights, pilots, heights)
            fresh = np.setdiff1d(fresh, pilots)
            share = np.median(self._intervals[pilots] / sizes[pilots])
            self._intervals[fresh] = share * sizes[fresh]
        self._measure(heights, fresh, heights)

    def extrapolate(self) -> None:
        """Measures the third-order error of the last central differences, by Richardson's rule.

        Where it shows above the noise, it is taken off these slopes and later ones. Intervals
        widen, which lessens the noise in the slopes, until that error is 10 to 30 deviations.
        """
        axes = self._movable
        halves = self._within_limits(axes, self._intervals[axes] / 2)
        narrow, _, products = self._parabolas(axes, halves)
        wide = self.slopes[axes] + 4 * products * self._thirds[axes]
        scores = np.abs(wide - narrow) * halves / (0.8 * self._search.noise)
        is_biased = (scores > 3) & (self.slopes[axes] != 0)
        self._thirds[axes] = np.where(is_biased, (wide - narrow) / (3 * products), 0)
        corrected = wide - 4 * products * self._thirds[axes]
        self.slopes[axes] = np.where(self.slopes[axes] != 0, corrected, 0)
        changes = np.select([scores < 10, scores < 30], [1.6, 1], 0.7)
        self._widenings[axes] = np.clip(self._widenings[axes] * changes, 0.3, 8)

    @property
    def _gain(self) -> float:
        """The last step's gain for each variable, or 0 before the first."""
        return self._search.gain / len(self.slopes) if self._search.gain < math.inf else 0.0

    def _aim(self, heights: Floats, axes: Ints) -> None:
        """Moves intervals towards these heights. They grow warily, as higher powers take over."""
        ratios = heights[axes] / self._heights[axes]
        rises = np.abs(self.slopes[axes]) * self._intervals[axes] + self._search.noise
        growths = np.minimum(np.cbrt(ratios), np.maximum(3 * heights[axes], self._gain) / rises)
        shrinkings = np.maximum(ratios**0.4, 0.01)
        self._intervals[axes] *= np.where(ratios > 1, np.clip(growths, 1, 3), shrinkings)

    def _measure(self, heights: Floats, axes: Ints, least: Floats) -> None:
        """Repeats while an interval is far too high, or changes the value by less than `least`."""
        noise, has_shrunk = self._search.noise, np.zeros(len(heights), bool)
        wanted, self.walls[axes] = self._within_limits(axes, self._intervals[axes]), 0
        for passes in range(_MOST_PASSES):
            if not len(axes):
                return
            intervals = self._intervals[axes] = wanted
            slopes, curvatures, products = self._parabolas(axes, intervals)
            slopes -= np.nan_to_num(products) * self._thirds[axes]
            found = np.abs(curvatures) * intervals * intervals / 2
            changes = found + np.abs(slopes) * intervals
            # A variable that has no effect would only wander on the noise in its slope.
            is_visible = changes >= noise * np.where(intervals < self._longest(axes) / 2, 4, 16)
            self.slopes[axes] = np.where(is_visible, slopes, 0)
            self.curvatures[axes] = np.where(is_visible & (found > 2 * noise), curvatures, 0)
            self.errors[axes] = noise / math.sqrt(2) / intervals
            self._heights[axes] = np.fmax(found, 2 * noise)

            is_wide = ~(found <= np.maximum(30 * heights[axes], self._gain / 10))
            has_shrunk[axes] |= is_wide
            is_faint = ~has_shrunk[axes] & (changes < np.maximum(least[axes], 5 * noise))
            shrinkings = np.where(
                np.isnan(found), 0.1, (heights[axes] / self._heights[axes]) ** 0.4
            )
            growths = np.minimum(2 * np.sqrt(heights[axes] / np.fmax(changes, noise)), 30)
            factors = np.select([is_wide, is_faint], [shrinkings, growths * (1 + passes // 2)], 1)
            wanted = self._within_limits(axes, intervals * factors)
            again = np.abs(np.log(wanted / intervals)) > 0.3
            self.is_unknown[axes] = again | np.isnan(slopes)
            axes, wanted = axes[again], wanted[again]

    def _longest(self, axes: Ints) -> Floats:
        """The interval at which a variable that still has no effect is taken to have none."""
        search = self._search
        scale = max(float(np.abs(search.stride).max()), 1)
        return 100 * np.maximum(np.maximum(np.abs(search.point[axes]), search.sizes[axes]), scale)

    def _within_limits(self, axes: Ints, intervals: Floats) -> Floats:
        search = self._search
        shortest = np.maximum(8 * ROUNDING * np.abs(search.point[axes]), 1e-140)
        intervals = np.clip(intervals, shortest, self._longest(axes))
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
