"""Reads NumPy's npy files."""

import errno
import functools
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracular import InputError
from oracular.cells import LazyCells
from oracular.sheets import Column, Sheet
from oracular_cli.tables import limits


def read_array(file: Path | bytes, source: str, transpose: bool) -> Sheet:
    """A vector is one column. A structured array's fields are named columns."""
    try:
        with warnings.catch_warnings(action="ignore"):
            # Mapped, so that its shape is checked before its content is read.
            opened = file if isinstance(file, Path) else io.BytesIO(file)
            array = np.load(opened, "r" if opened is file else None, allow_pickle=False)
    except OSError as error:
        if error.errno == errno.ENOMEM:  # no room to map it
            raise MemoryError from error
        raise
    except Exception as error:  # a damaged header fails in Python's own parser, in many ways
        raise InputError(
            "a damaged npy file, or one of Python objects, which are never loaded: "
            "save an array of numbers"
        ) from error
    names = array.dtype.names
    if array.ndim > (1 if names else 2):
        raise InputError(f"an array of shape {array.shape} is not a table: reshape it")
    if not array.size:
        raise InputError("no rows of data")
    if names and transpose:
        raise InputError("an array with named fields cannot be transposed")
    array = np.atleast_1d(np.asarray(array))
    array = array.reshape(len(array), -1).T if transpose else array
    limits.check_shape(len(array), len(names) if names else array.size // len(array))
    parts = [array[name] for name in names] if names else array.reshape(len(array), -1).T
    if not names:
        parts = np.array(parts, order="C")
    labels = names or [str(position + 1) for position in range(len(parts))]
    columns = tuple(map(_column, labels, parts))
    return Sheet(source, columns, bool(names), np.arange(1, len(array) + 1))


def _column(name: str, part: NDArray[Any]) -> Column:
    if part.dtype.kind not in "biufUS" or part.ndim != 1:
        raise InputError(f"cannot use values of type {part.dtype}: save real numbers or text")
    part = part if part.flags.writeable else part.copy()
    cells = LazyCells(len(part), functools.partial(_spelled, part))
    if part.dtype.kind in "US":
        return Column(name, np.full(len(part), np.nan), cells, is_numeric=False)
    with np.errstate(all="ignore"):
        return Column(name, part.astype(float, copy=False), cells, is_numeric=True)


def _spelled(part: NDArray[Any]) -> list[str]:
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in part.tolist()]
