"""Models with a likelihood: their tables, and the game on fixed atoms."""

import functools
import math
from abc import abstractmethod

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.combinators import Refined
from oracular.games.domains import Box
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch
from oracular.games.multistart import MultiStart
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import ArrayRule, Prior, Rule
from oracular.games.tables import DenseTable, Equilibrium, FiniteProblem, Table, Tabulation, Term
from oracular.models import searches
from oracular.models.game import ModelGame
from oracular.models.log_scale import LogScale
from oracular.models.model import Model
from oracular.models.payoff import Payoff
from oracular.models.placing import MOST_ENTRIES
from oracular.models.sets import is_small_simplex, simplex_lattice
from oracular.models.spaces import Space
from oracular.models.survey import Survey, law_is_steep, spread_over

TOLERANCE = "tolerance"


class LikelihoodGame(ModelGame):
    perturbs_linearly = False
    most_tidied = 100
    most_atoms = 2000
    climbing = (48, 25)  # climbers and steps, where there are too many parameters for a grid
    refining = (8, 60)  # the peaks that the final search refines, and the steps from each
    final_efforts = (2, 3)  # how much harder that search is, with a grid and without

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

    @functools.cached_property
    def log_scale(self) -> LogScale:
        return LogScale.deepest(self.domain) if law_is_steep(self.survey) else super().log_scale

    def max_oracle(self, context: Context) -> MaxOracle:
        found = self.covering_searches(context)
        if self.log_scale.is_steep:
            found.append(searches.on_log_scale(self._near_the_bounds(context), self.log_scale))
        if len(found) == 1:
            return found[0]
        return Refined(found, peaks=0, apart=1e-9 if self.domain.dim == 1 else self._apart)

    def final_search(self, context: Context) -> MaxOracle:
        """The search behind an upper bound: harder than a driver's, and then refined."""
        peaks, steps = self.refining
        effort = self.final_efforts[self.domain.dim > 2]
        harder = attrs.evolve(context, effort=effort * context.effort)
        found, peaks = self.covering_searches(harder), peaks * context.effort
        if self.log_scale.is_steep:
            ends = Refined([self._near_the_bounds(harder)], peaks, 0.01, steps, 1e-3)
            found.append(searches.on_log_scale(ends, self.log_scale))
        if context.second_search is not None:
            found += searches.on_both_scales(context.second_search, self.domain)
        dim = self.domain.dim
        is_grid = (dim == 2 and isinstance(self.domain, Box)) or is_small_simplex(self.domain)
        if dim == 1 or (is_grid and len(found) == 1):
            return Refined(found, peaks=0)  # a grid has refined its own peaks
        return Refined(found, peaks, self.resolution / 2, steps, self._apart)

    @property
    def _apart(self) -> float:
        """Peaks of different searches that are closer than this count as one."""
        return float(self.log_scale.depths.min().clip(1e-7, 1e-4))

    def _near_the_bounds(self, context: Context) -> MaxOracle:
        """A search of the unit cube, to be run on the logarithmic scale."""
        if self.domain.dim <= 2:
            decades = -np.log10(self.log_scale.depths.prod(axis=0).min())
            return GridSearch(min(round((9 + 2.5 * decades) * context.effort), 100))
        climbers, steps = self.climbing[0] * context.effort, self.climbing[1]
        return MultiStart(32 * climbers, steps, 1e-3, climbers, searches.with_faces)

    def covering_searches(self, context: Context) -> list[MaxOracle]:
        """Searches that together cover the parameter set, on its ordinary scale."""
        length, dim, abrupt = self.survey.length, self.domain.dim, self.survey.abrupt
        if is_small_simplex(self.domain):
            points = 41 + 5 * length if dim == 2 else min(17 + 2.5 * length, 100)
            return [searches.simplex_grid(round(points * context.effort), dim)]
        if dim == 1:
            search = self.along_interval(context)
            return [search, searches.at_places(abrupt[0], self.domain)] if abrupt else [search]
        climbers, steps = self.climbing[0] * context.effort, self.climbing[1]
        starts = 16 * climbers
        climbs = MultiStart(starts, steps, 1e-3, climbers, searches.all_over)
        if dim > 2:
            return [climbs]
        grid = GridSearch(round(min(17 + 2.5 * length, 100) * context.effort))
        if isinstance(self.domain, Box):
            return [grid, searches.at_steps(grid, abrupt)] if abrupt else [grid]
        # A grid's own refinement would not follow a slanted or curved edge.
        grid = attrs.evolve(grid, refinements=3)
        return [Refined([grid, climbs], self.refining[0], self.resolution / 2, 12, 1e-3)]

    def along_interval(self, context: Context) -> MaxOracle:
        points = round((41 + 5 * self.survey.length) * context.effort)
        if self.payoff.loss.jumps:
            return Refined([GridSearch(5 * points)], reach=1 / (5 * points))
        return GridSearch(points)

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
