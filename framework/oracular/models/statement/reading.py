"""Reads a model's observations from a user's table, one from each row."""

from collections.abc import Callable

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.problem import Names, Observations
from oracular.models.statement.rules import CANNOT_GIVE
from oracular.sheets import Sheet


def read_rows(
    sheet: Sheet,
    column: str | None,
    width: int,
    headings: tuple[str, ...],
    excludes: Callable[[Floats], Bools] | None = None,
) -> Observations:
    """Return the observations, or raise an error that names the first impossible one.

    Args:
        sheet: The table.
        column: The one column to read, if the user named it.
        width: How many numbers make an observation.
        headings: A name for each output of the estimator.
        excludes: Marks the rows of (observations, width) data that the model cannot give.
    """
    columns = sheet.measurements(width) if column is None else [sheet.column(column)]
    if len(columns) != width:
        hint = ": name one with --column" if width == 1 and columns else ""
        hint = hint or ": leave the others out with --ignore" * (len(columns) > width)
        raise InputError(
            f"{sheet.source} gives {len(columns)} numbers a row, and the model has {width}{hint}"
        )
    rows, names = sheet.numbers(columns), [each.name for each in columns]
    if excludes and (excluded := excludes(rows)).any():
        shown = ", ".join(f"{x:g}" for x in rows[excluded.argmax()])
        raise InputError(
            f"{sheet.source}, line {sheet.lines[excluded.argmax()]}: {CANNOT_GIVE.format(shown)}. "
            "Check the data against the model's options"
        )
    labels = {each.name: each.cells for each in sheet.labels(width) if each not in columns}
    return Observations(
        rows[:, 0] if width == 1 else rows,
        f"each row is an observation (columns {', '.join(names[:8])}{', …' * (len(names) > 8)})",
        headings,
        labels | dict(zip(names, rows.T, strict=True)),
        names=Names(sheet.names_of(columns)),
        columns=columns,
    )
