"""Models with a likelihood: their tables, and the game on fixed atoms."""

import math
from abc import abstractmethod

import numpy as np

from oracular.arrays import Floats
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch
from oracular.games.models.game import ModelGame
from oracular.games.models.model import Model
from oracular.games.models.payoff import Payoff
from oracular.games.models.placing import MOST_ENTRIES
from oracular.games.models.searches import Landmarked, OnSimplex, Screened, Snapped, Zoomed
from oracular.games.models.sets import is_small_simplex, simplex_lattice
from oracular.games.models.spaces import Space
from oracular.games.models.survey import Survey, spread_over
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import ArrayRule, Prior, Rule
from oracular.games.tables import DenseTable, Equilibrium, FiniteProblem, Table, Tabulation, Term

TOLERANCE = "tolerance"


class LikelihoodGame(ModelGame):
    perturbs_linearly = False
    most_tidied = 100
    most_atoms = 2000
    climbing = (48, 25)  # climbers and steps, where there are too many parameters for a grid

    def __init__(self, model: Model, found: Survey, payoff: Payoff) -> None:
        self.family, self.survey = found.space.family, found
        super().__init__(model, self.family.function, found.domain, payoff, self.family.width)
        self.sheds_atoms = not (payoff.loss.jumps and self.domain.dim > 1)
        self.unique_bayes_rule = not (payoff.loss.kinked or model.actions is not None)
        self.resolution = 0.2 / max(found.length, 4)
        if self.domain.dim > 1:
            self.most_atoms = min(
                400 if payoff.loss.jumps else 800, MOST_ENTRIES // found.space.size
            )

    @abstractmethod
    def space(self, tolerance: float) -> Space:
        """Nodes that are fine enough for a tolerance."""

    @abstractmethod
    def rule_of(self, prior: Prior, found: Equilibrium, tolerance: float) -> Rule:
        """The rule that the game on fixed atoms ended in."""

    @abstractmethod
    def working_risk(self, rule: Rule) -> Objective:
        """The payoff of a rule, on the nodes that it was found on."""

    def draws(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        return self.family.draws(atom, count, rng)

    def start(self, context: Context) -> Floats:
        length, dim = self.survey.length, self.domain.dim
        if is_small_simplex(self.domain):
            atoms = simplex_lattice(dim, 3 + length / 1.3, self.most_atoms // 2)
        elif dim == 1:
            atoms = spread_over(self.domain, 9 + math.ceil(1.2 * length))
        elif dim == 2:
            atoms = spread_over(
                self.domain, round(min((4 + length / 1.5) ** 2, self.most_atoms / 2))
            )
        else:
            atoms = self.survey.pilots
        if self.payoff.constrained:
            pool = np.concatenate([atoms, spread_over(self.domain, 2000)])
            atoms = np.unique(
                np.concatenate([atoms, pool[self.payoff.constraints(pool).support()]]), axis=0
            )
        return atoms

    def tabulation(self, context: Context) -> Tabulation:
        return _ModelTabulation(self, context.tolerance)

    def max_oracle(self, context: Context) -> MaxOracle:
        length, dim = self.survey.length, self.domain.dim
        if is_small_simplex(self.domain):
            points = 41 + 5 * length if dim == 2 else min(17 + 2.5 * length, 100)
            return OnSimplex(round(points * context.effort))
        if dim > 2:
            return Screened(self.climbing[0] * context.effort, self.climbing[1])
        abrupt = self.survey.abrupt
        if dim == 2:
            grid = GridSearch(round(min(17 + 2.5 * length, 100) * context.effort))
            return Snapped(grid, abrupt) if abrupt else grid
        search = self.along_interval(context)
        return Landmarked(search, abrupt[0]) if abrupt else search

    def along_interval(self, context: Context) -> MaxOracle:
        points = round((41 + 5 * self.survey.length) * context.effort)
        return Zoomed(5 * points) if self.payoff.loss.jumps else GridSearch(points)

    def table(self, masses: Floats, nodes: Floats, atoms: Floats) -> tuple[DenseTable, float]:
        """The table, and what its risks must be multiplied by."""
        log_mass, unit = self.weighted(masses, atoms)
        return self.payoff.loss.table(log_mass, self.payoff.targets(atoms, nodes)), unit

    def weighted(self, masses: Floats, atoms: Floats) -> tuple[Floats, float]:
        """Log masses times the weights, in a unit in which those are at most one."""
        weights = self.payoff.weights(atoms)
        unit = float(weights.max()) or 1
        with np.errstate(divide="ignore"):
            return np.log(masses * (weights / unit)[:, None]), unit

    def bayes_values(self, rule: Rule, masses: Floats, nodes: Floats, weights: Floats) -> Floats:
        """The mean of the Bayes rules of some priors on a rule's atoms, at some nodes."""
        table, _ = self.table(masses, nodes, rule.shared["atoms"])
        return self.values_of(table.actions(weights).mean)

    def bayes_rule(self, prior: Prior, tolerance: float, **more: Floats) -> Rule:
        """A Bayes rule that knows how fine its nodes were."""
        shared = {"atoms": prior.atoms, TOLERANCE: np.array([tolerance])} | more
        return ArrayRule("bayes", shared, {"weights": prior.weights[None]})

    def values_of(self, actions: Floats) -> Floats:
        """From a table's actions to a rule's values at the nodes."""
        return self.payoff.loss.outward(actions)

    def risk_on(self, space: Space, members: Floats, multipliers: Floats | None) -> Objective:
        """The payoff of drawing one of some rules, each given by its values on the nodes."""
        losses = self.mean_loss(space, members)
        return lambda atoms: self.payoff.net(atoms, losses(atoms), multipliers)

    def mean_loss(self, space: Space, members: Floats, share: Floats | float = 1) -> Objective:
        """`share` is how much of each node's loss to count."""
        payoff, counted = self.payoff, np.reshape(share, (-1, 1))
        parts = [] if payoff.uses_data else [payoff.loss.separated(values) for values in members]
        if parts and parts[0] is not None:
            features, weights = np.mean([p[0] for p in parts if p], axis=0) * counted, parts[0][1]
            return lambda atoms: (
                space.expect(atoms, features) * weights(payoff.targets(atoms, space.nodes))[:, 0]
            ).sum(1)

        def in_full(atoms: Floats) -> Floats:
            targets = payoff.targets(atoms, space.nodes)
            masses = space.masses(atoms) * counted.T if np.ndim(share) else space.masses(atoms)
            losses = (payoff.loss.each(values, targets) for values in members)
            return np.asarray(np.mean([np.vecdot(masses, each) for each in losses], axis=0))

        return lambda atoms: np.concatenate(
            list(map(in_full, space.blocks(atoms, 4 * space.size + space.nodes.size // 2)))
        )


class _ModelTabulation(Tabulation):
    """A model's tables, with its weights, offsets and limits on the prior."""

    def __init__(self, game: LikelihoodGame, tolerance: float) -> None:
        self._game, self._tolerance, self._space = game, tolerance, game.space(tolerance)

    def table(self, atoms: Floats) -> Table:
        return self.finite_problem(atoms).table

    def finite_problem(self, atoms: Floats) -> FiniteProblem:
        payoff = self._game.payoff
        table, unit = self._game.table(self._space.masses(atoms), self._space.nodes, atoms)
        terms = [Term(offsets=payoff.offsets(atoms))]
        return FiniteProblem(table, len(atoms), terms, payoff.constraints(atoms), unit)

    def bayes_rule(self, prior: Prior) -> Rule:
        return self._game.bayes_rule(prior, self._tolerance)

    def optimal_rule(self, prior: Prior, found: Equilibrium) -> Rule:
        return self._game.rule_of(prior, found, self._tolerance)

    def reply_risk(self, rule: Rule) -> Objective:
        return self._game.working_risk(rule)
