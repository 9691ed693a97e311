"""`oracular sample-size`."""

from oracular_cli import kinds
from oracular_cli.options import for_each_problem

command = for_each_problem(
    lambda problem: kinds.handler("interval", "sample_size") if problem.kind == "game" else None
)
