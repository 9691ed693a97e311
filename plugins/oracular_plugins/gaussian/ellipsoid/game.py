"""The game with unequal noise."""

import itertools
import math

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.domains import Ball
from oracular.games.game import Context, Game
from oracular.games.oracles import MaxOracle
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import Tabulation
from oracular_plugins.gaussian import limits
from oracular_plugins.gaussian.ellipsoid.budget import BudgetSearch
from oracular_plugins.gaussian.ellipsoid.group_rule import GroupRule, GroupTable
from oracular_plugins.gaussian.ellipsoid.groups import nonlinear_sizes
from oracular_plugins.gaussian.ellipsoid.linear import PinskerRule
from oracular_plugins.gaussian.ellipsoid.lower_bounds import lower_bound
from oracular_plugins.gaussian.ellipsoid.relaxed import relaxed
from oracular_plugins.gaussian.ellipsoid.rule import (
    AnyModel,
    AxisRule,
    WhitenedRule,
    as_equal_noise,
)
from oracular_plugins.gaussian.radial.game import RadialGame
from oracular_plugins.gaussian.rules import BallRule, made_for

_NEARLY_EQUAL = 1.01
# The arguments of `nonlinear_sizes`.
_MOST_CURVED, _WIDEST_GROUP, _LEAST_NOISE, _LEAST_SHARE = 4, 1.5, 1 / 25, 1 / 4


def game_of(model: AnyModel, radius: float, risk_name: str) -> Game:
    """Return the game with the tightest bounds for ‖θ‖ ≤ `radius`. It knows Pinsker's rule."""
    units, pinsker = as_equal_noise(model), PinskerRule.of(model, radius)
    in_range = limits.SMALLEST_RATIO <= radius / units.noise <= limits.largest_ratio(units.dim)
    if in_range and units.stretch < _NEARLY_EQUAL:
        return RadialGame(model, WhitenedRule, units, radius, risk_name, [pinsker])
    return GroupGame(pinsker, risk_name)


class GroupGame(Game):
    """The drivers find the minimax rule among those that shrink each group by its own factor.

    Its risk is bounded over the whole ball. Their prior is least favourable for those rules only,
    so the lower bound comes from another prior, whose Bayes risk is taken over all rules.

    Args:
        pinsker: The minimax linear rule, which holds the model and the radius. It is returned in
            place of the driver's rule if it is better.
        risk_name: What the risk is, in words.
    """

    tolerance, slack = 0.15, 0.01

    def __init__(self, pinsker: PinskerRule, risk_name: str) -> None:
        self._pinsker, self.risk_name = pinsker, risk_name
        self._model, self._radius = model, radius = pinsker.model, pinsker.radius
        self._sizes = nonlinear_sizes(
            model.deviations / radius, _MOST_CURVED, _WIDEST_GROUP, _LEAST_NOISE, _LEAST_SHARE
        )
        self._table = GroupTable(model, radius, self._sizes)
        extremes = np.concatenate([group.extremes for group in self._table.groups]) * radius
        self.parameter_names = tuple(f"length at noise {each:.4g}" for each in extremes)
        self.domain = Ball(np.zeros(len(extremes)), radius, positive=True)
        # Most of the gap lies between the two priors, where no driver can close it.
        self.suggestions = {"certificate_share": 0.97, "most_atoms": 240, "resolution": 0.02}

    def start(self, context: Context) -> Floats:
        """Each axis in turn takes more and more of the ball, and Pinsker's prior has the rest."""
        groups = self._table.groups
        shares = np.concatenate(
            [np.full(len(g.extremes), g.total / len(g.extremes)) for g in groups]
        )
        shares /= shares.sum()
        atoms = [np.sqrt(shares), np.zeros(len(shares))]
        for group, place in zip(groups, self._table.places, strict=True):
            rest = shares.copy()
            rest[place] = 0
            count = 2 if group.nodes == 1 else 3 + math.ceil(1 / group.extremes[-1])
            for axis, length in itertools.product(range(place.start, place.stop), range(count)):
                taken = (length / (count - 1)) ** 2
                squares = rest * min((1 - taken) / max(rest.sum(), 1e-300), 1.5)
                squares[axis] = taken
                atoms.append(np.sqrt(squares))
        return self.domain.project(self._radius * np.unique(atoms, axis=0))

    def tabulation(self, context: Context) -> Tabulation:
        return self._table

    def max_oracle(self, context: Context) -> MaxOracle:
        return BudgetSearch()

    def known_rules(self) -> list[Rule]:
        return [self._pinsker]

    def standalone(self, rule: Rule) -> BallRule:
        if isinstance(rule, BayesRule):
            return GroupRule(self._model, self._radius, self._sizes, rule)
        return made_for(self._model, rule)

    def restricted_rule(
        self, minimax: Rule, prior: Prior, lower: float | None, upper: float, context: Context
    ) -> Rule | None:
        assert isinstance(minimax, AxisRule) and context.slack is not None
        return relaxed(minimax, self._radius, upper, context.slack)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        return lower_bound(self._pinsker, context)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return self.standalone(rule).worst_case(self._radius, context)
