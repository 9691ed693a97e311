"""`oracular check`."""

import warnings
from typing import Any

import typer

from oracular import Problem
from oracular_cli import kinds
from oracular_cli.options import Json, command_with, for_each_problem, parameters_of
from oracular_cli.output import FAILED_CHECK, print_json, printable


def check(problem_type: type[Problem], options: dict[str, Any], as_json: Json = False) -> None:
    """Run a problem's conformance checks, print them, and exit with 1 if any fails."""
    from oracular import testing

    # A clash with an option of `oracular run` is refused here, where the author looks first.
    run = kinds.handler(problem_type.kind, "run")
    command_with(problem_type, parameters_of(problem_type, run), lambda **_: None)
    problem = problem_type.from_options({**problem_type.example, **options})
    checks = []
    for each in testing.problem_checks(problem):
        failure = skipped = None
        try:
            with warnings.catch_warnings(action="ignore", category=testing.CheckSkipped):
                skipped = each()
            line = f"skipped {each.name}: {skipped}" if skipped else f"passed  {each.name}"
        except testing.CheckFailed as error:
            failure, line = str(error), f"FAILED  {error}"
        holds = None if skipped else failure is None
        checks.append({"name": each.name, "passed": holds, "failure": failure, "skipped": skipped})
        if not as_json:
            typer.echo(printable(line))
    passed = not any(each["failure"] for each in checks)
    if as_json:
        print_json({"problem": problem_type.name, "passed": passed, "checks": checks})
    if not passed:
        raise typer.Exit(FAILED_CHECK)


command = for_each_problem(lambda problem_type: check)
