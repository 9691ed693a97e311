"""Multiplicative weights with momentum, for more weights than Newton's method can afford.

It needs no Hessian. It is quick when the optimum spreads its weight over most of the entries, and
slow to settle when that weight gathers on a few.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.numerics.simplices import Simplices

State = TypeVar("State")

_POWER = 0.65  # 0.5 cannot overshoot, by Cauchy and Schwarz, and a little more is faster


def reweighted(
    evaluate: Callable[[Floats], tuple[Floats, State]],
    offsets: Floats,
    start: Floats,
    feasible: Simplices,
    least: float,
) -> Iterator[tuple[Floats, Floats, State]]:
    """Yield ever better weights without end, with the gradient and the state at each.

    Args:
        evaluate: As for `maximise_concave`.
        offsets: What must be added to the gradient to make it a positive risk, (n,).
        start: Positive weights in the feasible set.
        feasible: Which weights must sum to one.
        least: No weight falls below this, so that any can come back.
    """
    logs, velocity, members = np.log(start), np.zeros(len(start)), feasible.membership
    for step in itertools.count():
        check_time()
        weights = feasible.normalised(np.exp(logs + step / (step + 3) * velocity))
        slopes, state = evaluate(weights)
        yield weights, slopes, state
        levels = np.maximum(members @ ((weights * slopes) @ members) + offsets, 1e-150)
        moved = weights * ((slopes + offsets) / levels).clip(0.1, 10) ** _POWER
        ahead = np.log(np.maximum(feasible.normalised(moved), least))
        logs, velocity = ahead, (ahead - logs).clip(-1, 1)
