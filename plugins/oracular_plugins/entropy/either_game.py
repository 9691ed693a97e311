"""The entropy game where partitions can be listed, but are so many that a rule on them is slow."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.listings import Listing
from oracular.games.oracles import BayesOracle, MaxOracle, Objective
from oracular.games.strategies import Prior, Rule
from oracular_plugins.entropy import additive
from oracular_plugins.entropy.additive_game import AdditiveGame
from oracular_plugins.entropy.game import Statistic
from oracular_plugins.entropy.partition_game import PartitionGame
from oracular_plugins.entropy.problem import Entropy

_FINEST_ADDITIVE = 0.01


class EitherGame(PartitionGame):
    """An additive rule reaches the default tolerance. A finer one needs a rule on partitions."""

    costly = True
    prior_note = f"{PartitionGame.prior_note} The lower bound may not come from this prior."

    def __init__(self, problem: Entropy) -> None:
        super().__init__(problem)
        self._additive, self._plays_additive = AdditiveGame(problem), False

    def bayes_oracle(self, context: Context) -> BayesOracle:
        if context.tolerance < _FINEST_ADDITIVE:
            return super().bayes_oracle(context)
        self._plays_additive = True
        return self._additive.bayes_oracle(context)

    def start(self, context: Context) -> Floats:
        return self._additive.start(context) if self._plays_additive else super().start(context)

    def max_oracle(self, context: Context) -> MaxOracle:
        if self._plays_additive:
            return self._additive.max_oracle(context)
        return super().max_oracle(context)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        bounds = [self._additive.lower_bound(prior, context)]
        if not self._plays_additive:
            bounds.append(super().lower_bound(prior, context))
        return max(bounds, key=lambda bound: bound.value)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if rule.family == additive.FAMILY:
            return self._additive.upper_bound(rule, prior, context)
        return super().upper_bound(rule, prior, context)

    def rule_risk(self, rule: Rule, context: Context) -> Objective:
        if rule.family == additive.FAMILY:
            return self._additive.rule_risk(rule, context)
        return super().rule_risk(rule, context)

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        if rule.family == additive.FAMILY:
            return self._additive.risk_curve(rule, context)
        return super().risk_curve(rule, context)

    def statistic(self, rule: Rule, rng: np.random.Generator) -> Statistic:
        if rule.family == additive.FAMILY:
            return self._additive.statistic(rule, rng)
        return super().statistic(rule, rng)

    def baselines(self, context: Context) -> dict[str, Bound]:
        return self._additive.baselines(context)
