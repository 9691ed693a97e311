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
    """A decision problem with finitely many parameter values (atoms) and data values (nodes).

    Attributes:
        suits_reweighting: Whether one Hessian costs as much as a great many calls of `risks`.
    """

    suits_reweighting = False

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

    @functools.cached_property
    def gram(self) -> "Gram":
        """Forms the products of which a Hessian is made."""
        # A node adds at most an atom's mass there to that atom's weight times its curvature.
        return Gram(self.mass, 1e-16)


class Gram:
    """Products R Rᵀ, where R is a fixed array of masses times a factor that varies.

    With many atoms, few of them have mass on any one run of nodes, and the rest are skipped.

    Args:
        mass: (atoms, nodes).
        least: The mass below which an atom may be skipped: a number, or (atoms,).
    """

    def __init__(self, mass: Floats, least: Floats | float) -> None:
        self._mass = mass
        self._runs: list[tuple[RowIndex, slice]] = [(slice(None), slice(None))]
        if mass.size >= 2**16:
            runs = [slice(start, start + 256) for start in range(0, mass.shape[1], 256)]
            reached = [mass[:, each].max(axis=1) > least for each in runs]
            self._runs = [
                (slice(None) if rows.mean() > 0.7 else np.flatnonzero(rows), each)
                for rows, each in zip(reached, runs, strict=True)
                if rows.any()
            ]

    def __call__(self, factor: Callable[[RowIndex, slice], Floats]) -> Floats:
        """Return R Rᵀ. `factor(rows, nodes)` gives a new (rows, nodes, components) array."""
        total = np.zeros((len(self._mass), len(self._mass)))
        for rows, nodes in self._runs:
            root = factor(rows, nodes) * self._mass[rows, nodes, None]
            root = root.reshape(len(root), -1)
            root[abs(root) < 1e-140] = 0
            total[(rows, rows) if isinstance(rows, slice) else np.ix_(rows, rows)] += root @ root.T
        return total
