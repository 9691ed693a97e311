"""The covariance game for one or two variables, where posteriors and risks need only quadrature."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context, Game
from oracular.games.neural.networks import NetworkRule
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.simulator import Simulator
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import Actions
from oracular_plugins.covariance import chains
from oracular_plugins.covariance.fixed_scale import FixedScaleTabulation
from oracular_plugins.covariance.free_scale import FreeScaleTabulation
from oracular_plugins.covariance.network import CovarianceNetwork, Features, network_simulator
from oracular_plugins.covariance.posterior import PosteriorPrecisionRule, ScatterTabulation
from oracular_plugins.covariance.rules import RISK_NAME, JamesSteinRule, SpectralRule
from oracular_plugins.covariance.statement import Statement
from oracular_plugins.covariance.stein import SteinRule


class QuadratureGame(Game):
    """An atom is a spectrum. It stands for the matrices that have it, with axes at random."""

    risk_name = RISK_NAME

    def __init__(self, statement: Statement) -> None:
        self._statement, self._sampling = statement, statement.sampling
        self.domain, self.parameter_names = statement.spectra, statement.spectra.names
        is_large = statement.width > 16 and self.domain.dim == 2 and not statement.scale_free
        self.tolerance = 1e-2 if is_large else 1e-3
        self.suggestions = {
            "linear_perturbation": False,
            "most_atoms": 600,
            "resolution": min(0.15 / statement.width, 0.1),
            "tidying_rounds": 0 if is_large else 1,
        }

    def start(self, context: Context) -> Floats:
        return self._tabulation(0).start()

    def tabulation(self, context: Context) -> ScatterTabulation:
        # Half the nodes give risks to about 1e-4, and the certificate has its own.
        return self._tabulation(-1 if self.domain.dim == 2 and context.tolerance >= 1e-3 else 0)

    def simulator(self) -> Simulator:
        return attrs.evolve(network_simulator(self._statement), risk=self.risk)

    def max_oracle(self, context: Context) -> MaxOracle:
        return self._tabulation(0).search(context.effort)

    def known_rules(self) -> list[Rule]:
        return [SteinRule(self._sampling)] if self._sampling.full_rank else []

    def standalone(self, rule: Rule) -> Rule:
        if isinstance(rule, NetworkRule):
            return CovarianceNetwork(self._sampling, Features.of(self._statement), rule)
        return self._tabulation(0).standalone(rule) if isinstance(rule, BayesRule) else rule

    def risk(self, rule: Rule, context: Context, fineness: int = 0) -> Objective:
        """Return the risk function of a rule that keeps the eigenvectors, by quadrature."""
        rule, tabulation = self.standalone(rule), self._tabulation(fineness)
        if isinstance(rule, PosteriorPrecisionRule):
            return tabulation.bayes_risk(rule.priors)
        assert isinstance(rule, SpectralRule)
        values = rule.eigenvalues(tabulation.unit * tabulation.nodes, context.rng)
        return tabulation.risk(Actions(tabulation.unit / values))

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        rough, fine = (
            prior.weights @ self.risk(Rule.bayes(prior), context, fineness)(prior.atoms)
            for fineness in (context.effort, context.effort + 1)
        )
        error = _error(rough, fine)
        bounds = [Bound(fine - error, Method.QUADRATURE, error)]
        if self._statement.scale_free and (prior.atoms[:, 0] < self.domain.high[0] - 1e-9).any():
            # Another oracle or search found this prior, so a smooth one may be harder.
            bounds.append(chains.lower_bound(self._statement, prior, context))
        return max(bounds, key=lambda bound: bound.value)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if isinstance(rule, JamesSteinRule | SteinRule):
            return rule.worst_case(context)
        search = self._tabulation(0).search(context.effort + 1)
        risk, finer = (self.risk(rule, context, context.effort + k) for k in (0, 1))
        peaks = search.maximise(risk, self.domain, context.rng)
        rough, fine = peaks.values, finer(peaks.points)
        error = _error(rough, fine) + fine.max() * min(context.tolerance, 1e-3) / 50
        return Bound(fine.max() + error, Method.QUADRATURE, error, Maximum.SEARCHED)

    def _tabulation(self, fineness: int) -> ScatterTabulation:
        kind = FreeScaleTabulation if self._statement.scale_free else FixedScaleTabulation
        return kind(self._statement, fineness)


def _error(rough: Floats | float, fine: Floats | float) -> float:
    return float(2 * np.max(np.abs(rough - fine)) + 1e-9 * np.max(fine))
