"""A bound on the maximum of an enclosed function, under constraints, by branch and bound."""

import functools
import itertools

import attrs
import numpy as np
from numpy.polynomial.chebyshev import chebvander

from oracular.arrays import Bools, Floats
from oracular.deadlines import check_time
from oracular.numerics.blocks import blocks
from oracular.numerics.enclosures import Enclosure, Function, along
from oracular.numerics.margins import LinearMargins, Margins

# Where each box is sampled. The inner places are uneven, so that some fall near any boundary.
_PLACES = np.array([-1, -0.29, 0.41, 1])
_MOST_CUTS = 80
_SMALL = 20_000  # coefficients: with so few, a round costs the same however finely it cuts
_MOST_COEFFICIENTS = 2**22  # in one batch, once it is cut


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
            are interpolated on each box, and ignored where they are mere steps.
        floor: A value that is known to be reached, or below which the maximum is of no interest.
        most_boxes: The most boxes to examine. After that the ceiling is returned as it stands.
    """
    point, best, ceiling = None, floor, floor
    lengths = tuple(np.ravel((enclosure.high > enclosure.low).any(axis=0)).tolist())
    constraints = margins and Margins(margins, enclosure.low, enclosure.high)
    # Batches of boxes: the highest ceiling, how often they have been cut, and the sides that a
    # constraint needs cut. The highest goes first, since its values may rule out the others.
    batches = [(np.inf, 0, enclosure, np.zeros(enclosure.low.shape, bool))]
    while batches and most_boxes >= 0:
        check_time()
        batches.sort(key=lambda each: each[0])
        _, depth, boxes, sides = batches.pop()
        boxes = (_branched(boxes, sides) if depth else boxes).trimmed(slack / 50)
        tops, most_boxes = boxes.ceilings(), most_boxes - len(boxes)
        values, sides = _samples(boxes, lengths), np.zeros(boxes.low.shape, bool)
        if constraints and len(high := np.flatnonzero(tops + boxes.errors > best)):
            near = boxes[high]
            limits = constraints.on(near.low, near.high)
            tops[high] = np.minimum(tops[high], _dual_ceilings(near, limits))
            tops[high[limits.exclude()]] = -np.inf
            sides[high] = limits.sides_to_cut()
        places, owners = np.nonzero((values > best) & (tops > best))
        shift = (1 + _stencil(lengths)[places]) / 2
        points = boxes.low[owners] * (1 - shift) + boxes.high[owners] * shift
        points, values = points.clip(boxes.low[owners], boxes.high[owners]), values[places, owners]
        if constraints and len(points):
            values[~constraints.are_met(points)] = -np.inf
        if values.max(initial=best) > best:
            best, point = float(values.max()), points[values.argmax()]
        is_open, tops = (tops > best + slack) & (depth < _MOST_CUTS), tops + boxes.errors
        ceiling = tops[~is_open].max(initial=ceiling)
        if len(left := np.flatnonzero(is_open)):
            left, size = left[np.argsort(-tops[left])], boxes.coefficients[..., 0].size
            for block in blocks(len(left), size << sum(lengths), _MOST_COEFFICIENTS):
                some = left[block]
                batches.append((tops[some[0]], depth + 1, boxes[some], sides[some]))
    ceiling = max([ceiling, *(each[0] for each in batches)])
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
    It is piecewise linear in each multiplier, so each in turn moves to its best breakpoint. That
    can stall where several constraints meet, so there they start from a least squares fit.
    """
    series = np.pad(boxes.coefficients, [(0, 1)] * boxes.dim + [(0, 0)])
    constant = series[(0,) * boxes.dim]
    slopes = np.array([series[tuple(each)] for each in np.eye(boxes.dim, dtype=int)])
    curved = abs(series).reshape(-1, len(boxes)).sum(axis=0) - abs(constant)
    curved -= abs(slopes).sum(axis=0)
    prices = limits.centres + limits.errors
    multipliers, each = np.zeros_like(prices), np.arange(len(boxes))
    binds = prices < abs(limits.slopes).sum(axis=0)
    if len(corners := np.flatnonzero(binds.sum(axis=0) > 1)):
        multipliers[:, corners] = _cancelling(
            slopes[:, corners], (limits.slopes * binds)[..., corners]
        )
        slopes = slopes + (multipliers * limits.slopes).sum(axis=1)
    active = np.flatnonzero(binds.any(axis=1)).tolist()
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


def _cancelling(slopes: Floats, normals: Floats) -> Floats:
    """Return (constraints, boxes) multipliers ≥ 0 with which the normals about cancel the slopes.

    `slopes` is (dim, boxes), and `normals` is (dim, constraints, boxes). Constraints that would
    need a negative multiplier are dropped, and the rest are fitted again.
    """
    lengths = np.linalg.norm(normals, axis=0) + 1e-100
    units, ridge = (normals / lengths).T, 1e-9 * np.eye(len(slopes))
    for _ in range(3):
        fitted = units @ np.linalg.solve(units.mT @ units + ridge, -slopes.T[..., None])
        units = units * (fitted > 0)
    return np.asarray(fitted[..., 0].T.clip(0) / lengths)


def _branched(boxes: Enclosure, sides: Bools) -> Enclosure:
    """Cut each box along the sides on which its polynomial varies most, and along `sides`."""
    changes = np.array([boxes.sizes_by_order(axis)[1:].sum(axis=0) for axis in range(boxes.dim)])
    wanted = ((changes >= changes.max(axis=0) / 4).T | sides) & (boxes.high > boxes.low)
    parts = int(
        np.clip((_SMALL / boxes.coefficients.size) ** (1 / boxes.dim), 2, max(16 >> boxes.dim, 2))
    )
    for axis in np.flatnonzero(wanted.any(axis=0)).tolist():
        chosen = wanted[:, axis]
        boxes = Enclosure.joined([boxes[~chosen], boxes[chosen].split(axis, parts)])
        wanted = np.vstack([wanted[~chosen], np.tile(wanted[chosen], (parts, 1))])
    return boxes


@functools.cache
def _stencil(lengths: tuple[bool, ...]) -> Floats:
    return np.array(list(itertools.product(*(_PLACES[: None if it else 1] for it in lengths))))


@functools.cache
def _basis(degree: int) -> Floats:
    return np.asarray(chebvander(_PLACES, degree))
