"""`oracular apply` for a game."""

from pathlib import Path

import typer

from oracular.games.solution import Solution
from oracular_cli.games import estimates, inputs, text
from oracular_cli.output import print_json
from oracular_cli.table_files import TableFile


def apply(
    solution: Solution, data: TableFile, *, column: str | None, out: Path | None, as_json: bool
) -> None:
    """Print a saved rule's estimates for the observations in `data`, or write them to `out`."""
    observed, notes = inputs.to_apply(solution, data, column)
    found = estimates.gather([solution], [observed], notes)
    if out is not None:
        found.write(out)
    if as_json:
        summary = solution.summary()
        about = [
            "problem",
            "parameters",
            "risk",
            "upper",
            *(f.key for f in solution.comparison.findings),
        ]
        print_json({key: summary[key] for key in about} | found.summary())
    else:
        typer.echo(f"{text.guarantee(solution)}\n\n{found.text()}")
