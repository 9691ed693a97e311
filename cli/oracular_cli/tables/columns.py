"""Turns a table's cells into named columns of numbers or of text."""

import functools
import re
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from oracular import InputError, bookkeeping
from oracular.arrays import Floats
from oracular.cells import LazyCells, holds_numbers
from oracular.sheets import Column, Sheet, listed
from oracular.spelling import unguarded
from oracular_cli.tables.cells import Cells
from oracular_cli.tables.layout import Layout
from oracular_cli.tables.transposing import without_numbers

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


def marked(sheet: Sheet, ignore: str | Sequence[str] | None, is_transposed: bool) -> Sheet:
    """The sheet with its ignored columns marked, and its first column if that counts up."""
    if isinstance(ignore, str):
        is_one = any(column.name == ignore for column in sheet.columns)
        ignore = [ignore] if is_one else list(filter(None, map(str.strip, ignore.split(","))))
    gone: list[str] = []
    if is_transposed and ignore:  # the file's own headings now label the rows
        labels = list(sheet.columns[0].cells)
        gone = [name for name in ignore if name in labels or without_numbers(name) in sheet.notes]
        sheet = sheet.take(np.flatnonzero([label not in gone for label in labels]))
        ignore = [name for name in ignore if name not in gone]
        if not sheet.rows:
            raise InputError(f"every row of {sheet.source} is ignored")
    changed = {c: attrs.evolve(c, is_ignored=True) for c in map(sheet.column, ignore or ())}
    names = gone + [column.name for column in changed]
    notes = [f"ignored, as asked: {listed(names)}"] * bool(names)
    rest = [column for column in sheet.columns if not (column.is_index or column in changed)]
    if rest and bookkeeping.counts_up(rest[0]):
        # In a few rows, x1 beside x2 may count up by chance.
        stems = [bookkeeping.stem(column.name) for column in rest[:2]]
        if sheet.rows >= bookkeeping.LONG_RUN or not stems[0] or stems[0] != stems[-1]:
            changed[rest[0]] = attrs.evolve(rest[0], counts_up=True)
    columns, told = tuple(changed.get(c, c) for c in sheet.columns), (*sheet.notes, *notes)
    return attrs.evolve(sheet, columns=columns, notes=told, is_transposed=is_transposed)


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
