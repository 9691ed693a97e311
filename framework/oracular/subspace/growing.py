"""A subspace that grows, one direction at a time, for as long as new directions pay."""

import math
from collections.abc import Generator, Iterator, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.subspace.box import BoundConstraints
from oracular.subspace.objectives import Restriction
from oracular.subspace.probes import CLEAR, Draw, Probe, find_low_rank, probe, scaled_probe
from oracular.subspace.search import Search
from oracular.subspace.solvers import OneAtATime
from oracular.subspace.trust_region import TrustRegion

_QUIET_PROBES, _FLAT_PROBES = 10, 4
_MOST_ROUNDS = 25  # a model that needs more is crawling along a kink
_SPENT = 3e-4  # of a round's gain: a model that promises less has nearly reached its minimum


class GrowingSubspace:
    """Moves a search within the span of some probes, with a model that is kept as the span grows.

    A point outside the bounds stands for the nearest one inside.
    """

    def __init__(self, search: Search, probes: Sequence[Probe], reach: float = 0.0) -> None:
        """The first step may be Newton's, if that is no longer than `reach`."""
        self._search, self._origin = search, search.point
        self._model, self._basis = TrustRegion(search.value), np.zeros((len(search.point), 0))
        for each in probes:
            self._keep(each)
        if reach:
            newton = math.hypot(*(each.steps for each in probes))
            self._model.rescale(max(1, min(newton, reach / min(each.length for each in probes))))

    def refine(self) -> bool:
        """Takes a round of trust-region steps, and says whether the model has settled."""
        search, model, negligible = self._search, self._model, self._search.negligible
        for _ in range(2 * self._basis.shape[1] + 5):
            model.step(self._value_at, search.noise, negligible)
            if model.is_settled or model.expected < _SPENT * (search.value - model.value):
                break
        if model.value < search.value:
            point = self._origin + self._basis @ model.center
            search.move(point, model.value, search.value - model.value)
            search.update_noise(1e-3 * search.gain)
        if search.negligible < negligible / 4:
            model.unsettle()
        return model.is_settled or search.is_bottomless

    def grow(self, draw: Draw, first: Probe, most: int) -> Generator[bool, None, bool]:
        """Refines the point and probes a random direction, in turn. Yields False after each turn.

        A direction is kept if it offers more than the subspace still does. If that takes over
        `most` directions, or too long, the search goes back to its start: random moves stray far
        along gentle slopes, where the way back is slowest.

        Returns whether the point has proved a minimum in the whole space. That takes random
        directions which had much to offer, as `first` may show, and now have nothing.
        """
        search, model = self._search, self._model
        offered, latest, spent = first.gain, first, 0
        while spent < 2 * len(search.point) + 150:  # which is about the cost of five gradients
            spent += self._basis.shape[1] + 3
            before, is_settled = model.value, self.refine()
            gained = before - model.value
            inside = max(model.expected, gained if model.expected > _SPENT * gained else 0)
            for _ in range(_QUIET_PROBES if is_settled else 1):
                latest = self._probe_like(latest, draw())
                offered = max(offered, latest.gain)
                if latest.gain > search.negligible or latest.height == math.inf:
                    break
            found = latest
            if is_settled and latest.gain <= search.negligible:
                if offered < 1e4 * search.negligible or latest.height == math.inf:
                    return False
                # Steep directions dominate a random one, and can hide a gentle slope across them.
                count = 1 if search.is_precise else _FLAT_PROBES
                if not (low_rank := find_low_rank(search, draw, first, most, count)):
                    return False
                for direction in low_rank.flat:
                    if (found := scaled_probe(search, direction)).gain > search.negligible:
                        break
                else:
                    return True
            if found.gain > max(0 if is_settled else inside, search.negligible):
                if self._basis.shape[1] >= most:
                    break
                self._keep(found)
            yield False
        if latest.gain > 1e-6 * offered:
            search.restart(first.direction)
        return False

    def _probe_like(self, earlier: Probe, direction: Floats) -> Probe:
        """Probes on the scale of the model's region, to judge by an earlier probe."""
        wanted = max(self._model.height / 3, CLEAR * self._search.negligible)
        factor = math.sqrt(wanted / earlier.height) if earlier.height else 2.0
        length = earlier.length * min(max(factor, 0.03), 2)
        return probe(self._search, direction * (length / np.linalg.norm(direction)))

    def _keep(self, found: Probe) -> None:
        value = self._search.value
        self._basis = np.column_stack([self._basis, found.direction])
        self._model.add_variable(value + found.ahead, value + found.behind)

    def _value_at(self, coordinates: Floats) -> float:
        return self._search.value_at(self._origin + self._basis @ coordinates)


def search_span(search: Search, directions: Sequence[Floats], rounds: int) -> Iterator[None]:
    """Minimises along these directions together, and yields after each unsettled round."""
    probes = [scaled_probe(search, each) for each in directions]
    # A direction that happens to have no slope must not make the region thin.
    height = max(each.gain for each in probes) / 30
    for at, each in enumerate(probes):
        if each.rise + each.height < height / 100:
            length = np.linalg.norm(directions[at]) / each.length
            probes[at] = scaled_probe(search, max(length, 1) * each.direction, height)
    subspace = GrowingSubspace(search, probes)
    for _ in range(rounds):
        if subspace.refine():
            return
        yield


def search_axes(search: Search) -> Iterator[None]:
    """Minimises over all the variables at once, as suits a few of them."""
    axes = np.flatnonzero(search.sizes)
    directions = 0.1 * search.sizes * (axes[:, None] == np.arange(len(search.sizes)))
    return search_span(search, list(directions), _MOST_ROUNDS)


@attrs.frozen
class TrustRegionSolver(OneAtATime):
    """Needs values alone, which may be noisy, NaN or infinite. It suits up to some 20 variables.

    Attributes:
        tolerance: the gain, relative to the value, that is too small to pursue.
    """

    tolerance: float = 1e-10

    def _minimize(self, small: Restriction, start: Floats, order: int) -> Floats:
        def values(points: Floats) -> Floats:
            return np.ravel([small.values(z[None]) for z in points])

        box = BoundConstraints.from_bounds(None, len(start))
        search = Search(values, box, start, float(values(start[None])[0]), self.tolerance)
        search.measure_noise()
        for _ in search_axes(search):
            pass
        return search.point
