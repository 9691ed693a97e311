"""The part of a parameter set that meets a model's constraints, and the projection onto it.

Searches reach the vertices and slide along the edges of a set only if `project` gives the nearest
point. So each constraint is linearised, and a point is moved to the nearest one in the polyhedron
that results. A half-space is a row (normal, offset), and holds the points u of the unit cube with
normal · u + offset ≥ 0.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
import scipy.optimize

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.domains import Ball, Domain, Simplex
from oracular.games.oracles import Objective
from oracular.models.statement.branches import Formula, branches_of, on_symbols
from oracular.models.statement.functions import NumericFunction
from oracular.models.statement.lattice import MixedBox

_SAMPLED = 20_000
_ANCHORS = 128
_RAYS = 160
_MOST_FACES = 100
_MOST_BRANCHES, _MOST_ALTERNATIVES = 256, 8
_NEWTON_STEPS = 12
_DIFFERENCE = 1e-7


class ConstrainedSet(Domain):
    """The part of the set `whole` in which no constraint is negative.

    The constraints are called only at points of `whole`. They need not be smooth or convex.
    """

    def __init__(self, whole: Domain, constraints: Sequence[NumericFunction]) -> None:
        super().__init__(whole.low, whole.high)
        self.whole, self._constraints = whole, constraints
        rng, eye = np.random.default_rng(0), np.eye(self.dim)
        points = whole.sample(_SAMPLED, rng)
        self._middle = points.mean(axis=0)
        self._faces = np.column_stack([np.vstack([eye, -eye]), np.repeat([0.0, 1], self.dim)])
        # This call checks that each constraint may be given many points at once. Later calls are
        # mostly on the boundary, where rounding alone would make such a check fail.
        margins = [each(points) for each in constraints]
        self._widths = [each.shape[1] for each in margins]
        self._has_slope = (abs(np.hstack(margins)) != 1).any(axis=0)  # or it is true or false
        allowed = (np.hstack(margins) >= 0).all(axis=1)
        self._inside = points[allowed]
        if len(self._inside) < _ANCHORS:
            self._inside = np.concatenate([self._inside, self._in_a_thin_set(points[:512], rng)])
        if not len(self._inside):
            raise InputError(
                "the constraints leave no room: each must be ≥ 0 on a part of the bounds"
            )
        self._anchors = self._inside[:_ANCHORS]
        # Between whole numbers there is no boundary to find.
        self._is_lattice = isinstance(whole, MixedBox)
        outside = points[~allowed][: 0 if self._is_lattice else 1000]
        # The points that known faces leave outside show where the smaller faces are.
        while len(outside) and len(self._faces) < 2 * self.dim + _MOST_FACES:
            if not len(faces := self._flat_faces(outside, rng)):
                break
            self._faces = np.vstack([self._faces, faces])
            outside, allowed = self._newton(outside, outside)
            outside = outside[~allowed]

    def project(self, points: Floats) -> Floats:
        """The nearest point in the unit cube's metric, to first order where the boundary curves.

        Where linearising fails, as on a curved boundary that is stated as true or false, the point
        is moved straight towards the nearest of some points inside.
        """
        found = self.whole.project(points)
        outside = ~self._meets_constraints(found)
        if outside.any():
            moved, allowed = self._newton(points[outside], found[outside])
            if not allowed.all():
                unit, anchors = self.to_unit(moved[~allowed]), self.to_unit(self._anchors)
                nearest = ((anchors**2).sum(axis=1) - 2 * unit @ anchors.T).argmin(axis=1)
                moved[~allowed] = self._crossings(self._anchors[nearest], moved[~allowed], 40)
            found[outside] = moved
        return found

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        edge = self.project(self.whole.sample(count - count // 2, rng))
        return np.concatenate([edge, rng.choice(self._inside, count // 2)])

    @functools.cached_property
    def sure_faces(self) -> Floats:
        """The half-spaces that hold the set, as checked again on the boundary of `whole`."""
        unit = np.random.default_rng(1).uniform(-0.25, 1.25, (4000, self.dim))
        points = self.whole.project(self.low + self.width * unit)
        inside = self.to_unit(points[self._meets_constraints(points)])
        holds = (inside @ self._faces[:, :-1].T + self._faces[:, -1] > -1e-10).all(axis=0)
        return np.asarray(self._faces[holds])

    def smooth_margins(self, points: Floats) -> Floats:
        """Return (points, count) numbers that are all ≥ 0 in the set, and perhaps elsewhere too.

        They are the flat faces, and each constraint that can be had as numbers for many points at
        once. The points may lie outside `whole`, and a constraint that fails there counts as met.
        """
        faces = self.sure_faces[2 * self.dim :]
        flat = self.to_unit(points) @ faces[:, :-1].T + faces[:, -1] + 1e-12
        others = (each[0](points) for each in self._as_numbers if len(each) == 1)
        return np.hstack([flat, *others, np.ones((len(points), 1))])

    def alternatives(self) -> list[list[Objective]]:
        """Return the ways to meet the constraints that leave a choice, as `a or b` does.

        At each point of the set, all the functions of some list give margins that are ≥ 0.
        """
        choices = [each for each in self._as_numbers if len(each) > 1]
        while math.prod(map(len, choices)) > _MOST_ALTERNATIVES:
            choices.remove(max(choices, key=len))
        return list(map(list, itertools.product(*choices)))

    @functools.cached_property
    def _as_numbers(self) -> list[list[Objective]]:
        """For each constraint, functions of which one has all its columns ≥ 0 where it is met."""

        def stated(constraint: NumericFunction, has_slope: Bools, points: Floats) -> Floats:
            try:
                return constraint.unchecked(points, len(has_slope))[:, has_slope]
            except InputError:
                return np.ones((len(points), has_slope.sum()))

        found: list[list[Objective]] = []
        slopes = np.split(self._has_slope, np.cumsum(self._widths)[:-1])
        for each, has_slope in zip(self._constraints, slopes, strict=True):
            if each.broadcasts and has_slope.any():
                found.append([functools.partial(stated, each, has_slope)])
            if not (each.broadcasts and has_slope.all()):
                found.append(self._traced(each))
        return found

    def _traced(self, constraint: NumericFunction) -> list[Objective]:
        """Return the differences that it compares, on each branch on which it can be met."""
        branches = branches_of(lambda at: [on_symbols(constraint, at)], self.dim, _MOST_BRANCHES)
        ways: list[Objective] = [
            Formula(each.margins.steps, [*each.margins.outputs, *each.formulas[0].outputs])
            for each in branches or []
            if min(each.formulas[0].constants, default=0) >= 0
        ]
        # On symbols, a function could take another course than it does on numbers.
        breaks = [(each(self._inside) < -1e-12).any(axis=1) for each in ways]
        return [] if np.all(breaks, axis=0).any() else ways

    def _margins(self, points: Floats) -> Floats:
        pairs = zip(self._constraints, self._widths, strict=True)
        return np.hstack([each.unchecked(points, width) for each, width in pairs])

    def allows(self, points: Floats) -> Bools:
        inside = self.whole.allows(points)
        if inside.any():
            inside[inside] = self._meets_constraints(points[inside])
        return inside

    def _meets_constraints(self, points: Floats) -> Bools:
        """The points must be in `whole`."""
        return np.asarray((self._margins(points) >= 0).all(axis=1))

    def _newton(self, points: Floats, nearby: Floats) -> tuple[Floats, Bools]:
        """Projects repeatedly onto the linearised set. Returns the points, and which are inside.

        `nearby` are points of `whole` at which to linearise first.
        """
        points, nearby = points.copy(), nearby.copy()
        allowed, live = np.zeros(len(points), bool), np.arange(len(points))
        curves = self._has_slope.any() or isinstance(self.whole, Ball)
        for step in range(_NEWTON_STEPS):
            unit = self.to_unit(points[live])
            faces = np.broadcast_to(self._faces, (len(live), *self._faces.shape))
            # The known faces are exact and cost nothing, so they are tried alone first.
            if curves and (step or len(self._faces) == 2 * self.dim):
                faces = np.hstack([faces, self._tangents(nearby[live])])
            if isinstance(self.whole, Simplex):
                unit += (1 - unit.sum(axis=1, keepdims=True)) / self.dim
            slacks = np.einsum("nkd,nd->nk", faces[:, :, :-1], unit) + faces[:, :, -1]
            # A margin that grows outweighs the rounding, and the error in the normals.
            slacks[:, 2 * self.dim :] -= min(1e-15 * 100**step, 1e-11)
            moves = _shortest_moves(self._along_whole(faces[:, :, :-1]), slacks)
            points[live] = nearby[live] = self.whole.project(self.low + self.width * (unit + moves))
            allowed[live] = self._meets_constraints(points[live])
            live = live[~allowed[live] & ((abs(moves).max(axis=1) > 1e-14) | (step == 0))]
            if not len(live):
                break
        return points, allowed

    def _along_whole(self, normals: Floats) -> Floats:
        """On a simplex, only moves that keep the sum count."""
        is_flat = isinstance(self.whole, Simplex)
        return np.asarray(normals - is_flat * normals.mean(axis=-1, keepdims=True))

    def _tangents(self, points: Floats) -> Floats:
        """(points, constraints, dim + 1) half-spaces. A constraint with no slope gives none."""
        inner = points + 10 * _DIFFERENCE * (self._middle - points)
        shifts = np.vstack([np.zeros(self.dim), np.diag(_DIFFERENCE * self.width)])
        probes = self.whole.project((inner[:, None] + shifts).reshape(-1, self.dim))
        margins, probed = np.split(self._margins(np.vstack([points, probes])), [len(points)])
        probed = probed.reshape(len(points), self.dim + 1, -1)
        slopes = (probed[:, 1:] - probed[:, :1]).mT[:, self._has_slope] / _DIFFERENCE
        margins = margins[:, self._has_slope]
        unit = self.to_unit(points)
        if isinstance(self.whole, Ball):
            slopes = np.hstack([slopes, (self.whole.center - points)[:, None] * self.width * 2])
            room = self.whole.radius**2 - ((points - self.whole.center) ** 2).sum(axis=1)
            margins = np.column_stack([margins, room])
        lengths = np.linalg.norm(slopes, axis=2, keepdims=True)
        rows = np.dstack([slopes, margins - np.einsum("nkd,nd->nk", slopes, unit)])
        everything = np.eye(self.dim + 1)[-1]
        return np.asarray(np.where(lengths > 0, rows / np.maximum(lengths, 1e-300), everything))

    def _crossings(self, inside: Floats, outside: Floats, halvings: int) -> Floats:
        """The last allowed point on each segment, by bisection."""
        for _ in range(halvings):
            middle = (inside + outside) / 2
            middle = self.whole.project(middle) if self._is_lattice else middle
            allowed = self._meets_constraints(middle)[:, None]
            inside, outside = np.where(allowed, middle, inside), np.where(allowed, outside, middle)
        return inside

    def _in_a_thin_set(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Points inside a set that a sample all but misses: mixtures of projected ones."""
        found, allowed = self._newton(points, points)
        if not allowed.any():
            return found[allowed]
        shares = rng.dirichlet(np.ones(3), len(points))[:, :, None]
        mixed = self.whole.project((shares * rng.choice(found[allowed], shares.shape[:2])).sum(1))
        return np.concatenate([mixed[self._meets_constraints(mixed)], found[allowed][:8]])

    def _flat_faces(self, outside: Floats, rng: np.random.Generator) -> Floats:
        """The half-spaces that bound the whole set and share a flat face with it.

        They are found from where narrow bundles of rays leave the set, and not from slopes. That
        serves constraints that are true or false, and those with a kink, such as 0.1 − |p − q|.
        """
        bundle = self.dim + 2
        count = min(_RAYS, 8 * _RAYS // bundle)
        starts, ends = (
            0.99 * rng.choice(pool, (count, 1)) + 0.01 * rng.choice(pool, (count, bundle))
            for pool in (self._inside, outside)
        )
        starts, ends = (self.whole.project(each.reshape(-1, self.dim)) for each in (starts, ends))
        crosses = self._meets_constraints(starts) & ~self._meets_constraints(ends)
        crosses = np.asarray(crosses.reshape(count, bundle).all(axis=1))
        hits = self.to_unit(self._crossings(starts, ends, 52)).reshape(count, bundle, -1)[crosses]
        inside, faces = self.to_unit(self._inside), []
        while len(hits):
            face, rest = self._plane(hits[0], inside), hits[1:]
            if abs(hits[0] @ face[:-1] + face[-1]).max() < 1e-13:
                shared = abs(hits @ face[:-1] + face[-1]).max(axis=1) < 1e-9
                face = self._plane(hits[shared].reshape(-1, self.dim), inside)
                rest = hits[~shared]
                is_new = abs(self._faces - face).max(axis=1).min() > 1e-6
                if is_new and (inside @ face[:-1] + face[-1]).min() > -1e-10:
                    faces.append(face)
            hits = rest
        return np.array(faces).reshape(-1, self.dim + 1)

    def _plane(self, points: Floats, inside: Floats) -> Floats:
        """The half-space whose boundary best fits some points, on the side of most of `inside`."""
        centre = points.mean(axis=0)
        # A normal within a simplex is at right angles to (1, …, 1) too.
        across = np.ones((int(isinstance(self.whole, Simplex)), self.dim))
        normal = np.linalg.svd(np.vstack([points - centre, across]), full_matrices=False)[2][-1]
        normal *= 1 if ((inside[:_ANCHORS] - centre) @ normal).mean() >= 0 else -1
        return np.append(normal, -normal @ centre)


def _shortest_moves(normals: Floats, slacks: Floats) -> Floats:
    """For each row, the shortest z with normals @ z + slacks ≥ 0, or zero if there is none.

    `normals` is (rows, half-spaces, dim), and `slacks` is (rows, half-spaces). Where one
    half-space does not settle it, this is Lawson and Hanson's least distance programming.
    """
    rows, worst = np.arange(len(slacks)), slacks.argmin(axis=1)
    depths, normal = np.maximum(-slacks[rows, worst], 0), normals[rows, worst]
    moves = normal * (depths / np.maximum((normal**2).sum(axis=1), 1e-30))[:, None]
    left = np.einsum("nkd,nd->nk", normals, moves) + slacks
    goal = np.eye(normals.shape[2] + 1)[-1]
    for row in np.flatnonzero(left.min(axis=1) < -1e-9 * depths):
        system = np.vstack([normals[row].T, (-slacks[row] / depths[row]).clip(-1e6)])
        weights = scipy.optimize.nnls(system, goal, maxiter=50 * system.shape[1])[0]
        residual = system @ weights - goal
        moves[row] = -depths[row] * residual[:-1] / residual[-1] if residual[-1] < -1e-12 else 0
    return np.asarray(moves)
