"""Lattices of parameter values, from which the points with a given target are found."""

import functools
from collections.abc import Sequence

import numpy as np

from oracular.arrays import Bools, Floats, Ints, cartesian_product
from oracular.errors import InputError
from oracular.inference.climbing import climb, level_crossings
from oracular.inference.likelihood import RIGHT_ANGLE, Likelihood

_MOST_POINTS = 120_000
_SPACING = 0.5  # between nodes, in standard errors
_OFFSETS = np.geomspace(1e-10, RIGHT_ANGLE, 72)


class Lattice:
    """A product of nodes along each angle, with the edges between neighbours.

    Where the target crosses a value on those edges is a sample of the parameters with that target.
    It is as dense as the lattice, it reaches the bounds, and it needs no monotone target.

    Attributes:
        nodes: The angles along each axis.
        points: The (points, dim) angles that meet the constraints.
        targets: The target at each.
        extremes: The (2, dim) angles at which the target is least and greatest in the whole set.
        reach: The target at those two points.
        has_corners: Whether the parameters with one target may end at a constraint, or turn a
            corner, as they do for the larger of two parameters.
    """

    def __init__(self, model: Likelihood, nodes: Sequence[Floats]) -> None:
        self.model, self.nodes, self.has_corners = model, nodes, model.is_constrained
        everywhere = cartesian_product(nodes)
        targets = model.target(everywhere)
        allowed = model.allows(everywhere) & np.isfinite(targets)
        self.points, self.targets = everywhere[allowed], targets[allowed]
        if not allowed.any() or self.targets.min() == self.targets.max():
            raise InputError("the target must be finite, and vary, on most of the parameter set")
        self._nodes_allowed = len(self.points)
        index = np.arange(len(everywhere)).reshape([len(each) for each in nodes])
        lines = [np.moveaxis(index, axis, 0) for axis in range(model.dim)]
        edges = np.hstack([np.reshape([each[:-1], each[1:]], (2, -1)) for each in lines])
        self._corners, self._values = everywhere, targets
        self._edges = edges[:, np.isfinite(targets[edges]).all(axis=0)]
        for each in lines:
            self._split_turns(each)
        self._join_extremes()
        self._least, self._most = np.sort(self._values[self._edges], axis=0)

    def with_target(self, level: float) -> Floats:
        """Return (points, dim) angles, spread over all those at which the target is `level`."""
        axis = self.model.target_axis
        if axis is not None and not self.model.is_constrained:
            nodes = [*self.nodes]
            nodes[axis] = np.array([self.model.target_angle(level)])
            return cartesian_product(nodes)
        edges = self._edges[:, (self._least <= level) & (level <= self._most)]
        found = level_crossings(self.model, level, self._corners[edges], self._values[edges])
        found = found[self.model.allows(found)]
        return found[np.unique(found.round(10), axis=0, return_index=True)[1]]

    def spacing(self, points: Floats) -> Floats:
        """Return the distance between nodes along each axis, near each of some points."""
        steps = [
            np.interp(x, (each[1:] + each[:-1]) / 2, np.diff(each))
            for x, each in zip(points.T, self.nodes, strict=True)
        ]
        return np.column_stack(steps)

    def positions(self, points: Floats) -> Floats:
        """Return some points in units of the spacing."""
        pairs = zip(points.T, self.nodes, strict=True)
        return np.column_stack([np.interp(x, each, np.arange(len(each))) for x, each in pairs])

    @functools.cached_property
    def limits(self) -> tuple[float, float]:
        """The least and greatest values of the target, which may be infinite."""
        typical = np.median(abs(self.targets)) + 1
        stated = np.array([self.model.stated_target(each) for each in self.extremes])
        outwards = np.array([-1, 1])
        is_further = outwards * (stated - self.reach) >= -1e-9 * typical
        ends = np.where(is_further, stated, self.reach)
        # An extreme that was searched for may have been missed by a little.
        slack = self._is_searched * 1e-6 * np.median(abs(self.targets))
        ends = np.where(abs(ends) < slack, 0, ends + outwards * slack)
        low, high = np.where(outwards * ends > 1e9 * typical, outwards * np.inf, ends).tolist()
        return low, high

    @functools.cached_property
    def inner_reach(self) -> Floats:
        """`reach`, moved inwards by a small part of a standard error."""
        gaps = self.points - self.extremes[:, None]
        steps = self.spacing(self.extremes)[:, None]
        inwards = (np.array([[1], [-1]]) * (self.targets - self.reach[:, None]) > 0) & (
            gaps != 0
        ).all(2)
        nearest = np.where(inwards, abs(gaps / steps).sum(axis=2), np.inf).argmin(axis=1)
        direction = gaps[[0, 1], nearest]
        share = 0.005 / np.maximum(abs(direction / steps[:, 0]).max(axis=1), 1)
        inner = self.model.target(self.extremes + share[:, None] * direction).copy()
        # A ratio jumps at 0 / 0, so that small step may have passed the targets of other points.
        interior = self.targets[((self.points > 0) & (self.points < RIGHT_ANGLE)).all(axis=1)]
        for side, end in enumerate(self.reach):
            with np.errstate(all="ignore"):
                shares = (interior - end) / (inner[side] - end)
            if len(passed := shares[(shares > 1e-9) & (shares < 1)]):
                inner[side] = end + 0.005 * passed.min() * (inner[side] - end)
        # A ratio's range ends where its null sets shrink to a corner. Stay clear of that.
        first, middle, last = np.quantile(self.targets, [0.25, 0.5, 0.75])
        spread, (low, high) = abs(middle) + last - first, self.reach
        low = max(low + 1e-10 * min(middle - low, spread, 1), middle - 1e6 * spread)
        high = min(high - 1e-10 * min(high - middle, spread, 1), middle + 1e6 * spread)
        return np.asarray(np.clip(inner, [low, middle], [middle, high]))

    def _add(self, points: Floats, targets: Floats, neighbours: Ints) -> None:
        """Add points, each with edges to the corners in its row of `neighbours`."""
        new = len(self._corners) + np.arange(len(points))[:, None]
        edges = np.reshape(np.broadcast_arrays(new, neighbours), (2, -1))
        self._edges = np.hstack([self._edges, edges])
        self._corners = np.vstack([self._corners, points])
        self._values = np.append(self._values, targets)

    def _split_turns(self, lines: Ints) -> None:
        """Add the points at which the target turns back along some (nodes, ...) lines of corners.

        Values near a ridge, or near the pole of a ratio, are otherwise crossed by no edge.
        """
        triples = np.reshape([lines[:-2], lines[1:-1], lines[2:]], (3, -1))
        values = self._values[triples]
        with np.errstate(invalid="ignore"):
            steps = np.diff(values, axis=0)
            signs = np.sign(steps) * (abs(steps) > 1e-12 * abs(values[1]))
        self.has_corners |= bool(((steps[0] == 0) != (steps[1] == 0)).mean() > 0.2 / len(lines))
        turns = (signs[0] != 0) & (signs[0] != signs[1]) & np.isfinite(values).all(axis=0)
        if not turns.any():
            return
        triples, sign = triples[:, turns], signs[0, turns]
        found, rows = self._corners[triples[1]], np.arange(len(sign))
        reach = abs(self._corners[triples[::2]] - found).max(axis=0)
        for _ in range(18):
            trial = np.clip(found + np.linspace(-1, 1, 9)[:, None, None] * reach, 0, RIGHT_ANGLE)
            heights = sign * self.model.target(trial.reshape(-1, self.model.dim)).reshape(9, -1)
            best = np.where(np.isfinite(heights), heights, -np.inf).argmax(axis=0)
            found, targets, reach = trial[best, rows], sign * heights[best, rows], reach / 4
        self._add(found, targets, triples.T)
        allowed = self.model.allows(found)
        self.points = np.vstack([self.points, found[allowed]])
        self.targets = np.append(self.targets, targets[allowed])

    def _join_extremes(self) -> None:
        """The extremes may lie between nodes, or on a constraint, where no edge would reach."""
        model, signs = self.model, np.array([-1, 1])
        best = [self.targets.argmin(), self.targets.argmax()]
        starts, self.reach = self.points[best], self.targets[best]
        bounds = np.array([[each[0], each[-1]] for each in self.nodes]).T
        # If the best node is on the lattice's boundary, try that of the whole set beyond it.
        far = np.where(starts == bounds[0], 0, np.where(starts == bounds[1], RIGHT_ANGLE, starts))
        further = model.allows(far) & (signs * model.target(far) > signs * self.reach)
        starts = np.where(further[:, None], far, starts)
        found, _ = climb(
            model,
            lambda points, rows: signs[rows] * np.arcsinh(model.target(points)),
            starts,
            self.spacing(starts),
            precision=1e-7 if model.is_constrained else 1e-4,
        )
        candidates = np.array([starts, found])
        targets = model.target(candidates.reshape(4, -1)).reshape(2, 2)
        moved = (
            model.allows(found)
            & np.isfinite(targets[1])
            & (
                signs * (targets[1] - targets[0])
                > 1e-13 * abs(targets[0]) + 1e-15 * np.median(abs(self.targets))
            )
        )
        self.extremes, self.reach = candidates[1 * moved, [0, 1]], targets[1 * moved, [0, 1]]
        self._is_searched = moved | (np.array(best) >= self._nodes_allowed)
        gaps = (self._corners - self.extremes[:, None]) / self.spacing(self.extremes)[:, None]
        usable = model.allows(self._corners) & np.isfinite(self._values)
        distances = np.where(usable, abs(gaps).sum(axis=2), np.inf)
        count = min(2**model.dim, usable.sum()) if model.dim > 1 else 1
        self._add(self.extremes, self.reach, np.argpartition(distances, count - 1)[:, :count])


def even_nodes(low: Floats, high: Floats) -> list[Floats]:
    """Return the nodes of a coarse lattice on a box of angles."""
    count = {1: 41, 2: 33, 3: 17, 4: 9, 5: 7}.get(len(low), 5)
    return list(np.linspace(low, high, count).T)


def resolved(
    model: Likelihood, nodes: Sequence[Floats], near: tuple[Floats, float] | None = None
) -> tuple[list[Floats], float]:
    """Return nodes about half a standard error apart, and how many points that would take.

    There are never fewer than were given, nor more than a lattice may hold. With `near`, an
    observation and a least log likelihood, only the parameters which reach that count.
    """
    nodes, least, wanted = list(nodes), len(nodes[0]), 0.0
    # Within a region chances vary slowly with the nuisance, and several nuisances are costly.
    spacing = _SPACING * (2 if near is not None and model.dim > 2 else 1)
    for _ in range(3):
        points, shape = cartesian_product(nodes), [len(each) for each in nodes]
        counted: Bools = model.allows(points)
        if not counted.any():
            break
        laws = model.at(points[counted])
        means, spreads = np.full((2, len(points), model.width), np.nan)
        means[counted], spreads[counted] = laws.moments()
        if near is not None:
            counted[counted] = laws.log_likelihood(near[0]) >= near[1]
        lengths = []
        for axis in range(model.dim):
            mean, spread, matters = (
                np.moveaxis(each.reshape(*shape, -1), axis, 0).reshape(
                    shape[axis], -1, each.shape[1]
                )
                for each in (means, np.sqrt(spreads.clip(0)), counted[:, None])
            )
            with np.errstate(all="ignore"):
                moves = 2 * np.diff(mean, axis=0) / (spread[1:] + spread[:-1] + 1e-6)
            moves = np.where(np.isfinite(moves) & (matters[1:] | matters[:-1]), moves, 0)
            lengths.append(np.linalg.norm(moves, axis=2).max(axis=1) / spacing)
        wanted = float(np.prod([each.sum() + 1 for each in lengths]))
        if (longest := max(each.max() for each in lengths)) <= 1.1:
            break
        # A tenth of the nodes are spread evenly, for what the means do not show.
        lengths = [
            each + max(each.sum() / 10, least - 1 - each.sum()) / len(each) for each in lengths
        ]
        thinning = min(
            (_MOST_POINTS / np.prod([each.sum() for each in lengths])) ** (1 / model.dim), 1
        )
        for axis, each in enumerate(lengths):
            places = np.append(0, np.cumsum(each))
            count = max(int(np.ceil(places[-1] * thinning - 1e-9)) + 1, 5)
            nodes[axis] = np.interp(np.linspace(0, places[-1], count), places, nodes[axis])
        if longest < 8 or thinning < 1:
            break
    return nodes, wanted


def fitted(model: Likelihood, observed: Floats, nodes: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Return the (peaks, dim) local maxima of one observation's likelihood, and its logarithms.

    The highest comes first. The searches start from the best points of a lattice.
    """
    points = allowed_points(model, nodes)
    logs = model.at(points).log_likelihood(observed)
    if np.isneginf(logs).all():
        shown = ", ".join(f"{x:g}" for x in observed[:8])
        hint = "" if model.is_discrete else " tried: if few values could, narrow the bounds"
        raise InputError(f"the model cannot give the data ({shown}) at any parameter value{hint}")
    steps = np.array([np.diff(each).mean() for each in nodes])
    starts = points[peaks_among(points / steps, logs, 6)]
    found, logs = climb(
        model,
        lambda angles, _: model.at(angles).log_likelihood(observed),
        starts,
        np.broadcast_to(steps / 4, starts.shape),
        precision=1e-4,
    )
    order = np.argsort(-logs, kind="stable")
    return found[order], logs[order]


def likely_box(model: Likelihood, observed: Floats, peaks: Floats, least: float) -> Floats:
    """Return the (2, dim) corners of a box that holds the angles with a log likelihood of `least`.

    The profile likelihood of each angle is followed outwards from each of the `peaks`.
    """
    dim = model.dim
    moves = (np.append(_OFFSETS, -_OFFSETS)[:, None, None] * np.eye(dim)).reshape(2, -1, dim, dim)
    box = np.array([peaks.min(axis=0), peaks.max(axis=0)])

    def objective(angles: Floats, _: Ints) -> Floats:
        return model.at(angles).log_likelihood(observed)

    for peak in peaks:
        starts = np.clip(peak + moves, 0, RIGHT_ANGLE)  # by side, offset and axis
        flat = starts.reshape(-1, dim)
        logs = np.full(len(flat), -np.inf)
        allowed = model.allows(flat)
        logs[allowed] = objective(flat[allowed], np.zeros(0, np.intp))
        likely = logs.reshape(starts.shape[:3]) >= least
        if dim > 1:
            # With the other angles free, the likelihood stays high further out.
            scales = _OFFSETS[np.maximum(likely.sum(axis=1).min(axis=0) - 1, 0)] / 8
            scales = np.minimum(scales, 0.05)
            sides, axes = np.indices((2, dim)).reshape(2, -1)
            ridge = np.tile(peak, (2 * dim, 1))
            reached = likely.sum(axis=1).ravel()
            while (live := np.flatnonzero((reached >= 0) & (reached < len(_OFFSETS)))).size:
                ahead = np.minimum(reached[live, None] + np.arange(3), len(_OFFSETS) - 1)
                side, axis = sides[live, None], axes[live, None]
                trial = np.where(
                    np.eye(dim)[axis] > 0, starts[side, ahead, axis], ridge[live, None]
                )
                found, logs = climb(
                    model,
                    objective,
                    trial.reshape(-1, dim),
                    np.broadcast_to(scales, (ahead.size, dim)),
                    frozen=np.repeat(axes[live], 3),
                    precision=0.05,
                )
                passed = logs.reshape(-1, 3) >= least
                likely[side, ahead, axis] |= passed
                moved = trial[np.arange(len(live)), 2, axes[live]]
                going = passed[:, 2] & (moved > 0) & (moved < RIGHT_ANGLE)
                ridge[live] = found[2::3]
                reached[live] = np.where(going, reached[live] + 3, -1)
        last = (likely * np.arange(1, len(_OFFSETS) + 1)[:, None]).max(axis=1)
        reach = _OFFSETS[np.minimum(last, len(_OFFSETS) - 1)]
        box = np.array([np.minimum(box[0], peak - reach[1]), np.maximum(box[1], peak + reach[0])])
    return np.asarray(np.clip(box, 0, RIGHT_ANGLE))


def peaks_among(positions: Floats, values: Floats, most: int) -> Ints:
    """Return the indices of the highest points that have no higher neighbour within 1.5 units."""
    order = np.argsort(-values, kind="stable")[:600]
    order = order[np.isfinite(values[order])]
    near = abs(positions[order, None] - positions[order]).max(axis=2) < 1.5
    return np.asarray(order[~np.tril(near, -1).any(axis=1)][:most])


def allowed_points(model: Likelihood, nodes: Sequence[Floats]) -> Floats:
    """Return the points of a lattice that meet the constraints, and at least one that does."""
    points = cartesian_product(nodes)
    return (
        np.vstack([points[model.allows(points)], model.centre]) if model.is_constrained else points
    )
