"""The game with unequal noise."""

import itertools
import math

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.domains import Ball
from oracular.games.game import Context, Game
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import Prior, Rule
from oracular.games.tables import Actions, MeanTable, Table
from oracular_plugins.gaussian import limits
from oracular_plugins.gaussian.ellipsoid import groups
from oracular_plugins.gaussian.ellipsoid import lower_bounds as floors
from oracular_plugins.gaussian.ellipsoid.budget import BudgetSearch, SumOfRisks, highest_sum
from oracular_plugins.gaussian.ellipsoid.linear import Level
from oracular_plugins.gaussian.ellipsoid.model import Model, Shrink
from oracular_plugins.gaussian.ellipsoid.reduced import ReducedGame, RoundGame, whitened_lengths

_NEARLY_EQUAL = 1.01
_BUDGET_CELLS = 4096


def game_of(model: Model) -> Game:
    """The game with the tightest bounds. A stored rule is read by the game that this picks."""
    ratio = model.radius / model.deviations[-1]
    in_range = limits.SMALLEST_RATIO <= ratio <= limits.largest_ratio(len(model.deviations))
    is_round = in_range and RoundGame.stretch(model) < _NEARLY_EQUAL
    return RoundGame(model) if is_round else GroupGame(model)


class GroupGame(ReducedGame):
    """The drivers find the minimax rule among those that shrink each group by its own length.

    Its risk is bounded over the whole ball. Their prior is least favourable for those rules only,
    so the lower bound comes from another, against which every rule may play.
    """

    tolerance = 0.15
    certificate_share = 0.97  # most of the gap lies between those two games
    most_atoms = 240
    resolution = 0.02
    prior_note = (
        "This prior is hardest only for rules that shrink each group of axes by a factor of its "
        "own. The lower bound holds for all rules, and comes from another prior."
    )

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._groups = groups.split(model.deviations / model.radius)
        self._places = _slices([len(group.extremes) for group in self._groups])
        self._columns = _slices([group.nodes for group in self._groups])
        self._level = Level(model)
        extremes = np.concatenate([group.extremes for group in self._groups]) * model.radius
        self.parameter_names = tuple(f"length at noise {each:.4g}" for each in extremes)
        self.domain = Ball(np.zeros(len(extremes)), model.radius, positive=True)
        self._floor: tuple[Context, Bound] | None = None

    def start(self, context: Context) -> Floats:
        """Each axis in turn takes more and more of the ball, and Pinsker's prior has the rest."""
        shares = np.concatenate(
            [np.full(len(g.extremes), g.total / len(g.extremes)) for g in self._groups]
        )
        shares /= shares.sum()
        atoms = [np.sqrt(shares), np.zeros(len(shares))]
        for group, place in zip(self._groups, self._places, strict=True):
            rest = shares.copy()
            rest[place] = 0
            count = 2 if group.nodes == 1 else 3 + math.ceil(1 / group.extremes[-1])
            for axis, length in itertools.product(range(place.start, place.stop), range(count)):
                taken = (length / (count - 1)) ** 2
                squares = rest * min((1 - taken) / max(rest.sum(), 1e-300), 1.5)
                squares[axis] = taken
                atoms.append(np.sqrt(squares))
        return self.domain.project(self.model.radius * np.unique(atoms, axis=0))

    def table(self, atoms: Floats) -> Table:
        radius = self.model.radius
        pairs = zip(self._groups, self._places, strict=True)
        logs, targets, residuals = zip(
            *(group.columns(atoms[:, place] / radius) for group, place in pairs), strict=True
        )
        residual = sum(residuals) * radius**2 + self._constant(radius)
        return MeanTable(np.hstack(logs), np.hstack(targets)[:, :, None], residual, scale=radius**2)

    def risk(self, actions: Actions) -> Objective:
        if actions.randomisation is not None:
            return super().risk(actions)
        pairs = zip(self._groups, self._columns, strict=True)
        terms = [group.risk(actions.mean[columns, 0]) for group, columns in pairs]
        return SumOfRisks(terms, self._places, self.model.radius, self._constant(self.model.radius))

    def max_oracle(self, context: Context) -> MaxOracle:
        return BudgetSearch()

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        if self._floor is None or self._floor[0] is not context:
            ceiling = self.pinsker.worst_case(self.model.radius)
            self._floor = (context, floors.lower_bound(self.model, ceiling, context))
        return self._floor[1]

    def ceiling(self, rule: Rule, radius: float, context: Context) -> Bound:
        unit = self.model.radius
        edges = np.linspace(0, (radius / unit) ** 2, _BUDGET_CELLS * context.effort + 1)
        pairs = zip(self._groups, self._replies(rule), strict=True)
        # Each group's share of ‖θ‖² lies in some cell, and those cells' lower edges fit the ball.
        tops = [group.ceilings(replies, edges, context.effort) for group, replies in pairs]
        value = highest_sum([np.append(each, each[-1]) for each in tops]) * unit**2
        error = value * len(tops) / len(edges)
        return Bound(value + self._constant(radius), Method.QUADRATURE, error, Maximum.BOUNDED)

    def along_ray(self, rule: Rule, distances: Floats) -> tuple[Floats, Floats, str]:
        model, atoms = self.model, rule.shared["atoms"]
        risk = self.risk(self.table(atoms).actions(rule.members["weights"], rule.randomised))
        # A part of an atom lies along the first or the last axis of its group.
        ends = [[g.axes.start, g.axes.stop - 1][: len(g.extremes)] for g in self._groups]
        on_axes = np.eye(len(model.deviations))[np.concatenate(ends)]

        def risks(parts: Floats) -> Floats:
            level = self._level.risks(parts @ on_axes) - self._level.worst_case(model.radius)
            return np.asarray(risk(parts) + level)

        rays = np.concatenate([atoms[atoms.any(axis=1)], np.eye(self.domain.dim)])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        ray = rays[risks(model.radius * rays).argmax()]
        note = "θ moves straight out from the centre, to the riskiest point found on the boundary."
        return ray @ on_axes, risks(distances[:, None] * ray), note

    def shrink(self, rule: Rule, rng: np.random.Generator) -> Shrink:
        pairs = zip(self._groups, self._replies(rule), strict=True)
        factors = [(group.axes, group.factor(replies)) for group, replies in pairs]
        members = len(rule.members["weights"])

        def shrunk(rows: Floats) -> tuple[Floats, Floats]:
            chosen = rng.integers(members, size=len(rows)) if rule.randomised else None
            estimates = np.empty_like(rows)
            for axes, factor in factors:
                r = whitened_lengths(rows[:, axes], self.model.deviations[axes])
                estimates[:, axes] = rows[:, axes] * factor(r, chosen)[:, None]
            return estimates, rows @ self._level.weights

        return shrunk

    def _constant(self, radius: float) -> float:
        return self.model.constant + self._level.worst_case(radius)

    def _replies(self, rule: Rule) -> list[groups.Replies]:
        atoms, weights = rule.shared["atoms"] / self.model.radius, rule.members["weights"]
        return [groups.Replies(atoms[:, place], weights, rule.randomised) for place in self._places]


def _slices(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
