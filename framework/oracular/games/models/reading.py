"""A model's observations in a user's table: one a row."""

import numpy as np

from oracular.errors import InputError
from oracular.games.game import Game
from oracular.games.models.axes import Axis, Listed
from oracular.games.models.game import ModelGame
from oracular.games.models.summed import SummedGame
from oracular.games.models.table_rule import impossible
from oracular.games.problem import Names, Observations
from oracular.sheets import Sheet


def read_for(game: Game, sheet: Sheet, column: str | None) -> Observations:
    assert isinstance(game, ModelGame)
    found = rows_of(sheet, column, game.width, game.payoff.headings)
    if isinstance(game, SummedGame):
        refuse(impossible(_likely(game), found.values), found, sheet)
    return found


def _likely(game: SummedGame) -> tuple[Axis, ...]:
    """A short list has every count, also those at its ends that no parameter comes near."""
    axes = list(game.surveyed.axes)
    if game.domain.dim <= 2:  # then the pilots leave no gaps
        for index, masses in enumerate(game.surveyed.factors(game.survey.pilots)):
            if isinstance(axis := axes[index], Listed) and axis.points.shape[1] == 1:
                first, last = np.flatnonzero(masses.max(axis=0) > 1e-18)[[0, -1]]
                axes[index] = Listed(axis.points[first : last + 1], axis.bulk)
    return tuple(axes)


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


def refuse(rows: np.ndarray, found: Observations, sheet: Sheet) -> None:
    """Names the first of some rows that the model cannot have given."""
    if rows.any():
        shown = ", ".join(f"{x:g}" for x in np.ravel(found.values[rows.argmax()]))
        raise InputError(
            f"{sheet.source}, line {sheet.lines[rows.argmax()]}: the model cannot give {shown}, "
            "or only with a chance under 1e-12. Check the data against the model's options"
        )
