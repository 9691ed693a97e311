"""`oracular.worst_case`: how a user's own estimator stands beside the minimax one."""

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
    """The estimator's risk is highest at `at`. `risks` is its risk at each row of `parameters`."""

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
        return self.bound.evidence()

    @property
    def ratio(self) -> float:
        """How many times the minimax estimator's worst case that is."""
        return self.upper / self.minimax.upper if self.minimax.upper else np.inf


def worst_case(model: ModelProblem, estimator: Function, **settings: Any) -> WorstCase:
    """`estimator` is a function of one observation. `settings` go to `oracular.solve`."""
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
