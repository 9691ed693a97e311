"""What a plugin states about a game, so that the framework can solve it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.domains import Domain
from oracular.games.oracles import BayesOracle, MaxOracle
from oracular.games.strategies import Prior, Rule

Estimator: TypeAlias = Callable[[ArrayLike], Floats]
"""Takes one observation, or many along the first axis, and gives an estimate for each."""


@attrs.frozen
class Context:
    """The terms of one run."""

    rng: np.random.Generator
    tolerance: float
    device: str = "cpu"
    effort: int = 1  # `verify` raises it, for finer quadrature, more draws and more starts


@attrs.frozen
class Finding:
    """Something more that a user should know about a rule: a JSON entry, and the same in words."""

    key: str
    value: Any
    text: str


class Game(ABC):
    """A game, reduced by its symmetries. Parameters and risks are in the user's units."""

    domain: Domain
    parameter_names: tuple[str, ...]
    risk_name: str = "risk"

    tolerance = 1e-4
    """The relative gap that a run aims at by default. It must be within reach."""

    inexact_tolerance = 0.05
    """The default is no finer than this with a Bayes oracle that is not exact."""

    idle_rounds = 8
    """With such an oracle, play ends after this many rounds that gain nothing."""

    certificate_share = 0.2
    """The part of the tolerance that drivers leave for the error of the final bounds."""

    resolution = 0.01
    """Atoms closer than this, in the domain's unit cube, are nearly alike to the statistician."""

    most_atoms = 2000
    """Past this many atoms, a driver drops the idlest, and adds only the highest peaks."""

    sheds_atoms = True
    """Whether a light atom beside a heavy one may go. A linear program would cycle without it."""

    perturbs_linearly = True
    """Whether `ftpl` uses the thesis's linear perturbation, where a grid covers the domain."""

    tidying_rounds = 1
    """How many rounds a driver may spend, past the tolerance, to report a cleaner prior.

    With none, the prior is reported as it was found.
    """

    most_tidied: float = math.inf
    """A prior with more clusters of atoms than this is past reading, and is not tidied."""

    prior_settles_rule = True
    """False where ties leave a prior many Bayes rules. Then a tidy prior keeps the earlier rule."""

    @abstractmethod
    def start(self, context: Context) -> Floats:
        """Atoms to begin with. The better they cover the domain, the fewer rounds are needed."""

    @abstractmethod
    def bayes_oracle(self, context: Context) -> BayesOracle:
        """The oracle used unless the user names another."""

    @abstractmethod
    def max_oracle(self, context: Context) -> MaxOracle:
        """The oracle used unless the user names another."""

    @abstractmethod
    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        """A value that no rule's worst case is below, or None if none is known."""

    @abstractmethod
    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        """A value that this rule's risk never exceeds. The prior shows where to look hardest."""

    @abstractmethod
    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        """The rule as a function of data. Only a randomised rule draws from `rng`."""

    def known_rules(self) -> list[Rule]:
        """Rules known beforehand. One is returned if the driver's rule turns out no better."""
        return []

    def reported(self, prior: Prior) -> Prior:
        """The driver's prior as users get it, if play was on a shorter form of it."""
        return prior

    def fingerprint(self) -> str:
        """For a checkpoint: tells apart two games that the problem's options do not."""
        return ""

    def baselines(self, context: Context) -> dict[str, Bound]:
        """The worst cases of the usual estimators, by name."""
        return {}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        """What else to report about the rule that was found."""
        return []
