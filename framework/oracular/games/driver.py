"""What every driver of games has in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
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
class TrainedOracle(Protocol):
    """An inexact oracle that trains: its replies are costly and alike, and their risks noisy."""

    def condensed(self, replies: Rule) -> Rule:
        """Return a rule that does about what some pooled replies do, at the cost of one."""


@attrs.frozen(eq=False)
class Round:
    """A driver's best strategies so far.

    Attributes:
        prior: Nature's strategy.
        rule: The statistician's.
        lower: The prior's Bayes risk as the oracle computed it, or None for an inexact oracle.
        upper: The highest risk of the rule that the search found. Neither figure is certified.
        converged: Whether those figures meet the tolerance.
        alternatives: Other rules worth reporting, by name.
        details: More figures for the trace, by name.
    """

    prior: Prior
    rule: Rule
    lower: float | None
    upper: float
    converged: bool = False
    alternatives: dict[str, Rule] = attrs.Factory(dict)
    details: dict[str, float] = attrs.Factory(dict)

    def figures(self) -> dict[str, float]:
        """Return the numbers that show progress, by name."""
        known = {} if self.lower is None else {"lower": self.lower}
        return known | {"upper": self.upper} | self.details


class Driver(ABC):
    """Solves a game by calling its two oracles. A registered driver is built with no arguments."""

    def finest_default(self, game: Game) -> float:
        """Return the finest tolerance that this driver aims at unless the user asks for finer."""
        return 0.0

    @abstractmethod
    def rounds(
        self, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
    ) -> Iterator[Round]:
        """Yield better and better strategies, until no more can be gained.

        A round is `converged` once it meets the context's tolerance, with some room left for the
        error of the certificate. If it is asked for more after that, a driver aims higher.
        """


def tunable(default: T) -> T:
    """Declare a field of a driver for which a game may suggest a value. See `tuned`."""
    field: T = attrs.field(default=None, kw_only=True, metadata={"default": default})
    return field


def tuned(driver: T, game: Game) -> T:
    """Return a copy of an attrs driver with all its `tunable` fields filled in.

    Each takes the user's value, or else the game's suggestion of that name, or else its default.
    """
    unset = {
        field.name: game.suggestions.get(field.name, field.metadata["default"])
        for field in attrs.fields(type(driver))  # type: ignore[arg-type]
        if "default" in field.metadata and getattr(driver, field.name) is None
    }
    return attrs.evolve(driver, **unset)  # type: ignore[misc]


def checkpointed(
    work: Callable[[], T], kind: Any, rng: np.random.Generator, bayes: BayesOracle
) -> T:
    """Run `work`, which calls the Bayes oracle, through `checkpoints.once`."""
    return once(work, kind, rng, changes=bayes if isinstance(bayes, Stateful) else None)


class Plateau:
    """The stopping rule for an inexact oracle, which gives no lower bound to compare with.

    Args:
        target: The relative gap that the driver aims at. Smaller gains count as no progress.
        bayes: The oracle.
    """

    def __init__(self, target: float, bayes: BayesOracle) -> None:
        self._patience = bayes.idle_rounds
        noisy = isinstance(bayes, TrainedOracle)
        self._gain = min(target / 12, 0.01 if noisy else 0.001)
        self._close = 0.05 if noisy else 0.002
        self._upper, self._value, self._idle = math.inf, -math.inf, 0

    def is_reached(self, upper: float, value: float) -> bool:
        """Record a round's worst and mean risk. It waits longer while the two are far apart."""
        step, close = self._gain * abs(upper), within(value, upper, self._close)
        self._idle += 1
        if upper < self._upper - step:
            self._upper, self._idle = upper, 0
        if value > self._value + 2 * step and not close:
            self._value, self._idle = value, 0
        return self._idle >= (3 if close else self._patience)
