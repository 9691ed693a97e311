"""`oracular infer`."""

from oracular import Problem
from oracular_cli import kinds
from oracular_cli.options import Handler, for_each_problem


def _handler(problem_type: type[Problem]) -> Handler | None:
    from oracular import IntervalProblem

    return kinds.handler("interval", "infer") if issubclass(problem_type, IntervalProblem) else None


command = for_each_problem(_handler)
