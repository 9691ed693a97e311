"""Classical decision problems, each a few lines over `oracular.Model`."""

from oracular import Problem, hookimpl
from oracular_plugins.classical.combining import Combining
from oracular_plugins.classical.counts import Binomial, MissingMass, MultinomialProblem, Poisson
from oracular_plugins.classical.treatment import TreatmentChoice, TwoArms


@hookimpl
def oracular_problems() -> list[type[Problem]]:
    return [Binomial, MultinomialProblem, Poisson, MissingMass, TreatmentChoice, TwoArms, Combining]
