"""`oracular sample-size`."""

from typing import Annotated, Any

import typer

from oracular import InputError
from oracular.errors import unknown
from oracular.games.problem import GameProblem
from oracular.models.files import file_behind
from oracular_cli.intervals.infer import Level, Ordering, Tails, numbers_in
from oracular_cli.options import Json, Out
from oracular_cli.output import check_outputs, print_json


def sample_size(
    problem_type: type[GameProblem],
    options: dict[str, Any],
    vary: Annotated[
        str, typer.Option(help="The option that is the sample size, or several with commas.")
    ] = "trials",
    risk: Annotated[float | None, typer.Option(help="The most worst-case risk or regret.")] = None,
    width: Annotated[float | None, typer.Option(help="The most expected width.")] = None,
    power: Annotated[float | None, typer.Option(help="The least power.")] = None,
    null: Annotated[float | None, typer.Option(help="The target's value to test.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="NUMBERS", help="The parameters at which power is wanted.")
    ] = None,
    level: Level = 0.95,
    tails: Tails = "central",
    ordering: Ordering = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    from oracular.inference import sample_sizes
    from oracular.reports import sizes

    check_outputs([out], [file_behind(problem_type)])
    known = [field.name for field in problem_type.options()]
    varied = [name.strip().replace("-", "_") for name in vary.split(",")]
    for name in varied:
        if name not in known:
            raise unknown("option to --vary", name, known)
        if name in options:
            raise InputError(f"--{name.replace('_', '-')} is being varied, so leave it out")
    found = sample_sizes.sample_size(
        lambda n: problem_type.from_options(options | dict.fromkeys(varied, n)),
        risk=risk,
        width=width,
        power=power,
        null=null,
        against=None if against is None else numbers_in(against, "--against"),
        level=level,
        tails=tails,
        ordering=ordering,
    )
    if out:
        found.save(out)
    if as_json:
        print_json({"problem": problem_type.name, "vary": varied} | found.summary())
    else:
        typer.echo("\n".join(sizes.statements(found)))
