"""Enclosures of a function of a few variables: a tensor Chebyshev series on each of some boxes.

`branch_and_bound.maximum` bounds the maximum of an enclosure. In the arrays of coefficients the
boxes come last, so that sums over the orders run along whole rows.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Self, TypeAlias

import attrs
import numpy as np
from numpy.polynomial.chebyshev import chebvander

from oracular.arrays import Bools, Floats, Ints
from oracular.numerics.blocks import blocks, in_blocks
from oracular.numerics.chebyshev import extreme_points

Function: TypeAlias = Callable[[Floats], Floats]
"""Takes (points, dim) and gives (points,) values, or for constraints (points, count) margins."""

_ROUNDING = 1e-12  # of the sum of a series' absolute coefficients
_FEW_POINTS = 6000  # too few to be worth a forecast of the work
_BERNSTEIN_DEGREE = 4  # higher terms are bounded by their size, as converting them loses digits


@attrs.frozen(eq=False)
class Enclosure:
    """On each box, a polynomial that is within `errors` of a function.

    Attributes:
        low: The lower corners of the boxes, (boxes, dim).
        high: The upper corners. A side may have no length.
        coefficients: Chebyshev coefficients, (orders₁, …, orders_dim, boxes).
        errors: The largest difference from the function on each box, (boxes,).
    """

    low: Floats
    high: Floats
    coefficients: Floats
    errors: Floats

    @classmethod
    def of_polynomial(
        cls, function: Function, low: Floats, high: Floats, degrees: Sequence[int]
    ) -> Self:
        """Enclose a polynomial exactly, up to rounding.

        Args:
            function: It is called once, at ∏(degree + 1) points of each box.
            low: The lower corners, (boxes, dim), or (dim,) for one box.
            high: The upper corners.
            degrees: For each variable, no less than the polynomial's degree in it.
        """
        low, high = np.array(low, float, ndmin=2), np.array(high, float, ndmin=2)
        nodes = nodes_in(low, high, degrees)
        values = function(nodes.reshape(-1, low.shape[1])).reshape(nodes.shape[:-1])
        coefficients = fitted(values, len(degrees))
        return cls(low, high, coefficients, _ROUNDING * _total(abs(coefficients)))

    @property
    def dim(self) -> int:
        """The number of variables."""
        return int(self.low.shape[1])

    def __len__(self) -> int:
        return len(self.errors)

    def __getitem__(self, kept: Bools | Ints | slice) -> "Enclosure":
        parts = self.low[kept], self.high[kept], self.coefficients[..., kept], self.errors[kept]
        return Enclosure(*parts)

    @staticmethod
    def joined(parts: Sequence["Enclosure"]) -> "Enclosure":
        """Return the boxes of several enclosures of the same degrees as one."""
        return Enclosure(
            np.concatenate([each.low for each in parts]),
            np.concatenate([each.high for each in parts]),
            np.concatenate([each.coefficients for each in parts], axis=-1),
            np.concatenate([each.errors for each in parts]),
        )

    def misses(self, points: Floats, values: Floats) -> tuple[Ints, Ints, Floats]:
        """Compare the polynomials with the function's `values` at some (points, dim).

        Returns:
            For each pair of a point and a box that holds it: the index of each, and how far the
            value is above the polynomial.
        """
        rows, boxes = _inside(points, self.low, self.high)
        points, values = points[rows], values[rows]
        widths = (self.high - self.low)[boxes]
        places = 2 * (points - self.low[boxes]) / np.where(widths > 0, widths, 1) - 1

        def evaluate(some: Ints) -> Floats:
            # A single polynomial may be large, so it is not copied for each point.
            series = self.coefficients[..., boxes[some] if len(self) > 1 else slice(1)]
            for place in places[some].T:
                basis = chebvander(place, len(series) - 1).T
                if series.shape[-1] == 1:
                    series = np.tensordot(series[..., 0], basis, (0, 0))
                else:
                    series = np.einsum("k...n,kn->...n", series, basis)
            return series

        fits = in_blocks(evaluate, np.arange(len(points)), self.coefficients[..., 0].size)
        return rows, boxes, values - fits

    def ceilings(self) -> Floats:
        """Return a value for each box that the polynomial does not exceed there.

        A polynomial lies below its largest Bernstein coefficient, and |Tₖ| ≤ 1. Both bounds
        exceed the maximum by O(width²), and the lower is taken.
        """
        head = self.coefficients[(slice(_BERNSTEIN_DEGREE + 1),) * self.dim]
        constant, whole = head[(0,) * self.dim], _total(abs(self.coefficients))
        rest = whole - _total(abs(head))
        for axis in range(self.dim):
            head = along(axis, _to_bernstein(head.shape[axis] - 1), head)
        bernstein = head.max(axis=tuple(range(self.dim))) + rest
        return np.asarray(np.minimum(bernstein, constant + whole - abs(constant)))

    def sizes_by_order(self, axis: int) -> Floats:
        """Return the (orders, boxes) sums of the absolute coefficients of each order on an axis."""
        others = tuple(each for each in range(self.dim) if each != axis)
        return np.asarray(abs(self.coefficients).sum(axis=others))

    def trimmed(self, error: float) -> "Enclosure":
        """Drop the highest orders that cost at most `error` for each variable, and add the cost."""
        for axis in range(self.dim):
            costs = np.cumsum(self.sizes_by_order(axis)[:0:-1], axis=0)
            if dropped := int((costs.max(axis=1) <= error).sum()):
                kept = self.coefficients[(slice(None),) * axis + (slice(-dropped),)]
                self = Enclosure(self.low, self.high, kept, self.errors + costs[dropped - 1])
        return self

    def split(self, axis: int, parts: int) -> "Enclosure":
        """Return the same polynomials on boxes that are cut into equal `parts` along an axis."""
        matrices = _restrictions(self.coefficients.shape[axis] - 1, parts)
        low, high = cut(self.low, self.high, axis, parts)
        pieces = [along(axis, each, self.coefficients) for each in matrices]
        return Enclosure(low, high, np.concatenate(pieces, axis=-1), np.tile(self.errors, parts))


@attrs.frozen(eq=False)
class LinearMargins:
    """For each constraint and box, an affine function that is within `errors` of its margin.

    Attributes:
        centres: Its value at the middle of the box, (constraints, boxes).
        slopes: Its change from the middle to the upper side, (dim, constraints, boxes).
        errors: (constraints, boxes). Where the margin is too rough to tell, the constraint counts
            as met: the centre and the error are 1, and the slopes 0.
    """

    centres: Floats
    slopes: Floats
    errors: Floats

    DEGREE = 4
    LARGEST_SHARE = 1 / 500  # a box any larger has too few samples to rule out a small island

    @classmethod
    def of(cls, margins: Function, low: Floats, high: Floats, shares: Floats) -> Self:
        """Interpolate the margins on boxes, each of which is some share of its first ancestor."""
        dim, parts = low.shape[1], []
        degrees = np.where((high > low).any(axis=0), cls.DEGREE, 0).tolist()
        for block in blocks(len(low), 16 * (cls.DEGREE + 1) ** dim):
            nodes = nodes_in(low[block], high[block], degrees)
            values = margins(nodes.reshape(-1, dim)).reshape(*nodes.shape[:-1], -1).mT
            series = fitted(np.nan_to_num(values, nan=0, posinf=0, neginf=0), dim)
            orders = np.indices(series.shape[:dim]).reshape(dim, -1)
            series = series.reshape(orders.shape[1], *series.shape[dim:])
            linear = (orders.sum(axis=0) == 1) * orders
            sizes = abs(series)
            tails = sizes[orders.max(axis=0) >= cls.DEGREE - 1].sum(axis=0) + 1e-15 * sizes[0]
            errors = sizes[orders.sum(axis=0) > 1].sum(axis=0) + 2 * tails
            is_smooth = tails < 1e-3 * sizes[1:].sum(axis=0)
            is_smooth &= np.isfinite(values).all(axis=tuple(range(dim)))
            is_smooth &= shares[block] <= cls.LARGEST_SHARE
            slopes = np.tensordot(linear.astype(float), series, 1) * is_smooth
            parts.append(
                (np.where(is_smooth, series[0], 1), slopes, np.where(is_smooth, errors, 1))
            )
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def exclude(self) -> Bools:
        """Return which boxes break some constraint at every point."""
        highest = self.centres + abs(self.slopes).sum(axis=0) + self.errors
        return np.asarray((highest < 0).any(axis=0))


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
        errors = tails.sum(axis=0) + _ROUNDING * abs(values).max(axis=tuple(range(dim)))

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


def nodes_in(low: Floats, high: Floats, degrees: Sequence[int]) -> Floats:
    """Return the Chebyshev extreme points of boxes, (degree₁ + 1, …, boxes, dim)."""
    grids = np.meshgrid(*(extreme_points(each)[0] for each in degrees), indexing="ij")
    shares = np.stack(grids, axis=-1)[..., None, :]
    # Rounding must not cross a jump at the side of a box.
    return np.asarray((low * (1 - shares) + high * shares).clip(low, high))


def fitted(values: Floats, dim: int) -> Floats:
    """Return the Chebyshev coefficients for values whose first `dim` axes are as in `nodes_in`."""
    for axis in range(dim):
        values = along(axis, extreme_points(values.shape[axis] - 1)[1].T, values)
    return values


def along(axis: int, matrix: Floats, array: Floats) -> Floats:
    """Apply a matrix to one axis of an array."""
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    stacked = array.reshape(math.prod(before), array.shape[axis], math.prod(after))
    return np.asarray(matrix @ stacked).reshape(*before, len(matrix), *after)


def cut(low: Floats, high: Floats, axis: int, parts: int) -> tuple[Floats, Floats]:
    """Cut boxes into equal parts along an axis. All the first parts come first."""
    edges = np.linspace(low[:, axis], high[:, axis], parts + 1)
    low, high = np.tile(low, (parts, 1)), np.tile(high, (parts, 1))
    low[:, axis], high[:, axis] = edges[:-1].ravel(), edges[1:].ravel()
    return low, high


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


def _total(coefficients: Floats) -> Floats:
    return np.asarray(coefficients.sum(axis=tuple(range(coefficients.ndim - 1))))


def _inside(points: Floats, low: Floats, high: Floats) -> tuple[Ints, Ints]:
    """Return the indices of each pair of a point and a box that holds it."""
    pairs = []
    for block in blocks(len(points), low.size):
        some = points[block, None]
        holds = ((some >= low) & (some <= high)).all(axis=2)
        pairs.append(np.argwhere(holds) + np.array([block.start, 0]))
    rows, boxes = np.concatenate(pairs).T
    return rows, boxes


@functools.cache
def _to_bernstein(degree: int) -> Floats:
    """Return the matrix whose column k holds the Bernstein coefficients of Tₖ."""

    def entry(j: int, k: int) -> float:
        terms = (
            (-1) ** (k - i) * math.comb(2 * k, 2 * i) * math.comb(degree - k, j - i)
            for i in range(min(j, k) + 1)
        )
        return float(sum(terms) / math.comb(degree, j))

    return np.array([[entry(j, k) for k in range(degree + 1)] for j in range(degree + 1)])


@functools.lru_cache(64)
def _restrictions(degree: int, parts: int) -> list[Floats]:
    """Return the matrices that take a series to its series on each of some equal parts."""
    shares, transform = extreme_points(degree)
    places = (2 * (part + shares) / parts - 1 for part in range(parts))
    return [transform.T @ chebvander(each, degree) for each in places]
