"""Recognises a last row that sums up the others."""

import re

import numpy as np

from oracular.sheets import Column
from oracular.spelling import is_text
from oracular_cli.tables.grid import refusal
from oracular_cli.tables.layout import Layout

_TOTAL = re.compile(r"(?:grand |sub)?totals?|sum|summe|gesamt|totale|totaal", re.IGNORECASE)
_SUMMARY = re.compile(r"mean|average|avg|all|overall", re.IGNORECASE)
_ROUNDING = 0.01


def count_totals(layout: Layout, columns: list[Column]) -> int:
    """How many of the last rows are totals or averages, and not observations."""
    body = layout.body
    for count in (3, 2, 1):
        first = len(body) - count
        if first >= 1 and all(_sums_up(layout, columns, first, r) for r in range(first, len(body))):
            return count
    label = _label(layout, len(body) - 1)
    if len(body) > 2 and _TOTAL.fullmatch(label) and _is_new(layout, label, len(body) - 1):
        raise refusal(
            body.lines[-1],
            body.rows[-1],
            "is not the sum of the rows above: delete it if it is a total, or else rename it",
        )
    return 0


def _sums_up(layout: Layout, columns: list[Column], first: int, row: int) -> bool:
    body, label = layout.body, _label(layout, row)
    is_labelled = bool(_TOTAL.fullmatch(label) or _SUMMARY.fullmatch(label))
    # Without a label, it takes a row that is set apart and adds up exactly in every column.
    cells = body.cells(row)
    is_apart = (
        first > 2 and (body.follows_gap(row) or not cells[0]) and not any(map(is_text, cells))
    )
    if not (is_labelled and _is_new(layout, label, first)) and not is_apart:
        return False
    # Rows are counted from the end, since the body may be an excerpt of the columns.
    filled = [c.values for c in columns if c.is_numeric and np.isfinite(c.values[row - len(body)])]
    if not filled:
        return is_labelled
    pairs = ((values[: first - len(body)], values[row - len(body)]) for values in filled)
    with np.errstate(all="ignore"):
        if not is_labelled:
            return all(
                stated != 0 and np.isclose(np.nansum(above), stated, rtol=1e-9, atol=0)
                for above, stated in pairs
            )
        return any(
            np.isclose(
                np.nansum(above) / np.r_[1, np.isfinite(above).sum()], stated, _ROUNDING
            ).any()
            for above, stated in pairs
        )


def _label(layout: Layout, row: int) -> str:
    """The row's first word, unless it only follows the numbers, as a class label does."""
    cells = layout.body.cells(row)
    place = next((index for index, cell in enumerate(cells[:5]) if is_text(cell)), None)
    if place is None or (place == len(cells) - 1 and any(cells[:place])):
        return ""
    return cells[place].rstrip(": ")


def _is_new(layout: Layout, label: str, end: int) -> bool:
    """A label that earlier rows have too is a category."""
    return all(_label(layout, row) != label for row in range(min(end, 200)))
