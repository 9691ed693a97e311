"""Which models have tables in which no atom's law is written out in full, and their Bayes risk."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain, Simplex
from oracular.games.strategies import Prior
from oracular.models.grids.axes import CellGrid, GaussGrid, ValueGrid
from oracular.models.grids.placement import MOST_NODES
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey, survey, with_steps
from oracular.models.laws.family import Family
from oracular.models.statement.losses import ActionLoss, BregmanLoss
from oracular.models.statement.payoff import Payoff

_FEWEST_NODES, MOST_FACTORED = 500, 4_000_000
_MOST_PARAMETERS = 6
_MOST_COST = 3e8  # multiplications for the risks on a grid, beyond which draws are cheaper


def factored_survey(family: Family, domain: Domain, is_choice: bool) -> Survey:
    """Survey a choice, or an estimate under a Bregman loss, and mark it `is_factored` if it can be.

    A choice from continuous data cannot, since its rule needs cells.
    """
    is_simplex = isinstance(getattr(domain, "whole", domain), Simplex)
    if len(family.statistics) < 2 or not 1 < domain.dim <= _MOST_PARAMETERS or is_simplex:
        return survey(family, domain)
    space = (found := survey(family, domain, most_nodes=MOST_FACTORED)).space
    if not isinstance(space, ProductGrid) or space.size < _FEWEST_NODES:
        return found
    pairs = zip(space.axes, family.statistics, strict=True)
    is_discrete = all(isinstance(axis, ValueGrid) for axis in space.axes)
    has_masses = all(each.has_cdf or not isinstance(axis, CellGrid) for axis, each in pairs)
    if is_discrete if is_choice else has_masses:
        fitted = attrs.evolve(with_steps(found), is_factored=True)
        if space.size <= MOST_NODES or _is_affordable(fitted, space):
            return fitted
    return found if space.size <= MOST_NODES else survey(family, domain)


def _is_affordable(found: Survey, space: ProductGrid) -> bool:
    """A certificate doubles the nodes of each continuous statistic."""
    finer = 2 ** sum(isinstance(axis, GaussGrid) for axis in space.axes)
    grid = found.domain.project(found.grid(1, 2**15))
    return finer * space.size <= MOST_FACTORED and space.laws(grid).cost <= _MOST_COST


def least_losses(prior: Prior, payoff: Payoff, space: ProductGrid) -> Floats:
    """Return each node's part of a prior's Bayes risk, (nodes,)."""
    loss = payoff.loss
    if isinstance(loss, ActionLoss):
        losses = loss.of_target(payoff.targets(prior.atoms, prior.atoms[:0])).T
        weights = prior.weights * payoff.weights(prior.atoms)
        return np.asarray(space.mixtures(prior.atoms, weights * losses).min(axis=0))
    assert isinstance(loss, BregmanLoss)
    potential, atoms = loss.divergence.potential, prior.atoms
    target = loss.inward(payoff.targets(atoms, atoms[:0])[:, 0])
    columns = np.vstack([np.ones(len(atoms)), potential(target).sum(axis=1), target.T])
    sums = space.mixtures(atoms, prior.weights * payoff.weights(atoms) * columns)
    means = sums[2:] / np.maximum(sums[0], 1e-300)
    return np.asarray(loss.spread**2 * (sums[1] - sums[0] * potential(means).sum(axis=0)))
