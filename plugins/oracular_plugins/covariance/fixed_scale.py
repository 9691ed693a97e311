"""Exact posteriors for one or two variables, whose eigenvalues lie between two stated limits."""

import math

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.grid_search import GridSearch, mesh
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import BayesRule
from oracular.games.tables import Actions, MeanTable
from oracular.numerics.blocks import in_blocks
from oracular_plugins.covariance.posterior import STEIN, PosteriorPrecisionRule, ScatterTabulation
from oracular_plugins.covariance.scatter_grid import EigenvalueDensity, ScatterGrid
from oracular_plugins.covariance.statement import Statement


@attrs.frozen(eq=False)
class FixedScaleRule(PosteriorPrecisionRule):
    """A Bayes rule in the data's own units. `middle` is the logarithm of a typical eigenvalue."""

    family = "covariance-bayes"

    middle: float

    def level(self, scatter: Floats) -> float:
        return math.exp(self.middle)

    def terms(self, scatter: Floats) -> tuple[Floats, Floats]:
        return EigenvalueDensity(np.exp(self.middle - self.priors.atoms), self.sampling.freedom).at(
            scatter
        )


class FixedScaleTabulation(ScatterTabulation):
    """The game on a `ScatterGrid`. Each step of `fineness` adds two nodes to each panel."""

    def __init__(self, statement: Statement, fineness: int) -> None:
        self._statement, self._middle = statement, statement.spectra.middle
        self._grid, self.unit = ScatterGrid.of(statement, fineness), math.exp(self._middle)
        self.nodes = self._grid.scatter

    def start(self) -> Floats:
        spectra, count = self._statement.spectra, math.ceil(self._statement.width / 1.6) + 2
        return np.unique(spectra.from_unit(mesh(count, spectra.dim)), axis=0)

    def search(self, effort: int) -> MaxOracle:
        return GridSearch(effort * (9 + math.ceil(1.5 * self._statement.width)), 6)

    def standalone(self, bayes: BayesRule) -> PosteriorPrecisionRule:
        return FixedScaleRule(self._statement.sampling, bayes, self._middle)

    def table(self, atoms: Floats) -> MeanTable:
        logs, targets = self._grid.laws(self._likelihood(atoms))
        volumes = targets[:, :, 0] * (targets[:, :, 1] if atoms.shape[1] > 1 else 1)
        residual = np.einsum("an,an->a", np.exp(np.maximum(logs, -300)), np.log(volumes))
        residual += (atoms - self._middle).sum(axis=1)
        return MeanTable(logs, targets, residual, divergence=STEIN)

    def risk(self, actions: Actions) -> Objective:
        randomisation = 0 if actions.randomisation is None else actions.randomisation
        weighted = self._grid.weighted(STEIN.tangent(actions.mean) + randomisation)

        def means(atoms: Floats) -> Floats:
            return self._grid.means(self._likelihood(atoms), weighted)

        def risks(atoms: Floats) -> Floats:
            # A grid on the square meets every sorted spectrum twice.
            distinct, place = np.unique(atoms, axis=0, return_inverse=True)
            found = (distinct - self._middle).sum(axis=1)
            found -= in_blocks(means, distinct, 16 * weighted[0].size)
            return np.asarray(found[place.ravel()])

        return risks

    def bayes_risk(self, rule: BayesRule) -> Objective:
        parts = [
            MeanTable(*block, divergence=STEIN).actions(rule.weights, rule.randomised)
            for block in self._grid.blocks(self._likelihood(rule.atoms))
        ]
        jitters = [each.randomisation for each in parts if each.randomisation is not None]
        means = np.concatenate([each.mean for each in parts])
        return self.risk(Actions(means, np.concatenate(jitters) if jitters else None))

    def _likelihood(self, atoms: Floats) -> EigenvalueDensity:
        return EigenvalueDensity(np.exp(self._middle - atoms), self._statement.sampling.freedom)
