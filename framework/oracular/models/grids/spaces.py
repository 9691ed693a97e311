"""The whole sample space on nodes, and the case of a product of grids."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.deadlines import check_time
from oracular.games.bounds import Method
from oracular.models.grids.axes import CellGrid, Grid, ValueGrid
from oracular.models.grids.extremes import ExtremeLaws
from oracular.models.laws.adapters import distinct_rows
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws
from oracular.numerics.blocks import blocks, in_blocks
from oracular.numerics.cache import RowCache
from oracular.numerics.outer_products import OuterProducts, outer

_MOST_MISSING = 1e-5
_MOST_ENTRIES = 2**21
_MOST_RECENT = 8


class SampleSpace(ABC):
    """Nodes whose probabilities are a product of independent factors.

    Attributes:
        family: The laws.
        sizes: The number of nodes in each factor. The last factor varies fastest.
        size: The number of nodes in all.
    """

    def __init__(self, family: Family, sizes: Sequence[int]) -> None:
        self.family, self.sizes, self.size = family, tuple(sizes), math.prod(sizes)
        self._cached = RowCache(self._computed)

    @property
    @abstractmethod
    def nodes(self) -> Floats:
        """The data as the user has them, (size, width)."""

    @abstractmethod
    def _computed(self, atoms: Floats) -> Floats:
        """Return the factors side by side, (atoms, sum of sizes)."""

    def factors(self, atoms: Floats) -> list[Floats]:
        """Return each factor's (atoms, its nodes) probabilities.

        They are cached, since searches return to the same atoms and a user's function can be slow.
        """
        check_time()
        rows = self._cached(self.family.canonical(atoms))
        return np.split(rows, np.cumsum(self.sizes)[:-1], axis=1)

    def masses(self, atoms: Floats) -> Floats:
        """Return the (atoms, size) probabilities."""
        return outer(self.factors(atoms))

    def expect(self, atoms: Floats, features: Floats) -> Floats:
        """Return the (atoms, k) means of (size, k) features."""
        return in_blocks(lambda some: self.masses(some) @ features, atoms, self.size)

    def mixtures(self, atoms: Floats, weights: Floats) -> Floats:
        """Return the (k, size) mixtures of the atoms' laws, under each of (k, atoms) weights."""
        parts = (weights[:, at] @ self.masses(atoms[at]) for at in blocks(len(atoms), self.size))
        return functools.reduce(np.add, parts)

    def overlaps(self, some: Floats, others: Floats) -> Floats:
        """Return the (pairs,) Bhattacharyya coefficients of two lists of atoms."""

        def overlap(block: slice) -> Floats:
            pairs = zip(self.factors(some[block]), self.factors(others[block]), strict=True)
            return np.asarray(np.prod([np.sqrt(a * b).sum(axis=1) for a, b in pairs], axis=0))

        return np.concatenate(list(map(overlap, blocks(len(some), sum(self.sizes)))))


class ProductGrid(SampleSpace):
    """Statistics, each on its own grid in `axes`. They are independent, or else two extremes."""

    def __init__(self, family: Family, axes: Sequence[Grid]) -> None:
        super().__init__(family, [len(axis.nodes) for axis in axes])
        self.axes = tuple(axes)
        self._recent: dict[bytes, OuterProducts] = {}

    @functools.cached_property
    def nodes(self) -> Floats:
        return self.family.data_of(nodes_of(self.axes))

    @property
    def method(self) -> Method:
        """Whether a sum over the nodes is exact, or is a quadrature rule."""
        is_exact = all(isinstance(axis, ValueGrid) for axis in self.axes)
        return Method.EXACT_SUM if is_exact else Method.QUADRATURE

    @property
    def has_cells(self) -> bool:
        """Whether any statistic is cut into cells, as one whose support moves is."""
        return any(isinstance(axis, CellGrid) for axis in self.axes)

    @functools.cached_property
    def rim(self) -> Bools:
        """Which nodes lie in the far tails of any statistic."""
        return np.asarray(outer([(~axis.rim)[None].astype(float) for axis in self.axes])[0] == 0)

    def with_axes(self, axes: Sequence[Grid]) -> "ProductGrid":
        """Return the product of other grids, or this one with its cache if they are its own."""
        same = all(new is old for new, old in zip(axes, self.axes, strict=True))
        return self if same else ProductGrid(self.family, axes)

    def masses(self, atoms: Floats) -> Floats:
        if self.family.extremes_of:
            return ExtremeLaws(self, atoms).in_full()
        return super().masses(atoms)

    def laws(self, atoms: Floats) -> OuterProducts:
        """Return the (atoms, size) probabilities, with each distinct law of a statistic once."""
        ((_, laws),) = self._in_parts(atoms, 2**60)
        return laws

    def expect(self, atoms: Floats, features: Floats) -> Floats:
        if len(self.axes) == 1:
            return super().expect(atoms, features)
        columns = np.ascontiguousarray(features.T)
        return np.hstack([laws.times(columns) for _, laws in self._in_parts(atoms)]).T

    def mixtures(self, atoms: Floats, weights: Floats) -> Floats:
        if len(self.axes) == 1:
            return super().mixtures(atoms, weights)
        parts = (laws.combined(weights[:, at]) for at, laws in self._in_parts(atoms))
        return functools.reduce(np.add, parts)

    def overlaps(self, some: Floats, others: Floats) -> Floats:
        both, found = np.concatenate([some, others]), np.ones(len(some))
        distinct = (
            len(self.axes) > 1 and self.family.batches and self._distinct(self.family.at(both))
        )
        if (
            not distinct
            or np.dot([len(it.atoms) for it, _ in distinct], self.sizes) > _MOST_ENTRIES
        ):
            return super().overlaps(some, others)
        for number, (laws, index) in enumerate(distinct):
            roots, pairs = np.sqrt(self._normalised(laws, number)), index.reshape(2, -1)
            first, kinds = distinct_rows((pairs[:1] * len(roots) + pairs[1:]).T)
            found *= np.vecdot(*roots[pairs[:, first]])[kinds]
        return found

    def _in_parts(
        self, atoms: Floats, most: int = _MOST_ENTRIES
    ) -> Iterator[tuple[slice, OuterProducts]]:
        """Yield runs of the atoms with their laws, whose factors have at most `most` entries.

        The latest sets of atoms that made one run are kept, since a search returns to its grid.
        """
        if self.family.extremes_of:
            for run in blocks(len(atoms), sum(self.sizes), most):
                yield run, ExtremeLaws(self, atoms[run])
            return
        if known := self._recent.pop(key := atoms.tobytes(), None):
            self._recent[key] = known
            yield slice(None), known
            return
        start, length, shortest = 0, most // 16, max(most // sum(self.sizes), 1)
        while start < len(atoms):
            run = slice(start, start + length)
            distinct = self.family.batches and self._distinct(self.family.at(atoms[run]))
            if not distinct:  # the laws themselves must show which are the same
                rows = self.factors(atoms[run := slice(start, start + shortest)])
                first, index = zip(*map(distinct_rows, rows), strict=True)
                factors = [each[kept] for each, kept in zip(rows, first, strict=True)]
            elif (entries := np.dot([len(it.atoms) for it, _ in distinct], self.sizes)) > most:
                length = max(int(0.9 * len(atoms[run]) * most / entries), 1)
                continue
            else:
                laws, index = zip(*distinct, strict=True)
                factors = [self._normalised(each, number) for number, each in enumerate(laws)]
            found = OuterProducts(factors, np.array(index))
            if start == 0 and run.stop >= len(atoms) and most <= _MOST_ENTRIES:
                self._recent = dict([*self._recent.items(), (key, found)][-_MOST_RECENT:])
            yield run, found
            start = run.stop

    def _distinct(self, laws: Laws) -> list[tuple[Laws, Ints]] | None:
        found = [it for each in self.family.statistics if (it := laws.distinct(each))]
        return found if len(found) == len(self.axes) else None

    def _computed(self, atoms: Floats) -> Floats:
        laws = self.family.at(atoms)
        if len(self.axes) == 1:
            return self._normalised(laws, 0)
        found = self._distinct(laws) or [(laws, np.arange(len(atoms)))] * len(self.axes)
        return np.hstack([self._normalised(it, k)[index] for k, (it, index) in enumerate(found)])

    def _normalised(self, laws: Laws, index: int) -> Floats:
        """Return the (atoms, nodes) probabilities of one statistic, which must sum to about one."""
        masses = self.axes[index].masses(laws, self.family.statistics[index])
        totals = masses.sum(axis=1)
        if not (fine := abs(totals - 1) <= _MOST_MISSING).all():
            total = totals[fine.argmin()]
            what = "of NaN" if np.isnan(total) else f"that integrates to {total:.6g}, not to one,"
            raise self.family.function.fault(laws.atoms[fine.argmin()], f"gave a density {what}")
        masses = np.asarray(masses / totals[:, None])
        if len(self.axes) > 1:  # products of smaller numbers could be subnormal, and slow
            masses[masses < 1e-250 ** (1 / min(len(self.axes), 4))] = 0
        return masses


def nodes_of(axes: Sequence[Grid]) -> Floats:
    """Return every combination of the grids' nodes, as rows. The last grid varies fastest."""
    indices = np.indices([len(axis.nodes) for axis in axes]).reshape(len(axes), -1)
    return np.hstack([axis.nodes[index] for axis, index in zip(axes, indices, strict=True)])
