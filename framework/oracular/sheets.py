"""A table as read from a user's file: what the CLI hands to a problem."""

import re
from collections.abc import Collection, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.cells import LazyCells
from oracular.errors import InputError, unknown

EARLIEST_YEAR = 1600  # numbers that count up from here on may be dates

_NAMES_SHOWN = 6
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z]I[Dd]")
_ROW_NUMBERS = ("index", "row", "no.", "nr", "nr.", "#")


@attrs.frozen(eq=False)
class Column:
    """One column. `values` is NaN wherever a cell is blank or is not a number."""

    name: str
    values: Floats
    cells: Sequence[str]  # as typed, so that an ID such as 007 survives
    is_numeric: bool  # numbers, apart from missing cells and the odd slip that `numbers` reports
    is_index: bool = False  # unnamed row labels, as pandas and R write them: never data
    counts_up: bool = False  # a first column of row numbers or dates, written as numbers
    is_ignored: bool = False  # the user asked to leave it out

    def cells_at(self, rows: Ints) -> Sequence[str]:
        """Return the cells in these rows, which are given in rising order."""
        if len(rows) == len(self.cells):
            return self.cells
        if isinstance(self.cells, LazyCells) and len(rows):
            return self.cells.take(rows)
        return [self.cells[row] for row in rows.tolist()]


@attrs.frozen(eq=False)
class Sheet:
    """Columns of equal length. Without a header they are named "1", "2" and so on."""

    source: str
    columns: tuple[Column, ...]
    has_header: bool
    lines: Ints  # where each row stands in the file, for messages
    notes: tuple[str, ...] = ()  # what the reader left out, such as a title or a row of totals
    is_transposed: bool = False  # its rows are the file's columns

    @property
    def rows(self) -> int:
        """The number of rows of data, without the header."""
        return len(self.lines)

    @property
    def has_names(self) -> bool:
        """Whether there is a header, other than the 0, 1, 2, ... that pandas writes for none."""
        names = (column.name for column in self.columns if not column.is_index)
        return self.has_header and any(name != str(at) for at, name in enumerate(names))

    def names_of(self, columns: Sequence[Column]) -> tuple[str, ...]:
        """Their names, if the file gave them any."""
        return tuple(column.name for column in columns) if self.has_names else ()

    def column(self, name: str) -> Column:
        """The column of that name; failing that, the one that differs only in case or spacing."""
        exact = [column for column in self.columns if column.name == name]
        found = exact or [c for c in self.columns if name_key(c.name) == name_key(name)]
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}")
        if not found:
            raise unknown(f"column in {self.source}", name, (c.name for c in self.columns))
        return found[0]

    def measurements(self, width: int | None = None) -> list[Column]:
        """Return the columns of numbers, without IDs, ignored columns or a first that counts up.

        That first column is kept if it is the only one. It is also kept if `width`, the number of
        columns that the caller needs, calls for it and its values are too small to be dates.
        """
        numeric = [each for each in self.columns if not (each.is_ignored or self._is_label(each))]
        plain = [column for column in numeric if not column.counts_up]
        if not plain or (len(numeric) == width and numeric[0].values[0] < EARLIEST_YEAR):
            return numeric
        return plain

    def labels(self, width: int | None = None) -> list[Column]:
        """Return the names, IDs, dates and text: what is neither ignored nor a measurement."""
        measured = set(self.measurements(width))
        return [each for each in self.columns if not (each.is_ignored or each in measured)]

    def _is_label(self, column: Column) -> bool:
        if column.is_index or not column.is_numeric:
            return True
        is_named_so = is_named_as_id(column.name) or loosely(column.name) in _ROW_NUMBERS
        return self.has_header and len(self.columns) > 1 and is_named_so

    def notes_on_unused(self, used: Collection[Column]) -> list[str]:
        """Return notes that tell the user which columns of numbers are not among `used`."""
        taken = set(used)
        unused = [c for c in self.columns if c.is_numeric and not (c.is_ignored or c in taken)]
        notes = [
            f"left out the column {column.name!r}, which counts up as row numbers or dates do"
            for column in unused
            if column.counts_up
        ]
        others = [column.name for column in unused if not column.counts_up]
        return notes + [f"not used: {listed(others)}"] * bool(others)

    def take(self, rows: Ints) -> "Sheet":
        """Return the sheet with only these rows, which are given in rising order."""
        if len(rows) == self.rows:
            return self

        def shortened(column: Column) -> Column:
            return attrs.evolve(column, values=column.values[rows], cells=column.cells_at(rows))

        columns = tuple(map(shortened, self.columns))
        return attrs.evolve(self, columns=columns, lines=self.lines[rows])

    def numbers(self, columns: Sequence[Column]) -> Floats:
        """Those columns as a matrix of finite numbers, or an error naming the first bad cell."""
        block = np.array([column.values for column in columns]).reshape(len(columns), self.rows).T
        if not (finite := np.isfinite(block)).all():
            row, index = np.argwhere(~finite)[0]
            cell = columns[index].cells[row]
            raise InputError(
                f"{self.source}, line {self.lines[row]}, column {columns[index].name!r}: "
                + (f"{cell!r} is not a finite number" if cell else "the value is missing")
            )
        return block


def is_named_as_id(name: str) -> bool:
    """True of `id`, `Site ID` and `PatientID`, but not of `paid`."""
    return bool(_ID_NAME.fullmatch(name.strip()))


def listed(names: Sequence[str]) -> str:
    """Return the first few names, quoted, for a message."""
    more = ", ..." if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more


def loosely(name: str) -> str:
    """A name without its case and spacing, for comparing."""
    return " ".join(name.casefold().split())


def name_key(name: str) -> str:
    """Return a key that matches two spellings of a heading, with or without a comment mark."""
    return re.sub("^[#%] ", "", loosely(name))
