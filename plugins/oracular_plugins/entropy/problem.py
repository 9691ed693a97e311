"""The options of `entropy`, and their limits."""

from typing import Any, ClassVar, Self

import attrs
import numpy as np

from oracular import InputError, option
from oracular.games.game import Game
from oracular.games.listings import Presentation
from oracular.games.problem import Experiment, GameProblem, Observations
from oracular.games.strategies import Rule
from oracular.problems import one_of, whole_number
from oracular.sheets import Sheet
from oracular_plugins.entropy import reading
from oracular_plugins.entropy.experiment import experiment
from oracular_plugins.entropy.profiles import SymbolDraws, checked_counts

MOST_TOTALS = 200


@attrs.frozen(kw_only=True)
class Entropy(GameProblem):
    """Estimate the entropy of a distribution on finitely many symbols.

    The data are `samples` independent draws, and the loss is the squared error.
    """

    name = "entropy"
    example: ClassVar = {"symbols": 4, "samples": 5}

    symbols: int = option(
        help="Number of possible symbols, seen or not. With a table of counts, its size.",
        check=whole_number(2, 10**6),
    )
    samples: int = option(
        help="Number of draws. With --data, from the file.", check=whole_number(1, 10**6)
    )
    units: str = option(help="nats or bits.", default="nats", check=one_of("nats", "bits"))

    @property
    def sampling(self) -> SymbolDraws:
        """The statement, as the game and its rules hold it."""
        return SymbolDraws(self.symbols, self.samples, self.units)

    def game(self) -> Game:
        from oracular_plugins.entropy.game import EntropyGame

        return EntropyGame(self.sampling)

    def presentation(self, game: Any) -> Presentation:
        from oracular_plugins.entropy.presentation import EntropyPresentation

        return EntropyPresentation(game)

    def migrated(self, rule: Rule) -> Rule:
        from oracular_plugins.entropy.migration import migrated

        return migrated(rule, self.sampling)

    def experiment(self) -> Experiment:
        return experiment(self.symbols, self.samples, 2 if self.units == "bits" else np.e)

    @classmethod
    def width(cls, options: dict[str, Any]) -> int | None:
        return options.get("symbols")

    @classmethod
    def for_data(
        cls, options: dict[str, Any], sheet: Sheet, column: str | None
    ) -> list[tuple[Self, Observations]]:
        stated = options.get("symbols"), options.get("samples")
        found = reading.counts(sheet, column, options.get("units", "nats"), *stated)
        options = {"symbols": found.values.shape[1]} | options
        totals = found.values.sum(axis=1)
        distinct = [options["samples"]] if "samples" in options else np.unique(totals)
        if len(distinct) > MOST_TOTALS:
            raise InputError(
                f"{sheet.source} has {len(distinct):,} different row totals, and each is a game "
                f"of its own: the limit is {MOST_TOTALS}"
            )
        problems = [cls.from_options(options | {"samples": int(total)}) for total in distinct]
        if len(problems) == 1:
            return [(problems[0], problems[0]._checked(found, sheet))]
        rows = [np.flatnonzero(totals == problem.samples) for problem in problems]
        return [
            (p, p._checked(attrs.evolve(found, values=found.values[own], positions=own), sheet))
            for p, own in zip(problems, rows, strict=True)
        ]

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        found = reading.counts(sheet, column, self.units, self.symbols, self.samples)
        return self._checked(found, sheet)

    def _checked(self, found: Observations, sheet: Sheet) -> Observations:
        try:
            checked_counts(found.values, self.symbols, self.samples)
        except InputError as error:
            raise InputError(f"{sheet.source}: {error}") from None
        return found
