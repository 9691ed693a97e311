"""The entropy game."""

import functools

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context, Game
from oracular.games.neural.networks import NetworkRule
from oracular.games.neural.risks import network_upper_bound, simulated_network_risk
from oracular.games.oracles import Objective
from oracular.games.simulator import Draws, Kind, Simulator
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import Actions, MeanTable, Tabulation
from oracular_plugins.entropy import (
    additive,
    levels,
    lower_bounds,
    mixing_laws,
    network,
    partitions,
)
from oracular_plugins.entropy.additive import AdditiveRule, AdditiveTabulation
from oracular_plugins.entropy.bayes import (
    Background,
    PartitionRule,
    PartitionTabulation,
    summed_risk,
)
from oracular_plugins.entropy.moments import CountMoments
from oracular_plugins.entropy.network import EntropyNetwork
from oracular_plugins.entropy.profiles import Statistic, SymbolDraws
from oracular_plugins.entropy.search import LevelSearch, dominated, spike_grid, two_spikes

_QUICK_PARTITIONS, _FEW_PARTITIONS, _MOST_PARTITIONS = 1500, 6000, 40_000
_FINEST_ADDITIVE = 0.01  # the tolerance that an additive rule reaches where partitions are many
_MOST_SEARCHES = 5
_ROUNDING = 1e-9


def search_allowance(context: Context) -> float:
    """Return the share that is added for a peak that was found, but not climbed to its very top."""
    return _ROUNDING + min(context.tolerance, 0.1) / 20


class EntropyGame(Game):
    """An atom is a distribution of a few levels, and stands for all its permutations.

    Where the partitions of the sample size are few, the rule is Bayes. Elsewhere it is additive,
    and the lower bound comes from an easier game. Between the two, the tolerance decides.

    Attributes:
        sampling: The problem.
        has_few_partitions: Whether it is cheap to sum over every partition.
    """

    domain: levels.Levels

    def __init__(self, sampling: SymbolDraws) -> None:
        self.sampling, symbols, samples = sampling, sampling.symbols, sampling.samples
        self.domain = levels.Levels(symbols, 4)
        self.risk_name = f"expected squared error, in {sampling.units}²"
        self.parameter_names = tuple(
            f"{name} {level + 1}"
            for level in range(self.domain.levels)
            for name in ("symbols", "mass")
        )
        count = partitions.count(symbols, samples)
        self.has_few_partitions = count <= _FEW_PARTITIONS
        # With many symbols to a draw, a rule on many partitions has peaks too narrow to find.
        self._listable = self.has_few_partitions or (
            count <= _MOST_PARTITIONS and 2 * symbols <= samples
        )
        self.suggestions = {"resolution": 0.004, "most_atoms": 750, "tidying_rounds": 0}
        if self._listable:
            self.tolerance = 1e-3 if count <= _QUICK_PARTITIONS else _FINEST_ADDITIVE
            self.suggestions |= {"certificate_share": 0.45}
        else:
            is_close = samples <= lower_bounds.JOINT_SAMPLES and symbols <= 2 * samples
            self.tolerance = (0.02 if samples <= 50 else 0.05) if is_close else 0.1
            self.suggestions |= {"finest_default": 0.1}

    def start(self, context: Context) -> Floats:
        domain, rng = self.domain, context.rng
        even = domain.spikes(np.unique(np.rint(np.geomspace(1, domain.symbols, 24))), np.zeros(1))
        # An atom costs one evaluation, and the search for a peak where none stands thousands.
        others = domain.sample(160, rng)
        if self.is_costly(self._uses_bayes_rules(context)):
            others = np.concatenate([others, two_spikes(domain, 400, rng)])
        return np.unique(np.concatenate([even, spike_grid(domain, 100, rng), others]), axis=0)

    def tabulation(self, context: Context) -> Tabulation:
        if self._uses_bayes_rules(context):
            # A heavier background leaves fewer peaks, and so fewer rounds.
            weight = min((5 if self.has_few_partitions else 12) * context.tolerance, 0.12)
            background = Background.spread_over(self.domain.symbols, weight)
            return PartitionTabulation(self.sampling, self._nodes, background)
        atoms = self.domain.sample(400, context.rng)
        if self.sampling.samples <= additive.MOST_SAMPLES_WITH_B:
            atoms[300:] = dominated(self.domain, 100, context.rng)
        return AdditiveTabulation(self.sampling, self._moments, atoms)

    def simulator(self) -> Simulator:
        def draw(atoms: Floats, rng: np.random.Generator) -> Draws:
            profiles = levels.draw(atoms, self.sampling.samples, rng)
            return Draws(network.inputs(profiles, self.sampling), self.entropy(atoms)[:, None])

        limits = (0, self.sampling.most_entropy)
        return Simulator(draw, Kind.INVARIANT, output_limits=limits, risk=self.risk)

    def max_oracle(self, context: Context) -> LevelSearch:
        return self._search(self._uses_bayes_rules(context), context)

    def standalone(self, rule: Rule) -> PartitionRule | AdditiveRule | EntropyNetwork:
        if isinstance(rule, PartitionRule | AdditiveRule | EntropyNetwork):
            return rule
        if isinstance(rule, NetworkRule):
            return EntropyNetwork(self.sampling, rule)
        assert isinstance(rule, BayesRule)
        nothing = Background.spread_over(self.domain.symbols, 0)
        return PartitionRule(
            rule.atoms, rule.weights, self.sampling, nothing, randomised=rule.randomised
        )

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        bounds = []
        if not self.has_few_partitions:
            value, note = self._easier_value, "from an easier game, and not from the prior shown"
            error = lower_bounds.TOLERANCE * value
            bounds.append(Bound(value - error, Method.EXACT_SUM, error, note=note))
        if mixing_laws.can_help(self.sampling):
            bounds.append(mixing_laws.lower_bound(self.sampling, context))
        if self._uses_bayes_rules(context):
            table = MeanTable(
                self._nodes.log_law(prior.atoms), self.entropy(prior.atoms)[:, None, None]
            )
            value = float(prior.weights @ table.risks(table.actions(prior.weights[None])))
            bounds.append(Bound(value * (1 - _ROUNDING), Method.EXACT_SUM, value * _ROUNDING))
        return max(bounds, key=lambda bound: bound.value)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        rule = self.standalone(rule)
        if isinstance(rule, EntropyNetwork) and not self._listable:
            return network_upper_bound(self, rule.network, prior, context)
        on_partitions = not isinstance(rule, AdditiveRule)
        return self.worst_case(self.risk(rule, context), prior.atoms, context, on_partitions)

    def risk(self, rule: Rule, context: Context) -> Objective:
        """Return a rule's risk function: exact, unless it is a network on too many partitions."""
        rule = self.standalone(rule)
        if isinstance(rule, AdditiveRule):
            return self.additive_risk(rule.terms())
        if isinstance(rule, PartitionRule):
            return PartitionTabulation(self.sampling, self._nodes, rule.background).reply_risk(rule)
        if self._listable:
            return self.summed_risk(rule.statistic(context.rng))
        return simulated_network_risk(self, rule.network, context)

    def summed_risk(self, statistic: Statistic) -> Objective:
        """Return the exact risk function of any estimator, by a sum over the partitions."""
        actions = Actions(statistic(self._nodes.profiles)[:, None])
        return summed_risk(actions, self._nodes, self.sampling.per_nat)

    def additive_risk(self, terms: Floats) -> Objective:
        """Return the exact risk function of the additive rule with those terms in nats."""
        return additive.risk_of(terms, self._moments, self.sampling.per_nat**2)

    def entropy(self, atoms: Floats) -> Floats:
        """Return the entropy of each atom, in the problem's units."""
        return self.sampling.per_nat * levels.entropy(atoms)

    def is_costly(self, on_partitions: bool) -> bool:
        """Return whether one risk takes milliseconds, so that searches must be smaller."""
        return not self.has_few_partitions if on_partitions else self.sampling.samples > 20_000

    def worst_case(
        self, risk: Objective, hints: Floats, context: Context, on_partitions: bool
    ) -> Bound:
        """Search an exact risk harder than a driver does, and again for as long as it rises."""
        costly = self.is_costly(on_partitions)
        climbers, steps, most_levels = (60, 18, 6) if costly else (288, 48, 8)
        search = self._search(on_partitions, context)
        search = attrs.evolve(search, climbers=context.effort * climbers, steps=steps)
        wider = levels.Levels(self.domain.symbols, most_levels)
        allowance = search_allowance(context)
        top, enough = float(risk(hints).max()), allowance if costly else allowance / 4
        has_narrow_peaks = not on_partitions and self.sampling.samples > 50 and wider.symbols > 10
        if costly or has_narrow_peaks:  # then a search can also miss a low one
            allowance = max(allowance, 0.4 * min(context.tolerance, 0.01))
        for _ in range(_MOST_SEARCHES):
            peaks = search.maximise(risk, wider, context.rng, hints)
            before, top, hints = top, max(top, peaks.values[0]), peaks.points
            if top <= before * (1 + enough):
                break
        if costly:
            context.peaks.append(hints[:12])
        return Bound(top * (1 + allowance), Method.EXACT_SUM, top * allowance, Maximum.SEARCHED)

    def _uses_bayes_rules(self, context: Context) -> bool:
        return self.has_few_partitions or (self._listable and context.tolerance < _FINEST_ADDITIVE)

    def _search(self, on_partitions: bool, context: Context) -> LevelSearch:
        if self.is_costly(on_partitions):
            return LevelSearch(36, 12, pairs=True, suspects=context.peaks, rough_starts=48)
        if on_partitions:
            return LevelSearch(96, 24)
        if self.sampling.samples <= additive.MOST_SAMPLES_WITH_B:
            return LevelSearch(60, 14, pairs=True, corner=True)
        return LevelSearch(60, 16, corner=True, rough_starts=48)

    @functools.cached_property
    def _nodes(self) -> partitions.Partitions:
        return partitions.Partitions(self.sampling.symbols, self.sampling.samples)

    @functools.cached_property
    def _moments(self) -> CountMoments:
        return CountMoments(self.sampling.symbols, self.sampling.samples)

    @functools.cached_property
    def _easier_value(self) -> float:
        sampling = self.sampling
        return sampling.per_nat**2 * lower_bounds.bayes_risk(sampling.symbols, sampling.samples)
