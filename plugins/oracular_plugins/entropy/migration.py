"""Upgrades the entropy rules of result formats 1 and 2. Its constants must never change."""

import numpy as np

from oracular.games.neural.networks import NetworkRule
from oracular.games.strategies import ArrayRule, BayesRule, Rule
from oracular_plugins.entropy.additive import AdditiveRule
from oracular_plugins.entropy.bayes import Background, PartitionRule
from oracular_plugins.entropy.network import EntropyNetwork
from oracular_plugins.entropy.profiles import SymbolDraws


def migrated(rule: Rule, sampling: SymbolDraws) -> Rule:
    """Return the typed rule that gives the same estimates."""
    if isinstance(rule, NetworkRule):
        return EntropyNetwork(sampling, rule)
    assert isinstance(rule, ArrayRule | BayesRule)
    shared, members = rule.shared, rule.members
    if rule.family == "additive":
        if "terms" in members:
            return AdditiveRule(sampling, shared["knots"], members["terms"])
        # Format 1 had no b.
        return AdditiveRule(sampling, shared["knots"], members["corrections"][:, None] * [[1], [0]])
    sizes = np.unique(np.rint(np.geomspace(2, sampling.symbols, 8)))
    mixture = np.array([(size, total / size) for size in sizes for total in np.geomspace(1, 64, 7)])
    background = Background(mixture, float(shared.get("background weight", 0)))
    return PartitionRule(
        shared["atoms"], members["weights"], sampling, background, randomised=rule.randomised
    )
