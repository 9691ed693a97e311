"""The covariance game where limits on the eigenvalues are absent, or too wide to be of use."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from oracular import InputError
from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context, Game
from oracular.games.neural.ascent import GradientAscent
from oracular.games.oracles import BayesOracle, MaxOracle, Objective, Response
from oracular.games.strategies import Ensemble, Prior, Rule
from oracular_plugins.covariance import chains
from oracular_plugins.covariance.rules import RISK_NAME, JamesSteinRule, constant_risk
from oracular_plugins.covariance.statement import Statement
from oracular_plugins.covariance.stein import SLACK, SteinRule, smoothed


class ClosedFormGame(Game):
    """There is nothing to solve, since James and Stein's theorem gives the minimax risk.

    Args:
        statement: A problem whose scatter matrix has full rank.
        james_stein: Whether to answer with James–Stein, and not with Stein's rules.
    """

    risk_name = RISK_NAME

    def __init__(self, statement: Statement, james_stein: bool = False) -> None:
        self._statement, self.domain = statement, statement.spectra
        self.parameter_names = statement.spectra.names
        self.tolerance = 1e-6 if statement.unlimited else 0.1
        self.suggestions = {"linear_perturbation": False, "tidying_rounds": 0}
        sampling, self.slack = statement.sampling, 0.0 if james_stein else SLACK
        self._rule = JamesSteinRule(sampling) if james_stein else SteinRule(sampling)
        self._risk = constant_risk(sampling, sampling.divisors)

    def start(self, context: Context) -> Floats:
        return self.domain.high[None]

    def bayes_oracle(self, context: Context) -> BayesOracle:
        return _ConstantOracle(self._risk.value, self._statement.unlimited)

    def max_oracle(self, context: Context) -> MaxOracle:
        return GradientAscent(climbers=1, steps=0)  # a constant risk is highest everywhere

    def standalone(self, rule: Rule) -> Rule:
        return self._rule if isinstance(rule, _Reply) else rule

    def restricted_rule(
        self, minimax: Rule, prior: Prior, lower: float | None, upper: float, context: Context
    ) -> Rule | None:
        return smoothed(minimax, context)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        if not self._statement.unlimited:
            return chains.lower_bound(self._statement, None, context)
        note = "James and Stein's theorem: no one prior attains it"
        return attrs.evolve(self._risk, maximum=None, note=note)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if isinstance(rule := self.standalone(rule), JamesSteinRule | SteinRule):
            return rule.worst_case(context)
        raise InputError(f"this game has no rule of the family {rule.family!r}")


@attrs.frozen(eq=False)
class _Reply(Ensemble):
    """Stands for the game's one rule, in a form that the `ftpl` driver can average."""

    family = "covariance-closed-form"

    @classmethod
    def pooled(cls, rules: Sequence[Self]) -> Self:
        return rules[0]


class _ConstantOracle(BayesOracle):
    """Answers every prior with one rule of constant risk, which is `exact` if it is minimax."""

    def __init__(self, risk: float, exact: bool) -> None:
        self._risk, self.exact = risk, exact

    def respond(self, prior: Prior) -> Response:
        return Response(prior, _Reply(), np.full(len(prior.atoms), self._risk))

    def risk(self, rule: Rule) -> Objective:
        return lambda atoms: np.full(len(atoms), self._risk)
