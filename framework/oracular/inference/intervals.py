"""The result of `oracular.infer`, and the base class of problems that give their own intervals."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular import records, registry
from oracular.errors import InputError
from oracular.games.game import Game
from oracular.games.problem import GameProblem
from oracular.pages.content import Cell, Panel, Table
from oracular.results import Result

if TYPE_CHECKING:
    import pandas as pd

TAILS = ("central", "shortest", "less", "greater")


def _number_or_array(values: Any) -> Any:
    array = np.asarray(values, float)
    return array if array.ndim else float(array)


@attrs.frozen
class Recomputation:
    """A stored figure beside its recomputation, as `oracular verify` prints it."""

    name: str
    stored: float
    recomputed: float
    holds: bool


def rebuilt(
    name: str,
    parameters: Mapping[str, Any],
    remedy: str = "call `with_model(model)`, or give --model FILE.py:NAME",
) -> Any:
    """Return the installed problem that a saved result names, or else advise `remedy`."""
    if name not in registry.installed().names(registry.PROBLEM):
        raise InputError(f"a saved result holds no code, so this needs its model: {remedy}")
    return registry.problem(name, **parameters)


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Interval(Result):
    """An estimate with a confidence interval, or several rows of them.

    A subclass is a frozen attrs class too. Its fields are saved and opened with these, so they must
    be numbers, text, arrays, or containers and attrs classes of them.

    Attributes:
        problem: The name of the problem.
        parameters: The problem's options.
        target: What is estimated, in a word or two.
        level: The least chance that the interval covers the target.
        tails: "central", "shortest", "less" (an upper limit) or "greater" (a lower limit).
        estimate: A float, or a (rows,) array.
        low: The lower end, shaped as `estimate`. It may be infinite, or NaN if no value fits.
        high: The upper end, likewise.
        evidence: What the coverage rests on. "coverage" is "exact" or "approximate", "method" says
            how probabilities were computed, and "maximum" and "note" are optional.
        labels: Columns that tell the rows apart, by heading.
    """

    kind = "interval"

    problem: str
    parameters: dict[str, Any] = attrs.Factory(dict)
    target: str = "target"
    level: float
    tails: str
    estimate: Any = attrs.field(converter=_number_or_array)
    low: Any = attrs.field(converter=_number_or_array)
    high: Any = attrs.field(converter=_number_or_array)
    evidence: dict[str, Any]
    labels: dict[str, list[Any]] = attrs.Factory(dict)

    def pvalue(self, null: float) -> Any:
        """Return the p-value for the target being `null`, with the interval's tails, for each row.

        With "less" the alternative is that the target is below `null`, and with "greater" above.
        """
        raise InputError(f"this result of {self.problem} gives no p-values")

    def columns(self) -> dict[str, Any]:
        """Return the figures for each row, by heading. A subclass may add its own."""
        return {"estimate": self.estimate, "low": self.low, "high": self.high}

    def remarks(self) -> list[str]:
        """Return sentences to print under the rows, and at the top of the report."""
        return []

    def panels(self) -> Mapping[str, Panel]:
        """Return the report's pictures, by name."""
        return {}

    def tables(self) -> list[Table]:
        """Return the report's tables, other than the rows themselves."""
        return []

    def verify(self, seed: int = 1) -> list[Recomputation]:
        """Compute the stored figures again, by another route where there is one."""
        raise InputError(f"this result of {self.problem} cannot be verified")

    def rows(self) -> list[list[Cell]]:
        """Return the labels and then the `columns` of each row."""
        figures = np.broadcast_arrays(*map(np.atleast_1d, self.columns().values()))
        cells = [*self.labels.values(), *(each.tolist() for each in figures)]
        return [list(row) for row in zip(*cells, strict=True)]

    def to_frame(self) -> "pd.DataFrame":
        """Return the rows as a data frame."""
        import pandas as pd

        return pd.DataFrame(self.rows(), columns=[*self.labels, *self.columns()])

    def summary(self) -> dict[str, Any]:
        names = ("problem", "parameters", "target", "level", "tails", "evidence", "labels")
        figures = {name: np.asarray(each).tolist() for name, each in self.columns().items()}
        return {name: getattr(self, name) for name in names} | figures | {"remarks": self.remarks()}

    def to_record(self) -> dict[str, Any]:
        return dict(records.unstructure(self))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Without the problem's plugin, the result opens as a plain `Interval`."""
        found, kind = registry.installed(), cls
        if record["problem"] in found.names(registry.PROBLEM):
            problem_type = found.find(registry.PROBLEM, record["problem"])
            if issubclass(problem_type, IntervalProblem):
                kind = problem_type.interval_type()
        opened: Self = records.structure(record, kind)
        return opened

    def __repr__(self) -> str:
        if np.ndim(self.estimate):
            return f"<{100 * self.level:g}% intervals for {self.target}: {len(self.low)} rows>"
        ends = f"{100 * self.level:g}% interval [{self.low:.6g}, {self.high:.6g}]"
        return f"<{self.target}: {self.estimate:.6g}, {ends}>"


class IntervalProblem(GameProblem):
    """A problem with its own method for intervals, which `oracular.infer` calls.

    `oracular infer --data` reads a table through `for_data` or `read`, as `oracular run` does.
    Override `game` too if the problem has a minimax estimator.
    """

    job = "Estimate with a confidence interval"

    @abstractmethod
    def infer(self, data: ArrayLike, *, level: float, tails: str) -> Interval:
        """Return the interval for `data`. `level` and `tails` have been checked already."""

    @classmethod
    def interval_type(cls) -> type[Interval]:
        """Return the class of `infer`'s results, which `oracular.load` needs to open one."""
        return Interval

    def game(self) -> Game:
        raise InputError(f"{self.name} states no game to solve: use `oracular infer`")
