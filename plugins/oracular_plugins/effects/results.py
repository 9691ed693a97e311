"""The interval for an effect, and how it depends on the bound."""

import functools
import math
from collections.abc import Mapping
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
    """How the interval depends on the bound. It costs many more intervals, so it waits until asked.

    Args:
        study: The design and its observations.
        criterion: The kind of interval.
        asked: Rows of (bound, estimate, low, high), for the user's own bounds.
        weights: The (n,) weights to draw.
    """

    def __init__(self, study: Study, criterion: Criterion, asked: Floats, weights: Floats) -> None:
        self._study, self._criterion, self._asked, self._weights = study, criterion, asked, weights
        self._path: dict[float, tuple[float, ...]] = {}

    @functools.cached_property
    def breakdown(self) -> float | None:
        """The first bound at which the interval holds 0, or infinity. None if no bound matters."""
        plain = self._study.design.optimum(0)
        if plain.bias == 0:
            return None
        _, start, low, high, _ = self._at(-math.inf)
        if low <= 0 <= high:
            return 0.0

        def clearance(log: float) -> float:
            """Return the estimate over the interval's reach towards 0, less 1."""
            _, estimate, low, high, _ = self._at(log)
            return (estimate / (estimate - low) if start > 0 else estimate / (estimate - high)) - 1

        # Each λ gives the best weights for one bound, so a search over λ needs no search within it.
        # It ends at 0, or where the bias has died away and larger bounds change nothing.
        log = 2 * math.log(plain.sd / plain.bias) - 2
        before = log - 60
        while clearance(log) > 0 and self._at(log)[4] > 1e-3:
            # The length grows no faster than the bound, so a distant 0 allows a long step.
            room = min(clearance(log), 1e3)
            before, log = log, log + min(0.5 + 4 * room, 1.5) + math.log1p(room)
        found = math.inf
        if clearance(log) <= 0:
            precision = max(self._study.design.precision / 10, 1e-5)
            found = self._at(optimize.brentq(clearance, before, log, xtol=precision))[0]
        # A dip to 0 between two steps may show at the user's own bounds.
        return min([found, *(row[0] for row in self._asked.tolist() if row[2] <= 0 <= row[3])])

    @functools.cached_property
    def drawn(self) -> dict[str, Any]:
        """Rows of (bound, estimate, low, high) as "path", and (position, y, weight) as "dots"."""
        first = 0 if self.breakdown in (None, math.inf) else self.breakdown
        widest = max(self._asked[:, 0].max(), first)
        for share in (0, 0.1, 0.25, 0.5, 0.75, 1.25):
            self._at(2 * math.log(share * widest) if share * widest else -math.inf)
        path = np.unique([*self._asked, *(row[:4] for row in self._path.values())], axis=0)
        dots = np.column_stack([self._study.positions, self._study.y, self._weights])
        if is_binned := len(dots) > _MOST_DOTS:
            dots = dots[self._weights != 0]
            dots = dots[np.lexsort((dots[:, 2], dots[:, 0]))]
            starts = np.linspace(0, len(dots), 60, endpoint=False).astype(int)
            starts = np.union1d(starts, np.searchsorted(dots[:, 0], 0) % len(dots))
            dots = np.add.reduceat(dots, starts) / np.diff(starts, append=len(dots))[:, None]
        path = path[path[:, 0] <= (1.5 * widest or math.inf)]
        return {"path": path, "dots": dots, "is_binned": is_binned}

    def _at(self, log: float) -> tuple[float, ...]:
        """Return the bound that λ = exp(log) serves, the estimate, the ends, and √λ bias / sd."""
        if log not in self._path:
            best = self._study.design.optimum(penalty := math.exp(log))
            figures = self._study.figures(
                best, bound := self._criterion.bound_served(penalty, best)
            )
            ratio = math.sqrt(penalty) * best.bias / best.sd
            self._path[log] = bound, figures[0], *self._criterion.limits(*figures), ratio
        return self._path[log]

    def to_record(self) -> dict[str, Any]:
        return self.drawn | {"breakdown": self.breakdown}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        opened = cls.__new__(cls)
        opened.breakdown, opened.drawn = record["breakdown"], record
        return opened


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
        return self.sensitivity.breakdown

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
        record, panels = self.sensitivity.drawn, {}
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
    return dict(zip(names, table.T[1:] if is_list else rows[0][1:], strict=True)) | {
        "weights": np.array(weights) if is_list else weights[0],
        "sensitivity": Sensitivity(study, criterion, table[:, :4], weights[-1]),
    }
