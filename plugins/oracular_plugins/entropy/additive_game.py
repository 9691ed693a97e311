"""The entropy game where partitions are too many to list."""

import functools

import attrs
import numpy as np
from scipy import special

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Method
from oracular.games.game import Context
from oracular.games.listings import Listing
from oracular.games.neural.interface import NetworkRule
from oracular.games.oracles import BayesOracle, Objective
from oracular.games.simulation import Sampler, SimulatedRisk, simulated_maximum
from oracular.games.strategies import Prior, Rule
from oracular_plugins.entropy import additive, easier, levels
from oracular_plugins.entropy.game import EntropyGame, Statistic
from oracular_plugins.entropy.moments import Moments
from oracular_plugins.entropy.problem import Entropy
from oracular_plugins.entropy.search import LevelSearch, dominated

_LARGEST_SIMULATED = 10_000  # symbols or draws, whichever is less
_SIMULATED_NUMBERS = 10**8
_UNCLIPPED = "This estimator's curve ignores clipping to the possible range, which can only help."


class AdditiveGame(EntropyGame):
    """By default the rule is additive, and its risk exact. A network's risk is simulated."""

    prior_note = f"{EntropyGame.prior_note} The lower bound does not come from this prior."
    inexact_tolerance = 0.1

    def __init__(self, problem: Entropy) -> None:
        super().__init__(problem)
        self._moments = Moments(problem.symbols, problem.samples)
        symbols, samples = self.symbols, self.samples
        self._budget = _SIMULATED_NUMBERS // (min(symbols, samples) + 200)
        affordable = min(symbols, samples) <= _LARGEST_SIMULATED
        self._not_additive = ("chao-shen", "jvhw") if affordable else ()
        self.costly = samples > 20_000
        self.has_narrow_peaks = samples > 50 and symbols > 10
        # The lower bound weakens as more of the mass can lie on symbols too rare to be seen.
        if samples <= easier.JOINT_SAMPLES and symbols <= 2 * samples:
            self.tolerance = 0.02 if samples <= 50 else 0.05
        elif 10 * symbols <= samples:
            self.tolerance = 0.1
        else:
            self.tolerance = 1 if samples <= 100 or symbols <= samples <= 10_000 else 100

    @property
    def _search(self) -> LevelSearch:
        if self.costly:
            return attrs.evolve(super()._search, scouts=48)
        if self.samples <= additive.MOST_SAMPLES_WITH_B:
            return LevelSearch(60, 14, pairs=True, corner=True)
        return LevelSearch(60, 16, corner=True, scouts=48)

    def bayes_oracle(self, context: Context) -> BayesOracle:
        domain, rng = self.domain, context.rng
        background = domain.sample(400, rng)
        if self.samples <= additive.MOST_SAMPLES_WITH_B:
            background[300:] = dominated(domain, 100, rng)
        return additive.AdditiveOracle(self._moments, self.samples, self.per_nat**2, background)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        error = easier.TOLERANCE * self._floor
        note = "from an easier game, and not from the prior shown"
        return Bound(self._floor - error, Method.EXACT_SUM, error, note=note)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if isinstance(rule, NetworkRule):
            return super().upper_bound(rule, prior, context)
        return self.worst_case(self.rule_risk(rule, context), prior.atoms, context)

    def rule_risk(self, rule: Rule, context: Context) -> Objective:
        if isinstance(rule, NetworkRule):
            return self.network_risk(rule, context)
        return self._additive_risk(additive.terms_of(rule, self.samples))

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        curve = super().risk_curve(rule, context)
        return (
            curve
            if isinstance(rule, NetworkRule)
            else attrs.evolve(curve, note=f"{curve.note} {_UNCLIPPED}")
        )

    def statistic(self, rule: Rule, rng: np.random.Generator) -> Statistic:
        if isinstance(rule, NetworkRule):
            return self.network_statistic(rule, rng)
        terms = self.per_nat * additive.terms_of(rule, self.samples)
        return lambda tallies: additive.estimates(terms, tallies, self.symbols)

    def baselines(self, context: Context) -> dict[str, Bound]:
        found = {name: self.usual_worst_case(risk, context) for name, risk in self._exact().items()}
        return found | {name: self._simulated(name, context) for name in self._not_additive}

    def usual_risks(self, context: Context) -> dict[str, Objective]:
        simulated = {name: self._simulated_risk(name, context) for name in self._not_additive}
        return self._exact() | simulated

    def sampler(self, statistic: Statistic) -> Sampler:
        def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            tallies = levels.draw(np.tile(atom, (count, 1)), self.samples, rng)
            return np.asarray((statistic(tallies) - self.truth(atom[None])) ** 2)

        return sample

    @functools.cached_property
    def _floor(self) -> float:
        return self.per_nat**2 * easier.bayes_risk(self.symbols, self.samples)

    def _exact(self) -> dict[str, Objective]:
        shares = np.arange(self.samples + 1) / self.samples
        plain = special.entr(shares)
        corrected = plain + ((shares > 0) - shares) / (2 * self.samples)
        return {
            "plug-in": self._additive_risk(plain[None]),
            "miller-madow": self._additive_risk(corrected[None]),
        }

    def _additive_risk(self, terms: Floats) -> Objective:
        return additive.risk_of(terms, self._moments, self.per_nat**2)

    def _simulated_risk(self, name: str, context: Context) -> SimulatedRisk:
        sample = self.sampler(self.formula(name))
        return SimulatedRisk(sample, self.domain, context, draws=max(self._budget // 400, 32))

    def _simulated(self, name: str, context: Context) -> Bound:
        risk = self._simulated_risk(name, context)
        peaks = LevelSearch(8, 12).maximise(risk, self.domain, context.rng)
        return simulated_maximum(
            risk.sample, peaks.points[:3], context, precision=0.02, most_draws=self._budget // 2
        )
