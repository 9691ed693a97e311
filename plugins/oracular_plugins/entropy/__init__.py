"""The entropy of a distribution on finitely many symbols, from a small sample."""

from oracular import Component, Problem, hookimpl
from oracular.reproductions import ROLE
from oracular_plugins.entropy.problem import Entropy


@hookimpl
def oracular_problems() -> list[type[Problem]]:
    return [Entropy]


@hookimpl
def oracular_components() -> list[Component]:
    path = f"{__name__}.reproductions"
    return [
        Component("rule", "entropy-bayes", f"{__name__}.bayes:PartitionRule", "A posterior mean."),
        Component("rule", "entropy-additive", f"{__name__}.additive:AdditiveRule", "A sum."),
        Component("rule", "entropy-network", f"{__name__}.network:EntropyNetwork", "A network."),
        Component(ROLE, "table-5.6", f"{path}:table", "Worst cases of estimators of entropy."),
        Component(ROLE, "figure-5.3", f"{path}:figure", "Their risks at random distributions."),
    ]
