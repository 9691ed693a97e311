"""Minimax estimation of a normal mean, or of regression coefficients, that lie in a ball."""

from oracular import Component, Problem, hookimpl
from oracular_plugins.gaussian.regression.problem import Regression
from oracular_plugins.gaussian.sequence.problem import GaussianSequence

_REPRODUCTIONS = [
    ("table-5.1", "sequence.thesis:table_5_1", "Normal means in 10 to 30 dimensions."),
    ("table-5.2", "sequence.thesis:table_5_2", "A normal mean in one dimension."),
    ("table-5.3", "sequence.thesis:table_5_3", "The loss on the first k coordinates."),
    ("figure-5.1", "sequence.thesis:figure_5_1", "The estimate of the first coordinate."),
    ("table-5.4", "regression.table_5_4:reproduce", "Minimax regression, beside OLS and ridge."),
]
_RULES = [
    ("gaussian-radial", "sequence.rule:RadialRule", "Shrinks normal means towards a centre."),
    ("gaussian-whitened", "ellipsoid.rule:WhitenedRule", "The same, for nearly equal errors."),
    ("gaussian-groups", "ellipsoid.group_rule:GroupRule", "Shrinks each group of similar errors."),
    ("gaussian-pinsker", "ellipsoid.linear:PinskerRule", "The minimax linear rule in a ball."),
    ("gaussian-relaxed", "ellipsoid.relaxed:RelaxedRule", "Shrinks precise estimates less."),
    ("random-design-ridge", "regression.ridge:RidgeRule", "Ridge regression."),
    ("random-design-spheres", "regression.sphere_rule:SphereRule", "A posterior mean on spheres."),
]


@hookimpl
def oracular_problems() -> list[type[Problem]]:
    return [GaussianSequence, Regression]


@hookimpl
def oracular_components() -> list[Component]:
    return [
        Component(role, name, f"{__name__}.{target}", summary)
        for role, offered in (("reproduction", _REPRODUCTIONS), ("rule", _RULES))
        for name, target, summary in offered
    ]
