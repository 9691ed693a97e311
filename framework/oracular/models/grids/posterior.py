"""Models with a likelihood but too many outcomes to sum over: the nodes are weighted draws."""

import attrs
import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.games.oracles import Objective
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import LEAST_WEIGHT, Equilibrium, FiniteProblem, Table, Tabulation, Term
from oracular.games.tables.tiled_table import TiledTable
from oracular.models.grids.draws import DataSource, WeightedDraws
from oracular.models.grids.tables import minimax_on, risk_on, table_of
from oracular.models.laws.laws import relative
from oracular.models.statement.losses import BregmanLoss
from oracular.models.statement.payoff import Payoff
from oracular.models.statement.rules import RowEstimator
from oracular.numerics.blocks import in_blocks

_NEGLIGIBLE = -40.0  # the log of a posterior probability that is lost in rounding


@attrs.frozen(eq=False)
class PosteriorRule(BayesRule):
    """Exact Bayes rules under a model's own likelihood, so applying one needs the model's code.

    Attributes:
        multipliers: The Lagrange multipliers of the model's limits on moments, if it has any.
    """

    family = "posterior"

    multipliers: Floats | None = None

    def on_rows(self, source: DataSource, payoff: Payoff, rng: np.random.Generator) -> RowEstimator:
        """Return the rule as a function of rows of `source`. Only a randomised rule uses `rng`."""
        likelihood = source.log_likelihood(self.atoms)
        log_weights = np.log(np.maximum(self.weights, LEAST_WEIGHT))

        def estimate(data: Floats) -> Floats:
            logs, weights = likelihood(slice(None), data), self.weights
            if self.randomised:
                # A prior of its own for each row amounts to flat weights on a tilted likelihood.
                logs += log_weights[rng.integers(len(weights), size=len(data))].T
            elif len(weights) == 1:
                logs += log_weights.T
            else:
                table, _ = table_of(payoff, self.atoms, relative(logs, axis=0), data)
                return payoff.loss.outward(table.actions(weights).mean)
            near, posterior = posteriors(logs)
            return bayes_actions(payoff, self.atoms[near], posterior, data)

        return lambda data: in_blocks(estimate, data, len(self.atoms) * source.cost)

    def risk_on(self, space: WeightedDraws, payoff: Payoff, rng: np.random.Generator) -> Objective:
        """Return the rule's payoff, as a weighted mean over the nodes of `space`."""
        values = self.on_rows(space.source, payoff, rng)(space.nodes)
        return risk_on(payoff, space, values[None], self.multipliers)


def posteriors(logs: Floats) -> tuple[Bools, Floats]:
    """Return which atoms have any posterior probability, and their (near, rows) posteriors.

    `logs` holds the (atoms, rows) logarithms of prior times likelihood, and is overwritten.
    """
    logs -= logs.max(axis=0).clip(-1e300)
    near = logs.max(axis=1) > _NEGLIGIBLE
    near |= not near.any()
    shares = relative(logs[near], axis=0)
    shares /= shares.sum(axis=0)
    return near, shares


def bayes_actions(payoff: Payoff, atoms: Floats, posterior: Floats, data: Floats) -> Floats:
    """Return the (rows, outputs) Bayes actions under (atoms, rows) posteriors."""
    if isinstance(payoff.loss, BregmanLoss) and not payoff.uses_data:  # the mean needs no table
        weights = np.maximum(payoff.weights(atoms), 1e-100)[:, None]
        means = posterior.T @ np.hstack([weights, weights * payoff.targets(atoms, data)[:, 0]])
        return np.asarray(means[:, 1:] / means[:, :1])
    table, _ = table_of(payoff, atoms, posterior, data)
    return payoff.loss.outward(table.actions(np.ones((1, len(atoms)))).mean)


class DrawTabulation(Tabulation):
    """What the table oracle sees of such a model: its tables on one fixed set of draws."""

    def __init__(self, space: WeightedDraws, payoff: Payoff) -> None:
        self._space, self._payoff = space, payoff

    def table(self, atoms: Floats) -> Table:
        return self.finite_problem(atoms).table

    def finite_problem(self, atoms: Floats) -> FiniteProblem:
        space, payoff = self._space, self._payoff
        if len(space.tiles) == 1 or payoff.loss.jumps or payoff.loss.kinked:
            return minimax_on(payoff, atoms, space)
        weights, tiles = payoff.weights(atoms), list[tuple[Ints, Table]]()
        unit = float(weights.max()) or 1
        factors = weights / unit / space.totals(atoms)
        for near, tile, masses in space.tiled_masses(atoms):
            with np.errstate(divide="ignore"):
                log_mass = np.log(masses * factors[near, None])
            targets = payoff.targets(atoms[near], space.nodes[tile])
            tiles.append((near, payoff.loss.table(log_mass, targets)))
        table, terms = TiledTable(len(atoms), tiles), [Term(offsets=payoff.offsets(atoms))]
        return FiniteProblem(table, len(atoms), terms, payoff.constraints(atoms), unit)

    def bayes_rule(self, prior: Prior) -> Rule:
        return PosteriorRule(prior.atoms, prior.weights[None])

    def optimal_rule(self, prior: Prior, found: Equilibrium) -> Rule:
        return PosteriorRule(prior.atoms, prior.weights[None], found.multipliers)

    def reply_risk(self, rule: Rule) -> Objective:
        assert isinstance(rule, PosteriorRule)
        return rule.risk_on(self._space, self._payoff, np.random.default_rng(0))
