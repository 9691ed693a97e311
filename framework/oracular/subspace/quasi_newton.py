"""Steps within the span of the gradients and the past steps, by limited-memory BFGS."""

import collections
import enum
import math
from typing import NamedTuple

import numpy as np

from oracular.arrays import Floats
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


class Outcome(NamedTuple):
    """What a step gained, and what its model expected to be left before it."""

    gain: float
    expected: float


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
        self._steps, self._gain = 0, math.inf
        self._has_failed = self._is_extrapolated = self._has_shifted = False

    def step(self) -> Outcome:
        """Finds the gradient, and searches along the direction that each metric gives."""
        search = self._search
        gradient = self._given_gradient() if self._has_jac else self._estimated_gradient()
        if not np.isfinite(gradient).all():
            return Outcome(0.0, math.inf)
        self._learn(gradient)
        self._steps += 1
        room = np.where(gradient > 0, search.box.low, search.box.high) - search.point
        is_walled = self._differences.walls * gradient < 0
        room[is_walled] = 0
        directions = [self._direction(gradient, each, room) for each in self._metrics(gradient)]
        self.directions = [each for each in directions if each @ gradient < 0]
        promises = [-float(each @ gradient) / 2 for each in self.directions] or [0.0]
        best, heading = Landing(0.0, search.value, 0.0), gradient
        for direction in self.directions:
            if (landing := self._follow(direction, gradient)).gain > best.gain:
                best, heading = landing, direction
        if best.gain > 0:
            search.move(search.point + best.length * heading, best.value, best.gain)
            self._gain = best.gain
        self._has_failed = best.gain < max(min(promises) / 10, search.noise)
        # A wall need not lie along the axes, so being held by one proves no minimum.
        walled = gradient[is_walled] ** 2 / self._differences.bounded_curvatures[is_walled] / 2
        return Outcome(best.gain, max(promises) + walled.sum())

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
        if (key := self._search.point.tobytes()) not in self._known:
            self._value_at(self._search.point)
        self._known = {key: self._known[key]}
        return self._known[key]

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

    def _learn(self, gradient: Floats) -> None:
        """Notes a step, or waits until steps add up to a change that stands out of the noise."""
        point, errors = self._search.point, self._differences.errors.copy()
        if self._last is not None and not self._has_shifted:
            before, slopes, doubts = self._last
            change, doubts = gradient - slopes, np.hypot(errors, doubts)
            if doubts.any() and np.mean((change[doubts > 0] / doubts[doubts > 0]) ** 2) < 4:
                return
            self.pairs.append((point - before, change))
        self._last = point, gradient, errors

    def _metrics(self, gradient: Floats) -> list[Floats]:
        """First guesses at the Hessian's diagonal: all alike, and as measured along the axes."""
        search = self._search
        if self._has_jac:
            steepest = np.abs(gradient).max() / np.abs(search.stride).max()
            return [np.full(len(gradient), steepest or 1.0)]
        measured = self._differences.bounded_curvatures
        return [np.full(len(gradient), measured[search.sizes > 0].mean()), measured]

    def _direction(self, gradient: Floats, curvatures: Floats, room: Floats) -> Floats:
        """The two-loop recursion among the free variables. The others go to their bounds.

        `room` is the way downhill from each variable to its bound.
        """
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
        return np.where(is_free, direction * ~is_blocked, np.where(gradient, room, 0))

    def _follow(self, direction: Floats, gradient: Floats) -> Landing:
        search = self._search

        def value_at(length: float) -> float:
            return self._value_at(search.box.clip(search.point + length * direction))

        # Beside a gradient by differences, a closer search is cheap.
        slack = 3.0 if self._has_jac else 1.1 + 2 / len(direction)
        return search_line(value_at, search.value, float(direction @ gradient), search.noise, slack)

    def _value_at(self, point: Floats) -> float:
        search = self._search
        if not self._has_jac:
            return search.value_at(point)
        value, gradient = self._objective.value_and_gradient(point)
        if (value := float(search.scaled(np.array(value)))) < math.inf:
            self._known[point.tobytes()] = gradient / search.unit
        return value
