"""What the four problems share: how they take data, and how they reach the solver."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs
import numpy as np

from oracular import InputError, Interval, IntervalProblem
from oracular.arrays import Floats, finite_numbers
from oracular.games.game import Game
from oracular.games.listings import Presentation
from oracular.games.problem import Experiment, Observations
from oracular.problems import from_data, number
from oracular.sheets import Column, Sheet

if TYPE_CHECKING:
    from oracular_plugins.effects.game import EffectGame
    from oracular_plugins.effects.studies import Study


@attrs.frozen(eq=False)
class Variables:
    """What a problem takes from a table: `arrays` with "y", their `columns`, and how, in words."""

    arrays: dict[str, Floats]
    columns: list[Column]
    reading: str


@attrs.frozen(kw_only=True)
class EffectProblem(IntervalProblem):
    """A problem whose arrays come from a table, from `data=frame`, or from its `array_options`.

    Attributes:
        arrays: The design, and the observations "y" if they came from a table.
        array_options: Options that name columns, and in Python may be the arrays themselves.
        bound_name: The option that holds the bound.
    """

    array_options: ClassVar[tuple[str, ...]] = ()
    bound_name: ClassVar[str] = "bound"

    arrays: dict[str, Floats] | None = from_data()  # noqa: RUF009

    @abstractmethod
    def table(self, sheet: Sheet) -> Variables:
        """Return what the options take from a table."""

    @abstractmethod
    def study(self, arrays: dict[str, Floats], y: Floats) -> "Study":
        """Check the arrays, and return their design with the (n,) observations."""

    @abstractmethod
    def labels(self) -> tuple[str, str]:
        """Return what is estimated, and what the observations are drawn against."""

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        options = dict(options)
        frame = options.pop("data", None)
        for name in cls.array_options:
            if not _is_names(options.get(name)):
                given = {name: _numbers(name, options.pop(name))}
                options["arrays"] = (options.get("arrays") or {}) | given
        problem = super().from_options(options)
        return problem if frame is None else problem._with(_sheet(frame))[0]

    @classmethod
    def for_data(
        cls, options: dict[str, Any], sheet: Sheet, column: str | None
    ) -> list[tuple[Self, Observations]]:
        return [cls.from_options(({"target": column} if column else {}) | options)._with(sheet)]

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        problem, found = (attrs.evolve(self, target=column) if column else self)._with(sheet)  # type: ignore[call-arg]
        mine, theirs = self.arrays or {}, problem.arrays or {}
        if not all(np.array_equal(mine[key], theirs.get(key, ())) for key in mine.keys() - {"y"}):
            raise InputError(f"{sheet.source} has another design than this result: run again")
        return found

    def infer(self, data: Any, *, level: float, tails: str) -> Interval:
        """Return the interval from a data frame, or from (n,) observations for the known design."""
        from oracular_plugins.effects import results
        from oracular_plugins.effects.intervals import Criterion

        problem, about = self, {}
        if hasattr(data, "columns") or isinstance(data, Mapping):
            problem, found = self._with(_sheet(data))
            data, about = found.values[0], {"data": found.reading}
        study, bounds = problem._study(data), getattr(self, self.bound_name)
        target, axis = problem.labels()
        note = "for normal errors with the covariance given, if the bound holds"
        if study.robust:
            kind = "clustered" if "clusters" in (problem.arrays or {}) else "robust"
            note = f"the {kind} standard error is estimated, and the bound must hold"
        coverage = "approximate" if study.robust else "exact"
        return results.EffectInterval(
            problem=self.name,
            parameters=self.parameters(),
            target=target,
            level=level,
            tails=tails,
            evidence={"coverage": coverage, "method": "closed form", "note": note} | about,
            labels={self.bound_name: list(bounds)} if isinstance(bounds, tuple) else {},
            bound_name=self.bound_name,
            axis_name=axis,
            **results.intervals(study, Criterion(level, tails), bounds or 0.0),
        )

    @classmethod
    def interval_type(cls) -> type[Interval]:
        from oracular_plugins.effects.results import EffectInterval

        return EffectInterval

    def game(self) -> Game:
        return self._game()

    def presentation(self, game: Any) -> Presentation:
        from oracular_plugins.effects.game import EffectPresentation

        return EffectPresentation(game)

    def experiment(self) -> Experiment:
        return self._game().experiment()

    def _game(self) -> "EffectGame":
        from oracular_plugins.effects.game import EffectGame

        if isinstance(bound := getattr(self, self.bound_name), tuple):
            raise InputError(f"an estimator is for one {self.bound_name}: only infer takes several")
        study = self._study(None)
        return EffectGame(study.design, bound or 0.0, is_estimated=study.robust is not None)

    def _with(self, sheet: Sheet) -> tuple[Self, Observations]:
        found = self.table(sheet)
        observed = Observations(found.arrays["y"][None], found.reading, ("estimate",))
        problem = attrs.evolve(self, arrays=found.arrays)
        return problem, attrs.evolve(observed, columns=found.columns)

    def _study(self, data: Any) -> "Study":
        if not self.arrays:
            raise InputError(f"{self.name} needs a table: --data, or in Python a data frame")
        sizes = {
            name: len(np.atleast_1d(each)) for name, each in self.arrays.items() if np.ndim(each)
        }
        rows = max(sizes.values(), default=1)
        y = (
            self.arrays.get("y", np.zeros(rows))
            if data is None
            else np.atleast_1d(_numbers("y", data))
        )
        if y.shape != (rows,) or len(set(sizes.values())) > 1:
            found = ", ".join(f"{name} has {size:,}" for name, size in sizes.items() if name != "y")
            raise InputError(f"the numbers of rows must agree: y has the shape {y.shape}, {found}")
        if max(np.size(each) for each in self.arrays.values()) > 10**8:
            raise InputError("a design is limited to 100,000,000 numbers in each of its matrices")
        return self.study(self.arrays, y)


def one_or_more(name: str, value: Any) -> float | tuple[float, ...]:
    """Accept a number of 0 or more, a sequence of them, or text with commas between them."""
    if isinstance(value, str):
        try:
            value = [float(each) for each in value.split(",")] if "," in value else float(value)
        except ValueError:
            raise InputError(f"{name} takes numbers with commas between, not {value!r}") from None
    check = number(0, 1e100)
    several = np.ndim(value) == 1 and len(value) > 0
    return tuple(check(name, each) for each in value) if several else check(name, value)


def a_norm(name: str, value: Any) -> float:
    """Accept 1, 2 or infinity."""
    if not np.isscalar(value) or value not in (1, 2, math.inf, "1", "2", "inf"):
        raise InputError(f"{name} must be 1, 2 or inf, not {value!r}")
    return float(str(value))


def _is_names(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
    return value is None or isinstance(value, str) or is_list


def _numbers(name: str, value: Any) -> Floats:
    try:
        return finite_numbers(value.toarray() if hasattr(value, "toarray") else value).copy()
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _sheet(frame: Any) -> Sheet:
    import pandas as pd

    from oracular.datasets.frames import as_sheet

    return as_sheet(frame if hasattr(frame, "columns") else pd.DataFrame(frame))
