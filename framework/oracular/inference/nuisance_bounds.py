"""Bounds the maximum over the nuisance behind a p-value, for a small model of two parameters.

The chance of any set of outcomes is then a polynomial on the parameters' box, at least to within
rounding. Branch and bound takes its maximum under the constraint that the target is the null.
"""

import math
import warnings
from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.inference.exact_tests import Tail
from oracular.inference.unconditional_tests import UnconditionalTail, UnconditionalTest
from oracular.numerics.branch_and_bound import maximum
from oracular.numerics.enclosures import Enclosure, nodes_in

LEAST_PVALUE = 1e-7
"""Below this, the polynomial's rounding would be a large part of the chance."""

_SLACK = 1e-6
_MOST_EXCESS = 1e-3  # of a ceiling over the highest chance that was seen
_BAND = 1e-3  # of the spread of the target
_MOST_PROBABILITIES = 1e6  # nodes, times the values of each statistic
_CHECKS, _MATCHED = 200, 1e-12
_CORNERS = np.zeros((1, 2)), np.ones((1, 2))


class NuisanceBounds:
    """Bounds chances under a test's null sets. A point is each parameter's share of its range."""

    def __init__(self, test: UnconditionalTest, degrees: list[int]) -> None:
        self._test, self._degrees = test, degrees
        self._checks = np.random.default_rng(0).beta(0.5, 0.5, (_CHECKS, 2))
        points = np.vstack([self._checks, nodes_in(*_CORNERS, degrees).reshape(-1, 2)])
        self._masses = _masses(test, points)
        self._scale = np.ptp(np.quantile(test.lattice.targets, [0.25, 0.75])) or 1

    @classmethod
    def of(cls, test: UnconditionalTest) -> Self | None:
        """Return them for a test with no region, or None if its model is large or of other form."""
        if test.model.dim != 2 or test.model.is_constrained:
            return None
        # Each statistic adds its number of trials to the degree in the parameters that move it.
        trials = np.zeros(2)
        probes = _masses(test, np.array([[0.37, 0.59], [0.61, 0.59], [0.37, 0.43]]))
        for axis, masses in zip(test.outcomes.axes, probes, strict=True):
            trials += np.ptp(axis.values) * (masses[1:] != masses[0]).any(axis=1)
        degrees = np.ceil(np.minimum(trials, np.sqrt(80 * trials))).astype(int).tolist()
        if math.prod(np.add(degrees, 1)) * sum(test.outcomes.shape) > _MOST_PROBABILITIES:
            return None
        found, any_set = cls(test, degrees), np.random.default_rng(0).random(test.outcomes.size)
        return found if found._enclosure(any_set)[1] <= _MATCHED else None

    def largest(self, null: float, shares: Floats, searched: float) -> float:
        """Bound the chance of (outcomes,) `shares` on a null set, where a search saw `searched`."""
        if not LEAST_PVALUE / 2 < searched < 1:
            return searched

        def margins(points: Floats) -> Floats:
            gaps = (self._test.model.target(_angles(points)) - null) / self._scale
            # Where the target is infinite, the first is smooth for a ratio, the second for its log.
            squashed = np.column_stack([np.arctan(gaps), np.tanh(gaps)])
            return np.hstack([squashed, -squashed])

        enclosure, slack = self._enclosure(shares)[0], _SLACK * searched
        ceiling = reached = maximum(enclosure, slack, margins=margins, floor=searched).ceiling
        if ceiling > searched * (1 + _MOST_EXCESS):
            # Either the search missed a peak, or the null set could not be followed, as at a pole.
            # No sample falls on that set itself, so a narrow band around it must show which.
            band = maximum(enclosure, slack, margins=lambda at: margins(at) + _BAND, floor=searched)
            reached = band.value
        if ceiling <= reached * (1 + _MOST_EXCESS):
            return min(ceiling, 1.0)
        warnings.warn(f"the p-value of {null:g} rests on a search, not on a bound", stacklevel=2)
        return searched

    def _enclosure(self, shares: Floats) -> tuple[Enclosure, float]:
        """Return that of the chance, and the most by which its polynomial missed a check."""
        chances = self._test.outcomes.chance(self._masses, shares)[:, None]
        values = chances[_CHECKS:].reshape(*np.add(self._degrees, 1), 1, 1)
        found = Enclosure.through(values, *_CORNERS)
        miss = float(abs(found.misses(self._checks, chances[:_CHECKS])[2]).max())
        return attrs.evolve(found, errors=found.errors + 2 * miss), miss


class BoundedTail(Tail):
    """A tail whose largest chance is bounded."""

    def __init__(self, tail: UnconditionalTail, bounds: NuisanceBounds) -> None:
        self._tail, self._bounds = tail, bounds
        self.null, self.statistic = tail.null, tail.statistic

    def chance(self, side: str, near: float | None = None) -> float:
        searched = self._tail.chance(side)
        return self._bounds.largest(self.null, self._tail.shares(side).astype(float), searched)


def _angles(points: Floats) -> Floats:
    return np.asarray(np.arcsin(np.sqrt(points)))


def _masses(test: UnconditionalTest, points: Floats) -> list[Floats]:
    return [np.exp(each) for each in test.outcomes.log_masses(test.model.at(_angles(points)))]
