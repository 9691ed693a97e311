"""Upgrades the random design's rules in result formats 1 and 2. Its constants must never change."""

import math

from oracular.games.strategies import BayesRule, Rule
from oracular_plugins.gaussian.regression.ridge import BestRidge, RandomDesign, RidgeRule
from oracular_plugins.gaussian.regression.sphere_rule import SphereRule
from oracular_plugins.gaussian.spheres import Contour


def random_design(rule: Rule, dim: int, samples: int, noise: float, radius: float) -> Rule:
    """Return the standalone form of a rule for regression on a random design."""
    ridge = BestRidge(RandomDesign(dim, samples, noise), radius)
    if not isinstance(rule, BayesRule):
        return ridge.rule
    spacing = math.sqrt(ridge.risk / dim) * min(max(dim**0.5 / 4, 0.5), 1.5)
    if ridge.gap < 0.005 or math.ceil(ridge.ratio / spacing) + 1 > 64:
        return RidgeRule.of(ridge.model, rule)
    return SphereRule.of(ridge.model, rule, Contour(14, 2.0, 1.3, 2.1, 25.0))
