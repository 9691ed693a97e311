"""Refines a product grid of atoms, for a least favourable prior that fills a large box.

Atoms off the grid would share no work, so whole lines are added where the risk rises.
"""

import math
from collections.abc import Callable

import numpy as np

from oracular.arrays import Floats, cartesian_product
from oracular.games.strategies import Prior
from oracular.games.tables import FiniteProblem
from oracular.models.grids.axes import subdivided
from oracular.numerics.enclosures import along

MOST_FILLING = 2**15
"""The most atoms on such a grid."""


def with_more_lines(
    prior: Prior, game_on: Callable[[Floats], FiniteProblem], tolerance: float
) -> Prior:
    """Return the prior spread over a finer grid, or as it is if that would not help or not fit.

    Args:
        prior: The solution on a sorted product grid. Any other prior is returned as it is.
        game_on: Gives the game on any atoms, with one further entry after theirs.
        tolerance: The relative gap to aim at, over the whole box.
    """
    axes = [np.unique(each) for each in prior.atoms.T]
    is_grid = (
        math.prod(map(len, axes)) == len(prior.atoms)
        and (cartesian_product(axes) == prior.atoms).all()
    )
    if not is_grid or not np.ptp(prior.weights):  # even weights are only a start
        return prior
    problem, halved = game_on(prior.atoms), [subdivided(x, np.full(len(x) - 1, 2)) for x in axes]
    actions = problem.bayes_actions(prior.weights[None])
    value = float(prior.weights @ problem.risks(actions)[:-1])
    risks = game_on(cartesian_product(halved)).risks(actions)[:-1].reshape(list(map(len, halved)))
    excess = (risks - value) / (tolerance * abs(value))
    finer = [_divided(places, np.moveaxis(excess, k, 0)) for k, places in enumerate(axes)]
    if math.prod(map(len, finer)) > MOST_FILLING:
        return prior
    weights = prior.weights.reshape(list(map(len, axes)))
    for k, (old, new) in enumerate(zip(axes, finer, strict=True)):
        # An old point keeps most of its weight, and gives the rest to its new neighbours.
        shares = np.transpose([np.interp(new, old, each) for each in np.eye(len(old))]) ** 4
        weights = along(k, shares / shares.sum(axis=0), weights)
    return Prior(cartesian_product(finer), weights.ravel())


def _divided(places: Floats, excess: Floats) -> Floats:
    """Divide each interval in whose middle the risk passes both the target and that at its ends.

    `excess` is in tolerances, with a row for each place and each middle. It falls as the square of
    the spacing.
    """
    rises = np.minimum(excess[1::2], excess[1::2] - (excess[:-1:2] + excess[2::2]) / 2)
    highest = 2 * excess.ndim * rises.reshape(len(rises), -1).max(axis=1)
    return subdivided(places, np.ceil(np.sqrt(highest.clip(1, 9))).astype(np.intp))
