"""What the exact solutions for one or two variables share, with a fixed scale or a free one."""

from abc import abstractmethod

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import BayesRule
from oracular.games.tables import MeanTable, Tabulation
from oracular.games.tables.divergences import Divergence
from oracular.numerics.blocks import in_blocks
from oracular_plugins.covariance.rules import SpectralRule

STEIN = Divergence(lambda a: -np.log(a), lambda a: -1 / a, lambda a: 1 / a**2)
"""Stein's loss along one axis, as a divergence between two precisions."""


@attrs.frozen(eq=False)
class PosteriorPrecisionRule(SpectralRule):
    """The inverse of the posterior mean of Σ⁻¹, under priors on spectra with uniformly random axes.

    Attributes:
        priors: One prior or several. Their atoms are log eigenvalues.
    """

    priors: BayesRule

    @abstractmethod
    def level(self, scatter: Floats) -> Floats | float:
        """Return the unit in which `terms` measures eigenvalues: a number, or (data sets, 1)."""

    @abstractmethod
    def terms(self, scatter: Floats) -> tuple[Floats, Floats]:
        """Return (atoms, data sets) log likelihoods, and the mean precision along each axis."""

    def eigenvalues(self, scatter: Floats, rng: np.random.Generator) -> Floats:
        weights, level = self.priors.weights, self.level(scatter)

        def precisions(block: Floats) -> Floats:
            table = MeanTable(*self.terms(block))
            if self.priors.randomised:
                return table.paired_means(weights[rng.integers(len(weights), size=len(block))])
            return table.actions(weights).mean

        return np.asarray(level / in_blocks(precisions, scatter / level, 8 * weights.shape[1]))


class ScatterTabulation(Tabulation):
    """Nodes are the scatter matrix's eigenvalues, and actions the reciprocals of the estimate's.

    Attributes:
        nodes: Those eigenvalues, (nodes, dim), the largest first, in multiples of `unit`.
        unit: A variance, in the data's units squared.
    """

    nodes: Floats
    unit: float = 1.0

    @abstractmethod
    def start(self) -> Floats:
        """Return the (atoms, dim) spectra to begin with."""

    @abstractmethod
    def search(self, effort: int) -> MaxOracle:
        """Return a search on a grid that is `effort` times as fine as the risk needs."""

    @abstractmethod
    def standalone(self, bayes: BayesRule) -> PosteriorPrecisionRule:
        """Return the rule that applies these priors to data."""

    def bayes_risk(self, rule: BayesRule) -> Objective:
        """Return what `reply_risk` does, but sparing memory: a certificate has very many nodes."""
        return self.reply_risk(rule)
