"""A max oracle that bounds the maximum, for objectives of up to three real parameters."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain
from oracular.games.grid_search import GridSearch
from oracular.games.oracles import MaxOracle, Objective, Peaks
from oracular.numerics.branch_and_bound import maximum
from oracular.numerics.enclosures import Enclosure
from oracular.numerics.interpolation import interpolated

MOST_REAL_PARAMETERS = 3
_MOST_POINTS = 30_000
_MOST_BOXES = 200_000  # with constraints a box costs five times as much, and a fifth are allowed


@attrs.frozen(eq=False)
class Cover:
    """An enclosure of an objective on boxes whose images cover its domain, or a region of it.

    Attributes:
        enclosure: The objective, as a function of the boxes' coordinates.
        onto: Takes rows of those coordinates to rows of parameters.
        margins: Takes such rows to (rows, constraints) numbers that are all ≥ 0 in that region.
            It is None if the boxes hold nothing else.
        is_exact: Whether the enclosure's errors are only those of rounding, and no estimates.
    """

    enclosure: Enclosure
    onto: Callable[[Floats], Floats]
    margins: Callable[[Floats], Floats] | None = None
    is_exact: bool = False


@runtime_checkable
class Enclosable(Protocol):
    """An objective that knows enough of its own form to enclose itself."""

    def __call__(self, points: Floats, /) -> Floats: ...

    def cover(self, points: Floats, values: Floats, tolerance: float) -> list[Cover] | None:
        """Return covers of the domain to a relative `tolerance`. It takes `values` at `points`."""


@attrs.frozen(eq=False)
class Ceiling:
    """A bound on an objective over its whole domain.

    Attributes:
        value: The bound.
        peak: The highest point of the domain that was seen, with the objective's own value there.
            That is far below the bound if the constraints could not be followed.
        cover: What the bound rests on. Of several covers, it is the least exact.
    """

    value: float
    peak: Peaks
    cover: Cover


@attrs.frozen(eq=False)
class BranchAndBound(MaxOracle):
    """Finds the global maximum by branch and bound on an enclosure of the objective.

    It asks an `Enclosable` objective for its enclosure, and interpolates any other.

    Args:
        search: Finds the lower peaks, which a driver also wants. It is all that is left where
            the objective is too rough to enclose.
        tolerance: The error allowed to the enclosure, as a share of the objective's size.
    """

    search: MaxOracle = attrs.Factory(GridSearch)
    tolerance: float = 1e-6

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        peaks = self.search.maximise(objective, domain, rng, hints)
        if (found := self.ceiling(objective, domain, peaks.points, peaks.values)) is None:
            return peaks
        points = np.concatenate([peaks.points, found.peak.points])
        return Peaks.among(points, np.append(peaks.values, found.peak.values), domain, 1e-9)

    def ceiling(
        self, objective: Objective, domain: Domain, points: Floats, values: Floats
    ) -> Ceiling | None:
        """Bound the objective, or return None if it cannot be enclosed.

        Args:
            objective: The function.
            domain: The set over which to bound it.
            points: Some (points, dim) of that set. The higher they are, the less is the work.
            values: The objective at each of them.
        """
        if isinstance(objective, Enclosable):
            covers = objective.cover(points, values, self.tolerance)
        else:
            covers = self._interpolated(objective, domain, points, values)
        if not covers:
            return None
        slack, floor = self.tolerance / 10 * float(abs(values).max()), values.max()
        ceiling = floor
        for cover in covers:
            most_boxes = _MOST_BOXES // (5 if cover.margins else 1)
            found = maximum(
                cover.enclosure, slack, margins=cover.margins, floor=floor, most_boxes=most_boxes
            )
            ceiling, floor = max(ceiling, found.ceiling), found.value
            if found.point is not None:
                best = domain.project(cover.onto(found.point[None]))
                points, values = np.concatenate([points, best]), np.append(values, objective(best))
        highest, weakest = [values.argmax()], min(covers, key=lambda each: each.is_exact)
        return Ceiling(ceiling, Peaks(points[highest], values[highest]), weakest)

    def _interpolated(
        self, objective: Objective, domain: Domain, points: Floats, values: Floats
    ) -> list[Cover] | None:
        """The objective may be undefined outside its domain, so the bounding box is projected."""
        if domain.dim > MOST_REAL_PARAMETERS:
            return None
        enclosure = interpolated(
            lambda rows: objective(domain.project(rows)),
            domain.low,
            domain.high,
            [12] * domain.dim,
            tolerance=self.tolerance,
            most_points=_MOST_POINTS,
            known=(points, values),
        )
        return None if enclosure is None else [Cover(enclosure, domain.project)]
