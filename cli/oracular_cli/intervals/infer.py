"""`oracular infer`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import attrs
import numpy as np
import typer

from oracular import InputError, IntervalProblem, ModelProblem
from oracular.games.problem import GameProblem, Observations
from oracular.inference.intervals import Interval
from oracular.models.files import file_behind
from oracular.reports import intervals, wording
from oracular.sheets import Sheet
from oracular_cli.games.inputs import to_solve
from oracular_cli.options import Ignore, Json, Out, Seed, Transpose
from oracular_cli.output import check_outputs, print_json, printable, table
from oracular_cli.table_files import TableFile

Level = Annotated[float, typer.Option(help="The least chance that the interval covers.")]
Ordering = Annotated[
    str | None, typer.Option(help="For a model: likelihood-ratio, or score as in SAS.")
]
Tails = Annotated[
    str, typer.Option(help="central, shortest, less (an upper limit) or greater (a lower limit).")
]


def infer(
    problem_type: type[GameProblem],
    options: dict[str, Any],
    observed: Annotated[
        str | None, typer.Option(metavar="NUMBERS", help="What was observed, such as 10,24.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="A table of data, or - for stdin.")] = None,
    column: Annotated[str | None, typer.Option(help="Read only this column.")] = None,
    ignore: Ignore = None,
    transpose: Transpose = False,
    level: Level = 0.95,
    tails: Tails = "central",
    ordering: Ordering = None,
    seed: Seed = 0,
    null: Annotated[float | None, typer.Option(help="Give the p-value of this value.")] = None,
    estimates_out: Annotated[
        Path | None, typer.Option("--estimates", help="Write the rows to this CSV file.")
    ] = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    from oracular.inference import inferring
    from oracular_cli.tables import write_table

    check_outputs([out, estimates_out], [data, file_behind(problem_type)])
    if (observed is None) == (data is None):
        raise InputError("give the data with either --observed or --data")
    notes: Sequence[str] = ()
    if data is None:
        if column is not None or ignore or transpose:
            raise InputError("--column, --ignore and --transpose need --data")
        problem, read = problem_type.from_options(options), None
        values = np.squeeze(numbers_in(str(observed), "--observed"))
    else:
        problem, read, notes = _read(
            problem_type, options, TableFile(data, ignore, transpose), column
        )
        values = read.values[0] if len(read.values) == 1 else read.values
    if ordering and isinstance(problem, IntervalProblem):
        raise InputError(f"{problem.name} has no choice of ordering")
    chosen = {} if isinstance(problem, IntervalProblem) else {"ordering": ordering, "seed": seed}
    found = _labelled(inferring.infer(problem, values, level, tails, **chosen), read)
    tested = {} if null is None else {"pvalue": found.pvalue(null)}
    more = {name: np.atleast_1d(each).tolist() for name, each in tested.items()}
    try:
        if as_json:
            about = {"reading": read.reading, "notes": list(notes)} if read else {}
            print_json(found.summary() | about | tested | ({"null": null} if tested else {}))
        else:
            about_data = [f"Data: {read.reading}.", *notes] if read else []
            shown = {f"p-value of {null:g}": each for each in more.values()}
            typer.echo(describe(found, shown, about_data))
    finally:  # a closed pipe, as after `| head`, must not cost the files
        if out:
            found.save(out)
        if estimates_out:
            rows = [[*row, *rest] for row, *rest in zip(found.rows(), *more.values(), strict=True)]
            write_table(estimates_out, [*found.labels, *found.columns(), *more], rows)


def _read(
    problem_type: type[GameProblem], options: dict[str, Any], file: TableFile, column: str | None
) -> tuple[GameProblem, Observations, Sequence[str]]:
    """The problem, its observations, and notes on what the table holds besides."""
    from oracular.inference.reading import observations_in

    def cases_in(sheet: Sheet) -> list[tuple[Any, Observations]]:
        problem = problem_type.from_options(options)
        assert isinstance(problem, ModelProblem)
        return [(problem, observations_in(problem, sheet, column))]

    reader = None if issubclass(problem_type, IntervalProblem) else cases_in
    (problem, *others), observed, notes = to_solve(problem_type, options, file, column, reader)
    if others:
        raise InputError(f"{file.path} poses {len(observed)} problems: split it into one for each")
    return problem, observed[0], notes


def numbers_in(text: str, option: str) -> list[float]:
    """Return the numbers that an option lists with commas."""
    try:
        return [float(each) for each in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, not {text!r}") from None


def describe(found: Interval, more: dict[str, Any], about_data: Sequence[str] = ()) -> str:
    """Return the result as text. `more` holds further columns, by heading."""
    listed = intervals.table_of(found, more)
    rows = [listed.header, *([str(cell) for cell in row] for row in listed.rows)]
    above = [wording.title(found.problem, found.parameters), *about_data, f"{listed.title}:"]
    below = intervals.statements(found)
    align = "<" * len(found.labels)
    return "\n".join([*map(printable, above), table(rows, align=align), *map(printable, below)])


def _labelled(found: Interval, read: Observations | None) -> Interval:
    """Put the table's own labels beside the rows, if there is a row for each observation."""
    if read is None or len(read.values) != np.size(found.estimate):
        return found
    labels = {name: np.asarray(cells).tolist() for name, cells in read.labels.items()}
    fitting = {name: cells for name, cells in labels.items() if len(cells) == len(read.values)}
    return attrs.evolve(found, labels=fitting) if fitting else found
