"""The options of `combining`."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

from oracular import InputError, option
from oracular.arrays import Floats
from oracular.games.game import Game
from oracular.games.listings import Presentation
from oracular.games.problem import Experiment, GameProblem, Observations
from oracular.games.strategies import Estimator
from oracular.problems import number
from oracular.sheets import Sheet
from oracular_plugins.classical.combining.rule import Difference

_LEAST_CORRELATION, _MOST_CORRELATION = 0.001, 0.999999
_ANY, _POSITIVE = number(-1e100, 1e100), number(1e-100, 1e100)


@attrs.frozen(kw_only=True)
class Combining(GameProblem):
    """Combine an unbiased estimate with a more precise one that may be biased.

    Give the two estimates and their standard errors. The result has the least worst ratio to the
    risk of an oracle who knows a bound on the bias, whatever the size of that bias.
    """

    name = "combining"
    example: ClassVar = {"unbiased_se": 1.0, "biased_se": 0.64}

    unbiased: float | None = option(
        help="The unbiased estimate. With --data, from the file.", default=None, check=_ANY
    )
    unbiased_se: float | None = option(help="Its standard error.", default=None, check=_POSITIVE)
    biased: float | None = option(
        help="The estimate that may be biased. With --data, from the file.",
        default=None,
        check=_ANY,
    )
    biased_se: float | None = option(help="Its standard error.", default=None, check=_POSITIVE)
    covariance: float | None = option(
        help="The covariance of the two estimates. By default the square of --biased-se, as it is "
        "if that estimate is efficient when it has no bias.",
        default=None,
        check=_ANY,
    )
    correlation: float | None = option(
        help="In place of all those, the size of the correlation between the unbiased estimate "
        "and the difference. The rule then takes t and estimates the bias, both in standard "
        "errors of the difference.",
        default=None,
        check=number(_LEAST_CORRELATION, _MOST_CORRELATION),
    )

    def __attrs_post_init__(self) -> None:
        others = (self.unbiased, self.unbiased_se, self.biased, self.biased_se, self.covariance)
        if self.correlation is not None and any(each is not None for each in others):
            raise InputError("give the estimates and their errors, or --correlation, not both")
        if (self.unbiased is None) != (self.biased is None):
            raise InputError("give both --unbiased and --biased, or neither")
        self._standardised()

    def game(self) -> Game:
        from oracular_plugins.classical.combining.game import CombiningGame

        return CombiningGame(*self._standardised())

    def presentation(self, game: Any) -> Presentation:
        from oracular_plugins.classical.combining.presentation import CombiningPresentation

        if self.unbiased is None or self.biased is None:
            return CombiningPresentation(game, None)
        return CombiningPresentation(game, (self.unbiased, self.biased))

    def experiment(self) -> Experiment:
        from oracular_plugins.classical.combining.oracle import oracle_risk

        correlation, difference = self._standardised()
        units = difference or Difference(1, 1)
        variance = (units.shift / correlation) ** 2  # of the unbiased estimate

        def losses(
            estimator: Estimator, atom: Floats, count: int, rng: np.random.Generator
        ) -> Floats:
            noise, rest = rng.standard_normal((2, count))
            unbiased = math.sqrt(variance - units.shift**2) * rest - units.shift * noise
            t = atom[0] + noise
            if difference is None:
                errors = unbiased + t - estimator(t)
            else:
                errors = estimator(np.column_stack([unbiased, unbiased + units.se * t]))
            return np.asarray(
                errors**2 / (variance - units.shift**2 * (1 - oracle_risk(abs(atom))))
            )

        return Experiment(losses, size=2)

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        """The unbiased estimates come first, unless the header says otherwise."""
        from oracular.models.statement.reading import read_rows

        if self.correlation is not None:
            return read_rows(sheet, column, 1, ("estimate",))
        found = read_rows(sheet, column, 2, ("combined",))
        first, second = (each.name for each in found.columns)
        if _says_unbiased(second) > _says_unbiased(first):
            first, second = second, first
            found = attrs.evolve(found, values=found.values[:, ::-1])
        reading = f"{found.reading}, with {first!r} as unbiased and {second!r} as possibly biased"
        return attrs.evolve(found, reading=reading)

    def _standardised(self) -> tuple[float, Difference | None]:
        """Return the correlation of the unbiased estimate with the difference, and the units."""
        if self.correlation is not None:
            return self.correlation, None
        if self.unbiased_se is None or self.biased_se is None:
            raise InputError("combining needs --unbiased-se and --biased-se, or else --correlation")
        # In units of the unbiased estimate's standard error.
        spread = (self.biased_se / self.unbiased_se) ** 2
        shared = spread if self.covariance is None else self.covariance / self.unbiased_se**2
        if self.covariance is None and spread >= 1:
            raise InputError(
                "the biased estimate is no more precise than the unbiased one, so it cannot be "
                "efficient: give --covariance, or check which is which"
            )
        if shared**2 >= spread:
            raise InputError("covariance must be smaller in size than the product of the errors")
        se = math.sqrt(1 + spread - 2 * shared)
        correlation = (1 - shared) / se
        if not _LEAST_CORRELATION <= abs(correlation) <= _MOST_CORRELATION:
            raise InputError(
                f"these errors give a correlation of {abs(correlation):.8g} with the difference, "
                f"and it must be from {_LEAST_CORRELATION:g} to {_MOST_CORRELATION:g}"
            )
        return abs(correlation), Difference(se * self.unbiased_se, correlation * self.unbiased_se)


def _says_unbiased(heading: str) -> int:
    """Return 1 if the heading names the unbiased estimate, −1 if the other, and otherwise 0."""
    word = heading.lower()
    if "unbiased" in word or "unrestricted" in word:
        return 1
    return -("biased" in word or "restricted" in word)
