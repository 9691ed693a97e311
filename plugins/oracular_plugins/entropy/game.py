"""What the entropy game is at every size. Subclasses say how its risks are computed."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context
from oracular.games.listings import ESTIMATE, RISK, SIMULATED, Finding, Listable, Listing
from oracular.games.neural.interface import Draws, Inputs, Kind, SimulatedGame, outputs_of
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.simulation import SimulatedRisk
from oracular.games.strategies import Estimator, Prior, Rule
from oracular_plugins.entropy import levels, usual
from oracular_plugins.entropy.problem import Entropy
from oracular_plugins.entropy.search import LevelSearch, ladder, two_spikes
from oracular_plugins.entropy.tallies import Tallies, checked_counts

Statistic: TypeAlias = Callable[[Tallies], Floats]
"""Gives an estimate for each sample, in the problem's units."""

_MOST_SEARCHES = 5
ROUNDING = 1e-9


class EntropyGame(SimulatedGame, Listable):
    """An atom is a distribution of a few levels, and stands for all its permutations."""

    domain: levels.Levels
    network = Kind.INVARIANT
    resolution = 0.004
    most_atoms = 750
    tidying_rounds = 0
    prior_note = "An atom is a distribution, with its symbols in random order."

    costly = False
    """Whether a risk takes milliseconds to compute, so that searches must be smaller."""

    has_narrow_peaks = False

    def __init__(self, problem: Entropy) -> None:
        self.problem, self.symbols, self.samples = problem, problem.symbols, problem.samples
        self.per_nat = 1 / math.log(2) if problem.units == "bits" else 1.0
        self.domain = levels.Levels(problem.symbols, 4)
        # Peaks that a certificate found. A later search must not overlook them.
        self._suspects: list[Floats] = []
        self.risk_name = f"expected squared error, in {problem.units}²"
        self.output_limits = (0, self.per_nat * math.log(problem.symbols))
        self.parameter_names = tuple(
            name
            for level in range(1, self.domain.levels + 1)
            for name in (f"symbols {level}", f"mass {level}")
        )

    @abstractmethod
    def statistic(self, rule: Rule, rng: np.random.Generator) -> Statistic:
        """A rule of any family that this game's oracles give."""

    @abstractmethod
    def rule_risk(self, rule: Rule, context: Context) -> Objective:
        """The risk function of any such rule."""

    @abstractmethod
    def usual_risks(self, context: Context) -> dict[str, Objective]:
        """Those of the baselines."""

    def start(self, context: Context) -> Floats:
        domain, rng = self.domain, context.rng
        even = domain.spikes(np.unique(np.rint(np.geomspace(1, self.symbols, 24))), np.zeros(1))
        # An atom costs one evaluation, and the search for a peak where none stands thousands.
        others = domain.sample(160, rng)
        if self.costly:
            others = np.concatenate([others, two_spikes(domain, 400, rng)])
        atoms = np.concatenate([even, ladder(domain, 100, rng), others])
        return np.unique(atoms, axis=0)

    def max_oracle(self, context: Context) -> MaxOracle:
        return self._search

    @property
    def _search(self) -> LevelSearch:
        if self.costly:
            return LevelSearch(36, 12, pairs=True, suspects=self._suspects)
        return LevelSearch(96, 24)

    def simulate(self, atoms: Floats, rng: np.random.Generator) -> Draws:
        tallies = levels.draw(atoms, self.samples, rng)
        return Draws(self._inputs(tallies), self.truth(atoms)[:, None])

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        statistic = self.statistic(rule, rng)

        def estimate(data: ArrayLike) -> Floats:
            tallies = Tallies.of(checked_counts(data, self.symbols, self.samples))
            # No entropy lies outside these limits, so clipping can only lower the risk.
            return np.clip(statistic(tallies), *self.output_limits).reshape(np.shape(data)[:-1])

        return estimate

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        error, units = math.sqrt(upper.value), self.problem.units
        text = (
            f"Worst-case root mean squared error: {error:.4g} {units}, for an entropy that lies "
            f"from 0 to {self.output_limits[1]:.4g} {units}."
        )
        return [
            Finding("rmse", error, text),
            Finding("units", units, "The guarantee is for independent draws of one distribution."),
        ]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        ours, theirs = self.rule_risk(rule, context), self.usual_risks(context)
        simulated = any(isinstance(each, SimulatedRisk) for each in (ours, *theirs.values()))
        steps = np.linspace(0, np.pi, 41 if simulated or self.costly else 161)
        chances = 1 - (1 - 1 / self.symbols) * (1 + np.cos(steps)) / 2  # closer at both ends
        atoms = self.domain.spikes(self.symbols - 1, chances)
        note = "The path runs from the uniform distribution to a single symbol."
        return Listing.of(
            {"probability of one symbol, while the others share the rest": chances},
            {RISK: ours(atoms)},
            {name: each(atoms) for name, each in theirs.items()},
            note=f"{note} {SIMULATED}" if simulated else note,
            is_path=self.symbols > 2,
        )

    def rule_table(self, rule: Rule) -> Listing:
        counts = np.linspace(math.ceil(self.samples / self.symbols), self.samples, 201)
        counts = np.unique(counts.round().astype(np.intp))
        each, left = np.divmod(self.samples - counts, self.symbols - 1)
        repeats = [(self.symbols - 1 - left) * (each > 0), left, np.ones_like(left)]
        tallies = Tallies(
            np.column_stack([np.maximum(each, 1), each + 1, counts]), np.column_stack(repeats)
        )
        ours = self.statistic(rule, np.random.default_rng(0))(tallies)
        return Listing.of(
            {"count of one symbol, while the others share the rest": counts},
            {ESTIMATE: np.clip(ours, *self.output_limits)},
            {name: self.formula(name)(tallies) for name in usual.FORMULAS},
            quantity=f"estimated entropy, in {self.problem.units}",
            note="The other draws are spread over the other symbols as evenly as they can be.",
        )

    def prior_view(self, prior: Prior) -> Listing:
        features = {
            "largest probability": levels.probabilities(prior.atoms)[:, 0],
            f"entropy, in {self.problem.units}": self.truth(prior.atoms),
        }
        return Listing.of(features, {"weight": prior.weights})

    def truth(self, atoms: Floats) -> Floats:
        return self.per_nat * levels.entropy(atoms)

    def formula(self, name: str) -> Statistic:
        """One of the usual estimators."""
        return lambda tallies: self.per_nat * usual.FORMULAS[name](tallies, self.samples)

    def network_statistic(self, rule: Rule, rng: np.random.Generator) -> Statistic:
        return lambda tallies: outputs_of(rule, self._inputs(tallies), rng)[:, 0]

    def worst_case(self, risk: Objective, hints: Floats, context: Context) -> Bound:
        """Of an exact risk: a harder search than a driver's, repeated while it finds more."""
        climbers, steps, most_levels = (60, 18, 6) if self.costly else (288, 48, 8)
        search = attrs.evolve(self._search, climbers=context.effort * climbers, steps=steps)
        wider = levels.Levels(self.symbols, most_levels)
        # The allowance is for a peak that was found, but not climbed to its very top.
        allowance = ROUNDING + min(context.tolerance, 0.1) / 20
        top, enough = float(risk(hints).max()), allowance if self.costly else allowance / 4
        if self.costly or self.has_narrow_peaks:  # then a search can also miss a low one
            allowance = max(allowance, 0.4 * min(context.tolerance, 0.01))
        for _ in range(_MOST_SEARCHES):
            peaks = search.maximise(risk, wider, context.rng, hints)
            before, top, hints = top, max(top, peaks.values[0]), peaks.points
            if top <= before * (1 + enough):
                break
        if self.costly:
            self._suspects.append(hints[:12])
        return Bound(top * (1 + allowance), Method.EXACT_SUM, top * allowance, Maximum.SEARCHED)

    def usual_worst_case(self, risk: Objective, context: Context) -> Bound:
        """The usual estimators' risks have few peaks, so a small search is enough."""
        top = LevelSearch(16, 25).maximise(risk, self.domain, context.rng).values[0]
        return Bound(top, Method.EXACT_SUM, maximum=Maximum.SEARCHED)

    def _inputs(self, tallies: Tallies) -> Inputs:
        counts = tallies.counts
        shares = counts / self.samples
        features = [special.entr(shares), shares, shares**2, np.log(counts), 1 / counts]
        guess = self.formula("miller-madow")(tallies)[:, None]
        return Inputs(np.stack(features, axis=2), guess, tallies.repeats.astype(float))
