"""The `direct` driver: Newton's method on all of a linear model's weights."""

import itertools
from collections.abc import Iterator

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.linear.curvature import HessianSolver
from oracular.linear.losses import Local
from oracular.linear.objective import LinearObjective
from oracular.running import Status, run_steps
from oracular.subspace.drivers import Settings
from oracular.subspace.kinks import Reached, through_stand_ins
from oracular.subspace.objectives import Objective
from oracular.subspace.walk import NEGLIGIBLE, Iterate

_DEFAULT_STEPS = 1000
_SMOOTH_TOLERANCE = 1e-9
_CLOSELY = 1e-5  # the accuracy of a solve that confirms a rough one


def direct(
    objective: Objective, start: Floats, settings: Settings, rng: np.random.Generator | None = None
) -> Iterator[Iterate[Floats]]:
    """Minimise a linear model's objective by Newton's method, and yield each iterate.

    `start` is (columns + 1, outputs). A loss with kinks is replaced by ever closer smooth
    approximations, until the duality gap is within the tolerance in `settings`.
    """
    if not isinstance(objective, LinearObjective):
        raise InputError("the direct driver fits only linear models: choose another driver")
    tolerance = settings.tolerance_for(objective, _SMOOTH_TOLERANCE)
    targets, solver = objective.targets, HessianSolver()
    point, scores = start, objective.scores(start)
    floor = NEGLIGIBLE * float(objective.weights @ objective.loss.values(0 * scores, targets))
    value, accuracy = np.inf, 0.1

    def newton(smooth: LinearObjective) -> Reached:
        nonlocal point, scores, value, accuracy
        local = smooth.loss.local(scores, targets)
        gradient = smooth.pull_back(local.slopes, point)
        step = solver.solve(smooth, local, -gradient, accuracy)
        change, descent = smooth.scores(step), -float(np.vdot(gradient, step))
        length = _line_search(smooth, point, scores, step, change, descent)
        point, scores = point + length * step, scores + length * change
        value = objective.total(losses := objective.loss.values(scores, targets), point)
        size = max(value, floor, 1e-300)
        left = descent / size if length else 0.0
        # Where a line separates the rows, the few on a kink are far stiffer than the penalty, and
        # a rough solve sees only them. Its word that little is left is then not taken.
        is_separated = smooth is not objective and objective.weights @ losses < 0.01 * value
        if is_separated and left <= tolerance and accuracy > _CLOSELY:
            accuracy = _CLOSELY
            return Reached(point, size, 1.0)
        accuracy = min(0.1, max(left, 1e-8) ** 0.25)
        return Reached(point, size, left)

    steps = through_stand_ins(objective, newton, tolerance)
    for is_solved in itertools.islice(steps, settings.steps or _DEFAULT_STEPS):
        yield Iterate(point, value, is_solved or value <= floor * tolerance)


def optimum(objective: LinearObjective, start: Floats, tolerance: float | None = None) -> Floats:
    """Return the minimiser that `direct` reaches from `start`, (columns + 1, outputs).

    It is for fits within a larger job, so Ctrl-C is raised again, and stops that job too.
    """
    run = run_steps(direct(objective, start, Settings(tolerance=tolerance)))
    if run.status is Status.INTERRUPTED:
        raise KeyboardInterrupt
    return run.last.point


def _line_search(
    objective: LinearObjective,
    point: Floats,
    scores: Floats,
    step: Floats,
    change: Floats,
    descent: float,
) -> float:
    """Where the slope along the step nearly vanishes. It needs no pass over the data."""
    if not descent > 0:
        return 0.0
    along = objective.penalty * float(np.vdot(point[:-1], step[:-1]))
    square = objective.penalty * float(np.vdot(step[:-1], step[:-1]))
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(60):
        local: Local = objective.loss.local(scores + length * change, objective.targets)
        slope = objective.weights @ np.vecdot(local.slopes, change) + along + length * square
        if abs(slope) <= 0.05 * descent:
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        bend = objective.weights @ np.vecdot(local.bend(change), change) + square
        guess = length - slope / bend if bend > 1e-12 * abs(slope) else np.inf
        length = float(
            guess if low < guess < min(high, 4 * length) else min((low + high) / 2, 4 * length)
        )
    return low
