"""The options of `gaussian-sequence`, and their limits."""

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs
import numpy as np

from oracular import InputError, option
from oracular.arrays import Floats
from oracular.games.game import Game
from oracular.games.listings import Presentation
from oracular.games.problem import Experiment, GameProblem, Observations
from oracular.games.strategies import Rule
from oracular.problems import from_data, number, whole_number
from oracular.sheets import Sheet
from oracular_plugins.gaussian import limits
from oracular_plugins.gaussian.sequence import reading
from oracular_plugins.gaussian.sequence.experiment import experiment

if TYPE_CHECKING:
    from oracular_plugins.gaussian.ellipsoid.means import AboutCenter, AboutMean
    from oracular_plugins.gaussian.sequence.rule import EqualNoise

MEAN = "mean"
_WIDEST_ERRORS = 1e6  # the largest standard error over the smallest


def _numbers(value: Any) -> Floats | None:
    """Return a number, a list, or text with commas as an array, and None for anything else."""
    try:
        numbers = np.array(value.split(",") if isinstance(value, str) else value, float, ndmin=1)
    except (TypeError, ValueError):
        return None
    return numbers if numbers.ndim == 1 and numbers.size else None


def _center(name: str, value: Any) -> float | str | tuple[float, ...]:
    if isinstance(value, str) and value.strip().lower() == MEAN:
        return MEAN
    numbers = _numbers(value)
    if numbers is None or not (abs(numbers) <= 1e100).all():
        raise InputError(
            f"{name} must be a number, one number a coordinate, or 'mean', not {value!r}"
        )
    return float(numbers[0]) if numbers.size == 1 else tuple(numbers.tolist())


def _errors(name: str, value: Any) -> tuple[float, ...]:
    if (numbers := _numbers(value)) is None:
        raise InputError(
            f"{name} must be one number a coordinate, or with --data a column's name, not {value!r}"
        )
    if len(numbers) > limits.MOST_AXES:
        raise InputError(f"{name} has {len(numbers):,} numbers: the limit is {limits.MOST_AXES:,}")
    for index in np.flatnonzero(~((numbers >= 1e-100) & (numbers <= 1e100))):
        raise InputError(
            f"{name} must be from 1e-100 to 1e+100, but number {index + 1} is {numbers[index]:g}"
        )
    if numbers.max() > _WIDEST_ERRORS * numbers.min():
        raise InputError(f"the largest {name} is over {_WIDEST_ERRORS:g} times the smallest")
    return tuple(numbers.tolist())


def _variances(name: str, value: Any) -> tuple[float, ...]:
    if (numbers := _numbers(value)) is None or not (numbers > 0).all():
        raise InputError(
            f"{name} must be one positive number a coordinate, or with --data a column's name, "
            f"not {value!r}"
        )
    return tuple(numbers.tolist())


@attrs.frozen(kw_only=True, slots=False)
class GaussianSequence(GameProblem):
    """Estimate a normal mean that lies in a ball.

    X ~ N(θ, noise² I) in `dim` dimensions, with ‖θ − center‖ ≤ radius and loss ‖estimate − θ‖².
    With `se`, each coordinate has its own standard deviation, and the ball and loss are the same.
    """

    name = "gaussian-sequence"
    example: ClassVar = {"dim": 3, "radius": 4}

    dim: int = option(
        help="Number of means. With --data, from the file.", check=whole_number(1, 10**6)
    )
    radius: float = option(
        help="Largest Euclidean distance of θ from the centre, in the data's units.",
        check=number(1e-100, 1e100),
    )
    center: float | str | tuple[float, ...] = option(
        help="Centre of the ball: a number, one for each coordinate (a,b,c), or 'mean' to leave "
        "the common level free and bound only the spread around it.",
        default=0.0,
        check=_center,
    )
    noise: float = option(
        help="Standard deviation of each coordinate. With --data, this or --se is required.",
        default=1.0,
        check=number(1e-100, 1e100),
    )
    se: tuple[float, ...] | None = option(
        help="In place of --noise, a standard error for each coordinate: the name of a column of "
        "--data, or numbers (a,b,c).",
        default=None,
        check=_errors,
    )
    variance: tuple[float, ...] | None = option(
        help="In place of --se, its square: the name of a column of --data, or numbers (a,b,c).",
        default=None,
        check=_variances,
    )
    coordinates: int | None = option(
        help="Estimate and score only this many coordinates, the first ones.",
        default=None,
        check=whole_number(1, 10**6),
    )
    level: float | None = option(
        help="Also give a confidence ball with this coverage, such as 0.95.",
        default=None,
        check=number(0.01, 0.999999),
    )
    se_column: str | None = from_data()

    def __attrs_post_init__(self) -> None:
        if self.variance is not None:
            roots = _errors("square root of variance", np.sqrt(self.variance))
            if self.se not in (None, roots):
                raise InputError("give se or variance, not both")
            object.__setattr__(self, "se", roots)
        for name, values in (("center", self.center), ("se", self.se)):
            if isinstance(values, tuple) and len(values) != self.dim:
                raise InputError(f"{name} has {len(values)} numbers, but dim is {self.dim}")
        if self.scored > self.dim:
            raise InputError(f"coordinates is {self.scored}, but dim is only {self.dim}")
        if self.free_level and self.scored < self.dim:
            raise InputError("coordinates below dim needs a stated center, not 'mean'")
        if self.bounded_dim < 1:
            raise InputError("center 'mean' needs dim of at least 2: one number has no spread")
        if self.se is not None and self.noise != 1:
            raise InputError("give noise or se, not both")
        if self.se is not None and self.level is not None:
            raise InputError("level needs equal noise: no confidence ball is offered with se")
        ratio = self.radius / (self.noise if self.se is None else max(self.se))
        largest = limits.largest_ratio(self.bounded_dim) if self.se is None else 1e12
        if not limits.SMALLEST_RATIO <= ratio <= largest:
            raise InputError(
                f"radius / {'noise' if self.se is None else 'largest se'} is {ratio:.4g}, and for "
                f"{self.scored:,} coordinates it must be from {limits.SMALLEST_RATIO:g} to "
                f"{math.floor(largest):g}"
            )

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        for name, check in (("se", _errors), ("variance", _variances)):
            if options.get(name) is not None and "dim" not in options:
                options = {**options, "dim": len(check(name, options[name]))}
        return super().from_options(options)

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | ({} if self.se is None else {"noise": None})

    @property
    def free_level(self) -> bool:
        """Whether the ball bounds only the spread about the mean of θ."""
        return self.center == MEAN

    @property
    def scored(self) -> int:
        """The number of coordinates that the loss is on."""
        return self.coordinates or self.dim

    @property
    def bounded_dim(self) -> int:
        """The number of scored directions in which the ball limits θ."""
        return self.scored - self.free_level

    @property
    def risk_name(self) -> str:
        """What the risk is, in words."""
        if self.scored == self.dim:
            return "expected squared error, summed over the coordinates"
        if self.scored == 1:
            return "expected squared error of the first coordinate"
        return f"expected squared error, summed over the first {self.scored:,} coordinates"

    def game(self) -> Game:
        if self.se is None:
            from oracular_plugins.gaussian.radial.game import RadialGame
            from oracular_plugins.gaussian.sequence.rule import RadialRule

            model = self._equal_noise()
            return RadialGame(model, RadialRule, model.units, self.radius, self.risk_name)
        from oracular_plugins.gaussian.ellipsoid.game import game_of

        return game_of(self._unequal_noise(self.scored), self.radius, self.risk_name)

    def presentation(self, game: Game) -> Presentation:
        if self.se is None:
            from oracular_plugins.gaussian.sequence.presentation import SequencePresentation

            return SequencePresentation(self._equal_noise(), self.radius, self.level)
        from oracular_plugins.gaussian.ellipsoid.presentation import AxisPresentation

        return AxisPresentation(game)

    def migrated(self, rule: Rule) -> Rule:
        if self.se is None:
            return self.game().standalone(rule)  # a Bayes rule, which no constant or choice affects
        from oracular_plugins.gaussian import migration

        return migration.unequal_noise(rule, self._unequal_noise(self.scored), self.radius)

    def experiment(self) -> Experiment:
        errors = np.full(self.dim, self.noise) if self.se is None else np.array(self.se)
        return experiment(errors, None if self.free_level else np.array(self.center), self.scored)

    @classmethod
    def width(cls, options: dict[str, Any]) -> int | None:
        return options.get("dim") if options.get("se", options.get("variance")) is None else None

    @classmethod
    def for_data(
        cls, options: dict[str, Any], sheet: Sheet, column: str | None
    ) -> list[tuple[Self, Observations]]:
        given = [name for name in ("noise", "se", "variance") if name in options]
        if len(given) != 1:
            raise InputError(
                "--data needs --noise, the standard deviation of each number, or else --se, a "
                "column of standard errors (--variance, if of variances): one of the two"
            )
        errors, dim = options.get("se", options.get("variance")), options.get("dim")
        if errors is not None and (listed := _numbers(errors)) is not None and len(listed) > 1:
            errors, dim = None, len(listed)
        if errors is not None:
            found = sheet.column(errors)
            values = reading.stated_errors(sheet, found, given[0])
            options = options | {given[0]: values, "se_column": found.name}
        vectors = reading.vectors(sheet, column, dim, errors, are_variances="variance" in options)
        problem = cls.from_options(options | {"dim": vectors.values.shape[1]})
        if dim is None and errors is None:
            reading.refuse_errors_as_data(sheet, vectors.columns, problem.noise)
        return [(problem, problem._accepted(vectors, sheet))]

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        errors = None
        if self.se is not None:
            name = self.se_column or ("variance" if self.variance else "se")
            errors = reading.same_errors(sheet, name, self.variance or self.se)
        found = reading.vectors(sheet, column, self.dim, errors, are_variances=bool(self.variance))
        return self._accepted(found, sheet)

    def _accepted(self, found: Observations, sheet: Sheet) -> Observations:
        if self.se is None:
            distances = self._equal_noise().polar(found.values)[1]
            dim = self.dim - self.free_level
            reading.refuse_contradiction(distances, dim, self.radius, self.noise, sheet)
        else:
            model = self._unequal_noise(self.dim)
            rows = model.on_axes(found.values)
            reading.refuse_unequal_contradiction(rows, model.deviations, self.radius, sheet)
        return reading.first_coordinates(found, self.scored)

    def _equal_noise(self) -> "EqualNoise":
        from oracular_plugins.gaussian.sequence.rule import EqualNoise

        center = None if self.free_level else np.array(self.center, ndmin=1)
        return EqualNoise(self.dim, self.scored, center, self.noise)

    def _unequal_noise(self, count: int) -> "AboutCenter | AboutMean":
        """Return the model of the first `count` coordinates."""
        from oracular_plugins.gaussian.ellipsoid.means import AboutCenter

        if self.free_level:
            return self._about_mean
        center = np.full(self.dim, self.center)[:count]
        return AboutCenter(self.dim, np.array(self.se)[:count], center)

    @functools.cached_property
    def _about_mean(self) -> "AboutMean":
        from oracular_plugins.gaussian.ellipsoid.means import AboutMean

        return AboutMean(np.array(self.se))
