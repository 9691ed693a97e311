"""A matrix whose rows are outer products of a few factors, multiplied without being formed.

It is contracted one factor at a time, and rows that agree in the factors so far share that work.
Rows on a product grid therefore cost a few matrix products in all, and any other row costs no more
than it would in a dense matrix.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import attrs
import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.deadlines import check_time

_MOST_ENTRIES = 2**22  # in the partial products of one block of rows, for each vector


def outer(factors: Sequence[Floats]) -> Floats:
    """Return the outer product of some (rows, length) factors within each row, flattened."""
    return functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)


class OuterProducts:
    """A (rows, size) matrix, whose row i is the outer product of `factors[k][index[k, i]]` over k.

    Args:
        factors: For each k, the distinct values of that factor, (distinct, its length). The size is
            the product of the lengths, and the last factor varies fastest.
        index: Which of those each row has, (factors, rows).

    Attributes:
        cost: About how many multiplications a product with one vector takes.
    """

    def __init__(self, factors: Sequence[Floats], index: Ints) -> None:
        self.factors, self.index = factors, index
        # A factor with few values goes first, as the most work is then shared.
        self._order = np.argsort([round(math.log(len(each), 8)) for each in factors], kind="stable")
        factors, index = [factors[k] for k in self._order], index[self._order]
        self._lengths, self._count = [each.shape[1] for each in factors], index.shape[1]
        rows = np.lexsort(index[::-1])
        index = index[:, rows]
        is_new = np.logical_or.accumulate(np.diff(index, prepend=-1) != 0)
        left = np.cumprod([1.0, *self._lengths[:0:-1]])[::-1]  # in a partial product, by level
        self.cost = float((left * self._lengths) @ is_new.sum(axis=1))
        entries = np.cumsum(left @ is_new + is_new[-1] * self._lengths[-1] / 8)
        starts = np.flatnonzero(np.diff(entries // _MOST_ENTRIES, prepend=-1))
        self._blocks = [
            _Block.of(factors, rows[a:b], index[:, a:b], is_new[:, a:b])
            for a, b in itertools.pairwise([*starts, len(rows)])
        ]

    def columns(self, which: Ints) -> Floats:
        """Return some columns of the matrix, (rows, len(which))."""
        places = np.unravel_index(which, [each.shape[1] for each in self.factors])
        parts = zip(self.factors, self.index, places, strict=True)
        return np.asarray(math.prod(each[:, at][rows] for each, rows, at in parts))

    def times(self, vectors: Floats) -> Floats:
        """Return the (k, rows) products of the matrix with each of (k, size) vectors."""
        lengths = [self._lengths[level] for level in np.argsort(self._order)]
        vectors = vectors.reshape(len(vectors), *lengths).transpose(0, *1 + self._order)
        vectors, products = np.ascontiguousarray(vectors), np.empty((len(vectors), self._count))
        for block in self._blocks:
            check_time()
            partial = vectors.reshape(len(vectors), 1, -1)
            for batches in block.levels:
                parts = [each.contracted(partial) for each in batches]
                partial = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
            products[:, block.rows] = partial[:, block.slots, 0]
        return products

    def combined(self, weights: Floats | Bools) -> Floats:
        """Return the (k, size) sums of the rows under each of (k, rows) weights."""
        total = None if self._blocks else np.zeros((len(weights), math.prod(self._lengths)))
        for block in self._blocks:
            check_time()
            counts = [1, *(batches[-1].slots.stop for batches in block.levels)]
            sums = [np.bincount(block.slots, each[block.rows], counts[-1]) for each in weights]
            partial = np.array(sums, float)[:, :, None]
            for batches, count in zip(block.levels[::-1], counts[-2::-1], strict=True):
                parts = [each.expanded(partial) for each in batches]
                if isinstance(batches[0].parents, slice):
                    partial = parts[0]
                    continue
                partial = np.zeros((len(weights), count, parts[0].shape[2]))
                for batch, part in zip(batches, parts, strict=True):
                    partial[:, batch.parents] = part
            total = partial if total is None else total + partial
        assert total is not None
        total = total.reshape(-1, *self._lengths).transpose(0, *1 + np.argsort(self._order))
        return total.reshape(len(weights), -1)


@attrs.frozen(eq=False)
class _Batch:
    """Partial products that are each multiplied by about as many values of the next factor.

    Attributes:
        parents: Where they are among the partial products of the level before.
        values: The factor's values: (children, length) if all the parents take the same ones, and
            otherwise (parents, children, length).
        slots: Where the results are among those of this level, parent by parent.
    """

    parents: Ints | slice
    values: Floats
    slots: slice

    def contracted(self, partial: Floats) -> Floats:
        """Map (k, parents of the level, length · rest) to (k, slots of the batch, rest)."""
        partial, length = partial[:, self.parents], self.values.shape[-1]
        if partial.shape[2] == length and self.values.ndim == 2:  # one product, and not many small
            return (partial @ self.values.T).reshape(len(partial), -1, 1)
        products = self.values @ partial.reshape(*partial.shape[:2], length, -1)
        return products.reshape(len(partial), -1, products.shape[3])

    def expanded(self, partial: Floats) -> Floats:
        """The transpose: from (k, slots of the level, rest) to (k, parents, length · rest)."""
        count, rest = len(partial), partial.shape[2]
        partial = partial[:, self.slots].reshape(count, -1, self.values.shape[-2], rest)
        if rest == 1 and self.values.ndim == 2:
            return partial[..., 0] @ self.values
        if self.values.shape[-2] == 1:  # NumPy's matrix product is slow for an outer one
            return (self.values.mT * partial).reshape(*partial.shape[:2], -1)
        return (self.values.mT @ partial).reshape(*partial.shape[:2], -1)


@attrs.frozen(eq=False)
class _Block:
    """Some rows of the matrix, the batches for each factor, and each row's slot after the last."""

    rows: Ints
    levels: list[list[_Batch]]
    slots: Ints

    @classmethod
    def of(cls, factors: Sequence[Floats], rows: Ints, index: Ints, is_new: Bools) -> "_Block":
        """The rows are sorted, and `is_new` marks where the factors up to each one change."""
        levels, slots, count = [], np.zeros(len(rows), np.intp), 1
        is_new[:, 0] = True
        for factor, which, is_first in zip(factors, index, is_new, strict=True):
            batches, places = _batches(factor, which[is_first], slots[is_first], count)
            levels.append(batches)
            slots, count = places[np.cumsum(is_first) - 1], batches[-1].slots.stop
        return cls(rows, levels, slots)


def _batches(factor: Floats, which: Ints, parents: Ints, count: int) -> tuple[list[_Batch], Ints]:
    """Return batches that give the product of each parent, of `count`, with a value of a factor.

    The pairs come parent by parent. The slot of each is returned too.
    """
    sizes = np.ceil(np.log2(np.bincount(parents)[parents]) / 2)
    batches, places, start = [], np.empty(len(which), np.intp), 0
    for size in np.unique(sizes):
        pairs = np.flatnonzero(sizes == size)
        owners, first, owner = np.unique(parents[pairs], return_index=True, return_inverse=True)
        distinct, child = np.unique(which[pairs], return_inverse=True)
        values = factor[distinct]
        if len(distinct) * len(owners) > 8 * len(pairs):  # too few of them are shared
            child = np.arange(len(pairs)) - first[owner]
            chosen = np.zeros((len(owners), child.max() + 1), np.intp)
            chosen[owner, child] = which[pairs]
            values = factor[chosen]
        places[pairs] = start + owner * values.shape[-2] + child
        slots = slice(start, start := start + len(owners) * values.shape[-2])
        batches.append(_Batch(slice(None) if len(owners) == count else owners, values, slots))
    return batches, places
