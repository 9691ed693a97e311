"""A problem that is a game: its options, and how it reads a user's table."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.errors import InputError
from oracular.games.game import Game
from oracular.games.listings import Presentation
from oracular.games.strategies import Estimator, Rule
from oracular.problems import Problem
from oracular.sheets import Column, Sheet


@attrs.frozen
class Names:
    """What the parts of an observation were called. A result keeps them, to match new data."""

    columns: tuple[str, ...] = ()  # the headings of the columns that were read, in that order
    rows: tuple[str, ...] = ()  # of a vector down a column, if its rows cannot change places
    ignored: tuple[str, ...] = ()  # the headings of the columns that the user left out


@attrs.frozen(eq=False)
class Observations:
    """Data from a table, and how to lay out the estimates beside that table's names."""

    values: Floats  # one observation for each entry of the first axis, as the estimator takes them
    reading: str  # how the table was understood, in words
    headings: tuple[str, ...]  # the estimates are cut into rows of this many numbers
    labels: Mapping[str, Sequence[str] | Floats] = attrs.Factory(dict)  # shown before those rows
    positions: Ints | None = None  # among the table's observations, if these are only some
    names: Names = attrs.Factory(Names)
    columns: Sequence[Column] = ()  # those that were read, if not the sheet's `measurements()`


@attrs.frozen
class Experiment:
    """Simulates a problem as its user meets it, so that `oracular check` can test the estimator.

    Attributes:
        losses: `losses(estimator, atom, count, rng)` draws `count` independent data sets at one
            point of the game's domain, applies the estimator to them, and returns the `(count,)`
            losses, in the units of the bounds.
        size: How many numbers one data set holds. Fewer data sets are drawn if they are large.
        averaged: Whether the upper bound is on the mean risk under the allowed priors, and not on
            the risk at each parameter.
    """

    losses: Callable[[Estimator, Floats, int, np.random.Generator], Floats]
    size: int = 1
    averaged: bool = False


class GameProblem(Problem):
    """A minimax problem. Its module should import little, and `game` the rest."""

    kind = "game"
    job = "Estimate or decide, with a guaranteed worst case"

    @abstractmethod
    def game(self) -> Game:
        """The game that these options state."""

    def presentation(self, game: Game) -> Presentation:
        """Return the baselines, findings and curves to show for the game that `game()` gave."""
        return game if isinstance(game, Presentation) else Presentation()

    def migrated(self, rule: Rule) -> Rule:
        """Return a rule that was saved in format 1 or 2 as this problem would save it now.

        The rule is a `BayesRule`, a `NetworkRule` or an `ArrayRule`. Its estimates must not change,
        so any constant that they depended on is written out in the migration itself.
        """
        return rule

    def experiment(self) -> Experiment | None:
        """How to simulate data and score an estimator. With None, that check is skipped."""
        return None

    @classmethod
    def width(cls, options: dict[str, Any]) -> int | None:
        """How many numbers make an observation, if the options say. It settles an unclear file."""
        return None

    @classmethod
    def for_data(
        cls, options: dict[str, Any], sheet: Sheet, column: str | None
    ) -> list[tuple[Self, Observations]]:
        """The problems that a table poses, with their sizes taken from it. There is mostly one."""
        problem = cls.from_options(options)
        return [(problem, problem.read(sheet, column))]

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        """The observations in a table. Refuses data that this problem's bounds cannot cover."""
        raise InputError(f"{self.name} does not read tables")
