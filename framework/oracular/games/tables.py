"""A game on finitely many atoms, with the sample space on finitely many nodes."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.divergences import SQUARED, Divergence

_BLOCK = 2**21
# Products of entries below exp(-300) would be subnormal, which processors handle very slowly.
_LOG_FLOOR = -300.0
LEAST_WEIGHT = 1e-100

Rows: TypeAlias = slice | Ints


@attrs.frozen(eq=False)
class Actions:
    """What a rule does at each node: a row of `mean` each, and what randomising adds to that."""

    mean: Floats
    jitter: Floats | None = None  # in a form that only the same kind of table reads


class Table(ABC):
    """The law of the data under each atom, and the loss."""

    @abstractmethod
    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        """The mean of the Bayes rules of some priors, each a row of `weights`."""

    @abstractmethod
    def risks(self, actions: Actions) -> Floats:
        """The risk at each atom."""

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        """Minus the Hessian of the Bayes risk, at a prior with those Bayes actions.

        Newton's method needs it. The default suits a Bayes risk that is linear in pieces.
        """
        return np.zeros((len(weights), len(weights)))


class DenseTable(Table):
    """A table that holds each atom's law in full: `log_mass` is atoms by nodes."""

    def __init__(self, log_mass: Floats) -> None:
        # Each node is scaled by its likeliest atom, so that none underflows to 0 / 0.
        self._likeliest: Floats = np.maximum(log_mass.max(axis=0), -1e300)
        self.mass: Floats = np.exp(np.maximum(log_mass - self._likeliest, _LOG_FLOOR))

    @functools.cached_property
    def node_scale(self) -> Floats:
        return np.exp(np.maximum(self._likeliest, _LOG_FLOOR))

    def joint(self, weights: Floats) -> Floats:
        """Atoms by nodes, each node's column in proportion to its posterior."""
        return np.maximum(weights, LEAST_WEIGHT)[:, None] * self.mass

    def gram(self, factor: Callable[[Rows, slice], Floats]) -> Floats:
        """R Rᵀ, where R is the mass times `factor`, which gives some atoms by some nodes by more.

        With many atoms, each stretch of nodes is reached by few of them, and the rest are skipped.
        """
        total = np.zeros((len(self.mass), len(self.mass)))
        for rows, nodes in self._stretches:
            root = factor(rows, nodes) * self.mass[rows, nodes, None]
            root = root.reshape(len(root), -1)
            root[abs(root) < 1e-140] = 0
            total[(rows, rows) if isinstance(rows, slice) else np.ix_(rows, rows)] += root @ root.T
        return total

    @functools.cached_property
    def _stretches(self) -> list[tuple[Rows, slice]]:
        atoms, nodes = self.mass.shape
        if atoms * nodes < 2**16:
            return [(slice(None), slice(None))]
        stretches = [slice(start, start + 256) for start in range(0, nodes, 256)]
        reached = [self.mass[:, each].max(axis=1) > 1e-40 for each in stretches]
        return [
            (slice(None) if rows.mean() > 0.7 else np.flatnonzero(rows), each)
            for rows, each in zip(reached, stretches, strict=True)
            if rows.any()
        ]


class MeanTable(DenseTable):
    """The table of any loss whose Bayes rule is a posterior mean.

    `target` (broadcast to atoms by nodes by components) is the target's mean given the atom and
    the node. `residual` is, for each atom, the risk that knowing the atom would leave. The loss is
    `scale` times the divergence.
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
        """Priors by nodes by components."""
        weights = np.maximum(weights, LEAST_WEIGHT)
        evidence = weights @ self.mass
        return (weights @ self._moment).reshape(*evidence.shape, -1) / evidence[:, :, None]

    def paired_means(self, weights: Floats) -> Floats:
        """Nodes by components, where each node has a prior of its own: a row of `weights`."""
        joint = np.maximum(weights.T, LEAST_WEIGHT) * self.mass
        return np.asarray(
            (joint[:, :, None] * self.target).sum(axis=0) / joint.sum(axis=0)[:, None]
        )

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        if len(weights) == 1:
            return Actions(self.posterior_means(weights)[0])
        blocks = np.array_split(weights, -(-len(weights) * self._moment.shape[1] // _BLOCK))
        blocks = [block for block in blocks if len(block)]
        mean = sum(self.posterior_means(block).sum(axis=0) for block in blocks) / len(weights)
        if not randomised:
            return Actions(np.asarray(mean))
        tangent = sum(
            self.divergence.tangent(self.posterior_means(block)).sum(axis=0) for block in blocks
        )
        return Actions(
            np.asarray(mean), tangent / len(weights) - self.divergence.tangent(np.asarray(mean))
        )

    def risks(self, actions: Actions) -> Floats:
        tangent = self.divergence.tangent(actions.mean)
        if actions.jitter is not None:
            tangent += actions.jitter
        tangent *= self.node_scale[:, None]
        linear = self.mass @ tangent[:, 0] + self._moment @ tangent[:, 1:].ravel()
        return np.asarray(self.scale * (self._constant - linear) + self.residual)

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        evidence = np.maximum(weights, LEAST_WEIGHT) @ self.mass
        stiffness = self.divergence.bend(actions.mean) * (self.node_scale / evidence)[:, None]
        root = np.sqrt(stiffness)
        target = np.broadcast_to(self.target, (*self.mass.shape, self.target.shape[2]))
        return self.scale * self.gram(
            lambda rows, nodes: (target[rows, nodes] - actions.mean[nodes]) * root[nodes]
        )
