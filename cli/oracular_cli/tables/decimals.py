"""Decides whether a file's 1,234 and 1.234 are a little over one, or over a thousand."""

import itertools
import math

from oracular.spelling import read_with
from oracular_cli.tables.grid import refusal
from oracular_cli.tables.layout import Layout

_SAMPLE_CELLS = 2_000


def decimal_mark(layout: Layout) -> str:
    """The mark that the other numbers show; failing that, the one that goes with the delimiter."""
    body = layout.body
    usual = "," if body.delimiter == ";" else "."
    if usual == "." and not any("," in row for row in body.rows):
        return usual
    marked = (
        (row, index, cells[index])
        for row, text in enumerate(body.rows[: 100 * _SAMPLE_CELLS])
        if "," in text or "." in text
        for cells in [body.cells(row, layout.width)]
        for index in layout.numeric
        if "," in cells[index] or "." in cells[index]
    )
    shown: set[str] = set()
    doubtful: dict[tuple[int, str], tuple[int, str]] = {}
    for row, index, cell in itertools.islice(marked, _SAMPLE_CELLS):
        marks = [mark for mark in ".," if not math.isnan(read_with(cell, mark))]
        if len(marks) == 1:
            shown.add(marks[0])
        elif marks:
            doubtful.setdefault((index, "," if "," in cell else "."), (row, cell))
    if len(shown) == 1:
        return shown.pop()
    for (index, mark), (row, cell) in doubtful.items():
        # Three decimals or none is rare, so whole numbers in the column point to thousands.
        sample = range(min(len(body), max(10, _SAMPLE_CELLS // layout.width)))
        whole = any(body.cells(other, layout.width)[index].isdigit() for other in sample)
        if (mark, body.delimiter, whole) == (",", ",", True) and not shown:
            continue
        if mark != usual or (whole and usual == ","):
            raise refusal(
                body.lines[row],
                cell,
                f"may have a decimal mark or a thousands separator: write {cell + '0'!r} "
                f"for the one, or {cell.replace(mark, '')!r} for the other",
            )
    return usual
