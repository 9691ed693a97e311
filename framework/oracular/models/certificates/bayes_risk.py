"""The lower bound by sums: a prior's Bayes risk, less the change in it on finer nodes."""

import math

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Method
from oracular.games.context import Context
from oracular.games.strategies import Prior
from oracular.models.grids.axes import CellGrid, GaussGrid
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.extremes import ExtremeLaws
from oracular.models.grids.factored import least_losses
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.tables import table_of
from oracular.models.reductions.symmetry import Symmetry, folded, in_every_order
from oracular.numerics.blocks import blocks
from oracular.numerics.outer_products import outer

_ROUNDING = 1e-10  # relative


def bayes_risk(
    grids: Discretisation, prior: Prior, context: Context, most_entries: float = np.inf
) -> Bound | None:
    """Bound the prior's Bayes risk from below. Return None if it breaks the limits on moments.

    The bound is for the data as they are, and not as cut into cells. There is none either if the
    sum would have over `most_entries` terms, one for each atom at each node.
    """
    if grids.symmetry:
        return _symmetric_bayes_risk(grids, grids.symmetry, folded(prior))
    payoff, atoms, space = grids.payoff, prior.atoms, grids.space(context.tolerance)
    if (weights := payoff.constraints(atoms).met_by(prior.weights)) is None:
        return None
    laws, statistics = space.family.at(atoms), space.family.statistics
    cells = [len(axis.nodes) for axis in space.axes if isinstance(axis, CellGrid)]
    order = 2 if len(cells) > 1 or sum(cells) > 2000 else 3
    axes = list(space.axes)
    for index, axis in enumerate(axes):
        if isinstance(axis, CellGrid):
            ends = laws.support(statistics[index]).clip(axis.points[0], axis.points[-1])
            # With the ends as edges, the data's place within a cell says little more.
            axes[index] = cut = CellGrid(np.union1d(axis.points, ends), axis.bulk)
            if not (grids.survey.is_factored or space.family.extremes_of):
                axes[index] = GaussGrid(cut.points, cut.bulk, order)
    panels = [len(axis.points) - isinstance(axis, GaussGrid | CellGrid) for axis in axes]
    rows = 1 if grids.survey.is_factored else len(atoms)
    if rows * math.prod(len(axis.refined(2).nodes) for axis in axes) > most_entries:
        return None

    def by_panel(parts: int) -> Floats:
        finer = ProductGrid(space.family, [axis.refined(parts) for axis in axes])
        if grids.survey.is_factored:
            least = least_losses(Prior(atoms, weights), payoff, finer)
        else:
            least = in_full(finer)
        shape = np.column_stack([panels, np.floor_divide(finer.sizes, panels)]).ravel()
        return np.asarray(least.reshape(shape).sum(axis=tuple(range(1, len(shape), 2))))

    def in_full(finer: ProductGrid) -> Floats:
        first, *others = (a.masses(laws, s) for a, s in zip(finer.axes, statistics, strict=True))
        joint = ExtremeLaws(finer, atoms) if finer.family.extremes_of else None
        across, least = finer.size // first.shape[1], []
        for block in blocks(first.shape[1], across * len(weights)):
            masses = joint.in_full(block) if joint else outer([first[:, block], *others])
            log_mass, unit = payoff.weighted(masses, atoms)
            targets = payoff.targets(atoms, finer.nodes[block.start * across : block.stop * across])
            least.append(unit * payoff.loss.least(log_mass, targets, weights))
        return np.concatenate(least)

    coarse = by_panel(context.effort)
    fine = coarse if space.method is Method.EXACT_SUM else by_panel(2 * context.effort)
    # Sampling cannot see a kink that lies between a panel's edge and its first node.
    unseen = 1e-3 * context.tolerance if cells else 0
    edges = [axis.points for axis in axes if isinstance(axis, GaussGrid)]
    rounded_nodes = max((np.spacing(abs(x[1:]).max()) / np.ptp(x) for x in edges), default=0)
    error = abs(fine - coarse).sum() + weights @ payoff.rounding(atoms, space.nodes)
    error += (_ROUNDING + unseen + 100 * rounded_nodes) * abs(fine).sum()
    return Bound(fine.sum() - weights @ payoff.offsets(atoms) - error, space.method, error)


def _symmetric_bayes_risk(grids: Discretisation, symmetry: Symmetry, prior: Prior) -> Bound:
    """The Bayes risk of the prior in which each atom stands for all its orderings."""
    payoff, space, atoms, weights = grids.payoff, grids.coarse, prior.atoms, prior.weights
    symmetry.check((in_every_order(prior) or prior).atoms, 4)
    table, unit = table_of(payoff, atoms, space.masses(atoms), space.nodes, symmetry)
    value = unit * weights @ table.risks(table.actions(weights[None]))
    squares = (payoff.targets(atoms, space.nodes) ** 2).sum(axis=2).max(axis=1)
    error = _ROUNDING * abs(value) + 1e-13 * unit * squares.max()
    error += weights @ payoff.rounding(atoms, space.nodes)
    return Bound(value - weights @ payoff.offsets(atoms) - error, space.method, error)
