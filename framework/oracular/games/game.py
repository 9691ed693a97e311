"""What a plugin states about a game, so that the framework can solve it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.domains import Domain
from oracular.games.oracles import BayesOracle, MaxOracle
from oracular.games.restriction import RiskLimit
from oracular.games.simulator import Simulator
from oracular.games.strategies import Estimator, Prior, Rule, StandaloneRule
from oracular.games.tables.oracle import TableOracle, Tabulation

__all__ = ["Context", "Game"]


class Game(ABC):
    """A statistical decision problem as a game: nature picks a prior, and the statistician a rule.

    A game states its parameter set, offers what oracles need (`tabulation`, `simulator`), and
    certifies the strategies that a driver finds. No method changes what a later call returns.
    Parameters and risks are in the user's units.

    Attributes:
        domain: The parameter set, after any reduction by symmetry.
        parameter_names: A name for each coordinate of the domain, or one name for them all.
        risk_name: What the risk is, in words, such as "expected squared error".
        tolerance: The default relative gap. The default oracles must be able to reach it.
        slack: The default share of the worst case that `restricted_rule` may add.
        restricts_uncertified: Whether `restricted_rule` may be given the driver's working figure as
            `upper`. The driver's rule is then certified only if the restricted one is refused.
        unique_bayes_rule: Whether each prior has one Bayes rule. Ties between actions spoil that.
        suggestions: Values for the settings of drivers and oracles, by name, such as `Exchange`'s
            `resolution`. Each applies unless the user gave that setting.
    """

    domain: Domain
    parameter_names: tuple[str, ...]
    risk_name: str = "risk"
    tolerance: float = 1e-4
    slack: float = 0.0
    restricts_uncertified: bool = False
    unique_bayes_rule: bool = True
    suggestions: Mapping[str, Any] = MappingProxyType({})

    @abstractmethod
    def start(self, context: Context) -> Floats:
        """Return the (atoms, parameters) to begin with. A good cover of the domain saves rounds."""

    def tabulation(self, context: Context) -> Tabulation | None:
        """Return the game on nodes that suit the tolerance, or None if its data fit on none."""
        return None

    def simulator(self) -> Simulator | None:
        """Return what the neural oracle trains on, or None if it cannot serve this game."""
        return None

    def bayes_oracle(self, context: Context) -> BayesOracle:
        """Return the Bayes oracle to use unless the user names one. By default, the table's."""
        return TableOracle(self, context)

    @abstractmethod
    def max_oracle(self, context: Context) -> MaxOracle:
        """Return the max oracle to use unless the user names one."""

    @abstractmethod
    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        """Return a value that no rule's worst-case risk is below, or None if none is known."""

    @abstractmethod
    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        """Return a value that the rule's risk never exceeds. The prior shows where to look hardest.

        The rule is an oracle's reply, or what `standalone` made of one, perhaps in another release.
        """

    def standalone(self, rule: Rule) -> Rule:
        """Return an oracle's reply in the form to certify and save, if possible a `StandaloneRule`.

        A rule that is in that form already must be returned as it is.
        """
        return rule

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        """Return the rule as a function of data. Only a randomised rule draws from `rng`.

        Override this only for rules that `standalone` cannot make independent of the game.
        """
        if not isinstance(complete := self.standalone(rule), StandaloneRule):
            raise InputError(f"this game cannot apply a {type(rule).__name__}")
        return complete.estimator(rng)

    def restricted_rule(
        self, minimax: Rule, prior: Prior, lower: float | None, upper: float, context: Context
    ) -> Rule | None:
        """Return a rule that is better than `minimax` at typical values, or None if there is none.

        It replaces `minimax` only if its own upper bound is at most (1 + slack) times the larger of
        `upper` and (1 + tolerance) `lower`. This is not called if the user's slack is 0.

        Args:
            minimax: The best rule found, as `standalone` gave it.
            prior: The least favourable prior found, plus any multipliers from `never_worse`.
            lower: The certified lower bound on the minimax risk, if there is one.
            upper: The certified upper bound for `minimax`.
            context: The run's settings, in which `slack` is a number.
        """
        return None

    def check_wishes(self, context: Context) -> None:
        """Raise `InputError` at once if the game cannot serve `typical` or `never_worse_than`."""
        if context.typical is not None or context.never_worse_than is not None:
            raise InputError("typical and never_worse_than need a Model with a distribution")

    def never_worse(self, prior: Prior, context: Context) -> tuple[Rule, Prior, RiskLimit]:
        """Solve again among the rules that `context.never_worse_than` allows.

        It is given the least favourable prior over all rules. It returns the new rule, the new
        prior, and the multipliers that certify the new lower bound.
        """
        raise NotImplementedError

    def known_rules(self) -> list[Rule]:
        """Return rules known beforehand. One is the answer if the driver's rule is no better."""
        return []

    def is_worse_than(self, known: Rule, value: float, prior: Prior, context: Context) -> bool:
        """Return whether a quick look shows that a known rule's worst case is above `value`.

        That rule is then not certified. The prior shows where to look.
        """
        return False

    def reported(self, prior: Prior) -> Prior:
        """Return the driver's prior as users get it, if the game was played on a reduced form."""
        return prior

    def fingerprint(self) -> str:
        """Return text that tells a checkpoint whether this is the same game, if options cannot."""
        return ""
