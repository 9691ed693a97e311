"""How a table's columns become a matrix. It is saved with the model, and finds columns by name."""

import functools
import json
import unicodedata
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import scipy.sparse

from oracular.arrays import Bools, Ints
from oracular.errors import InputError, unknown
from oracular.sheets import Column, Sheet

_MOST_DENSE_LEVELS = 100


@attrs.frozen
class Feature:
    """A column of numbers, or one of categories with an indicator for each level."""

    name: str
    levels: tuple[str, ...] | None = None

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels)


@attrs.frozen
class Encoding:
    """`features` is empty for a bare matrix, whose columns have no names."""

    width: int
    features: tuple[Feature, ...] = ()
    target: str | None = None
    id: str | None = None
    header: tuple[str, ...] = ()  # of the training table
    named: bool = False  # that header was in the file
    shape: tuple[int, ...] = ()  # of a row, if it is an image
    brightest: float | None = None  # of the training images

    @classmethod
    def of_array(cls, array: Any, width: int, shape: tuple[int, ...]) -> "Encoding":
        """A data frame keeps the names of its columns."""
        names = _names_in(array)
        features, brightest = tuple(map(Feature, names)), float(array.max()) if shape else None
        return cls(
            width, features, header=names, named=bool(names), shape=shape, brightest=brightest
        )

    def check_scale(self, matrix: Any) -> None:
        """Pixels up to 1 and pixels up to 255 are both common, and a model knows only one kind."""
        if self.brightest is not None:
            low, high = sorted([self.brightest, given := float(matrix.max())])
            if 0 < low <= 1 and high > 16:
                raise InputError(
                    f"these pixels reach {given:g}, but the training images' reached "
                    f"{self.brightest:g}: put them on the same scale"
                )

    def in_order(self, array: Any) -> Any:
        """A data frame's columns as the model takes them. Any other array is taken as it is."""
        names, wanted = _names_in(array), [feature.name for feature in self.features]
        if not (names and self.named) or self.indicators() is not None:
            return array
        if missing := [name for name in wanted if name not in names]:
            raise unknown("column in the data frame", missing[0], names)
        return array[wanted]

    def indicators(self) -> Bools | None:
        marks = [feature.levels is not None for feature in self.features]
        return np.repeat(marks, [f.width for f in self.features]) if any(marks) else None

    def column_keys(self) -> list[str] | None:
        """A distinct text for each column of the matrix."""
        keys = [json.dumps([f.name, level]) for f in self.features for level in f.levels or [None]]
        return keys or None

    def find(self, sheet: Sheet, name: str) -> Column:
        """By name where both tables have a header, and otherwise by place."""
        if self.named and sheet.has_header:
            return sheet.column(name)
        layouts = [
            list(self.header),
            [each for each in self.header if each != self.target],
            [feature.name for feature in self.features],
        ]
        for layout in layouts:
            if len(layout) == len(sheet.columns) and name in layout:
                return sheet.columns[layout.index(name)]
        raise InputError(
            f"{sheet.source} has {len(sheet.columns)} columns, which cannot be matched by name or "
            f"by place to {name!r} among the {len(self.header)} that the model was trained from"
        )

    def matrix(self, sheet: Sheet) -> tuple[Any, list[str]]:
        """The features, and a note for each column with categories that the model never saw."""
        if not self.features:
            return sheet.numbers(sheet.columns), []
        columns = [self.find(sheet, feature.name) for feature in self.features]
        pairs = list(zip(self.features, columns, strict=True))
        numbers = sheet.numbers([column for feature, column in pairs if feature.levels is None])
        if (indicators := self.indicators()) is None:
            return numbers, []
        places, notes = [], []
        starts = np.cumsum([0] + [feature.width for feature in self.features])
        for start, (feature, column) in zip(starts, pairs, strict=False):
            if feature.levels is not None:
                codes = level_numbers(column, feature.levels)
                places.append(np.where(codes < 0, -1, start + codes))
                if unseen := int(np.sum(codes < 0)):
                    notes.append(f"{feature.name!r} has a new category in {unseen} rows: ignored")
        return _assemble(numbers, np.array(places).T, indicators), notes


def _names_in(array: Any) -> tuple[str, ...]:
    names = tuple(getattr(array, "columns", ()))
    usable = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if usable else ()


def level_numbers(column: Column, levels: Sequence[str]) -> Ints:
    """Each cell's place among the levels, or −1."""
    places = {level: at for at, level in enumerate(levels)}
    return np.array([places.get(category(text), -1) for text in spellings(column)], np.intp)


@functools.lru_cache(maxsize=2**12)
def category(text: str) -> str:
    """One form for the ways to type a word. Case counts only in codes such as k, K, Aa and AA."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    is_code = len(plain) <= 2 and len(set(plain.casefold())) == 1
    return plain if is_code else plain.casefold()


def spellings(column: Column) -> list[str]:
    """The cells as text, with one spelling for each number, so that 1 and 1.0 are one category."""
    return [
        cell.strip() if not abs(value) < 2**53 else repr(int(value) if value % 1 == 0 else value)
        for cell, value in zip(column.cells, column.values.tolist(), strict=True)
    ]


def _assemble(numbers: Any, places: Ints, indicators: Bools) -> Any:
    rows, seen = np.nonzero(places >= 0)[0], places[places >= 0]
    shape = (len(places), len(indicators))
    if indicators.sum() <= max(_MOST_DENSE_LEVELS, 2 * numbers.shape[1]):
        matrix = np.zeros(shape)
        matrix[:, ~indicators] = numbers
        matrix[rows, seen] = 1
        return matrix
    plain = scipy.sparse.coo_array(numbers)
    at = np.r_[plain.row, rows], np.r_[np.flatnonzero(~indicators)[plain.col], seen]
    return scipy.sparse.csr_array((np.r_[plain.data, np.ones(len(rows))], at), shape=shape)
