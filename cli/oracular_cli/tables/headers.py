"""Judges a first row that is of the same kind as those below: numbers on numbers, text on text."""

import re
from collections.abc import Sequence

import attrs

from oracular.sheets import loosely
from oracular.spelling import is_missing, is_number, is_text, number
from oracular_cli.tables.grid import RawRows, refusal

_HEADING = re.compile(
    r"(?:symbol|name|id|label|value|word|token|item|class|category|species|letter|type|sample"
    r"|observation|outcome|response|answer|data|group|prediction|otu|taxon|gene)s?",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_YEARS = range(1900, 2101)
_LONG_RUN = 8  # 0, 1, ..., 7 is no accident


@attrs.frozen
class Unsure:
    """A first row that may be a header or data, and how the user can tell us which."""

    fix: str
    is_common: bool = False  # as the first row of a plain file without a header


_NUMBERS = Unsure(
    "delete it, or put names in its place, if it is a header; put a line of names above it if not"
)
_COMMON_NUMBERS = attrs.evolve(_NUMBERS, is_common=True)
_WORDS = Unsure(
    "ask for the column by that name if it is a header, "
    "or put a line such as 'symbol' above it if it is data"
)


def holds_names(cells: Sequence[str], named: Sequence[str]) -> bool:
    """Whether the row has a name that the user asked for. A small number may be a position."""
    wanted = {loosely(name) for name in named if not _is_whole(name) or int(name) > len(cells)}
    return bool(wanted) and any(loosely(cell) in wanted for cell in cells)


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether a column reads 0, 1, 2, ... or 1, 2, 3, ..., perhaps with rows taken out."""
    if not cells or not all(map(_is_whole, cells)):
        return False
    values = [int(cell) for cell in cells]
    return values == sorted(set(values)) and values[0] <= 1


def are_labels(cells: Sequence[str]) -> bool:
    """Whether the numbers in a row go up in steps of one, as the names of columns do."""
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers or not all(map(_is_whole, numbers)):
        return False
    first = int(numbers[0])
    return [int(cell) for cell in numbers] == list(range(first, first + len(numbers)))


def numbers_columns(rows: Sequence[Sequence[str]], grid: RawRows) -> bool | Unsure:
    """Whether a first row of numbers is a header: pandas' 0, 1, 2, ..., or years."""
    top, below = rows[0], [row for row in rows[1:] if any(map(is_number, row))]
    places = [index for index, cell in enumerate(top) if is_number(cell)]
    if not below or not places:
        return False
    firsts, labels = [row[0] for row in below], [top[index] for index in places]
    if not top[0] and all(map(is_text, firsts)):
        return True
    if not top[0] and all(firsts) and are_labels(top) and (labels[0] == "0" or counts_rows(firsts)):
        return True
    if places[0] == 1 and _HEADING.fullmatch(top[0]) and top[0] not in firsts:
        return True
    under = [[row[index] for row in below if is_number(row[index])] for index in places]
    if all(_is_whole(cell) and int(cell) in _YEARS for cell in labels):
        return _are_years(labels, under)
    if not are_labels(top) or labels[0] not in ("0", "1"):
        return False
    if labels[0] == "1" and len(labels) < 5:
        return False
    if grid.used[0] + 1 == grid.used[1] and labels[0] == "0" and counts_rows(firsts):
        return True
    others = (index for index in range(len(top)) if not is_number(top[index]))
    if any(_belongs(top[index], [row[index] for row in below]) for index in others):
        return False
    return _are_positions(labels, under, from_text=grid.from_text)


def _belongs(cell: str, column: list[str]) -> bool:
    """Whether a cell that is no number is one of its column's values, as A is among B and C."""
    if is_missing(cell):
        return any(map(is_number, column))
    if _DIGIT.search(cell) and len({_DIGIT.sub("0", each) for each in (cell, *column)}) == 1:
        return True  # a date among dates
    stems = {each.rstrip("0123456789") for each in (cell, *column)}
    return cell in column or len(stems) == 1 or all(len(stem) == 1 for stem in stems)


def _are_years(labels: list[str], under: list[list[str]]) -> bool | Unsure:
    is_ordered = sorted(set(labels)) in (labels, labels[::-1])
    if not is_ordered or any(1000 < number(cell) < 4000 for column in under for cell in column):
        return len(labels) > 2 and are_labels(labels) and _NUMBERS
    return len(labels) > 1 or _NUMBERS


def _are_positions(labels: list[str], under: list[list[str]], *, from_text: bool) -> bool | Unsure:
    """`under` has the numbers of each label's column."""
    wholes = [[_is_whole(cell.lstrip("-")) for cell in column] for column in under]
    is_mixed = any(any(column) and not all(column) for column in wholes)
    decimals = [
        cell for c, whole in zip(under, wholes, strict=True) if not any(whole) for cell in c
    ]
    # A program that writes 2.0 would have written 0.0, had it been data.
    shows_zeros = any(cell.endswith((".0", ",0")) for cell in decimals)
    is_computed = len(labels) > 1 and any(len(cell) > 12 for cell in decimals)
    if not is_mixed and (shows_zeros or is_computed):
        return True
    if not any(map(any, wholes)):
        return (labels[0] == "0" and len(labels) > 2) or _NUMBERS
    rows = {tuple(map(number, row)) for row in zip(*under, strict=False)}
    totals = set(map(sum, rows))  # equal, in rows of counts
    goes_on = are_labels([*labels, *(cell for column in under for cell in column[:1])])
    if totals == {sum(map(int, labels))} or goes_on:
        return _COMMON_NUMBERS
    if (labels[0] == "0" and len(labels) >= _LONG_RUN) or (len(totals) == 1 and len(rows) > 2):
        return True
    if len(labels) > 2:
        return _NUMBERS
    if is_mixed and from_text:  # pandas writes no 2 beside 1.5
        return False
    recurs = any(cell in ("0", "1") for column in under for cell in column)
    return _COMMON_NUMBERS if len(labels) == 1 or recurs else _NUMBERS


def names_text(rows: Sequence[Sequence[str]], grid: RawRows, named: Sequence[str]) -> bool | Unsure:
    """Whether the first row of a table without numbers is a header."""
    top, below = rows[0], rows[1:]
    if not below:
        if len(set(top)) == len(top):
            raise refusal(
                grid.lines[0],
                grid.rows[0],
                "looks like a header with no rows of data: if it is data, put a header above it",
            )
        return False
    columns = list(zip(*below, strict=True))
    recurs = [cell in column for cell, column in zip(top, columns, strict=True) if cell]
    if any(recurs) or grid.rows[0] in grid.rows[1:] or len(set(top) - {""}) < len(recurs):
        return False
    if any(map(_HEADING.fullmatch, top)) or not top[0]:
        return True
    shapes = [set(map(_shape, column)) for column in columns]
    if any(len(s) == 1 and _shape(cell) not in s for cell, s in zip(top, shapes, strict=True)):
        return True
    if all(len(cell) == 1 for row in rows for cell in row):
        return False
    return len(recurs) > 1 or any(map(is_text, named)) or _WORDS


def _is_whole(cell: str) -> bool:
    return cell.isascii() and cell.isdigit() and len(cell) < 19


def _shape(cell: str) -> tuple[bool, bool, bool]:
    return len(cell) == 1, cell.isupper(), any(map(str.isdigit, cell))
