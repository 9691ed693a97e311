"""A max oracle for up to three parameters: a grid, refined at every peak at once."""

import functools
import itertools
from collections.abc import Sequence

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.errors import InputError
from oracular.games.domains import Domain
from oracular.games.oracles import MaxOracle, Objective, Peaks

_DEFAULT_POINTS = {1: 1025, 2: 49, 3: 15}


@attrs.frozen
class GridSearch(MaxOracle):
    """Evaluates a grid, and climbs from each of its local maxima by quadratic fits.

    Attributes:
        points: The size of the grid along each axis, or a list of those sizes.
        refinements: The most steps at a peak.
        most_peaks: Only so many of the highest are kept.
    """

    points: int | Sequence[int] | None = None
    refinements: int = 12
    most_peaks: int | None = None

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        if domain.dim not in _DEFAULT_POINTS and not isinstance(self.points, Sequence):
            raise InputError(
                f"the grid oracle takes up to 3 parameters, and this game has {domain.dim}"
            )
        counts = np.full(domain.dim, self.points or _DEFAULT_POINTS[domain.dim]).clip(3)

        def in_cube(unit: Floats) -> Floats:
            return objective(domain.from_unit(unit))

        values = in_cube(mesh(counts, domain.dim)).reshape(counts)
        found = local_maxima(values)
        found = np.sort(found[np.argsort(-values.flat[found])[: self.most_peaks]])
        unit, values = _refine(in_cube, values, found, self.refinements)
        return Peaks.among(domain.from_unit(unit), values, domain, 0.25 / (counts.max() - 1))


def mesh(count: int | Ints, dim: int) -> Floats:
    """The points of a regular grid on the unit cube."""
    return np.asarray(np.indices(np.full(dim, count).tolist()).reshape(dim, -1).T / (count - 1))


def local_maxima(values: Floats) -> np.ndarray:
    """Return the flat indices of the entries of an array that no neighbour exceeds."""
    padded = np.full([size + 2 for size in values.shape], -np.inf)
    padded[(slice(1, -1),) * values.ndim] = values
    is_peak = np.ones(values.shape, bool)
    for corner in itertools.product(range(3), repeat=values.ndim):
        neighbour = padded[
            tuple(slice(c, c + n) for c, n in zip(corner, values.shape, strict=True))
        ]
        # Strict on one side only, so that a plateau counts once.
        is_peak &= values > neighbour if corner < (1,) * values.ndim else values >= neighbour
    return np.union1d(np.flatnonzero(is_peak), [values.argmax()])


def _refine(objective: Objective, grid: Floats, peaks: Ints, steps: int) -> tuple[Floats, Floats]:
    """Fits a quadratic on a stencil about each peak, moves to its top, and shrinks the stencil.

    `grid` holds the objective on a mesh, and `peaks` are flat indices into it. The first stencils
    lie on that mesh, and so cost nothing.
    """
    (stencil, fit), last = _stencil(grid.ndim), np.subtract(grid.shape, 1)
    index = np.column_stack(np.unravel_index(peaks, grid.shape))
    around = index.clip(1, last - 1)[:, None] + stencil.astype(np.intp)
    points, values, spacing = index / last, grid.flat[peaks], 1 / last
    centres, reach = points.copy(), np.tile(spacing, (len(points), 1))
    live, probed = np.arange(len(points)), grid[*np.moveaxis(around, -1, 0)]
    for step in range(steps):
        middle = np.clip(centres[live], reach[live], 1 - reach[live])
        probes = middle[:, None] + reach[live, None] * stencil
        if step:
            probed = objective(probes.reshape(-1, grid.ndim)).reshape(len(live), -1)
        highest = probed.argmax(axis=1)
        each = np.arange(len(live))
        better = probed[each, highest] > values[live]
        points[live[better]] = probes[each, highest][better]
        values[live[better]] = probed[each, highest][better]

        move = _top_of_quadratic(probed @ fit, stencil[highest])
        centres[live] = middle + reach[live] * move
        at_rim = (abs(move) == 1) & (abs(centres[live] - 0.5) < 0.5 - 1e-12)
        travelled = (abs(centres[live] - points[live]) / reach[live]).max(axis=1)
        shrink = np.where(at_rim.any(axis=1), 1, np.clip(travelled, 1 / 32, 1 / 2))
        reach[live] *= shrink[:, None]
        live = live[reach[live, 0] > 1e-4 * spacing[0]]
        if not len(live):
            break
    return points, values


@functools.cache
def _stencil(dim: int) -> tuple[Floats, Floats]:
    """Offsets of −1, 0 and 1, and the map from values there to a gradient and a Hessian."""
    offsets = 2 * mesh(3, dim) - 1
    products = (offsets[:, :, None] * offsets[:, None]).reshape(len(offsets), -1) / 2
    design = np.column_stack([np.ones(len(offsets)), offsets, products])
    return offsets, np.linalg.pinv(design)[1:].T


def _top_of_quadratic(coefficients: Floats, start: Floats) -> Floats:
    """Coordinate ascent within the cube from −1 to 1."""
    dim = start.shape[1]
    gradient, hessian = coefficients[:, :dim], coefficients[:, dim:].reshape(-1, dim, dim)
    move = start.copy()
    for axis in list(range(dim)) * (1 if dim == 1 else 12):
        slope = gradient[:, axis] + (hessian[:, axis] * move).sum(axis=1)
        bend = np.maximum(-hessian[:, axis, axis], abs(slope) / 4 + 1e-300)
        move[:, axis] = np.clip(move[:, axis] + slope / bend, -1, 1)
    return move
