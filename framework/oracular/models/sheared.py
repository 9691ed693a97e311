"""A bivariate normal law, summed as two independent statistics: x₁, and x₂ − slope · x₁."""

from typing import Self

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.listings import Listing
from oracular.games.strategies import Estimator, Prior, Rule
from oracular.models.drawn import DrawnGame
from oracular.models.laws import sheared
from oracular.models.summed import SummedGame
from oracular.models.table_rule import TableRule, on_observations

SHEARED = "sheared table"


@attrs.frozen(eq=False)
class ShearedRule:
    """A table on the independent statistics, which takes the data as the user has them."""

    table: TableRule
    slope: float
    width = 2

    @classmethod
    def of(cls, rule: Rule) -> Self:
        return cls(TableRule.of(rule), float(rule.shared["slope"][0]))

    def to_rule(self) -> Rule:
        rule = self.table.to_rule()
        shared = rule.shared | {"slope": np.array([self.slope])}
        return attrs.evolve(rule, family=SHEARED, shared=shared)

    def estimator(self, rng: np.random.Generator) -> Estimator:
        def estimate(rows: Floats) -> Floats:
            return self.table.estimates(sheared(rows, self.slope), rng)

        return on_observations(estimate, self.width, self.table.values.shape[2], self.excludes)

    def excludes(self, rows: Floats) -> Bools:
        return self.table.excludes(sheared(rows, self.slope))

    def listing(self, headings: tuple[str, ...]) -> Listing:
        plain = self.table.listing(headings)
        return attrs.evolve(plain, rows=sheared(plain.rows, -self.slope))


class ShearedGame(SummedGame):
    @property
    def slope(self) -> float:
        assert self.family.slope is not None
        return self.family.slope

    def bayes_rule(self, prior: Prior, tolerance: float, **more: Floats) -> Rule:
        return super().bayes_rule(prior, tolerance, slope=np.array([self.slope]), **more)

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        if drawn := self._drawn(rule):
            return drawn.estimator(rule, rng)
        return self._sheared(rule).estimator(rng)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if drawn := self._drawn(rule):
            return drawn.upper_bound(rule, prior, context)
        return super().upper_bound(rule, prior, context)

    def standalone(self, rule: Rule) -> Rule:
        return rule if self._drawn(rule) else self._sheared(rule).to_rule()

    def rule_table(self, rule: Rule) -> Listing:
        return self._sheared(rule).listing(self.payoff.headings)

    def excludes(self, rows: Floats) -> Bools:
        return super().excludes(sheared(rows, self.slope))

    def _drawn(self, rule: Rule) -> DrawnGame | None:
        """A stored result may hold a posterior that was found on draws, and is to stay one."""
        is_drawn = rule.family == "bayes" and "slope" not in rule.shared
        return DrawnGame(self.model, self.survey, self.payoff) if is_drawn else None

    def tabled(self, rule: Rule) -> TableRule:
        if rule.family != SHEARED:
            return super().tabled(rule)
        stored = ShearedRule.of(rule)
        if not np.isclose(stored.slope, self.slope, 1e-12, 0):
            raise InputError("the rule was found for a model with another covariance")
        return stored.table

    def _sheared(self, rule: Rule) -> ShearedRule:
        return ShearedRule(self.with_range(rule), self.slope)
