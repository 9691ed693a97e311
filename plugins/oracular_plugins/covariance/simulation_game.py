"""The covariance game with limits on the eigenvalues, in any dimension. Risks are simulated."""

import itertools

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.combinators import Refined
from oracular.games.domains import Domain
from oracular.games.game import Context, Game
from oracular.games.neural.ascent import GradientAscent
from oracular.games.neural.networks import NetworkRule
from oracular.games.neural.risks import simulated_network_risk
from oracular.games.oracles import BayesOracle, MaxOracle, Objective, Peaks
from oracular.games.simulation import SimulatedRisk, simulated_maximum
from oracular.games.simulator import Simulator
from oracular.games.strategies import Prior, Rule
from oracular_plugins.covariance import baselines, chains
from oracular_plugins.covariance.network import CovarianceNetwork, Features, network_simulator
from oracular_plugins.covariance.profiles import among_profiles, profile_spectra, with_allowance
from oracular_plugins.covariance.rules import RISK_NAME, JamesSteinRule, SpectralRule
from oracular_plugins.covariance.statement import Statement
from oracular_plugins.covariance.stein import SLACK, SteinRule, smoothed
from oracular_plugins.covariance.tuned import Basis, Coefficients, TunedRule
from oracular_plugins.covariance.tuning import TuningOracle
from oracular_plugins.covariance.wishart import draws_for, loss_sampler

_FREELY_SEARCHED = 12  # up to this many eigenvalues, searches also move each one on its own


class SimulationGame(Game):
    """An atom is a spectrum. It stands for the matrices that have it, with axes at random."""

    risk_name = RISK_NAME
    tolerance = 0.08

    def __init__(self, statement: Statement) -> None:
        self._statement, self._sampling = statement, statement.sampling
        self.domain, self.parameter_names = statement.spectra, statement.spectra.names
        self.suggestions = {"linear_perturbation": False, "resolution": 0.05, "most_atoms": 72}
        self.suggestions |= {"min_weight": 0.5}  # or a network neglects the peaks that are light
        dim, freedom = self.domain.dim, self._sampling.freedom
        if freedom >= dim and statement.span**2 * freedom > 100 * dim:
            self.slack = SLACK  # limits this wide may leave Stein's minimax rule the best

    def start(self, context: Context) -> Floats:
        ramps = itertools.product(np.linspace(0.05, 0.95, 7), [0, 0.5, 0.75], [0.5], [1])
        clusters = itertools.product([0.5], [0.65, 0.85], [0.2, 0.4, 0.6, 0.8], [0])
        inside = itertools.product([0.5], [1], [0, 0.5, 1], [0, 0.7, 1])
        profiles = np.vstack([*ramps, *clusters, *inside, context.rng.random((14, 4))])
        spectra = self._statement.spectra
        corners = spectra.corners() if spectra.dim <= _FREELY_SEARCHED else spectra.low
        return np.unique(np.vstack([profile_spectra(spectra, profiles), corners]), axis=0)

    def simulator(self) -> Simulator:
        return attrs.evolve(network_simulator(self._statement), risk=self._network_risk)

    def bayes_oracle(self, context: Context) -> BayesOracle:
        return TuningOracle(self._statement, context)

    def max_oracle(self, context: Context) -> MaxOracle:
        return _SearchByRule(
            GradientAscent(16 * context.effort), self._search(2 * context.effort, 2)
        )

    def known_rules(self) -> list[Rule]:
        sampling = self._sampling
        rules: list[Rule] = [SteinRule(sampling)] if sampling.full_rank else []
        if baselines.lists_nonlinear(sampling):
            rules.insert(0, baselines.LinearInverseRule(sampling))  # the last needs no simulation
        return rules

    def standalone(self, rule: Rule) -> Rule:
        if isinstance(rule, Coefficients):
            return TunedRule(self._sampling, Basis.of(self._statement), rule.values.mean(axis=0))
        if isinstance(rule, NetworkRule):
            return CovarianceNetwork(self._sampling, Features.of(self._statement), rule)
        return rule

    def restricted_rule(
        self, minimax: Rule, prior: Prior, lower: float | None, upper: float, context: Context
    ) -> Rule | None:
        return smoothed(minimax, context)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        return chains.lower_bound(self._statement, prior, context)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if isinstance(rule := self.standalone(rule), JamesSteinRule | SteinRule):
            return rule.worst_case(context)
        if isinstance(rule, baselines.LinearInverseRule):
            name = baselines.NONLINEAR
            return baselines.simulated_worst_case(name, self._statement, context.effort)
        assert isinstance(rule, SpectralRule)
        sample, dim = loss_sampler(rule), self.domain.dim
        draws = context.effort * min(draws_for(dim, 0.6), 160)
        risk, rng = SimulatedRisk(sample, self.domain, context, draws=draws), context.rng
        survey = among_profiles(GradientAscent(5, steps=0), self._statement.spectra)
        heaviest = prior.atoms[np.argsort(-prior.weights)[: 24 if dim <= 64 else 12]]
        starts = np.concatenate([heaviest, survey.maximise(risk, self.domain, rng).points])
        if isinstance(rule, CovarianceNetwork) and dim > _FREELY_SEARCHED:
            # A network can peak at any spectrum, and only its gradients find that among so many.
            steep = self._network_risk(rule.network, context)
            found = GradientAscent(32).maximise(steep, self.domain, rng, prior.atoms)
            starts = np.concatenate([starts, found.points[:8]])
        peaks = self._search(2, steps=6).maximise(risk, self.domain, rng, starts)
        points = np.concatenate([peaks.points, starts])
        order = np.argsort(-np.append(peaks.values, risk(starts)))
        draws = int(np.clip(draws_for(dim, 2), 16, 400))
        work = 400 if isinstance(rule, CovarianceNetwork) else 100  # small beside the training
        bound = simulated_maximum(
            sample,
            points[order[: max(draws // 12, 3)]],
            context,
            precision=float(np.clip(context.tolerance / 20, 0.002, 0.015)),
            most_draws=max(draws_for(dim, work), 6 * draws),
            first_draws=draws,
        )
        return with_allowance(bound)

    def _network_risk(self, network: Rule, context: Context) -> Objective:
        rule, pathwise = self.standalone(network), simulated_network_risk(self, network, context)
        assert isinstance(rule, SpectralRule) and isinstance(pathwise, SimulatedRisk)
        return _NetworkRisk(rule, pathwise, self.domain, context)

    def _search(self, climbers: int, steps: int) -> MaxOracle:
        ascent = GradientAscent(climbers, steps)
        searches = [among_profiles(ascent, self._statement.spectra)]
        if self.domain.dim <= _FREELY_SEARCHED:
            searches.append(GradientAscent(2 * climbers, 3 * steps))
        return Refined(searches, peaks=0, apart=0.02)


class _NetworkRisk(SimulatedRisk):
    """A network's risk, with gradients from torch, and values that use the control variates.

    Plain means are so noisy that the driver would keep a lucky early network, and stop.
    """

    def __init__(
        self, rule: SpectralRule, pathwise: SimulatedRisk, domain: Domain, context: Context
    ) -> None:
        super().__init__(loss_sampler(rule), domain, context, draws=24 + draws_for(domain.dim, 0.6))
        self._pathwise = pathwise

    def slopes(self, points: Floats, rng: np.random.Generator) -> Floats:
        return self._pathwise.slopes(points, rng)


@attrs.frozen
class _SearchByRule(MaxOracle):
    """Searches a network's risk, which can peak at any spectrum, in a way of its own."""

    for_networks: MaxOracle
    otherwise: MaxOracle

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        search = self.for_networks if isinstance(objective, _NetworkRisk) else self.otherwise
        return search.maximise(objective, domain, rng, hints)
