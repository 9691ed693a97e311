"""The table of a choice among finitely many actions."""

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.games.tables.linear_table import LinearTable
from oracular.games.tables.table import LEAST_WEIGHT, Actions
from oracular.numerics.blocks import blocks
from oracular.numerics.linear_program import BlockEffects, Effects

_MARGINS = (0.5, 0.5, 1, 3, 100)  # how near to a tie a node must be to be freed, on each try
_TIE = 1e-12
_NODES_IN_A_BLOCK = 768  # a program skips the atoms that have no mass on a whole block


class ActionTable(LinearTable):
    """The variables of a rule are the probabilities of all actions but the first.

    Args:
        log_mass: The log probability of each node under each atom, (atoms, nodes).
        losses: The loss of each action at each atom, (atoms, actions).
    """

    def __init__(self, log_mass: Floats, losses: Floats) -> None:
        super().__init__(log_mass)
        self._regrets = (losses - losses.min(axis=1, keepdims=True)).T
        self._base, self.extra = losses[:, 0], losses[:, 1:] - losses[:, :1]

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        total = np.zeros((len(self._regrets), self.mass.shape[1]))
        for block in blocks(len(weights), total.size):
            best = self._near_best(weights[block], _TIE)
            total += (best / best.sum(axis=1, keepdims=True)).sum(axis=0)
        return Actions(total.T / len(weights))

    def actions_of(self, rule: Floats) -> Actions:
        return Actions(np.column_stack([1 - rule.sum(axis=1), rule]).clip(0, 1))

    def risks(self, actions: Actions) -> Floats:
        return self.linear_risks(actions.mean[:, 1:])

    def linear_risks(self, rule: Floats) -> Floats:
        means = self.mass @ (rule * self.node_scale[:, None])
        return np.asarray(
            (means * self.extra).sum(axis=1) + self._base * (self.mass @ self.node_scale)
        )

    def effects(self, free: Bools, scale: float) -> Effects:
        nodes, extra = np.flatnonzero(free[:, 0]), scale * self.extra.T[:, None]
        runs = (
            nodes[at : at + _NODES_IN_A_BLOCK] for at in range(0, len(nodes), _NODES_IN_A_BLOCK)
        )
        parts = (self.mass.T[run] * self.node_scale[run, None] * extra for run in runs)
        return BlockEffects(parts, len(self.mass))

    def bayes_variables(self, weights: Floats) -> Floats:
        return self.actions(weights[None]).mean[:, 1:]

    def free_variables(self, weights: Floats, rule: Floats, before: Bools, tries: int) -> Bools:
        if tries >= len(_MARGINS):
            return np.ones_like(before)
        near = self._near_best(weights[None], _MARGINS[tries])[0].T
        doubtful = (near | (self.actions_of(rule).mean > 0)).sum(axis=1, keepdims=True) > 1
        return np.asarray(before | doubtful)

    def rounded(self, weights: Floats, rule: Floats) -> Floats:
        chances = self._near_best(weights[None], 1e-3)[0].T * (self.actions_of(rule).mean + 1e-12)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))[:, 1:]

    def _near_best(self, weights: Floats, margin: float) -> Bools:
        """Return a (priors, actions, nodes) mask of posterior regrets within `margin` of least."""
        weighted = np.maximum(weights, LEAST_WEIGHT)[:, None] * self._regrets
        regrets = weighted.reshape(-1, len(self.mass)) @ self.mass
        regrets = regrets.reshape(len(weights), len(self._regrets), -1)
        return np.asarray(regrets <= (1 + margin) * regrets.min(axis=1, keepdims=True))
