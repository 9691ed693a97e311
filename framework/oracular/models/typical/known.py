"""A model's baselines as candidates for the answer, so that no simulated rule is worse than one."""

import contextlib
import math
from collections.abc import Callable

import attrs
import numpy as np

from oracular.deadlines import time_left, within
from oracular.errors import InputError, unknown
from oracular.games.bounds import Bound, Method
from oracular.games.context import Context
from oracular.games.simulation import simulated_maximum
from oracular.games.strategies import Prior, Rule
from oracular.models.certificates.simulation import Assessment
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.rules import RowEstimator
from oracular.models.typical.baseline import LikelihoodBaseline
from oracular.models.typical.likelihood import NAME as LIKELIHOOD


@attrs.frozen(eq=False)
class BaselineRule(Rule):
    """One of a model's `baselines`, or maximum likelihood. Applying it needs the model's code.

    Attributes:
        name: Its name among the baselines.
    """

    family = "baseline"

    name: str


class Baselines:
    """The estimators that are known for a model before it is solved.

    Args:
        problem: The model.
        assess: Finds the worst case of any estimator.
        likelihood: Gives maximum likelihood, if the model has a likelihood.
    """

    def __init__(
        self,
        problem: DecisionProblem,
        assess: Callable[[RowEstimator, Context], Assessment],
        likelihood: Callable[[], LikelihoodBaseline] | None = None,
    ) -> None:
        self._problem, self._assess, self._stated = problem, assess, problem.model.baselines
        self._likelihood = None if LIKELIHOOD in self._stated else likelihood
        self._names = [*self._stated, *([LIKELIHOOD] if self._likelihood else [])]
        self._assessed: dict[tuple[str, float], Assessment] = {}

    def rules(self) -> list[Rule]:
        """Return them as rules. A model with limits on moments has no baselines."""
        return [] if self._problem.payoff.constrained else list(map(BaselineRule, self._names))

    def estimator(self, name: str) -> RowEstimator:
        """Return the baseline of that name, as a function of (observations, width) data."""
        if name == LIKELIHOOD and self._likelihood:
            return self._likelihood().estimator
        if name not in self._stated:
            raise unknown("baseline", name, self._names)
        return self._problem.users_estimator(self._stated[name], f"baseline {name!r}")

    def assessment(self, name: str, context: Context) -> Assessment:
        """Return a baseline's risks. The solver and the report share them, unlike `verify`."""
        key = name, context.tolerance
        if context.second_search is not None:
            return self._assessed_afresh(name, context)
        if key not in self._assessed:
            fixed = Context(np.random.default_rng(2), context.tolerance)
            self._assessed[key] = self._assessed_afresh(name, fixed)
        return self._assessed[key]

    def prepare_for_deadline(self, context: Context) -> None:
        """Under a time limit, score maximum likelihood first, so that there is some answer.

        That costs nothing in the end, since every simulated rule is compared with it.
        """
        if self._likelihood and self.rules() and math.isfinite(time_left()):
            with contextlib.suppress(InputError):
                within(0.7, lambda: self.assessment(LIKELIHOOD, context))

    def upper_bound(self, rule: BaselineRule, context: Context) -> Bound:
        """Return its worst case, which is infinite if it cannot be scored. The report says why."""
        self.estimator(rule.name)
        with contextlib.suppress(InputError):
            bound = self.assessment(rule.name, context).bound
            note = f"the estimator is the baseline {rule.name!r}, since no better one was found"
            return attrs.evolve(bound, note="; ".join(filter(None, [note, bound.note])))
        return Bound(math.inf, Method.SIMULATION)

    def is_worse_than(self, rule: Rule, value: float, prior: Prior, context: Context) -> bool:
        """Return whether a few draws show a stated baseline's risk to be above `value`."""
        assert isinstance(rule, BaselineRule)
        if rule.name not in self._stated:
            return False
        sample = self._problem.sampler(self.estimator(rule.name))
        heaviest = prior.atoms[np.argsort(-prior.weights)[:24]]

        def least(most_draws: int) -> float:
            found = simulated_maximum(
                sample, heaviest, context, precision=0.03, most_draws=most_draws, first_draws=256
            )
            return found.value - 2 * found.error

        with contextlib.suppress(InputError):
            return least(2**13) > value or least(2**16) > value
        return True

    def _assessed_afresh(self, name: str, context: Context) -> Assessment:
        if name == LIKELIHOOD and self._likelihood:
            return self._likelihood().assess(context)
        return self._assess(self.estimator(name), context)
