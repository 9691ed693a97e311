"""Tables on which the risk is linear in the rule, so that the game is a linear program."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.games.tables.table import Actions, DenseTable

# The program skips the atoms that have no mass on a block of this many neighbouring nodes.
_NODES_IN_A_BLOCK = 768


class LinearTable(DenseTable):
    """A rule is a (nodes, variables) array of numbers from 0 to 1, in which the loss is linear.

    The variables are the probabilities of actions, or how much of each interval between knots lies
    below a scalar estimate. Most are plainly 0 or 1, and stay out of the program.

    Attributes:
        base: The loss at each atom when every variable is zero, (atoms,).
        extra: What each variable adds to that loss, (atoms, variables).
        exclusive: Whether a node's variables may sum to one at most.
    """

    base: Floats
    extra: Floats
    exclusive: bool

    @abstractmethod
    def bayes_variables(self, weights: Floats) -> Floats:
        """Return the variables of the Bayes rule of a prior, (nodes, variables)."""

    @abstractmethod
    def free_variables(self, weights: Floats, rule: Floats, before: Bools, tries: int) -> Bools:
        """Return a (nodes, variables) mask of the variables to optimise next.

        `weights` and `rule` came from the last of `tries` programs, which optimised `before`.
        """

    @abstractmethod
    def actions_of(self, rule: Floats) -> Actions:
        """Return the actions that (nodes, variables) values stand for."""

    def rounded(self, weights: Floats, rule: Floats) -> Floats:
        """Return nearly the same rule, without the tiny probabilities of an interior point."""
        return rule

    def linear_risks(self, rule: Floats) -> Floats:
        """Return the risk at each atom of (nodes, variables) values."""
        means = self.mass @ (rule * self.node_scale[:, None])
        return np.asarray(
            (means * self.extra).sum(axis=1) + self.base * (self.mass @ self.node_scale)
        )

    def coefficients(self, free: Bools) -> Iterator[Floats]:
        """Yield the risks' derivatives in the free variables, in (options, groups, atoms) blocks.

        A group is a node if its variables are exclusive, and otherwise a single variable.
        """
        nodes, variables = np.nonzero(free[:, :1] if self.exclusive else free)
        for start in range(0, len(nodes), _NODES_IN_A_BLOCK):
            node, variable = (
                each[start : start + _NODES_IN_A_BLOCK] for each in (nodes, variables)
            )
            extra = self.extra.T[:, None] if self.exclusive else self.extra.T[None, variable]
            yield self.mass.T[node] * self.node_scale[node, None] * extra
