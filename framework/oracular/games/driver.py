"""What every driver of games has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar, runtime_checkable

import attrs
import numpy as np

from oracular.checkpoints import Stateful, once
from oracular.games.bounds import within
from oracular.games.game import Context, Game
from oracular.games.oracles import BayesOracle, MaxOracle
from oracular.games.strategies import Prior, Rule

T = TypeVar("T")

FEW_PARAMETERS = 2
"""Up to this many, a grid can cover the domain."""


@runtime_checkable
class Learner(Protocol):
    """An inexact oracle that trains: its replies are costly and alike, and their risks noisy."""

    def condensed(self, replies: Sequence[Rule]) -> Rule:
        """A rule that does about what the mean of some replies does, at the cost of one."""


@attrs.frozen(eq=False)
class Round:
    """The best strategies so far. `lower` and `upper` are working figures, not yet certified."""

    prior: Prior
    rule: Rule
    lower: float | None
    upper: float
    converged: bool = False
    alternatives: dict[str, Rule] = attrs.Factory(dict)  # other rules worth reporting, by name
    details: dict[str, float] = attrs.Factory(dict)

    def figures(self) -> dict[str, float]:
        known = {} if self.lower is None else {"lower": self.lower}
        return known | {"upper": self.upper} | self.details


def noted(work: Callable[[], T], kind: Any, rng: np.random.Generator, bayes: BayesOracle) -> T:
    """Calls the Bayes oracle through the checkpoint. One that learns must give its state."""
    return once(work, kind, rng, changes=bayes if isinstance(bayes, Stateful) else None)


class Settling:
    """Tells when play with an inexact oracle, which has no lower bound to go by, has settled."""

    def __init__(self, game: Game, target: float, bayes: BayesOracle) -> None:
        self._patience = game.idle_rounds
        noisy = isinstance(bayes, Learner)
        self._gain = min(target / 12, 0.01 if noisy else 0.001)
        self._close = 0.05 if noisy else 0.002
        self._upper, self._value, self._idle = math.inf, -math.inf, 0

    def after(self, upper: float, value: float) -> bool:
        """Takes a round's worst case and mean risk. While they are far apart, it waits longer."""
        step, close = self._gain * abs(upper), within(value, upper, self._close)
        self._idle += 1
        if upper < self._upper - step:
            self._upper, self._idle = upper, 0
        if value > self._value + 2 * step and not close:
            self._value, self._idle = value, 0
        return self._idle >= (3 if close else self._patience)


class Driver(ABC):
    """Solves a game by calling its two oracles. A registered driver is built with no arguments."""

    def finest_default(self, game: Game) -> float:
        """The game's default tolerance is loosened to this, if it is finer."""
        return 0.0

    @abstractmethod
    def rounds(
        self, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
    ) -> Iterator[Round]:
        """Better and better strategies, until no more can be gained.

        A round is `converged` once it meets the context's tolerance, less the game's share for
        the certificate. Asked for more after that, a driver aims higher.
        """
