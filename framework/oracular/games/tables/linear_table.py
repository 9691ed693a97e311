"""Tables on which the risk is linear in the rule, so that the game is a linear program."""

from abc import abstractmethod

from oracular.arrays import Bools, Floats
from oracular.games.tables.table import Actions, Table
from oracular.numerics.linear_program import Effects


class LinearTable(Table):
    """A rule is a (nodes, variables) array of numbers from 0 to 1, in which the loss is linear.

    The variables are the probabilities of actions, or how much of each interval between knots lies
    below a scalar estimate. Most are plainly 0 or 1, and stay out of the program.

    Attributes:
        extra: What each variable adds to the loss at each atom, (atoms, variables).
    """

    extra: Floats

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

    def variables_of(self, actions: Actions) -> Floats | None:
        """Return the variables of some actions, if they are a better start than a Bayes rule's."""
        return None

    def rounded(self, weights: Floats, rule: Floats) -> Floats:
        """Return nearly the same rule, without the tiny probabilities of an interior point."""
        return rule

    @abstractmethod
    def linear_risks(self, rule: Floats) -> Floats:
        """Return the risk at each atom of (nodes, variables) values."""

    @abstractmethod
    def effects(self, free: Bools, scale: float) -> Effects:
        """Return the map from the `free` variables to `scale` times the risk at each atom."""
