"""How a table's columns become a matrix. It is saved with the model, and finds columns by name."""

import json
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np
import scipy.sparse

from oracular.arrays import Bools, Ints
from oracular.datasets import dates, frames
from oracular.datasets.features import Feature, place_of
from oracular.datasets.filling import Filling
from oracular.datasets.matrices import checked_matrix
from oracular.errors import InputError
from oracular.sheets import Column, Sheet

_MOST_DENSE_LEVELS = 100
_MOST_COLUMNS_LISTED = 6


class Source(NamedTuple):
    """What one column of the matrix stands for, in the user's terms.

    Attributes:
        column: The heading of the user's column, or x1, x2, ... for a bare matrix.
        level: For a category's indicator, the level as the user typed it ("" if it is missing).
        kind: "missing" is the indicator of a filled number. A "date" is in days since 1970.
    """

    column: str
    level: str | None = None
    kind: Literal["number", "date", "boolean", "category", "missing"] = "number"

    @property
    def name(self) -> str:
        """A heading, such as "age", "Home=rent" or "age missing"."""
        if self.kind == "missing" or self.level == "":
            return f"{self.column} missing"
        return self.column if self.level is None else f"{self.column}={self.level}"

    def describe(self, value: float = 1.0) -> str:
        """The rows that have this value, such as "Home = rent" or "age is missing"."""
        if self.kind == "missing" or self.level == "":
            return f"{self.column} is {'missing' if value else 'not missing'}"
        if self.kind == "category":
            return f"{self.column} {'=' if value else 'is not'} {self.level}"
        if self.kind == "date":
            return f"{self.column} = {dates.as_text(value)}"
        return f"{self.column} = {bool(value) if self.kind == 'boolean' else f'{value:.10g}'}"


@attrs.frozen
class Encoding:
    """The way from a user's rows to a matrix: each feature's columns, then the indicators of gaps.

    Attributes:
        width: The number of columns of the matrix.
        features: The table's columns that are used. A bare matrix has none.
        target: The name of the target's column, if it was in the table.
        id: The name of the column that names the rows.
        header: The names of all the training table's columns.
        named: Whether those names were the user's. If not, columns go by place.
        shape: The shape of a row, if it is an image.
        brightest: The largest pixel of the training images.
        filling: What stands in for a missing number.
    """

    width: int
    features: tuple[Feature, ...] = ()
    target: str | None = None
    id: str | None = None
    header: tuple[str, ...] = ()
    named: bool = False
    shape: tuple[int, ...] = ()
    brightest: float | None = None
    filling: Filling = attrs.Factory(Filling)

    @property
    def unmarked_width(self) -> int:
        """The number of columns before the indicators of missing numbers."""
        return self.width - len(self.filling.marked)

    def encode(self, data: Any) -> tuple[Any, list[str]]:
        """New rows as a (rows, width) matrix, and notes on what was filled or ignored.

        `data` is a sheet, a data frame, images, or a matrix with or without the indicators of
        missing numbers.
        """
        notes: list[str] = []
        if self.features and frames.is_frame(data):
            data = frames.as_sheet(data)
        if isinstance(data, Sheet):
            data, notes = self.unfilled(data, refuse_gaps=not self.filling.medians)
        matrix = checked_matrix(data, self.shape)
        if matrix.shape[1] == self.unmarked_width:
            matrix = self.filling.apply(matrix)
        elif matrix.shape[1] == self.width:
            matrix = Filling().apply(matrix)
        else:
            raise InputError(
                f"the model takes {self.unmarked_width} columns, not {matrix.shape[1]}"
            )
        self._check_scale(matrix)
        return matrix, notes

    def sources(self) -> list[Source]:
        """What each of the `width` columns of the matrix stands for."""
        found: list[Source] = []
        for each in self.features or (Feature(f"x{n + 1}") for n in range(self.unmarked_width)):
            if each.levels is not None:
                found += (Source(each.name, s, "category") for s in each.spellings or each.levels)
            elif each.date_format:
                found.append(Source(each.name, kind="date"))
            else:
                found.append(Source(each.name, kind="boolean" if each.boolean else "number"))
        return found + [Source(found[at].column, kind="missing") for at in self.filling.marked]

    def indicators(self) -> Bools | None:
        """A (width,) mask of the indicators of categories and of gaps, or None if there is none."""
        marks = np.arange(self.width) >= self.unmarked_width
        if self.features:
            marks[: self.unmarked_width] = self._of_categories()
        return marks if marks.any() else None

    def column_keys(self) -> list[str] | None:
        """A distinct text for each column of the features, or None for a bare matrix."""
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

    def unfilled(self, sheet: Sheet, *, refuse_gaps: bool = False) -> tuple[Any, list[str]]:
        """The features with NaN for missing numbers, and notes on gaps and new categories.

        With `refuse_gaps`, a gap in a column that was complete in training is an error.
        """
        if self.features:
            features, columns = self.features, self._columns_in(sheet)
        else:
            features, columns = tuple(Feature(c.name) for c in sheet.columns), list(sheet.columns)
        numbers, places, gaps, notes, start = [], [], [], [], 0
        for feature, column in zip(features, columns, strict=True):
            if feature.levels is None:
                numbers.append(feature.numbers(sheet, column))
                if (missing := np.isnan(numbers[-1])).any():
                    gaps.append((column.name, int(missing.sum())))
                    if refuse_gaps and start not in self.filling.marked:
                        raise InputError(
                            f"{place_of(sheet, int(missing.argmax()), column)}: the value is "
                            "missing, and this model has no value to fill it with"
                        )
            else:
                codes = feature.level_numbers(column)
                places.append(np.where(codes < 0, -1, start + codes))
                if unseen := int(np.sum(codes < 0)):
                    notes.append(f"{feature.name!r} has a new category in {unseen} rows: ignored")
            start += feature.width
        if gaps:
            listed = [f"{count:,} in {name!r}" for name, count in gaps[:_MOST_COLUMNS_LISTED]]
            listed += [f"and more, in {len(gaps):,} columns in all"] * (len(gaps) > len(listed))
            notes.append(f"missing values are filled with the training median: {', '.join(listed)}")
        block = np.array(numbers).reshape(len(numbers), sheet.rows).T
        if not places:
            return block, notes
        return _assemble(block, np.array(places).T, self._of_categories()), notes

    def _columns_in(self, sheet: Sheet) -> list[Column]:
        """As `find` gives them, but in linear time where the names are the same."""
        exact = {column.name: column for column in sheet.columns}
        if len(exact) < len(sheet.columns) or not (
            (self.named and sheet.has_header) or tuple(exact) == self.header
        ):
            exact = {}
        return [exact.get(each.name) or self.find(sheet, each.name) for each in self.features]

    def _of_categories(self) -> Bools:
        marks = [feature.levels is not None for feature in self.features]
        return np.repeat(marks, [feature.width for feature in self.features])

    def _check_scale(self, matrix: Any) -> None:
        """Pixels up to 1 and pixels up to 255 are both common, and a model knows only one kind."""
        if self.brightest is not None:
            low, high = sorted([self.brightest, given := float(matrix.max())])
            if 0 < low <= 1 and high > 16:
                raise InputError(
                    f"these pixels reach {given:g}, but the training images' reached "
                    f"{self.brightest:g}: put them on the same scale"
                )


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
