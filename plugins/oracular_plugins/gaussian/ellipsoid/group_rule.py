"""The rules that shrink each group of axes by its own factor, and the table of their game."""

import functools
import itertools
from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.context import Context
from oracular.games.oracles import Objective
from oracular.games.strategies import BayesRule
from oracular.games.tables import Actions, MeanTable, Table, Tabulation
from oracular_plugins.gaussian.ellipsoid.budget import SumOfRisks, highest_sum
from oracular_plugins.gaussian.ellipsoid.groups import Group, LinearGroup, NonlinearGroup
from oracular_plugins.gaussian.ellipsoid.linear import LevelRule
from oracular_plugins.gaussian.ellipsoid.model import AxisModel, Shrink
from oracular_plugins.gaussian.ellipsoid.rule import AnyModel, AxisRule, whitened_lengths

_BUDGET_CELLS = 4096


class GroupTable(Tabulation):
    """The groups' tables side by side. Atoms and risks are in the user's units.

    The error in tilt·θ is counted at its worst, whatever the atom.

    Args:
        model: The law of the data.
        radius: The radius of the ball.
        sizes: The sizes of the nonlinear groups. Any remaining axes make one linear group.

    Attributes:
        groups: The groups, the noisiest first.
        places: The columns of an atom that belong to each.
        level: The rule for tilt·θ.
    """

    def __init__(self, model: AxisModel, radius: float, sizes: tuple[int, ...]) -> None:
        deviations, self._radius = model.deviations / radius, radius
        self.groups: list[Group] = [NonlinearGroup(axes, deviations) for axes in _slices(sizes)]
        if sum(sizes) < len(deviations):
            self.groups.append(LinearGroup(slice(sum(sizes), len(deviations)), deviations))
        self.places = _slices(len(group.extremes) for group in self.groups)
        self.level = LevelRule(model, radius)

    def table(self, atoms: Floats) -> Table:
        radius, pairs = self._radius, zip(self.groups, self.places, strict=True)
        logs, targets, residuals = zip(
            *(group.columns(atoms[:, place] / radius) for group, place in pairs), strict=True
        )
        residual = sum(residuals) * radius**2 + self.level.worst_case(radius)
        return MeanTable(np.hstack(logs), np.hstack(targets)[:, :, None], residual, scale=radius**2)

    def risk(self, actions: Actions) -> Objective:
        if actions.randomisation is not None:
            return super().risk(actions)
        pairs = zip(self.groups, _slices(group.nodes for group in self.groups), strict=True)
        terms = [group.risk(actions.mean[columns, 0]) for group, columns in pairs]
        return SumOfRisks(terms, self.places, self._radius, self.level.worst_case(self._radius))


@attrs.frozen(eq=False, slots=False)
class GroupRule(AxisRule):
    """Among the rules that shrink each group by its own factor, the best reply to some priors.

    Attributes:
        radius: The radius of the ball that it was made for, in the user's units.
        sizes: The sizes of the nonlinear groups. Any remaining axes make one linear group.
        reply: The priors. An atom has the lengths of θ along the first and the last axis of each
            nonlinear group (one length if they are the same axis), and then in the linear group.
    """

    family = "gaussian-groups"

    model: AnyModel
    radius: float
    sizes: tuple[int, ...]
    reply: BayesRule

    @property
    def nonlinear_axes(self) -> int:
        return len(self.model.deviations) if self.reply.randomised else sum(self.sizes)

    def shrink(self, rng: np.random.Generator) -> Shrink:
        factors = [(group.axes, group.factor(reply)) for group, reply in self._by_group()]
        members = len(self.reply.weights)

        def shrunk(rows: Floats) -> tuple[Floats, Floats]:
            chosen = rng.integers(members, size=len(rows)) if self.reply.randomised else None
            estimates = np.empty_like(rows)
            for axes, factor in factors:
                r = whitened_lengths(rows[:, axes], self.model.deviations[axes])
                estimates[:, axes] = rows[:, axes] * factor(r, chosen)[:, None]
            return estimates, rows @ self._table.level.weights

        return shrunk

    def worst_case(self, radius: float, context: Context) -> Bound:
        edges = np.linspace(0, (radius / self.radius) ** 2, _BUDGET_CELLS * context.effort + 1)
        # Each group's share of ‖θ‖² lies in some cell, and those cells' lower edges fit the ball.
        tops = [group.ceilings(reply, edges, context.effort) for group, reply in self._by_group()]
        value = highest_sum([np.append(each, each[-1]) for each in tops]) * self.radius**2
        level, error = self._table.level.worst_case(radius), value * len(tops) / len(edges)
        return Bound(value + level, Method.QUADRATURE, error, Maximum.BOUNDED)

    def along_ray(self, distances: Floats) -> tuple[Floats, Floats, str]:
        table, atoms = self._table, self.reply.atoms
        ends = [[g.axes.start, g.axes.stop - 1][: len(g.extremes)] for g in table.groups]
        on_axes = np.eye(len(self.model.deviations))[np.concatenate(ends)]
        risk = table.reply_risk(self.reply)

        def risks(parts: Floats) -> Floats:
            level = table.level.risks(parts @ on_axes) - table.level.worst_case(self.radius)
            return np.asarray(risk(parts) + level)

        rays = np.concatenate([atoms[atoms.any(axis=1)], np.eye(atoms.shape[1])])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        ray = rays[risks(self.radius * rays).argmax()]
        note = "θ moves straight out from the centre, to the riskiest point found on the boundary."
        return ray @ on_axes, risks(distances[:, None] * ray), note

    @functools.cached_property
    def _table(self) -> GroupTable:
        return GroupTable(self.model, self.radius, self.sizes)

    def _by_group(self) -> Iterator[tuple[Group, BayesRule]]:
        for group, place in zip(self._table.groups, self._table.places, strict=True):
            yield group, attrs.evolve(self.reply, atoms=self.reply.atoms[:, place] / self.radius)


def _slices(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
