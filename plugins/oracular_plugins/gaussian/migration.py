"""Upgrades the rules in result formats 1 and 2, which only the game that wrote them could read.

The choice of game and its constants are written out here as release 0.2 had them. Never tune them.
"""

import math

import numpy as np

from oracular.games.strategies import BayesRule, Rule
from oracular_plugins.gaussian.ellipsoid.group_rule import GroupRule
from oracular_plugins.gaussian.ellipsoid.groups import nonlinear_sizes
from oracular_plugins.gaussian.ellipsoid.linear import PinskerRule
from oracular_plugins.gaussian.ellipsoid.rule import AnyModel, WhitenedRule, as_equal_noise
from oracular_plugins.gaussian.radial.shrinkage import RadialShrinkage


def unequal_noise(rule: Rule, model: AnyModel, radius: float) -> Rule:
    """Return the standalone form of a rule for unequal errors or for a given design."""
    units, variances = as_equal_noise(model), model.variances
    if not isinstance(rule, BayesRule):
        steps = min(1000, 1 + int(2e9 / units.dim**3))
        return PinskerRule(
            model, radius, steps, radius * np.median(variances) ** 0.5 / variances.sum()
        )
    largest_ratio = math.sqrt(500 * (500 + 2 * math.sqrt(units.dim)))
    if 1e-12 <= radius / units.noise <= largest_ratio and units.stretch < 1.01:
        return WhitenedRule(model, RadialShrinkage.of(rule, units.dim, units.noise))
    sizes = nonlinear_sizes(model.deviations / radius, 4, 1.5, 1 / 25, 1 / 4)
    return GroupRule(model, radius, sizes, rule)
