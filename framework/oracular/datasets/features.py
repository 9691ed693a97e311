"""What a column of a table holds (numbers, dates, booleans or categories), and reading it so."""

import collections
import functools
import math
import unicodedata
from collections.abc import Iterable

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.datasets import dates, frames
from oracular.errors import InputError
from oracular.sheets import Column, Sheet
from oracular.spelling import is_missing, is_slip

# Among words, "none" and "-" may be meant as they stand, though among numbers they mark a gap.
NO_TEXT = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "#N/A", "?"})
_BOOLEANS = {"false": 0.0, "true": 1.0}
_FEW_LEVELS = 20


@attrs.frozen
class Feature:
    """A column of the user's table, as the model reads it.

    Attributes:
        name: The column's heading.
        levels: For a column of categories, the `category` of each level, with "" for a missing
            value. Each level gets an indicator. Any other column becomes one number.
        spellings: Each level as the user most often typed it. Formats 1 and 2 lack these.
        date_format: For a column of dates, the `strptime` format of the day.
        boolean: Whether the column holds true and false, which are read as 1 and 0.
    """

    name: str
    levels: tuple[str, ...] | None = None
    spellings: tuple[str, ...] = ()
    date_format: str | None = None
    boolean: bool = False

    @property
    def width(self) -> int:
        """The number of columns that it takes in the matrix."""
        return 1 if self.levels is None else len(self.levels)

    def numbers(self, sheet: Sheet, column: Column) -> Floats:
        """The column as (rows,) numbers, with NaN for a missing one. Other text is an error."""
        values = np.full(sheet.rows, np.nan) if self.date_format else column.values
        if len(rest := np.flatnonzero(~np.isfinite(values))):
            values, cells = values.copy(), list(column.cells_at(rest))
            read = {cell: self._number(cell) for cell in dict.fromkeys(cells)}
            for cell, value in read.items():
                if math.isnan(value) and not is_missing(cell):
                    raise InputError(
                        f"{place_of(sheet, rest[cells.index(cell)], column)}: {cell!r} is not a "
                        + ("date" if self.date_format else "finite number")
                    )
            values[rest] = [read[cell] for cell in cells]
        return values

    def level_numbers(self, column: Column) -> Ints:
        """Each cell's place among the levels, or −1 for a category that training never saw."""
        places = {level: at for at, level in enumerate(self.levels or ())}
        # In formats 1 and 2, each mark of a missing value was a category of its own.
        gap = places.get("", -1) if self.spellings else -1
        texts = spellings(column)
        found = {t: places.get(category(t), gap if is_missing(t) else -1) for t in set(texts)}
        return np.fromiter(map(found.__getitem__, texts), np.intp, len(texts))

    def _number(self, cell: str) -> float:
        if self.date_format:
            return dates.days(cell.strip(), self.date_format)
        return _BOOLEANS.get(cell.strip().casefold(), math.nan)


def feature_of(column: Column, is_categorical: bool, notes: list[str]) -> Feature:
    """Tells what a training column holds. A choice that the user should know of joins `notes`."""
    if is_categorical:
        return _categories(column)
    name, unread = column.name, np.isnan(column.values)
    words = {c.strip() for c in set(column.cells_at(np.flatnonzero(unread))) if not is_missing(c)}
    if not words and unread.all():  # as a category, it cannot refuse whatever new rows hold
        return _categories(column)
    if column.is_numeric:
        is_coded = words and len(np.unique(column.values)) + len(words) <= _FEW_LEVELS
        if not is_coded or any(map(is_slip, words)) or (column.values % 1 > 0).any():
            return Feature(name)
        notes.append(f"the column {name!r} has {min(words)!r} among numbers: read as categories")
        return _categories(column)
    if all(word.casefold() in _BOOLEANS for word in words) and (
        words or np.isin(column.values[~unread], (0, 1)).all()
    ):
        return Feature(name, boolean=True)
    formats = dates.formats_of(words)
    if len(formats) == 1:
        return Feature(name, date_format=formats[0])
    feature, doubt = _categories(column), "they could have the day or the month first"
    if feature.width > max(_FEW_LEVELS, 0.9 * len(unread)):
        mend = (
            f"write its dates like 2020-01-31, since {doubt}"
            if formats
            else "mend it if it should hold numbers"
        )
        raise InputError(
            f"the column {name!r} has different text in nearly every row: name it with --id, "
            f"leave it out with --ignore (or drop it from a data frame), or {mend}"
        )
    if formats:
        notes.append(f"the dates in {name!r} are read as categories, since {doubt}")
    return feature


def _categories(column: Column) -> Feature:
    shown = commonest_spellings("" if text in NO_TEXT else text for text in spellings(column))
    levels = sorted(shown)
    return Feature(column.name, tuple(levels), tuple(shown[level] for level in levels))


def commonest_spellings(texts: Iterable[str]) -> dict[str, str]:
    """For each `category` among the texts, the way in which it is most often typed."""
    return {category(text): text for text, _ in collections.Counter(texts).most_common()[::-1]}


@functools.lru_cache(maxsize=2**12)
def category(text: str) -> str:
    """One form for the ways to type a word. Case counts only in codes such as k, K, Aa and AA."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    is_code = len(plain) <= 2 and len(set(plain.casefold())) == 1
    return plain if is_code else plain.casefold()


def spellings(column: Column) -> list[str]:
    """The cells as text, with one spelling for each number, so that 1 and 1.0 are one category."""
    if np.isnan(column.values).all():
        return list(map(str.strip, column.cells))
    return [
        repr(int(value) if value % 1 == 0 else value)
        if abs(value) < 2**53 and not cell.isalpha()
        else cell.strip()
        for cell, value in zip(column.cells, column.values.tolist(), strict=True)
    ]


def place_of(sheet: Sheet, row: int, column: Column) -> str:
    """Where a cell stands, for a message. `row` counts from 0."""
    unit = "row" if sheet.source == frames.SOURCE else "line"
    return f"{sheet.source}, {unit} {sheet.lines[row]}, column {column.name!r}"
