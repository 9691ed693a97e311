"""Reads a game's data, and matches new data by name to those that a result was made from."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from oracular import InputError
from oracular.games.problem import GameProblem, Observations
from oracular.sheets import Sheet, listed, name_key
from oracular.spelling import is_missing
from oracular_cli.table_files import TableFile

if TYPE_CHECKING:
    from oracular.games.solution import Solution


def to_solve(
    problem_type: type[GameProblem],
    options: dict[str, Any],
    file: TableFile,
    column: str | None,
    reader: Callable[[Sheet], list[tuple[Any, Observations]]] | None = None,
) -> tuple[list[GameProblem], list[Observations], Sequence[str]]:
    """Return the problems that a table poses, their observations, and notes on what is unused.

    A `reader` takes the place of the problem's `for_data`.
    """
    cases_in = reader or (lambda sheet: problem_type.for_data(options, sheet, column))

    def observe(sheet: Sheet) -> int:
        cases = cases_in(_used_part(sheet))
        return sum(len(found.values) for _, found in cases)

    whole = file.read([column], observe, problem_type.width(options))
    cases = cases_in(sheet := _used_part(whole))
    ignored = whole.names_of([each for each in whole.columns if each.is_ignored])
    observed = [
        attrs.evolve(found, names=attrs.evolve(found.names, ignored=ignored)) for _, found in cases
    ]
    return [problem for problem, _ in cases], observed, _notes(sheet, observed[0], column)


def to_apply(
    solution: "Solution", file: TableFile, column: str | None
) -> tuple[Observations, Sequence[str]]:
    """Return the observations in a table, and notes on what was left out."""
    problem, names = solution.problem, solution.names

    def read(sheet: Sheet) -> tuple[Observations, Sheet, str | None]:
        sheet = _used_part(sheet, () if column else names.ignored)
        sheet, chosen = (sheet, column) if column else _matched(sheet, names.columns)
        return problem.read(sheet, chosen), sheet, chosen

    width = problem.width(problem.parameters())
    found, sheet, chosen = read(file.read([column], lambda s: len(read(s)[0].values), width))
    if found.values.shape == (1, sheet.rows):  # a vector down a column
        _check_order(sheet, names.rows or names.columns)
    return found, _notes(sheet, found, chosen)


def _used_part(sheet: Sheet, also_ignored: Sequence[str] = ()) -> Sheet:
    """The sheet without ignored columns, and without rows that have no numbers."""
    keys = set(map(name_key, also_ignored))
    columns = [each for each in sheet.columns if not each.is_ignored]
    if again := [each.name for each in columns if name_key(each.name) in keys]:
        columns = [each for each in columns if each.name not in again]
        note = f"ignored, as when this result was made: {listed(again)}"
        sheet = attrs.evolve(sheet, notes=(*sheet.notes, note))
    if not columns:
        raise InputError(f"every column of {sheet.source} is ignored")
    return without_blank_rows(attrs.evolve(sheet, columns=tuple(columns)))


def _notes(sheet: Sheet, found: Observations, column: str | None) -> Sequence[str]:
    if column is not None:  # the user expects no other column to be read
        return sheet.notes
    return (*sheet.notes, *sheet.notes_on_unused(found.columns or sheet.measurements()))


def _matched(sheet: Sheet, wanted: Sequence[str]) -> tuple[Sheet, str | None]:
    """The sheet with the result's columns in the result's order, or the one column to read."""
    if sheet.has_names:  # a column of the result's is data, even if it happens to count up here
        keys = set(map(name_key, wanted))
        marked = (
            attrs.evolve(each, counts_up=False) if name_key(each.name) in keys else each
            for each in sheet.columns
        )
        sheet = attrs.evolve(sheet, columns=tuple(marked))
    numeric = sheet.measurements()
    if not sheet.has_names or not wanted or len(numeric) < 2:
        return sheet, None
    if [each.name for each in numeric] == list(wanted):
        return sheet, None
    exact = {each.name: each for each in sheet.columns}
    present = set(map(name_key, exact))
    missing = [name for name in wanted if name_key(name) not in present]
    if len(wanted) == 1:
        return sheet, None if missing else wanted[0]
    if missing:
        raise InputError(
            f"{sheet.source} has no column {missing[0]!r}, and this result was made from "
            f"{listed(wanted)}: rename the columns, or delete the header to take them in order"
        )
    is_plain = len(exact) == len(sheet.columns)  # otherwise `column` reports a repeated name
    columns = [exact[n] if is_plain and n in exact else sheet.column(n) for n in wanted]
    used = set(columns)
    if len(used) < len(columns):
        raise InputError(f"this result's columns, {listed(wanted)}, cannot be told apart by name")
    sheet.numbers(columns)  # a column of text must not pass for a label
    unused = [each.name for each in numeric if each not in used]
    notes = (*sheet.notes, *([f"not used: {listed(unused)}"] if unused else []))
    labels = [each for each in sheet.labels() if each not in used]
    return attrs.evolve(sheet, columns=(*labels, *columns), notes=notes), None


def _check_order(sheet: Sheet, wanted: Sequence[str]) -> None:
    """Refuses rows that have the result's names, but in another order."""
    for column in sheet.labels() if len(wanted) == sheet.rows else ():
        if list(column.cells) != list(wanted) and sorted(column.cells) == sorted(wanted):
            raise InputError(
                f"{sheet.source} has its rows in another order than this result: "
                f"sort them as {listed(wanted)}"
            )


def without_blank_rows(sheet: Sheet) -> Sheet:
    """Skips, with a note, rows that have a label but no numbers, such as a first day's returns."""
    columns = sheet.measurements()
    rows = np.flatnonzero(np.isnan(columns[0].values)) if columns else np.empty(0, int)
    if len(columns) == 1:  # a gap in a lone column is a missing value, unless a series starts late
        dated = [c for c in sheet.labels() if len(rows) and c.cells[0][:1].isdigit()]
        rows = rows[(rows == np.arange(len(rows))) & bool(dated)]
    for column in columns:
        rows = rows[np.isnan(column.values[rows])]
    blank = [row for row in rows.tolist() if all(is_missing(c.cells[row]) for c in columns)]
    if len(blank) in (0, sheet.rows):
        return sheet
    more = f", and {len(blank) - 1:,} more such" * (len(blank) > 1)
    notes = (*sheet.notes, f"left out line {sheet.lines[blank[0]]}, which has no numbers{more}")
    return attrs.evolve(sheet.take(np.delete(np.arange(sheet.rows), blank)), notes=notes)
