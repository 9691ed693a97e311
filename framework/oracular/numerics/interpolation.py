"""Encloses a smooth function by Chebyshev interpolation on boxes that are halved as needed."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.numerics.enclosures import ROUNDING, Enclosure, Function, cut, fitted, nodes_in
from oracular.numerics.margins import LinearMargins

_FEW_POINTS = 6000  # too few to be worth a forecast of the work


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
) -> Enclosure | None:
    """Enclose a function by interpolating it on boxes that are halved until they resolve it.

    The errors are estimates, from the last coefficients, so a spike between the nodes can be
    missed. A box far below the maximum may have up to 100 times the tolerance.

    Args:
        function: The function. It is called at the boxes' edges too.
        low: The lower corners of the first boxes, (boxes, dim), or (dim,) for one box.
        high: Their upper corners.
        degrees: The degree in each variable: 8 or more, or 0 if no box has a length along it.
        tolerance: The error allowed, as a share of the function's largest absolute value.
        most_points: The most points at which to call the function.
        known: Some (points, dim) that meet the constraints, and the function's values there. The
            polynomials, with their errors, must reach those values.
        margins: Constraints that are ≥ 0 where the function matters. A small box that breaks
            one everywhere is left out.

    Returns:
        The enclosure, or None if the function is too rough or not finite.
    """
    low, high = np.array(low, float, ndmin=2), np.array(high, float, ndmin=2)
    dim, shares, done = low.shape[1], np.ones(len(low)), []
    history: list[tuple[int, float]] = []
    points, truths = known or (np.zeros((0, dim)), np.zeros(0))
    best, size = truths.max(initial=-np.inf), abs(truths).max(initial=0)
    shortest = 2e-18 * (high.max(axis=0) - low.min(axis=0))
    while len(low):
        if margins is not None and shares.min() <= LinearMargins.LARGEST_SHARE:
            kept = ~LinearMargins.of(margins, low, high, shares).exclude()
            if not len(low := low[kept]):
                break
            high, shares = high[kept], shares[kept]
        if (most_points := most_points - len(low) * math.prod(n + 1 for n in degrees)) < 0:
            return None
        nodes = nodes_in(low, high, degrees)
        values = function(flat := nodes.reshape(-1, dim))
        if not np.isfinite(values).all():
            return None
        feasible = values if margins is None else values[(margins(flat) >= 0).all(axis=1)]
        best, size = feasible.max(initial=best), abs(feasible).max(initial=size)
        values = values.reshape(nodes.shape[:-1])
        # Between neighbouring numbers, as on the two sides of a jump, there is nothing to miss.
        slivers = high - low <= 2 * np.spacing(np.maximum(abs(low), abs(high))) + shortest
        for axis, which in enumerate(slivers.T):
            values[..., which] = values[..., which].max(axis=axis, keepdims=True)
        found = Enclosure(low, high, fitted(values, dim), np.zeros(len(low)))
        tails = np.array([2 * found.sizes_by_order(a)[1:][-3:].sum(axis=0) for a in range(dim)])
        errors = tails.sum(axis=0) + ROUNDING * abs(values).max(axis=tuple(range(dim)))

        rows, boxes, above = found.misses(points, truths)
        misses = np.zeros(len(low))
        np.maximum.at(misses, boxes, 2 * above)
        found = attrs.evolve(found, errors=np.maximum(errors, misses))
        allowed = ((best - found.ceilings()) / 20).clip(tolerance * size, 100 * tolerance * size)
        is_done = found.errors <= allowed
        done.append(found[is_done])
        history.append((values.size, (found.errors / np.maximum(allowed, 1e-300)).max()))
        if np.count_nonzero(degrees) > 1 and _points_needed(history) > 4 * most_points:
            return None

        # Where only a known point shows a fault, nothing says along which side it lies.
        wanted = ((tails >= tails.max(axis=0) / 4) | (misses > errors)).T & ~slivers
        if not wanted[~is_done].any(axis=1).all():
            return None
        left = np.unique(rows[~is_done[boxes]])
        points, truths = points[left], truths[left]
        low, high, shares, wanted = (each[~is_done] for each in (low, high, shares, wanted))
        for axis in range(dim):
            chosen = wanted[:, axis]
            halves = cut(low[chosen], high[chosen], axis, 2)
            low, high = np.vstack([low[~chosen], halves[0]]), np.vstack([high[~chosen], halves[1]])
            shares = np.concatenate([shares[~chosen], np.tile(shares[chosen] / 2, 2)])
            wanted = np.vstack([wanted[~chosen], wanted[chosen], wanted[chosen]])
    return Enclosure.joined(done) if done else None


def _points_needed(history: Sequence[tuple[int, float]]) -> float:
    """Forecast the work left, from each round's points and its largest error over that allowed.

    Along a jump or a kink that crosses a plane, the boxes double while the error falls slowly.
    """
    if len(history) < 2 or history[-1][1] <= 1 or sum(each[0] for each in history) < _FEW_POINTS:
        return 0
    (earlier, before), (points, now) = history[-2:]
    if points < _FEW_POINTS / 2:  # it may be closing in on one narrow peak
        return 0
    rounds = min(math.log(now) / max(math.log(before / now), 1e-9), 50)
    return float(points * np.sum((points / earlier) ** np.arange(1, rounds + 1)))
