"""Chooses a linear model's L2 penalty by leave-one-out cross-validation, without refitting.

One Newton step from the fit to all the rows gives each row's score under the fit to the others
(Rahnama Rad and Maleki's approximate leave-one-out). For least squares the step is exact. Nothing
is drawn at random, so the penalty depends on the data alone.
"""

from typing import NamedTuple

import attrs
import numpy as np
import scipy.linalg

from oracular.arrays import Floats
from oracular.linear.direct import optimum
from oracular.linear.objective import LinearObjective

_STEP = 5.0  # the ratio of one penalty tried to the next
_MOST_STEPS = 4  # in either direction from the first
_LEAST_GAIN = 3e-4  # the relative fall in the loss for which another step is taken
_ROUGHLY = 0.04  # the tolerance of each fit, which Newton's last step far exceeds


class Leading(NamedTuple):
    """The rows of a design, on all of its columns or on its leading principal axes."""

    coordinates: Floats  # (rows, axes)
    remainders: Floats  # (rows,): the squared length that the axes leave out


class Tuned(NamedTuple):
    """The L2 penalty that tuning chose, with coefficients to start the final fit from."""

    penalty: float
    point: Floats  # a rough fit under a nearby penalty, to start from


def tune_penalty(objective: LinearObjective, start: Floats, leading: Leading, own: Floats) -> Tuned:
    """Return the penalty with the least leave-one-out loss, searching from the objective's own.

    `own` has the shape (rows,), and holds the weight that leaving each row out takes away. A loss
    with kinks is tuned through its smooth stand-in.
    """
    smooth = objective.smoothed()
    losses: dict[int, float] = {}
    points: dict[int, Floats] = {}

    def visit(step: int, point: Floats) -> None:
        trial = attrs.evolve(smooth, penalty=smooth.penalty * _STEP**step)
        points[step] = optimum(trial, point, _ROUGHLY)
        scores = held_out_scores(trial, points[step], leading, own)
        losses[step] = float(trial.weights @ trial.loss.values(scores, trial.targets))

    best = 0
    visit(best, start)
    for direction in (-1, 1):
        while best + direction not in losses and abs(best + direction) <= _MOST_STEPS:
            visit(best + direction, points[best])
            if not losses[best + direction] < (1 - _LEAST_GAIN) * losses[best]:
                break
            best += direction
    below, middle, above = (losses.get(best + side, np.nan) for side in (-1, 0, 1))
    curvature = below - 2 * middle + above
    vertex = np.clip((below - above) / (2 * curvature), -1, 1) if curvature > 0 else 0.0
    return Tuned(float(smooth.penalty * _STEP ** (best + vertex)), points[best])


def held_out_scores(
    objective: LinearObjective, point: Floats, leading: Leading, own: Floats
) -> Floats:
    """Return (rows, outputs) scores, each from the fit without that row. `point` is the optimum.

    Each output is treated by itself. Beyond the leading axes, the rows are taken to be spread
    evenly over the remaining dimensions.
    """
    scores = objective.scores(point)
    local = objective.loss.local(scores, objective.targets)
    curvatures = local.curvatures - (0 if local.coupling is None else local.coupling**2)
    spare = max(objective.design.shape[1] - leading.coordinates.shape[1], 1)
    for output, curvature in enumerate(curvatures.T):
        weights = objective.weights * curvature
        total = weights.sum() + 1e-12
        # The variance that the remainders add to each row's score, and what it leaves of its weight
        beyond = leading.remainders / objective.penalty
        for _ in range(4 if beyond.any() else 0):
            stiffness = weights @ (leading.remainders / (1 + own * curvature * beyond)) / spare
            beyond = leading.remainders / (objective.penalty + stiffness)
        damping = 1 / (1 + own * curvature * beyond)
        centred = leading.coordinates - weights @ leading.coordinates / total
        rooted = centred * np.sqrt(weights * damping)[:, None]
        hessian = rooted.T @ rooted
        hessian.flat[:: len(hessian) + 1] += objective.penalty + 1e-13 * np.trace(hessian)
        inverse_root = scipy.linalg.lapack.dtrtri(np.linalg.cholesky(hessian), lower=1)[0]
        whitened = centred @ inverse_root.T
        within = np.vecdot(whitened, whitened) + 1 / total
        variance = beyond + within / np.maximum(1 - own * curvature * damping * within, 1e-9)
        scores[:, output] += own * local.slopes[:, output] * variance
    return scores
