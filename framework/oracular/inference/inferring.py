"""`oracular.infer`."""

import numbers
from typing import Any

from oracular.errors import InputError
from oracular.inference.intervals import TAILS, Interval, IntervalProblem
from oracular.models.statement.model import ModelProblem
from oracular.problems import Problem, one_of


def infer(
    problem: Problem, data: Any, level: float = 0.95, tails: str = "central", **options: Any
) -> Interval:
    """Estimate a target from data, with a confidence interval and p-values.

    For a model, the estimate is by maximum likelihood, and the interval holds every value that an
    exact test does not reject. `docs/intervals.md` gives the method.

    Args:
        problem: A `Model` with a distribution and one number for its target, a problem that builds
            one, or an `IntervalProblem`. A model's bounds may be infinite.
        data: One observation, or an array with one along each of its leading axes.
        level: The least chance that the interval covers the target, at any parameter value.
        tails: "central" misses on each side with at most half the chance. "shortest" shares the
            chance as it falls. "less" gives an upper limit, and "greater" a lower one.
        options: A model takes `ordering`, which says what makes an outcome extreme:
            "likelihood-ratio", "score", or a function `f(data, null)` that is large when the data
            suggest a target above `null`. The default refines the likelihood ratio. It also takes
            `seed`, for a Monte Carlo test. An `IntervalProblem` may have options of its own.

    Returns:
        An `Interval`, with `estimate`, `low`, `high`, `evidence` and `pvalue(null)`.

    Example:
        >>> from scipy.stats import binom
        >>> arms = oracular.Model(
        ...     lambda p, q: [binom(35, p), binom(61, q)],
        ...     bounds=[(0, 1), (0, 1)],
        ...     target=lambda p, q: q - p,
        ... )
        >>> found = oracular.infer(arms, [10, 24], ordering="score")
        >>> round(found.low, 4), round(found.high, 4), round(found.pvalue(0), 4)
        (-0.0992, 0.2949, 0.4284)
    """
    check_level(level, tails)
    if isinstance(problem, IntervalProblem):
        return problem.infer(data, level=float(level), tails=tails, **options)
    if not isinstance(problem, ModelProblem):
        raise InputError(f"{getattr(problem, 'name', type(problem).__name__)} gives no intervals")
    from oracular.inference.exact_intervals import ExactInterval  # it imports much of SciPy

    return ExactInterval.of(problem, data, float(level), tails, **options)


def interval_from(record: dict[str, Any]) -> Interval:
    """Return the result that a file holds."""
    if record.get("family") != "exact":
        return Interval.from_record(record)
    from oracular.inference.exact_intervals import ExactInterval

    return ExactInterval.from_record(record)


def check_level(level: float, tails: str) -> None:
    """Raise an error unless these are a confidence level and a choice of tails."""
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
    one_of(*TAILS)("choice of tails", tails)
