"""Reads the cells of rows whose layout is known."""

import contextlib
import functools
import re
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.cells import Tally, values_of
from oracular.numerics.blocks import blocks
from oracular_cli.tables.grid import SEPARATOR, RawRows, joined
from oracular_cli.tables.layout import Layout

_CHUNK_CELLS = 100_000
_COMMON_GAP = re.compile(f"{SEPARATOR}(?:NA)?(?![^{SEPARATOR}\n])")


@attrs.frozen(eq=False)
class Cells:
    """The body of a table, one column after another."""

    lines: Ints
    values: Floats
    tallies: list[Tally]
    spell: Callable[[Sequence[int]], list[list[str]]]  # those columns as they were typed


def read_cells(layout: Layout, mark: str) -> Cells:
    """`mark` is the decimal mark."""
    body, width = layout.body, layout.width
    chunks = [(rows, body[rows]) for rows in blocks(len(body), width, _CHUNK_CELLS)]
    values, tallies = np.empty((width, len(body))), [Tally() for _ in range(width)]
    text = layout.text
    for rows, chunk in chunks:
        block = _plain_numbers(chunk.rows, layout.numeric, mark)
        if block is not None:
            values[layout.numeric, rows] = block.T
        others = range(width) if block is None else text
        cells = _split(chunk, width) if others else []
        for index in others:
            column = cells[index::width]
            values[index, rows] = values_of(column, mark, tallies[index])

    def spell(indices: Sequence[int]) -> list[list[str]]:
        columns: list[list[str]] = [[] for _ in indices]
        for cells in (_split(chunk, width) for _, chunk in chunks):
            for index, column in zip(indices, columns, strict=True):
                column += cells[index::width]
        return columns

    return Cells(body.lines, values, tallies, spell)


def _plain_numbers(rows: list[str], numeric: list[int], mark: str) -> Floats | None:
    """The numeric columns through NumPy's exact parser, unless a cell needs more care."""
    if not numeric:
        return None
    if mark == ",":
        rows = [row.replace(".", "!").replace(",", ".") for row in rows]
    load = functools.partial(
        np.loadtxt, comments=None, delimiter=SEPARATOR, usecols=numeric, ndmin=2
    )
    with contextlib.suppress(ValueError):
        return load(rows)
    with contextlib.suppress(ValueError):
        return load([_COMMON_GAP.sub(f"{SEPARATOR}nan", SEPARATOR + row)[1:] for row in rows])
    return None


def _split(chunk: RawRows, width: int) -> list[str]:
    """The cells row after row, with short rows filled out."""
    rows = zip(chunk.rows, (width - chunk.used).tolist(), strict=True)
    return joined(row.rstrip() + SEPARATOR * short for row, short in rows).split(SEPARATOR)
