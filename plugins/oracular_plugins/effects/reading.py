"""Takes a problem's columns from a table."""

import re
from collections.abc import Sequence

import numpy as np

from oracular import InputError
from oracular.arrays import Floats
from oracular.sheets import Column, Sheet, is_named_as_id, listed, loosely

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", ".", "?")
_TIMES = ("time", "times", "period", "event time", "event_time", "year", "t")
_ESTIMATES = ("estimate", "estimates", "coef", "coefficient", "beta", "b")


def named(sheet: Sheet, names: str | Sequence[str] | None) -> list[Column]:
    """Return the columns in a list of names, or in text with commas between the names."""
    if isinstance(names, str):
        is_one = any(loosely(names) == loosely(each.name) for each in sheet.columns)
        names = [names] if is_one else [each for each in names.split(",") if each.strip()]
    return list(dict.fromkeys(map(sheet.column, names or ())))


def regressors(sheet: Sheet) -> list[Column]:
    """Return the columns that may be controls: numbers and words, but no IDs or row numbers."""
    numbers = set(sheet.measurements())
    return [
        each
        for each in sheet.columns
        if each in numbers or not (each.is_numeric or each.is_index or is_named_as_id(each.name))
    ]


class Rows:
    """The rows of a `sheet` that have a value in each of `columns`.

    Attributes:
        reading: What was left out, as the end of a sentence.
    """

    def __init__(self, sheet: Sheet, columns: Sequence[Column]) -> None:
        if len(set(columns)) < len(columns):
            twice = next(each for each in columns if columns.count(each) > 1)
            raise InputError(f"the column {twice.name!r} is given two roles")
        self._sheet, self._kept, gapped = sheet, np.ones(sheet.rows, bool), []
        for column in columns:
            if (blank := np.flatnonzero(np.isnan(column.values))).size:
                cells, back = np.unique(list(column.cells_at(blank)), return_inverse=True)
                gaps = blank[np.array([loosely(each) in _MISSING for each in cells])[back]]
                self._kept[gaps] = False
                gapped += [column.name] * bool(len(gaps))
        if not (count := self._kept.sum()):
            raise InputError(f"{sheet.source} has no row without a gap: see {listed(gapped)}")
        left_out = f", leaving out {sheet.rows - count:,} with a gap in {listed(gapped)}"
        self.reading = f"over {count:,} rows" + left_out * bool(gapped)

    def numbers(self, column: Column) -> Floats:
        """Return a column as (n,) numbers. Of two words, the later in the alphabet counts as 1."""
        if not column.is_numeric and (codes := self.codes(column)).max() == 1:
            return codes
        if not np.isfinite(values := column.values[self._kept]).all():
            bad = np.flatnonzero(self._kept & ~np.isfinite(column.values))[:1]
            (one := self._sheet.take(bad)).numbers([one.columns[self._sheet.columns.index(column)]])
        return values

    def name(self, column: Column) -> str:
        """Return a column's name, with the word that counts as 1 if it holds words."""
        cells = () if column.is_numeric else self._cells(column)
        return f"{column.name} = {max(map(loosely, cells))}" if cells else column.name

    def codes(self, column: Column) -> Floats:
        """Return (n,) whole numbers from 0, which are equal where the column's cells are."""
        values = column.values[self._kept]
        if not (abs(values) < 2**53).all():  # text, or IDs too long for a float
            cells, back = np.unique(self._cells(column), return_inverse=True)
            values = np.array([loosely(each) for each in cells])[back]
        return np.unique(values, return_inverse=True)[1].astype(float)

    def matrix(self, columns: Sequence[Column]) -> Floats:
        """Return (n, k) regressors, with an indicator for each level of a column of text."""
        blocks = [np.zeros((0, self._kept.sum()))]
        for column in columns:
            if column.is_numeric or (codes := self.codes(column)).max() == 1:
                blocks.append(self.numbers(column)[None])
            elif codes.max() > len(codes) / 2 or codes.max() * len(codes) > 10**8:
                raise InputError(
                    f"the column {column.name!r} has {int(codes.max()) + 1:,} different words, too "
                    "many for a control: --ignore it, or list the --controls"
                )
            else:
                blocks.append(np.arange(codes.max() + 1)[:, None] == codes)
        return np.concatenate(blocks).T

    def _cells(self, column: Column) -> list[str]:
        return list(column.cells_at(np.flatnonzero(self._kept)))


def coefficients(sheet: Sheet, time: str | None, target: str | None) -> list[Column]:
    """Return an event study's columns: the times, the estimates, and the covariance's in order."""
    numeric = [each for each in sheet.columns if each.is_numeric and not each.is_index]
    chosen: list[Column] = []
    for name, usual in ((time, _TIMES), (target, _ESTIMATES)):
        guesses = [each for each in numeric if loosely(each.name) in usual] + numeric
        if name is None and not guesses:
            raise InputError(f"{sheet.source} needs columns of times, estimates and covariances")
        chosen.append(guesses[0] if name is None else sheet.column(name))
        numeric = [each for each in numeric if each is not chosen[-1]]
    times = sheet.numbers(chosen[:1])[:, 0].tolist()
    endings = [re.search(r"-?\d+(\.\d+)?$", each.name) for each in numeric]
    by_time = {float(end[0]): each for end, each in zip(endings, numeric, strict=True) if end}
    if sheet.has_names and set(by_time) == set(times) and len(by_time) == sum(map(bool, endings)):
        numeric = [by_time[each] for each in times]
    if len(numeric) != sheet.rows:
        raise InputError(
            f"{sheet.source} has {sheet.rows} rows, so it needs {sheet.rows} columns of "
            f"covariances beside {listed([each.name for each in chosen])}, not {len(numeric)}"
        )
    return chosen + numeric
