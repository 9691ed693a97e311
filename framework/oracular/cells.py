"""Reads a column's cells as numbers, alike for files and for data frames."""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import overload

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.spelling import is_missing, is_slip, maybe_not_words, number

_PROBE_CELLS = 1000


class LazyCells(Sequence[str]):
    """A column's cells, which become strings only when one is asked for."""

    def __init__(self, length: int, make: Callable[[], list[str]]) -> None:
        self._length, self._make = length, make

    @functools.cached_property
    def _cells(self) -> list[str]:
        return self._make()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        return self._cells[index]

    def take(self, rows: Ints) -> "LazyCells":
        """The cells in those rows. None becomes a string until one of these is asked for."""
        return LazyCells(len(rows), lambda: [self._cells[row] for row in rows.tolist()])


@attrs.define
class Tally:
    """What a column holds apart from numbers."""

    words: int = 0
    slips: int = 0  # those of the words that were meant as numbers
    marks: int = 0  # such as NA

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.words + other.words, self.slips + other.slips, self.marks + other.marks)


def values_of(cells: list[str], mark: str, tally: Tally) -> Floats | float:
    """The values of some cells of a column. Those that are no numbers go into its tally."""
    if 2 * len(set(cells[:_PROBE_CELLS])) > _PROBE_CELLS:  # IDs: a set would spare few searches
        counts = collections.Counter(maybe_not_words(cells))
    else:
        doubtful = set(maybe_not_words(set(cells)))
        counts = collections.Counter(filter(doubtful.__contains__, cells) if doubtful else ())
    tally.words += len(cells) - counts.total()
    numbers = {}
    for cell, count in counts.items():
        if not math.isnan(value := number(cell, mark)):
            numbers[cell] = value
        elif is_missing(cell):
            tally.marks += count * bool(cell.strip())
        else:
            tally.words += count
            tally.slips += count * is_slip(cell)
    if not numbers:
        return math.nan
    return np.fromiter(map(numbers.get, cells, itertools.repeat(math.nan)), float)


def holds_numbers(values: Floats, numbers: int, tally: Tally) -> bool:
    """Return whether a column counts as one of numbers, although a few cells may be mistyped.

    Otherwise one typing slip would make it a column of labels, which games skip without a word.
    """
    if not tally.words:
        return numbers + tally.marks > 0
    if tally.slips == tally.words:
        return True
    is_rare = tally.words <= max(1, numbers // 20)
    return numbers >= tally.words and (is_rare or bool((np.floor(values) < values).any()))
