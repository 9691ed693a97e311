"""Max oracles for the risks of models."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Box, Domain
from oracular.games.grid_search import GridSearch
from oracular.games.multistart import climb
from oracular.games.oracles import MaxOracle, Objective, Peaks, peaks_through

_MOST_ZOOMED = 6


@attrs.frozen
class Screened(MaxOracle):
    """Looks at many points, and climbs from the highest that lie apart."""

    climbers: int
    steps: int

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        points = domain.sample(16 * self.climbers, rng)
        if hints is not None:
            points = np.concatenate([hints, points])
        starts = Peaks.among(points, objective(points), domain, 0.05).points[: self.climbers]
        return Peaks.among(*climb(objective, domain, starts, self.steps), domain, 1e-3)


@attrs.frozen
class Zoomed(MaxOracle):
    """A grid on an interval, then a closer look at its top peaks, which may sit on a jump."""

    points: int

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        peaks = GridSearch(self.points).maximise(objective, domain, rng, hints)
        return _zoomed(peaks, objective, domain, 1 / self.points)


@attrs.frozen(eq=False)
class Landmarked(MaxOracle):
    """Another search of an interval, and a look at places where a grid could miss a peak."""

    search: MaxOracle
    places: Floats

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        peaks = self.search.maximise(objective, domain, rng, hints)
        places = domain.project(self.places[:, None])
        values = objective(places)
        around = np.pad(values, 1, constant_values=-np.inf)
        tops = (values > around[:-2]) & (values >= around[2:])
        found = Peaks.among(places[tops], values[tops], domain, 0)
        # Narrow peaks lie near such places, if not on them.
        found = _zoomed(found, objective, domain, 1e-3)
        points = np.concatenate([peaks.points, found.points])
        return Peaks.among(points, np.append(peaks.values, found.values), domain, 1e-9)


@attrs.frozen(eq=False)
class Snapped(MaxOracle):
    """A search of a box, and then of the edges of the steps of any parameter that is rounded."""

    search: MaxOracle
    edges: dict[int, Floats]

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        def snapped(points: Floats) -> Floats:
            points = points.copy()
            for axis, edges in self.edges.items():
                above = np.searchsorted(edges, points[:, axis]).clip(1, len(edges) - 1)
                sides = edges[[above - 1, above]]
                points[:, axis] = np.choose(abs(sides - points[:, axis]).argmin(axis=0), sides)
            return points

        plain = self.search.maximise(objective, domain, rng, hints)
        found = peaks_through(snapped, self.search, objective, domain, rng, hints)
        points = np.concatenate([plain.points, found.points])
        return Peaks.among(points, np.append(plain.values, found.values), domain, 1e-6)


@attrs.frozen
class OnSimplex(MaxOracle):
    """A grid on a segment or a triangle of probabilities."""

    points: int

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        cube = Box(np.zeros(domain.dim - 1), np.ones(domain.dim - 1))
        found = peaks_through(on_simplex, GridSearch(self.points, 8), objective, cube, rng)
        return Peaks.among(found.points, found.values, domain, 1e-6)


def on_simplex(angles: Floats) -> Floats:
    """Maps the unit cube by spherical angles of √p, in which counts tell points apart evenly."""
    onward = np.sin(np.pi / 2 * angles) ** 2
    left = np.cumprod(np.pad(onward, [(0, 0), (1, 0)], constant_values=1), axis=1)
    return np.asarray(left * (1 - np.pad(onward, [(0, 0), (0, 1)])))


def _zoomed(peaks: Peaks, objective: Objective, domain: Domain, reach: float) -> Peaks:
    """Ever closer looks at the top peaks on an interval, while they could still rise."""
    points, values = peaks.points.copy(), peaks.values.copy()
    top = np.arange(min(len(points), _MOST_ZOOMED))
    while reach > 1e-10 and len(top):
        unit = (domain.to_unit(points[top]) + reach * np.linspace(-1, 1, 16)).clip(0, 1)
        probes = domain.from_unit(unit.reshape(-1, 1))
        probed = objective(probes).reshape(unit.shape)
        risen = probed.max(axis=1) > values[top]
        best = probed[risen].argmax(axis=1)
        points[top[risen], 0] = probes.reshape(unit.shape)[risen, best]
        values[top[risen]] = probed[risen, best]
        top, reach = top[np.ptp(probed, axis=1) > 1e-9 * abs(values[0])], reach / 7
    return Peaks.among(points, values, domain, 1e-9)
