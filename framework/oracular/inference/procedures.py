"""Chooses how to test a model, and applies that to one observation at a time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.inference import lattices
from oracular.inference.exact_tests import OutsideRegionTail, Region, Tail, Test
from oracular.inference.inversion import Inversion, Profile, pvalue_of
from oracular.inference.lattices import Lattice
from oracular.inference.likelihood import RIGHT_ANGLE, Likelihood
from oracular.inference.nuisance_bounds import BoundedTail, NuisanceBounds
from oracular.inference.orderings import Fits, Ordering
from oracular.inference.outcomes import outcomes_of
from oracular.inference.simulated_tests import MonteCarloTest
from oracular.inference.unconditional_tests import (
    EStepTest,
    StochasticOrderTest,
    UnconditionalTail,
    UnconditionalTest,
)
from oracular.models.statement.model import Model

# Limits on the outcomes times the points of a null set, for tests over all of the nuisance.
_MOST_WORK_WITH_E_STEP = 7e6
_MOST_WORK = 4e9
_MOST_OUTCOMES_WITHOUT_NUISANCE = 700


class Procedure:
    """The tests of a model with one choice of level, tails and ordering.

    Attributes:
        everywhere: The test over the whole parameter set, if the model is small enough for one.
            It serves every observation. Otherwise each gets a test on a `Region` of its own.
    """

    def __init__(
        self,
        model: Model,
        level: float,
        tails: str,
        ordering: str | Callable[..., Any] | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.size, self.tails, self.seed = Likelihood(model), 1 - level, tails, seed
        self.ordering = Ordering(ordering, self.model.width)
        self._whole = lattices.even_nodes(
            np.zeros(self.model.dim), np.full(self.model.dim, RIGHT_ANGLE)
        )
        self.everywhere = self._test_everywhere(is_default=ordering is None)

    def _test_everywhere(self, is_default: bool) -> UnconditionalTest | None:
        model = self.model
        if not (model.is_compact and model.is_discrete):
            return None
        points = lattices.allowed_points(model, self._whole)
        if (outcomes := outcomes_of(model, model.at(points), 1e-14)) is None:
            return None
        has_e_step = is_default and model.dim > 1
        most = _MOST_WORK_WITH_E_STEP if has_e_step else _MOST_WORK
        if outcomes.size > (_MOST_OUTCOMES_WITHOUT_NUISANCE if model.dim == 1 else most / 50):
            return None
        nodes, wanted = lattices.resolved(model, self._whole)
        count = math.prod(map(len, nodes))
        if wanted > 2 * count or outcomes.size * model.dim * count ** (1 - 1 / model.dim) > most:
            return None
        lattice = Lattice(model, nodes)
        if has_e_step:
            return EStepTest(lattice, outcomes, self.tails)
        return UnconditionalTest(lattice, outcomes, self.ordering)

    @functools.cached_property
    def bounds(self) -> NuisanceBounds | None:
        """Bounds for the p-values of the test `everywhere`, if its model allows them."""
        return NuisanceBounds.of(self.everywhere) if self.everywhere else None

    def region_around(self, observed: Floats, top: float) -> Region:
        """Return the parameters that fit an observation whose greatest log likelihood is `top`."""
        # Without a nuisance, a wide region costs nothing but more outcomes.
        miss = self.size * (2e-5 if self.model.dim > 1 else 2e-14)
        return Region(observed, top + math.log(miss) - 1.5 * self.model.dim - 1, miss)

    def analyse(self, observed: Floats) -> "Analysis":
        """Return the analysis of one (width,) observation."""
        model, test = self.model, self.everywhere
        peaks, logs = lattices.fitted(model, observed, test.lattice.nodes if test else self._whole)
        if test is not None and test.outcomes.index_of(observed) is not None:
            return Analysis(self, test, observed, peaks[0], logs[0])
        region = self.region_around(observed, logs[0])
        distinct = np.unique(peaks.round(4), axis=0, return_index=True)[1]
        likely = peaks[distinct[logs[distinct] >= region.least]]
        nodes = lattices.even_nodes(*lattices.likely_box(model, observed, likely, region.least))
        if model.is_discrete:
            nodes, _ = lattices.resolved(model, nodes, (observed, region.least))
        lattice = Lattice(model, nodes)
        likely = lattice.points[model.at(lattice.points).log_likelihood(observed) >= region.least]
        spread = np.vstack(
            [peaks[:1], likely[:: max(len(likely) // (2000 if model.is_discrete else 100), 1)]]
        )
        outcomes = outcomes_of(model, model.at(spread), region.miss / 10, observed)
        if outcomes is None:
            simulated = MonteCarloTest(lattice, self.ordering, region, self.size, self.seed)
            return Analysis(self, simulated, observed, peaks[0], logs[0])
        local = UnconditionalTest(lattice, outcomes, self.ordering, region)
        if self.ordering.name == "likelihood-ratio" and self.tails != "shortest":
            local = StochasticOrderTest.in_place_of(local, region, spread)
        return Analysis(self, local, observed, peaks[0], logs[0])


class Analysis:
    """The estimate, the interval and the p-values of one observation."""

    def __init__(
        self, procedure: Procedure, test: Test, observed: Floats, fit: Floats, top: float
    ) -> None:
        self.procedure, self.test, self.observed, self.fit = procedure, test, observed, fit
        self.top, self._model = top, procedure.model

    @functools.cached_property
    def estimate(self) -> float:
        """The target at the maximum of the likelihood."""
        # The lattice gives the search a better scale than it first had. Eight digits are right.
        fit = Fits.of(
            self.test.lattice, self.observed[None], self.fit[None], precision=2e-5
        ).angles[0]
        return float(f"{self._model.stated_target(fit):.8g}")

    def tail(self, null: float) -> Tail:
        """Return the outcomes at least as extreme as the one observed."""
        test = self.test
        inside = float(np.clip(null, *test.lattice.reach))
        found = test.tail(self.observed, inside, self.procedure.tails != "shortest")
        above = self._model.target(self.fit[None])[0] - null
        return found or OutsideRegionTail(null, above, test.region.miss if test.region else 0)

    def pvalue(self, null: float) -> float:
        """Return the p-value of one value of the target. It is zero for an impossible value."""
        low, high = self.test.lattice.limits
        if not low <= null <= high:
            return 0.0
        tail = self.tail(null)
        if self.bounds and isinstance(tail, UnconditionalTail):
            tail = BoundedTail(tail, self.bounds)
        return pvalue_of(tail, self.procedure.tails)

    @property
    def bounds(self) -> NuisanceBounds | None:
        """What bounds the maximum behind `pvalue`, or None if it is only searched for."""
        return self.procedure.bounds if self.test is self.procedure.everywhere else None

    @functools.cached_property
    def profile(self) -> Profile:
        """The profile likelihood of the target, from the lattice's points of high likelihood."""
        lattice, model = self.test.lattice, self._model
        falls = self.top - model.at(lattice.points).log_likelihood(self.observed)
        likely = falls < (self.top - self.test.region.least if self.test.region else 20)
        targets = np.append(lattice.targets[likely], model.target(self.fit[None]))
        falls, known = np.append(falls[likely], 0), np.isfinite(targets)
        return Profile.of(targets[known], falls[known], lattice.reach, lattice.inner_reach)

    def likely_range(self, root: float) -> tuple[float, float]:
        """Return a finite range of the target that holds the values within `root` errors."""
        profile, (low, high) = self.profile, self.test.lattice.limits
        near, count = np.flatnonzero(profile.roots <= root), len(profile.values)
        first, last = max(near[0] - 1, 0), min(near[-1] + 1, count - 1)
        first = count // 6 if first < 2 and math.isinf(low) else first
        last = count - 1 - count // 6 if last > count - 3 and math.isinf(high) else last
        return float(profile.values[min(first, last - 1)]), float(profile.values[max(last, 1)])

    def pvalue_curve(self) -> tuple[Floats, Floats]:
        """Return values across the interval and a little past it, and their p-values."""
        low, high = self.likely_range(3.2)
        ends = [each for each in (*self.ends, self.estimate) if low < each < high]
        is_quick = isinstance(self.test, EStepTest) or self._model.dim == 1
        count = 60 if is_quick and isinstance(self.test, UnconditionalTest) else 16
        values = np.union1d(np.linspace(low, high, count), ends)
        tails, size = self.procedure.tails, self.procedure.size
        return values, np.array([pvalue_of(self.tail(each), tails, size) for each in values])

    def values_outside(
        self, low: float, high: float, count: int, rng: np.random.Generator
    ) -> list[float]:
        """Return random values outside an interval, most of them close to its ends."""
        profile, last = self.profile, len(self.profile.values) - 1
        if math.isnan(low):
            return [profile.value(each) for each in rng.uniform(0, last, count)]
        shares = rng.random((2, count // 2)) ** 4
        below = profile.position(low) * (1 - shares[0])
        above = last - (last - profile.position(high)) * (1 - shares[1])
        values = np.array([profile.value(each) for each in np.append(below, above)])
        values = values.round() if self._model.target_is_whole else values
        return list(values[(values < low) | (values > high)].tolist())

    @functools.cached_property
    def ends(self) -> tuple[float, float]:
        """The interval. Both ends are NaN if every value is rejected."""
        test, tails, size = self.test, self.procedure.tails, self.procedure.size
        search = Inversion(self.tail, test.cheapest_near, tails, size, self.profile, test.tolerance)
        low = search.end(upper=False)
        high = math.nan if math.isnan(low) else search.end(upper=True)
        if math.isnan(high):
            return math.nan, math.nan
        low, high = max(low, test.lattice.limits[0]), min(high, test.lattice.limits[1])
        if self._model.target_is_whole:
            low, high = math.floor(low + 0.5 + 1e-4), math.ceil(high - 0.5 - 1e-4)
        return float(low), float(high)
