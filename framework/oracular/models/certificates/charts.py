"""Maps from boxes onto a parameter set, in whose coordinates a risk can be enclosed."""

import functools
from collections.abc import Callable, Sequence

import attrs
import numpy as np
import scipy

from oracular.arrays import Floats, cartesian_product
from oracular.games.domains import Ball, Box, Domain, Simplex
from oracular.models.statement.constraints import ConstrainedSet
from oracular.models.statement.lattice import MixedBox
from oracular.models.statement.log_scale import LogScale

_MOST_VALUES = 1_000_000
_DECADES_A_PIECE = 5.0  # a ratio of two parameters takes half as many to pass from 0 to 1


@attrs.frozen(eq=False)
class Chart:
    """A smooth map from a box, or from several, whose image covers a parameter set.

    Attributes:
        edges: For each coordinate, the edges of its pieces if it is real, and else its values.
        is_real: Which coordinates are real.
        onto: Takes rows of coordinates to rows of parameters.
        back: Its inverse, if that is known.
        limits: Takes rows of parameters to (rows, constraints) numbers that are all ≥ 0 in the
            set. It is None if the image is the set itself.
    """

    edges: Sequence[Floats]
    is_real: Sequence[bool]
    onto: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats] | None
    limits: Callable[[Floats], Floats] | None = None

    def boxes(self, edges: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Return the (boxes, coordinates) lower and upper corners between some finer `edges`."""
        pairs = list(zip(edges, self.is_real, strict=True))
        low = cartesian_product([each[:-1] if is_real else each for each, is_real in pairs])
        return low, cartesian_product([each[1:] if is_real else each for each, is_real in pairs])


def chart_of(domain: Domain) -> Chart | None:
    """Return a chart of the set before its constraints, or None if its shape is not known."""
    whole = domain.whole if isinstance(domain, ConstrainedSet) else domain
    edges = list(np.column_stack([whole.low, whole.high]))
    strides = whole.strides if isinstance(whole, MixedBox) else np.zeros(whole.dim)
    if isinstance(whole, MixedBox):
        if whole.count > _MOST_VALUES:
            return None
        edges = [whole.values(i) if strides[i] else each for i, each in enumerate(edges)]
    chart = Chart(edges, (strides == 0).tolist(), np.asarray, np.asarray, _limits_of(domain))
    if domain.dim == 1 and chart.is_real[0]:
        # Along a line, it costs little to follow the jumps and bends that projecting makes.
        return attrs.evolve(chart, onto=domain.project, limits=None)
    if isinstance(whole, Simplex):
        return Chart(edges[1:], chart.is_real[1:], _cells, _shares, chart.limits)
    return chart if isinstance(whole, Box | Ball) else None


def triangulated(domain: Domain) -> Chart | None:
    """Return a chart that stays within a box's flat constraints, or None if it has none.

    Its first coordinate numbers the simplices into which that polytope is cut.
    """
    if not isinstance(domain, ConstrainedSet) or not isinstance(domain.whole, Box):
        return None
    if len(faces := domain.sure_faces) == 2 * domain.dim:
        return None
    middle = domain.to_unit(domain.sample(256, np.random.default_rng(0))).mean(axis=0)
    try:
        vertices = scipy.spatial.HalfspaceIntersection(-faces, middle).intersections
        # The faces are known only to rounding, and a law may be undefined just beyond them.
        vertices += 1e-11 * (middle - vertices)
        corners = (domain.low + domain.width * vertices)[scipy.spatial.Delaunay(vertices).simplices]
    except scipy.spatial.QhullError:
        return None

    def onto(rows: Floats) -> Floats:
        chosen = corners[rows[:, 0].round().astype(int)]
        return np.asarray(np.einsum("nk,nkd->nd", _cells(rows[:, 1:]), chosen))

    edges = [np.arange(len(corners), dtype=float), *[np.array([0.0, 1])] * domain.dim]
    return Chart(edges, [False, *[True] * domain.dim], onto, None, _limits_of(domain))


def _limits_of(domain: Domain) -> Callable[[Floats], Floats] | None:
    whole = domain.whole if isinstance(domain, ConstrainedSet) else domain
    parts = [domain.smooth_margins] if isinstance(domain, ConstrainedSet) else []
    if isinstance(whole, Ball):
        parts.append(functools.partial(_room_in, whole))
    return (lambda points: np.hstack([each(points) for each in parts])) if parts else None


def _room_in(ball: Ball, points: Floats) -> Floats:
    return np.asarray(ball.radius**2 - ((points - ball.center) ** 2).sum(axis=1, keepdims=True))


def _cells(shares: Floats) -> Floats:
    """Return probability vectors: each cell takes a share of what the earlier ones left."""
    left = np.cumprod(np.pad(1 - shares, [(0, 0), (1, 0)], constant_values=1), axis=1)
    return np.asarray(left * np.pad(shares, [(0, 0), (0, 1)], constant_values=1))


def _shares(cells: Floats) -> Floats:
    left = np.cumsum(cells[:, ::-1], axis=1)[:, :0:-1]
    return np.asarray(cells[:, :-1] / np.maximum(left, 1e-300)).clip(0, 1)


def logarithmic(chart: Chart, scale: LogScale) -> Chart:
    """Return a `chart_of` with logarithmic coordinates towards the steep bounds of `scale`."""
    real, back, depths = np.array(chart.is_real), chart.back, scale.depths
    if len(real) < depths.shape[1]:  # on a simplex, any cell is small at the end of any coordinate
        depths = np.full((2, len(real)), depths.min())
    assert back is not None
    low, high = np.array([each[[0, -1]] for each in chart.edges])[real].T
    inner = LogScale(Box(low, high), depths[:, real])

    def through(function: Callable[[Floats], Floats], rows: Floats) -> Floats:
        rows = rows.copy()
        rows[:, real] = function(rows[:, real])
        return rows

    pieces = np.ceil(-np.log10(depths).sum(axis=0) / _DECADES_A_PIECE).astype(int)
    return Chart(
        [np.linspace(0, 1, pieces[i] + 1) if real[i] else it for i, it in enumerate(chart.edges)],
        chart.is_real,
        lambda rows: chart.onto(through(inner, rows)),
        lambda points: through(inner.inverse, back(points)),
        chart.limits,
    )
