"""The parts of which a model's max oracle is composed.

A risk often peaks where an even sample does not look: at a vertex of the parameter set, along an
edge, or within a millionth of a bound, where a ratio of two small parameters still varies.
"""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.combinators import Mapped, Refined
from oracular.games.domains import Box, Domain
from oracular.games.grid_search import GridSearch, local_maxima
from oracular.games.oracles import MaxOracle, Objective, Peaks
from oracular.models.statement.log_scale import LogScale


@attrs.frozen(eq=False)
class Among(MaxOracle):
    """Looks only at the rows of some arrays of `points`, which may be empty or grow between calls.

    A point within `apart` of a higher one, in the unit cube, is no peak.
    """

    points: list[Floats]
    apart: float

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        if not len(points := np.concatenate([np.zeros((0, domain.dim)), *self.points])):
            return Peaks(points, np.zeros(0))
        return Peaks.among(points, objective(points), domain, self.apart)


def unit_cube(dim: int) -> Box:
    """The cube from 0 to 1 in `dim` coordinates."""
    return Box(np.zeros(dim), np.ones(dim))


def at_places(places: Floats, domain: Domain) -> MaxOracle:
    """A search of an interval at some sorted `places`, and closely around the highest of them."""

    def place(unit: Floats) -> Floats:
        return domain.project(places[np.round(unit * (len(places) - 1)).astype(int)])

    return Refined([Mapped(GridSearch(len(places), 0), place, unit_cube(1))], reach=1e-3)


def at_steps(search: MaxOracle, edges: dict[int, Floats]) -> MaxOracle:
    """`search` with each rounded parameter moved to the nearest of its sorted `edges`."""

    def snapped(points: Floats) -> Floats:
        points = points.copy()
        for axis, each in edges.items():
            above = np.searchsorted(each, points[:, axis]).clip(1, len(each) - 1)
            sides = each[[above - 1, above]]
            points[:, axis] = np.choose(abs(sides - points[:, axis]).argmin(axis=0), sides)
        return points

    return Mapped(search, snapped)


def simplex_grid(points: int, cells: int) -> MaxOracle:
    """A grid on a simplex of two or three `cells`, with `points` along each edge.

    It is even in the spherical angles of √p, in which counts tell points apart evenly.
    """

    def probabilities(angles: Floats) -> Floats:
        onward = np.sin(np.pi / 2 * angles) ** 2
        left = np.cumprod(np.pad(onward, [(0, 0), (1, 0)], constant_values=1), axis=1)
        return np.asarray(left * (1 - np.pad(onward, [(0, 0), (0, 1)])))

    grid = Mapped(GridSearch(points, 8), probabilities, unit_cube(cells - 1))
    return Refined([grid], peaks=0, apart=1e-6)


def near_the_boundary(domain: Domain, count: int, rng: np.random.Generator) -> Floats:
    """(count, dim) points: vertices, points on edges and faces, and points very near those.

    A vertex is the projection of a far point. The other points mix a few vertices, half of them
    with weights that are spread over many decades.
    """
    directions = rng.standard_normal((count // 4, domain.dim))
    distances = 10 ** rng.uniform(0, 2, (len(directions), 1))
    far = domain.low + domain.width * (0.5 + distances * directions)
    vertices = domain.project(far)
    vertices = vertices[np.unique(domain.to_unit(vertices).round(9), True, axis=0)[1]]
    shape = (count - len(vertices), min(domain.dim, 4) + 1)
    decades = rng.choice([0.5, 1.5, 4, 9], (shape[0], 1))
    weights = 10 ** (-decades * rng.random(shape))
    weights *= np.arange(shape[1]) <= rng.integers(1, shape[1], (shape[0], 1))
    weights /= weights.sum(axis=1, keepdims=True)
    mixed = np.einsum("nk,nkd->nd", weights, rng.choice(vertices, shape))
    return np.concatenate([vertices, domain.project(mixed)])


def all_over(domain: Domain, count: int, rng: np.random.Generator) -> Floats:
    """(count, dim) points, of which half are an ordinary sample and half near the boundary."""
    return np.concatenate(
        [domain.sample(count // 2, rng), near_the_boundary(domain, count // 2, rng)]
    )


def on_log_scale(search: MaxOracle, scale: LogScale) -> MaxOracle:
    """`search` in the coordinates of `scale`."""
    return Mapped(search, scale, unit_cube(scale.domain.dim), scale.inverse)


def on_both_scales(search: MaxOracle, domain: Domain) -> list[MaxOracle]:
    """`search` as it is, and on the deepest logarithmic scale."""
    return [search, on_log_scale(search, LogScale.deepest(domain))]


def with_faces(cube: Domain, count: int, rng: np.random.Generator) -> Floats:
    """(count, dim) points of the unit cube, in which a third of the coordinates are at an end."""
    return cube.project(rng.uniform(-0.25, 1.25, (count, cube.dim)))


def with_corners_and_edges(simplex: Domain, count: int, rng: np.random.Generator) -> Floats:
    """Return a sample of a simplex, and its corners and edges, where sorted cells would tie."""
    corners, (some, others) = np.eye(simplex.dim), np.triu_indices(simplex.dim, 1)
    along = np.linspace(0, 1, 2 + min(2000 // len(some), 23))[1:-1, None, None]
    edges = along * corners[some] + (1 - along) * corners[others]
    return np.concatenate([corners, edges.reshape(-1, simplex.dim), simplex.sample(count, rng)])


@attrs.frozen
class BetweenAtoms(MaxOracle):
    """On an interval, finds the top of the arch that the risk makes between neighbouring hints.

    Under a kinked loss the estimates gather at the atoms, so the risk dips at each of them.
    """

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        ends = domain.from_unit(np.array([[0.0], [1.0]]))
        ends = np.unique(ends if hints is None else np.vstack([ends, hints]), axis=0)
        middles = (ends[1:] + ends[:-1]) / 2
        at_ends, values = objective(ends), objective(middles)
        bends = np.maximum(2 * values - at_ends[1:] - at_ends[:-1], 1e-300)
        shifts = np.diff(at_ends).clip(-2 * bends, 2 * bends) / (4 * bends)
        tops = middles + shifts[:, None] * np.diff(ends, axis=0)
        tops = tops.clip(ends[:-1], ends[1:])
        at_tops = objective(tops)
        # The ends alternate with the higher of each arch's two points.
        between = np.arange(1, len(ends))
        points = np.insert(ends, between, np.where((at_tops > values)[:, None], tops, middles), 0)
        values = np.insert(at_ends, between, np.maximum(at_tops, values))
        peaks = local_maxima(values)
        return Peaks.among(points[peaks], values[peaks], domain, 1e-9)
