"""Turns a table's cells into named columns of numbers or of text."""

import functools
import re
from collections.abc import Callable

import numpy as np

from oracular.arrays import Floats
from oracular.cells import LazyCells, holds_numbers
from oracular.sheets import Column
from oracular.spelling import unguarded
from oracular_cli.tables.cells import Cells
from oracular_cli.tables.layout import Layout

_UNNAMED = re.compile(r"(?:Unnamed: 0(?:\.\d+)?)?")
_MEASURE = re.compile(r"(?<![\w.,])\d+[.,]\d+(?![\d.,])|^\d+ ?[^\W\d]{1,3}$")


def columns_of(layout: Layout, cells: Cells) -> list[Column]:
    """Every column that has a name or a filled cell."""
    header, rows, spelled = layout.header, len(cells.lines), _spelling(cells)
    is_lone_row = not header and rows == 1 and layout.body.delimiter != ""
    faults = _faults_in(layout.body.cells(0, layout.width), cells.values) if is_lone_row else set()
    names, columns = set(header or ()), list[Column]()
    for index, name in enumerate(header or [""] * layout.width):
        values, tally = cells.values[index], cells.tallies[index]
        numbers = rows - int(np.count_nonzero(np.isnan(values)))
        if not (name or numbers or tally.words or tally.marks or index in faults):
            continue
        leads = header is not None and (not columns or columns[-1].is_index)
        is_index = leads and bool(_UNNAMED.fullmatch(name))
        is_numeric = not is_index and (index in faults or holds_numbers(values, numbers, tally))
        if not name and (name := str(len(columns) + 1)) in names:  # as under pandas' ",0,1"
            name = "row" if is_index else f"column {name}"
        typed = LazyCells(rows, functools.partial(spelled, index))
        columns.append(Column(unguarded(name), values, typed, is_numeric, is_index))
    return columns


def _spelling(cells: Cells) -> Callable[[int], list[str]]:
    """Gives a column's text. A pass over the rows is dear, so each takes more columns along."""
    done: dict[int, list[str]] = {}

    def spelled(index: int) -> list[str]:
        if index not in done:
            rest = [later for later in range(index, len(cells.values)) if later not in done]
            batch = rest[: max(1, len(done)) ** 2]
            done.update(zip(batch, cells.spell(batch), strict=True))
        done[index] = list(map(unguarded, done[index]))
        return done[index]

    return spelled


def _faults_in(row: list[str], values: Floats) -> set[int]:
    """Where a lone row lacks a number. No other row can show that such a cell is not a name."""
    numbers = np.flatnonzero(~np.isnan(values[:, 0]))
    return {
        index
        for index, cell in enumerate(row)
        if not cell
        or (len(numbers) and (numbers[0] < index < numbers[-1] or _MEASURE.search(cell)))
    }
