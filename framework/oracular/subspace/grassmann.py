"""Descent on F(Y), the least value within the span of Y: chapter 3 of the thesis.

F's gradient has rank one, so a step along it turns a single direction of the subspace.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError, OracularError
from oracular.subspace.descent import Cost, recent_gain
from oracular.subspace.drivers import Settings
from oracular.subspace.kinks import Reached, through_stand_ins
from oracular.subspace.objectives import Objective
from oracular.subspace.solvers import BlackBoxSolver, Minimum
from oracular.subspace.spaces import Plane
from oracular.subspace.spans import Span
from oracular.subspace.tangents import Factored
from oracular.subspace.walk import NEGLIGIBLE, Iterate

_DEFAULT_STEPS = 20_000
_SMOOTH_TOLERANCE = 1e-10

_Turn: TypeAlias = Callable[[Objective, Floats], Floats]
"""Turns the span, given the coordinates of its minimiser, and says where to search from next."""


def grassmann(
    objective: Objective, start: Floats, settings: Settings, rng: np.random.Generator
) -> Iterator[Iterate[Floats]]:
    """The span holds the point, the new directions, and as many of the last steps as fit."""
    span, solver = _span_through(objective, start, settings), settings.exact_solver_for(objective)
    fixtures = objective.fixtures() if 5 <= span.width < start.size else []
    span.take_in(fixtures)
    # Coordinates of the last point, of the fixtures, and of the steps from the newest back.
    kept, steps = np.column_stack([span.project(x) for x in (start, *fixtures)]), 1 + len(fixtures)

    def turn(smooth: Objective, z: Floats) -> Floats:
        nonlocal kept
        kept = np.column_stack([z, kept[:, 1:steps], z - kept[:, 0], kept[:, steps : span.width]])
        span.take_in(_directions(smooth, span, z)[: max(1, span.width // 2)], kept)
        kept = np.vstack([kept, np.zeros((span.rank - len(z), kept.shape[1]))])
        return kept[:, 0].copy()

    return _iterates(objective, span, start, turn, solver, settings)


def grassmann_plain(
    objective: Objective, start: Floats, settings: Settings, rng: np.random.Generator
) -> Iterator[Iterate[Floats]]:
    """The step of Lemma 3.2: the point's direction turns towards the gradient, and no other moves.

    The solver finds the best angle, so each step gains at least what Eq 3.5 promises.
    """
    span, solver = _span_through(objective, start, settings), settings.exact_solver_for(objective)
    span.take_in(list(rng.standard_normal((span.width - span.rank, start.size))))

    def turn(smooth: Objective, z: Floats) -> Floats:
        point, arc = span.lift(z), objective.span(start.shape, 2)
        arc.take_in([point, _directions(smooth, span, z)[0]])
        target = arc.lift(_solve(smooth, arc, arc.project(point), solver).coordinates)
        # The rest of the span is what lies across the point. At zero, any direction can give way.
        span.take_in([target], np.linalg.qr(z[:, None], "complete").Q[:, 1:])
        return span.project(target)

    return _iterates(objective, span, start, turn, solver, settings)


def least_in_span(objective: Objective, solver: BlackBoxSolver) -> Cost[Floats]:
    """F itself, for a function of vectors, as a cost on `Grassmann` (Lemma 3.1)."""
    last = None

    def cost(basis: Floats) -> tuple[float, Factored]:
        nonlocal last
        start = np.zeros(basis.shape[1]) if last is None else last @ basis
        z, value = solver.solve(objective, [Plane(basis)], [start])[0]
        last = basis @ z
        return value, Factored.outer(objective.gradient(last), z)

    return cost


def _span_through(objective: Objective, start: Floats, settings: Settings) -> Span:
    if settings.tries or settings.theta0:
        raise InputError("tries and theta0 are for the walk: this driver draws no subspaces")
    if settings.k == 1 < start.size:
        raise InputError("k must be at least 2: the point itself takes one direction")
    span = objective.span(start.shape, min(settings.k, start.size))
    span.take_in(list(np.eye(start.size)) if span.width == start.size else [start])
    return span


def _directions(objective: Objective, span: Span, z: Floats) -> list[Floats]:
    directions = objective.directions(span, z)
    if not np.isfinite(directions[0]).all():
        raise OracularError("the gradient is not finite at a point where the value is")
    return directions


def _solve(objective: Objective, span: Span, z: Floats, solver: BlackBoxSolver) -> Minimum:
    if not span.rank:  # zero is all there is, and the gradient vanishes there
        return Minimum(z, objective.value(span.lift(z)))
    found = solver.solve(objective, [span], [z])[0]
    if not math.isfinite(found.value):
        raise OracularError(f"the loss became {found.value}: it diverges, or has no minimum")
    return Minimum(np.asarray(found.coordinates, float), found.value)


def _iterates(
    objective: Objective,
    span: Span,
    start: Floats,
    turn: _Turn,
    solver: BlackBoxSolver,
    settings: Settings,
) -> Iterator[Iterate[Floats]]:
    """Where the function has kinks, a step on a stand-in may raise it: the best point is kept."""
    tolerance = settings.tolerance_for(objective, _SMOOTH_TOLERANCE)
    z, floor, best = span.project(start), 0.0, Iterate(start, math.inf)
    turns = span.width < start.size
    if turns:  # the gradient is to be taken at the span's minimiser
        z = _solve(objective.smoothed(), span, z, solver).coordinates
    current, values = objective, list[float]()

    def step(smooth: Objective) -> Reached:
        nonlocal z, floor, best, current, values
        z, value = _solve(smooth, span, turn(smooth, z) if turns else z, solver)
        current, values = smooth, values if smooth is current else []
        values.append(value)
        point = span.lift(z)
        if smooth is not objective:
            value = float(objective.restrict([span]).values(z[None])[0])
        if smooth is objective or value <= best.value:
            best = Iterate(point, value)
        floor = floor or NEGLIGIBLE * abs(value)
        size = max(abs(value), floor, 1e-300)
        return Reached(point, size, recent_gain(values, 2) / size)

    steps = through_stand_ins(objective, step, tolerance)
    for is_solved in itertools.islice(steps, settings.steps or _DEFAULT_STEPS):
        yield attrs.evolve(best, converged=is_solved and solver.monotone and tolerance > 0)
