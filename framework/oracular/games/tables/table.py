"""What every table has: the law of the data under each atom, on finitely many nodes."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats, Ints

# Products of entries below exp(-300) would be subnormal, which processors handle very slowly.
_LOG_FLOOR = -300.0

LEAST_WEIGHT = 1e-100
"""Prior weights are raised to this, so that the posterior is defined at every node."""

RowIndex: TypeAlias = slice | Ints


@attrs.frozen(eq=False)
class Actions:
    """What a rule does at each node.

    Attributes:
        mean: The action, or its mean if the rule is randomised, (nodes, components).
        randomisation: What randomising adds to the loss, in a form that only the kind of table
            that made it reads. None for a rule that is not randomised.
    """

    mean: Floats
    randomisation: Floats | None = None


class Table(ABC):
    """A decision problem with finitely many parameter values (atoms) and data values (nodes)."""

    @abstractmethod
    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        """Return the mean of the Bayes rules of some priors, given as (priors, atoms) weights.

        With `randomised`, the rule draws one of those Bayes rules for each observation.
        """

    @abstractmethod
    def risks(self, actions: Actions) -> Floats:
        """Return the risk of `actions` at each atom, (atoms,)."""

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        """Return minus the Hessian of the Bayes risk at `weights`, whose Bayes rule is `actions`.

        The shape is (atoms, atoms). The default, zero, suits a Bayes risk that is piecewise linear.
        """
        return np.zeros((len(weights), len(weights)))


class DenseTable(Table):
    """A table that holds each atom's law in full.

    Args:
        log_mass: The log probability of each node under each atom, (atoms, nodes).

    Attributes:
        mass: Those probabilities, with each node's column divided by its `node_scale`.
    """

    def __init__(self, log_mass: Floats) -> None:
        # Each node is scaled by its likeliest atom, so that none underflows to 0 / 0.
        self._likeliest: Floats = np.maximum(log_mass.max(axis=0), -1e300)
        self.mass: Floats = np.exp(np.maximum(log_mass - self._likeliest, _LOG_FLOOR))

    @functools.cached_property
    def node_scale(self) -> Floats:
        """The largest probability of each node under any atom, (nodes,)."""
        return np.exp(np.maximum(self._likeliest, _LOG_FLOOR))

    def joint(self, weights: Floats) -> Floats:
        """Return (atoms, nodes), with each node's column in proportion to its posterior."""
        return np.maximum(weights, LEAST_WEIGHT)[:, None] * self.mass

    def gram(self, factor: Callable[[RowIndex, slice], Floats]) -> Floats:
        """Return R Rᵀ, (atoms, atoms), where R is the mass times a factor.

        `factor(rows, nodes)` gives its (rows, nodes, components) part. With many atoms, few of
        them have mass on any one run of nodes, and the rest are skipped.
        """
        total = np.zeros((len(self.mass), len(self.mass)))
        for rows, nodes in self._runs:
            root = factor(rows, nodes) * self.mass[rows, nodes, None]
            root = root.reshape(len(root), -1)
            root[abs(root) < 1e-140] = 0
            total[(rows, rows) if isinstance(rows, slice) else np.ix_(rows, rows)] += root @ root.T
        return total

    @functools.cached_property
    def _runs(self) -> list[tuple[RowIndex, slice]]:
        atoms, nodes = self.mass.shape
        if atoms * nodes < 2**16:
            return [(slice(None), slice(None))]
        runs = [slice(start, start + 256) for start in range(0, nodes, 256)]
        reached = [self.mass[:, each].max(axis=1) > 1e-40 for each in runs]
        return [
            (slice(None) if rows.mean() > 0.7 else np.flatnonzero(rows), each)
            for rows, each in zip(reached, runs, strict=True)
            if rows.any()
        ]
