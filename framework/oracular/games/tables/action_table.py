"""The tables of a choice among finitely many actions."""

import functools
from abc import abstractmethod

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.games.tables.linear_table import LinearTable
from oracular.games.tables.table import LEAST_WEIGHT, Actions, DenseTable
from oracular.numerics.blocks import blocks
from oracular.numerics.linear_program import BlockEffects, Effects
from oracular.numerics.outer_products import OuterProducts

_MARGINS = (0.5, 0.5, 1, 3, 100)  # how near to a tie a node must be to be freed, on each try
_TIE = 1e-12
_NODES_IN_A_BLOCK = 768  # a program skips the atoms that have no mass on a whole block


class _ChoiceTable(LinearTable):
    """The variables of a rule are the probabilities of all actions but the first.

    Args:
        losses: The loss of each action at each atom, (atoms, actions).
        nodes: The number of nodes.
    """

    def __init__(self, losses: Floats, nodes: int) -> None:
        self._regrets, self._nodes = (losses - losses.min(axis=1, keepdims=True)).T, nodes
        self._base, self.extra = losses[:, 0], losses[:, 1:] - losses[:, :1]

    @abstractmethod
    def _means(self, features: Floats) -> Floats:
        """Return the (atoms, k) means of (nodes, k) features."""

    @abstractmethod
    def _mixtures(self, weights: Floats) -> Floats:
        """Return (k, nodes) mixtures under (k, atoms) weights, with any scale for each node."""

    @abstractmethod
    def _masses(self, nodes: Ints) -> Floats:
        """Return the (nodes, atoms) probabilities of some nodes."""

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        total = np.zeros((len(self._regrets), self._nodes))
        for block in blocks(len(weights), total.size):
            best = self._near_best(weights[block], _TIE)
            total += (best / best.sum(axis=1, keepdims=True)).sum(axis=0)
        return Actions(total.T / len(weights))

    def actions_of(self, rule: Floats) -> Actions:
        return Actions(np.column_stack([1 - rule.sum(axis=1), rule]).clip(0, 1))

    def risks(self, actions: Actions) -> Floats:
        return self.linear_risks(actions.mean[:, 1:])

    def linear_risks(self, rule: Floats) -> Floats:
        return np.asarray((self._means(rule) * self.extra).sum(axis=1) + self._base_risks)

    @functools.cached_property
    def _base_risks(self) -> Floats:
        return np.asarray(self._base * self._means(np.ones((self._nodes, 1)))[:, 0])

    def effects(self, free: Bools, scale: float) -> Effects:
        nodes, extra = np.flatnonzero(free[:, 0]), scale * self.extra.T[:, None]
        runs = (
            nodes[at : at + _NODES_IN_A_BLOCK] for at in range(0, len(nodes), _NODES_IN_A_BLOCK)
        )
        return BlockEffects((self._masses(run) * extra for run in runs), len(self.extra))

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
        regrets = self._mixtures(weighted.reshape(-1, len(self.extra)))
        regrets = regrets.reshape(len(weights), len(self._regrets), -1)
        return np.asarray(regrets <= (1 + margin) * regrets.min(axis=1, keepdims=True))


class ActionTable(_ChoiceTable, DenseTable):
    """A choice, with each atom's law held in full.

    Args:
        log_mass: The log probability of each node under each atom, (atoms, nodes).
        losses: The loss of each action at each atom, (atoms, actions).
    """

    def __init__(self, log_mass: Floats, losses: Floats) -> None:
        DenseTable.__init__(self, log_mass)
        _ChoiceTable.__init__(self, losses, log_mass.shape[1])

    def _means(self, features: Floats) -> Floats:
        return self.mass @ (features * self.node_scale[:, None])

    def _mixtures(self, weights: Floats) -> Floats:
        return weights @ self.mass

    def _masses(self, nodes: Ints) -> Floats:
        return np.asarray(self.mass.T[nodes] * self.node_scale[nodes, None])


class FactoredActionTable(_ChoiceTable):
    """A choice on independent statistics, which never forms atoms by nodes.

    Args:
        laws: The probabilities of the nodes under each atom, with a factor for each statistic.
        mixtures: Those of a few further rows, in full, (rows, nodes).
        losses: The loss of each action, (atoms + rows, actions).
    """

    def __init__(self, laws: OuterProducts, mixtures: Floats, losses: Floats) -> None:
        super().__init__(losses, mixtures.shape[1])
        self._laws, self._full = laws, mixtures

    def free_variables(self, weights: Floats, rule: Floats, before: Bools, tries: int) -> Bools:
        """Leave out the nodes that no row reaches, at which all actions tie."""
        return super().free_variables(weights, rule, before, tries) & self._reached[:, None]

    @functools.cached_property
    def _reached(self) -> Bools:
        return np.asarray(self._mixtures(np.ones((1, len(self.extra))))[0] > 1e-18)

    def _means(self, features: Floats) -> Floats:
        return np.vstack([self._laws.times(features.T).T, self._full @ features])

    def _mixtures(self, weights: Floats) -> Floats:
        of_atoms, of_rows = np.hsplit(weights, [-len(self._full)])
        return self._laws.combined(of_atoms) + of_rows @ self._full

    def _masses(self, nodes: Ints) -> Floats:
        return np.vstack([self._laws.columns(nodes), self._full[:, nodes]]).T
