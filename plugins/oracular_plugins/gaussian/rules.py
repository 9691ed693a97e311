"""What the saved rules of this plugin have in common."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats, finite_numbers
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.strategies import Estimator, Rule, StandaloneRule

FARTHEST = 1e100
"""Data are clipped at this many standard deviations, where every rule has reached its limit."""


class BallRule(StandaloneRule):
    """A rule that can bound its own risk over a ball, whichever game found it.

    Attributes:
        model: The law of the data that the rule was made for, without the radius.
    """

    model: object

    @abstractmethod
    def worst_case(self, radius: float, context: Context) -> Bound:
        """Return an upper bound on the risk for ‖θ‖ ≤ `radius`. Both are in the user's units."""


def made_for(model: object, rule: Rule) -> BallRule:
    """Return `rule`, or raise InputError if it is for other data than `model` describes."""
    if not isinstance(rule, BallRule) or rule.model != model:
        raise InputError("this rule was made for another problem, with other sizes or noise")
    return rule


def vector_estimator(shrink: Callable[[Floats], Floats], dim: int, scored: int) -> Estimator:
    """Return an estimator that takes vectors of `dim` numbers and estimates the first `scored`.

    `shrink` maps (rows, scored) data to (rows, scored) estimates. If `dim` is 1, each number in the
    data is an observation.
    """

    def estimate(data: ArrayLike) -> Floats:
        rows, shape = finite_numbers(data, dim).reshape(-1, dim)[:, :scored], np.shape(data)
        return shrink(rows).reshape(shape if dim == 1 else (*shape[:-1], scored))

    return estimate
