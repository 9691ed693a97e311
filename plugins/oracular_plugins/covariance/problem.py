"""The options of `covariance`, and their limits."""

import math
from typing import Any, ClassVar, Self

import attrs

from oracular import InputError, option
from oracular.bookkeeping import refuse_doubtful
from oracular.games.game import Game
from oracular.games.problem import Experiment, GameProblem, Names, Observations
from oracular.problems import number, one_of, whole_number
from oracular.sheets import Sheet
from oracular_plugins.covariance.experiment import experiment

ANY, MEAN, ZERO = "any", "mean", "zero"
LARGEST_SOLVED_DIM = 128
LARGEST_SOLVED_CONDITION = 1e6
_WIDEST_SOLVED = {1: 400, 2: 24}  # in standard errors of a log eigenvalue; then 8 a dimension


def _radius(name: str, value: Any) -> float | str:
    if isinstance(value, str):
        if value.strip().lower() == ANY:
            return ANY
        try:
            value = float(value)
        except ValueError:
            raise InputError(f"{name} must be a number or 'any', not {value!r}") from None
    return float(number(1e-100, 1e100)(name, value))


@attrs.frozen(kw_only=True)
class Covariance(GameProblem):
    """Estimate a normal covariance matrix whose eigenvalues have limits.

    The loss is Stein's: tr(Σ⁻¹S) − log det(Σ⁻¹S) − dim, for an estimate S.
    """

    name = "covariance"
    example: ClassVar = {"dim": 2, "samples": 5, "condition": 4}

    dim: int = option(
        help="Number of variables. With --data, from the file.", check=whole_number(1, 2000)
    )
    samples: int = option(
        help="Number of rows. With --data, from the file.", check=whole_number(1, 10**7)
    )
    condition: float | None = option(
        help="The eigenvalues lie from radius/condition to radius. Without it they have no floor, "
        "and James–Stein is minimax.",
        default=None,
        check=number(1.01, 1e100),
    )
    radius: float | str = option(
        help="Largest eigenvalue, in the data's units squared, or 'any' to limit only the ratio "
        "of the eigenvalues. With --data, the default is 'any'.",
        default=1.0,
        check=_radius,
    )
    center: str = option(
        help="'zero' if the mean is known to be zero, or 'mean' to subtract each column's, which "
        "costs one row. With --data, the default is 'mean'.",
        default=ZERO,
        check=one_of(ZERO, MEAN),
    )

    def __attrs_post_init__(self) -> None:
        if self.freedom < 1:
            raise InputError("one row has no spread about its mean: center 'mean' needs two")
        if self.condition is None and not self.has_james_stein:
            raise InputError(
                f"{self.freedom:,} degrees of freedom are too few for {self.dim:,} variables: "
                "every estimator's worst case is infinite. Give --condition, the largest ratio "
                "of two eigenvalues"
            )
        if self.condition is not None and self.dim > LARGEST_SOLVED_DIM:
            raise InputError(f"with --condition, dim must be at most {LARGEST_SOLVED_DIM}")
        if not self.has_james_stein and (self.condition or 0) > LARGEST_SOLVED_CONDITION:
            raise InputError(
                f"with fewer rows than variables, condition must be at most "
                f"{LARGEST_SOLVED_CONDITION:g}"
            )

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the scatter matrix."""
        return self.samples - (self.center == MEAN)

    @property
    def has_james_stein(self) -> bool:
        return self.freedom >= self.dim

    @property
    def scale_free(self) -> bool:
        return self.radius == ANY

    @property
    def top(self) -> float:
        """The largest eigenvalue. In a scale-free game, any one will do for all."""
        return 1.0 if isinstance(self.radius, str) else self.radius

    @property
    def unlimited(self) -> bool:
        """Whether the limits leave every matrix possible, up to its scale."""
        return self.condition is None or (self.scale_free and self.dim == 1)

    @property
    def span(self) -> float:
        """The range of the log eigenvalues that is played on."""
        return math.log(min(self.condition or math.inf, LARGEST_SOLVED_CONDITION))

    @property
    def resolvable(self) -> float:
        """That range, in standard errors of a log eigenvalue."""
        return self.span * math.sqrt(self.freedom / 2)

    def experiment(self) -> Experiment:
        return experiment(
            self.samples, self.dim, free_mean=self.center == MEAN, free_scale=self.scale_free
        )

    def game(self) -> Game:
        too_wide = self.resolvable > _WIDEST_SOLVED.get(self.dim, 8 * self.dim)
        if self.has_james_stein and (
            self.unlimited or too_wide or (self.condition or 0) > LARGEST_SOLVED_CONDITION
        ):
            from oracular_plugins.covariance.james_stein_game import JamesSteinGame

            return JamesSteinGame(self)
        if self.dim <= 2 and not self.scale_free:
            from oracular_plugins.covariance.exact_game import ExactGame

            return ExactGame(self)
        if self.dim == 2 and self.has_james_stein:
            from oracular_plugins.covariance.ratio_game import RatioGame

            return RatioGame(self)
        from oracular_plugins.covariance.game import NetworkGame

        return NetworkGame(self)

    @classmethod
    def width(cls, options: dict[str, Any]) -> int | None:
        return options.get("dim")

    @classmethod
    def for_data(
        cls, options: dict[str, Any], sheet: Sheet, column: str | None
    ) -> list[tuple[Self, Observations]]:
        found = _observation(sheet, column, options.get("dim"))
        if "dim" not in options:
            refuse_doubtful(sheet, found.columns, "--dim")
        rows, columns = found.values.shape[1:]
        problem = cls.from_options(
            {"dim": columns, "samples": rows, "center": MEAN, "radius": ANY} | options
        )
        return [(problem, problem.read(sheet, column))]

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        from oracular_plugins.covariance.data import refuse_contradiction

        found = _observation(sheet, column, self.dim)
        try:
            refuse_contradiction(self, found.values[0], found.headings)
        except InputError as error:
            raise InputError(f"{sheet.source}: {error}") from None
        centred = "less its mean" if self.center == MEAN else "taken to have mean zero"
        return attrs.evolve(found, reading=f"{found.reading}, each {centred}")


def _observation(sheet: Sheet, column: str | None, dim: int | None) -> Observations:
    """A whole table is one observation."""
    columns = sheet.measurements(dim) if column is None else [sheet.column(column)]
    if not columns:
        raise InputError(f"{sheet.source} has no column of numbers")
    names = tuple(each.name for each in columns)
    reading = f"{sheet.rows:,} rows of {len(names):,} variables"
    values, kept = sheet.numbers(columns)[None], Names(sheet.names_of(columns))
    return Observations(values, reading, names, {"variable": names}, names=kept, columns=columns)
