"""The covariance game in any dimension, where risks are simulated."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context, Game
from oracular.games.neural.ascent import GradientAscent
from oracular.games.neural.networks import NetworkRule
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.neural.risks import network_risk
from oracular.games.oracles import BayesOracle, MaxOracle, Peaks
from oracular.games.simulation import searched_maximum
from oracular.games.simulator import Simulator
from oracular.games.strategies import Prior, Rule
from oracular_plugins.covariance import chains
from oracular_plugins.covariance.network import CovarianceNetwork, Features, network_simulator
from oracular_plugins.covariance.rules import RISK_NAME, JamesSteinRule, constant_risk
from oracular_plugins.covariance.statement import Statement
from oracular_plugins.covariance.wishart import loss_sampler


class SimulationGame(Game):
    """An atom is a spectrum. It stands for the matrices that have it, with axes at random."""

    risk_name = RISK_NAME
    tolerance = 0.08

    def __init__(self, statement: Statement) -> None:
        self._statement, self._sampling = statement, statement.sampling
        self.domain, self.parameter_names = statement.spectra, statement.spectra.names
        most = 72 + self.domain.dim
        self.suggestions = {"linear_perturbation": False, "resolution": 0.05, "most_atoms": most}

    def start(self, context: Context) -> Floats:
        corners = self._statement.spectra.corners()
        return np.unique(np.concatenate([corners, self.domain.sample(40, context.rng)]), axis=0)

    def simulator(self) -> Simulator:
        return network_simulator(self._statement)

    def bayes_oracle(self, context: Context) -> BayesOracle:
        return NeuralOracle(self, context)

    def max_oracle(self, context: Context) -> MaxOracle:
        return GradientAscent(climbers=16 * context.effort)

    def known_rules(self) -> list[Rule]:
        return [JamesSteinRule(self._sampling)] if self._sampling.full_rank else []

    def standalone(self, rule: Rule) -> Rule:
        if isinstance(rule, NetworkRule):
            return CovarianceNetwork(self._sampling, Features.of(self._statement), rule)
        return rule

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        return chains.lower_bound(self._statement, prior, context)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if not isinstance(rule := self.standalone(rule), CovarianceNetwork):
            return constant_risk(self._sampling, self._sampling.divisors)
        draws = int(np.clip(2e5 / self.domain.dim**2, 128, 2048))

        def search(harder: Context) -> Peaks:
            risk = network_risk(self, rule.network, harder)
            return self.max_oracle(harder).maximise(risk, self.domain, harder.rng, prior.atoms)

        heaviest = prior.atoms[np.argsort(-prior.weights)[:128]]
        sample = loss_sampler(rule)
        return searched_maximum(sample, search, context, suspects=heaviest, first_draws=draws)
