"""`oracular.worst_case`: compares a user's own estimator with the minimax one."""

from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.solution import Solution
from oracular.games.solving import solve
from oracular.models.compile.presentation import ModelGame, curve_points
from oracular.models.statement.model import Function, ModelProblem


@attrs.frozen(eq=False)
class WorstCase:
    """The risk of one estimator, in the units of the model's loss.

    Attributes:
        bound: An upper bound on its risk.
        at: The parameter value at which the risk is highest.
        parameters: Values all over the parameter set, (points, parameters).
        risks: The risk at each, (points,).
        minimax: The solved model.
    """

    bound: Bound
    at: Floats
    parameters: Floats = attrs.field(repr=False)
    risks: Floats = attrs.field(repr=False)
    minimax: Solution

    @property
    def upper(self) -> float:
        """A value that the estimator's risk never exceeds, as far as `evidence` says."""
        return self.bound.value

    @property
    def evidence(self) -> dict[str, Any]:
        """How `upper` was computed, and the error allowed for."""
        return self.bound.evidence()

    @property
    def ratio(self) -> float:
        """`upper` over the worst case of the minimax estimator."""
        return self.upper / self.minimax.upper if self.minimax.upper else np.inf


def worst_case(model: ModelProblem, estimator: Function, **settings: Any) -> WorstCase:
    """Find the highest risk of an estimator, and solve the model to compare it with.

    Args:
        model: A `Model` without moments, or a problem that is built on one.
        estimator: A function of one observation. For a choice, it returns an action or the
            probabilities of all the actions.
        **settings: Passed to `oracular.solve`.

    Example:
        >>> import oracular, scipy.stats
        >>> model = oracular.Model(lambda p: scipy.stats.binom(16, p), bounds=[(0, 1)])
        >>> round(oracular.worst_case(model, lambda x: x / 16).ratio, 2)
        1.56
    """
    if not isinstance(model, ModelProblem):
        raise InputError("worst_case needs a Model, or a problem that is built on one")
    stated = model.model()
    game = stated.game()
    assert isinstance(game, ModelGame)
    if game.problem.payoff.constrained:
        raise InputError(
            "worst_case is over single parameter values, so the model cannot have moments"
        )
    minimax = solve(stated, **settings)
    found = game.assess(game.problem.users_estimator(estimator), minimax.context())
    points = curve_points(game.domain, found.risk)
    return WorstCase(found.bound, found.worst, points, found.risk(points), minimax)
