"""A model's observations in a user's table: one a row."""

from collections.abc import Callable

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.game import Game
from oracular.games.problem import Names, Observations
from oracular.models.drawn import DrawnGame
from oracular.models.game import ModelGame
from oracular.models.summed import SummedGame
from oracular.models.table_rule import CANNOT_GIVE
from oracular.sheets import Sheet


def read_for(game: Game, sheet: Sheet, column: str | None) -> Observations:
    assert isinstance(game, ModelGame)
    found = rows_of(sheet, column, game.width, game.payoff.headings)
    if isinstance(game, SummedGame | DrawnGame):
        refuse(game.excludes, found, sheet)
    return found


def rows_of(
    sheet: Sheet, column: str | None, width: int, headings: tuple[str, ...]
) -> Observations:
    columns = sheet.measurements(width) if column is None else [sheet.column(column)]
    if len(columns) != width:
        hint = ": name one with --column" if width == 1 and columns else ""
        hint = hint or ": leave the others out with --ignore" * (len(columns) > width)
        raise InputError(
            f"{sheet.source} gives {len(columns)} numbers a row, and the model has {width}{hint}"
        )
    values, names = sheet.numbers(columns), [each.name for each in columns]
    labels = {each.name: each.cells for each in sheet.labels(width) if each not in columns}
    reading = f"each row is an observation (columns {', '.join(names[:8])})"
    shown = labels | dict(zip(names, values.T, strict=True))
    kept = Names(sheet.names_of(columns))
    return Observations(
        values[:, 0] if width == 1 else values,
        reading,
        headings,
        shown,
        names=kept,
        columns=columns,
    )


def refuse(excludes: Callable[[Floats], Bools], found: Observations, sheet: Sheet) -> None:
    """Raises an error that names the first row which the model cannot have given, if any."""
    rows = found.values.reshape(len(found.values), -1)
    if (excluded := excludes(rows)).any():
        shown = ", ".join(f"{x:g}" for x in rows[excluded.argmax()])
        raise InputError(
            f"{sheet.source}, line {sheet.lines[excluded.argmax()]}: {CANNOT_GIVE.format(shown)}. "
            "Check the data against the model's options"
        )
