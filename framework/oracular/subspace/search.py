"""Where a search of a black box stands: its point, its last step, and the noise about it."""

import math
from collections.abc import Callable

import numpy as np

from oracular.arrays import Floats
from oracular.subspace.box import BoundConstraints
from oracular.subspace.noise import estimate_noise

ROUNDING = float(np.finfo(float).eps)
BOTTOMLESS = 1e100  # times the value at the start


class Search:
    """The state that the parts of the adaptive driver share.

    Values are held in units of a power of two near the first value, so that their squares neither
    overflow nor underflow. A value that is NaN, infinite or vast is seen as infinity.

    Attributes:
        point, value: the current point, (d,), and its value.
        stride, gain: the last step that paid, (d,), and how far the value fell in it.
        sizes: a first guess at the scale of each variable, (d,).
        abandoned: the point and value that a fresh start left behind.
    """

    def __init__(
        self,
        values: Callable[[Floats], Floats],
        box: BoundConstraints,
        start: Floats,
        value: float,
        tolerance: float,
    ) -> None:
        """`values` evaluates the rows of an (n, d) array, and `value` is the value at `start`."""
        self._values, self.box, self.tolerance = values, box, tolerance
        self.unit = math.ldexp(0.5, math.frexp(value)[1])
        self.point = self.start = start
        self.value = self.first_value = value / self.unit
        typical = float(np.median(np.abs(start[start != 0]))) if start.any() else 1.0
        self.sizes = np.minimum(np.where(start, np.abs(start), typical), box.widths)
        self.stride, self.gain = self.sizes * np.cos(np.arange(len(start))), math.inf
        self._real_stride: Floats | None = None  # the last step whose gain was clear of the noise
        self._noise, self._measured_at = 0.0, (math.nan, math.nan)
        self.abandoned, self._value_to_match = (self.point, self.value), math.inf

    def values(self, points: Floats) -> Floats:
        """The value at each row of `points`, (n, d)."""
        return self.scaled(self._values(points))

    def value_at(self, point: Floats) -> float:
        """Evaluate the objective at one point, (d,)."""
        return float(self.values(point[None])[0])

    def scaled(self, values: Floats) -> Floats:
        """The user's values in the units of the search."""
        with np.errstate(over="ignore"):
            values = values / self.unit
        return np.where((values < BOTTOMLESS) & (values > -math.inf), values, math.inf)

    def move(self, point: Floats, value: float, gain: float) -> None:
        """Goes to a point. With noise, `gain` may be a better estimate than the values give."""
        point = self.box.clip(point)
        if gain > 0 and (point != self.point).any():
            self.stride, self.gain = point - self.point, gain
            if gain > 10 * self.noise or self._real_stride is None:
                self._real_stride = self.stride
        self.point, self.value = point, value

    def restart(self, stride: Floats) -> None:
        """Goes back to the start, with `stride` as the scale of a first step."""
        self.abandoned = self.point, self.value
        self._value_to_match = self.value + 30 * self.negligible
        self.point, self.value = self.start, self.first_value
        self.stride, self.gain, self._real_stride = stride, math.inf, None

    @property
    def is_behind(self) -> bool:
        """Whether the abandoned point is still plainly lower, by the noise that was measured there.

        The noise here is no guide: where a function oscillates fast, that passes for noise.
        """
        return self.value > self._value_to_match

    @property
    def noise(self) -> float:
        """The standard deviation of a value."""
        return max(self._noise, ROUNDING * abs(self.value), 1e-150)

    def measure_noise(self) -> None:
        """Looks back along a recent step, where the function is known to be defined."""
        stride = self.stride if self._real_stride is None else self._real_stride
        size = self._measured_at[0]
        earlier = self._noise * max(1, abs(self.value) / size) if size > 0 else 0.0
        self._noise = estimate_noise(self.values, self.point, self.value, -stride, earlier)
        self._measured_at = abs(self.value), self.gain

    def update_noise(self, harmless: float) -> None:
        """Measures the noise again if it may have changed, unless it is below `harmless`."""
        value, gain = self._measured_at
        has_shrunk = abs(self.value) < value / 2 or self.gain < gain / 1000
        if not abs(self.value) <= 4 * value or (has_shrunk and self._noise > harmless):
            self.measure_noise()

    @property
    def negligible(self) -> float:
        """The gain that is too small to pursue: the larger of the noise and the tolerance."""
        return max(self.noise, self.tolerable)

    @property
    def tolerable(self) -> float:
        """The gain that the tolerance allows to be left.

        The tolerance is relative to the value or to its fall since the start, whichever is less,
        so that neither a large constant nor a bad start loosens it. A value counts as zero once it
        is that small beside what the last step's curvature implies for the whole distance covered.
        """
        fall, size = self.first_value - self.value, abs(self.value)
        if stride := float(np.abs(self.stride).max()):
            distance = min(np.abs(self.point - self.start).max(), 100 * self.sizes.max())
            steps = min(float(distance) / stride, 1e50)
            depth = min(fall, self.gain * steps**2) if steps else 0.0
            size = depth if size <= self.tolerance * depth else size
        return self.tolerance * min(fall, size)

    @property
    def is_precise(self) -> bool:
        """Whether a negligible gain is as nothing beside the fall since the start."""
        return self.negligible <= 1e-9 * (self.first_value - self.value)

    @property
    def is_bottomless(self) -> bool:
        """Whether the value has fallen, or the point gone, so far that there can be no minimum."""
        is_far = np.abs(self.point).max() > BOTTOMLESS * max(self.sizes.max(), 1)
        return self.value < -BOTTOMLESS or bool(is_far)
