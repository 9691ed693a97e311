"""A smooth stand-in for the table of a choice or of a kinked loss, for use on weighted draws.

The draws stand for continuous data, under which the Bayes risk is smooth in the prior although the
loss is not. So Newton's method can replace the linear program, whose table must be dense.
"""

from collections.abc import Sequence

import numpy as np

from oracular.arrays import Floats
from oracular.games.tables.table import LEAST_WEIGHT, Actions, DenseTable
from oracular.models.statement.losses import ActionLoss, ModelLoss

_TEMPERATURE = 0.03  # of a typical posterior regret. It adds up to half that share to a risk
_ESTIMATES = 64


class SoftTable(DenseTable):
    """Its rules draw an action with a chance that falls exponentially with the posterior loss.

    Args:
        log_mass: The log probability of each node under each atom, (atoms, nodes).
        targets: The target at each atom, (atoms, 1, components).
        loss: The loss. For an estimate, the actions are spread over the likely targets.

    Attributes:
        temperature: The rise in the posterior loss over which that chance falls by a factor of e.
    """

    def __init__(self, log_mass: Floats, targets: Floats, loss: ModelLoss) -> None:
        super().__init__(log_mass)
        if isinstance(loss, ActionLoss):
            self._losses = loss.of_target(targets)
            self._values = np.eye(self._losses.shape[1])
        else:
            order = np.argsort(targets[:, 0, 0])
            rising, shares = targets[order, 0, 0], np.cumsum(self.mass.max(axis=1)[order] + 0.01)
            # Few atoms have extreme targets, but they are heavy. So half of the spacing is even.
            shares = shares / shares[-1] + (rising - rising[0]) / (np.ptp(rising) or 1)
            levels = np.linspace(shares[0], shares[-1], _ESTIMATES)
            self._values = np.unique(np.interp(levels, shares, rising))[:, None]
            self._losses = loss.each(self._values, targets)
        self._regrets = self._losses - self._losses.min(axis=1, keepdims=True)
        least = self._posterior_regrets(np.ones(len(targets))).min(axis=0)
        self.temperature = _TEMPERATURE * (least @ least + 1e-200) / (least.sum() + 1e-100)

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        """The `randomisation` is the (actions, nodes) chances."""
        chances = np.mean([self._chances(self._posterior_regrets(w)) for w in weights], axis=0)
        return Actions(chances.T @ self._values, chances)

    def risks(self, actions: Actions) -> Floats:
        assert actions.randomisation is not None
        chances = self.mass @ (actions.randomisation * self.node_scale).T
        return np.asarray(np.vecdot(chances, self._losses))

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        """At each node, keep only the part of the losses that is linear in the action's index."""
        chances = actions.randomisation
        assert chances is not None
        index = np.arange(len(chances))[:, None]
        scores = index - (chances * index).sum(axis=0)
        scores *= chances / np.sqrt((chances * scores**2).sum(axis=0) + 1e-12)
        evidence = np.maximum(weights, LEAST_WEIGHT) @ self.mass
        scores *= np.sqrt(self.node_scale / evidence / self.temperature)
        means = np.vecdot(self._posterior_regrets(weights).T, scores.T)
        return self.gram(
            lambda rows, nodes: (self._regrets[rows] @ scores[:, nodes] - means[nodes])[:, :, None]
        )

    def _posterior_regrets(self, weights: Floats) -> Floats:
        weights = np.maximum(weights, LEAST_WEIGHT)
        return np.asarray(self._regrets.T * weights @ self.mass / (weights @ self.mass))

    def _chances(self, regrets: Floats) -> Floats:
        chances = np.exp(((regrets.min(axis=0) - regrets) / self.temperature).clip(-40))
        return np.asarray(chances / chances.sum(axis=0))


def equalise_temperatures(tables: Sequence[SoftTable], factors: Floats) -> None:
    """Give all the tiles of one table the highest temperature, allowing for `factors` on the loss.

    Newton's method would stall on a tile that has a far lower one, as where a choice is plain.
    """
    highest = max(factors * [each.temperature for each in tables])
    for each, factor in zip(tables, factors, strict=True):
        each.temperature = highest / factor
