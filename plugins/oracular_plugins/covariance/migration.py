"""Upgrades the covariance rules of result formats 1 and 2. Its constants must never change."""

import math

from oracular.games.neural.networks import NetworkRule
from oracular.games.strategies import BayesRule, Rule
from oracular_plugins.covariance.fixed_scale import FixedScaleRule
from oracular_plugins.covariance.free_scale import FreeScaleRule
from oracular_plugins.covariance.network import CovarianceNetwork, Features
from oracular_plugins.covariance.rules import JamesSteinRule
from oracular_plugins.covariance.statement import Statement


def migrated(rule: Rule, statement: Statement) -> Rule:
    """Return the typed rule that gives the same estimates."""
    sampling, free = statement.sampling, statement.scale_free
    span = math.log(min(statement.condition or math.inf, 1e6))
    middle, width = math.log(statement.top) - span / 2, span * math.sqrt(sampling.freedom / 2)
    if isinstance(rule, NetworkRule):
        reach = span if free else span / 2
        features = Features(None if free else middle, reach, math.exp(-reach) / 20)
        return CovarianceNetwork(sampling, features, rule)
    if isinstance(rule, BayesRule):
        angles = math.ceil(2.7 * math.sqrt(min(sampling.freedom, width * (width + 20)))) + 4
        if free:
            return FreeScaleRule(sampling, rule, angles)
        return FixedScaleRule(sampling, rule, middle)
    return JamesSteinRule(sampling) if rule.family == "james-stein" else rule
