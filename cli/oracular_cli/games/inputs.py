"""Reads a game's data, and matches new data by name to those that a result was made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from oracular import InputError
from oracular.games.problem import GameProblem, Observations
from oracular.sheets import Sheet, name_key
from oracular_cli.tables import read_sheet

if TYPE_CHECKING:
    from oracular.games.solution import Solution

_NAMES_SHOWN = 6


def to_solve(
    problem_type: type[GameProblem], options: dict[str, Any], path: Path, column: str | None
) -> Sheet:
    def observe(sheet: Sheet) -> int:
        return sum(len(found.values) for _, found in problem_type.for_data(options, sheet, column))

    named = [column] if column else []
    return read_sheet(path, width=problem_type.width(options), named=named, observe=observe)


def to_apply(
    solution: "Solution", path: Path, column: str | None
) -> tuple[Observations, Sequence[str]]:
    """The observations, and notes on what was left out."""
    problem, names = solution.problem, solution.names

    def read(sheet: Sheet) -> tuple[Observations, Sequence[str]]:
        sheet, chosen = (sheet, column) if column else _matched(sheet, names.columns)
        return problem.read(sheet, chosen), sheet.notes

    sheet = read_sheet(
        path,
        width=problem.width(problem.parameters()),
        named=[column] if column else [],
        observe=lambda sheet: len(read(sheet)[0].values),
    )
    found, notes = read(sheet)
    if found.values.shape == (1, sheet.rows):  # a vector down a column
        _check_order(sheet, names.rows or names.columns)
    return found, notes


def _matched(sheet: Sheet, wanted: Sequence[str]) -> tuple[Sheet, str | None]:
    """The sheet with the result's columns in the result's order, or the one column to read."""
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
            f"{_listed(wanted)}: rename the columns, or delete the header to take them in order"
        )
    is_plain = len(exact) == len(sheet.columns)  # otherwise `column` reports a repeated name
    columns = [exact[n] if is_plain and n in exact else sheet.column(n) for n in wanted]
    used = set(columns)
    if len(used) < len(columns):
        raise InputError(f"this result's columns, {_listed(wanted)}, cannot be told apart by name")
    sheet.numbers(columns)  # a column of text must not pass for a label
    unused = [each.name for each in numeric if each not in used]
    notes = (*sheet.notes, *([f"not used: {_listed(unused)}"] if unused else []))
    labels = [each for each in sheet.labels() if each not in used]
    return attrs.evolve(sheet, columns=(*labels, *columns), notes=notes), None


def _check_order(sheet: Sheet, wanted: Sequence[str]) -> None:
    """Refuses rows that have the result's names, but in another order."""
    for column in sheet.labels() if len(wanted) == sheet.rows else ():
        if list(column.cells) != list(wanted) and sorted(column.cells) == sorted(wanted):
            raise InputError(
                f"{sheet.source} has its rows in another order than this result: "
                f"sort them as {_listed(wanted)}"
            )


def _listed(names: Sequence[str]) -> str:
    more = ", ..." if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
