"""A normal covariance matrix under Stein's loss, with limits on its eigenvalues."""

from oracular import Component, Problem, hookimpl
from oracular.reproductions import ROLE
from oracular_plugins.covariance.problem import Covariance


@hookimpl
def oracular_problems() -> list[type[Problem]]:
    return [Covariance]


@hookimpl
def oracular_components() -> list[Component]:
    path = f"{__name__}.reproductions"
    rules = [
        ("james-stein", "rules:JamesSteinRule", "A rescaled Cholesky factor."),
        ("stein", "stein:SteinRule", "Stein's shrinkage of the eigenvalues."),
        ("bayes", "fixed_scale:FixedScaleRule", "A Bayes rule for one or two variables."),
        ("ratio-bayes", "free_scale:FreeScaleRule", "The same for two, with a free scale."),
        ("tuned", "tuned:TunedRule", "The same, tuned to limits on the eigenvalues."),
        ("linear-inverse", "baselines:LinearInverseRule", "Ledoit and Wolf's nonlinear shrinkage."),
        ("network", "network:CovarianceNetwork", "A network on the sample's eigenvalues."),
    ]
    return [
        *(Component("rule", f"covariance-{a}", f"{__name__}.{b}", text) for a, b, text in rules),
        Component(ROLE, "table-5.5", f"{path}:table", "Worst cases of covariance estimators."),
        Component(ROLE, "figure-5.2", f"{path}:figure", "Their risks at random matrices."),
    ]
