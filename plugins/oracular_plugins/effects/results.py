"""The interval for an effect, and how it depends on the bound."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import attrs
import numpy as np
from scipy import optimize

from oracular import Interval, records
from oracular.arrays import Floats
from oracular.pages.content import Curve, Level, Panel
from oracular.problems import number
from oracular_plugins.effects.intervals import Criterion
from oracular_plugins.effects.studies import Study

_MOST_DOTS = 300


class Sensitivity(records.SelfRecording):
    """What is worked out only when it is shown or saved, since it costs many more intervals."""

    def __init__(self, compute: Callable[[], dict[str, Any]]) -> None:
        self._compute = compute

    @functools.cached_property
    def _record(self) -> dict[str, Any]:
        return self._compute()

    def to_record(self) -> dict[str, Any]:
        return self._record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(record.copy)


@attrs.frozen(kw_only=True, eq=False, repr=False)
class EffectInterval(Interval):
    """A bias-aware interval. With several bounds, each figure has a first axis along them.

    Attributes:
        weights: The estimate is `weights @ y`, over the n rows that were used.
        se: Its standard error.
        bias: Its largest bias under the bound.
        degrees_of_freedom: Those of `se`. They are infinite if the covariance was given.
        bound_name: What the problem calls its bound.
        axis_name: What the observations are drawn against.
    """

    weights: Floats
    se: Any
    bias: Any
    degrees_of_freedom: Any
    bound_name: str
    axis_name: str
    sensitivity: Sensitivity

    @property
    def breakdown(self) -> float | None:
        """The first bound at which the interval holds 0, or infinity. None if no bound matters."""
        found: float | None = self.sensitivity.to_record()["breakdown"]
        return found

    def pvalue(self, null: float = 0.0) -> Any:
        """Return the p-value of `null`. It is below 1 − level just where `null` is left out."""
        excess = self.estimate - number(-1e300, 1e300)("null", null)
        pvalue = np.vectorize(Criterion(self.level, self.tails).pvalue)
        found = pvalue(excess, self.se, self.bias, self.degrees_of_freedom)
        return found if found.ndim else float(found)

    def columns(self) -> dict[str, Any]:
        return super().columns() | {"se": self.se, "bias": self.bias}

    def summary(self) -> dict[str, Any]:
        more = {"degrees_of_freedom": np.asarray(self.degrees_of_freedom).tolist()}
        if self.weights.shape[-1] <= 10_000:
            more["weights"] = self.weights.tolist()
        return super().summary() | more | {"breakdown": self.breakdown}

    def remarks(self) -> list[str]:
        name, first = self.bound_name, self.breakdown
        if first is None:
            return []
        if first == 0:
            return [f"The interval holds zero even with a {name} of 0."]
        if first == math.inf:
            return [f"The interval leaves out zero, whatever the {name}."]
        return [f"The interval first reaches zero at a {name} of {first:.4g}."]

    def panels(self) -> Mapping[str, Panel]:
        record, panels = self.sensitivity.to_record(), {}
        if self.breakdown is not None:
            bounds, *lines = record["path"].T
            named = zip(("estimate", "low", "high"), lines, strict=True)
            curves = [
                Curve(n, bounds, y, baseline=n != "estimate") for n, y in named if np.isfinite(y[0])
            ]
            title, zero = f"The interval against the {self.bound_name}", Level("zero", 0, 0)
            panels["bound"] = Panel(title, self.bound_name, self.target, curves, level=zero)
        positions, values, weights = record["dots"].T
        caption = "A dot is a mean over neighbouring rows that have weight." * record["is_binned"]
        for name, label, heights in (("data", "observed", values), ("weights", "weight", weights)):
            dots = [Curve(label, positions, heights, style="dots")]
            panels[name] = Panel(f"The {name}", self.axis_name, label, dots, caption=caption)
        return panels


def intervals(
    study: Study, criterion: Criterion, bounds: float | tuple[float, ...]
) -> dict[str, Any]:
    """Return the fields of an `EffectInterval` that hold figures, for one bound or a list."""
    rows, weights = [], []
    for bound in np.atleast_1d(bounds).tolist():
        weights.append((best := criterion.best(study.design, bound)).weights)
        figures = study.figures(best, bound)
        rows.append([bound, figures[0], *criterion.limits(*figures), *figures[1:]])
    table, is_list = np.array(rows), isinstance(bounds, tuple)
    names = ("estimate", "low", "high", "se", "bias", "degrees_of_freedom")
    later = functools.partial(_sensitivity, study, criterion, table[:, :4], weights[-1])
    return dict(zip(names, table.T[1:] if is_list else rows[0][1:], strict=True)) | {
        "weights": np.array(weights) if is_list else weights[0],
        "sensitivity": Sensitivity(later),
    }


def _sensitivity(
    study: Study, criterion: Criterion, asked: Floats, weights: Floats
) -> dict[str, Any]:
    """Return the breakdown value, rows of (bound, estimate, low, high), and the dots to draw."""
    path, first = list(asked), study.design.optimum(0)
    sign = math.copysign(1, first.weights @ study.y)

    @functools.cache
    def clearance(log_penalty: float) -> tuple[float, float, float]:
        """Return the estimate over the interval's reach towards 0, less 1; the bound; the bias."""
        penalty = math.exp(log_penalty)
        best = study.design.optimum(penalty) if penalty else first
        figures = study.figures(best, bound := criterion.bound_served(penalty, best))
        estimate, (low, high) = figures[0], criterion.limits(*figures)
        path.append(np.array([bound, estimate, low, high]))
        reach = estimate - low if sign > 0 else high - estimate
        return sign * estimate / max(reach, 1e-300) - 1, bound, best.bias

    # Each λ gives the best weights for one bound, so a search over λ needs no search within it.
    breakdown = 0.0 if clearance(-math.inf)[0] <= 0 else math.inf
    if breakdown and first.bias > 0:
        log = 2 * math.log(first.sd / first.bias) - 2
        before = log - 60
        # Where the bias has died away, larger bounds change nothing.
        while clearance(log)[0] > 0 and clearance(log)[2] * math.exp(log / 2) > 1e-3 * first.sd:
            # The length grows no faster than the bound, so a distant 0 allows a long step.
            before, log = log, log + 1.5 + math.log1p(min(clearance(log)[0], 1e3))
        if clearance(log)[0] <= 0:
            precision = max(study.design.precision, 1e-6)
            root = optimize.brentq(lambda at: clearance(at)[0], before, log, xtol=precision)
            breakdown = clearance(root)[1]
    if breakdown == math.inf:  # a dip to zero between two steps may show at the user's own bounds
        breakdown = asked[(asked[:, 2] <= 0) & (asked[:, 3] >= 0), 0].min(initial=math.inf)
    widest = max(asked[:, 0].max(), breakdown if breakdown < math.inf else 0)
    for share in (0.25, 0.5, 0.75, 1.25) if widest else ():
        clearance(2 * math.log(share * widest))
    rows = np.unique(path, axis=0)
    return _dots(study, weights) | {
        "breakdown": float(breakdown) if first.bias > 0 else None,
        "path": rows[rows[:, 0] <= (1.5 * widest or math.inf)],
    }


def _dots(study: Study, weights: Floats) -> dict[str, Any]:
    """Return (position, y, weight) for each row or, if they are many, for bins of them."""
    rows = np.column_stack([study.positions, study.y, weights])
    if is_binned := len(rows) > _MOST_DOTS:
        rows = rows[weights != 0]
        rows = rows[np.lexsort((rows[:, 2], rows[:, 0]))]
        starts = np.linspace(0, len(rows), 60, endpoint=False).astype(int)
        starts = np.union1d(starts, np.searchsorted(rows[:, 0], 0) % len(rows))
        rows = np.add.reduceat(rows, starts) / np.diff(starts, append=len(rows))[:, None]
    return {"dots": rows, "is_binned": is_binned}
