"""Minimax estimation of a normal mean, or of regression coefficients, that lie in a ball."""

from oracular import Component, Problem, hookimpl
from oracular_plugins.gaussian.regression.problem import Regression
from oracular_plugins.gaussian.sequence.problem import GaussianSequence

_REPRODUCTIONS = {
    "table-5.1": (
        "sequence.thesis:table_5_1",
        "The Gaussian sequence game in 10 to 30 dimensions.",
    ),
    "table-5.2": ("sequence.thesis:table_5_2", "The Gaussian sequence game in one dimension."),
    "table-5.3": ("sequence.thesis:table_5_3", "The loss on the first k coordinates."),
    "figure-5.1": (
        "sequence.thesis:figure_5_1",
        "The estimate of the first coordinate, as the others grow.",
    ),
    "table-5.4": (
        "regression.table_5_4:reproduce",
        "Minimax regression on a random design, beside OLS and ridge.",
    ),
}


@hookimpl
def oracular_problems() -> list[type[Problem]]:
    return [GaussianSequence, Regression]


@hookimpl
def oracular_components() -> list[Component]:
    return [
        Component("reproduction", name, f"{__name__}.{target}", summary)
        for name, (target, summary) in _REPRODUCTIONS.items()
    ]
