"""Models with a likelihood but too many outcomes to sum over: the nodes are weighted draws."""

import functools
from collections.abc import Callable

import attrs
import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.games.oracles import Objective
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import LEAST_WEIGHT, Equilibrium, FiniteProblem, Table, Tabulation, Term
from oracular.games.tables.tiled_table import TiledTable
from oracular.models.grids.draws import DataSource, WeightedDraws
from oracular.models.grids.soft_table import SoftTable, equalise_temperatures
from oracular.models.grids.tables import risk_on, table_of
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
        return risk_on_draws(payoff, space, values, self.multipliers)


def risk_on_draws(
    payoff: Payoff, space: WeightedDraws, values: Floats, multipliers: Floats | None = None
) -> Objective:
    """Return the payoff of a rule with these (nodes, outputs) values, summed tile by tile."""
    if payoff.uses_data or payoff.loss.separated(values[:1]):
        return risk_on(payoff, space, values[None], multipliers)

    def risks(atoms: Floats) -> Floats:
        targets, (losses, totals) = payoff.targets(atoms, atoms[:0]), np.zeros((2, len(atoms)))
        for near, tile, masses in space.tiled_masses(atoms):
            losses[near] += np.vecdot(masses, payoff.loss.each(values[tile], targets[near]))
            totals[near] += masses.sum(axis=1)
        return payoff.net(atoms, losses / totals.clip(1e-300), multipliers)

    return lambda atoms: in_blocks(risks, atoms, space.size / len(space.tiles))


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
    """What the table oracle sees of such a model: its tables on one fixed set of draws.

    `draws` gives those. It is first called in a driver's round, which a time limit can cut short.
    """

    def __init__(self, draws: Callable[[], WeightedDraws], payoff: Payoff) -> None:
        self._draws, self._payoff = draws, payoff

    def table(self, atoms: Floats) -> Table:
        return self.finite_problem(atoms).table

    def finite_problem(self, atoms: Floats) -> FiniteProblem:
        space, payoff, loss = self._draws(), self._payoff, self._payoff.loss
        table_on = functools.partial(SoftTable, loss=loss) if loss.jumps else loss.table
        weights, tiles = payoff.weights(atoms), list[tuple[Ints, Table]]()
        unit = float(weights.max()) or 1
        factors = weights / unit / space.totals(atoms)
        for near, tile, masses in space.tiled_masses(atoms):
            with np.errstate(divide="ignore"):
                log_mass = np.log(masses * factors[near, None])
            targets = payoff.targets(atoms[near], space.nodes[tile])
            tiles.append((near, table_on(log_mass, targets)))
        if soft := [each for _, each in tiles if isinstance(each, SoftTable)]:
            typical = np.array([weights[near].mean() / unit for near, _ in tiles])
            equalise_temperatures(soft, typical.clip(1e-50))
        table, terms = TiledTable(len(atoms), tiles), [Term(offsets=payoff.offsets(atoms))]
        return FiniteProblem(table, len(atoms), terms, payoff.constraints(atoms), unit)

    def bayes_rule(self, prior: Prior) -> Rule:
        return PosteriorRule(prior.atoms, prior.weights[None])

    def optimal_rule(self, prior: Prior, found: Equilibrium) -> Rule:
        return PosteriorRule(prior.atoms, prior.weights[None], found.multipliers)

    def reply_risk(self, rule: Rule) -> Objective:
        assert isinstance(rule, PosteriorRule)
        return rule.risk_on(self._draws(), self._payoff, np.random.default_rng(0))
