"""What every exact test of one value of the target offers, and the statistic of each outcome."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.inference.lattices import Lattice
from oracular.inference.orderings import Fits, Ordering
from oracular.inference.outcomes import Outcomes
from oracular.numerics.blocks import in_blocks


@attrs.frozen(eq=False)
class Region:
    """The parameters at which `observed` has a log likelihood of at least `least`.

    The true parameter lies outside with a chance of at most `miss`. So a p-value stays valid if its
    maximum is taken over the region only, and `miss` is added (Berger and Boos, 1994).
    """

    observed: Floats
    least: float
    miss: float


@attrs.frozen(eq=False)
class NullSet:
    """Points spread over the parameters with one target, and the outcomes' chances at each."""

    value: float
    points: Floats
    logs: Sequence[Floats]
    masses: Sequence[Floats]


class Tail(ABC):
    """The outcomes that are at least as extreme as an observed one, under one null value.

    A `side` is "greater", "less" or "shortest", which counts both directions.
    """

    null: float
    statistic: float

    @abstractmethod
    def chance(self, side: str, near: float | None = None) -> float:
        """Return the largest chance of the tail. It is accurate only around `near`, if given."""

    def bound(self, other: "Tail", side: str, near: float) -> float:
        """Return the most that `chance` can be between this null value and a nearby tail's."""
        return max(self.chance(side, near), other.chance(side, near))

    def jumps(self, other: "Tail", side: str) -> list[float]:
        """Return null values that bracket a change of the tail between the two, if known."""
        return []


@attrs.define
class OutsideRegionTail(Tail):
    """The tail at a null value that no parameter of the `Region` has."""

    null: float
    statistic: float
    miss: float

    def chance(self, side: str, near: float | None = None) -> float:
        return 1.0 if side == ("less" if self.statistic > 0 else "greater") else self.miss


class Test(ABC):
    """A test of every value of the target.

    Attributes:
        lattice: Covers the parameters over which the p-value is maximised.
        region: Those parameters, unless they are the whole set.
        tolerance: The relative precision to which it is worth matching a p-value to the size.
        evidence: What the p-values rest on, as `Interval.evidence` gives it.
    """

    tolerance: float
    evidence: dict[str, Any]

    def __init__(self, lattice: Lattice, ordering: Ordering, region: Region | None) -> None:
        self.lattice, self.ordering, self.region = lattice, ordering, region
        self.model = lattice.model

    def cheapest_near(self, null: float) -> float:
        """Return a null value close to this one that takes the least work to test."""
        return null

    @abstractmethod
    def tail(self, observed: Floats, null: float, is_one_sided: bool) -> Tail | None:
        """Return the tail of a (width,) observation, or None if no parameter has that target."""


class GridTest(Test):
    """A test whose `outcomes` are listed on a grid, with their maximum likelihood fits."""

    outcomes: Outcomes
    _free: dict[int, Floats]

    @functools.cached_property
    def at_knots(self) -> Fits:
        """The maximum likelihood fits of the outcomes' knots."""
        points, outcomes = self.lattice.points, self.outcomes
        # A stride that is prime to the lattice's sides visits all of its rows and columns.
        most = max(2e6 // outcomes.knot_count, 64)
        if len(points) > most:
            points = points[np.random.default_rng(0).permutation(len(points))[: int(most)]]
        best, _ = outcomes.likeliest(outcomes.log_masses(self.model.at(points)), outcomes.knots)
        # For measurements the lattice does not follow the standard error, which may be far smaller.
        precision = 1e-4 if outcomes.continuous else 0.01
        return Fits.of(self.lattice, outcomes.data(outcomes.knots), points[best], None, precision)

    def free_fits(self, chosen: Ints) -> Fits:
        """Return the maximum likelihood fits of some outcomes. They serve every null value."""
        if len(new := np.array([each for each in chosen.tolist() if each not in self._free])):
            starts = self.at_knots.angles[self.outcomes.nearest_knots(new)]
            found = Fits.of(self.lattice, self.outcomes.data(new), starts)
            self._free.update(
                zip(new.tolist(), np.column_stack([found.angles, found.logs]), strict=True)
            )
        rows = np.array([self._free[each] for each in chosen.tolist()])
        return Fits(rows[:, :-1], rows[:, -1])


class Statistics:
    """The statistic of every outcome under one null value.

    It is computed at the knots and interpolated between them. `settle` then computes it for the
    outcomes that are close enough to a threshold for the difference to matter.
    """

    def __init__(self, test: GridTest, null_set: NullSet, values: Floats | None = None) -> None:
        self._test, self._null_set, outcomes = test, null_set, test.outcomes
        self._exact = None
        if values is not None:
            self.values = values
        elif not test.ordering.needs_fits:
            given = test.ordering.given
            every = np.arange(outcomes.size)
            self.values = in_blocks(lambda at: given(outcomes.data(at), null_set.value), every)
        else:
            self.values = found = self._evaluated(outcomes.knots, lambda: test.at_knots)
            if outcomes.knot_count < outcomes.size:
                # Far from any threshold, a gentler function is easier to interpolate.
                gentle = np.arcsinh(found / 10)
                cubic = outcomes.interpolate(gentle)
                self.values = 10 * np.sinh(cubic)
                linear = outcomes.interpolate(gentle, degree=1)
                self._doubt = (2 if outcomes.continuous else 5) * abs(cubic - linear)
                self._exact = np.zeros(outcomes.size, bool)
                self._exact[outcomes.knots] = True

    def _evaluated(self, chosen: Ints, free: Callable[[], Fits]) -> Floats:
        test, null_set = self._test, self._null_set
        data = test.outcomes.data(chosen)
        best, logs = test.outcomes.likeliest(null_set.logs, chosen)
        fits = Fits(null_set.points[best], logs)
        if test.model.dim > 1 or test.outcomes.continuous:
            fits = Fits.of(test.lattice, data, fits.angles, null_set.value, test.ordering.precision)
        return test.ordering.from_fits(test.lattice, data, null_set.value, fits, free)

    def compute(self, chosen: Ints) -> float:
        """Replace the interpolated values of some outcomes. Return the largest surprise."""
        if self._exact is None or not len(chosen := chosen[~self._exact[chosen]]):
            return 0.0
        found = self._evaluated(chosen, lambda: self._test.free_fits(chosen))
        change = abs(np.arcsinh(found / 10) - np.arcsinh(self.values[chosen] / 10)) * 10
        self.values[chosen], self._exact[chosen] = found, True
        return float((change - self._doubt[chosen] / 2).max(initial=0))

    def settle(self, outcome: int, both_ways: bool) -> None:
        """Make the statistic exact for an outcome, and for all that could be on its other side."""
        if self._exact is None:
            return
        radius = 0.004
        for _ in range(6):
            mine = self.values[outcome]
            gaps = abs(abs(self.values) - abs(mine)) if both_ways else abs(self.values - mine)
            stretch = np.hypot(1, mine / 10)
            close = np.flatnonzero(gaps / stretch - self._doubt <= radius)
            logs = self._test.outcomes.likeliest(self._null_set.logs, close)[1]
            surprise = self.compute(np.union1d(close[logs > logs.max() - 12], outcome))
            surprise += abs(self.values[outcome] - mine) / stretch
            if 2 * surprise <= radius:
                return
            radius = 3 * surprise
