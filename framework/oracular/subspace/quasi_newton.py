"""Steps within the span of the gradients and the past steps, by limited-memory BFGS."""

import collections
import enum
import math
from typing import NamedTuple

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.subspace.differences import Differences
from oracular.subspace.line_search import Landing, search_line
from oracular.subspace.objectives import FunctionObjective
from oracular.subspace.probes import CLEAR
from oracular.subspace.search import Search

_STEPS_BETWEEN_CURVATURES = 8
_HEIGHT = 16.0  # of a difference interval, in units of the noise


class Accuracy(enum.IntEnum):
    """How closely the gradient is estimated, at a cost of d, 2d or 4d evaluations."""

    FORWARD = 1
    CENTRAL = 2
    EXTRAPOLATED = 4


class StepGain(NamedTuple):
    """What a step gained, and what its model expected, beyond what noise alone would suggest."""

    gain: float
    expected: float


class _Scales:
    """The Hessian's diagonal as changes of the gradient suggest it, for variables in unlike units.

    It is used only while it foretells new steps much better than a uniform diagonal does.
    """

    def __init__(self, size: int) -> None:
        self._squares, self._advantage = np.zeros(size), 0.0

    def learn(self, step: Floats, change: Floats) -> None:
        if not (bend := step @ change) > 0:
            return
        if self._squares.any():
            guess = self._floored()
            misfit = (step @ (step * guess)) / bend * (change @ (change / guess)) / bend
            uniform = (step @ step) / bend * (change @ change) / bend
            self._advantage += (math.log(uniform / misfit) - self._advantage) / 10
        self._squares = 0.95 * self._squares + change * (change / bend)

    def diagonal(self) -> Floats:
        """Positive, and known only up to a factor, (d,)."""
        return self._floored() if self._advantage > 1 else np.ones(len(self._squares))

    def _floored(self) -> Floats:
        floored: Floats = np.maximum(self._squares / self._squares.max(), 1e-20)
        return floored


class QuasiNewton:
    """Moves a search downhill, with the user's gradient or one estimated from differences.

    Attributes:
        accuracy: the least accuracy of the differences. Noise raises it for a step.
        pairs: recent steps, each with the change of the gradient over it.
        directions: those that the last step searched.
    """

    def __init__(
        self, search: Search, differences: Differences, objective: FunctionObjective
    ) -> None:
        self._search, self._differences, self._objective = search, differences, objective
        self._has_jac = bool(objective.jac)
        self.accuracy = Accuracy.EXTRAPOLATED if self._has_jac else Accuracy.FORWARD
        self.pairs = collections.deque[tuple[Floats, Floats]](maxlen=12 if self._has_jac else 50)
        self.directions: list[Floats] = []
        self._last: tuple[Floats, Floats, Floats] | None = None  # point, gradient, its errors
        self._known: dict[bytes, Floats] = {}  # gradients that came with the values on a line
        self._scales = _Scales(len(search.point))
        self._steps, self._blocked_steps, self._gain = 0, 0, math.inf
        self._has_failed = self._is_extrapolated = self._has_shifted = False

    def step(self) -> StepGain:
        """Finds the gradient, and searches along the direction that each metric gives."""
        search = self._search
        gradient = self._given_gradient() if self._has_jac else self._estimated_gradient()
        if not np.isfinite(gradient).all():
            return StepGain(0.0, math.inf)
        self._learn(gradient)
        self._steps += 1
        room = self._room(gradient)
        is_walled = self._differences.walls * gradient < 0
        room[is_walled] = 0
        directions = [self._direction(gradient, each, room) for each in self._metrics(gradient)]
        self.directions = [each for each in directions if each @ gradient < 0]
        promises = [-float(each @ gradient) / 2 for each in self.directions] or [0.0]
        best, heading, is_blocked = Landing(0.0, search.value, 0.0), gradient, False
        for direction in self.directions:
            landing = self._follow(direction, gradient)
            is_blocked |= landing.is_blocked
            if landing.gain > best.gain:
                best, heading = landing, direction
        if best.gain > 0:
            search.move(search.point + best.length * heading, best.value, best.gain)
            self._gain = best.gain
        self._has_failed = best.gain < max(min(promises) / 10, search.noise)
        self._blocked_steps += best.is_blocked
        if is_blocked and self._has_jac:
            return StepGain(best.gain, math.inf)
        return StepGain(best.gain, self._expected(max(promises), gradient, is_walled))

    def _room(self, gradient: Floats) -> Floats:
        """The way downhill from each variable to its bound, (d,)."""
        search = self._search
        return np.where(gradient > 0, search.box.low, search.box.high) - search.point

    def _expected(self, promised: float, gradient: Floats, is_walled: Bools) -> float:
        """The model's promise, raised if past steps have made it less than one axis offers."""
        differences = self._differences
        if self._has_jac:
            return promised
        if differences.is_unknown.any():
            return math.inf
        curvatures = differences.bounded_curvatures
        steps = np.minimum(np.abs(gradient) / curvatures, np.abs(self._room(gradient)))
        offers, doubts = np.abs(gradient) * steps / 2, differences.errors**2 / curvatures
        # A wall need not lie along the axes, so being held by one proves no minimum.
        return float(max(promised - doubts.sum(), offers.max()) + offers[is_walled].sum())

    def is_misled(self) -> bool:
        """Whether the user's gradient is not finite, or plainly points the wrong way."""
        if not self._has_jac:
            return False
        search, gradient = self._search, self._given_gradient()
        if not np.isfinite(gradient).all():
            return True
        uphill = 1e-6 * np.maximum(np.abs(search.point), 1e-3) * np.sign(gradient)
        promised = float(gradient @ uphill)
        return (
            promised > 1000 * search.noise
            and search.value_at(search.point + uphill) < search.value - promised / 10
        )

    def forget(self) -> None:
        """Drops the past steps, whose curvature may mislead."""
        self.pairs.clear()
        self._last = None

    def _given_gradient(self) -> Floats:
        point = self._search.point
        for _ in range(3):  # the value was finite here before, so a failure is a passing one
            if point.tobytes() not in self._known:
                self._value_at(point)
        gradient = self._known.get(point.tobytes(), np.full(len(point), np.nan))
        self._known = {point.tobytes(): gradient}
        return gradient

    def _estimated_gradient(self) -> Floats:
        """Takes the cheapest differences whose errors are small beside the last step's gain."""
        search, differences = self._search, self._differences
        gain = min(search.gain, self._gain) / len(search.point)  # for each variable
        search.update_noise(1e-6 * gain)
        is_noisy = search.noise > gain / 100
        was_extrapolated = self._is_extrapolated
        self._is_extrapolated = self.accuracy == Accuracy.EXTRAPOLATED or (
            is_noisy and self._has_failed and not was_extrapolated
        )
        # A bias that is newly taken off the gradient is not to be mistaken for curvature.
        self._has_shifted = self._is_extrapolated and not was_extrapolated
        if self.accuracy > Accuracy.FORWARD or is_noisy:
            differences.central(max(_HEIGHT * search.noise, CLEAR * search.tolerable))
            if self._is_extrapolated:
                differences.extrapolate()
        elif self._steps % _STEPS_BETWEEN_CURVATURES:
            differences.forward(_HEIGHT * search.noise)
        else:
            differences.central(max(_HEIGHT * search.noise, 1e-7 * gain if gain < math.inf else 0))
        return differences.slopes.copy()

    @np.errstate(all="ignore")
    def _learn(self, gradient: Floats) -> None:
        """Notes a step, or waits until steps add up to a change that stands out of the noise."""
        point, errors = self._search.point, self._differences.errors.copy()
        if self._last is not None and not self._has_shifted:
            before, slopes, doubts = self._last
            step, change, doubts = point - before, gradient - slopes, np.hypot(errors, doubts)
            if self._has_jac:
                self._scales.learn(step, change)
            if not doubts.any() or (
                np.mean((change[doubts > 0] / doubts[doubts > 0]) ** 2) > 4
                and abs(step @ change) > 3 * np.linalg.norm(step * doubts)
            ):
                self.pairs.append((step, change))
            elif doubts.sum() < 2 * errors.sum():  # else the earlier gradient is the poorer one
                return
        self._last = point, gradient, errors

    def _metrics(self, gradient: Floats) -> list[Floats]:
        """First guesses at the Hessian's diagonal: all alike, and as measured along the axes."""
        search = self._search
        if self._has_jac:
            steepest = np.abs(gradient).max() / np.abs(search.stride).max()
            return [self._scales.diagonal() * (steepest or 1.0)]
        measured = self._differences.bounded_curvatures
        return [np.full(len(gradient), measured[search.sizes > 0].mean()), measured]

    @np.errstate(all="ignore")
    def _direction(self, gradient: Floats, curvatures: Floats, room: Floats) -> Floats:
        """The two-loop recursion among the free variables. The others go to their bounds."""
        search, pairs = self._search, list(self.pairs)
        if (room == 0).any():
            pairs = [(step * (room != 0), change * (room != 0)) for step, change in pairs]
        for step, change in reversed(pairs):
            if (bend := step @ change) > 0:
                curvatures = curvatures * (change @ (change / curvatures) / bend)
                break
        is_free = np.abs(gradient) / curvatures < np.abs(room)
        if (is_free != (room != 0)).any():
            pairs = [(step * is_free, change * is_free) for step, change in pairs]
        direction, shares = -gradient * is_free, []
        for step, change in reversed(pairs):
            if (bend := step @ change) > 1e-14 * (step @ (step * curvatures)):
                share = step @ direction / bend
                shares.append((step, change, bend, share))
                direction -= share * change
        direction /= curvatures
        for step, change, bend, share in reversed(shares):
            direction += (share - change @ direction / bend) * step
        is_blocked = search.point == np.where(direction < 0, search.box.low, search.box.high)
        direction = np.where(is_free, direction * ~is_blocked, np.where(gradient, room, 0))
        return direction if np.isfinite(direction @ direction) else np.zeros_like(direction)

    def _follow(self, direction: Floats, gradient: Floats) -> Landing:
        search = self._search

        def value_at(length: float) -> float:
            return self._value_at(search.box.clip(search.point + length * direction))

        slope = float(direction @ gradient)
        if self._has_jac and -slope < 30 * search.noise and value_at(1) < math.inf:
            # Values cannot show so small a gain, but the slopes at both ends can.
            end = search.box.clip(search.point + direction)
            bend = float(direction @ self._known[end.tobytes()]) - slope
            length = -slope / max(bend, -slope / 100)
            if length > 0 and (value := value_at(length)) < search.value + 5 * search.noise:
                return Landing(
                    length, value, max(-slope * length / 2, search.value - value - 5 * search.noise)
                )
        # Beside a gradient by differences, a closer search is cheap.
        slack = 3.0 if self._has_jac else 1.1 + 2 / len(direction)
        landing = search_line(value_at, search.value, slope, search.noise, slack)
        if landing.is_blocked and landing.length:
            # A short step teaches as much about the curvature, and leaves room to turn away.
            # If that goes on failing, the minimum may lie on the wall, and the steps lengthen.
            patience = 1 - self._blocked_steps / (len(direction) + 50)
            length = landing.length * 0.03 ** max(patience, 0)
            if (value := value_at(length)) < search.value - 100 * search.noise:
                return Landing(length, value, search.value - value, True)
        return landing

    def _value_at(self, point: Floats) -> float:
        search = self._search
        if not self._has_jac:
            return search.value_at(point)
        value, gradient = self._objective.value_and_gradient(point)
        if (value := float(search.scaled(np.array(value)))) < math.inf:
            self._known[point.tobytes()] = gradient / search.unit
        return value
