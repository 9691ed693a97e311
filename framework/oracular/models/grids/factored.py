"""Tables for a large product grid, in which no atom's law is ever written out in full."""

import functools

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain, Simplex
from oracular.games.strategies import Prior
from oracular.games.tables import Equilibrium, FiniteProblem, Term
from oracular.games.tables.factored_table import FactoredTable, Mixture
from oracular.models.grids.axes import CellGrid, GaussGrid
from oracular.models.grids.placement import MOST_NODES
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey, measured, survey
from oracular.models.laws.family import Family
from oracular.models.statement.losses import BregmanLoss
from oracular.models.statement.payoff import Payoff

_LEAST_MASS = 1e-150
_REWEIGHTINGS, _MOST_LIKELY = 40, 300
_SAFE_SHARE, _BOLD_SHARE = 0.3, 10.0  # of the mean risk, in multiples of the tolerance
_FEWEST_NODES, _MOST_NODES = 500, 4_000_000
_MOST_PARAMETERS = 4
_MOST_COST = 3e8  # multiplications for the risks on a grid, beyond which draws are cheaper


def factored_survey(family: Family, domain: Domain) -> Survey:
    """Survey a model that has a Bregman loss, and mark it `is_factored` if that suits its data."""
    is_simplex = isinstance(getattr(domain, "whole", domain), Simplex)
    if len(family.statistics) < 2 or not 1 < domain.dim <= _MOST_PARAMETERS or is_simplex:
        return survey(family, domain)
    space = (found := survey(family, domain, most_nodes=_MOST_NODES)).space
    if not isinstance(space, ProductGrid) or space.size < _FEWEST_NODES:
        return found
    pairs = zip(space.axes, family.statistics, strict=True)
    if all(each.has_cdf or not isinstance(axis, CellGrid) for axis, each in pairs):
        fitted = attrs.evolve(found if found.rulers else measured(found), is_factored=True)
        if space.size <= MOST_NODES or _is_affordable(fitted, space):
            return fitted
    return found if space.size <= MOST_NODES else survey(family, domain)


def _has_cells(space: ProductGrid) -> bool:
    return any(isinstance(axis, CellGrid) for axis in space.axes)


def _is_affordable(found: Survey, space: ProductGrid) -> bool:
    """A certificate doubles the nodes of each continuous statistic."""
    finer = 2 ** sum(isinstance(axis, GaussGrid) for axis in space.axes)
    grid = found.domain.project(found.grid(1, 2**15))
    return finer * space.size <= _MOST_NODES and space.laws(grid).cost <= _MOST_COST


class FactoredRows:
    """Tables whose last row is the mean risk under `prior`. They serve in place of `MeanRows`.

    Attributes:
        prior: A weight that covers the parameter set.
        shares: The weight of that one row.
    """

    def __init__(self, prior: Prior, payoff: Payoff, space: ProductGrid) -> None:
        assert isinstance(payoff.loss, BregmanLoss)
        self.prior, self.shares = prior, np.ones(1)
        self._payoff, self._loss, self._space = payoff, payoff.loss, space
        weights, target = prior.weights * payoff.weights(prior.atoms), self._target(prior.atoms)
        self._unit = float(weights.sum()) or 1.0
        weights = weights / self._unit
        moments = space.mixtures(prior.atoms, np.vstack([weights, weights * target.T]))
        moments += _LEAST_MASS * np.append(1, target.mean(axis=0))[:, None]
        constant = weights @ self._loss.divergence.potential(target).sum(axis=1)
        self._mixture = Mixture(moments, float(constant))

    def table(self, atoms: Floats) -> tuple[FactoredTable, float]:
        """Return the table of some atoms and then this row, and the factor on its risks."""
        table = FactoredTable(
            self._space.laws(atoms),
            self._payoff.weights(atoms) / self._unit,
            self._target(atoms),
            self._mixture,
            divergence=self._loss.divergence,
            scale=self._loss.spread**2,
            nodes_an_atom=4 if _has_cells(self._space) else 20,  # atoms lie far closer on cells
        )
        return table, self._unit

    def _target(self, atoms: Floats) -> Floats:
        return self._loss.inward(self._payoff.targets(atoms, atoms[:0])[:, 0])


class FactoredMinimax:
    """The minimax game of a factored model, to a tolerance.

    Its criterion is the worst case plus a small share of the mean risk over the whole set. That
    share settles the rule at data which no atom makes likely, so few atoms are needed.
    """

    def __init__(self, found: Survey, payoff: Payoff, space: ProductGrid, tolerance: float) -> None:
        self._survey, self._payoff, self._tolerance = found, payoff, tolerance
        self._rows = FactoredRows(Prior.uniform(self._inside(1.2, 2**15)), payoff, space)
        self._gapless: Prior | None = None
        if _has_cells(space):
            # Where a support moves, the least favourable prior has no gaps, and takes more atoms
            # than Newton's method can. So the mean is under a prior that is already close to it.
            self._gapless = near = self._reweighted(2.2, _REWEIGHTINGS // 2, 1)
            mixed = Prior(near.atoms, 0.9 * near.weights + 0.1 / len(near.atoms))
            self._rows = FactoredRows(mixed, payoff, space)

    def on(self, atoms: Floats) -> FiniteProblem:
        """Return the game on some (atoms, parameters)."""
        return _PenalisedMinimax(*self._rows.table(atoms), self._payoff, atoms, self._tolerance)

    @functools.cached_property
    def likely_atoms(self) -> Floats:
        """The points of a grid near which the least favourable prior should lie."""
        if near := self._gapless:  # a systematic sample keeps the prior's shape
            counts = np.floor(2 * _MOST_LIKELY * np.cumsum(near.weights))
            return np.asarray(near.atoms[np.diff(counts, prepend=0) > 0])
        near = self._reweighted(0.7, _REWEIGHTINGS, _BOLD_SHARE / _SAFE_SHARE)
        heaviest = np.argsort(-near.weights)[:_MOST_LIKELY]
        least = min(_BOLD_SHARE * self._tolerance, 0.1) / len(near.atoms)
        return np.asarray(near.atoms[heaviest[near.weights[heaviest] > least]])

    def _reweighted(self, density: float, steps: int, on_mean: float) -> Prior:
        """A prior on a grid, after some steps of multiplicative weights with momentum.

        A weight times the root of its risk over the mean cannot overshoot, by Cauchy and Schwarz.
        `on_mean` multiplies the safe share of the mean risk.
        """
        grid, share = self._inside(density, 2**14), _BOLD_SHARE * self._tolerance
        problem, offsets = self.on(grid), self._payoff.offsets(grid)
        logs, velocity = np.zeros((2, len(grid)))
        for step in range(steps):
            ahead = logs + step / (step + 3) * velocity
            weights = np.exp(np.maximum(ahead - ahead.max(), -50))
            weights /= weights.sum()
            beside = np.append(weights, on_mean)
            risks = problem.risks(problem.bayes_actions(beside[None]))[:-1]
            level = np.maximum(weights @ risks + offsets, _LEAST_MASS)
            ahead += 0.65 * np.log(((risks + offsets) / level).clip(0.1, 10))
            ahead = np.maximum(ahead - ahead.max(), np.log(share / 1000 / len(grid)))
            logs, velocity = ahead, (ahead - logs - weights @ (ahead - logs)).clip(-1, 1)
        return Prior(grid, weights)

    def _inside(self, density: float, most: int) -> Floats:
        """A grid within the constraints. A thin set may hold none of it, so it gets pilots too."""
        grid, pilots = self._survey.grid(density, most), self._survey.pilots
        allowed = self._survey.domain.allows(grid)
        return (
            grid if allowed.all() else np.vstack([grid[allowed], pilots[:: 1 + len(pilots) // 200]])
        )


class _PenalisedMinimax(FiniteProblem):
    """The worst case on some atoms, plus a share of the mean risk in the table's last row.

    The share raises the rule's risk under the prior above the prior's Bayes risk. That cost is at
    most the share itself, and usually a hundredth of it. So `solve` first tries a bolder share.
    """

    def __init__(
        self, table: FactoredTable, unit: float, payoff: Payoff, atoms: Floats, tolerance: float
    ) -> None:
        count, self._unit, self._tolerance = len(atoms), unit, tolerance
        worst = Term(slice(count), offsets=payoff.offsets(atoms))
        mean = Term(slice(count, None), weight=_SAFE_SHARE * tolerance)
        self._limits = payoff.constraints(atoms)
        super().__init__(table, count + 1, [worst, mean], self._limits, unit)

    def solve(self, start: Floats, tolerance: float) -> Equilibrium:
        share, plain = _BOLD_SHARE, self._with(0)
        for _ in range(4):
            found = self._with(share).solve(start, tolerance)
            start = found.weights[:-1]
            least = float(start @ plain.risks(plain.bayes_actions(start[None]))[:-1])
            cost = float(start @ plain.risks(found.actions)[:-1]) - least
            if cost <= (most := _SAFE_SHARE * self._tolerance * abs(least)):
                break
            share *= min(0.7 * most / cost, 0.3)
        return found

    def _with(self, share: float) -> FiniteProblem:
        worst, mean = self.terms
        terms = [worst, attrs.evolve(mean, weight=share * self._tolerance)]
        return FiniteProblem(self.table, self._size, terms, self._limits, self._unit)


def least_losses(prior: Prior, payoff: Payoff, space: ProductGrid) -> Floats:
    """Return each node's part of a prior's Bayes risk, (nodes,)."""
    loss = payoff.loss
    assert isinstance(loss, BregmanLoss)
    potential, atoms = loss.divergence.potential, prior.atoms
    target = loss.inward(payoff.targets(atoms, atoms[:0])[:, 0])
    columns = np.vstack([np.ones(len(atoms)), potential(target).sum(axis=1), target.T])
    sums = space.mixtures(atoms, prior.weights * payoff.weights(atoms) * columns)
    means = sums[2:] / np.maximum(sums[0], 1e-300)
    return np.asarray(loss.spread**2 * (sums[1] - sums[0] * potential(means).sum(axis=0)))
