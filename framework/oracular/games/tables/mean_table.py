"""The table of a loss whose Bayes rule is a posterior mean."""

import functools

import numpy as np

from oracular.arrays import Floats
from oracular.games.tables.divergences import SQUARED, Divergence
from oracular.games.tables.table import LEAST_WEIGHT, Actions, DenseTable
from oracular.numerics.blocks import blocks


class MeanTable(DenseTable):
    """The table of squared error, or of any other Bregman divergence.

    Args:
        log_mass: The log probability of each node under each atom, (atoms, nodes).
        target: The mean of the target given the atom and the node. It broadcasts to
            (atoms, nodes, components), so (atoms, 1, components) suits a function of the atom.
        residual: The risk that would be left if the atom were known, (atoms,).
        divergence: The loss, before `scale`.
        scale: A factor on the divergence, which `residual` already includes.
    """

    def __init__(
        self,
        log_mass: Floats,
        target: Floats,
        residual: Floats | float = 0.0,
        *,
        divergence: Divergence = SQUARED,
        scale: float = 1.0,
    ) -> None:
        self.target, self.residual = target, residual
        self.divergence, self.scale = divergence, scale
        super().__init__(log_mass)

    @functools.cached_property
    def _moment(self) -> Floats:
        return (self.mass[:, :, None] * self.target).reshape(len(self.mass), -1)

    @functools.cached_property
    def _constant(self) -> Floats:
        potential = self.divergence.potential(self.target).sum(axis=2)
        return np.asarray((self.mass * potential) @ self.node_scale)

    def posterior_means(self, weights: Floats) -> Floats:
        """Return (priors, nodes, components) posterior means, from (priors, atoms) weights."""
        weights = np.maximum(weights, LEAST_WEIGHT)
        evidence = weights @ self.mass
        return (weights @ self._moment).reshape(*evidence.shape, -1) / evidence[:, :, None]

    def paired_means(self, weights: Floats) -> Floats:
        """Return (nodes, components) posterior means, from a prior for each node (nodes, atoms)."""
        joint = np.maximum(weights.T, LEAST_WEIGHT) * self.mass
        return np.asarray(
            (joint[:, :, None] * self.target).sum(axis=0) / joint.sum(axis=0)[:, None]
        )

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        if len(weights) == 1:
            return Actions(self.posterior_means(weights)[0])
        mean = tangent = np.zeros(1)
        for block in blocks(len(weights), self._moment.shape[1]):
            means = self.posterior_means(weights[block])
            mean = mean + means.sum(axis=0) / len(weights)
            if randomised:
                tangent = tangent + self.divergence.tangent(means).sum(axis=0) / len(weights)
        return Actions(mean, tangent - self.divergence.tangent(mean) if randomised else None)

    def risks(self, actions: Actions) -> Floats:
        tangent = self.divergence.tangent(actions.mean)
        if actions.randomisation is not None:
            tangent += actions.randomisation
        tangent *= self.node_scale[:, None]
        linear = self.mass @ tangent[:, 0] + self._moment @ tangent[:, 1:].ravel()
        return np.asarray(self.scale * (self._constant - linear) + self.residual)

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        evidence = np.maximum(weights, LEAST_WEIGHT) @ self.mass
        stiffness = self.divergence.curvature(actions.mean) * (self.node_scale / evidence)[:, None]
        root = np.sqrt(stiffness)
        target = np.broadcast_to(self.target, (*self.mass.shape, self.target.shape[2]))
        return self.scale * self.gram(
            lambda rows, nodes: (target[rows, nodes] - actions.mean[nodes]) * root[nodes]
        )
