"""The game of independent draws whose sufficient statistics fit on a grid."""

import contextlib
import functools
from collections.abc import Callable

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.oracles import Objective
from oracular.games.simulator import Simulator
from oracular.games.strategies import Estimator, Prior, Rule
from oracular.models.certificates import simulation
from oracular.models.compile import tuning
from oracular.models.compile.likelihood_game import LikelihoodGame
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.placement import MOST_NODES
from oracular.models.grids.posterior import PosteriorRule
from oracular.models.reductions.summarising import Summarising
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.rules import RowEstimator
from oracular.models.typical.known import BaselineRule


class SummarisedGame(LikelihoodGame):
    """Its grids hold only the statistics, so they can score only a table on those.

    Any other estimator, such as the median, may depend on more of the data. It is scored on the
    draws themselves, as is a rule that was found without the statistics.

    Args:
        problem: The model, whose draws are the user's rows.
        grids: The grids of the statistics.
        reduction: What gave the statistics.
        whole: Compiles the game without that reduction, which is done only if it is needed.
    """

    def __init__(
        self,
        problem: DecisionProblem,
        grids: Discretisation,
        reduction: Summarising,
        whole: Callable[[], LikelihoodGame],
    ) -> None:
        super().__init__(problem, grids.survey, grids, [reduction])
        self._summaries, self._whole = reduction.summaries, functools.cache(whole)

    def simulator(self) -> Simulator:
        return self._whole().simulator()

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if self._table_in(rule := self.standalone(rule)):
            return super().upper_bound(rule, prior, context)
        return self._whole().upper_bound(rule, prior, self._for_draws(context))

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        if isinstance(rule, PosteriorRule | BaselineRule):
            return self._whole().estimator(rule, rng)
        return super().estimator(rule, rng)

    def assess(
        self, estimator: RowEstimator, context: Context, prior: Prior | None = None
    ) -> simulation.Assessment:
        try:
            whole = self._whole()
        except InputError:  # the bounds are too wide for weighted draws, but not for plain ones
            return simulation.assess(self.problem, estimator, self._for_draws(context), prior)
        return whole.assess(estimator, self._for_draws(context), prior)

    def risk_of(self, rule: Rule | RowEstimator, context: Context) -> Objective:
        if isinstance(rule, Rule) and self._table_in(rule):
            return super().risk_of(rule, context)
        return self._whole().risk_of(rule, self._for_draws(context))

    def excludes(self, rows: Floats) -> Bools:
        excluded = super().excludes(rows)
        for each in self._summaries:
            excluded |= each.excludes(rows)
        # Draws can be far too scattered for the model although their statistics are ordinary.
        with contextlib.suppress(InputError):
            return excluded if excluded.any() else self._whole().excludes(rows)
        return excluded

    def _summed_risk(self, estimator: RowEstimator, context: Context) -> Objective | None:
        return self._whole()._summed_risk(estimator, context) if self._sums_draws else None

    @property
    def _sums_draws(self) -> bool:
        """Whether there are so few draws that their outcomes fit on a grid too."""
        return 2**self.problem.width <= MOST_NODES and self._whole().grids is not None

    def _for_draws(self, context: Context) -> Context:
        """A simulation cannot reach the tolerance of a sum."""
        coarsest = 0 if self._sums_draws else tuning.default_tolerance(None)
        return attrs.evolve(context, tolerance=max(context.tolerance, coarsest))
