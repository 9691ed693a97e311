"""The result of `oracular.infer` for a model: exact intervals, with their p-values and coverage."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import attrs
import numpy as np

from oracular import records, registry
from oracular.arrays import Floats, finite_numbers
from oracular.errors import InputError
from oracular.inference.acceptance import coverage
from oracular.inference.intervals import Interval, Recomputation, rebuilt
from oracular.inference.nuisance_bounds import LEAST_PVALUE
from oracular.inference.procedures import Analysis, Procedure
from oracular.models.statement.model import ModelProblem
from oracular.pages.content import Curve, Level, Panel

_MOST_ROWS_DRAWN = 6
_MOST_ROWS_VERIFIED = 20
_LAZY = ("estimate", "low", "high")


@attrs.frozen(kw_only=True, eq=False, repr=False, slots=False)
class ExactInterval(Interval):
    """Intervals from inverting exact tests. `Interval` describes the fields that all results have.

    The estimates and the ends are worked out when first read, so that a p-value alone is quick.

    Attributes:
        data: The observations, (rows, width).
        shape: The shape of `estimate`, which is () for a single observation.
        ordering: The ordering's name, if one was named, or "function" if one was given.
        seed: The seed of a Monte Carlo test.
    """

    estimate: Any = attrs.field(init=False)
    low: Any = attrs.field(init=False)
    high: Any = attrs.field(init=False)
    data: Floats
    shape: tuple[int, ...]
    ordering: str | None
    seed: int
    _analyses: "_Analyses | None" = None
    _stored_panels: dict[str, Panel] | None = None

    @classmethod
    def of(
        cls,
        problem: ModelProblem,
        data: Any,
        level: float,
        tails: str,
        ordering: str | Callable[..., Any] | None = None,
        seed: int = 0,
    ) -> Self:
        """Analyse data under a problem's model. The arguments are those of `oracular.infer`."""
        procedure = Procedure(problem.model(), level, tails, ordering, seed)
        width = procedure.model.width
        values = finite_numbers(data, width)
        if not values.size:
            raise InputError("the data are empty")
        analyses = _Analyses(procedure, values.reshape(-1, width))
        return cls(
            problem=problem.name,
            parameters=problem.parameters(),
            target=getattr(problem, "target_name", None) or procedure.model.target_name,
            level=level,
            tails=tails,
            evidence=analyses.evidence(),
            data=analyses.rows,
            shape=values.shape[:-1] if width > 1 else values.shape,
            ordering="function" if callable(ordering) else ordering,
            seed=seed,
            analyses=analyses,
        )

    def __getattr__(self, name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(name)
        at = _LAZY.index(name)
        value = self._each(lambda each: each.ends[at - 1] if at else each.estimate)
        object.__setattr__(self, name, value)
        return value

    def pvalue(self, null: float) -> Any:
        if np.ndim(null):
            return np.array([self.pvalue(each) for each in np.asarray(null)])
        if math.isnan(value := float(null)):
            raise InputError("the null value must be a number, not NaN")
        return self._each(lambda each: each.pvalue(value))

    def remarks(self) -> list[str]:
        said = []
        if (count := int(np.isnan(self.low).sum())) > 0:
            where = f" in {count:,} of the rows" if self.shape else ""
            said.append(f"Every value is rejected{where}: the data contradict the model.")
        if np.isnan(self.estimate).any():
            said.append("An estimate of NaN means that the data do not determine the target.")
        return said

    def panels(self) -> Mapping[str, Panel]:
        if self._stored_panels is not None:
            return self._stored_panels
        analyses = self._solved.distinct[:_MOST_ROWS_DRAWN]
        curves = [Curve(_named(each.observed), *each.pvalue_curve()) for each in analyses]
        size = 1 - self.level
        panels = {
            "pvalue": Panel(
                "The p-value of each value",
                self.target,
                "p-value",
                curves,
                level=Level(f"{size:.4g}", size, size),
                y_limits=(0, 1.02),
                caption="The interval spans the values whose p-value is above the line.",
            )
        }
        if (found := coverage(analyses[0])) is not None:
            panels["coverage"] = Panel(
                "Coverage",
                self.target,
                "chance that the true value is not rejected",
                [Curve("least over the nuisance", *found)],
                level=Level(f"{self.level:.10g}", self.level, self.level),
                y_limits=(1 - 1.5 * size, 1),
                caption="The interval covers the true value at least this often.",
            )
        return panels

    def verify(self, seed: int = 1) -> list[Recomputation]:
        """Compute the ends again, and test values outside the stored ends one by one."""
        checks, rng, analyses = [], np.random.default_rng(seed), self._solved
        stored = np.reshape([self.low, self.high], (2, -1)).T
        for row in np.sort(rng.permutation(len(stored))[:_MOST_ROWS_VERIFIED]):
            analysis, (low, high) = analyses.of_row(row), stored[row]
            name = f"row {row + 1}: " if self.shape else ""
            fresh = analysis.ends
            leeway = 1e-5 * np.nan_to_num(fresh[1] - fresh[0], posinf=0)
            for end, old, new, sign in ("low", low, fresh[0], -1), ("high", high, fresh[1], 1):
                holds = math.isnan(new) or bool(sign * old >= sign * new - leeway)
                checks.append(Recomputation(name + end, old, new, holds))
            outside = analysis.values_outside(low, high, max(24 // len(stored), 2), rng)
            top = max(map(analysis.pvalue, outside), default=0.0)
            holds = top <= (1 - self.level) * (1 + 1e-3)
            checks.append(
                Recomputation(f"{name}largest p-value outside", 1 - self.level, top, holds)
            )
        return checks

    def with_model(self, problem: ModelProblem, ordering: Callable[..., Any] | None = None) -> Self:
        """Return a loaded result joined again with its model, and any ordering function."""
        if self.ordering == "function" and ordering is None:
            raise InputError("this result used a function as its ordering: pass it to `with_model`")
        procedure = Procedure(
            problem.model(), self.level, self.tails, ordering or self.ordering, self.seed
        )
        if procedure.model.width != self.data.shape[1]:
            raise InputError("this result is not of that model: their data differ in size")
        return attrs.evolve(self, analyses=_Analyses(procedure, self.data))._with_figures(
            self.columns()
        )

    def to_record(self) -> dict[str, Any]:
        record = records.unstructure_public(self)
        # Without a plugin to rebuild the model from, the pictures could not be drawn later.
        if not self._is_registered or self.ordering == "function":
            record["panels"] = records.unstructure(dict(self.panels()))
        return record | {"family": "exact"}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        fields = {k: v for k, v in record.items() if k not in (*_LAZY, "family", "panels")}
        panels = records.structure(record.get("panels"), dict[str, Panel] | None)
        fields["shape"] = tuple(fields["shape"])
        opened = cls(**fields, stored_panels=panels)
        return opened._with_figures(record)

    def _with_figures(self, figures: Mapping[str, Any]) -> Self:
        for name in _LAZY:
            object.__setattr__(self, name, self._shaped(figures[name]))
        return self

    @property
    def _is_registered(self) -> bool:
        return self.problem in registry.installed().names(registry.PROBLEM)

    @functools.cached_property
    def _solved(self) -> "_Analyses":
        if self._analyses is not None:
            return self._analyses
        return self.with_model(rebuilt(self.problem, self.parameters))._solved

    def _each(self, figure: Callable[[Analysis], float]) -> Any:
        analyses = self._solved
        return self._shaped(np.array([figure(each) for each in analyses.distinct])[analyses.index])

    def _shaped(self, values: Any) -> Any:
        array = np.asarray(values, float).reshape(self.shape)
        return array if self.shape else float(array)


class _Analyses:
    """An analysis for each distinct row of (rows, width) data."""

    def __init__(self, procedure: Procedure, rows: Floats) -> None:
        distinct, index = np.unique(rows, axis=0, return_inverse=True)
        self.procedure, self.rows, self.index = procedure, rows, index.ravel()
        self.distinct = [procedure.analyse(each) for each in distinct]

    def of_row(self, row: int) -> Analysis:
        return self.distinct[int(self.index[row])]

    def evidence(self) -> dict[str, Any]:
        """That of the row with the weakest."""
        tests = [each.test for each in self.distinct]
        test = max(tests, key=lambda each: (each.tolerance, each.region is not None))
        found = {"coverage": "exact"} | test.evidence
        notes = [f"{found['ordering']} ordering"]
        if test.model.dim > 1:
            found["maximum"] = "searched"
            if all(each.bounds for each in self.distinct):
                notes.append(f"that maximum is bounded for a p-value above {LEAST_PVALUE:.0e}")
            if test.region is not None:
                notes.append(f"nuisance kept to where the data allow, for {test.region.miss:.0e}")
        else:
            found["maximum"] = "bounded"
        if "draws" in found:
            notes.append(f"{found['draws']:,} draws")
        return found | {"note": "; ".join(notes)}


def _named(observed: Floats) -> str:
    return "data " + ", ".join(f"{x:g}" for x in observed[:4]) + ", ..." * (len(observed) > 4)
