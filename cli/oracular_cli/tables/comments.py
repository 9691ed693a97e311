"""Tells comment lines from rows that only start like one."""

import re
from collections.abc import Sequence

import attrs
import numpy as np

from oracular.arrays import Bools
from oracular.spelling import COMMENT, COMMENT_MARKS, is_missing, is_number
from oracular_cli.tables.grid import SEPARATOR, RawRows
from oracular_cli.tables.headers import holds_names

_PROBE_ROWS = 200
_MARKED = re.compile(f" *[{COMMENT_MARKS}]")
_QUANTITY = re.compile(r"(?:%|# of) \S")  # names such as "% fat" and "# of rooms"


@attrs.frozen
class Comments:
    """What the unmarked rows at the top of a file say about the marked ones."""

    named: Sequence[str]
    among_numbers: bool
    is_wide: bool

    @classmethod
    def of(cls, grid: RawRows, named: Sequence[str]) -> "Comments":
        """Return the test for comments that suits this file. `named` are headings the user gave."""
        plain = (row for row, text in enumerate(grid.rows) if not _MARKED.match(text))
        rows = [row for row, _ in zip(plain, range(_PROBE_ROWS), strict=False)]
        numbers = sum(is_number(grid.rows[row].partition(SEPARATOR)[0]) for row in rows)
        return cls(named, 2 * numbers > len(rows), bool((grid.used[rows] > 1).any()))

    def others(self, grid: RawRows) -> Bools:
        """Which rows are not comments."""
        keep = np.ones(len(grid), dtype=bool)
        for row in [row for row, text in enumerate(grid.rows) if _MARKED.match(text)]:
            keep[row] = not self._is_comment(grid.rows[row], *grid.cells(row))
        return keep

    def _is_comment(self, row: str, first: str, *rest: str) -> bool:
        if holds_names([first], self.named) or is_missing(first):
            return False
        if COMMENT.match(row):
            is_label = _QUANTITY.match(first) and not self.among_numbers
            return not (is_label and any(map(is_number, rest)))
        if not first.startswith("#"):
            return False
        if self.among_numbers:  # "#1,2" is a row put out of use, and "#,age" is a header
            return not rest or any(map(is_number, rest))
        return not rest and self.is_wide  # among names, "#1" is a name


def remark_above(grid: RawRows, row: int) -> list[str]:
    """The cells of the comment just above a row."""
    cells = grid.cells(row - 1) if row and not grid.follows_gap(row) else []
    if not cells or not _MARKED.match(cells[0]):
        return []
    first = cells[0] if _QUANTITY.match(cells[0]) else cells[0].lstrip(COMMENT_MARKS + " ")
    return [first, *cells[1:]]
