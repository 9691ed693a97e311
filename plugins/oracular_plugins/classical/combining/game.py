"""The game of combining two estimates: the least worst ratio to the oracle's risk, at any bias."""

import math
from collections.abc import Callable

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.combinators import Mapped
from oracular.games.domains import Box
from oracular.games.game import Context, Game
from oracular.games.grid_search import GridSearch
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import BayesRule, Prior, Rule, StandaloneRule
from oracular.games.tables import FiniteProblem, MeanTable, Tabulation, Term
from oracular.numerics.blocks import in_blocks
from oracular.numerics.chebyshev import Piecewise
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.classical.combining.oracle import ORACLE_ERROR, oracle_risk, symmetric_laws
from oracular_plugins.classical.combining.rule import CombiningRule, Difference

_FARTHEST_ATOM = 25.0
_SETTLED = 20.0  # this far past its last atom, a rule is the unbiased estimate to within 1e-15
_TAIL = 9.0
REACH_OF_FORMATS_1_AND_2 = 9.0  # their rules are tables, with a guarantee up to this bias only


class CombiningGame(Game):
    """An atom is a bias, in standard errors of the difference.

    Args:
        correlation: The size of the correlation between the unbiased estimate and the difference.
        difference: The estimates' units, if the rule is to take the estimates themselves.
    """

    domain = Box(-_FARTHEST_ATOM, _FARTHEST_ATOM)
    parameter_names = ("bias",)
    risk_name = "ratio of expected squared error to an oracle's, at a bias of any size"

    def __init__(self, correlation: float, difference: Difference | None) -> None:
        self.share, self.difference = correlation**2, difference
        self.suggestions = {
            "resolution": 0.002,
            "certificate_share": 0.6,
            "linear_perturbation": False,
        }

    def start(self, context: Context) -> Floats:
        return np.linspace(0, _FARTHEST_ATOM, 51)[:, None]

    def tabulation(self, context: Context) -> Tabulation:
        return _SymmetricTables(self, min(context.tolerance, 1e-3) / 30)

    def max_oracle(self, context: Context) -> MaxOracle:
        return Mapped(GridSearch(251), abs, Box(0, _FARTHEST_ATOM))

    def reported(self, prior: Prior) -> Prior:
        """The game is played on |bias|, so each atom is split between the two signs."""
        atoms, place = np.unique(np.append(prior.atoms, -prior.atoms) + 0.0, return_inverse=True)
        return Prior(atoms[:, None], np.bincount(place, np.tile(prior.weights, 2)) / 2)

    def standalone(self, rule: Rule) -> Rule:
        if type(rule) is not BayesRule:
            return rule
        weights = rule.weights * self.loss_weights(rule.atoms[:, 0])
        return CombiningRule(rule.atoms, weights, 1e-6, self.difference, randomised=rule.randomised)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        """The prior's Bayes risk, without the flat prior, which can only raise it."""

        def bayes_risk(fineness: int) -> float:
            table = self.table(abs(prior.atoms), *_nodes(0, _FARTHEST_ATOM, fineness))
            return float(prior.weights @ table.risks(table.actions(prior.weights[None])))

        rough, fine = bayes_risk(2 * context.effort), bayes_risk(4 * context.effort)
        error = 2 * abs(fine - rough) + ORACLE_ERROR * fine
        return Bound(fine - error, Method.QUADRATURE, error)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        rule = self.standalone(rule)
        if not isinstance(rule, CombiningRule):
            reach = REACH_OF_FORMATS_1_AND_2
            return self.worst_case(self.estimates(rule), -reach, reach, context)
        # The rule is odd. Past `reach` its risk is the unbiased estimate's, and the ratio falls.
        reach = float(abs(rule.atoms).max()) + _SETTLED
        return self.worst_case(self.estimates(rule), 0, reach, context)

    def loss_weights(self, biases: Floats) -> Floats:
        """Return the factor from squared error in the bias to the ratio, at each bias."""
        return self.share / (self.share * oracle_risk(abs(biases)) + 1 - self.share)

    def table(self, atoms: Floats, nodes: Floats, weights: Floats, flat: bool = False) -> MeanTable:
        """Return the table of some atoms on nodes of |t|, with `flat` a last row for that prior."""
        logs, means, unexplained = symmetric_laws(atoms, nodes, weights)
        factors = self.loss_weights(atoms[:, 0])
        logs, residual = (
            logs + np.log(factors)[:, None],
            factors * (unexplained + 1 / self.share - 1),
        )
        if flat:
            logs, means = np.vstack([logs, np.log(2 * weights)]), np.vstack([means, nodes])
            residual = np.append(residual, 0)
        return MeanTable(logs, means[:, :, None], residual)

    def estimates(self, rule: Rule) -> Callable[[Floats], Floats]:
        """Return a function from t to the (points, members) estimates that the rule draws among."""
        if not isinstance(rule, CombiningRule):
            assert isinstance(rule, StandaloneRule)
            return lambda t: rule.estimator(np.random.default_rng(0))(t.clip(-16, 16))[:, None]
        if rule.randomised:
            return lambda t: t[:, None] - rule.shrinkage(t)
        return lambda t: t[:, None] - rule.shrinkage(t).mean(axis=1, keepdims=True)

    def ratios(
        self, estimates: Callable[[Floats], Floats], reach: float, fineness: int = 1
    ) -> Objective:
        """Return the ratio to the oracle's risk, as a function of biases up to `reach` in size."""
        nodes, weights = _nodes(-reach - _TAIL, reach, fineness)
        each = estimates(nodes)
        means, variances = each.mean(axis=1), each.var(axis=1)

        def of_block(biases: Floats) -> Floats:
            densities = np.exp(-np.minimum((nodes - biases) ** 2, 600) / 2) / math.sqrt(2 * math.pi)
            risks = (densities * ((means - biases) ** 2 + variances)) @ weights
            return np.asarray(self.loss_weights(biases[:, 0]) * (risks + 1 / self.share - 1))

        return lambda biases: in_blocks(of_block, biases, len(nodes))

    def worst_case(
        self, estimates: Callable[[Floats], Floats], low: float, high: float, context: Context
    ) -> Bound:
        """Bound the ratio between two biases, by Chebyshev interpolation."""
        rough, fine = (self.ratios(estimates, high, k * context.effort) for k in (2, 4))
        breaks, allowed = np.union1d(panels(low, high, 1), [0]), context.tolerance / 100
        curve = Piecewise.resolving(lambda b: fine(b[:, None]), breaks, 12, allowed, 1)
        top, checked = curve.ceiling(allowed), curve.breaks[:, None]
        error = 2 * curve.tail + 2 * abs(fine(checked) - rough(checked)).max() + ORACLE_ERROR * top
        return Bound(top + error, Method.QUADRATURE, error, Maximum.BOUNDED)


class _SymmetricTables(Tabulation):
    """The game on |bias|, with a flat prior of density `flat` as a second term."""

    def __init__(self, game: CombiningGame, flat: float) -> None:
        self._game, self._flat, self._nodes = game, flat, _nodes(0, _FARTHEST_ATOM, 1)

    def table(self, atoms: Floats) -> MeanTable:
        return self._game.table(abs(atoms), *self._nodes, flat=True)

    def finite_problem(self, atoms: Floats) -> FiniteProblem:
        flat = Term(slice(-1, None), prior=np.ones(1), weight=self._flat)
        return FiniteProblem(self.table(atoms), len(atoms) + 1, [Term(slice(-1)), flat])

    def bayes_rule(self, prior: Prior) -> Rule:
        weights = prior.weights * self._game.loss_weights(prior.atoms[:, 0])
        return CombiningRule(prior.atoms, weights[None], self._flat, self._game.difference)

    def reply_risk(self, rule: Rule) -> Objective:
        return self._game.ratios(self._game.estimates(rule), _FARTHEST_ATOM)


def _nodes(low: float, largest_bias: float, fineness: int) -> tuple[Floats, Floats]:
    """Return nodes and weights for t. The pre-test estimator jumps at the breaks ±1.96."""
    breaks = np.union1d(panels(low, largest_bias + _TAIL, 1 / fineness), [max(low, -1.96), 1.96])
    return gauss_legendre(breaks, 8)
