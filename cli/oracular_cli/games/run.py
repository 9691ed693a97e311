"""`oracular run` for a game."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oracular import InputError
from oracular.deadlines import now, time_limit
from oracular.games.context import DEFAULT_FACTOR
from oracular.games.problem import GameProblem, Observations
from oracular.models.files import file_behind
from oracular.running import despite_interrupt
from oracular_cli.clock import start_up_seconds
from oracular_cli.games import estimates, text
from oracular_cli.games.inputs import to_solve
from oracular_cli.options import Checkpoint, Ignore, Json, Out, Resume, Seconds, Seed, Transpose
from oracular_cli.output import STOPPED_SHORT, check_outputs, print_json, progress
from oracular_cli.table_files import TableFile

if TYPE_CHECKING:
    from oracular.games.solution import Solution


def run(
    problem_type: type[GameProblem],
    options: dict[str, Any],
    data: Annotated[
        Path | None, typer.Option(help="A table to estimate from, or - for stdin.")
    ] = None,
    column: Annotated[str | None, typer.Option(help="Read this column as one observation.")] = None,
    ignore: Ignore = None,
    transpose: Transpose = False,
    estimates_out: Annotated[
        Path | None, typer.Option("--estimates", help="Write the estimates to this CSV file.")
    ] = None,
    level: Annotated[
        float | None, typer.Option(help="With --data, add an exact interval at this level.")
    ] = None,
    driver: Annotated[str, typer.Option(help="exchange, ftpl, or a plugin's.")] = "exchange",
    bayes_oracle: Annotated[
        str | None, typer.Option(help="One from `oracular list --all`.")
    ] = None,
    max_oracle: Annotated[str | None, typer.Option(help="One from `oracular list --all`.")] = None,
    tolerance: Annotated[float | None, typer.Option(help="Largest upper / lower − 1.")] = None,
    slack: Annotated[
        float | None,
        typer.Option(help="Allow this share more worst case, for less risk at typical values."),
    ] = None,
    never_worse_than: Annotated[
        str | None,
        typer.Option(
            help="Limit the risk everywhere by that of maximum-likelihood, or a baseline."
        ),
    ] = None,
    by: Annotated[
        float | None,
        typer.Option(help="The factor for --never-worse-than.", show_default=str(DEFAULT_FACTOR)),
    ] = None,
    seconds: Seconds = None,
    seed: Seed = 0,
    device: Annotated[str, typer.Option(help="cpu or cuda, for oracles that use torch.")] = "cpu",
    checkpoint: Checkpoint = None,
    resume: Resume = False,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Do `oracular run` for a game: solve it, write the outputs, and print the result."""
    from oracular.games.solving import solve

    inputs = [data, file_behind(problem_type)]
    check_outputs([out, estimates_out, checkpoint], inputs)
    with time_limit(seconds, start_up=start_up_seconds()) as due:
        notes: Sequence[str] = ()
        if data is None:
            if column is not None or estimates_out is not None or ignore or transpose:
                raise InputError("--column, --ignore, --transpose and --estimates need --data")
            if level is not None:
                raise InputError("--level needs --data")
            problems, observed = [problem_type.from_options(options)], list[Observations]()
        else:
            file = TableFile(data, ignore, transpose)
            problems, observed, notes = to_solve(problem_type, options, file, column)
        interval = None if level is None else estimates.interval_for(problems, observed, level)
        paths, checkpoints = _numbered(out, len(problems)), _numbered(checkpoint, len(problems))
        check_outputs([*paths, *checkpoints, estimates_out], inputs)

        solutions: list[Solution] = []
        for problem, progress_file in itertools.zip_longest(problems, checkpoints):
            with progress(problem.name) as watch:
                solution = solve(
                    problem,
                    driver=driver,
                    tolerance=tolerance,
                    slack=slack,
                    never_worse_than=never_worse_than,
                    by=by,
                    seconds=seconds and max(due - now(), 1e-9) / (len(problems) - len(solutions)),
                    seed=seed,
                    device=device,
                    bayes_oracle=bayes_oracle,
                    max_oracle=max_oracle,
                    checkpoint=progress_file,
                    resume=resume,
                    watch=watch,
                )
            if observed:
                solution.names = observed[0].names
            solutions.append(solution)
        # Baselines and curves come last, so that they are what is left out if time runs short.
        for solution in solutions:
            finish = solution.stored_comparison if out else solution.summary
            despite_interrupt(finish, solution.outcome.status)

    found = estimates.gather(solutions, observed, notes, interval) if observed else None
    try:
        _print(solutions, found, as_json)
    finally:  # a closed pipe, as after `| head`, must not cost the files
        for solution, path in zip(solutions, paths, strict=False):
            solution.save(path)
        if found and estimates_out:
            found.write(estimates_out)
    if not all(solution.converged for solution in solutions):
        raise typer.Exit(STOPPED_SHORT)


def _numbered(out: Path | None, count: int) -> list[Path]:
    if out is None:
        return []
    return [out] if count == 1 else [out.with_stem(f"{out.stem}-{n + 1}") for n in range(count)]


def _print(solutions: list["Solution"], found: estimates.Estimates | None, as_json: bool) -> None:
    if not as_json:
        typer.echo(
            "\n\n".join([*map(text.describe, solutions), *([found.text()] if found else [])])
        )
        return
    # Where the data posed several games, the hardest one's upper bound covers them all.
    summary = max(solutions, key=lambda solution: solution.upper).summary()
    if len(solutions) > 1:
        summary["games"] = [solution.summary() for solution in solutions]
    print_json(summary | (found.summary() if found else {}))
