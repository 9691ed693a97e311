"""One effect, estimated beside nuisances that are limited in size, with a bias-aware interval."""

from oracular import Component, Problem, hookimpl
from oracular_plugins.effects.problems import Coefficient, Discontinuity, EventStudy, LinearEffect


@hookimpl
def oracular_problems() -> list[type[Problem]]:
    return [LinearEffect, Coefficient, Discontinuity, EventStudy]


@hookimpl
def oracular_components() -> list[Component]:
    return [Component("rule", "effect-weights", f"{__name__}.rule:LinearRule", "A weighted sum.")]
