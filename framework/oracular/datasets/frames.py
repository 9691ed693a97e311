"""Presents a data frame as the `Sheet` that its CSV file would be read as."""

import functools
from typing import Any

import numpy as np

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
    columns = tuple(
        _column(str(name if named else place), series)
        for place, (name, series) in enumerate(frame.items(), 1)
    )
    return Sheet(SOURCE, columns, named, np.arange(1, len(frame) + 1))


def _column(name: str, series: Any) -> Column:
    kind = series.dtype.kind
    if kind == "c":
        raise InputError(f"the features must be real numbers, but the column {name!r} is complex")
    if kind == "m":
        return _column(name, series / np.timedelta64(1, "D"))
    if kind in "biuf":
        lazy = LazyCells(len(series), functools.partial(_cells, series))
        return Column(name, series.to_numpy(float, na_value=np.nan), lazy, kind != "b")
    cells, tally = _cells(series), Tally()
    values = np.broadcast_to(values_of(cells, ".", tally), len(cells))
    is_numeric = holds_numbers(values, int(np.sum(~np.isnan(values))), tally)
    return Column(name, values, cells, is_numeric and series.dtype != "category")


def _cells(series: Any) -> list[str]:
    pairs = zip(series.astype(str).tolist(), series.isna().tolist(), strict=True)
    return ["" if is_missing else cell.strip() for cell, is_missing in pairs]
