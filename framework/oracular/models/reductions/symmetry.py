"""Multinomial models whose cells may be relabelled. Some minimax rule then treats them alike.

An atom stands for all its orderings, and the game on atoms needs only the sorted counts.
"""

import math

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.domains import Domain, Simplex
from oracular.games.strategies import Prior
from oracular.models.laws.adapters import DataType
from oracular.models.laws.family import Family
from oracular.models.laws.finite_model import FiniteModel
from oracular.models.reductions.reduction import Reduction
from oracular.models.statement.model import Model
from oracular.models.statement.parameter_sets import simplex_lattice
from oracular.models.statement.payoff import Payoff

_MOST_ORDERINGS = 20_000


class Symmetry(Reduction[FiniteModel, Floats]):
    """Merges all the rows of counts that are orderings of each other into one outcome.

    A rule is its (outcomes, outputs) values. On sorted counts, a vector target lists its cells in
    the order of their counts. Building this checks the user's claim of symmetry.

    Args:
        model: The statement.
        family: Its laws.
        payoff: Its loss.
        domain: Its parameter set.
        counts: Every possible row of counts, (outcomes, cells), or None if they are too many.
    """

    def __init__(
        self, model: Model, family: Family, payoff: Payoff, domain: Domain, counts: Floats | None
    ) -> None:
        cells = domain.dim
        if not (
            isinstance(domain, Simplex)
            and counts is not None
            and [(s.kind, s.width) for s in family.statistics] == [(DataType.COUNTS, cells)]
            and model.loss == "squared"
            and not model.moments
        ):
            raise InputError(
                "symmetric needs a multinomial over a Simplex with outcomes few enough to list, "
                "squared loss, and no constraints or moments"
            )
        if len(payoff.headings) not in (1, cells):
            raise InputError("symmetric needs a target of one number, or of one for each cell")
        self._family, self._payoff, self._counts = family, payoff, counts
        scattered = domain.sample(1000, np.random.default_rng(0))
        self.check(np.concatenate([scattered[:100], simplex_lattice(cells, 200, 100)]), 200)
        self.check(scattered[:8], len(counts))
        self.check(np.concatenate([scattered, simplex_lattice(cells, 2000, 2000)]), 4)
        self._order = np.argsort(-counts, axis=1, kind="stable")
        patterns, self._first, pattern = np.unique(
            -np.sort(-counts), return_index=True, return_inverse=True, axis=0
        )
        self._pattern = pattern.ravel()
        self._by_pattern = np.argsort(self._pattern, kind="stable")
        self._starts = np.searchsorted(self._pattern[self._by_pattern], np.arange(len(patterns)))
        ties = patterns[:, :, None] == patterns[:, None]
        self._over_ties = ties / ties.sum(axis=2, keepdims=True)

    @staticmethod
    def accepts(model: Model, family: Family) -> bool:
        return model.symmetric

    def apply(self, whole: FiniteModel) -> FiniteModel:
        def totals(values: Floats) -> Floats:
            return np.asarray(np.add.reduceat(values[:, self._by_pattern], self._starts, axis=1))

        masses, targets = whole.masses, whole.targets
        if targets.shape[2] == 1:
            moments = totals(masses * targets[:, :, 0])[:, :, None]
        else:
            node = np.arange(targets.shape[1])
            ranked = [totals(masses * targets[:, node, cells]) for cells in self._order.T]
            moments = np.einsum("kap,pkj->apj", ranked, self._over_ties)
        chances = totals(masses)
        means = moments / np.maximum(chances, 1e-300)[:, :, None]
        squares = (masses * (targets**2).sum(axis=2)).sum(axis=1)
        return FiniteModel(chances, means, squares - (moments * means).sum(axis=(1, 2)))

    def invert(self, rule: Floats) -> Floats:
        values = rule[self._pattern]
        if values.shape[1] == 1:
            return values
        return np.take_along_axis(values, np.argsort(self._order, axis=1), axis=1)

    def is_respected_by(self, values: Floats) -> bool:
        """Return whether a rule, as (outcomes, outputs) values, treats all the cells alike."""
        ranked = values[self._first]
        if values.shape[1] > 1:
            ranked = np.take_along_axis(ranked, self._order[self._first], axis=1)
            ranked = np.einsum("pk,pkj->pj", ranked, self._over_ties)
        return np.allclose(self.invert(ranked), values, 0, 1e-13 * abs(values).max())

    def check(self, atoms: Floats, rows: int) -> None:
        """Raise `InputError` unless the model is symmetric at `atoms` and about `rows` outcomes.

        One swap and one rotation are tried, since those two generate every relabelling.
        """
        family, payoff, cells = self._family, self._payoff, atoms.shape[1]
        data = self._counts[:: math.ceil(len(self._counts) / rows)]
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


def shares_of(points: Floats) -> Floats:
    """Return the inverse of `sorted_point`, for points in any order."""
    drops = np.diff(np.sort(points), prepend=0)[:, ::-1]
    return np.asarray(drops * np.arange(1, points.shape[1] + 1))


def sorted_point(shares: Floats) -> Floats:
    """Map rows of a simplex onto the falling probabilities, which form a simplex too."""
    heights = shares / np.arange(1, shares.shape[1] + 1)
    return np.asarray(heights[:, ::-1].cumsum(axis=1)[:, ::-1].clip(0, 1))


def folded(prior: Prior) -> Prior:
    """Return the prior with one sorted atom in place of all its orderings."""
    atoms, index = np.unique(-np.sort(-prior.atoms), return_inverse=True, axis=0)
    return Prior(atoms, np.bincount(index.ravel(), prior.weights).astype(float))


def in_every_order(prior: Prior) -> Prior | None:
    """Share each atom's weight among its orderings. Return None if those are too many."""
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
