"""Multinomial models whose cells may be relabelled. Some minimax rule then treats them alike.

An atom stands for all its orderings, and the game on atoms needs only the sorted counts.
"""

import math
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.combinators import Mapped
from oracular.games.domains import Domain, Simplex
from oracular.games.game import Context
from oracular.games.multistart import MultiStart
from oracular.games.oracles import MaxOracle
from oracular.games.strategies import Prior, Rule
from oracular.games.tables import DenseTable, MeanTable
from oracular.models.adapters import Kind
from oracular.models.game import Assessment
from oracular.models.model import Model
from oracular.models.payoff import Payoff
from oracular.models.searches import simplex_grid
from oracular.models.sets import is_small_simplex, simplex_lattice
from oracular.models.spaces import Product
from oracular.models.summed import SummedGame
from oracular.models.survey import Survey

_MOST_ORDERINGS = 20_000


class SymmetricGame(SummedGame):
    refining = (2, 12)  # one risk costs much, and the climbs follow the edges already

    def __init__(self, model: Model, found: Survey, payoff: Payoff) -> None:
        _check_kind(model, found, payoff)
        super().__init__(model, found, payoff)
        self._plain = SummedGame(model, found, payoff)
        counts, cells = found.space.nodes, self.domain.dim
        scattered = self.domain.sample(1000, np.random.default_rng(0))
        self._check(np.concatenate([found.pilots, np.eye(cells)]), 200)
        self._check(scattered[:8], len(counts))
        self._check(np.concatenate([scattered, simplex_lattice(cells, 2000, 2000)]), 4)
        self._order = np.argsort(-counts, axis=1, kind="stable")
        patterns, self._first, pattern = np.unique(
            -np.sort(-counts), return_index=True, return_inverse=True, axis=0
        )
        self._pattern = pattern.ravel()
        self._by_pattern = np.argsort(self._pattern, kind="stable")
        self._starts = np.searchsorted(self._pattern[self._by_pattern], np.arange(len(patterns)))
        ties = patterns[:, :, None] == patterns[:, None]
        self._over_ties = ties / ties.sum(axis=2, keepdims=True)

    def start(self, context: Context) -> Floats:
        return _sorted_point(simplex_lattice(self.domain.dim, 3 + self.survey.length / 2.5, 250))

    def covering_searches(self, context: Context) -> list[MaxOracle]:
        """Falling probabilities form a simplex too, whose corners are even on their first cells."""
        cells, climbers = self.domain.dim, 16 * context.effort
        search: MaxOracle = MultiStart(16 * climbers, 20, 1e-3, climbers, _with_corners_and_edges)
        if is_small_simplex(self.domain):
            points = (17 + 1.25 * self.survey.length) * (4 - cells) ** 2
            search = simplex_grid(round(points * context.effort), cells)
        return [Mapped(search, _sorted_point, back=_shares_of)]

    def table(self, masses: Floats, nodes: Floats, atoms: Floats) -> tuple[DenseTable, float]:
        """On sorted counts. A vector target has its cells in the order of their counts."""

        def totals(values: Floats) -> Floats:
            return np.asarray(np.add.reduceat(values[:, self._by_pattern], self._starts, axis=1))

        targets, chances = self.payoff.targets(atoms, nodes), totals(masses)
        if targets.shape[2] == 1:
            moments = totals(masses * targets[:, :, 0])[:, :, None]
        else:
            node = np.arange(targets.shape[1])
            ranked = [totals(masses * targets[:, node, cells]) for cells in self._order.T]
            moments = np.einsum("kap,pkj->apj", ranked, self._over_ties)
        means = moments / np.maximum(chances, 1e-300)[:, :, None]
        spread = (masses * (targets**2).sum(axis=2)).sum(axis=1) - (moments * means).sum(
            axis=(1, 2)
        )
        log_mass, unit = self.weighted(chances, atoms)
        table = self.payoff.loss.table(log_mass, means)
        assert isinstance(table, MeanTable)
        table.residual = spread * self.payoff.weights(atoms) / unit
        return table, unit

    def values_of(self, actions: Floats) -> Floats:
        return self._unsorted(super().values_of(actions))

    def reported(self, prior: Prior) -> Prior:
        return _in_every_order(prior) or prior

    def note_on(self, prior: Prior) -> str:
        is_short = (np.diff(prior.atoms) <= 1e-12).all() and _in_every_order(prior) is None
        note = "Each atom stands for all its orderings, which share its weight equally."
        return note if is_short else ""

    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        prior = _folded(prior)
        atoms, weights, space = prior.atoms, prior.weights, self.surveyed
        self._check(self.reported(prior).atoms, 4)
        table, unit = self.table(space.masses(atoms), space.nodes, atoms)
        value = unit * weights @ table.risks(table.actions(weights[None]))
        squares = (self.payoff.targets(atoms, space.nodes) ** 2).sum(axis=2).max(axis=1)
        error = 1e-10 * abs(value) + 1e-13 * unit * squares.max()
        error += weights @ self.payoff.rounding(atoms, space.nodes)
        return Bound(value - weights @ self.payoff.offsets(atoms) - error, self.method, error)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        """Sorted parameters are enough only for a rule that treats the cells alike."""
        table = self.tabled(rule)
        for values in table.values:
            ranked = values[self._first]
            if values.shape[1] > 1:
                ranked = np.take_along_axis(ranked, self._order[self._first], axis=1)
                ranked = np.einsum("pk,pkj->pj", ranked, self._over_ties)
            if not np.allclose(self._unsorted(ranked), values, 0, 1e-13 * abs(values).max()):
                return self._plain.upper_bound(table.to_rule(), prior, context)
        return super().upper_bound(rule, _folded(prior), context)

    def assess(self, *arguments: Any, **named: Any) -> Assessment:
        """A user's estimator need not treat the cells alike."""
        return self._plain.assess(*arguments, **named)

    def _check(self, atoms: Floats, rows: int) -> None:
        """At some atoms and rows of counts. A swap and a rotation generate every relabelling."""
        family, payoff, cells = self.family, self.payoff, self.domain.dim
        data = self.surveyed.nodes[:: math.ceil(self.surveyed.size / rows)]
        some = slice(None, None, 1 if family.batches else math.ceil(len(atoms) / 200))

        def parts(order: list[int]) -> list[Floats]:
            back, moved = np.argsort(order), atoms[:, order]
            targets = payoff.targets(moved, data[:, order])
            return [
                family.at(moved[some]).counts(family.statistics[0])[1][:, back],
                targets[:, :, back] if targets.shape[2] == cells else targets,
                payoff.weights(moved),
                payoff.offsets(moved),
            ]

        names = ("distribution", "target", "weight", "oracle's risk")
        usual = parts([*range(cells)])
        for order in ([1, 0, *range(2, cells)], [*range(1, cells), 0]):
            for name, before, after in zip(names, usual, parts(order), strict=True):
                if not np.allclose(before, after, 1e-9, 1e-12 * abs(before).max()):
                    raise InputError(f"the model is not symmetric: relabelling changes its {name}")

    def _unsorted(self, ranked: Floats) -> Floats:
        values = ranked[self._pattern]
        if values.shape[1] == 1:
            return values
        return np.take_along_axis(values, np.argsort(self._order, axis=1), axis=1)


def _with_corners_and_edges(simplex: Domain, count: int, rng: np.random.Generator) -> Floats:
    """Peaks favour them, since cells tie there, and a sample of the inside passes them by."""
    corners, (some, others) = np.eye(simplex.dim), np.triu_indices(simplex.dim, 1)
    along = np.linspace(0, 1, 2 + min(2000 // len(some), 23))[1:-1, None, None]
    edges = along * corners[some] + (1 - along) * corners[others]
    return np.concatenate([corners, edges.reshape(-1, simplex.dim), simplex.sample(count, rng)])


def _shares_of(points: Floats) -> Floats:
    """The inverse of `_sorted_point`, for points in any order."""
    drops = np.diff(np.sort(points), prepend=0)[:, ::-1]
    return np.asarray(drops * np.arange(1, points.shape[1] + 1))


def _sorted_point(shares: Floats) -> Floats:
    heights = shares / np.arange(1, shares.shape[1] + 1)
    return np.asarray(heights[:, ::-1].cumsum(axis=1)[:, ::-1].clip(0, 1))


def _folded(prior: Prior) -> Prior:
    """One sorted atom in place of all its orderings."""
    atoms, index = np.unique(-np.sort(-prior.atoms), return_inverse=True, axis=0)
    return Prior(atoms, np.bincount(index.ravel(), prior.weights).astype(float))


def _in_every_order(prior: Prior) -> Prior | None:
    """Each atom's distinct orderings, which share its weight. None if they are too many."""
    atoms, weights, room = [], [], _MOST_ORDERINGS
    for atom, weight in zip(prior.atoms, prior.weights, strict=True):
        values, repeats = np.unique(atom, return_counts=True)
        count = math.factorial(len(atom)) // math.prod(map(math.factorial, repeats))
        if (room := room - count) < 0:
            return None
        rows, left = np.zeros((1, 0)), repeats[None]
        for _ in atom:
            row, value = np.nonzero(left)
            rows = np.column_stack([rows[row], values[value]])
            left = left[row] - np.eye(len(values), dtype=int)[value]
        atoms.append(rows)
        weights.append(np.full(count, weight / count))
    return Prior(np.concatenate(atoms), np.concatenate(weights))


def _check_kind(model: Model, found: Survey, payoff: Payoff) -> None:
    space, cells = found.space, found.domain.dim
    if not (
        isinstance(found.domain, Simplex)
        and isinstance(space, Product)
        and [(s.kind, s.width) for s in space.family.statistics] == [(Kind.COUNTS, cells)]
        and model.loss == "squared"
        and not model.moments
    ):
        raise InputError(
            "symmetric needs a multinomial over a Simplex with outcomes few enough to list, "
            "squared loss, and no constraints or moments"
        )
    if len(payoff.headings) not in (1, cells):
        raise InputError("symmetric needs a target of one number, or of one for each cell")
