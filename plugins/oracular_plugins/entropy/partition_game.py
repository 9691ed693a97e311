"""The entropy game where every partition of the sample can be listed, so that all is exact."""

import copy
import functools
from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.bounds import Bound, Method
from oracular.games.game import Context
from oracular.games.neural.interface import NetworkRule
from oracular.games.oracles import BayesOracle, Objective, Response
from oracular.games.strategies import ArrayRule, BayesRule, Prior, Rule
from oracular.games.tables import Actions, MeanTable
from oracular.games.tabulated import TableOracle, TabulatedGame
from oracular_plugins.entropy import partitions, usual
from oracular_plugins.entropy.background import WithBackground, components, law_and_mean
from oracular_plugins.entropy.game import ROUNDING, EntropyGame, Statistic
from oracular_plugins.entropy.partitions import Partitions
from oracular_plugins.entropy.problem import Entropy
from oracular_plugins.entropy.tallies import Tallies

_BACKGROUND = "background weight"
_QUICK_NODES = 1500
_ATOMS_AT_ONCE = 256


class PartitionGame(TabulatedGame, EntropyGame):
    background_weight = 0.0
    certificate_share = 0.45
    start, max_oracle = EntropyGame.start, EntropyGame.max_oracle

    def __init__(self, problem: Entropy) -> None:
        super().__init__(problem)
        self._logs: dict[bytes, Floats] = {}
        is_small = partitions.count(self.symbols, self.samples) <= _QUICK_NODES
        self.tolerance = 1e-3 if is_small else 1e-2

    def table(self, atoms: Floats) -> WithBackground:
        return self._table(atoms, slice(None))

    def bayes_oracle(self, context: Context) -> BayesOracle:
        # A heavier background leaves fewer peaks, and so fewer rounds.
        weight = min((12 if self.costly else 5) * context.tolerance, 0.12)
        return _Oracle(self._with(weight), context)

    def risk(self, actions: Actions) -> Objective:
        estimates = actions.mean[:, 0]
        squares = estimates**2 - (
            0 if actions.randomisation is None else actions.randomisation[:, 0]
        )
        moments = np.column_stack([squares, -2 * estimates, np.ones_like(estimates)])

        def risks(atoms: Floats) -> Floats:
            blocks = np.split(atoms, range(_ATOMS_AT_ONCE, len(atoms), _ATOMS_AT_ONCE))
            means = np.concatenate([self._nodes.law(block) @ moments for block in blocks])
            return np.asarray((means * self.truth(atoms)[:, None] ** np.arange(3)).sum(axis=1))

        return risks

    def network_risk(self, rule: Rule, context: Context) -> Objective:
        return self.risk_of(self.network_statistic(rule, context.rng))

    def risk_of(self, statistic: Statistic) -> Objective:
        """The exact risk of any estimator."""
        return self.risk(Actions(statistic(self._nodes.tallies)[:, None]))

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        table = MeanTable(self._log_law(prior.atoms), self.truth(prior.atoms)[:, None, None])
        value = prior.weights @ table.risks(table.actions(prior.weights[None]))
        return Bound(value * (1 - ROUNDING), Method.EXACT_SUM, value * ROUNDING)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return self.worst_case(self.rule_risk(rule, context), prior.atoms, context)

    def rule_risk(self, rule: Rule, context: Context) -> Objective:
        if isinstance(rule, NetworkRule):
            return self.network_risk(rule, context)
        game = self._for(rule)
        return game.risk(
            game.table(rule.shared["atoms"]).actions(rule.members["weights"], rule.randomised)
        )

    def statistic(self, rule: Rule, rng: np.random.Generator) -> Statistic:
        if isinstance(rule, NetworkRule):
            return self.network_statistic(rule, rng)
        atoms, weights, game = rule.shared["atoms"], rule.members["weights"], self._for(rule)
        if not rule.randomised:
            estimates = game.table(atoms).actions(weights).mean[:, 0]
            return lambda tallies: estimates[self._nodes.index(tallies)]

        def of_one_member(tallies: Tallies) -> Floats:
            nodes = self._nodes.index(tallies)
            chosen = weights[rng.integers(len(weights), size=len(nodes))]
            return game._table(atoms, nodes).paired_means(chosen)[:, 0]

        return of_one_member

    def baselines(self, context: Context) -> dict[str, Bound]:
        risks = self.usual_risks(context)
        return {name: self.usual_worst_case(risk, context) for name, risk in risks.items()}

    def usual_risks(self, context: Context) -> dict[str, Objective]:
        return {name: self.risk_of(self.formula(name)) for name in usual.FORMULAS}

    @functools.cached_property
    def _nodes(self) -> Partitions:
        return Partitions(self.symbols, self.samples)

    @functools.cached_property
    def _background(self) -> tuple[Floats, Floats]:
        return law_and_mean(components(self.symbols), self._nodes.tallies, self.samples)

    def _with(self, background_weight: float) -> Self:
        game = copy.copy(self)
        game._background, game._nodes = self._background, self._nodes  # built once for both
        game.background_weight = background_weight
        game._latest_problem = None
        return game

    def _for(self, rule: Rule) -> Self:
        return self._with(float(rule.shared.get(_BACKGROUND, 0)))

    def _table(self, atoms: Floats, nodes: slice | Ints) -> WithBackground:
        log_law, mean = (each[nodes] for each in self._background)
        logs = np.vstack([self._log_law(atoms)[:, nodes], log_law])
        targets = np.empty_like(logs)
        targets[:-1], targets[-1] = self.truth(atoms)[:, None], self.per_nat * mean
        return WithBackground(MeanTable(logs, targets[:, :, None]), self.background_weight)

    def _log_law(self, atoms: Floats) -> Floats:
        """Most atoms stay from one round to the next, so the latest are remembered."""
        keys = [atom.tobytes() for atom in atoms]
        new = [index for index, key in enumerate(keys) if key not in self._logs]
        for index, law in zip(new, self._nodes.law(atoms[new]), strict=True):
            self._logs[keys[index]] = np.log(np.maximum(law, 1e-300))
        for key in self._logs.keys() - keys:
            del self._logs[key]
        return np.array([self._logs[key] for key in keys])


class _Oracle(TableOracle):
    """Notes in each rule how much background it has. Mean risks are above Bayes risks by a trifle,
    which the certificate does not share."""

    def __init__(self, game: PartitionGame, context: Context) -> None:
        super().__init__(game, context)
        self._note = {_BACKGROUND: np.array(game.background_weight)}

    def risk(self, rule: Rule) -> Objective:
        return super().risk(
            BayesRule(rule.shared["atoms"], rule.members["weights"], randomised=rule.randomised)
        )

    def respond(self, prior: Prior) -> Response:
        return self._noted(super().respond(prior))

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        return self._noted(super().solve_on_atoms(start, tolerance))

    def _noted(self, reply: Response) -> Response:
        rule = ArrayRule("bayes", {"atoms": reply.prior.atoms} | self._note, reply.rule.members)
        return attrs.evolve(reply, rule=rule)
