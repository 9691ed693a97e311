"""From tests of single values to an interval: the hull of the values that are not rejected."""

import math
from collections.abc import Callable, Iterator

import attrs
import numpy as np
import scipy.special

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.inference.exact_tests import Tail

_BINS = 48


def pvalue_of(tail: Tail, tails: str, near: float | None = None) -> float:
    """Return the p-value. A central one is twice the smaller of the one-sided ones."""
    if tails != "central":
        return tail.chance(tails, near)
    first, second = ("greater", "less") if tail.statistic > 0 else ("less", "greater")
    half = tail.chance(first, near and near / 2)
    # The two tails hold every outcome, so the other one is at least 1 − half.
    return min(2 * (half if half <= 0.5 else min(half, tail.chance(second, near and near / 2))), 1)


@attrs.frozen(eq=False)
class Profile:
    """The profile likelihood of the target, roughly, from the points of a lattice.

    Attributes:
        values: Rising values of the target, about evenly spaced in standard errors.
        roots: At each, the root of twice the fall of the log likelihood from its maximum.
    """

    values: Floats
    roots: Floats

    @classmethod
    def of(cls, targets: Floats, falls: Floats, reach: Floats, inner: Floats) -> "Profile":
        """Build it from the targets and falls in log likelihood at some points."""
        order = np.argsort(targets)
        ranks = np.sin(np.linspace(0, np.pi / 2, _BINS + 1)) ** 2
        bins = np.split(order, np.unique((ranks[1:-1] * len(order)).astype(int).clip(1)))
        best = [each[falls[each].argmin()] for each in bins if len(each)]
        values = np.concatenate([targets[best].clip(*inner), reach, inner])
        ends = np.interp(values[-4:], targets[best], falls[best], np.inf, np.inf)
        values, first = np.unique(values.clip(*reach), return_index=True)
        return cls(values, np.sqrt(2 * np.append(falls[best], ends)[first].clip(0, 1e6)))

    def position(self, value: float) -> float:
        """The fractional index of a value of the target among `values`."""
        return float(np.interp(value, self.values, np.arange(len(self.values))))

    def value(self, position: float) -> float:
        """The value of the target at a fractional index. This inverts `position`."""
        return float(np.interp(position, np.arange(len(self.values)), self.values))

    def landmarks(self, critical: float) -> list[float]:
        """Return the values to test first: the ends, each peak, and wherever the root has moved."""
        roots = np.minimum(self.roots, critical + 1.3)
        chosen = [1]
        for at in range(2, len(roots) - 2):
            is_high = roots[at] < critical + 1.3
            is_peak = roots[at - 1] > roots[at] <= roots[at + 1]
            is_foot = not is_high and min(roots[at - 1], roots[at + 1]) < critical + 1.3
            is_far = is_high and at - chosen[-1] > 4
            if is_peak or is_foot or is_far or abs(roots[at] - roots[chosen[-1]]) > 0.6:
                chosen.append(at)
        return [*self.values[chosen].tolist(), float(self.values[-2])]


@attrs.frozen(eq=False)
class Inversion:
    """Finds an end of the interval by branch and bound, from the outside inwards.

    The p-value is neither monotone nor continuous in the null value, so bisection could stop at an
    inner crossing. A stretch is passed over only when a bound on its p-values is at most `size`.

    Attributes:
        tail_at: Gives the tail of the observed outcome at a null value.
        cheapest_near: Moves a null value to a nearby one that is quicker to test.
        tails: Which p-value to use.
        size: One less the level.
        profile: Says where to look first, and gives the scale of the null values.
        tolerance: An end is found when its p-value is this close below `size`, relatively.
    """

    tail_at: Callable[[float], Tail]
    cheapest_near: Callable[[float], float]
    tails: str
    size: float
    profile: Profile
    tolerance: float

    def end(self, upper: bool) -> float:
        """Return the last rejected value on one side.

        It is infinite if the outermost value is accepted, and NaN if every value is rejected.
        """
        critical = -scipy.special.ndtri(
            min(self.size, 0.5) / (1 if self.tails in ("less", "greater") else 2)
        )
        landmarks = self.profile.landmarks(critical)[:: -1 if upper else 1]
        outer = self.tail_at(landmarks[0])
        # The first landmark is just inside the target's range, whose very end is tested as well.
        if self._pvalue(outer) > self.size or (
            self._pvalue(outer) > self.size / 2
            and self._pvalue(self.tail_at(self.profile.values[-1 if upper else 0])) > self.size
        ):
            return math.inf if upper else -math.inf
        for landmark in dict.fromkeys(map(self.cheapest_near, landmarks[1:])):
            pending, tried = [self.tail_at(landmark)], list[Tail]()
            while pending:
                check_time()
                inner = pending[-1]
                side, bound = self._bound(outer, inner)
                if bound <= self.size:
                    outer = pending.pop()
                    continue
                values = list(self._splits(outer, inner, side, tried))
                if not values:
                    return outer.null
                for value in values:
                    tried.append(self.tail_at(value))
                    pending.insert(len(pending) - values.index(value), tried[-1])
                    if self._pvalue(tried[-1]) > self.size:
                        break
                del tried[:-2]
        return math.nan

    def _pvalue(self, tail: Tail) -> float:
        return pvalue_of(tail, self.tails, self.size)

    def _bound(self, outer: Tail, inner: Tail) -> tuple[str, float]:
        """The side whose tail rejects `outer`, and a bound on the p-values up to `inner`."""
        if self.tails != "central":
            return self.tails, outer.bound(inner, self.tails, self.size)
        half = self.size / 2
        side, other = ("greater", "less") if outer.statistic > 0 else ("less", "greater")
        side = side if outer.chance(side, half) <= half else other
        return side, 2 * outer.bound(inner, side, half)

    def _splits(self, outer: Tail, inner: Tail, side: str, tried: list[Tail]) -> Iterator[float]:
        """Yield the values to test next, from the outside inwards, or none if the end is found."""
        profile, size = self.profile, self.size / (2 if self.tails == "central" else 1)
        start, end = profile.position(outer.null), profile.position(inner.null)
        low, high = sorted([outer.null, inner.null])
        if (
            high - low <= 1e-14 * abs(high)
            or (abs(end - start) < 30 * self.tolerance and high - low < 1e-3 * abs(high))
            or abs(end - start) < 1e-12
        ):
            return

        def excess(tail: Tail) -> float:
            chance = np.clip(tail.chance(side, size), 1e-300, 1 - 1e-16)
            return float(scipy.special.ndtri(chance) - scipy.special.ndtri(size))

        is_bracket = excess(inner) > 0
        jumps = outer.jumps(inner, side)
        if is_bracket and not jumps and excess(outer) > -self.tolerance and abs(end - start) < 2:
            return
        if jumps and abs(end - start) < 3:
            yield from sorted(jumps, reverse=inner.null < outer.null)
            return
        value = profile.value((start + end) / 2)
        if is_bracket and abs(end - start) < 4 and excess(outer) > -4:
            # A secant through the two latest values, aimed just outside the end.
            a, b = tried[-2:] if len(tried) > 1 else (outer, inner)
            slope = (excess(b) - excess(a)) / (b.null - a.null)
            aim = b.null - (excess(b) + self.tolerance / 2) / slope if slope else value
            is_slow = len(tried) > 1 and abs(excess(b)) > 0.7 * abs(excess(a))
            value = aim if low < aim < high and not is_slow else value
        yield value if low < value < high else (low + high) / 2
