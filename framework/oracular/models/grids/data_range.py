"""Which data a model can be expected to give, so that others are not estimated from in silence."""

from typing import Literal

import numpy as np
import scipy

from oracular.arrays import Bools, Floats
from oracular.models.grids.axes import (
    CellGrid,
    GaussGrid,
    Grid,
    ValueGrid,
)
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey
from oracular.models.grids.table_rule import DataRange
from oracular.numerics.blocks import blocks
from oracular.numerics.outer_products import outer

_CHANCE = 1e-12  # of all the excluded data together, at any of the parameter values that were tried
_CHANCE_ELSEWHERE = 1e-9  # and at fresh values
_FRESH_VALUES, _MOST_ROUNDS = 256, 8
_MOST_SUSPECTS = 8
_NO_FIT = 1e100  # stands for minus the logarithm of zero


def data_range(survey: Survey) -> DataRange:
    """Return the range of a model whose sample space is a `ProductGrid`."""
    space = survey.space
    assert isinstance(space, ProductGrid)
    kinds = [each.is_angle for each in space.family.statistics for _ in range(each.width)]
    axes = tuple(map(_in_cells, space.axes))
    is_one_number = len(axes) == 1 and isinstance(axes[0], CellGrid)
    possible = None if is_one_number else _possible(survey, space, axes)
    return DataRange(axes, possible, tuple(np.flatnonzero(kinds).tolist()))


def _in_cells(axis: Grid) -> Grid:
    """Quadrature nodes as a cell around each."""
    if not isinstance(axis, GaussGrid):
        return axis
    between = (axis.nodes[1:, 0] + axis.nodes[:-1, 0]) / 2
    return CellGrid(np.r_[axis.points[0], between, axis.points[-1]], axis.bulk)


def _possible(survey: Survey, space: ProductGrid, axes: tuple[Grid, ...]) -> Bools | None:
    """Excludes the least likely outcomes, by the sum of their chances at many parameter values.

    Only finitely many parameter values are tried. So the mask is tested on fresh ones, and if it
    keeps failing there, as it may where a support moves, nothing is excluded.
    """
    rng, domain = np.random.default_rng(0), survey.domain
    sizes = [np.diff(a.points) if isinstance(a, CellGrid) else np.ones(len(a.nodes)) for a in axes]
    volumes = np.maximum(outer([each[None] for each in sizes])[0], 1e-300)
    total, excluded = np.zeros(space.size), np.zeros(space.size, bool)

    def tried(atoms: Floats) -> float:
        """Takes in more parameter values, and returns their highest chance of an excluded one."""
        atoms = np.unique(atoms, axis=0)
        total[:] += space.mixtures(atoms, np.ones((1, len(atoms))))[0]
        return float(space.expect(atoms, excluded[:, None] * 1.0).max()) if excluded.any() else 0

    tried(survey.pilots)
    if survey.is_factored and domain.dim > 2:
        tried(domain.project(survey.grid(0.5, 2**13)))
    if domain.dim == 1 and survey.discontinuities:
        tried(domain.project(survey.discontinuities[0][:, None]))
    passes_needed = 1
    for _ in range(_MOST_ROUNDS):
        order = np.argsort(total / volumes)
        excluded[order] = np.cumsum(total[order]) <= _CHANCE
        possible = _with_neighbours(~excluded.reshape(space.sizes), axes)
        if possible.all():
            break
        excluded[:] = ~possible.ravel()
        # A third of the coordinates lie on the boundary, where the data are most extreme.
        fresh = domain.from_unit(rng.uniform(-0.25, 1.25, (_FRESH_VALUES, domain.dim)).clip(0, 1))
        passes_needed = 3 if tried(fresh) > _CHANCE_ELSEWHERE else passes_needed - 1
        if not passes_needed:
            return possible
    return None


def _with_neighbours(possible: Bools, axes: tuple[Grid, ...]) -> Bools:
    """A margin of one cell or value, since part of a cell can be likelier than its node."""
    for index, axis in enumerate(axes):
        if not isinstance(axis, ValueGrid) or axis.points.shape[1] == 1:
            along, before = np.moveaxis(possible, index, 0), np.moveaxis(possible, index, 0).copy()
            along[1:] |= before[:-1]
            along[:-1] |= before[1:]
    return possible


class LikelihoodRange:
    """The range of a model with too many outcomes for a table. It needs the model's code.

    A row is excluded if its highest log-likelihood is far below that of the model's own draws: by
    7 of their standard deviations, and by 60 more, which allows for a heavy tail.
    """

    def __init__(self, survey: Survey) -> None:
        self._family, self._domain, self._pilots = survey.space.family, survey.domain, survey.pilots
        self._floors: dict[bytes, float] = {}

    def excludes(self, rows: Floats) -> Bools:
        """Marks at most one row. Only the few least likely are searched for a parameter."""
        laws, nearest, heights = self._family.at(self._pilots), list[int](), list[float]()
        for block in blocks(len(rows), len(self._pilots) * rows.shape[1]):
            logs = laws.log_likelihood(rows[block])
            nearest.extend(logs.argmax(axis=0))
            heights.extend(logs.max(axis=0))
        margins = np.subtract(heights, [self._floor(self._pilots[each]) for each in nearest])
        excluded = np.zeros(len(rows), bool)
        for index in np.argsort(margins)[:_MOST_SUSPECTS]:
            if margins[index] < 0 and self._fits_nowhere(rows[index], self._pilots[nearest[index]]):
                excluded[index] = True
                break
        return excluded

    def _floor(self, atom: Floats) -> float:
        if (key := atom.tobytes()) not in self._floors:
            draws = self._family.draws(atom, 64, np.random.default_rng(0))
            logs = self._family.at(atom[None]).log_likelihood(draws)[0]
            finite = logs[np.isfinite(logs)]
            self._floors[key] = finite.mean() - 7 * finite.std() - 60 if len(finite) else -_NO_FIT
        return self._floors[key]

    def _fits_nowhere(self, row: Floats, start: Floats) -> bool:
        family, domain = self._family, self._domain

        def misfit(unit: Floats) -> float:
            logs = family.at(domain.from_unit(unit[None])).log_likelihood(row[None])
            return min(-float(logs[0, 0]), _NO_FIT)

        first: Floats = domain.to_unit(start[None])[0]
        if misfit(first) == _NO_FIT:
            # Where the support moves, the few parameter values that fit could not be searched for.
            rng = np.random.default_rng(0)
            inner = domain.from_unit(rng.uniform(0.1, 0.9, (16, domain.dim)))
            draws = np.concatenate([family.draws(atom, 4, rng) for atom in inner])
            return bool(np.isfinite(family.at(inner).log_likelihood(draws)).all())
        # Powell's method needs no gradient, so it copes where a support moves.
        methods: tuple[Literal["L-BFGS-B", "Powell"], ...] = ("L-BFGS-B", "Powell")
        for method in methods:
            with np.errstate(all="ignore"):
                found = scipy.optimize.minimize(
                    misfit, first, method=method, bounds=[(0, 1)] * domain.dim
                )
            if -found.fun >= self._floor(domain.from_unit(found.x[None])[0]):
                return False
        return True
