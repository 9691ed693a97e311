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
from oracular.subspace.box import Box
from oracular.subspace.differences import Differences
from oracular.subspace.drivers import Settings
from oracular.subspace.growing import GrowingSubspace, search_axes, search_span
from oracular.subspace.objectives import FunctionObjective, Objective
from oracular.subspace.probes import CLEAR, principal_probes, scaled_probe
from oracular.subspace.quasi_newton import Accuracy, QuasiNewton
from oracular.subspace.search import Search
from oracular.subspace.spaces import Plane
from oracular.subspace.walk import Iterate

DEFAULT_DIMENSION, DEFAULT_STEPS = 20, 10_000
_TOLERANCE = 1e-12
_SAMPLED_AXES = 8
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


class _Adaptive:
    """Each stage yields, after each of its steps, whether the search has converged."""

    def __init__(
        self,
        objective: FunctionObjective,
        start: Floats,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        box = objective.box or Box.from_bounds(None, len(start))
        tolerance = _TOLERANCE if settings.tolerance is None else settings.tolerance
        self._search = Search(objective.values, box, start, objective.first_value(start), tolerance)
        self._objective, self._rng, self._most = objective, rng, min(settings.k, len(start))
        self._sampler = settings.sampler_for(objective)
        self._solver = None if settings.solver is None else settings.solver_for(objective)
        self._differences = Differences(self._search)

    def iterates(self) -> Iterator[Iterate[Floats]]:
        search, best = self._search, None
        if not search.sizes.any():  # the bounds fix every variable
            yield Iterate(search.point, search.value * search.unit, True)
            return
        steps = self._descend()
        if not self._objective.jac:
            search.stride = 0.1 * self._draw()
            search.measure_noise()
            steps = steps if self._solver else itertools.chain(self._explore(), steps)
        for has_converged in steps:
            # After a fresh start, the earlier point stands until it is matched.
            if best is None or has_converged or search.value < best[1] + 10 * search.noise:
                best = search.point, search.value
            yield Iterate(best[0], best[1] * search.unit, has_converged and search.tolerance > 0)
            if has_converged or search.is_bottomless:
                return

    def _explore(self) -> Iterator[bool]:
        """Searches the few directions that matter, if they are few."""
        search, size = self._search, np.count_nonzero(self._search.sizes)
        if size <= self._most:
            yield from (False for _ in search_axes(search))
            return
        first = scaled_probe(search, search.stride)
        # With more directions than this, a model would cost more than a gradient.
        most = min(self._most, math.ceil(math.sqrt(3 * size)))
        if not (probes := principal_probes(search, self._draw, first, most)):
            return
        subspace = GrowingSubspace(search, probes, first.length * max(1, first.steps))
        is_minimum = False
        for is_minimum in subspace.grow(self._draw, first, most):
            yield is_minimum and self._axes_agree()
        if not is_minimum and search.gain > 1e-3 * (search.first_value - search.value):
            # Random moves stray far along gentle slopes, where the way back is slowest.
            search.restart(first.direction)

    def _axes_agree(self) -> bool:
        """Random directions can miss a bound that should be left, or variables in other units."""
        search, differences = self._search, self._differences
        if ((search.point == search.box.low) != (search.point == search.box.high)).any():
            return False
        axes = self._rng.permutation(len(search.point))[:_SAMPLED_AXES]
        differences.central(CLEAR * search.negligible, axes)
        gains = differences.slopes[axes] ** 2 / differences.bounded_curvatures[axes] / 2
        return bool(gains.max() <= 10 * search.negligible)

    def _descend(self) -> Iterator[bool]:
        """Takes quasi-Newton steps. When they stop paying, it looks closer, and then wider."""
        search, gains = self._search, list[float]()
        newton = QuasiNewton(search, self._differences, self._objective)
        cheapest, stalled_at = newton.accuracy, math.inf
        while True:
            gain, expected = newton.step()
            gains.append(gain + self._solve(newton))
            if gains[-1] and sum(gains[-max(2, len(gains) // 10) :]) > search.negligible:
                if gain > 1000 * len(search.point) * search.negligible:
                    newton.accuracy = cheapest
                yield False
                continue
            if expected > search.negligible or newton.accuracy < Accuracy.EXTRAPOLATED:
                search.measure_noise()
            # Intervals that faint noise allows are too short for third-order terms to matter.
            is_faint = search.negligible < 1e-9 * (search.first_value - search.value)
            enough = Accuracy.CENTRAL if is_faint else Accuracy.EXTRAPOLATED
            if newton.accuracy >= enough and expected <= 10 * search.negligible:
                yield True
            elif newton.accuracy < Accuracy.EXTRAPOLATED:
                newton.accuracy = Accuracy(2 * newton.accuracy)
            else:
                if not (is_misled := newton.is_misled()):
                    self._escape(newton)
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

    def _escape(self, newton: QuasiNewton) -> None:
        """Fits a model where gradients fail, as at a kink or a wall."""
        directions = self._directions(newton, min(self._most, _ESCAPE_DIMENSION))
        for _ in search_span(self._search, directions, _ESCAPE_ROUNDS):
            pass

    def _directions(self, newton: QuasiNewton, count: int) -> list[Floats]:
        """The latest search directions and steps, and random directions for at least a third."""
        steps = [step for step, _ in reversed(newton.pairs) if step.any()]
        kept = [*reversed(newton.directions), *steps][: count - count // 3]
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
