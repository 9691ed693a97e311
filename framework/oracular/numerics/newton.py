"""A primal-dual interior-point method for a concave function that is homogeneous of degree one.

Such a function equals the weights times its gradient, so only its gradient and Hessian are needed.
A weight can be exponentially small and still matter, so none is ever set to zero.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.numerics.simplices import Simplices

State = TypeVar("State")

_MOST_STEPS = 80
_PATIENCE = 20
_TO_BOUNDARY = 0.99


def maximise_concave(
    evaluate: Callable[[Floats], tuple[Floats, State]],
    curvature: Callable[[Floats, State], Floats],
    start: Floats,
    feasible: Simplices,
    tolerance: float,
) -> tuple[Floats, Floats, State]:
    """Return the best weights found, with the gradient and the state that `evaluate` gave there.

    Args:
        evaluate: Maps weights (n,) to the gradient (n,) and any state that `curvature` can reuse.
        curvature: Maps weights and their state to minus the Hessian, (n, n).
        start: Positive weights in the feasible set.
        feasible: Which weights must sum to one.
        tolerance: The duality gap to stop at, relative to the function's value.
    """
    weights, members = start, feasible.membership
    slopes, state = evaluate(weights)
    unit = float(abs(weights @ slopes) or abs(slopes).max() or 1)
    excess = max((feasible.objective(slopes, weights) - float(weights @ slopes)) / unit, tolerance)
    barrier = min(excess, 0.1) / len(weights)
    shortfall = np.maximum(members @ feasible.maxima(slopes) - slopes, 0)
    slack = np.minimum(barrier / weights, shortfall / unit + excess)
    least_gap, best, idle = np.inf, (weights, slopes, state), 0
    for _ in range(_MOST_STEPS):
        check_time()
        value = float(weights @ slopes)
        gap = feasible.objective(slopes, weights) - value
        idle += 1
        if gap < least_gap:
            least_gap, best, idle = gap, (weights, slopes, state), 0
        if gap <= tolerance * abs(value) or idle > _PATIENCE:
            break
        # The barrier falls no faster than the gap, or weights would be lost that must come back.
        product = float(weights @ slack)
        floor = min(gap / unit / 30, product)
        barrier = max(product / 10, floor, tolerance * abs(value) / unit / 4) / len(weights)
        system = curvature(weights, state) / unit
        system.flat[:: len(weights) + 1] += slack / weights
        # Subtracting each group's mean slope leaves the step as it is, and avoids cancellation.
        means = members @ ((weights * slopes) @ members)
        ascent = (slopes - means) / unit + barrier / weights
        step = _newton_step(system, ascent, members)
        slack_step = barrier / weights - slack - slack * step / weights
        slack = slack + _longest(slack, slack_step) * slack_step
        # Backtrack until the barrier function's slope along the step is not far below zero.
        origin, length, gain = weights, _longest(weights, step), float(ascent @ step)
        for _ in range(8):
            weights = feasible.normalised(origin + length * step)
            slopes, state = evaluate(weights)
            if ((slopes - means) / unit + barrier / weights) @ step > -gain:
                break
            length /= 2
    return best


def _newton_step(system: Floats, ascent: Floats, members: Floats) -> Floats:
    """Solve Newton's equations, subject to the sum of each group staying as it is."""
    scaling = 1 / np.sqrt(system.diagonal())[:, None]
    balanced = system * scaling * scaling.T
    balanced.flat[:: len(ascent) + 1] += 1e-14
    solved = scaling * np.linalg.solve(balanced, scaling * np.column_stack([ascent, members]))
    sums = members.T @ solved
    return np.asarray(solved[:, 0] - solved[:, 1:] @ np.linalg.solve(sums[:, 1:], sums[:, 0]))


def _longest(values: Floats, step: Floats) -> float:
    """Return the longest step length, up to 1, that leaves the values well above zero."""
    return _TO_BOUNDARY / max(float((-step / values).max()), _TO_BOUNDARY)
