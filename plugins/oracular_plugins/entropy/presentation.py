"""The baselines, findings and curves of the entropy game."""

import math

import numpy as np
from scipy import special

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context
from oracular.games.listings import ESTIMATE, RISK, SIMULATED, Finding, Listing, Presentation
from oracular.games.oracles import Objective
from oracular.games.simulation import SimulatedRisk, simulated_maximum
from oracular.games.strategies import Prior, Rule
from oracular_plugins.entropy import levels
from oracular_plugins.entropy.additive import AdditiveRule
from oracular_plugins.entropy.baselines import FORMULAS
from oracular_plugins.entropy.game import EntropyGame, search_allowance
from oracular_plugins.entropy.profiles import Profiles, Statistic
from oracular_plugins.entropy.search import LevelSearch

_LARGEST_SIMULATED = 10_000  # symbols or draws, whichever is less
_SIMULATED_NUMBERS = 10**8
_UNCLIPPED = "This estimator's curve ignores clipping to the possible range, which can only help."


class EntropyPresentation(Presentation):
    """Compares a rule with the plug-in, Miller–Madow, Chao–Shen and JVHW estimators."""

    def __init__(self, game: EntropyGame) -> None:
        self._game, self._sampling = game, game.sampling
        self._most_seen = min(game.sampling.symbols, game.sampling.samples)
        self._most_draws = _SIMULATED_NUMBERS // (self._most_seen + 200)
        self.prior_note = "An atom is a distribution, with its symbols in random order."
        if not game.has_few_partitions:
            self.prior_note += " The lower bound's evidence says whether it comes from this prior."

    def baselines(self, context: Context) -> dict[str, Bound]:
        risks = self._baseline_risks(context)
        return {name: self._worst_case(risk, context) for name, risk in risks.items()}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        error, units = math.sqrt(upper.value), self._sampling.units
        text = (
            f"Worst-case root mean squared error: {error:.4g} {units}, for an entropy that lies "
            f"from 0 to {self._sampling.most_entropy:.4g} {units}."
        )
        return [
            Finding("rmse", error, text),
            Finding("units", units, "The guarantee is for independent draws of one distribution."),
        ]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        game, symbols, is_additive = (
            self._game,
            self._sampling.symbols,
            isinstance(rule, AdditiveRule),
        )
        ours, theirs = game.risk(rule, context), self._baseline_risks(context)
        simulated = any(isinstance(each, SimulatedRisk) for each in (ours, *theirs.values()))
        steps = np.linspace(0, np.pi, 41 if simulated or game.is_costly(not is_additive) else 161)
        chances = 1 - (1 - 1 / symbols) * (1 + np.cos(steps)) / 2  # closer at both ends
        atoms = game.domain.spikes(symbols - 1, chances)
        notes = ["The path runs from the uniform distribution to a single symbol."]
        return Listing.of(
            {"probability of one symbol, while the others share the rest": chances},
            {RISK: ours(atoms)},
            {name: each(atoms) for name, each in theirs.items()},
            note=" ".join(notes + [SIMULATED] * simulated + [_UNCLIPPED] * is_additive),
            is_path=symbols > 2,
        )

    def rule_table(self, rule: Rule) -> Listing:
        symbols, samples = self._sampling.symbols, self._sampling.samples
        counts = np.linspace(math.ceil(samples / symbols), samples, 201)
        counts = np.unique(counts.round().astype(np.intp))
        each, left = np.divmod(samples - counts, symbols - 1)
        repeats = [(symbols - 1 - left) * (each > 0), left, np.ones_like(left)]
        profiles = Profiles(
            np.column_stack([np.maximum(each, 1), each + 1, counts]), np.column_stack(repeats)
        )
        ours = self._game.standalone(rule).statistic(np.random.default_rng(0))(profiles)
        return Listing.of(
            {"count of one symbol, while the others share the rest": counts},
            {ESTIMATE: np.clip(ours, 0, self._sampling.most_entropy)},
            {name: self._formula(name)(profiles) for name in FORMULAS},
            quantity=f"estimated entropy, in {self._sampling.units}",
            note="The other draws are spread over the other symbols as evenly as they can be.",
        )

    def prior_view(self, prior: Prior) -> Listing:
        features = {
            "largest probability": levels.probabilities(prior.atoms)[:, 0],
            f"entropy, in {self._sampling.units}": self._game.entropy(prior.atoms),
        }
        return Listing.of(features, {"weight": prior.weights})

    def _formula(self, name: str) -> Statistic:
        sampling = self._sampling
        return lambda profiles: sampling.per_nat * FORMULAS[name](profiles, sampling.samples)

    def _baseline_risks(self, context: Context) -> dict[str, Objective]:
        """Past a few partitions, the two additive baselines are exact and the others simulated."""
        game, samples = self._game, self._sampling.samples
        if game.has_few_partitions:
            return {name: game.summed_risk(self._formula(name)) for name in FORMULAS}
        shares = np.arange(samples + 1) / samples
        plain = special.entr(shares)
        terms = {"plug-in": plain, "miller-madow": plain + ((shares > 0) - shares) / (2 * samples)}
        risks = {name: game.additive_risk(each[None]) for name, each in terms.items()}
        if self._most_seen <= _LARGEST_SIMULATED:
            risks |= {name: self._simulated_risk(name, context) for name in ("chao-shen", "jvhw")}
        return risks

    def _simulated_risk(self, name: str, context: Context) -> SimulatedRisk:
        def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            profiles = levels.draw(np.tile(atom, (count, 1)), self._sampling.samples, rng)
            return np.asarray((self._formula(name)(profiles) - self._game.entropy(atom[None])) ** 2)

        draws = max(self._most_draws // 400, 32)
        return SimulatedRisk(sample, self._game.domain, context, draws=draws)

    def _worst_case(self, risk: Objective, context: Context) -> Bound:
        """The baselines' risks have few peaks, so a small search is enough."""
        if not isinstance(risk, SimulatedRisk):
            top = LevelSearch(16, 25).maximise(risk, self._game.domain, context.rng).values[0]
            # With many draws they are nearly minimax, so they get the allowance that our rule gets.
            error = 0 if self._game.has_few_partitions else top * search_allowance(context)
            return Bound(top + error, Method.EXACT_SUM, error, Maximum.SEARCHED)
        peaks = LevelSearch(8, 12).maximise(risk, self._game.domain, context.rng)
        return simulated_maximum(
            risk.sample, peaks.points[:3], context, precision=0.02, most_draws=self._most_draws // 2
        )
