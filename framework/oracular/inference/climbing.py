"""Many small root searches and maximisations at once, so that each call of a model does much."""

import functools
import itertools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.inference.likelihood import RIGHT_ANGLE, Likelihood

Objective: TypeAlias = Callable[[Floats, Ints], Floats]
"""Takes (points, dim) angles and the index of the search that each belongs to."""

_MOST_ROOT_STEPS = 60
_MOST_CLIMBING_STEPS = 60
_BRACKETS = np.array([-6, -1, 0, 1, 6])
_NEAREST_FIRST = np.array([2, 1, 3, 0])


def crossings(
    function: Callable[[Floats], Floats], ends: Floats, values: Floats
) -> tuple[Floats, Floats]:
    """Find where a function changes sign on each segment, by Chandrupatla's method (1997).

    Args:
        function: Maps (points, dim) to (points,).
        ends: The (2, segments, dim) ends.
        values: The function there, (2, segments), with opposite signs or a zero on each segment.

    Returns:
        The ends and values of the final brackets, shaped as the arguments, the smaller value first.
    """
    start, direction = ends[0], ends[1] - ends[0]
    a, b, (fa, fb) = np.zeros(len(start)), np.ones(len(start)), values
    tolerance = np.maximum(1e-15 / (abs(direction).max(axis=1) + 1e-300), 1e-10)
    with np.errstate(all="ignore"):
        share = np.fmin(np.fmax(fa / (fa - fb), 1e-3), 1 - 1e-3)
        live = (fa != 0) & (fb != 0)
        for _ in range(_MOST_ROOT_STEPS):
            if not live.any():
                break
            new, f_new = a + live * share * (b - a), fa.copy()
            f_new[live] = function(start[live] + new[live, None] * direction[live])
            same = (f_new > 0) == (fa > 0)
            c, fc = np.where(same, a, b), np.where(same, fa, fb)
            b, fb = np.where(same, b, a), np.where(same, fb, fa)
            a, fa = new, f_new
            least = tolerance / abs(b - a)
            slope = np.minimum(abs((fa - fb) / (a - b)), abs((fa - fc) / (a - c)))
            live &= (least < 0.5) & (abs(fa) > tolerance * slope)
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            quadratic = fa / (fb - fa) * fc / (fb - fc)
            quadratic += (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            share = np.where((phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi), quadratic, 0.5)
            share = np.where(live, np.fmin(np.fmax(share, least), 1 - least), 0)
    swap = abs(fb) < abs(fa)
    places = np.where(swap, [b, a], [a, b])
    return start + places[..., None] * direction, np.where(swap, [fb, fa], [fa, fb])


def level_crossings(model: Likelihood, level: float, ends: Floats, targets: Floats) -> Floats:
    """Return the point on each segment where the target is `level`, or NaN at a pole.

    `ends` are (2, segments, dim) angles, and `targets` the (2, segments) targets there.
    """
    found, left = crossings(lambda x: model.target(x) - level, ends, targets - level)
    return np.where((abs(left[0]) <= abs(targets - level).max(axis=0))[:, None], found[0], np.nan)


def climb(
    model: Likelihood,
    objective: Objective,
    starts: Floats,
    scales: Floats,
    level: float | None = None,
    frozen: Ints | None = None,
    precision: float = 5e-4,
) -> tuple[Floats, Floats]:
    """Climb from each start to a local maximum within the model's constraints.

    It takes Newton steps from finite differences within a trust region, and falls back on a pattern
    search at kinks and constraints.

    Args:
        model: Gives the target and the constraints.
        objective: What to maximise. It may be minus infinity.
        starts: (searches, dim) angles.
        scales: A moderate step along each axis, such as half a standard error, (searches, dim).
        level: If given, the searches stay where the target has this value.
        frozen: If given, the axis that each search leaves unchanged, (searches,).
        precision: Searches end at Newton steps of this many `scales`. The error is its square.

    Returns:
        The (searches, dim) points reached, and the (searches,) values there.
    """
    count, dim = starts.shape
    if level is not None and model.target_axis is not None:
        starts = np.where(np.arange(dim) == model.target_axis, model.target_angle(level), starts)
        level, frozen = None, np.full(count, model.target_axis)
    free = dim - (level is not None or frozen is not None)
    if not free:
        return starts, _allowed_values(model, objective, starts, np.arange(count))
    stencil, differences = _stencil(free)
    best, best_value = starts.copy(), np.full(count, -np.inf)
    live, centre = np.arange(count), starts
    step, radius = np.ones(count), np.full(count, 2.0)
    for _ in range(_MOST_CLIMBING_STEPS):
        rows, lengths = np.arange(len(live)), step[:, None] * scales[live]
        held = None if frozen is None else frozen[live]
        if level is not None:
            held = _steepest_axes(model, centre, lengths)
        moves = stencil if held is None else _without_axis(free)[held]
        trial = centre[:, None] + moves * lengths[:, None]
        if level is not None and held is not None:
            trial = _onto_level(model, level, trial, held, lengths[rows, held])
        elif model.is_constrained and frozen is None:
            trial = pulled_inside(model, trial.reshape(-1, dim)).reshape(trial.shape)
        searches = np.repeat(live, len(stencil))
        values = _allowed_values(model, objective, trial.reshape(-1, dim), searches)
        values = values.reshape(len(live), -1)

        top = values.argmax(axis=1)
        highest, before = values[rows, top], best_value[live]
        noise = 1e-13 * abs(np.where(np.isfinite(highest), highest, 0))
        overshot = values[:, 0] < before - 1e3 * noise - 1e-3 * precision**2
        improved = highest > np.maximum(before, values[:, 0]) + noise
        taken = np.where(improved, top, 0)
        kept = values[rows, taken] > before
        best[live[kept]] = trial[rows, taken][kept]
        best_value[live[kept]] = values[rows, taken][kept]

        smooth = np.isfinite(values).all(axis=1) & ~overshot
        rises = np.where(smooth[:, None], values, 0)
        rises = rises - rises[:, :1]
        move, gain = _newton_steps(rises @ differences, free, radius / step, 10 * noise)
        smooth &= gain >= 0.9 * rises.max(axis=1) - noise
        length = step * np.linalg.norm(move, axis=1)
        tangents = (trial[:, 1 : 1 + free] - trial[:, 1 + free : 1 + 2 * free]) / 2
        ahead = trial[:, 0] + np.einsum("nk,nkd->nd", move, tangents)
        centre = _folded(np.where(smooth[:, None], ahead, best[live]))
        searched = np.where(improved & ~overshot, np.minimum(1.5 * step, 4), step / 4)
        step = np.where(smooth, np.clip(length, step / 30, np.minimum(2 * step, 1)), searched)
        settled = smooth & (step < precision) & (length < precision)
        # The last step is not tried, so it is taken only where it cannot cross a jump or leave
        # the set: at a rounded peak, and with no constraints.
        last = settled & (length < 0.99 * radius) & (not model.is_constrained)
        best[live[last]], best_value[live[last]] = centre[last], values[last, 0] + gain[last]
        radius = np.where(smooth, np.maximum(3 * length, step), 2 * step)
        going = ~settled & (step > 4 * precision**2) & np.isfinite(best_value[live])
        live, centre, step, radius = live[going], centre[going], step[going], radius[going]
        if not len(live):
            break
    if level is not None and len(lost := np.flatnonzero(np.isneginf(best_value))):
        # Beside a pole no bracket may hold the level, which the start is on already.
        best_value[lost] = _allowed_values(model, objective, starts[lost], lost)
    return _folded(best), best_value


@functools.cache
def _stencil(free: int) -> tuple[Floats, Floats]:
    """Offsets, and the matrix that turns the values there into a gradient and a flat Hessian."""
    eye = np.eye(free)
    pairs = np.reshape([a + b for a, b in itertools.combinations(eye, 2)], (-1, free))
    offsets = np.vstack([np.zeros(free), eye, -eye, pairs, -pairs])
    squares = np.einsum("ni,nj->nij", offsets, offsets).reshape(len(offsets), -1) / 2
    return offsets, np.linalg.pinv(np.hstack([offsets, squares])).T


@functools.cache
def _without_axis(free: int) -> Floats:
    """For each axis of `free + 1`, the stencil on the other axes."""
    return np.array([np.insert(_stencil(free)[0], axis, 0, axis=1) for axis in range(free + 1)])


def _newton_steps(
    derivatives: Floats, free: int, radius: Floats, floor: Floats
) -> tuple[Floats, Floats]:
    """Uphill steps no longer than `radius`, and the gain that each predicts."""
    gradient, hessian = derivatives[:, :free], derivatives[:, free:].reshape(-1, free, free)
    curvatures, axes = (
        (hessian[:, 0], np.ones_like(hessian)) if free == 1 else np.linalg.eigh(hessian)
    )
    slopes = np.einsum("nij,ni->nj", axes, gradient)
    slopes = np.where(abs(slopes) > floor[:, None], slopes, 0)
    moves = slopes / (np.maximum(-curvatures, abs(slopes) / radius[:, None]) + 1e-300)
    gain = (moves * (slopes + curvatures * moves / 2)).sum(axis=1)
    return np.einsum("nij,nj->ni", axes, moves), gain


def _folded(angles: Floats) -> Floats:
    return RIGHT_ANGLE - abs(RIGHT_ANGLE - abs(angles) % np.pi)


def _allowed_values(model: Likelihood, objective: Objective, points: Floats, rows: Ints) -> Floats:
    allowed: Bools = model.allows(points)
    values = np.full(len(points), -np.inf)
    if allowed.any():
        values[allowed] = objective(points[allowed], rows[allowed])
    return np.where(np.isnan(values), -np.inf, values)


def _steepest_axes(model: Likelihood, points: Floats, lengths: Floats) -> Ints:
    """The axis along which the target changes most: the one to solve for."""
    count, dim = points.shape
    moves = np.vstack([np.eye(dim), -np.eye(dim)])
    moved = np.clip(points[:, None] + moves * lengths[:, None], 0, RIGHT_ANGLE)
    targets = np.arcsinh(model.target(moved.reshape(-1, dim))).reshape(count, 2, dim)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nan_to_num(abs(targets[:, 0] - targets[:, 1])).argmax(axis=1))


def _onto_level(
    model: Likelihood, level: float, trial: Floats, axes: Ints, lengths: Floats
) -> Floats:
    """Move (searches, stencil, dim) points along `axes` to where the target is `level`, or NaN."""
    dim = trial.shape[2]
    along = np.repeat(np.eye(dim)[axes] * lengths[:, None], trial.shape[1], axis=0)
    line = trial.reshape(-1, dim) + _BRACKETS[:, None, None] * along
    line = np.where(along > 0, np.clip(line, 0, RIGHT_ANGLE), line)
    targets = model.target(line.reshape(-1, dim)).reshape(len(_BRACKETS), -1)
    signs = np.sign(targets - level)
    changes = (signs[1:] * signs[:-1] <= 0)[_NEAREST_FIRST]
    rows = np.flatnonzero(changes.any(axis=0))
    brackets = _NEAREST_FIRST[changes.argmax(axis=0)[rows]] + np.array([[0], [1]])
    placed = np.full(along.shape, np.nan)
    placed[rows] = level_crossings(model, level, line[brackets, rows], targets[brackets, rows])
    return placed.reshape(trial.shape)


def pulled_inside(model: Likelihood, points: Floats) -> Floats:
    """Move points that break a constraint onto its boundary, so that searches slide along it."""
    points = _folded(points)
    outside = model.margin(points) < 0
    if outside.any():
        # Of the ways towards each centre, the shortest stays with the nearest part of the set.
        starts, centres = points[outside], model.centres[:, None]
        ends = np.reshape(np.broadcast_arrays(starts, centres), (2, -1, model.dim))
        margins = model.margin(ends.reshape(-1, model.dim)).reshape(2, -1)
        found, left = crossings(model.margin, ends, margins)
        inwards = found[0] + 1e-10 * (ends[1] - found[0])
        moved = np.where(left[0, :, None] >= 0, found[0], inwards).reshape(-1, *starts.shape)
        nearest = np.linalg.norm(moved - starts, axis=2).argmin(axis=0)
        points[outside] = moved[nearest, np.arange(len(starts))]
    return points
