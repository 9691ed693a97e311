"""Chooses the nodes for one statistic, from its laws at pilot values of the parameter."""

import math

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.models.grids.axes import CellGrid, GaussGrid, Grid, ValueGrid, subdivided
from oracular.models.laws.adapters import DataType
from oracular.models.laws.laws import Laws, Statistic
from oracular.models.statement.parameter_sets import compositions

MOST_NODES = 300_000
MOST_ENTRIES = 20_000_000
ORDER = 8
_LEFT_OUT, _RIM = 1e-13, 1e-10
_MOST_PANELS, _MOST_PILOTS = 5000, 10_000


def axis_for(laws: Laws, probes: Laws, statistic: Statistic, most_whole: int = 1024) -> Grid | None:
    """Return a grid that holds a statistic under all `laws`, or None if it needs too many nodes.

    `probes` are laws at other parameter values, on which the grid is tested. A count keeps all its
    values if they are at most `most_whole`, and otherwise loses its far tails.
    """
    if statistic.kind in (DataType.COUNTS, DataType.OTHER_COUNTS):
        return _compositions(laws.total(statistic), statistic.width)
    if statistic.kind is DataType.DISCRETE:
        return _lattice(laws, statistic, most_whole)
    support = laws.support(statistic)
    ends = np.array([support[:, 0].min(), support[:, 1].max()])
    edges = _with_tails(_central_edges(laws.landmarks(statistic)), ends)
    check_size(len(laws.atoms), ORDER * len(edges))
    axis = _continuous(laws, probes, statistic, edges, ends)
    if not (support == ends).all():
        return axis
    if statistic.has_cdf and _misses_mass(axis, laws, statistic, 1e-8):
        edges = _uncovered(laws, statistic, edges)
        axis = _continuous(laws, probes, statistic, edges, ends)
    if _misses_mass(axis, laws, statistic, 1e-7):
        return _around_poles(_trimmed(laws, statistic, edges, ends), laws, statistic)
    return axis


def _misses_mass(axis: Grid, laws: Laws, statistic: Statistic, most: float) -> bool:
    return bool(abs(axis.masses(laws, statistic).sum(axis=1) - 1).max() > most)


def _around_poles(axis: GaussGrid, laws: Laws, statistic: Statistic) -> CellGrid:
    """Cells that narrow towards each infinite density, and hold the mass that no node can reach.

    Away from zero, as at 1 for beta(0.3, 0.3), that mass lies between neighbouring floats.
    """
    # Without a cdf, a cell's mass comes from fewer nodes than a panel's.
    edges = _resolved(axis, laws, statistic).refined(1 if statistic.has_cdf else 3).points
    wide = _is_wide(edges)
    return CellGrid(edges[np.r_[True, wide[:-1] & wide[1:], True]], axis.bulk)


def _is_wide(edges: Floats) -> Bools:
    """Which panels hold enough floats for their nodes to be placed accurately."""
    return np.asarray(np.diff(edges) > 2**20 * np.spacing(abs(edges[1:])))


def _continuous(
    laws: Laws, probes: Laws, statistic: Statistic, edges: Floats, ends: Floats
) -> Grid:
    support = laws.support(statistic)
    rough = _trimmed(laws, statistic, edges, ends)
    if (support == ends).all() and _is_smooth(
        smooth := _resolved(rough, laws, statistic), probes, statistic
    ):
        return _trimmed(laws, statistic, smooth.points, ends)
    # The ends of the parameter set are likely atoms, and a rule jumps where their supports end.
    jumps = support[[0, -1]].clip(rough.points[0], rough.points[-1])
    return CellGrid(np.union1d(rough.points, jumps), rough.bulk)


def check_size(pilots: int, nodes: int) -> None:
    """Raise `InputError` if a table of that many pilots and nodes is past the limits."""
    if pilots > _MOST_PILOTS or pilots * nodes > MOST_ENTRIES:
        raise too_wide()


def too_wide() -> InputError:
    """Return the error for bounds that are too wide for the precision of the data."""
    return InputError(
        "the data tell apart too many values of the parameters. The limit is about 1,500 "
        "standard deviations across an interval, or 100 by 100 across a box: narrow the bounds"
    )


def in_cells(axis: Grid, laws: Laws, statistic: Statistic, width: float) -> CellGrid:
    """Cut a grid into cells of about `width` standard deviations, and wider ones in the tails."""
    coarse = CellGrid(axis.points, axis.bulk)
    heaviest = coarse.masses(laws, statistic).max(axis=0)
    parts = np.ceil(2.2 * heaviest ** (2 / 3) / width).astype(np.intp).clip(1)
    return CellGrid(subdivided(axis.points, parts), axis.bulk)


def _compositions(trials: int, cells: int) -> ValueGrid | None:
    if math.comb(trials + cells - 1, cells - 1) > MOST_NODES:
        return None
    return ValueGrid(compositions(trials, cells), np.array([-np.inf, np.inf]))


def _lattice(laws: Laws, statistic: Statistic, most_whole: int) -> ValueGrid | None:
    bulk = np.array([-np.inf, np.inf])
    if (values := laws.listed_values(statistic)) is not None:
        return ValueGrid(values[:, None], bulk)
    support = laws.support(statistic)
    reach = ends = np.array([support[:, 0].min(), support[:, 1].max()])
    if not ends[1] - ends[0] <= most_whole:
        marks = laws.landmarks(statistic)
        reach = np.array([marks.min(), marks.max()])
    for side, sign in enumerate((-1, 1)):
        step = 8
        while reach[side] != ends[side] and reach[1] - reach[0] < MOST_NODES:
            block = reach[side] + sign * np.arange(1, min(step, abs(ends[side] - reach[side])) + 1)
            check_size(len(laws.atoms), len(block))
            masses = np.exp(laws.log_density(statistic, block))
            beyond = masses[:, ::-1].cumsum(axis=1).max(axis=0)[::-1]
            # The block reaches far enough if its last quarter is empty: one value may be a gap.
            if not beyond[-1 - len(block) // 4] * step > _LEFT_OUT / 100:
                bulk[side] = reach[side] + sign * (beyond > _RIM).sum()
                reach[side] += sign * (beyond > _LEFT_OUT).sum()
                break
            reach[side], step = block[-1], 2 * step
    if reach[1] - reach[0] >= MOST_NODES:
        return None
    return ValueGrid(np.arange(reach[0], reach[1] + 1)[:, None], bulk)


def _central_edges(landmarks: Floats) -> Floats:
    """Panels no wider than the gaps between the landmarks of any law that is near."""
    left, right = landmarks[:, :-1].ravel(), landmarks[:, 1:].ravel()
    widths = np.maximum(right - left, 1e-12 * abs(left) + 1e-300)
    edges = [left.min()]
    while edges[-1] < right.max() and len(edges) < 10 * _MOST_PANELS:
        away = np.maximum(np.maximum(left - edges[-1], edges[-1] - right), 0)
        edges.append(edges[-1] + (widths + away / 2).min())
    return np.array(edges)


def _with_tails(edges: Floats, ends: Floats) -> Floats:
    """Adds ever wider panels on both sides, as far as the support goes."""
    growth = np.cumsum(4.0 ** np.arange(65))
    edges = edges[(edges > ends[0]) & (edges < ends[1])]
    width = np.diff(edges, prepend=ends[0], append=ends[1])
    below, above = edges[0] - width[1] * growth, edges[-1] + width[-2] * growth
    return np.unique(np.concatenate([below, edges, above]).clip(*ends))


def _uncovered(laws: Laws, statistic: Statistic, edges: Floats) -> Floats:
    """Halves the panels where the cdf shows mass between the nodes, as of a rare narrow peak."""
    for _ in range(40):
        masses = GaussGrid(edges, np.array([np.inf, -np.inf]), ORDER).masses(laws, statistic)
        seen = masses.reshape(len(masses), -1, ORDER).sum(axis=2)
        hidden = (laws.cell_masses(statistic, edges) > 2 * seen + _RIM).any(axis=0) & _is_wide(
            edges
        )
        if not hidden.any() or len(edges) + hidden.sum() > _MOST_PANELS:
            break
        edges = subdivided(edges, 1 + hidden)
    return edges


def _trimmed(laws: Laws, statistic: Statistic, edges: Floats, ends: Floats) -> GaussGrid:
    """Drops the far panels that hold next to nothing."""
    everywhere = GaussGrid(edges, np.array([np.inf, -np.inf]), ORDER)
    masses = everywhere.masses(laws, statistic).reshape(len(laws.atoms), -1, ORDER).sum(axis=2)
    below, above = masses.cumsum(axis=1).max(axis=0), masses[:, ::-1].cumsum(axis=1).max(axis=0)

    def cut(level: float) -> Floats:
        return edges[
            [
                min((below <= level).sum(), len(edges) - 2),
                -1 - min((above <= level).sum(), len(edges) - 2),
            ]
        ]

    low, high = np.sort(cut(_LEFT_OUT))
    bulk = np.where([low, high] == ends, [-np.inf, np.inf], cut(_RIM))
    return GaussGrid(edges[(edges >= low) & (edges <= high)], bulk, ORDER)


def _resolved(axis: GaussGrid, laws: Laws, statistic: Statistic) -> GaussGrid:
    """Halves each panel whose mass, under any law, differs from that of its halves."""
    for _ in range(80):
        rough = _panel_errors(axis, laws, statistic) > _noise(axis, 1e-10)
        if (
            not rough.any()
            or len(rough) + rough.sum() > _MOST_PANELS
            or rough.sum() > 12 + len(rough) // 2
        ):
            break
        axis = GaussGrid(subdivided(axis.points, 1 + rough), axis.bulk, ORDER)
    return axis


def _is_smooth(axis: GaussGrid, probes: Laws, statistic: Statistic) -> bool:
    return bool((_panel_errors(axis, probes, statistic) <= 30 * _noise(axis, 1e-9)).all())


def _panel_errors(axis: GaussGrid, laws: Laws, statistic: Statistic) -> Floats:
    whole, halves = (
        each.masses(laws, statistic).reshape(len(laws.atoms), len(axis.points) - 1, -1).sum(axis=2)
        for each in (axis, axis.refined(2))
    )
    return np.asarray(np.nan_to_num(abs(whole - halves)).max(axis=0))


def _noise(axis: GaussGrid, least: float) -> Floats:
    """Far from zero, a narrow panel's nodes are themselves rounded."""
    return np.asarray(least + 4 * np.spacing(abs(axis.points[1:])) / np.diff(axis.points))
