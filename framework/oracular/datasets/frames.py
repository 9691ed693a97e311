"""Presents a data frame as the `Sheet` that its CSV file would be read as."""

from typing import Any

import attrs
import numpy as np

from oracular import bookkeeping
from oracular.arrays import Ints
from oracular.cells import LazyCells, Tally, holds_numbers, values_of
from oracular.errors import InputError
from oracular.sheets import Column, Sheet

SOURCE = "the data frame"


def is_frame(data: Any) -> bool:
    """Whether the data is a table with column labels, such as pandas' or Polars'."""
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def has_names(frame: Any) -> bool:
    """Whether the columns' labels are distinct strings. Other columns go by place."""
    names = list(frame.columns)
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)


def as_sheet(frame: Any) -> Sheet:
    """The frame's columns, without its index. Unnamed columns are named "1", "2" and so on."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({name: np.asarray(frame[name]) for name in frame.columns})
    if 0 in frame.shape:
        raise InputError(f"the features must have rows and columns, not the shape {frame.shape}")
    named = has_names(frame)
    names = list(frame.columns) if named else [str(at + 1) for at in range(frame.shape[1])]
    # Taking a wide frame's columns one by one would cost more than training on them.
    numeric = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf"]
    block = frame.iloc[:, numeric].to_numpy(float, na_value=np.nan).T
    numbers = dict(zip(numeric, block, strict=True))
    columns = [
        Column(name, numbers[at], FrameCells(frame, at), is_numeric=True)
        if at in numbers
        else _column(name, frame.iloc[:, at], FrameCells(frame, at))
        for at, name in enumerate(names)
    ]
    if len(frame) >= bookkeeping.LONG_RUN and bookkeeping.counts_up(columns[0]):
        columns[0] = attrs.evolve(columns[0], counts_up=True)
    return Sheet(SOURCE, tuple(columns), named, np.arange(1, len(frame) + 1))


class FrameCells(LazyCells):
    """Some rows of a frame's column as text, with "" for a missing value. They are made on use."""

    def __init__(self, frame: Any, place: int, rows: Ints | None = None) -> None:
        super().__init__(len(frame) if rows is None else len(rows), self._spell)
        self._frame, self._place, self._rows = frame, place, rows

    def take(self, rows: Ints) -> "FrameCells":
        """Those rows alone, so that the others need never be turned into text."""
        return FrameCells(
            self._frame, self._place, rows if self._rows is None else self._rows[rows]
        )

    def _spell(self) -> list[str]:
        series = self._frame.iloc[slice(None) if self._rows is None else self._rows, self._place]
        return list(map(str.strip, series.astype(str).where(series.notna(), "").tolist()))


def _column(name: str, series: Any, cells: FrameCells) -> Column:
    kind = series.dtype.kind
    if kind == "c":
        raise InputError(f"the features must be real numbers, but the column {name!r} is complex")
    if kind in "bm":
        numbers = series if kind == "b" else series / np.timedelta64(1, "D")
        return Column(name, numbers.to_numpy(float, na_value=np.nan), cells, kind == "m")
    values = np.broadcast_to(values_of(list(cells), ".", tally := Tally()), len(cells))
    is_numeric = holds_numbers(values, int(np.sum(~np.isnan(values))), tally)
    return Column(name, values, cells, is_numeric and series.dtype != "category")
