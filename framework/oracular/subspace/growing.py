"""A subspace that grows, one direction at a time, for as long as new directions pay."""

import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.subspace.box import Box
from oracular.subspace.objectives import Restriction
from oracular.subspace.probes import CLEAR, Draw, Probe, probe, scaled_probe
from oracular.subspace.search import Search
from oracular.subspace.solvers import OneAtATime
from oracular.subspace.trust_region import TrustRegion

_QUIET_PROBES = 10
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
        return model.is_settled or search.is_bottomless

    def grow(self, draw: Draw, first: Probe, most: int) -> Iterator[bool]:
        """Refines the point and probes a random direction, in turn. Ends if `most` are too few.

        A direction is kept if it offers more than the subspace still does. After each turn this
        yields whether the point has proved a minimum in the whole space. That takes random
        directions which had much to offer, as `first` may show, and now have nothing.
        """
        search, model = self._search, self._model
        offered, quiet, latest = first.gain, 0, first
        while quiet < _QUIET_PROBES:
            before = model.value
            is_settled = quiet > 0 or self.refine()
            gained = before - model.value
            inside = (
                model.expected if model.expected < _SPENT * gained else max(model.expected, gained)
            )
            wanted = max(model.height / 3, CLEAR * search.negligible)
            factor = math.sqrt(wanted / latest.height) if latest.height else 2.0
            direction, length = draw(), latest.length * min(max(factor, 0.03), 2)
            latest = probe(search, direction * (length / np.linalg.norm(direction)))
            offered = max(offered, latest.gain)
            if latest.gain > max(0 if is_settled else inside, search.negligible):
                if self._basis.shape[1] >= most:
                    return
                self._keep(latest)
                quiet = 0
            elif is_settled:
                if latest.height == math.inf:
                    return
                quiet += 1
            if not quiet:
                yield False
        yield offered > 1e4 * search.negligible

    def _keep(self, found: Probe) -> None:
        value = self._search.value
        self._basis = np.column_stack([self._basis, found.direction])
        self._model.add_variable(value + found.ahead, value + found.behind)

    def _value_at(self, coordinates: Floats) -> float:
        return self._search.value_at(self._origin + self._basis @ coordinates)


def search_span(search: Search, directions: Sequence[Floats], rounds: int) -> Iterator[None]:
    """Minimises along these directions together, and yields after each unsettled round."""
    subspace = GrowingSubspace(search, [scaled_probe(search, each) for each in directions])
    for _ in range(rounds):
        if subspace.refine():
            return
        yield


def search_axes(search: Search) -> Iterator[None]:
    """Minimises over all the variables at once, as suits a few of them."""
    axes = np.flatnonzero(search.sizes)
    directions = 0.1 * search.sizes * (axes[:, None] == np.arange(len(search.sizes)))
    return search_span(search, list(directions), 20 * len(axes))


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

        box = Box.from_bounds(None, len(start))
        search = Search(values, box, start, float(values(start[None])[0]), self.tolerance)
        search.measure_noise()
        for _ in search_axes(search):
            pass
        return search.point
