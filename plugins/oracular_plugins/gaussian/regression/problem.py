"""The options of `regression`, and their limits."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import attrs

from oracular import InputError, option
from oracular.arrays import Floats
from oracular.games.game import Game
from oracular.games.listings import Presentation
from oracular.games.problem import Experiment, GameProblem, Observations
from oracular.games.strategies import Rule
from oracular.problems import from_data, number, whole_number
from oracular.sheets import Sheet
from oracular_plugins.gaussian import limits
from oracular_plugins.gaussian.ellipsoid.design import GivenDesign
from oracular_plugins.gaussian.regression import reading
from oracular_plugins.gaussian.regression.experiment import experiment

MOST_RANDOM_DIM = 300
_RANDOM_RATIOS = (1e-6, 1e6)


@attrs.frozen(kw_only=True)
class Regression(GameProblem):
    """Estimate regression coefficients that lie in a ball.

    y = Xθ + noise, with ‖θ‖ ≤ radius and loss ‖estimate − θ‖². Without data, the rows of X are
    drawn from N(0, I). With --data, X is your own, and there is also an intercept, free and not
    scored. In Python, pass your own X as `design`.
    """

    name = "regression"
    example: ClassVar = {"dim": 3, "samples": 8, "radius": 1}

    dim: int = option(
        help="Number of coefficients. With --data, from the file.",
        check=whole_number(1, limits.MOST_AXES),
    )
    samples: int = option(
        help="Number of rows. With --data, from the file.", check=whole_number(1, 10**8)
    )
    radius: float = option(
        help="Largest Euclidean length of the coefficients, in the data's units.",
        check=number(1e-100, 1e100),
    )
    noise: float = option(
        help="Standard deviation of the errors in y. Required with --data.",
        default=1.0,
        check=number(1e-100, 1e100),
    )
    target: str | None = option(
        help="The column of --data to explain. The other columns of numbers are X.", default=None
    )
    # All that the game needs of the user's X, so that a result file holds none of its rows.
    singular_values: Floats | None = from_data()  # noqa: RUF009
    directions: Floats | None = from_data()  # noqa: RUF009
    features: list[str] | None = from_data()  # noqa: RUF009

    def __attrs_post_init__(self) -> None:
        ratio, (least, most) = self.radius / self.noise, _RANDOM_RATIOS
        if self.singular_values is not None:
            low, high = float(self.singular_values.min()), float(self.singular_values.max())
            if not 1e-30 <= ratio * low <= ratio * high <= 1e30:
                raise InputError(
                    "the radius must be from 1e-30 to 1e+30 standard errors of each coefficient: "
                    "rescale the columns"
                )
        elif self.target is not None:
            raise InputError("--target needs --data")
        elif self.dim > MOST_RANDOM_DIM:
            raise InputError(f"for a random design, dim must be at most {MOST_RANDOM_DIM}")
        elif not least <= ratio <= most:
            raise InputError(
                f"radius / noise is {ratio:.4g}, and must be from {least:g} to {most:g}"
            )

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        options = dict(options)
        if (matrix := options.pop("design", None)) is not None:
            design = GivenDesign.of(matrix)
            for name, size in (("samples", design.samples), ("dim", design.directions.shape[1])):
                if options.setdefault(name, size) != size:
                    raise InputError(f"{name} is {options[name]}, but the data have {size:,}")
            options |= {"singular_values": design.singular_values, "directions": design.directions}
        return super().from_options(options)

    @property
    def design(self) -> GivenDesign | None:
        """The user's own design, or None for a random one."""
        if self.singular_values is None or self.directions is None:
            return None
        return GivenDesign(self.samples, self.noise, self.singular_values, self.directions)

    def game(self) -> Game:
        if (design := self.design) is None:
            from oracular_plugins.gaussian.regression import games

            return games.game_of(self.dim, self.samples, self.noise, self.radius)
        from oracular_plugins.gaussian.ellipsoid.game import game_of

        risk_name = "expected squared error, summed over the slopes, for this X"
        if len(design.singular_values) < self.dim:
            risk_name = "expected squared error of the part of the slopes that this X can see"
        return game_of(design, self.radius, risk_name)

    def presentation(self, game: Game) -> Presentation:
        from oracular_plugins.gaussian.ellipsoid.presentation import AxisPresentation
        from oracular_plugins.gaussian.regression.presentation import RandomDesignPresentation

        return AxisPresentation(game) if self.design else RandomDesignPresentation(game)

    def migrated(self, rule: Rule) -> Rule:
        from oracular_plugins.gaussian.migration import unequal_noise
        from oracular_plugins.gaussian.regression.migration import random_design

        if (design := self.design) is None:
            return random_design(rule, self.dim, self.samples, self.noise, self.radius)
        return unequal_noise(rule, design, self.radius)

    def experiment(self) -> Experiment:
        return experiment(self.samples, self.dim, self.noise, self.design)

    @classmethod
    def for_data(
        cls, options: dict[str, Any], sheet: Sheet, column: str | None
    ) -> list[tuple[Self, Observations]]:
        if (target := options.get("target", column)) is None:
            raise InputError("--data needs --target, the name of the column to explain")
        if "noise" not in options:
            raise InputError("--data needs --noise, the standard deviation of the errors in y")
        found = reading.columns(sheet, target, None)
        names = {"target": found[-1].name, "features": [each.name for each in found[:-1]]}
        problem = cls.from_options(options | names | {"design": sheet.numbers(found[:-1])})
        return [(problem, problem.read(sheet, None))]

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        from oracular_plugins.gaussian.regression import refusals

        found = reading.columns(sheet, column or self.target, self.features)
        data, design = sheet.numbers(found), self.design
        if data.shape != (self.samples, self.dim + 1):
            raise InputError(
                f"{sheet.source} has {len(data):,} rows and {len(found) - 1:,} columns of X, but "
                f"this result holds only for {self.samples:,} and {self.dim:,}: run again"
            )
        if design is None:
            refusals.unless_standard_normal(data[:, :-1], sheet.source)
        refusals.unless_plausible(data, design, self.radius, self.noise, sheet.source)
        return reading.observations(sheet, found, data, is_random=design is None)
