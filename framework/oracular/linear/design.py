"""A data matrix seen with its columns centred and scaled, without a copy of it."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import scipy.sparse

from oracular.arrays import Floats, Ints
from oracular.deadlines import check_time
from oracular.numerics.blocks import IN_CACHE, blocks

_LARGEST_COPY = 2**22  # entries
_FEW = 3  # columns


@attrs.frozen(eq=False)
class Design:
    """The matrix `(matrix − centre) / scale`. With no centre, it is `matrix` as it stands."""

    matrix: Any  # a dense array, or CSR
    centre: Floats | None = None
    scale: Floats | None = None

    @classmethod
    def standardised(cls, matrix: Any, centre: Floats, scale: Floats) -> "Design":
        """Return a design with this (columns,) centre and scale.

        A small matrix is standardised once and kept, which is both faster and more accurate.
        """
        design = cls(matrix, centre, scale)
        cells = matrix.shape[0] * matrix.shape[1]
        is_thin = design.is_sparse and cells > max(20 * design.size, 2**16)
        return design if cells > _LARGEST_COPY or is_thin else cls(design.dense(slice(None)))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.matrix.shape[0], self.matrix.shape[1]

    @property
    def is_sparse(self) -> bool:
        """Whether the underlying matrix is sparse."""
        return scipy.sparse.issparse(self.matrix)

    @property
    def size(self) -> int:
        """The number of stored entries, which is what a product costs."""
        return int(self.matrix.size)

    def take(self, rows: Ints) -> "Design":
        """Return the design of the rows with these indices, with the same centre and scale."""
        return Design(self.matrix[rows], self.centre, self.scale)

    def dense(self, rows: slice | Ints) -> Floats:
        """Return those rows, centred and scaled, as a dense (rows, columns) array."""
        block = self.matrix[rows]
        dense: Floats = block.toarray() if self.is_sparse else block
        if self.centre is None or self.scale is None:
            return dense
        dense = dense - self.centre
        dense /= self.scale
        return dense

    def blocks(self, width: int = 0) -> Iterator[slice]:
        """Yield slices of rows, each small enough to copy with `width` numbers for each row."""
        return blocks(self.shape[0], width or self.size // self.shape[0] + 1, 4 * IN_CACHE)

    def times(self, weights: Floats) -> Floats:
        """Return the product with (columns, outputs) weights, as (rows, outputs)."""
        check_time()
        if self.size > _LARGEST_COPY and not weights.any():  # as at the start of a fit
            return np.zeros((self.shape[0], weights.shape[1]))
        if self.scale is not None:
            weights = weights / self.scale[:, None]
        if self._would_be_copied():
            product = np.vstack([self.matrix[rows] @ weights for rows in self.blocks()])
        elif 1 < weights.shape[1] <= _FEW and self.size > _LARGEST_COPY and not self.is_sparse:
            # A matrix product would first repack the data. This reads each block once, into cache.
            columns = np.ascontiguousarray(weights.T)[..., None]
            blocks = self.blocks(4 * self.shape[1])
            product = np.hstack([self.matrix[rows] @ columns for rows in blocks])[..., 0].T
        else:
            product = self.matrix @ weights
        if self.centre is not None:
            product -= self.centre @ weights
        return np.asarray(product)

    def transposed_times(self, values: Floats) -> Floats:
        """Return the transpose's product with (rows, outputs) values, as (columns, outputs)."""
        if self._would_be_copied():
            product = sum(self.matrix[rows].T @ values[rows] for rows in self.blocks())
        elif self.is_sparse:
            product = self.matrix.T @ values
        else:
            product = (values.T @ self.matrix).T
        if self.centre is not None and self.scale is not None:
            product -= np.outer(self.centre, values.sum(axis=0))
            product /= self.scale[:, None]
        return np.asarray(product)

    def column_squares(self, weights: Floats) -> Floats:
        """Return (columns, k) weighted sums of squares, for (rows, k) weights."""
        if not self.is_sparse:
            return np.asarray(sum((weights[r].T @ self.dense(r) ** 2).T for r in self.blocks()))
        total = sum(self.matrix[rows].power(2).T @ weights[rows] for rows in self.blocks())
        if self.centre is not None and self.scale is not None:
            centre = self.centre[:, None]
            total += centre * (centre * weights.sum(axis=0) - 2 * (self.matrix.T @ weights))
            total /= self.scale[:, None] ** 2
        return np.asarray(np.maximum(total, 0))

    def row_squares(self) -> Floats:
        """Each row's squared length."""
        if not self.is_sparse:
            return np.concatenate([np.vecdot(b, b) for b in map(self.dense, self.blocks())])
        inverse = np.ones(self.shape[1]) if self.scale is None else self.scale**-2
        total = np.concatenate([self.matrix[rows].power(2) @ inverse for rows in self.blocks()])
        if self.centre is not None:
            total += self.centre**2 @ inverse - 2 * (self.matrix @ (self.centre * inverse))
        return np.asarray(np.maximum(total, 0))

    def _would_be_copied(self) -> bool:
        # NumPy converts the whole of a narrower matrix before multiplying it by doubles.
        return bool(self.matrix.dtype != np.float64)
