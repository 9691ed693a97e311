"""The joint law of the smallest and the largest of n uniform draws, on pairs of cells.

All the draws lie between x and y with the chance ((y − x) / (b − a))ⁿ. So inside the support
[a, b], every law is a multiple of one matrix, and only the cells that hold a or b need more work.
"""

import functools
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import scipy

from oracular.arrays import Bools, Floats
from oracular.models.grids.axes import CellGrid, Grid
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws
from oracular.numerics.outer_products import OuterProducts


class _Cells(Protocol):
    """The members of `ProductGrid` that these laws use."""

    family: Family
    axes: tuple[Grid, ...]

    def factors(self, atoms: Floats) -> list[Floats]: ...


def log_likelihood(laws: Laws, count: int, smallest: Floats, largest: Floats) -> Floats:
    """Return log-likelihoods of the extremes of `count` draws. Those broadcast with (atoms, 1)."""
    low, high = _ends(laws)
    logs = -count * np.log(high - low)
    return np.where((low <= smallest) & (largest <= high), logs, -np.inf)


def _ends(laws: Laws) -> tuple[Floats, Floats]:
    first, second = map(laws.support, laws.family.statistics)
    return first[:, :1], second[:, 1:]


class ExtremeLaws(OuterProducts):
    """The (atoms, pairs of cells) probabilities, multiplied without being formed.

    Its `factors` are the two marginal laws. They are close enough for a Hessian, which alone
    reads them.
    """

    def __init__(self, space: _Cells, atoms: Floats) -> None:
        self._space, self._atoms, axes = space, atoms, space.axes
        assert all(isinstance(axis, CellGrid) for axis in axes)
        (low, high), (x, y) = _ends(space.family.at(atoms)), (axis.points for axis in axes)
        self.index, self._count = np.indices((2, len(atoms)))[1], space.family.extremes_of
        self._row = np.searchsorted(x[1:-1], low[:, 0], "right")
        self._column = np.searchsorted(y[1:-1], high[:, 0])
        self._scales = ((y[-1] - x[0]) / (high - low)[:, 0]) ** self._count
        self._matrix, self.cost = _matrix(*axes, self._count), len(low) * (len(x) + len(y))
        next_x, last_y = x[self._row + 1, None], y[self._column, None]

        def within(start: Floats, stop: Floats) -> Floats:
            return _power((stop - start) / (high - low), self._count)

        x, y = np.maximum(x, next_x), np.minimum(y, high)
        self._in_row = np.diff(within(low, y) - within(next_x, y)).clip(0)
        self._in_column = np.diff(within(x, last_y) - within(x, high)).clip(0)

    @functools.cached_property
    def factors(self) -> Sequence[Floats]:  # type: ignore[override]
        """The (atoms, cells) laws of the smallest and of the largest draw."""
        return self._space.factors(self._atoms)

    def in_full(self, rows: slice = slice(None)) -> Floats:
        """Return the probabilities of the pairs whose first cell is among some `rows`."""
        i, j = (np.arange(size) for size in self._matrix.shape)
        row, column = i[rows, None] - self._row[:, None, None], j - self._column[:, None, None]
        masses = self._matrix[rows] * ((row > 0) * self._scales[:, None, None]) * (column < 0)
        masses += (row == 0) * self._in_row[:, None] + (column == 0) * self._in_column[
            :, rows, None
        ]
        return np.asarray(masses.reshape(len(masses), -1))

    def times(self, vectors: Floats) -> Floats:
        products = []
        for each in vectors.reshape(-1, *self._matrix.shape):
            # The sums run outwards from the least terms, so that none is lost in rounding.
            sums = np.pad(each * self._matrix, [(0, 1), (1, 0)])[::-1].cumsum(0)[::-1].cumsum(1)
            products.append(
                self._scales * sums[self._row + 1, self._column]
                + np.vecdot(each[self._row], self._in_row)
                + np.vecdot(each.T.copy()[self._column], self._in_column)
            )
        return np.array(products)

    def combined(self, weights: Floats | Bools) -> Floats:
        (height, width), totals, atoms = self._matrix.shape, [], np.arange(len(self._row))
        for each in weights:
            corners = np.zeros((height + 1, width + 1))
            np.add.at(corners, (self._row + 1, self._column), each * self._scales)
            total = corners.cumsum(0)[:-1, ::-1].cumsum(1)[:, -2::-1] * self._matrix
            total += (
                scipy.sparse.csr_array((each, (self._row, atoms)), (height, len(atoms)))
                @ self._in_row
            )
            total.T[:] += (
                scipy.sparse.csr_array((each, (self._column, atoms)), (width, len(atoms)))
                @ self._in_column
            )
            totals.append(total.ravel())
        return np.array(totals)


@functools.lru_cache(2)
def _matrix(smallest: Grid, largest: Grid, count: int) -> Floats:
    """The law on pairs of cells if the support is all that the cells span."""
    ranges = largest.points - smallest.points[:, None]
    return np.asarray(np.diff(-np.diff(_power(ranges / ranges.max(), count), axis=0)).clip(0))


def _power(shares: Floats, count: int) -> Floats:
    """The least is 1e-280, since subnormal numbers are slow."""
    return np.asarray(np.exp(count * np.log(shares.clip(1e-280 ** (1 / count)))))
