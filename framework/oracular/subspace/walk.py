"""The subspace random walk: Algorithms 2.1, 2.2 and 2.3 of the thesis."""

import collections
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic

import attrs
import numpy as np

from oracular.errors import InputError, OracularError
from oracular.subspace.samplers import SubspaceSampler
from oracular.subspace.solvers import BlackBoxSolver, Minimum
from oracular.subspace.spaces import PointT, Subspace

NEGLIGIBLE = 1e-9  # of a first value: a minimum of zero has no relative accuracy
MOST_AT_ONCE = 32  # subspaces that a solver is given together


@attrs.frozen(eq=False)
class Iterate(Generic[PointT]):
    """Where a training driver stands after a step."""

    point: PointT
    value: float
    converged: bool = False

    def figures(self) -> Mapping[str, float]:
        """The figures that a display of progress shows."""
        return {"loss": self.value}


def walk(
    objective: Any,
    start: PointT,
    sampler: SubspaceSampler[PointT],
    solver: BlackBoxSolver,
    rng: np.random.Generator,
    *,
    steps: int | None = None,
    tries: int = 1,
    tolerance: float = 0.0,
    patience: int = 20,
    at_once: int = MOST_AT_ONCE,
) -> Iterator[Iterate[PointT]]:
    """At each step, minimises in `tries` random subspaces through the point, and keeps the best.

    With a monotone solver, the walk counts as converged once `patience` steps together have
    gained less than `tolerance` times the value.
    """
    point, floor = start, 0.0
    recent: collections.deque[float] = collections.deque(maxlen=patience + 1)
    for _ in itertools.count() if steps is None else range(steps):
        found = _search(objective, point, sampler, solver, rng, tries, at_once)
        subspace, best = min(found, key=lambda each: (math.isnan(each[1].value), each[1].value))
        if not math.isfinite(best.value):
            raise OracularError(f"the loss became {best.value}: it diverges, or has no minimum")
        point = subspace.lift(best.coordinates)
        recent.append(best.value)
        floor = floor or NEGLIGIBLE * abs(best.value)
        allowed = tolerance * max(abs(best.value), floor)
        stalled = len(recent) > patience and recent[0] - best.value <= allowed
        yield Iterate(point, best.value, solver.monotone and tolerance > 0 and stalled)


def tries_for(theta0: float, steps: int) -> int:
    """The T of Algorithm 2.2: with it, a step misses a share θ₀ of planes once in steps²."""
    if not 0 < theta0 < 0.5:
        raise InputError(f"theta0 must lie between 0 and 0.5, not {theta0!r}")
    return max(1, math.ceil(2 * math.log(steps) / -math.log1p(-theta0)))


def gap_parameter(
    objective: Any,
    point: PointT,
    sampler: SubspaceSampler[PointT],
    solver: BlackBoxSolver,
    rng: np.random.Generator,
    *,
    draws: int = 200,
    known: Sequence[float] = (),
) -> float:
    """Estimates Θ = Var(L) / (2 (max L − min L)²), where L is the minimum in a random subspace.

    Draws seldom reach the ends of L's range, so the estimate is too high unless they are `known`.
    For a convex function the ends are its minimum and its value at the point.
    """
    values = [found.value for _, found in _search(objective, point, sampler, solver, rng, draws)]
    width = float(np.ptp([*values, *known]))
    return float(np.var(values)) / (2 * width**2) if width else 0.0


def _search(
    objective: Any,
    point: PointT,
    sampler: SubspaceSampler[PointT],
    solver: BlackBoxSolver,
    rng: np.random.Generator,
    count: int,
    at_once: int = MOST_AT_ONCE,
) -> Iterator[tuple[Subspace[PointT], Minimum]]:
    for done in range(0, count, at_once):
        subspaces = [sampler.sample(point, rng) for _ in range(min(at_once, count - done))]
        starts = [subspace.project(point) for subspace in subspaces]
        yield from zip(subspaces, solver.solve(objective, subspaces, starts), strict=True)
