"""Reads a table for `infer`, without building the game that `run` reads it through."""

import numpy as np

from oracular.games.problem import Names, Observations
from oracular.inference.likelihood import Likelihood
from oracular.models.statement.model import ModelProblem
from oracular.models.statement.reading import read_rows
from oracular.sheets import Sheet


def observations_in(problem: ModelProblem, sheet: Sheet, column: str | None) -> Observations:
    """Return an observation from each row, or one from a column that is as long as it should be."""
    width = Likelihood(problem.model()).width
    columns = sheet.measurements(width) if column is None else [sheet.column(column)]
    if len(columns) == 1 and sheet.rows == width > 1:
        reading = f"the column {columns[0].name!r} is one observation"
        names = Names(sheet.names_of(columns))
        return Observations(sheet.numbers(columns).T, reading, (), names=names, columns=columns)
    found = read_rows(sheet, column, width, (), lambda rows: np.zeros(len(rows), bool))
    # A problem may reorder the columns by their headings, as those with a control arm do.
    return getattr(problem, "arranged", lambda rows: rows)(found)  # type: ignore[no-any-return]
