"""The covariance game in one or two dimensions, where the mean over axes is a Bessel function."""

import math
from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch, mesh
from oracular.games.listings import ESTIMATE, Listing
from oracular.games.neural.interface import NetworkRule
from oracular.games.oracles import BayesOracle, MaxOracle, Objective
from oracular.games.strategies import Prior, Rule
from oracular.games.tables import Actions, MeanTable
from oracular.games.tables.divergences import Divergence
from oracular.games.tabulated import TableOracle, TabulatedGame
from oracular_plugins.covariance.base import JAMES_STEIN
from oracular_plugins.covariance.game import NetworkGame
from oracular_plugins.covariance.problem import Covariance
from oracular_plugins.covariance.scatter_grid import Likelihood, ScatterGrid

STEIN = Divergence(lambda a: -np.log(a), lambda a: -1 / a, lambda a: 1 / a**2)
"""Between precisions along one axis."""

_ATOMS_AT_ONCE = 128
_RANKS = ("larger", "smaller")
_DATA_AT_ONCE = 2048


class ExactGame(TabulatedGame, NetworkGame):
    """Nodes are the scatter matrix's eigenvalues, and actions the estimate's reciprocal ones.

    Both are measured from the middle of the limits. `fineness` refines the quadrature.
    """

    upper_bound = NetworkGame.upper_bound

    def __init__(self, problem: Covariance, fineness: int = 0) -> None:
        super().__init__(problem)
        if problem.resolvable <= 16 or self.dim == 1:
            self.tolerance = 1e-3
        else:
            self.tolerance, self.tidying_rounds = 1e-2, 0
        self.most_atoms, self.resolution = 600, min(0.15 / problem.resolvable, 0.1)
        self._fineness = fineness

    def start(self, context: Context) -> Floats:
        count = math.ceil(self.problem.resolvable / 1.6) + 2
        return np.unique(self.domain.from_unit(mesh(count, self.dim)), axis=0)

    def table(self, atoms: Floats) -> MeanTable:
        logs, targets = self._grid.laws(self._likelihood(atoms))
        volumes = targets[:, :, 0] * (targets[:, :, 1] if self.dim > 1 else 1)
        residual = np.einsum("an,an->a", np.exp(np.maximum(logs, -300)), np.log(volumes))
        residual += (atoms - self.domain.middle).sum(axis=1)
        return MeanTable(logs, targets, residual, divergence=STEIN)

    def risk(self, actions: Actions) -> Objective:
        tangent = STEIN.tangent(actions.mean) + (
            0 if actions.randomisation is None else actions.randomisation
        )
        weighted = self._grid.weighted(tangent)

        def risks(atoms: Floats) -> Floats:
            # A grid on the square meets every sorted spectrum twice.
            distinct, place = np.unique(atoms, axis=0, return_inverse=True)
            blocks = np.split(distinct, range(_ATOMS_AT_ONCE, len(distinct), _ATOMS_AT_ONCE))
            means = [self._grid.means(self._likelihood(block), weighted) for block in blocks]
            found = (distinct - self.domain.middle).sum(axis=1) - np.concatenate(means)
            return np.asarray(found[place.ravel()])

        return risks

    def network_risk(self, rule: Rule, context: Context) -> Objective:
        middle = math.exp(self.domain.middle)
        return self.risk(
            Actions(middle / self.eigenvalues(rule, middle * self._grid.scatter, context.rng))
        )

    def bayes_oracle(self, context: Context) -> BayesOracle:
        # Half the nodes give risks to about 1e-4, and the certificate has its own.
        is_rough = self.dim == 2 and context.tolerance >= 1e-3
        return TableOracle(self._refined(-1) if is_rough else self, context)

    def max_oracle(self, context: Context) -> MaxOracle:
        return GridSearch(context.effort * (9 + math.ceil(1.5 * self.problem.resolvable)), 6)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        rough, fine = (
            prior.weights @ game.rule_risk(Rule.bayes(prior), context)(prior.atoms)
            for game in (self._refined(context.effort), self._refined(context.effort + 1))
        )
        error = _error(rough, fine)
        return Bound(fine - error, Method.QUADRATURE, error)

    def worst_case(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        search = self.max_oracle(attrs.evolve(context, effort=context.effort + 1))
        risk, finer = (self._refined(context.effort + k).rule_risk(rule, context) for k in (0, 1))
        peaks = search.maximise(risk, self.domain, context.rng)
        rough, fine = peaks.values, finer(peaks.points)
        error = _error(rough, fine) + fine.max() * min(context.tolerance, 1e-3) / 50
        return Bound(fine.max() + error, Method.QUADRATURE, error, Maximum.SEARCHED)

    def eigenvalues(self, rule: Rule, scatter: Floats, rng: np.random.Generator) -> Floats:
        if isinstance(rule, NetworkRule):
            return super().eigenvalues(rule, scatter, rng)
        middle = math.exp(self.domain.middle)
        return middle / self._precisions(rule, scatter / middle, rng)

    def rule_risk(self, rule: Rule, context: Context) -> Objective:
        if isinstance(rule, NetworkRule):
            return self.network_risk(rule, context)
        blocks = self._grid.blocks(self._likelihood(rule.shared["atoms"]))
        weights = rule.members["weights"]
        parts = [
            MeanTable(*block, divergence=STEIN).actions(weights, rule.randomised)
            for block in blocks
        ]
        jitters = [each.randomisation for each in parts if each.randomisation is not None]
        means = np.concatenate([each.mean for each in parts])
        return self.risk(Actions(means, np.concatenate(jitters) if jitters else None))

    def rule_table(self, rule: Rule) -> Listing | None:
        if rule.family == JAMES_STEIN.family:
            return None
        ends = np.exp([self.domain.low[0] - 1.5, self.domain.high[0] + 1.5])
        largest = np.geomspace(ends[0], ends[1], 201)
        shares = np.array([1, 0.25 * (self.freedom > 1)])[: self.dim]
        scatter = self.freedom * largest[:, None] * shares
        found = self.eigenvalues(rule, scatter, np.random.default_rng(0))
        names = [ESTIMATE] if self.dim == 1 else [f"{ESTIMATE}, {each}" for each in _RANKS]
        return Listing.of(
            {"largest eigenvalue of the empirical matrix": largest},
            dict(zip(names, found.T, strict=True)),
            {"empirical": largest},
            quantity="eigenvalue of the estimate",
            note=f"The empirical matrix's other eigenvalue is {shares[-1]:g} times that."
            * (self.dim > 1),
            logarithmic=True,
        )

    @property
    def _grid(self) -> ScatterGrid:
        return ScatterGrid.of(self.problem, self._fineness)

    def _refined(self, fineness: int) -> Self:
        return type(self)(self.problem, fineness)

    def _precisions(self, rule: Rule, scatter: Floats, rng: np.random.Generator) -> Floats:
        weights, precisions = rule.members["weights"], []
        for block in np.split(scatter, range(_DATA_AT_ONCE, len(scatter), _DATA_AT_ONCE)):
            table = MeanTable(*self._posterior_terms(rule.shared["atoms"], block))
            if rule.randomised:
                chosen = weights[rng.integers(len(weights), size=len(block))]
                precisions.append(table.paired_means(chosen))
            else:
                precisions.append(table.actions(weights).mean)
        return np.concatenate(precisions)

    def _posterior_terms(self, atoms: Floats, scatter: Floats) -> tuple[Floats, Floats]:
        """The log likelihood, and the mean precision along each of the sample's axes."""
        return self._likelihood(atoms).at(scatter)

    def _likelihood(self, atoms: Floats) -> Likelihood:
        return Likelihood(np.exp(self.domain.middle - atoms), self.freedom)


def _error(rough: Floats | float, fine: Floats | float) -> float:
    return float(2 * np.max(np.abs(rough - fine)) + 1e-9 * np.max(fine))
