"""The least favourable prior on fixed atoms, by a primal-dual interior-point method.

The Bayes risk is concave in the weights, and its gradient is the vector of risks. Weights can be
exponentially small and yet hold down the risk at their atom, so none is ever set to zero.
"""

import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.games.tables import Actions, Table

_MOST_STEPS = 80
_PATIENCE = 20
_TO_BOUNDARY = 0.99


def least_favourable(table: Table, start: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Weights whose Bayes rule has no risk over 1 + tolerance times its mean, and the risks."""
    weights = start
    actions, risks = _reply(table, weights)
    unit = float(abs(weights @ risks) or abs(risks).max() or 1)
    excess = max((risks.max() - weights @ risks) / unit, tolerance)
    barrier = min(excess, 0.1) / len(weights)
    slack = np.minimum(barrier / weights, (risks.max() - risks) / unit + excess)
    best, idle = (np.inf, weights, risks), 0
    for _ in range(_MOST_STEPS):
        check_time()
        value = float(weights @ risks)
        gap = risks.max() - value
        best, idle = ((gap, weights, risks), 0) if gap < best[0] else (best, idle + 1)
        if gap <= tolerance * abs(value) or idle > _PATIENCE:
            break
        # The barrier falls no faster than the gap, or weights would be lost that must come back.
        product = float(weights @ slack)
        floor = min(gap / unit / 30, product)
        barrier = max(product / 10, floor, tolerance * abs(value) / unit / 4) / len(weights)
        system = table.curvature(weights, actions) / unit + np.diag(slack / weights)
        pull = (risks - value) / unit + barrier / weights
        step = _direction(system, pull)
        slack_step = barrier / weights - slack - slack * step / weights
        slack = slack + _longest(slack, slack_step) * slack_step
        gain = float(pull @ step)
        weights, actions, risks = _advance(table, weights, step, value, gain, barrier, unit)
    return best[1], best[2]


def _reply(table: Table, weights: Floats) -> tuple[Actions, Floats]:
    actions = table.actions(weights[None])
    return actions, table.risks(actions)


def _direction(system: Floats, pull: Floats) -> Floats:
    """Newton's step, kept to weights that sum to one."""
    scaling = 1 / np.sqrt(system.diagonal())
    balanced = system * scaling * scaling[:, None]
    balanced.flat[:: len(pull) + 1] += 1e-14
    solved = np.linalg.solve(balanced, np.column_stack([pull * scaling, scaling]))
    free, correction = solved.T * scaling
    return np.asarray(free - correction * (free.sum() / correction.sum()))


def _longest(values: Floats, step: Floats) -> float:
    """The longest step, up to 1, that leaves the values well above zero."""
    return _TO_BOUNDARY / max(float((-step / values).max()), _TO_BOUNDARY)


def _advance(
    table: Table,
    weights: Floats,
    step: Floats,
    value: float,
    gain: float,
    barrier: float,
    unit: float,
) -> tuple[Floats, Actions, Floats]:
    """Backtracks until the slope of the barrier function along the step is not far below zero."""
    length = _longest(weights, step)
    for _ in range(8):
        trial = weights + length * step
        trial /= trial.sum()
        actions, risks = _reply(table, trial)
        if ((risks - value) / unit + barrier / trial) @ step > -gain:
            break
        length /= 2
    return trial, actions, risks
