"""A support vector machine on a few columns, by a primal-dual interior-point method."""

from typing import NamedTuple

import numpy as np

from oracular.arrays import Floats
from oracular.subspace.newton import newton_step

_MOST_ITERATIONS = 80
_HARDEST_CUT = 0.1
_TO_THE_BOUNDARY = 0.99
_SIDES = np.array([[1.0], [-1.0]])


class Margins(NamedTuple):
    """The function `weights @ max(0, needed − z @ signed) + ridge @ z²/2`. No weight is zero."""

    signed: Floats
    needed: Floats
    weights: Floats
    ridge: Floats

    def beyond(self, z: Floats) -> Floats:
        """Each row's margin, less what it needs."""
        return np.asarray(z @ self.signed - self.needed)

    def value(self, z: Floats, beyond: Floats) -> float:
        """Return the function at `z`, given the (rows,) array `beyond(z)`."""
        return float(self.ridge @ z**2 / 2 - self.weights @ np.minimum(beyond, 0))


def interior_point(margins: Margins, z: Floats, gap: float, tolerance: float) -> Floats:
    """The minimiser, searched for from z, whose value may be about `gap` too high.

    A row's margin beyond what it needs is its surplus less its shortfall: the two `slacks`. Their
    `duals` are a share a in (0, 1) and 1 − a. Each product of a slack, its dual and the row's
    weight is led down to zero, in step with the others.
    """
    signed, _, weights, ridge = margins
    beyond, weighted = margins.beyond(z), signed * weights
    if not (first := margins.value(z, beyond)):
        return z
    # Start with all the products equal, so that only the gradient is still to be put right.
    shares = 1 / (2 * len(weights) * weights)
    products = gap * shares
    larger = products + (np.hypot(beyond, 2 * products) + np.abs(beyond)) / 2
    slacks = np.where(_SIDES * beyond > 0, larger, products / (1 - products / larger))
    duals, penalty = products / slacks, np.diag(ridge)
    left, length = 1.0, 0.7  # of the first error in the gradient; of the last step
    for _ in range(_MOST_ITERATIONS):
        gap = float(((slacks * duals) @ weights).sum())
        loss = weights @ slacks[1] + ridge @ z**2 / 2
        if max(gap, left * first) <= tolerance * max(loss, 1e-9 * first):
            break
        ratios = slacks / duals
        give = 1 / (ratios[0] + ratios[1])
        # A long last step shows that the products can be cut hard.
        wanted = gap * max((1 - length) ** 2, _HARDEST_CUT) * shares / duals - slacks
        pushes = (wanted[0] - wanted[1]) * give
        gradient = ridge * z - weighted @ (duals[0] + pushes)
        step = newton_step((weighted * give) @ signed.T + penalty, gradient)
        dual_steps = _SIDES * (pushes - give * (step @ signed))
        slack_steps = wanted - ratios * dual_steps
        worst = -min((dual_steps / duals).min(), (slack_steps / slacks).min())
        length = _TO_THE_BOUNDARY / max(worst, _TO_THE_BOUNDARY)
        z, left = z + length * step, left * (1 - length)
        duals += length * dual_steps
        slacks += length * slack_steps
    return z
