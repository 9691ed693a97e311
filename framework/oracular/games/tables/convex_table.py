"""The table of any convex loss of a scalar estimate."""

from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.tables.table import Actions, DenseTable

PairLoss: TypeAlias = Callable[[Floats, Floats], Floats]
"""Takes estimates and targets, broadcasts them, and gives the losses."""

_KNOTS = 513


@attrs.frozen(eq=False)
class _Roots(Actions):
    interval: Ints = attrs.field(kw_only=True)  # for each node, the interval that holds its root


def knots_between(low: float, high: float, count: int) -> Floats:
    """Return `count` knots. A loss on a positive target may be relative, so half go by ratio."""
    if not 0 < 2 * low < high:
        return np.unique(np.linspace(low, high, count))
    fine = np.geomspace(low, high, 16 * count)
    shares = np.linspace(0, 1, len(fine)) + (fine - low) / (high - low)
    return np.interp(np.linspace(0, 2, count), shares, fine)


class ConvexTable(DenseTable):
    """The loss's slope is interpolated between knots, so that Newton's method can be used.

    Args:
        log_mass: The log probability of each node under each atom, (atoms, nodes).
        targets: The target at each atom, (atoms,).
        loss: Convex in the estimate, least at the target, and without kinks.
    """

    def __init__(self, log_mass: Floats, targets: Floats, loss: PairLoss) -> None:
        super().__init__(log_mass)
        self._targets, self._loss = targets[:, None], loss
        low, high = targets.min(), targets.max()
        knots = knots_between(low, high, _KNOTS)
        self._places = np.concatenate([[low], (knots[1:] + knots[:-1]) / 2, [high]])
        slopes = np.zeros((len(targets), len(self._places)))
        slopes[:, 1:-1] = np.diff(loss(knots, self._targets)) / np.diff(knots)
        slopes[:, 0], slopes[:, -1] = np.minimum(slopes[:, 1], 0), np.maximum(slopes[:, -2], 0)
        self._slopes = np.ascontiguousarray(slopes.T)

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        if len(weights) == 1:
            return self._roots(weights[0])
        return Actions(np.mean([self._roots(row).mean for row in weights], axis=0))

    def risks(self, actions: Actions) -> Floats:
        losses = self._loss(actions.mean.T, self._targets)
        return np.asarray((self.mass * losses) @ self.node_scale)

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        assert isinstance(actions, _Roots)
        at = actions.interval
        width = np.maximum(self._places[at + 1] - self._places[at], 1e-300)
        bends = ((self._slopes[at + 1] - self._slopes[at]) / width[:, None]).T
        slopes = self._slopes[at].T + bends * (actions.mean[:, 0] - self._places[at])
        stiffness = (self.joint(weights) * bends).sum(axis=0)
        root = np.sqrt(self.node_scale / np.where(stiffness > 1e-200, stiffness, np.inf))
        factor: Floats = (slopes * root)[:, :, None]
        return self.gram(lambda rows, nodes: factor[rows, nodes])

    def least(self, weights: Floats) -> Floats:
        """Return a lower bound on each node's part of the Bayes risk, under the exact loss."""
        joint, at = self.joint(weights), self._roots(weights).interval

        def posterior_loss(estimates: Floats) -> Floats:
            return np.asarray(
                np.einsum("ij,ij->j", joint, self._loss(estimates[None], self._targets))
            )

        low = self._places[np.maximum(at - 1, 0)]
        high = self._places[np.minimum(at + 2, len(self._places) - 1)]
        points = np.array([low, (low + high) / 2, high])
        values = np.array([posterior_loss(row) for row in points])
        nodes = np.arange(len(at))
        for _ in range(18):
            # The least of five even points, with its neighbours, still brackets the minimum.
            quarters = (points[1:] + points[:-1]) / 2
            points = np.insert(points, [1, 2], quarters, axis=0)
            values = np.insert(values, [1, 2], [posterior_loss(row) for row in quarters], axis=0)
            kept = values.argmin(axis=0).clip(1, 3) + np.array([[-1], [0], [1]])
            points, values = points[kept, nodes], values[kept, nodes]
        # A convex function lies above the extensions of its chords.
        floor = np.minimum(2 * values[1] - values.max(axis=0), values.min(axis=0))
        return np.asarray(floor * self.node_scale)

    def _roots(self, weights: Floats) -> _Roots:
        """Where each node's posterior slope, which rises with the estimate, crosses zero."""
        joint = np.ascontiguousarray(self.joint(weights).T)

        def slope(at: Ints) -> Floats:
            return np.asarray(np.einsum("ij,ij->i", joint, self._slopes[at]))

        low, high = np.zeros(len(joint), np.intp), np.full(len(joint), len(self._places) - 1)
        while (high - low).max() > 1:
            middle = (low + high) // 2
            rising = (slope(middle) > 0) & (middle > low)
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        below, above = slope(low), slope(low + 1)
        share = np.clip(-below / np.maximum(above - below, 1e-300), 0, 1)
        estimates = self._places[low] + share * (self._places[low + 1] - self._places[low])
        return _Roots(estimates[:, None], interval=low)
