"""Models with a likelihood but too many outcomes to sum over: the nodes are weighted draws."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.oracles import Objective
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import LEAST_WEIGHT, Equilibrium, FiniteProblem, Table, Tabulation
from oracular.models.grids.spaces import SampleSpace
from oracular.models.grids.tables import minimax_on, risk_on, table_of
from oracular.models.laws.family import Family
from oracular.models.statement.payoff import Payoff
from oracular.models.statement.rules import RowEstimator
from oracular.numerics.blocks import in_blocks


@attrs.frozen(eq=False)
class PosteriorRule(BayesRule):
    """Exact Bayes rules under a model's own likelihood, so applying one needs the model's code.

    Attributes:
        multipliers: The Lagrange multipliers of the model's limits on moments, if it has any.
    """

    family = "posterior"

    multipliers: Floats | None = None

    def on_rows(self, family: Family, payoff: Payoff, rng: np.random.Generator) -> RowEstimator:
        """Return the rule as a function of rows of data. Only a randomised rule uses `rng`."""
        laws = family.at(self.atoms)

        def estimate(data: Floats) -> Floats:
            likelihoods, weights = laws.relative_likelihood(data), self.weights
            if self.randomised:
                # A prior of its own for each row amounts to flat weights on a tilted likelihood.
                drawn = weights[rng.integers(len(weights), size=len(data))]
                likelihoods *= np.maximum(drawn.T, LEAST_WEIGHT)
                weights = np.ones((1, len(self.atoms)))
            table, _ = table_of(payoff, self.atoms, likelihoods, data)
            return payoff.loss.outward(table.actions(weights).mean)

        return lambda data: in_blocks(estimate, data, len(self.atoms) * family.likelihood_size)

    def risk_on(self, space: SampleSpace, payoff: Payoff, rng: np.random.Generator) -> Objective:
        """Return the rule's payoff, as a weighted mean over the nodes of `space`."""
        values = self.on_rows(space.family, payoff, rng)(space.nodes)
        return risk_on(payoff, space, values[None], self.multipliers)


class DrawTabulation(Tabulation):
    """What the table oracle sees of such a model: its tables on one fixed set of draws."""

    def __init__(self, space: SampleSpace, payoff: Payoff) -> None:
        self._space, self._payoff = space, payoff

    def table(self, atoms: Floats) -> Table:
        return self.finite_problem(atoms).table

    def finite_problem(self, atoms: Floats) -> FiniteProblem:
        return minimax_on(self._payoff, atoms, self._space)

    def bayes_rule(self, prior: Prior) -> Rule:
        return PosteriorRule(prior.atoms, prior.weights[None])

    def optimal_rule(self, prior: Prior, found: Equilibrium) -> Rule:
        return PosteriorRule(prior.atoms, prior.weights[None], found.multipliers)

    def reply_risk(self, rule: Rule) -> Objective:
        assert isinstance(rule, PosteriorRule)
        return rule.risk_on(self._space, self._payoff, np.random.default_rng(0))
