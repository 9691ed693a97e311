"""Fills the missing numbers of a matrix, and marks where they were."""

from typing import Any

import attrs
import numpy as np
import scipy.sparse

from oracular.arrays import Floats, Ints
from oracular.errors import InputError

_SAMPLED_CELLS, _FEWEST_SAMPLED_ROWS = 10**6, 51


@attrs.frozen
class Filling:
    """What stands in for NaN in each column of a dense or CSR matrix.

    Attributes:
        marked: The columns in which training rows lacked a value. Each gets an indicator, after
            all the other columns.
        medians: A value for every column. If there are none, a gap in a marked column is filled
            with 0, and a gap in any other is an error.
    """

    marked: tuple[int, ...] = ()
    medians: tuple[float, ...] = ()

    @classmethod
    def of(cls, matrix: Any, measured: Ints | None) -> "Filling":
        """Learns from training rows. `measured` lists the columns to take medians of, if any."""
        marked = np.unique(_gaps(matrix)[1])
        if measured is None:
            return cls(tuple(marked.tolist()))
        # A complete column's median serves only new rows, and a sample is enough for that.
        count = max(_SAMPLED_CELLS // max(len(measured), 1), _FEWEST_SAMPLED_ROWS)
        medians = np.zeros(matrix.shape[1])
        medians[measured] = np.median(
            _dense(matrix[:: matrix.shape[0] // count + 1][:, measured]), axis=0
        )
        medians[marked] = _medians(_dense(matrix[:, marked]))
        return cls(tuple(marked.tolist()), tuple(medians.tolist()))

    def apply(self, matrix: Any) -> Any:
        """A (rows, columns) matrix without NaN, as (rows, columns + marked). The input is kept."""
        rows, columns = _gaps(matrix)
        if not len(rows) and not self.marked:
            return matrix
        is_marked = np.isin(columns, self.marked)
        if not self.medians and not is_marked.all():
            raise InputError(
                f"row {rows[at := is_marked.argmin()] + 1}, column {columns[at] + 1} of the "
                "features is NaN, and this model has no value to fill it with"
            )
        fills = np.array(self.medians)[columns] if self.medians else 0.0
        places = rows[is_marked], np.searchsorted(self.marked, columns[is_marked])
        indicators = scipy.sparse.coo_array(
            (np.ones(len(places[0]), matrix.dtype), places),
            shape=(matrix.shape[0], len(self.marked)),
        )
        if isinstance(matrix, np.ndarray):
            filled = np.hstack([matrix, indicators.toarray()])
            filled[rows, columns] = fills
            return filled
        matrix = matrix.copy()
        matrix.data[np.isnan(matrix.data)] = fills
        return scipy.sparse.hstack([matrix, indicators], format="csr")

    def to_own_medians(self, filled: Any) -> Any:
        """A sparse (width, width) T, such that `filled @ T` has these rows' medians for its zeros.

        That is for models which must each depend on their own rows alone. Weights w that are
        trained on `filled @ T` become `T @ w` for rows whose gaps are filled with 0.
        """
        width, marked = filled.shape[1], list(self.marked)
        indicators = np.arange(width - len(marked), width)
        values = np.where(_dense(filled[:, indicators]) > 0, np.nan, _dense(filled[:, marked]))
        shift = scipy.sparse.csr_array((_medians(values), (indicators, marked)), (width, width))
        return scipy.sparse.eye_array(width, format="csr") + shift


def _gaps(matrix: Any) -> tuple[Ints, Ints]:
    """The rows and columns of the NaNs, in the order in which they are stored."""
    is_sparse = scipy.sparse.issparse(matrix)
    values = matrix.data if is_sparse else matrix
    if not values.size or not np.isnan(values.min()):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    at = np.nonzero(np.isnan(values))
    if is_sparse:
        return np.searchsorted(matrix.indptr, at[0], "right") - 1, matrix.indices[at[0]]
    return at[0], at[1]


def _medians(block: Floats) -> Floats:
    """Of each column's known values, or 0 where it has none."""
    known = (column[~np.isnan(column)] for column in block.T)
    return np.array([np.median(values) if len(values) else 0.0 for values in known])


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), float)
