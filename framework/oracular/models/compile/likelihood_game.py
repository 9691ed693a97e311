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
from oracular.games.restriction import RiskLimit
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
from oracular.models.grids.cover import Cover
from oracular.models.grids.data_range import LikelihoodRange
from oracular.models.grids.discretisation import Discretisation, GridBayesRule, GridTabulation
from oracular.models.grids.draws import DataSource, WeightedDraws
from oracular.models.grids.filling import MOST_FILLING
from oracular.models.grids.placement import MOST_ENTRIES, MOST_NODES
from oracular.models.grids.posterior import DrawTabulation, PosteriorRule
from oracular.models.grids.samples import ScoredSource, SufficientSource
from oracular.models.grids.survey import DRAWS, Survey
from oracular.models.grids.table_rule import TableRule
from oracular.models.grids.tables import risk_on
from oracular.models.reductions.reduction import DataReduction
from oracular.models.reductions.symmetry import in_every_order
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.model import Function
from oracular.models.statement.rules import ModelRule, RowEstimator, on_observations
from oracular.models.typical.baseline import LikelihoodBaseline
from oracular.models.typical.criteria import Criteria
from oracular.models.typical.known import BaselineRule, Baselines
from oracular.models.typical.likelihood import NAME as LIKELIHOOD
from oracular.models.typical.restricted import RestrictedSolver

_MOST_UNASKED, _MOST_LIMITED = 220, 2000  # atoms
REFERENCE = "the reference"
"""What the output calls a function that was given as `never_worse_than`."""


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
        baselines: The estimators that are known beforehand.
        draws: Maps a tolerance to the weighted draws on which rules are fitted.
    """

    restricts_uncertified = True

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
        self.tolerance = (
            tuning.default_tolerance(grids) if grids else tuning.tolerance_on_draws(survey, payoff)
        )
        self.suggestions = tuning.suggestions(survey, payoff, grids)
        self._sampled_searches = Searches(problem, survey, climbing=(6, 6), refining=(3, 10))
        self.searches = self._sampled_searches
        if grids:
            self.searches = Searches(
                problem,
                survey,
                support_moves=grids.support_moves,
                has_dense_prior=grids.has_dense_prior,
            )
        self._sums = grids and Sums(grids, self.searches, Enclosures(grids, problem.log_scale))
        self._reference = functools.lru_cache(1)(self._risk_of_reference)
        self.baselines = Baselines(problem, self.assess, lambda: self.maximum_likelihood)
        self.draws = functools.lru_cache(1)(self._weighted_draws)

    def start(self, context: Context) -> Floats:
        if self.grids and self.grids.has_dense_prior:
            return tuning.dense_atoms(self.grids, context.tolerance)
        return self._spread(context)

    def _spread(self, context: Context) -> Floats:
        if not self.problem.payoff.constrained:
            if self.grids and self.grids.prior_fills:
                return self.survey.grid(1.1, MOST_FILLING / 4)
            if self.grids and self.survey.is_factored:
                return self.grids.penalised(context.tolerance).likely_atoms
            if not self.grids and self.survey.steps:
                return self._cover.lattice(1.7, round(0.7 * self.suggestions["most_atoms"]))
        return tuning.starting_atoms(self.problem, self.survey, self.suggestions["most_atoms"])

    def tabulation(self, context: Context) -> Tabulation:
        if self.grids:
            return GridTabulation(self.grids, context.tolerance)
        self.baselines.prepare_for_deadline(context)
        return DrawTabulation(lambda: self.draws(context.tolerance), self.problem.payoff)

    def simulator(self) -> Simulator:
        def risk(network: Rule, context: Context) -> Objective:
            space = self.survey.space
            if not self.grids or space.size > MOST_NODES:
                space = self._whole_draws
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
        return sampling.bayes_risk(self.problem.payoff, self._cover.source, prior, context)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if isinstance(rule := self.standalone(rule), BaselineRule):
            return self.baselines.upper_bound(rule, context)
        if isinstance(rule, PosteriorRule):
            return sampling.worst_case(self._sampled_searches, self._cover, rule, prior, context)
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

    def known_rules(self) -> list[Rule]:
        """The baselines, if risks are simulated. Under sums, the tolerance leaves them no room."""
        return [] if self.grids else self.baselines.rules()

    def is_worse_than(self, known: Rule, value: float, prior: Prior, context: Context) -> bool:
        return self.baselines.is_worse_than(known, value, prior, context)

    def fits_in_one_table(self, context: Context) -> bool:
        """Return whether the criteria that look at the mean risk can afford their dense tables.

        A prior that fills a wide set leaves little to gain, so the user must ask by `slack` or
        `typical`. So it is on draws, and where a support moves with several parameters.
        """
        grids, is_asked = self.grids, bool(context.slack) or context.typical is not None
        if grids and (
            is_asked or not (grids.prior_fills or (grids.support_moves and self.survey.is_factored))
        ):
            return True
        atoms = len(self.start(context))
        if grids:
            return atoms <= _MOST_UNASKED
        entries = atoms * self.draws(context.tolerance).size
        return entries <= MOST_ENTRIES / 2 if is_asked else atoms <= _MOST_UNASKED

    def check_wishes(self, context: Context) -> None:
        model, reference = self.problem.model, context.never_worse_than
        if model.symmetric and (context.typical is not None or reference not in (None, LIKELIHOOD)):
            raise InputError(
                "a symmetric model takes neither typical nor your own never_worse_than"
            )
        if context.typical is not None:
            self.criteria(context).weight()
        if reference is not None:
            if model.moments or not self.grids or self.grids.coarse.size > MOST_NODES:
                raise InputError(
                    "never_worse_than needs data that can be summed over, with up to "
                    f"{MOST_NODES:,} outcomes, and no moments"
                )
            self._reference(reference)

    def restricted_rule(
        self, minimax: Rule, prior: Prior, lower: float | None, upper: float, context: Context
    ) -> Rule | None:
        rule = self._table_in(minimax) or minimax
        if not isinstance(rule, TableRule | PosteriorRule):
            return None  # it is a network or a baseline
        if not self.fits_in_one_table(context):
            return None
        ceiling = upper if lower is None else max(upper, lower + context.tolerance * abs(lower))
        ceiling += (context.slack or 0) * abs(ceiling)
        criteria, reference = self.criteria(context), context.never_worse_than
        limit = None if reference is None else criteria.limit(self._reference(reference))
        return criteria.least_mean(rule, prior, upper, ceiling, limit)

    def never_worse(self, prior: Prior, context: Context) -> tuple[Rule, Prior, RiskLimit]:
        criteria, reference = self.criteria(context), context.never_worse_than
        assert reference is not None
        limit = criteria.limit(self._reference(reference))
        name = reference if isinstance(reference, str) else REFERENCE
        return criteria.least_worst_case(prior, limit, name, self._estimator_of(reference))

    def criteria(self, context: Context) -> Criteria:
        """Return the solver for the mean risk, and for limits on the risk at each parameter."""
        grids, most = self.grids, self.suggestions["most_atoms"]
        space = grids.space(context.tolerance) if grids else self.draws(context.tolerance)
        searches = attrs.evolve(self.searches, only_sorted=self.problem.model.symmetric)
        solver = RestrictedSolver(searches, space, grids.symmetry if grids else None, most, context)
        if context.never_worse_than is None:
            return Criteria(solver, grids, self._spread(context))
        # That ceiling binds all over the set, and is imposed on dense tables.
        solver = attrs.evolve(solver, most_atoms=min(_MOST_LIMITED, MOST_ENTRIES // space.size))
        spread = tuning.starting_atoms(self.problem, self.survey, min(800, solver.most_atoms))
        return Criteria(solver, grids, spread)

    @functools.cached_property
    def maximum_likelihood(self) -> LikelihoodBaseline:
        """The baseline of every model with a likelihood."""
        searches = attrs.evolve(self.searches, only_sorted=self.problem.model.symmetric)
        return LikelihoodBaseline(searches, self.grids or self._cover, self.tolerance)

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        if not isinstance(rule, PosteriorRule | BaselineRule):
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
        if (
            not self.grids
            and prior is None
            and self.survey.steps
            and isinstance(source := self._cover.source, SufficientSource)
        ):
            scored = ScoredSource(source, estimator)
            most_draws = int(np.clip(2**22 // self.problem.width, 2**15, 2**18))
            return sampling.assess(
                self.searches, Cover(self.survey, scored), scored.estimates, context, most_draws
            )
        summed = self._sums.assess(estimator, context) if self._sums else None
        return summed or simulation.assess(self.problem, estimator, context, prior)

    def risk_of(self, rule: Rule | RowEstimator, context: Context) -> Objective:
        """Return the risk function of a saved rule, or of any estimator, by sums if possible."""
        if isinstance(rule, Rule):
            if self.grids and (table := self._table_in(rule)):
                table, space = self.grids.condensed(table)
                return risk_on(self.problem.payoff, space, table.values)
            rule = self._rows(rule, context.rng)
        return self._summed_risk(rule, context) or simulation.risk_of(self.problem, rule, context)

    def excludes(self, rows: Floats) -> Bools:
        """Mark rows of (observations, width) data that are all but impossible at any parameter."""
        if self.grids:
            return self.grids.data_range.excludes(self.family.statistics_of(rows))
        return self._likelihood_range.excludes(rows)

    @functools.cached_property
    def _likelihood_range(self) -> LikelihoodRange:
        return LikelihoodRange(self.survey)

    def _estimator_of(self, reference: str | Function) -> RowEstimator:
        if isinstance(reference, str):
            return self.baselines.estimator(reference)
        return self.problem.users_estimator(reference, "never_worse_than")

    def _risk_of_reference(self, reference: str | Function) -> Objective:
        if reference == LIKELIHOOD and reference not in self.problem.model.baselines:
            return self.maximum_likelihood.risk
        context = Context(np.random.default_rng(0), self.tolerance)
        if (risk := self._summed_risk(self._estimator_of(reference), context)) is None:
            raise InputError("never_worse_than needs an estimator whose risk can be summed")
        return risk

    def _summed_risk(self, estimator: RowEstimator, context: Context) -> Objective | None:
        return self._sums.risk_of(estimator, context) if self._sums else None

    def _weighted_draws(self, tolerance: float) -> WeightedDraws:
        return self._cover.draws(tolerance, np.random.default_rng(1))

    @functools.cached_property
    def _cover(self) -> Cover:
        return Cover(self.survey)

    @functools.cached_property
    def _whole_draws(self) -> WeightedDraws:
        """Draws of whole observations, since a network does not read sufficient statistics."""
        pilots, rng = self.survey.pilots, np.random.default_rng(1)
        return WeightedDraws(DataSource(self.family), pilots, -(-2 * DRAWS // len(pilots)), rng)

    def _table_in(self, rule: Rule) -> TableRule | None:
        """The table on this game's statistics that a saved rule applies, if it is one."""
        inner = rule if isinstance(rule, ModelRule) else None
        for reduction in self.reductions:
            inner = inner and reduction.reduced(inner)
        return inner if isinstance(inner, TableRule) else None

    def _rows(self, rule: Rule, rng: np.random.Generator) -> RowEstimator:
        if isinstance(rule, PosteriorRule):
            return rule.on_rows(DataSource(self.family), self.problem.payoff, rng)
        if isinstance(rule, BaselineRule):
            return self.baselines.estimator(rule.name)
        if not isinstance(rule, ModelRule):
            raise InputError(f"a model cannot apply a {type(rule).__name__}")
        return functools.partial(rule.estimates, rng=rng)
