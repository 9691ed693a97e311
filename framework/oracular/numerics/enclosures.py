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
from oracular.numerics.blocks import blocks
from oracular.numerics.chebyshev import extreme_points

Function: TypeAlias = Callable[[Floats], Floats]
"""Takes (points, dim) and gives (points,) values, or (points, count) for several functions.

Several are either the margins of constraints, or parts whose largest is the function to be bounded.
"""

_FEW_BOXES = 8
_ROUNDING = 1e-12  # of the sum of a series' absolute coefficients
_BERNSTEIN_DEGREE = 4  # higher terms are bounded by their size, as converting them loses digits


@attrs.frozen(eq=False)
class Enclosure:
    """On each box, a polynomial that is within `errors` of a function.

    If the function is the largest of several parts, each box is listed once for each part in turn.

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
        values = function(nodes.reshape(-1, low.shape[1]))
        return cls.through(values.reshape(*nodes.shape[:-1], -1), low, high)

    @classmethod
    def through(cls, values: Floats, low: Floats, high: Floats) -> Self:
        """Interpolate (degree₁ + 1, …, boxes, parts) values at the points of `nodes_in`."""
        coefficients = fitted(values.reshape(*values.shape[:-2], -1), low.shape[1])
        low, high = (each.repeat(values.shape[-1], axis=0) for each in (low, high))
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
        """Compare the polynomials with the (points, parts) `values` at some (points, dim).

        Returns:
            For each pair of a point and a box that holds it: the index of each, and how far the
            value is above the polynomial. Only the largest part at each point is compared.
        """
        parts = values.shape[1]
        rows, boxes = _inside(points, self.low[::parts], self.high[::parts])
        boxes = parts * boxes + values.argmax(axis=1)[rows]
        widths = (self.high - self.low)[boxes]
        places = 2 * (points[rows] - self.low[boxes]) / np.where(widths > 0, widths, 1) - 1
        # A few polynomials may be large, so they are not copied for each point.
        fits, orders, is_few = (
            np.empty(len(rows)),
            self.coefficients.shape[:-1],
            len(self) <= _FEW_BOXES,
        )
        size = orders[0] + math.prod(orders[is_few:])
        groups = [boxes == each for each in np.unique(boxes)] if is_few else [boxes >= 0]
        for group in map(np.flatnonzero, groups):
            for some in (group[block] for block in blocks(len(group), size)):
                series = self.coefficients[..., boxes[some[:1] if is_few else some]]
                for place in places[some].T:
                    basis = chebvander(place, len(series) - 1).T
                    if series.shape[-1] == 1:
                        series = np.tensordot(series[..., 0], basis, (0, 0))
                    else:
                        series = np.einsum("k...n,kn->...n", series, basis)
                fits[some] = series
        return rows, boxes, values.max(axis=1)[rows] - fits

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
