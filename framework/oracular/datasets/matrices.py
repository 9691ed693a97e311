"""Checks that an array can be trained on."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from oracular.arrays import Bools
from oracular.errors import InputError

MOST_COLUMNS = 10**7
LARGEST_VALUE = 1e100  # its square must still be a number


def checked_matrix(features: Any, shape: tuple[int, ...] = ()) -> Any:
    """The features as a real (rows, columns) array or CSR matrix, copied only if they must be.

    Images of `shape` become rows. NaN stands for a missing number, except in images.
    """
    try:
        is_sparse = scipy.sparse.issparse(features)
        matrix: Any = scipy.sparse.csr_array(features) if is_sparse else np.asarray(features)
        if matrix.dtype.kind == "c":
            raise TypeError("they are complex")
        if matrix.dtype.kind not in "iuf" or (is_sparse and matrix.dtype.kind != "f"):
            matrix = matrix.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the features must be real numbers: {error}") from error
    if shape and matrix.ndim > 2:
        if [n for n in matrix.shape[1:] if n != 1] != [n for n in shape if n != 1]:
            raise InputError(f"the images must have the shape {shape}, not {matrix.shape[1:]}")
        matrix = matrix.reshape(len(matrix), math.prod(shape))
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"the features must have rows and columns, not the shape {matrix.shape}")
    if matrix.shape[1] > MOST_COLUMNS:
        raise InputError(f"{matrix.shape[1]:,} columns are past the limit of {MOST_COLUMNS:,}")
    values = matrix.data if is_sparse else matrix
    least, most = (np.minimum, np.maximum) if shape else (np.fmin, np.fmax)
    if (
        values.size
        and _unusable([least.reduce(values, None), most.reduce(values, None)], shape).any()
    ):
        entries = scipy.sparse.coo_array(matrix.astype(float))
        at = _unusable(entries.data, shape).argmax()
        raise InputError(
            f"row {entries.row[at] + 1}, column {entries.col[at] + 1} of the features is "
            f"{entries.data[at]}: infinity, sizes past 1e100 and NaN in images cannot be used"
        )
    return matrix


def _unusable(values: Any, shape: tuple[int, ...]) -> Bools:
    sizes = np.abs(values, dtype=float)
    return np.asarray(~(sizes < LARGEST_VALUE) if shape else sizes >= LARGEST_VALUE)
