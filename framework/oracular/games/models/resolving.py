"""Fits the nodes to a user's estimator, which may jump, bend or have a pole."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.models.axes import Listed, subdivided
from oracular.games.models.game import Rows
from oracular.games.models.placing import MOST_NODES
from oracular.games.models.spaces import Product, nodes_of
from oracular.numerics.chebyshev import Piecewise

_HALVINGS = 30
_SLICES = 8


def resolving(space: Product, on_data: Rows) -> Product | None:
    """Adds edges where the estimator is rough. None if that place moves with another statistic."""

    def estimator(statistics: Floats) -> Floats:
        return on_data(space.family.data_of(statistics))

    if all(isinstance(axis, Listed) for axis in space.axes):
        return space
    bulk, axes = nodes_of(space.axes)[~space.rim], list(space.axes)
    central = np.quantile(estimator(bulk), [0.1, 0.9], axis=0)
    typical = float(np.ptp(central, axis=0).max()) or 1
    columns = np.cumsum([0, *(axis.nodes.shape[1] for axis in axes)])
    for index, axis in enumerate(space.axes):
        if isinstance(axis, Listed):
            continue
        others = np.unique(np.where(np.arange(columns[-1]) == columns[index], 0, bulk), axis=0)
        groups = [others]
        if len(others) > _SLICES:
            some = others[np.linspace(0, len(others) - 1, _SLICES + 2).astype(int)[1:-1]]
            groups = [some[::2], some[1::2]]
        found = [_edges(estimator, each, columns[index], axis.points, typical) for each in groups]
        edges = np.unique(np.concatenate(found))
        if len(edges) > max(map(len, found)) + _HALVINGS // 3:
            return None
        axes[index] = attrs.evolve(axis, points=edges)
    resolved = Product(space.family, axes)
    return resolved if resolved.size <= 4 * MOST_NODES else None


def _edges(estimator: Rows, slices: Floats, column: int, start: Floats, typical: float) -> Floats:
    """Halves the panels of one statistic, while the others are held at each row of `slices`."""
    # The data never fall on the very end of the support, where 1 / x is infinite.
    inside = start[[0, -1]] + 1e-12 * np.diff(start)[[0, -1]] * [1, -1]
    inside = inside.clip(*np.nextafter(start[[0, -1]], start[[-1, 0]]))

    def mixed(x: Floats) -> Floats:
        """Any output's jump, on any slice, shows in this one number."""
        rows = np.repeat(slices[None], len(x), axis=0)
        rows[:, :, column] = x.clip(*inside)[:, None]
        values = estimator(rows.reshape(-1, rows.shape[2])).reshape(len(x), -1)
        shares = np.sqrt(np.arange(values.shape[1]) + 1)
        return np.asarray(values @ shares / np.linalg.norm(shares))

    edges, heights = start, []
    for _ in range(_HALVINGS):
        series = abs(Piecewise.through(mixed, edges, 8).coefficients)
        rough = series[:, -2:].sum(axis=1) > 1e-6 * (typical + series[:, 1])
        rough &= np.diff(edges) > 64 * np.spacing(abs(edges[1:]))
        if not rough.any() or len(edges) > len(start) + 4000:
            return edges
        heights.append((edges, np.where(rough, series.sum(axis=1), 0)))
        edges = subdivided(edges, 1 + rough)
    # A jump keeps its height as its panel narrows, and a pole grows. At an end of the support the
    # density may vanish faster, which is for the quadrature to find.
    (wide, before), (narrow, after) = heights[_HALVINGS // 3], heights[-1]
    before = before[np.searchsorted(wide[1:-1], narrow[:-1], side="right")]
    poles = (
        (after > 1e4 * before) & (before > 0) & (narrow[:-1] >= wide[1]) & (narrow[1:] <= wide[-2])
    )
    if poles.any():
        place = np.round(narrow[poles.argmax()] / np.ptp(start), 8) * np.ptp(start) + 0.0
        raise InputError(
            f"the estimator grows without limit where statistic {column + 1} nears {place:.6g}, "
            "so its risk is infinite"
        )
    return edges
