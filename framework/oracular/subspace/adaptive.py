"""The default driver of `minimize`: subspaces that keep what paid, in a dimension that adapts.

It first looks for a few directions that matter, and fits a model within their span. If there are
too many, it estimates whole gradients, and steps within the span of those and of its past steps.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.subspace.box import BoundConstraints
from oracular.subspace.differences import Differences
from oracular.subspace.drivers import Settings
from oracular.subspace.growing import GrowingSubspace, search_axes, search_span
from oracular.subspace.objectives import FunctionObjective, Objective
from oracular.subspace.probes import CLEAR, find_low_rank, scaled_probe
from oracular.subspace.quasi_newton import Accuracy, QuasiNewton
from oracular.subspace.search import Search
from oracular.subspace.spaces import Plane
from oracular.subspace.walk import Iterate

DEFAULT_DIMENSION, DEFAULT_STEPS = 20, 10_000
_TOLERANCE = 1e-12
_FEW_VARIABLES = 12  # up to this many, one model of them all does better than gradients
_SAMPLED_AXES = 8
_CONFIRMATIONS = 3  # under noise, each with wider intervals than the last
_ESCAPE_DIMENSION, _ESCAPE_ROUNDS = 6, 10


def adaptive(
    objective: Objective, start: Floats, settings: Settings, rng: np.random.Generator
) -> Iterator[Iterate[Floats]]:
    """Minimises a user's function, which may be noisy, bounded or undefined in places.

    The sampler supplies the random directions. A solver, if one is chosen, also searches a
    subspace of k dimensions at each step. The driver ends unconverged if it stalls.
    """
    if not isinstance(objective, FunctionObjective):
        raise InputError("the adaptive driver is for oracular.minimize: train with grassmann")
    if settings.tries or settings.theta0:
        raise InputError("tries and theta0 are for the walk: pass driver='walk'")
    iterates = _Adaptive(objective, start, settings, rng).iterates()
    return itertools.islice(iterates, settings.steps or DEFAULT_STEPS)


class _History:
    """The gain of each step, and the value after it."""

    def __init__(self) -> None:
        self._gains, self._values = list[float](), list[float]()

    def is_paying(self, gain: float, search: Search) -> bool:
        """Notes a step, and says whether it moved and the recent ones gained enough together."""
        self._gains.append(gain)
        self._values.append(search.value)
        count = len(self._gains)
        window = max(2 if search.is_precise else 4, count // 10)
        recent = sum(self._gains[-window:]) if count >= window else math.inf
        # Gains below the noise are only estimates, so over many steps the values must agree.
        window = max(8, count // 5)
        fall = self._values[-1 - window] - search.value if count > window else math.inf
        return gain > 0 and min(recent, fall) > search.negligible


class _Adaptive:
    """Each stage yields, after each of its steps, whether the search has converged."""

    def __init__(
        self,
        objective: FunctionObjective,
        start: Floats,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        box = objective.box or BoundConstraints.from_bounds(None, len(start))
        tolerance = _TOLERANCE if settings.tolerance is None else settings.tolerance
        self._search = Search(objective.values, box, start, objective.first_value(start), tolerance)
        self._objective, self._rng, self._most = objective, rng, min(settings.k, len(start))
        self._sampler = settings.sampler_for(objective)
        self._solver = None if settings.solver is None else settings.solver_for(objective)
        self._differences = Differences(self._search)
        self._untested_value = self._search.value  # until a step downhill shows that slopes work

    def iterates(self) -> Iterator[Iterate[Floats]]:
        search = self._search
        if not search.sizes.any():  # the bounds fix every variable
            yield Iterate(search.point, search.value * search.unit, True)
            return
        steps = self._descend()
        if not self._objective.jac:
            search.stride = 0.1 * self._draw()
            search.measure_noise()
            steps = steps if self._solver else itertools.chain(self._explore(), steps)
        for has_converged in steps:
            has_converged = has_converged and not self._finds_lower()
            point, value = search.abandoned if search.is_behind else (search.point, search.value)
            yield Iterate(point, value * search.unit, has_converged and not search.is_behind)
            if has_converged or search.is_bottomless:
                return

    def _finds_lower(self) -> bool:
        """Leaves a point with no slope, such as a saddle, if a lower one is to be had."""
        search, evaluator = self._search, self._objective.evaluator
        enough = search.value - 30 * search.negligible
        if search.value == self._untested_value:
            self._escape([0.1 * self._draw() for _ in range(min(self._most, _ESCAPE_DIMENSION))])
            self._untested_value = search.value
        elif evaluator.best_value / search.unit < enough:
            point = evaluator.best_point
            if (value := search.value_at(point)) < enough:  # it was no fluke of the noise
                search.move(point, value, search.value - value)
        return search.value < enough

    def _explore(self) -> Iterator[bool]:
        """Searches the few directions that matter, if they are few."""
        search, size = self._search, np.count_nonzero(self._search.sizes)
        if size <= min(self._most, _FEW_VARIABLES):
            yield from (False for _ in search_axes(search))
            return
        first = scaled_probe(search, search.stride)
        # With more directions than this, a model would cost more than a gradient.
        most = min(self._most, math.ceil(math.sqrt(3 * size)))
        if low_rank := find_low_rank(search, self._draw, first, most):
            subspace = GrowingSubspace(search, low_rank.curved, first.length * max(1, first.steps))
            is_minimum = yield from subspace.grow(self._draw, first, most)
            yield is_minimum and self._axes_agree()

    def _axes_agree(self) -> bool:
        """Random directions can miss variables that are in much larger units than the rest."""
        search, differences = self._search, self._differences
        axes = self._rng.permutation(len(search.point))[:_SAMPLED_AXES]
        differences.central(CLEAR * search.negligible, axes)
        gains = differences.slopes[axes] ** 2 / differences.bounded_curvatures[axes] / 2
        return bool(gains.max() <= 10 * search.negligible)

    def _descend(self) -> Iterator[bool]:
        """Takes quasi-Newton steps. When they stop paying, it looks closer, and then wider."""
        search, history = self._search, _History()
        newton = QuasiNewton(search, self._differences, self._objective)
        cheapest, stalled_at, confirmed = newton.accuracy, math.inf, 0
        while True:
            gain, expected = newton.step()
            gain += self._solve(newton)
            if history.is_paying(gain, search):
                newton.accuracy = cheapest if gain > 10 * search.negligible else newton.accuracy
                confirmed = confirmed if gain < 3 * search.negligible else 0
                yield False
                continue
            assumed = search.negligible
            if expected > assumed or newton.accuracy < Accuracy.EXTRAPOLATED:
                search.measure_noise()
            # Where values are precise, intervals are too short for third-order terms to matter.
            enough = Accuracy.CENTRAL if search.is_precise else Accuracy.EXTRAPOLATED
            if search.negligible > 100 * assumed and not search.is_precise:
                history = _History()  # those steps made no allowance for this noise
            elif newton.accuracy >= enough and expected <= 10 * search.negligible:
                confirmed += 1
                is_certain = search.is_precise or bool(self._objective.jac)
                yield is_certain or confirmed >= _CONFIRMATIONS
                continue
            elif newton.accuracy < Accuracy.EXTRAPOLATED:
                newton.accuracy = Accuracy(2 * newton.accuracy)
            else:
                if not (is_misled := newton.is_misled()):
                    self._escape(self._directions(newton, min(self._most, _ESCAPE_DIMENSION)))
                if is_misled or stalled_at - search.value <= 10 * search.negligible:
                    yield False
                    return
                stalled_at = search.value
                newton.forget()
            yield False

    def _solve(self, newton: QuasiNewton) -> float:
        """Lets the chosen solver search a subspace, and returns the gain."""
        if self._solver is None:
            return 0.0
        search, directions = self._search, self._directions(newton, self._most)
        plane = Plane.through(search.point, np.linalg.qr(np.column_stack(directions)).Q)
        (found,) = self._solver.solve(self._objective, [plane], [plane.project(search.point)])
        value = float(search.scaled(np.array(found.value)))
        if (gain := max(search.value - value, 0.0)) > 0:
            search.move(plane.lift(found.coordinates), value, gain)
        return gain

    def _escape(self, directions: list[Floats]) -> None:
        """Fits a model where gradients fail, as at a kink or a wall."""
        for _ in search_span(self._search, directions, _ESCAPE_ROUNDS):
            pass

    def _directions(self, newton: QuasiNewton, count: int) -> list[Floats]:
        """The latest search directions and steps, and random directions for at least a third."""
        steps = [step for step, _ in reversed(newton.pairs) if step.any()]
        kept = [*reversed(newton.directions), *steps][: max(2 * count // 3, 1)]
        return kept + [0.1 * self._draw() for _ in range(count - len(kept))]

    def _draw(self) -> Floats:
        """A random direction from the sampler, with entries about as large as the variables."""
        search = self._search
        widths = np.minimum(np.median(search.sizes[search.sizes > 0]), search.box.widths)
        for _ in range(100 * len(widths)):
            subspace = self._sampler.sample(search.point, self._rng)
            origin = subspace.project(search.point)
            length = np.linalg.norm(search.point) + widths.max()  # long enough to survive rounding
            move = length * self._rng.standard_normal(np.shape(origin))
            direction: Floats = subspace.lift(origin + move) - subspace.lift(origin)
            if (direction * widths).any():
                direction *= widths * (math.sqrt(len(widths)) / np.linalg.norm(direction))
                return direction
        raise InputError("the sampler's subspaces move none of the free variables")
