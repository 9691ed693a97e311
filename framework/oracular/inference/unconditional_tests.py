"""Exact unconditional tests of one value of the target, by sums over a grid of outcomes.

The p-value is the largest chance, over the parameters with that target, of an outcome at least as
extreme as the one observed. Any ordering of the outcomes that is fixed before the data are seen
makes it valid.
"""

import functools

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.inference.climbing import climb
from oracular.inference.exact_tests import GridTest, NullSet, Region, Statistics, Tail
from oracular.inference.lattices import Lattice, peaks_among
from oracular.inference.orderings import Ordering, margins, signed_root
from oracular.inference.outcomes import Outcomes
from oracular.numerics.blocks import blocks

_MOST_PEAKS = 32
_ANCHORS_A_NODE = 1.3
# Relative, by the number of statistics. Only a lone one may have heavy tails or a moving support.
_QUADRATURE_ALLOWANCE = {1: 1e-2, 2: 2e-3}


class UnconditionalTest(GridTest):
    """Tests by sums over some outcomes, for the parameters of a lattice or those in a region."""

    def __init__(
        self, lattice: Lattice, outcomes: Outcomes, ordering: Ordering, region: Region | None = None
    ) -> None:
        super().__init__(lattice, ordering, region)
        self.outcomes, has_nuisance = outcomes, self.model.dim > 1
        self.tolerance = 1e-4 if has_nuisance and region else 1e-5 if has_nuisance else 1e-8
        if outcomes.continuous and has_nuisance:
            self.tolerance = 1e-3
        self.evidence = {
            "method": "quadrature" if outcomes.continuous else "exact sum",
            "ordering": ordering.name,
        }
        self._allowance = _QUADRATURE_ALLOWANCE[len(outcomes.axes)] if outcomes.continuous else 0.0
        self._free = {}

    def null_set(self, value: float) -> NullSet | None:
        """Return the parameters whose target is `value`, or None if there are none."""
        points = self.lattice.with_target(value)
        if self.region is not None and self.model.dim > 1 and len(points):
            likely = self.model.at(points).log_likelihood(self.region.observed) >= self.region.least
            points = points[likely]
        if not len(points):
            return None
        laws = self.model.at(points)
        if self.region is not None and self.model.dim == 1:
            if not (likely := laws.log_likelihood(self.region.observed) >= self.region.least).any():
                return None
            points, laws = points[likely], laws if likely.all() else self.model.at(points[likely])
        logs = self.outcomes.log_masses(laws)
        return NullSet(value, points, logs, [np.exp(each) for each in logs])

    def tail(self, observed: Floats, null: float, is_one_sided: bool) -> Tail | None:
        if (null_set := self.null_set(null)) is None:
            return None
        outcome = self.outcomes.index_of(observed)
        assert outcome is not None
        return UnconditionalTail(self, null_set, self.statistics(null_set, is_one_sided), outcome)

    def statistics(self, null_set: NullSet, is_one_sided: bool) -> Statistics:
        """Return the statistic of every outcome."""
        inner = float(np.clip(null_set.value, *self.lattice.inner_reach))
        if is_one_sided and inner != null_set.value and self.ordering.name == "likelihood-ratio":
            # At an end of the target's range half of the outcomes tie. Just inside it none do.
            null_set = self.null_set(inner) or null_set
        return Statistics(self, null_set)

    def anchors_between(self, low: float, high: float) -> Floats:
        """Return the null values at which the ordering changes abruptly."""
        return np.zeros(0)

    def largest(self, null_set: NullSet, shares: Floats, near: float | None = None) -> float:
        """Return the largest chance over a null set of the outcomes with these (size,) shares.

        The search between the set's points is left out if the result is far from `near`.
        """
        model, outcomes, region = self.model, self.outcomes, self.region
        chances = outcomes.chance(null_set.masses, shares)
        top, nuisances = float(chances.max()), model.dim - 1
        doubt = (0.85 if region is None else 0.97) ** nuisances
        if self.lattice.has_corners:  # the points stop short of a corner, where peaks lie
            doubt = 0.3
        if nuisances and 0 < top < 1 and (near is None or doubt * near < top < 1.02 * near):

            def log_chance(angles: Floats, _: Ints) -> Floats:
                laws = model.at(angles)
                masses = [np.exp(each) for each in outcomes.log_masses(laws)]
                logs = np.log(np.maximum(outcomes.chance(masses, shares), 1e-300))
                if region is None:
                    return logs
                return np.where(laws.log_likelihood(region.observed) >= region.least, logs, -np.inf)

            high = np.where(chances > doubt * top, chances, -np.inf)
            peaks = peaks_among(self.lattice.positions(null_set.points), high, _MOST_PEAKS)
            starts = null_set.points[peaks]
            steps = self.lattice.spacing(starts) / 2
            precision = 0.03 if region is None else 0.2
            precision = 5e-3 if self.lattice.has_corners else precision
            logs = climb(model, log_chance, starts, steps, null_set.value, precision=precision)[1]
            top = max(top, float(np.exp(logs.max())))
        return min(top * (1 + self._allowance) + (region.miss if region else 0), 1.0)


class UnconditionalTail(Tail):
    """The tail of the observed statistic at one null value, summed over the outcomes."""

    def __init__(
        self, test: UnconditionalTest, null_set: NullSet, statistics: Statistics, outcome: int
    ) -> None:
        self._test, self._null_set, self.null = test, null_set, null_set.value
        self._statistics, self._outcome = statistics, outcome
        self.statistic = float(statistics.values[outcome])
        self._shares: dict[str, Floats] = {}
        self._chances: dict[tuple[str, float | None], float] = {}

    def margins(self, side: str) -> Floats:
        """How far each outcome's statistic lies beyond the observed one on `side`, (outcomes,)."""
        values = self._statistics.values
        return margins(values, values[self._outcome], side)

    def shares(self, side: str) -> Floats:
        """Return how much of each outcome is in the tail. Only a cell can be partly in it."""
        if side not in self._shares:
            self._statistics.settle(self._outcome, side == "shortest")
            self._shares[side] = shares_of(self._test.outcomes, self.margins(side))
        return self._shares[side]

    def chance(self, side: str, near: float | None = None) -> float:
        if (side, near) not in self._chances:
            shares = self.shares(side).astype(float)
            self._chances[side, near] = self._test.largest(self._null_set, shares, near)
        return self._chances[side, near]

    def bound(self, other: Tail, side: str, near: float) -> float:
        """The chance, at both ends, of every outcome that is in the tail anywhere between them."""
        plain, test = super().bound(other, side, near), self._test
        if plain > near or not isinstance(other, UnconditionalTail) or test.outcomes.continuous:
            return plain
        shares = [self.shares(side) > 0, other.shares(side) > 0]
        if plain > near / 8:
            for anchor in test.anchors_between(*sorted([self.null, other.null])):
                values = test.statistics(attrs.evolve(self._null_set, value=anchor), False).values
                shares.append(margins(values, values[self._outcome], side) >= 0)
        union = np.any(shares, axis=0)
        wider = [each for each in (self, other) if (each.shares(side) != union).any()]
        return max([plain, *(test.largest(e._null_set, union.astype(float), near) for e in wider)])

    def jumps(self, other: Tail, side: str) -> list[float]:
        test, width = self._test, other.null - self.null
        if not isinstance(other, UnconditionalTail) or test.outcomes.continuous:
            return []
        if isinstance(test, EStepTest):
            return test.jumps(self.null, other.null)
        flipped = np.flatnonzero(self.shares(side) != other.shares(side))
        if len(flipped) > 400:
            return []
        logs = test.outcomes.likeliest(self._null_set.logs, flipped)[1]
        flipped = flipped[logs > -20]
        if not 0 < len(flipped) <= 6:
            return []
        here, there = self.margins(side)[flipped], other.margins(side)[flipped]
        share = np.sort(here / (here - there))[len(flipped) // 2]
        return [self.null + width * each for each in (share - 0.004, share + 0.004) if 0 < each < 1]


def shares_of(outcomes: Outcomes, margins: Floats) -> Floats:
    """Return how much of each outcome has a margin of zero or more, given that at its centre."""
    if not outcomes.continuous:
        return np.asarray(margins >= 0)
    grid = margins.reshape(outcomes.shape)
    # At a jump, the gentler of the two slopes is the one that holds within the cell.
    widths = [abs(np.gradient(grid, axis=axis)) for axis in outcomes.continuous]
    width = np.sqrt(sum(each**2 for each in widths)).ravel()
    flat = width < 1e-9
    return np.where(flat, margins >= 0, np.clip(0.5 + margins / (width + flat), 0, 1))


class StochasticOrderTest(UnconditionalTest):
    """Tests of a model whose one statistic rises or falls with the target, ordered by its value.

    That is the likelihood ratio's order wherever the ratio is monotone. It needs no fits, which are
    imprecise where the likelihood jumps, and a measurement's tail ends exactly at the observation.
    """

    def __init__(self, test: UnconditionalTest, region: Region, direction: int) -> None:
        (axis,) = test.outcomes.axes
        if axis.edges is not None:
            at = test.outcomes.index_of(region.observed) or 0
            edges = axis.edges.copy()
            edges[at : at + 2] = region.observed
            axis = attrs.evolve(axis, edges=edges)
        super().__init__(test.lattice, Outcomes([axis]), test.ordering, region)
        self._direction, self._allowance = direction, min(self._allowance, 2e-5)

    @classmethod
    def in_place_of(
        cls, test: UnconditionalTest, region: Region, points: Floats
    ) -> UnconditionalTest:
        """Return this test if the laws at `points` are stochastically ordered, or else `test`."""
        model = test.model
        if model.dim > 1 or model.width > 1:
            return test
        points = points[np.argsort(model.target(points))][:: max(len(points) // 24, 1)]
        cdfs = np.exp(test.outcomes.log_masses(model.at(points))[0]).cumsum(axis=1)
        steps = np.diff(cdfs, axis=0)
        direction = int((steps < -1e-6).any()) - int((steps > 1e-6).any())
        return cls(test, region, direction) if direction else test

    def statistics(self, null_set: NullSet, is_one_sided: bool) -> Statistics:
        median = np.searchsorted(null_set.masses[0][0].cumsum(), 0.5)
        places = np.arange(self.outcomes.size, dtype=float) - median
        return Statistics(self, null_set, self._direction * places)


class EStepTest(UnconditionalTest):
    """Tests that order outcomes by an estimated p-value: the E step of Lloyd (2008).

    That p-value is the chance of a more extreme likelihood ratio, at the fitted nuisance. It jumps
    about as the null value moves, which would leave slivers of accepted values that no search could
    find. So it is computed at fixed anchors, and each null value takes the nearest one's ordering.
    """

    def __init__(self, lattice: Lattice, outcomes: Outcomes, tails: str) -> None:
        super().__init__(lattice, outcomes, Ordering(None, lattice.model.width))
        self.evidence["ordering"] = "likelihood-ratio with an E step"
        self._both_ways = tails == "shortest"
        count = int(_ANCHORS_A_NODE * sum(map(len, lattice.nodes))) | 1
        ranks = np.sin(np.pi / 2 * (np.arange(count) + 0.5) / count) ** 2
        inner = np.clip(lattice.targets, *lattice.inner_reach)
        low, high = lattice.inner_reach
        anchors = np.quantile(inner[(low < inner) & (inner < high)], ranks)
        # The usual null values are anchors, so that their tests keep the model's symmetries.
        for usual in (0.0, 1.0):
            if anchors[0] < usual < anchors[-1]:
                distances = abs(anchors - usual)
                anchors = np.where(distances <= distances.min() + 1e-9, usual, anchors)
        self._anchors = np.unique(anchors)
        self._breaks = (self._anchors[1:] + self._anchors[:-1]) / 2
        self._null_sets = functools.lru_cache(64)(super().null_set)
        self._ordered = functools.lru_cache(max(20_000_000 // outcomes.size, 8))(self._order)

    def null_set(self, value: float) -> NullSet | None:
        # The two sides of a change of ordering differ in the last bit, and share their parameters.
        is_past_break = np.nextafter(value, -np.inf) in self._breaks
        found = self._null_sets(float(np.nextafter(value, -np.inf) if is_past_break else value))
        return found and attrs.evolve(found, value=value)

    def cheapest_near(self, null: float) -> float:
        inside = self._anchors[0] < null < self._anchors[-1]
        return float(self._anchors[np.searchsorted(self._breaks, null)]) if inside else null

    def statistics(self, null_set: NullSet, is_one_sided: bool) -> Statistics:
        anchor = int(np.searchsorted(self._breaks, null_set.value))
        return Statistics(self, null_set, self._ordered(anchor))

    def anchors_between(self, low: float, high: float) -> Floats:
        first, last = np.searchsorted(self._breaks, [low, high])
        return self._anchors[first + 1 : last]

    def jumps(self, start: float, end: float) -> list[float]:
        """Return a null value on each side of the middle change of ordering between two."""
        low, high = sorted([start, end])
        breaks = self._breaks[(low <= self._breaks) & (self._breaks < high)]
        if not len(breaks):
            return []
        middle = float(breaks[len(breaks) // 2])
        return [each for each in (middle, np.nextafter(middle, np.inf)) if low < each < high]

    @functools.cached_property
    def _free_everywhere(self) -> tuple[Floats, Floats]:
        """Each outcome's greatest log likelihood, and its estimate as a position among anchors."""
        fits, interpolate = self.at_knots, self.outcomes.interpolate
        places = np.interp(
            self.model.target(fits.angles), self._anchors, np.arange(len(self._anchors))
        )
        ends = (places == len(self._anchors) - 1) * 1.0 - (places == 0)
        return interpolate(fits.logs.clip(-700)), interpolate(np.nan_to_num(places + ends))

    def _order(self, anchor: int) -> Floats:
        outcomes, null_set = self.outcomes, self.null_set(self._anchors[anchor])
        free, places = self._free_everywhere
        if null_set is None:
            return places - anchor
        fitted, logs = outcomes.likeliest(null_set.logs, np.arange(outcomes.size))
        roots = signed_root(free, logs, places - anchor)
        pvalues = np.empty(outcomes.size)
        sides = [np.flatnonzero(roots > 0), np.flatnonzero(roots <= 0)]
        for part in [np.arange(outcomes.size)] if self._both_ways else sides:
            order = part[np.argsort(-abs(roots[part]))]
            sizes = -abs(roots[order])
            last_tie = np.searchsorted(sizes, sizes + 1e-6, side="right") - 1
            places_on_axes = np.unravel_index(order, outcomes.shape)
            for block in blocks(len(null_set.points), len(order), 2**17):
                rows = np.flatnonzero((fitted[order] >= block.start) & (fitted[order] < block.stop))
                if len(rows):
                    end = last_tie[rows[-1]] + 1
                    parts = (
                        e[block].take(at[:end], axis=1)
                        for e, at in zip(null_set.masses, places_on_axes, strict=True)
                    )
                    tails = functools.reduce(np.ndarray.__imul__, parts).cumsum(axis=1)
                    pvalues[order[rows]] = tails[fitted[order[rows]] - block.start, last_tie[rows]]
        if self._both_ways:  # accepting the likelier of two similar outcomes takes fewer of them
            pvalues += 2 * np.exp(logs)
        # The root itself orders the outcomes that are too unlikely to have a p-value in floats.
        size = np.where(
            pvalues > 1e-250, np.sqrt(-2 * np.log(pvalues.clip(1e-300, 1))), 34 + abs(roots)
        )
        return np.where(roots > 0, size, -size)
