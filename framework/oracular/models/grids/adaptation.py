"""Fits the quadrature nodes to a user's estimator, which may jump, bend, spike or have a pole.

The estimator costs far less than a risk. So it is scanned at many more points than there are
nodes, and far beyond them, and the panels are halved wherever a polynomial does not follow it.
"""

import contextlib
import itertools

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.models.grids.axes import CellGrid, GaussGrid, Grid, ValueGrid, subdivided
from oracular.models.grids.placement import MOST_NODES
from oracular.models.grids.spaces import ProductGrid, nodes_of
from oracular.models.laws.laws import Laws, Statistic
from oracular.models.statement.rules import RowEstimator
from oracular.numerics.chebyshev import Piecewise

_HALVINGS = 30
_SLICES = 8
_MOST_DISCRETE_SLICES = 32
_MOST_EDGES = 4000
_SCANNED = {True: 2**20, False: 2**16}  # points, by whether the estimator takes many at once


@attrs.frozen(eq=False)
class AdaptedGrid:
    """Nodes that follow an estimator.

    Args:
        space: The nodes.
        is_complete: Whether the scan covered all the data, and the nodes follow all that it saw.
        spacing: The scan's widest step where the data are likely, or 0 for discrete data.
    """

    space: ProductGrid
    is_complete: bool
    spacing: float


def adapted(
    space: ProductGrid, on_data: RowEstimator, laws: Laws, broadcasts: bool
) -> AdaptedGrid | None:
    """Adds edges where the estimator is rough. None if that place moves with another statistic.

    Args:
        space: Nodes that suit the model.
        on_data: The estimator, from rows of data to rows of estimates.
        laws: The model's laws at parameters all over its set.
        broadcasts: Whether the estimator is fast on many rows at once.

    Raises:
        InputError: The estimator has a pole where the data can fall.
    """

    def estimator(statistics: Floats) -> Floats:
        return on_data(space.family.data_of(statistics))

    bulk, axes = nodes_of(space.axes)[~space.rim], list(space.axes)
    continuous = sum(not isinstance(axis, ValueGrid) for axis in axes)
    typical, is_complete, spacing = 1.0, continuous < 2, 0.0
    if continuous:
        typical = float(np.ptp(np.quantile(estimator(bulk), [0.1, 0.9], axis=0), axis=0).max()) or 1
    columns = np.cumsum([0, *(axis.nodes.shape[1] for axis in axes)])
    for index, (axis, statistic) in enumerate(zip(axes, space.family.statistics, strict=True)):
        if isinstance(axis, ValueGrid) and np.isinf(axis.bulk).all():
            continue
        column = int(columns[index])
        others = np.unique(np.where(np.arange(columns[-1]) == column, 0, bulk), axis=0)
        groups = [others]
        if len(others) > (_MOST_DISCRETE_SLICES if continuous == 1 else _SLICES):
            some = others[np.linspace(0, len(others) - 1, _SLICES + 2).astype(int)[1:-1]]
            groups = [some[::2], some[1::2]]
        support = laws.support(statistic)
        ends = np.array([support[:, 0].min(), support[:, 1].max()])
        if isinstance(axis, ValueGrid):
            _try_left_out_values(_Section(estimator, groups[0], column, ends, typical), axis)
            continue
        # The data never fall on the very end of the support, where 1 / x is infinite.
        ends = np.nextafter(ends + 1e-12 * np.diff(axis.points)[[0, -1]] * [1, -1], ends[::-1])
        found = []
        for slices in groups:
            section = _Section(estimator, slices, column, ends, typical)
            count = _SCANNED[broadcasts] // (len(slices) * len(groups) * continuous**3)
            scan, step = _scan_points(axis, laws, statistic, count)
            edges, follows = section.edges(_with_far_tails(section, axis, laws, statistic), scan)
            found.append(edges)
            is_complete, spacing = is_complete and follows and len(groups) == 1, max(spacing, step)
        edges = np.unique(np.concatenate(found))
        if len(edges) > max(map(len, found)) + _HALVINGS // 3:
            return None
        axes[index] = attrs.evolve(axis, points=edges)
    resolved = space.with_axes(axes)
    return AdaptedGrid(resolved, is_complete, spacing) if resolved.size <= 4 * MOST_NODES else None


@attrs.frozen(eq=False)
class _Section:
    """An estimator as a function of one statistic, with the others held at each row of `slices`.

    The statistic is in `column`, and lies between `ends`. `typical` is the estimates' spread.
    """

    estimator: RowEstimator
    slices: Floats
    column: int
    ends: Floats
    typical: float

    def __call__(self, x: Floats) -> Floats:
        """One number for each x, in which a jump of any output on any slice shows."""
        rows = np.repeat(self.slices[None], len(x), axis=0)
        rows[:, :, self.column] = x.clip(*self.ends)[:, None]
        values = self.estimator(rows.reshape(-1, rows.shape[2])).reshape(len(x), -1)
        shares = np.sqrt(np.arange(values.shape[1]) + 1)
        return np.asarray(values @ shares / np.linalg.norm(shares))

    def edges(self, start: Floats, scan: Floats) -> tuple[Floats, bool]:
        """Edges between which polynomials follow the section, and whether they do at all `scan`."""
        blocks = np.array_split(scan, -(-len(scan) // 2**15))
        values, edges = [self(block) for block in blocks], start
        for _ in range(3):
            curve, rough = self.halved(edges, len(start) + _MOST_EDGES)
            self.refuse_poles(rough)
            edges, sizes = curve.breaks, self.typical + abs(curve.coefficients[:, 1])
            errors = np.concatenate(
                [abs(curve(x) - y) for x, y in zip(blocks, values, strict=True)]
            )
            missed = errors > 1e-4 * sizes[np.searchsorted(edges[1:-1], scan)]
            # Each panel is sampled at its edges, so an edge on a spike makes the halving see it.
            spikes = scan[missed & ~np.append(False, missed[:-1])]
            if not 0 < len(spikes) < len(start) + _MOST_EDGES - len(edges):
                break
            edges = np.union1d(edges, spikes)
        return edges, not missed.any()

    def halved(self, edges: Floats, most: int) -> tuple[Piecewise, Floats]:
        """Halves rough panels, up to `most` edges. Also gives the slivers that are still rough."""
        for halving in range(_HALVINGS + 1):
            curve = Piecewise.through(self, edges, 8)
            series = abs(curve.coefficients)
            rough = series[:, -2:].sum(axis=1) > 1e-6 * (self.typical + series[:, 1])
            finished = rough & (np.diff(edges) <= 64 * np.spacing(abs(edges[1:])))
            finished |= rough & (halving == _HALVINGS)
            if (rough == finished).all() or len(edges) > most:
                break
            edges = subdivided(edges, 1 + (rough & ~finished))
        return curve, np.column_stack([edges[:-1], edges[1:]])[finished]

    def refuse_poles(self, slivers: Floats) -> None:
        """Raises if the section changes ever faster towards any of some (low, high) intervals.

        Beside a jump, a kink or a logarithm it does not. At an end of the support the density may
        vanish faster than the estimator grows, which is for the quadrature to find.
        """
        places, widths = slivers.mean(axis=1), np.diff(slivers)[:, 0]
        inner = (places - 2**15 * widths > self.ends[0]) & (places + 2**15 * widths < self.ends[1])
        if not inner.any():
            return
        offsets = np.multiply.outer([32, 512, 8192], [[-1, -2], [1, 2]])
        x = places[inner, None, None, None] + widths[inner, None, None, None] * offsets
        changes = abs(np.diff(self(x.ravel()).reshape(x.shape))).max(axis=(2, 3))
        poles = (changes[:, :-1] > 1.9 * changes[:, 1:]).all(axis=1) & (changes[:, -1] > 0)
        poles &= changes[:, 0] > 1e-6 * self.typical
        if poles.any():
            nearest = np.flatnonzero(inner)[np.where(poles, changes[:, 0], 0).argmax()]
            place = round(float(places[nearest]), -int(np.log10(1000 * widths[nearest]))) + 0.0
            raise InputError(
                f"the estimator grows without limit where statistic {self.column + 1} nears "
                f"{place:.6g}, so its risk is infinite, or too slow to settle"
            )


def _scan_points(axis: Grid, laws: Laws, statistic: Statistic, count: int) -> tuple[Floats, float]:
    """About `count` points, densest in the likely panels, and the widest step in those."""
    heaviest = CellGrid(axis.points, axis.bulk).masses(laws, statistic).max(axis=0)
    shares = (heaviest / heaviest.max()) ** 0.25 + 0.02
    parts = np.ceil(count * shares / shares.sum()).astype(np.intp)
    # The offset keeps the points off round numbers, at which sin(x) / x and its like are NaN.
    edges = subdivided(axis.points, parts)
    steps = (np.diff(axis.points) / parts)[heaviest > 0.1 * heaviest.max()]
    return edges[:-1] + np.diff(edges) / np.pi, float(steps.max())


def _with_far_tails(section: _Section, axis: Grid, laws: Laws, statistic: Statistic) -> Floats:
    """The axis's edges, and more beyond them if the estimator is large enough there to count.

    A pole makes the risk infinite however far out it lies. The look outwards ends where the
    estimator overflows or is undefined, as a logarithm is below zero.
    """
    points = axis.points
    centre = np.median(section(axis.nodes[:: max(len(axis.nodes) // 16, 1), 0]))
    for side, sign in ((0, -1), (-1, 1)):
        first, end = axis.points[side], section.ends[side]
        if sign * (end - first) <= 0:
            continue
        width = np.ptp(axis.points) / (10 * np.pi)
        reach = max(4 * abs(first), 1000 * width)
        far = (first + sign * np.geomspace(width, reach, 16)).clip(*section.ends)
        found = [np.array([first])]
        for near, outer in itertools.pairwise([first, *np.unique(sign * far) * sign]):
            halved = None
            with contextlib.suppress(InputError):
                section(np.array([outer]))  # a NaN among many rows would stop their broadcasting
                halved = section.halved(np.sort(np.linspace(near, outer, 17)), 300)
            if halved is None:
                break
            section.refuse_poles(halved[1])
            found.append(halved[0].breaks)
        if len(found) > 1:
            tail = GaussGrid(np.unique(np.concatenate(found)), np.array([np.inf, -np.inf]), 8)
            x, masses = tail.nodes[:, 0], tail.masses(laws, statistic).max(axis=0)
            errors = np.sqrt(masses) * abs(section(x) - centre) / section.typical
            if errors.max() > 1e-4:
                last = (sign * x[errors > 1e-8]).max()
                outward = np.sort(sign * tail.points)
                points = np.union1d(points, sign * outward[: np.searchsorted(outward, last) + 1])
    return points


def _try_left_out_values(section: _Section, axis: ValueGrid) -> None:
    """Calls the estimator on the counts that the sums leave out as too rare, up to a finite end.

    The call raises if it is infinite at one, as 1 / x is at a count of zero.
    """
    low, high = section.ends
    first, last = axis.points[[0, -1], 0]
    rare = [np.arange(low, min(first, low + 4096))] if np.isfinite(low) else []
    rare += [np.arange(max(last, high - 4096), high) + 1] if np.isfinite(high) else []
    for values in filter(len, rare):
        section(values)
