"""Exchanges the rows and columns of a file, which is then read like any other."""

import numpy as np

from oracular import InputError
from oracular.numerics.blocks import blocks
from oracular.sheets import is_named_as_id
from oracular.spelling import is_number
from oracular_cli.tables import limits
from oracular_cli.tables.comments import Comments, remark_above
from oracular_cli.tables.grid import SEPARATOR, RawRows, joined
from oracular_cli.tables.layout import check_widths


def transposed(whole: RawRows) -> tuple[RawRows, list[str]]:
    """The new rows, numbered as the file's columns are, and notes on what was left out."""
    grid = whole.where(kept := Comments.of(whole, ()).others(whole))
    if not grid:
        raise InputError("no rows of data")
    width = int(grid.used.max())
    limits.check_shape(width, len(grid))
    # At either end, a short row without numbers is a title or a footnote.
    full = [r for r, n in enumerate(grid.used) if 2 * n > width or _has_numbers(grid.rows[r])]
    notes = grid.left_out([*range(full[0]), *range(full[-1] + 1, len(grid))])
    grid = grid[full[0] : full[-1] + 1]
    top = remark_above(whole, int(np.flatnonzero(kept)[full[0]]))
    if len(top) != width or not _has_numbers(grid.rows[0]):
        top, grid = grid.cells(0), grid[1:]
    if len(top) == width - 1 and not any(map(is_number, top)):  # R gives row names no heading
        top = ["", *top]
    check_widths(grid, len(top), width, has_header=True)
    parts = [top + [""] * (width - len(top))]
    for block in blocks(len(grid), width) if grid else ():
        cells = (grid.cells(row, width) for row in range(block.start, block.stop))
        parts.append(list(map(joined, zip(*cells, strict=True))))
    rows = list(map(joined, zip(*parts, strict=True)))
    numeric = list(map(_has_numbers, rows))
    if any(numeric[1:]):
        names = next(index for index, row in enumerate(rows) if row.strip())
        for index in range(names + 1, width):
            if not numeric[index] and rows[index].strip():
                notes.append(without_numbers(parts[0][index]))
                rows[index] = ""
        are_names = not numeric[names] and len(set(top)) == width and not any(map(is_number, top))
        if are_names or is_named_as_id(top[names]):
            # A corner such as "#OTU ID" described the old rows, and would mislabel the new ones.
            rows[names] = "id" + rows[names].removeprefix(top[names])
    lines = np.arange(1, width + 1)
    return RawRows.of(rows, lines, grid.delimiter.strip(" "), from_text=grid.from_text), notes


def without_numbers(heading: str) -> str:
    """The note on a column of text, such as a taxonomy, which would become a row among numbers."""
    return f"left out the column {heading!r}, which has no numbers"


def _has_numbers(row: str) -> bool:
    return any(map(is_number, row.split(SEPARATOR)))
