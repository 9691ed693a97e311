"""`oracular.infer`."""

import numbers
from typing import Any

from oracular.errors import InputError
from oracular.inference.intervals import TAILS, Interval, IntervalProblem
from oracular.problems import Problem, one_of


def infer(
    problem: Problem, data: Any, level: float = 0.95, tails: str = "central", **options: Any
) -> Interval:
    """Estimate a problem's target from data, with a confidence interval and p-values.

    Args:
        problem: Any problem that gives intervals.
        data: What was observed.
        level: The least chance that the interval covers the target, at any parameter value.
        tails: "central", "shortest", "less" for an upper limit, or "greater" for a lower one.
        options: Passed to the problem's own `infer`.
    """
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
    one_of(*TAILS)("choice of tails", tails)
    if not isinstance(problem, IntervalProblem):
        raise InputError(f"{getattr(problem, 'name', type(problem).__name__)} gives no intervals")
    return problem.infer(data, level=float(level), tails=tails, **options)
