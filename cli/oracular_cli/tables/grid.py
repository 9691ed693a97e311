"""Rows of text as they stand in a file, before anything is known of their meaning."""

from collections.abc import Iterable

import attrs
import numpy as np

from oracular import InputError
from oracular.arrays import Bools, Ints

# A row is one string, since a string for each cell would take many times the file's size.
# Python counts this separator as white space, so `rstrip` also removes trailing empty cells.
SEPARATOR = "\x1f"


@attrs.frozen(eq=False)
class RawRows:
    """The rows of a file, before it is known which are data. Each row is its `joined` cells."""

    rows: list[str]
    lines: Ints  # where each row starts in the file
    used: Ints  # how many cells each row has, up to its last filled one
    delimiter: str  # the file's own, or "" where it has none
    from_text: bool = True  # where 2 and 2.0 differ, as in a workbook they do not

    @classmethod
    def of(
        cls, rows: list[str], lines: Ints, delimiter: str, *, from_text: bool = True
    ) -> "RawRows":
        """The rows that are not empty."""
        used = [row.count(SEPARATOR) + 1 if row else 0 for row in map(str.rstrip, rows)]
        grid = cls(rows, lines, np.array(used, dtype=np.intp), delimiter, from_text)
        return grid.where(grid.used > 0)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "RawRows":
        return attrs.evolve(
            self, rows=self.rows[part], lines=self.lines[part], used=self.used[part]
        )

    def where(self, keep: Bools) -> "RawRows":
        """Return the rows in the (rows,) mask `keep`."""
        count = np.count_nonzero(keep)
        if keep[:count].all():
            return self[:count]
        rows = [self.rows[index] for index in np.flatnonzero(keep).tolist()]
        return attrs.evolve(self, rows=rows, lines=self.lines[keep], used=self.used[keep])

    def cells(self, row: int, width: int = 0) -> list[str]:
        """The row up to its last filled cell, and then empty cells up to `width`."""
        cells = [cell.strip() for cell in self.rows[row].rstrip().split(SEPARATOR)]
        return cells + [""] * (width - len(cells))

    def left_out(self, rows: Iterable[int], what: str = "") -> list[str]:
        """A note for each of these rows."""
        return [f"left out line {self.lines[row]}{what}: {shown(self.rows[row])}" for row in rows]

    def follows_gap(self, row: int) -> bool:
        """Return whether the file has a skipped line just above this row."""
        return row > 0 and bool(self.lines[row] - self.lines[row - 1] > 1)


def joined(cells: Iterable[str]) -> str:
    """Return some cells as one string, which takes far less memory than a list."""
    return SEPARATOR.join(cells)


def shown(text: str) -> str:
    """A cell or a row, short enough for a message."""
    text = text.rstrip().replace(SEPARATOR, ", ")
    return repr(text if len(text) <= 40 else text[:37] + "...")


def refusal(line: int, text: str, why: str) -> InputError:
    """Return the error that quotes a line of the file, and says `why` it cannot be read."""
    return InputError(f"line {line}: {shown(text)} {why}")
