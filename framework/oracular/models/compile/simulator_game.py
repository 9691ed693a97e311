"""The game of a model that can only be simulated, which the neural oracle solves."""

import functools

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.domains import Domain
from oracular.games.game import Context, Game
from oracular.games.grid_search import mesh
from oracular.games.neural.ascent import GradientAscent
from oracular.games.neural.networks import NetworkRule
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.oracles import BayesOracle, MaxOracle, Objective
from oracular.games.simulator import Simulator
from oracular.games.strategies import Estimator, Prior, Rule
from oracular.models.certificates import simulation
from oracular.models.compile.networks import ModelNetwork, simulator_for
from oracular.models.compile.tuning import FOR_NETWORKS
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.functions import UserSimulator, check_width
from oracular.models.statement.model import Model
from oracular.models.statement.payoff import Payoff
from oracular.models.statement.rules import ModelRule, RowEstimator, on_observations
from oracular.models.typical.known import BaselineRule, Baselines

_MOST_NUMBERS = 10_000


class SimulatorGame(Game):
    """It has no lower bound, since that needs exact posteriors.

    Attributes:
        problem: The model, with its functions checked.
        baselines: The estimators that are known beforehand.
    """

    tolerance = BayesOracle.finest_default

    def __init__(self, model: Model, source: UserSimulator, domain: Domain) -> None:
        if model.actions is not None or model.moments or model.loss == "log":
            raise InputError("actions, moments and log loss need a distribution, not a simulator")
        rng = np.random.default_rng(0)
        pilots = domain.sample(512, rng)
        check_width(source(pilots[:2], np.random.default_rng(0)).shape[1], _MOST_NUMBERS)
        data = source(pilots, rng)
        if (payoff := Payoff(model, pilots, data)).uses_data:
            raise InputError(
                "a target that depends on the data needs a distribution, not a simulator"
            )

        def draws(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            return source(np.tile(atom, (count, 1)), rng)

        self.problem = DecisionProblem(model, source, domain, payoff, data.shape[1], draws)
        self.domain, self.parameter_names = domain, self.problem.parameter_names
        self.risk_name, self._simulator = payoff.name, simulator_for(self.problem, source)
        self.baselines = Baselines(self.problem, self.assess)
        self.suggestions = FOR_NETWORKS | {"most_atoms": 256}

    def start(self, context: Context) -> Floats:
        """Start on corners and edges: worst cases favour them, and a search finds few a round."""
        dim, rng = self.domain.dim, context.rng
        corners = mesh(2, dim) if dim <= 7 else rng.integers(2, size=(128, dim))
        faces = rng.uniform(-1, 2, (min(16 * dim**2, 384), dim)).clip(0, 1)
        return np.unique(self.domain.from_unit(np.concatenate([corners, faces])), axis=0)

    def simulator(self) -> Simulator:
        return self._simulator

    def bayes_oracle(self, context: Context) -> BayesOracle:
        return NeuralOracle(self, context)

    def max_oracle(self, context: Context) -> MaxOracle:
        return GradientAscent(climbers=16 * context.effort)

    def lower_bound(self, prior: Prior, context: Context) -> None:
        return None

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if isinstance(rule, BaselineRule):
            return self.baselines.upper_bound(rule, context)
        return simulation.assess(self.problem, self._rows(rule, context), context, prior).bound

    def known_rules(self) -> list[Rule]:
        return self.baselines.rules()

    def is_worse_than(self, known: Rule, value: float, prior: Prior, context: Context) -> bool:
        return self.baselines.is_worse_than(known, value, prior, context)

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        if not isinstance(rule, BaselineRule):
            return super().estimator(rule, rng)
        estimate, outputs = self.baselines.estimator(rule.name), len(self.problem.payoff.headings)
        return on_observations(estimate, self.problem.width, outputs, self.excludes)

    def standalone(self, rule: Rule) -> Rule:
        return ModelNetwork.of(rule, self.problem) if isinstance(rule, NetworkRule) else rule

    def fingerprint(self) -> str:
        return self.problem.fingerprint()

    def assess(self, estimator: RowEstimator, context: Context) -> simulation.Assessment:
        """Return the risk function and the worst case of any estimator."""
        return simulation.assess(self.problem, estimator, context)

    def risk_of(self, rule: Rule | RowEstimator, context: Context) -> Objective:
        """Return the risk function of a saved rule, or of any estimator."""
        estimator = self._rows(rule, context) if isinstance(rule, Rule) else rule
        return simulation.risk_of(self.problem, estimator, context)

    def excludes(self, rows: Floats) -> Bools:
        """Mark no row of data as impossible, since that takes a likelihood."""
        return np.zeros(len(rows), bool)

    def _rows(self, rule: Rule, context: Context) -> RowEstimator:
        if isinstance(rule, BaselineRule):
            return self.baselines.estimator(rule.name)
        if not isinstance(rule := self.standalone(rule), ModelRule):
            raise InputError("this rule needs a model with a distribution, not a simulator")
        return functools.partial(rule.estimates, rng=context.rng)
