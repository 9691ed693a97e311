"""The game of a model that has a likelihood."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.game import Context, Game
from oracular.games.neural.networks import NetworkRule
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.simulator import Simulator
from oracular.games.strategies import Estimator, Prior, Rule
from oracular.games.tables import Tabulation
from oracular.models.certificates import sampling, simulation
from oracular.models.certificates.bayes_risk import bayes_risk
from oracular.models.certificates.enclosure import Enclosures
from oracular.models.certificates.search import Searches
from oracular.models.certificates.sums import Sums
from oracular.models.compile import tuning
from oracular.models.compile.networks import ModelNetwork, simulator_for
from oracular.models.grids.data_range import LikelihoodRange
from oracular.models.grids.discretisation import Discretisation, GridBayesRule, GridTabulation
from oracular.models.grids.posterior import DrawTabulation, PosteriorRule
from oracular.models.grids.spaces import WeightedDraws
from oracular.models.grids.survey import DRAWS, Survey
from oracular.models.grids.table_rule import TableRule
from oracular.models.grids.tables import risk_on
from oracular.models.reductions.reduction import DataReduction
from oracular.models.reductions.symmetry import in_every_order
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.rules import ModelRule, RowEstimator, on_observations


class LikelihoodGame(Game):
    """Its risks are sums if the model has grids, and otherwise means over weighted draws.

    It can certify a rule of any family, whichever method found that rule.

    Attributes:
        problem: The model, with its functions checked.
        survey: The first look at it.
        family: Its laws, after the `reductions`.
        grids: Its product grids, or None if it has too many outcomes for one.
        reductions: What was done to the data before the survey, in order.
        searches: The searches of its parameter set.
    """

    def __init__(
        self,
        problem: DecisionProblem,
        survey: Survey,
        grids: Discretisation | None,
        reductions: Sequence[DataReduction],
    ) -> None:
        self.problem, self.survey, self.grids, self.reductions = problem, survey, grids, reductions
        self.family, self.domain, payoff = survey.space.family, problem.domain, problem.payoff
        self.parameter_names, self.risk_name = problem.parameter_names, payoff.name
        self.unique_bayes_rule = not (payoff.loss.kinked or problem.model.actions is not None)
        self.tolerance = tuning.default_tolerance(grids)
        self.suggestions = tuning.suggestions(survey, payoff, grids)
        self._sampled_searches = Searches(problem, survey, climbing=(6, 6), refining=(3, 10))
        self.searches = self._sampled_searches
        if grids:
            self.searches = Searches(problem, survey, support_moves=grids.support_moves)
        self._sums = grids and Sums(grids, self.searches, Enclosures(grids, problem.log_scale))
        self._draws = functools.lru_cache(1)(self._weighted_draws)

    def start(self, context: Context) -> Floats:
        return tuning.starting_atoms(self.problem, self.survey, self.suggestions["most_atoms"])

    def tabulation(self, context: Context) -> Tabulation:
        if self.grids:
            return GridTabulation(self.grids, context.tolerance)
        return DrawTabulation(self._draws(context.tolerance), self.problem.payoff)

    def simulator(self) -> Simulator:
        def risk(network: Rule, context: Context) -> Objective:
            space = self.grids.coarse if self.grids else self._draws(context.tolerance)
            values = self._rows(self.standalone(network), context.rng)(space.nodes)
            return risk_on(self.problem.payoff, space, values[None])

        if self.problem.model.symmetric:
            raise InputError("the neural oracle cannot use symmetry: state the model without it")
        return attrs.evolve(simulator_for(self.problem, self.family.draw_at_each), risk=risk)

    def max_oracle(self, context: Context) -> MaxOracle:
        only_sorted = self.problem.model.symmetric
        return attrs.evolve(self.searches, only_sorted=only_sorted).for_driver(context)

    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        if self.grids:
            return bayes_risk(self.grids, prior, context)
        return sampling.bayes_risk(self.problem, self.family, prior, context)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if isinstance(rule := self.standalone(rule), PosteriorRule):
            fitted = self._draws(context.tolerance)
            return sampling.worst_case(self._sampled_searches, fitted, rule, prior, context)
        if self._sums and (table := self._table_in(rule)):
            return self._sums.upper_bound(table, prior, context)
        return self.assess(self._rows(rule, context.rng), context, prior).bound

    def standalone(self, rule: Rule) -> Rule:
        grids = self.grids
        if isinstance(rule, NetworkRule):
            data_range = grids.data_range if grids and not self.reductions else None
            return ModelNetwork.of(rule, self.problem, data_range)
        is_raw_table = isinstance(rule, TableRule) and rule.data_range is None
        if not (grids and (is_raw_table or isinstance(rule, GridBayesRule))):
            return rule
        lifted: ModelRule = attrs.evolve(grids.table_rule(rule), data_range=grids.data_range)
        for reduction in reversed(self.reductions):
            lifted = reduction.invert(lifted)
        return lifted

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        if not isinstance(rule, PosteriorRule):
            return super().estimator(rule, rng)
        outputs = len(self.problem.payoff.headings)
        return on_observations(self._rows(rule, rng), self.problem.width, outputs, self.excludes)

    def reported(self, prior: Prior) -> Prior:
        return (in_every_order(prior) or prior) if self.problem.model.symmetric else prior

    def fingerprint(self) -> str:
        return self.problem.fingerprint()

    def assess(
        self, estimator: RowEstimator, context: Context, prior: Prior | None = None
    ) -> simulation.Assessment:
        """Return the risk function and the worst case of any estimator, by sums if possible."""
        summed = self._sums.assess(estimator, context) if self._sums else None
        return summed or simulation.assess(self.problem, estimator, context, prior)

    def risk_of(self, rule: Rule | RowEstimator, context: Context) -> Objective:
        """Return the risk function of a saved rule, or of any estimator, by sums if possible."""
        if isinstance(rule, Rule):
            if self.grids and (table := self._table_in(rule)):
                table, space = self.grids.condensed(table)
                return risk_on(self.problem.payoff, space, table.values)
            rule = self._rows(rule, context.rng)
        summed = self._sums.risk_of(rule, context) if self._sums else None
        return summed or simulation.risk_of(self.problem, rule, context)

    def excludes(self, rows: Floats) -> Bools:
        """Mark rows of (observations, width) data that are all but impossible at any parameter."""
        if self.grids:
            return self.grids.data_range.excludes(self.family.statistics_of(rows))
        return self._likelihood_range.excludes(rows)

    @functools.cached_property
    def _likelihood_range(self) -> LikelihoodRange:
        return LikelihoodRange(self.survey)

    def _weighted_draws(self, tolerance: float) -> WeightedDraws:
        count = int(np.clip(100 / tolerance**2, DRAWS, 2**17))
        return WeightedDraws(self.family, self.survey.pilots, count, np.random.default_rng(1))

    def _table_in(self, rule: Rule) -> TableRule | None:
        """The table on this game's statistics that a saved rule applies, if it is one."""
        inner = rule if isinstance(rule, ModelRule) else None
        for reduction in self.reductions:
            inner = inner and reduction.reduced(inner)
        return inner if isinstance(inner, TableRule) else None

    def _rows(self, rule: Rule, rng: np.random.Generator) -> RowEstimator:
        if isinstance(rule, PosteriorRule):
            return rule.on_rows(self.family, self.problem.payoff, rng)
        if not isinstance(rule, ModelRule):
            raise InputError(f"a model cannot apply a {type(rule).__name__}")
        return functools.partial(rule.estimates, rng=rng)
