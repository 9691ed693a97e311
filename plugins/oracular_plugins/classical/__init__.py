"""Classical decision problems, most of them a few lines over `oracular.Model`."""

from oracular import Component, Problem, hookimpl
from oracular_plugins.classical.combining.problem import Combining
from oracular_plugins.classical.comparisons import TwoProportions, TwoRates
from oracular_plugins.classical.counts import Binomial, MissingMass, MultinomialProblem, Poisson
from oracular_plugins.classical.prevalence import Prevalence
from oracular_plugins.classical.treatment import TreatmentChoice, TwoArms


@hookimpl
def oracular_problems() -> list[type[Problem]]:
    return [
        Binomial,
        MultinomialProblem,
        Poisson,
        TwoProportions,
        TwoRates,
        Prevalence,
        MissingMass,
        TreatmentChoice,
        TwoArms,
        Combining,
    ]


@hookimpl
def oracular_components() -> list[Component]:
    path = f"{__name__}.combining.rule:CombiningRule"
    return [Component("rule", "combining", path, "A posterior mean of the bias.")]
