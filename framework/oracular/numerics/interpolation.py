"""Encloses a smooth function by Chebyshev interpolation on boxes that are halved as needed."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.numerics.blocks import in_blocks
from oracular.numerics.enclosures import Enclosure, Function, cut, nodes_in
from oracular.numerics.margins import Margins

_TRIAL_SHARE = 1 / 16  # of the points allowed: so many are tried whatever the forecast says


def interpolated(
    function: Function,
    low: Floats,
    high: Floats,
    degrees: Sequence[int],
    *,
    tolerance: float,
    most_points: int,
    known: tuple[Floats, Floats] | None = None,
    margins: Function | None = None,
    floor: float | None = None,
) -> Enclosure | None:
    """Enclose a function by interpolating it on boxes that are halved until they resolve it.

    The errors are estimates, from the last coefficients, so a spike between the nodes can be
    missed. A box far below the maximum may have up to 100 times the tolerance.

    Args:
        function: The function, or its parts. It is called at the boxes' edges too.
        low: The lower corners of the first boxes, (boxes, dim), or (dim,) for one box.
        high: Their upper corners.
        degrees: The degree in each variable: 12 or more, or 0 if no box has a length along it.
        tolerance: The error allowed, as a share of the function's largest absolute value.
        most_points: The most points at which to call the function.
        known: Some (points, dim) that meet the constraints, and the function's results there. The
            polynomials, with their errors, must reach those values.
        margins: Constraints that are ≥ 0 where the function matters. A box that breaks one
            everywhere is left out.
        floor: A value that is reached elsewhere, and counts as one of the function's own.

    Returns:
        The enclosure, or None if the function is too rough or not finite.
    """
    low, high = np.array(low, float, ndmin=2), np.array(high, float, ndmin=2)
    dim, constraints = low.shape[1], margins and Margins(margins, low, high)
    done: list[Enclosure] = []
    history: list[tuple[int, float]] = []
    points, truths = known or (np.zeros((0, dim)), np.zeros(0))
    truths = truths if truths.ndim > 1 else truths[:, None]
    reached = np.append(truths.max(axis=1), [] if floor is None else floor)
    best, size = reached.max(initial=-np.inf), abs(reached).max(initial=0)
    shortest, trial = 2e-18 * (high.max(axis=0) - low.min(axis=0)), _TRIAL_SHARE * most_points
    while len(low):
        # Some box must stay, or a region that is empty would look like one that is too rough.
        if constraints and (outside := constraints.on(low, high).exclude()).any():
            if outside.all() and done:
                break
            outside[0] &= not outside.all()
            low, high = low[~outside], high[~outside]
        if (most_points := most_points - len(low) * math.prod(n + 1 for n in degrees)) < 0:
            return None
        nodes = nodes_in(low, high, degrees)
        values = in_blocks(function, flat := nodes.reshape(-1, dim), 8).reshape(len(flat), -1)
        if not np.isfinite(values).all():
            return None
        feasible = np.ones(len(flat), bool)
        if constraints:
            feasible = in_blocks(constraints.are_met, flat, 8)
        reached, parts = values.max(axis=1)[feasible], values.shape[1]
        best, size = reached.max(initial=best), abs(reached).max(initial=size)
        values = values.reshape(*nodes.shape[:-1], parts)
        # Between neighbouring numbers, as on the two sides of a jump, there is nothing to miss.
        slivers = high - low <= 2 * np.spacing(np.maximum(abs(low), abs(high))) + shortest
        for axis, which in enumerate(slivers.T):
            values[..., which, :] = values[..., which, :].max(axis=axis, keepdims=True)
        found = Enclosure.through(values, low, high)
        tails = np.array([_omitted(found.sizes_by_order(axis)[1:]) for axis in range(dim)])
        errors = tails.sum(axis=0) + found.errors

        misses, (rows, boxes, above) = np.zeros(len(found)), found.misses(points, truths)
        np.maximum.at(misses, boxes, 2 * above)
        found = attrs.evolve(found, errors=np.maximum(errors, misses))
        allowed = ((best - found.ceilings()) / 20).clip(tolerance * size, 100 * tolerance * size)
        excess = (found.errors / np.maximum(allowed, 1e-300)).reshape(-1, parts)
        is_done = excess.max(axis=1) <= 1
        done.append(found[is_done.repeat(parts)])
        # A box with no feasible node is likely to be left out before long.
        matters = feasible.reshape(-1, len(low)).any(axis=0)
        history.append((len(flat), excess[matters].max(initial=0)))
        if np.count_nonzero(degrees) > 1 and _points_needed(history, trial) > 4 * most_points:
            return None

        # Where only a known point shows a fault, nothing says along which side it lies.
        worst = parts * np.arange(len(low)) + excess.argmax(axis=1)
        wanted = ((tails >= tails.max(axis=0) / 4) | (misses > errors)).T[worst] & ~slivers
        if not wanted[~is_done].any(axis=1).all():
            return None
        left = np.unique(rows[~is_done[boxes // parts]])
        points, truths = points[left], truths[left]
        low, high, wanted = low[~is_done], high[~is_done], wanted[~is_done]
        for axis in range(dim):
            chosen = wanted[:, axis]
            halves = cut(low[chosen], high[chosen], axis, 2)
            low, high = np.vstack([low[~chosen], halves[0]]), np.vstack([high[~chosen], halves[1]])
            wanted = np.vstack([wanted[~chosen], wanted[chosen], wanted[chosen]])
    return Enclosure.joined(done) if done else None


def _omitted(sizes: Floats) -> Floats:
    """Estimate the error on each box from the (orders, boxes) sizes of its coefficients.

    A kink midway between two nodes leaves the last ones small, and shows only in the slow decay of
    earlier ones. With 13 nodes, this estimate covers a kink or a jump at any place.
    """
    last, middle, first = (sizes[::-1][at : at + 3].sum(axis=0) for at in (0, 3, 6))
    with np.errstate(all="ignore"):
        decay = np.fmin(np.fmax(last / middle, middle / first), 0.8)
    return np.asarray(2 * last + 10 * decay * (middle + last))


def _points_needed(history: Sequence[tuple[int, float]], trial: float) -> float:
    """Forecast the work left, from each round's points and its largest error over that allowed.

    Along a jump or a kink that crosses a plane, the boxes double while the error falls slowly.
    """
    if len(history) < 2 or history[-1][1] <= 1 or sum(each[0] for each in history) < trial:
        return 0
    (earlier, before), (points, now) = history[-2:]
    if points < trial / 2:  # it may be closing in on one narrow peak
        return 0
    rounds = min(math.log(now) / max(math.log(before / now), 1e-9), 50)
    return float(points * np.sum((points / earlier) ** np.arange(1, rounds + 1)))
