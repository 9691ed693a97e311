"""Upgrades the rules of result formats 1 and 2, which were arrays by name, to typed rules."""

from oracular.games.neural.networks import NetworkRule
from oracular.games.problem import GameProblem
from oracular.games.simulator import Kind
from oracular.games.strategies import ArrayRule, BayesRule, Rule


def migrated(rule: Rule, problem: GameProblem) -> Rule:
    """Return a rule from a file as its problem would save it now. A typed rule is left alone."""
    if not isinstance(rule, ArrayRule):
        return rule
    shared, members, randomised = rule.shared, rule.members, rule.randomised
    if rule.family == "bayes" and list(shared) == ["atoms"]:
        rule = BayesRule(shared["atoms"], members["weights"], randomised=randomised)
    elif rule.family in set(Kind):
        scales = {name: array for name, array in shared.items() if name != "limits"}
        rule = NetworkRule(
            Kind(rule.family), shared["limits"], scales, members, randomised=randomised
        )
    return problem.migrated(rule)
