"""Quadrature over a scatter matrix of one or two variables, with the mean over axes in closed form.

Nodes are a grid on the smaller eigenvalue and on the gap up to the larger. A spectrum's likelihood
is a factor for each, and only the gap's needs a Bessel function, so a risk is a matrix product.
"""

import functools
import math
from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np
from scipy import special

from oracular.arrays import Floats, Ints
from oracular.numerics.blocks import IN_CACHE, blocks
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.covariance.statement import Statement

_ORDER = 6
# At the widest limits that are solved, a node that matters has factors of e⁻³⁵⁰ or more.
_LOG_RANGE = 420.0


@attrs.frozen(eq=False)
class EigenvalueDensity:
    """The density of the scatter matrix's eigenvalues, up to a factor that no spectrum changes.

    Attributes:
        precisions: The reciprocals of the true eigenvalues, (spectra, dim), the least first.
        freedom: The scatter matrix's degrees of freedom.
    """

    precisions: Floats
    freedom: int

    def of_smaller(self, smaller: Floats) -> Floats:
        """Return the log of the factor for the smaller eigenvalue, (spectra, values)."""
        logs = self.freedom * np.log(self.precisions).sum(axis=1, keepdims=True)
        return np.asarray((logs - self.precisions.sum(axis=1, keepdims=True) * smaller) / 2)

    def of_gaps(self, gaps: Floats) -> tuple[Floats, Floats]:
        """Return the log of the gap's factor, and the precision that moves to the first axis.

        It moves because the sample's axes are not the true ones. Both are (spectra, gaps).
        """
        least = self.precisions[:, :1]
        if self.precisions.shape[1] == 1:
            return -least * gaps / 2, np.zeros((len(least), len(gaps)))
        half = (self.precisions[:, 1:] - least) / 2
        average = special.i0e(half * gaps / 2)
        moved = half * (1 - special.i1e(half * gaps / 2) / average)
        return np.log(average) - least * gaps / 2, moved

    def targets(self, moved: Floats) -> Floats:
        """Return the mean precision along each of the sample's axes, (spectra, gaps, dim)."""
        signs = (1, -1)[: self.precisions.shape[1]]
        return np.dstack([self.precisions[:, [i]] + sign * moved for i, sign in enumerate(signs)])

    def at(self, scatter: Floats) -> tuple[Floats, Floats]:
        """Return the log likelihoods and targets at (data sets, dim) eigenvalues, falling."""
        smaller = scatter[:, 1:].sum(axis=1)
        logs, moved = self.of_gaps(scatter[:, 0] - smaller)
        return logs + self.of_smaller(smaller), self.targets(moved)


@attrs.frozen(eq=False)
class ScatterGrid:
    """Quadrature nodes, in multiples of the geometric middle of the limits.

    Attributes:
        dim: The number of variables.
        smaller: Values of the smaller eigenvalue. If the rank is 1, this holds only zero.
        gaps: Values of the larger eigenvalue less the smaller.
        rows, columns: Each node's place in `smaller` and in `gaps`.
        row_logs, column_logs, node_logs: Three terms that add up to a node's log weight, which
            includes the part of the density that no spectrum changes.
    """

    dim: int
    smaller: Floats
    gaps: Floats
    rows: Ints
    columns: Ints
    row_logs: Floats
    column_logs: Floats
    node_logs: Floats

    @classmethod
    @functools.lru_cache(8)
    def of(cls, statement: Statement, fineness: int) -> Self:
        """Return the grid for a problem. Each step of `fineness` adds two nodes to a panel."""
        dim, freedom = statement.sampling.dim, statement.sampling.freedom
        reach, tail = statement.span / 2, 10.0 ** -(8 + 2 * fineness)
        order, widest = _ORDER + 2 * fineness, min(2.4 * math.sqrt(2 / freedom), 1.2)
        # The traces of the scatter matrix and of its inverse bound its eigenvalues.
        high = reach + math.log(special.chdtri(freedom * dim, tail))
        low = -reach + math.log(special.gammaincinv(max(freedom + 1 - dim, 1) / 2, tail))
        knee = -reach + math.log(2 * special.gammaincinv(freedom / 2, 0.01))
        if dim == 2 and freedom > 1:
            # Davidson and Szarek's bounds on the singular values are closer in large samples.
            stray = math.sqrt(2) + math.sqrt(-2 * math.log(tail))
            high = min(high, reach + 2 * math.log(math.sqrt(freedom) + stray))
            low = max(low, -reach + 2 * math.log(max(math.sqrt(freedom) - stray, 1e-100)))
        # Below the knee the density is a plain power, so panels can widen.
        widening = knee - widest * np.cumsum(1.7 ** np.arange(12))[::-1]
        breaks = np.concatenate([[low], widening[widening > low], panels(knee, high, widest)])
        logs, weights = gauss_legendre(breaks, order)
        if min(dim, freedom) == 1:
            each, zero = np.arange(len(logs)), np.zeros(1)
            measure = np.log(weights) + logs * freedom * dim / 2
            return cls(dim, zero, np.exp(logs), 0 * each, each, zero, measure, np.zeros(len(each)))
        # Gaps are spaced as the larger eigenvalue must be, when the smaller is at the knee.
        rises, widths = gauss_legendre(panels(0, high - knee, widest), order)
        smaller, gaps = np.exp(logs), math.exp(knee) * np.expm1(rises)
        rows, columns = np.nonzero(smaller[:, None] + gaps <= math.exp(high))
        # The density has a power of the larger eigenvalue. Its value where the smaller is at the
        # floor goes with the gap, which keeps all three terms within the range of a float.
        power, floor = (freedom - 3) / 2, freedom * math.exp(-reach)
        at_floor = power * np.log1p(gaps / floor)
        row_logs = np.log(weights) + (freedom - 2) * (logs - knee)
        column_logs = np.log(widths * gaps) + rises + at_floor
        node_logs = power * np.log1p(gaps[columns] / smaller[rows]) - at_floor[columns]
        return cls(2, smaller, gaps, rows, columns, row_logs, column_logs, node_logs)

    @property
    def scatter(self) -> Floats:
        """The eigenvalues at each node, the largest first."""
        smaller = self.smaller[self.rows]
        return np.column_stack([smaller + self.gaps[self.columns], smaller])[:, : self.dim]

    def laws(self, likelihood: EigenvalueDensity) -> tuple[Floats, Floats]:
        """Return the (spectra, nodes) log probabilities, and (spectra, nodes, dim) targets."""
        across, along, moved = self._factors(likelihood)
        logs = across.take(self.rows, axis=1) + along.take(self.columns, axis=1) + self.node_logs
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(np.maximum(logs, -300)).sum(axis=1, keepdims=True))
        return logs, likelihood.targets(moved).take(self.columns, axis=1)

    def blocks(self, likelihood: EigenvalueDensity) -> Iterator[tuple[Floats, Floats]]:
        """Yield `Likelihood.at` on all the nodes, a block at a time."""
        across, (along, moved) = likelihood.of_smaller(self.smaller), likelihood.of_gaps(self.gaps)
        targets = likelihood.targets(moved)
        for block in blocks(len(self.rows), len(across), IN_CACHE):
            rows, columns = self.rows[block], self.columns[block]
            yield across.take(rows, 1) + along.take(columns, 1), targets.take(columns, 1)

    def weighted(self, terms: Floats) -> Floats:
        """Lay (nodes, 1 + dim) terms out for `means`: a constant, and a factor on each target."""
        grid = np.zeros((len(self.smaller), 2 + self.dim, len(self.gaps)))
        whole = np.column_stack([np.ones(len(terms)), terms])
        grid[self.rows, :, self.columns] = whole * np.exp(self.node_logs)[:, None]
        return grid

    def means(self, likelihood: EigenvalueDensity, weighted: Floats) -> Floats:
        """Return the expected sum of those terms under each spectrum, (spectra,)."""
        across, along, moved = self._factors(likelihood)
        across, along = (
            np.exp(each, where=each > -_LOG_RANGE, out=np.zeros_like(each))
            for each in (across, along)
        )
        sums = np.tensordot(across, weighted, 1) * along[:, None]
        products = np.einsum("aij,aji->a", sums[:, 2:], likelihood.targets(moved))
        return np.asarray((sums[:, 1].sum(axis=1) + products) / sums[:, 0].sum(axis=1))

    def _factors(self, likelihood: EigenvalueDensity) -> tuple[Floats, Floats, Floats]:
        along, moved = likelihood.of_gaps(self.gaps)
        across, along = (
            likelihood.of_smaller(self.smaller) + self.row_logs,
            along + self.column_logs,
        )
        return across - across.max(axis=1)[:, None], along - along.max(axis=1)[:, None], moved
