"""`oracular infer`."""

from oracular import Problem
from oracular_cli import kinds
from oracular_cli.options import Handler, for_each_problem


def _handler(problem_type: type[Problem]) -> Handler | None:
    from oracular import IntervalProblem, ModelProblem

    gives_intervals = issubclass(problem_type, IntervalProblem | ModelProblem)
    return kinds.handler("interval", "infer") if gives_intervals else None


command = for_each_problem(_handler)
