"""The options of `covariance`, and their limits."""

from typing import Any, ClassVar, Self

import attrs

from oracular import InputError, option
from oracular.bookkeeping import refuse_doubtful
from oracular.games.game import Game
from oracular.games.listings import Presentation
from oracular.games.problem import Experiment, GameProblem, Names, Observations
from oracular.games.strategies import Rule
from oracular.problems import number, one_of, whole_number
from oracular.sheets import Sheet
from oracular_plugins.covariance.experiment import experiment
from oracular_plugins.covariance.statement import LARGEST_SOLVED_CONDITION, Sampling, Statement

ANY, MEAN, ZERO = "any", "mean", "zero"
MINIMAX, JAMES_STEIN = "minimax", "james-stein"
LARGEST_SOLVED_DIM = 1000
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
    """Estimate a normal covariance matrix, with or without limits on its eigenvalues.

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
        "and the minimax risk is James–Stein's.",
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
    estimator: str = option(
        help="'james-stein' gives that estimator, which depends on the order of the columns.",
        default=MINIMAX,
        check=one_of(MINIMAX, JAMES_STEIN),
    )

    def __attrs_post_init__(self) -> None:
        sampling = self.statement.sampling
        if sampling.freedom < 1:
            raise InputError("one row has no spread about its mean: center 'mean' needs two")
        if self.condition is None and not sampling.full_rank:
            raise InputError(
                f"{sampling.freedom:,} degrees of freedom are too few for {self.dim:,} variables: "
                "every estimator's worst case is infinite. Give --condition, the largest ratio "
                "of two eigenvalues"
            )
        if self.estimator == JAMES_STEIN and not sampling.full_rank:
            raise InputError("James–Stein needs as many degrees of freedom as variables")
        if self.condition is not None and self.dim > LARGEST_SOLVED_DIM:
            raise InputError(f"with --condition, dim must be at most {LARGEST_SOLVED_DIM:,}")
        if not sampling.full_rank and (self.condition or 0) > LARGEST_SOLVED_CONDITION:
            raise InputError(
                f"with fewer rows than variables, condition must be at most "
                f"{LARGEST_SOLVED_CONDITION:g}"
            )

    @property
    def statement(self) -> Statement:
        """The options as the games read them."""
        top = 1.0 if isinstance(self.radius, str) else self.radius
        sampling = Sampling(self.dim, self.samples, self.center == MEAN)
        return Statement(sampling, top, self.condition, self.radius == ANY)

    def experiment(self) -> Experiment:
        return experiment(self.statement)

    def game(self) -> Game:
        statement = self.statement
        full_rank = statement.sampling.full_rank
        too_wide = statement.width > _WIDEST_SOLVED.get(self.dim, 8 * self.dim)
        too_wide |= statement.unlimited or (self.condition or 0) > LARGEST_SOLVED_CONDITION
        if full_rank and (too_wide or self.estimator == JAMES_STEIN):
            from oracular_plugins.covariance.closed_form_game import ClosedFormGame

            return ClosedFormGame(statement, self.estimator == JAMES_STEIN)
        if self.dim <= 2 and (full_rank or not statement.scale_free):
            from oracular_plugins.covariance.quadrature_game import QuadratureGame

            return QuadratureGame(statement)
        from oracular_plugins.covariance.simulation_game import SimulationGame

        return SimulationGame(statement)

    def presentation(self, game: Game) -> Presentation:
        from oracular_plugins.covariance.presentation import CovariancePresentation

        return CovariancePresentation(self.statement, game)

    def migrated(self, rule: Rule) -> Rule:
        from oracular_plugins.covariance.migration import migrated

        return migrated(rule, self.statement)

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
        from oracular_plugins.covariance.contradictions import refuse_contradiction

        found = _observation(sheet, column, self.dim)
        try:
            refuse_contradiction(self.statement, found.values[0], found.headings)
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
