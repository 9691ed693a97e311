"""A support vector machine on many rows, by pooling those that are far from their margins.

The rows on each side become their mean, as in Portnoy and Koenker's quantile regression. That can
only lower the loss, and leaves it as it is until one of them changes side. So a minimiser of the
pooled problem at which none has done so is a minimiser of the whole.
"""

import numpy as np

from oracular.arrays import Floats
from oracular.subspace.newton import newton_step
from oracular_plugins.svm.interior import Margins, interior_point

_ROWS_A_COLUMN = 16  # that are kept apart at first
_MOST_APART = 0.3  # of the rows: pooling fewer would gain nothing
_MOST_NEWTON_STEPS, _MOST_HALVINGS = 12, 8
_ON_THE_KINK = 1e-5
_LEAST_GAP = 1e-4  # of the value: an interior-point method that starts too close is slow


def least_hinge(margins: Margins, z: Floats, tolerance: float) -> Floats:
    """Return the minimiser of `margins`, starting from `z`, to the relative `tolerance`.

    Rows far from their margins are pooled, so that the interior-point method sees few rows.
    """
    # Many rows can be on their margins: copies of a row, or a whole class if the weights are zero.
    tied = np.count_nonzero(np.abs(margins.beyond(z)) < _ON_THE_KINK)
    count = _ROWS_A_COLUMN * len(z) + 2 * int(tied)
    while count <= _MOST_APART * len(margins.weights):
        z, beyond = _approached(margins, z, count)
        pooled, gap = _pooled(margins, beyond, count)
        gap = max(gap, _LEAST_GAP * margins.value(z, beyond))
        found = interior_point(pooled, z, gap, tolerance)
        value = margins.value(found, margins.beyond(found))
        if value - pooled.value(found, pooled.beyond(found)) <= tolerance * value:
            return found
        count *= 3
    return interior_point(margins, z, margins.value(z, margins.beyond(z)), tolerance)


def _approached(margins: Margins, z: Floats, count: int) -> tuple[Floats, Floats]:
    """Newton's method, until its step takes far fewer than `count` rows across their margins.

    Seen from afar the loss is smooth, with the curvature of the rows that are nearest a kink.
    """
    signed, _, weights, ridge = margins
    beyond, rounded = margins.beyond(z), count
    for _ in range(_MOST_NEWTON_STEPS):
        distances = np.abs(beyond)
        if (reach := np.partition(distances, rounded)[rounded]) < _ON_THE_KINK:
            break
        near = np.flatnonzero(distances <= reach)
        columns, pulls = signed[:, near], weights * (beyond < 0)
        pulls[near] = weights[near] * (1 - beyond[near] / reach) / 2
        hessian = (columns * (weights[near] / (2 * reach))) @ columns.T + np.diag(ridge)
        step = newton_step(hessian, ridge * z - signed @ pulls)
        change = step @ signed
        crossing = int(np.count_nonzero(np.abs(change) > distances))
        if 3 * crossing <= count and rounded == count:
            return z + step, beyond + change
        value, rounded = margins.value(z, beyond), min(max(count, crossing // 2), len(beyond) // 2)
        for _ in range(_MOST_HALVINGS):
            if margins.value(z + step, moved := beyond + change) < value:
                z, beyond = z + step, moved
                break
            step, change = step / 2, change / 2
        else:
            break
    return z, beyond


def _pooled(margins: Margins, beyond: Floats, count: int) -> tuple[Margins, float]:
    """The `count` nearest rows and the two pools, and how much may be at stake among them."""
    signed, needed, weights, ridge = margins
    near = np.argpartition(np.abs(beyond), count)[:count]
    is_short = beyond < 0
    pools = np.array([weights * is_short, weights * ~is_short])
    pools[:, near] = 0
    columns, needs, totals = [signed[:, near]], [needed[near]], [weights[near]]
    for pool in pools:
        if total := pool.sum():
            columns.append((signed @ pool / total)[:, None])
            needs.append(needed @ pool / total)
            totals.append(total)
    pooled = Margins(np.hstack(columns), np.hstack(needs), np.hstack(totals), ridge)
    return pooled, float(weights[near] @ np.abs(beyond[near]))
