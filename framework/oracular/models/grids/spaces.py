"""The whole sample space on nodes, and the case of a product of grids."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.deadlines import check_time
from oracular.games.bounds import Method
from oracular.models.grids.axes import Grid, ValueGrid
from oracular.models.laws.family import Family
from oracular.numerics.blocks import blocks
from oracular.numerics.cache import RowCache

_MOST_MISSING = 1e-5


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
        """Return the (atoms, k) means of (size, k) features, without forming all the masses."""
        means = []
        for block in blocks(len(atoms), max(features.size // self.sizes[0], *self.sizes)):
            first, *others = self.factors(atoms[block])
            partial = first @ features.reshape(first.shape[1], -1)
            for factor in others:
                partial = (factor[:, None] @ partial.reshape(*factor.shape, -1))[:, 0]
            means.append(partial)
        return np.concatenate(means)


class ProductGrid(SampleSpace):
    """Independent statistics, each on its own grid in `axes`."""

    def __init__(self, family: Family, axes: Sequence[Grid]) -> None:
        super().__init__(family, [len(axis.nodes) for axis in axes])
        self.axes = tuple(axes)

    @functools.cached_property
    def nodes(self) -> Floats:
        return self.family.data_of(nodes_of(self.axes))

    @property
    def method(self) -> Method:
        """Whether a sum over the nodes is exact, or is a quadrature rule."""
        is_exact = all(isinstance(axis, ValueGrid) for axis in self.axes)
        return Method.EXACT_SUM if is_exact else Method.QUADRATURE

    @functools.cached_property
    def rim(self) -> Bools:
        """Which nodes lie in the far tails of any statistic."""
        return np.asarray(outer([(~axis.rim)[None].astype(float) for axis in self.axes])[0] == 0)

    def with_axes(self, axes: Sequence[Grid]) -> "ProductGrid":
        """Return the product of other grids, or this one with its cache if they are its own."""
        same = all(new is old for new, old in zip(axes, self.axes, strict=True))
        return self if same else ProductGrid(self.family, axes)

    def _computed(self, atoms: Floats) -> Floats:
        laws, factors = self.family.at(atoms), []
        for axis, statistic in zip(self.axes, self.family.statistics, strict=True):
            masses = axis.masses(laws, statistic)
            totals = masses.sum(axis=1)
            if not (fine := abs(totals - 1) <= _MOST_MISSING).all():
                total = totals[fine.argmin()]
                what = (
                    "of NaN" if np.isnan(total) else f"that integrates to {total:.6g}, not to one,"
                )
                raise self.family.function.fault(atoms[fine.argmin()], f"gave a density {what}")
            factors.append(masses / totals[:, None])
        return np.hstack(factors) if len(factors) > 1 else factors[0]


def outer(factors: Sequence[Floats]) -> Floats:
    """Return the outer product of some (rows, nodes) factors within each row, flattened."""
    return functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)


def nodes_of(axes: Sequence[Grid]) -> Floats:
    """Return every combination of the grids' nodes, as rows. The last grid varies fastest."""
    indices = np.indices([len(axis.nodes) for axis in axes]).reshape(len(axes), -1)
    return np.hstack([axis.nodes[index] for axis, index in zip(axes, indices, strict=True)])
