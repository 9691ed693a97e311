"""The table of a choice among finitely many actions."""

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.games.programs import LinearTable
from oracular.games.tables import LEAST_WEIGHT, Actions

_DOUBTS = (0.5, 0.5, 1, 3, 100)  # how near to a tie a node must be, try after try
_TIE = 1e-12
_NUMBERS_AT_ONCE = 2**20


class ActionTable(LinearTable):
    """`losses` is atoms by actions. The slots are the chances of all actions but the first."""

    exclusive = True

    def __init__(self, log_mass: Floats, losses: Floats) -> None:
        super().__init__(log_mass)
        self._regrets = (losses - losses.min(axis=1, keepdims=True)).T
        self.base, self.extra = losses[:, 0], losses[:, 1:] - losses[:, :1]

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        step = max(_NUMBERS_AT_ONCE // (len(self._regrets) * self.mass.shape[1]), 1)
        total = np.zeros((len(self._regrets), self.mass.shape[1]))
        for start in range(0, len(weights), step):
            best = self._near_best(weights[start : start + step], _TIE)
            total += (best / best.sum(axis=1, keepdims=True)).sum(axis=0)
        return Actions(total.T / len(weights))

    def actions_of(self, fill: Floats) -> Actions:
        return Actions(np.column_stack([1 - fill.sum(axis=1), fill]).clip(0, 1))

    def risks(self, actions: Actions) -> Floats:
        return self._linear(actions.mean[:, 1:])

    def best_fill(self, weights: Floats) -> Floats:
        return self.actions(weights[None]).mean[:, 1:]

    def in_doubt(self, weights: Floats, fill: Floats, before: Bools, tries: int) -> Bools:
        if tries >= len(_DOUBTS):
            return np.ones_like(before)
        near = self._near_best(weights[None], _DOUBTS[tries])[0].T
        doubtful = (near | (self.actions_of(fill).mean > 0)).sum(axis=1, keepdims=True) > 1
        return np.asarray(before | doubtful)

    def plainer(self, weights: Floats, fill: Floats) -> Floats:
        chances = self._near_best(weights[None], 1e-3)[0].T * (self.actions_of(fill).mean + 1e-12)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))[:, 1:]

    def _near_best(self, weights: Floats, doubt: float) -> Bools:
        """Priors by actions by nodes: whether the posterior regret is within `doubt` of least."""
        weighted = np.maximum(weights, LEAST_WEIGHT)[:, None] * self._regrets
        regrets = weighted.reshape(-1, len(self.mass)) @ self.mass
        regrets = regrets.reshape(len(weights), len(self._regrets), -1)
        return np.asarray(regrets <= (1 + doubt) * regrets.min(axis=1, keepdims=True))
