"""A bound on the maximum of an enclosed function, under constraints, by branch and bound."""

import functools
import itertools

import attrs
import numpy as np
from numpy.polynomial.chebyshev import chebvander

from oracular.arrays import Bools, Floats
from oracular.deadlines import check_time
from oracular.numerics.enclosures import Enclosure, Function, along
from oracular.numerics.margins import LinearMargins

# Where each box is sampled. The inner places are uneven, so that some fall near any boundary.
_PLACES = np.array([-1, -0.29, 0.41, 1])
_MOST_ROUNDS = 80
_SMALL = 20_000  # coefficients: with so few, a round costs the same however finely it cuts
_MOST_COEFFICIENTS = 2**23


@attrs.frozen(eq=False)
class BoundedMaximum:
    """What branch and bound found.

    Attributes:
        point: The best point seen that meets the constraints, (dim,), or None if there was none
            above the floor.
        value: The enclosure's polynomial at that point, or else the floor.
        ceiling: A value that the function exceeds nowhere within the constraints. It includes the
            enclosure's errors, and holds even if the work ran out.
    """

    point: Floats | None
    value: float
    ceiling: float


def maximum(
    enclosure: Enclosure,
    slack: float,
    *,
    margins: Function | None = None,
    floor: float = -np.inf,
    most_boxes: int = 100_000,
) -> BoundedMaximum:
    """Bound the maximum of a function over the boxes of its enclosure.

    Boxes are cut until none can hold a value more than `slack` above the best that was seen.

    Args:
        enclosure: The function.
        slack: How far the ceiling may be above the maximum, apart from the enclosure's errors.
        margins: Takes (points, dim) to (points, constraints) numbers that must all be ≥ 0. They
            are interpolated on each small box, and ignored where they are rough or constant.
        floor: A value that is known to be reached, or below which the maximum is of no interest.
        most_boxes: The most boxes to examine. After that the ceiling is returned as it stands.
    """
    point, best, ceiling = None, floor, floor
    boxes, shares = enclosure, np.ones(len(enclosure))
    lengths = tuple(np.ravel((boxes.high > boxes.low).any(axis=0)).tolist())  # which sides have one
    for rounds_left in range(_MOST_ROUNDS, -1, -1):
        check_time()
        boxes = boxes.trimmed(slack / 50)
        tops, most_boxes = boxes.ceilings(), most_boxes - len(boxes)
        values, straddles = _samples(boxes, lengths), np.zeros(len(boxes), bool)
        if margins is not None and len(high := np.flatnonzero(tops + boxes.errors > best)):
            near = boxes[high]
            limits = LinearMargins.of(margins, near.low, near.high, shares[high])
            tops[high] = np.minimum(tops[high], _dual_ceilings(near, limits))
            tops[high[limits.exclude()]] = -np.inf
            spreads = abs(limits.slopes).sum(axis=0) + limits.errors
            straddles[high] = (limits.centres <= spreads).any(axis=0)
        places, owners = np.nonzero((values > best) & (tops > best))
        shift = (1 + _stencil(lengths)[places]) / 2
        points = boxes.low[owners] * (1 - shift) + boxes.high[owners] * shift
        points, values = points.clip(boxes.low[owners], boxes.high[owners]), values[places, owners]
        if margins is not None and len(points):
            values[~(margins(points) >= 0).all(axis=1)] = -np.inf
        if values.max(initial=best) > best:
            best, point = float(values.max()), points[values.argmax()]
        is_open = tops > best + slack
        is_last = (
            most_boxes < 0
            or not rounds_left
            or is_open.sum() * boxes.coefficients[..., 0].size << sum(lengths) > _MOST_COEFFICIENTS
        )
        ceiling = (tops + boxes.errors)[~is_open | is_last].max(initial=ceiling)
        if is_last or not is_open.any():
            break
        boxes, shares = _branched(boxes[is_open], shares[is_open], straddles[is_open])
    return BoundedMaximum(point, best, max(float(ceiling), best))


def _samples(boxes: Enclosure, lengths: tuple[bool, ...]) -> Floats:
    """Return the polynomials at the points of the stencil, (points, boxes)."""
    values = boxes.coefficients
    for axis, has_length in enumerate(lengths):
        values = along(axis, _basis(values.shape[axis] - 1)[: None if has_length else 1], values)
    return values.reshape(-1, len(boxes))


def _dual_ceilings(boxes: Enclosure, limits: LinearMargins) -> Floats:
    """Bound f + λ · margins on each box, which for any λ ≥ 0 is no less than f where it matters.

    With λ chosen to cancel the slope across the boundary, the bound is of second order there too.
    It is piecewise linear in each multiplier, so each in turn moves to its best breakpoint.
    """
    series = np.pad(boxes.coefficients, [(0, 1)] * boxes.dim + [(0, 0)])
    constant = series[(0,) * boxes.dim]
    slopes = np.array([series[tuple(each)] for each in np.eye(boxes.dim, dtype=int)])
    curved = abs(series).reshape(-1, len(boxes)).sum(axis=0) - abs(constant)
    curved -= abs(slopes).sum(axis=0)
    prices = limits.centres + limits.errors
    multipliers, each = np.zeros_like(prices), np.arange(len(boxes))
    active = np.flatnonzero((prices < abs(limits.slopes).sum(axis=0)).any(axis=1)).tolist()
    for index in active * min(len(active), 2):
        normals = limits.slopes[:, index]
        slopes = slopes - multipliers[index] * normals
        # A slope that is only rounding would give a huge multiplier, and the rounding with it.
        is_steep = abs(normals) > 1e-6 * abs(normals).max(axis=0)
        trials = np.divide(-slopes, normals, out=np.zeros_like(slopes), where=is_steep).clip(0)
        trials = np.vstack([trials, np.zeros(len(boxes))])
        costs = trials * prices[index] + abs(slopes + trials[:, None] * normals).sum(axis=1)
        multipliers[index] = trials[costs.argmin(axis=0), each]
        slopes = slopes + multipliers[index] * normals
    linear = constant + abs(slopes).sum(axis=0) + (multipliers * prices).sum(axis=0)
    return np.asarray(linear + curved)


def _branched(boxes: Enclosure, shares: Floats, straddles: Bools) -> tuple[Enclosure, Floats]:
    """Cut each box along the sides on which its polynomial varies most, or at a boundary on all."""
    changes = np.array([boxes.sizes_by_order(axis)[1:].sum(axis=0) for axis in range(boxes.dim)])
    wanted = ((changes >= changes.max(axis=0) / 4) | straddles).T & (boxes.high > boxes.low)
    parts = int(
        np.clip((_SMALL / boxes.coefficients.size) ** (1 / boxes.dim), 2, max(16 >> boxes.dim, 2))
    )
    for axis in np.flatnonzero(wanted.any(axis=0)).tolist():
        chosen = wanted[:, axis]
        boxes = Enclosure.joined([boxes[~chosen], boxes[chosen].split(axis, parts)])
        shares = np.concatenate([shares[~chosen], np.tile(shares[chosen] / parts, parts)])
        wanted = np.vstack([wanted[~chosen], np.tile(wanted[chosen], (parts, 1))])
    return boxes, shares


@functools.cache
def _stencil(lengths: tuple[bool, ...]) -> Floats:
    return np.array(list(itertools.product(*(_PLACES[: None if it else 1] for it in lengths))))


@functools.cache
def _basis(degree: int) -> Floats:
    return np.asarray(chebvander(_PLACES, degree))
