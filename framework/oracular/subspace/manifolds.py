"""Curved sets to minimise over. Terms are those of Absil, Mahony and Sepulchre (2008)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.problems import option, whole_number
from oracular.subspace.spaces import PointT
from oracular.subspace.tangents import BLOCK, Factored, Matrix, Parts

_SIZE = whole_number(1, 10**9)
_LEAST_SHARE = 1e-100  # keeps a mixture off the boundary, and its products from underflowing


class Manifold(ABC, Generic[PointT]):
    """A set with a metric. A tangent is anything that supports `a + b` and `number * a`."""

    shares_tangents: ClassVar[bool] = False
    """`inner` and `retract` also take the tangents of nearby points, which spares transports."""

    @abstractmethod
    def inner(self, point: PointT, first: Any, second: Any) -> float:
        """The metric: the inner product of two tangents at the point."""

    @abstractmethod
    def gradient(self, point: PointT, euclidean: Any) -> Any:
        """The tangent whose inner product with any other is the cost's slope along that one."""

    @abstractmethod
    def retract(self, point: PointT, tangent: Any) -> PointT:
        """Where a move along the tangent ends. To first order, the move is the tangent."""

    @abstractmethod
    def transport(self, start: PointT, end: PointT, tangent: Any) -> Any:
        """Carries a tangent at `start` to one at `end`, linearly."""

    @abstractmethod
    def random_point(self, rng: np.random.Generator) -> PointT:
        """Draw a point of the manifold, to start from."""

    def random_tangent(self, point: PointT, rng: np.random.Generator) -> Any:
        """A manifold whose points are not arrays must override this."""
        return self.gradient(point, rng.standard_normal(np.asarray(point).shape))

    def norm(self, point: PointT, tangent: Any) -> float:
        """The length of a tangent vector at `point`, in the manifold's metric."""
        return math.sqrt(max(self.inner(point, tangent, tangent), 0.0))

    def checked(self, point: Any) -> PointT:
        """A user's starting point as a point of the manifold, or else an InputError."""
        return point  # type: ignore[no-any-return]


class Euclidean(Manifold[Floats]):
    """All arrays of one shape, such as `Euclidean(5)` or `Euclidean(5, 3)`."""

    def __init__(self, *shape: int) -> None:
        self.shape = tuple(_SIZE("a size", size) for size in shape)

    def __repr__(self) -> str:
        return f"Euclidean({', '.join(map(str, self.shape))})"

    def inner(self, point: Floats, first: Matrix, second: Matrix) -> float:
        return _frobenius(first, second)

    def gradient(self, point: Floats, euclidean: Matrix) -> Matrix:
        return _shaped(euclidean, self.shape)

    def retract(self, point: Floats, tangent: Matrix) -> Floats:
        return point + np.asarray(tangent)

    def transport(self, start: Floats, end: Floats, tangent: Matrix) -> Matrix:
        return tangent

    def random_point(self, rng: np.random.Generator) -> Floats:
        return rng.standard_normal(self.shape)

    def checked(self, point: Any) -> Floats:
        return _finite(point, self.shape)


@attrs.frozen
class Grassmann(Manifold[Floats]):
    """The subspaces of dimension k in d dimensions. A point is a d × k orthonormal basis.

    A tangent is a d × k matrix orthogonal to the basis. One of rank r turns r directions, in
    O(dkr) time if it is `Factored`. At rank one the retraction follows the geodesic.
    """

    shares_tangents = True  # the metric is that of all matrices, and any matrix has a span

    d: int = option(check=_SIZE, help="The dimension of the space.")
    k: int = option(check=_SIZE, help="The dimension of a subspace.")

    def __attrs_post_init__(self) -> None:
        if self.k > self.d:
            raise InputError(f"k must be at most d, which is {self.d}, not {self.k}")

    def inner(self, point: Floats, first: Matrix, second: Matrix) -> float:
        return _frobenius(first, second)

    def gradient(self, point: Floats, euclidean: Matrix) -> Matrix:
        return self.transport(point, point, _shaped(euclidean, point.shape))

    def retract(self, point: Floats, tangent: Matrix) -> Floats:
        if not isinstance(tangent, Factored) or tangent.rank >= self.k:
            return _nearest_orthonormal(point + np.asarray(tangent))
        axes, triangle = np.linalg.qr(tangent.right)
        held = point @ axes
        moved = held + np.dot(tangent.left, triangle.T)
        # Clearing what rounding has left along the other directions stops it from adding up.
        overlap = point.T @ moved
        moved -= point @ (overlap - axes @ (axes.T @ overlap))
        turned: Floats = np.dot(_nearest_orthonormal(moved) - held, axes.T)
        turned += point
        return turned

    def transport(self, start: Floats, end: Floats, tangent: Matrix) -> Matrix:
        if isinstance(tangent, Factored):
            return Factored(tangent.left - end @ (end.T @ tangent.left), tangent.right)
        along = end @ (end.T @ tangent)
        return np.subtract(tangent, along, out=along)

    def random_point(self, rng: np.random.Generator) -> Floats:
        return _nearest_orthonormal(rng.standard_normal((self.d, self.k)))

    def checked(self, point: Any) -> Floats:
        basis = _finite(point, (self.d, self.k))
        if np.abs(basis.T @ basis - np.eye(self.k)).max() > 1e-8:
            raise InputError("the starting point must have orthonormal columns")
        return basis


@attrs.frozen
class Multinomial(Manifold[Floats]):
    """m mixtures of n things: positive n × m matrices whose columns add up to 1.

    The metric is Fisher's. A tangent is held as the change in the point's logarithm, so that the
    retraction is an addition of logits and a gradient of low rank stays so.
    """

    n: int = option(check=_SIZE, help="The number of things.")
    m: int = option(check=_SIZE, help="The number of mixtures.")

    def inner(self, point: Floats, first: Matrix, second: Matrix) -> float:
        return float(np.vdot(point * np.asarray(first), np.asarray(second)))

    def gradient(self, point: Floats, euclidean: Matrix) -> Matrix:
        return self.transport(point, point, _shaped(euclidean, point.shape))

    def retract(self, point: Floats, tangent: Matrix) -> Floats:
        logits = np.asarray(tangent)
        factors = logits - logits.max(axis=0)
        np.exp(np.maximum(factors, 2 * math.log(_LEAST_SHARE), out=factors), out=factors)
        factors *= point
        return self.normalised(factors)

    def transport(self, start: Floats, end: Floats, tangent: Matrix) -> Matrix:
        if not isinstance(tangent, Factored):
            return np.asarray(tangent - np.einsum("ij,ij->j", end, tangent))
        means = np.vecdot(end.T @ tangent.left, tangent.right)
        return tangent + Factored.outer(np.ones(self.n), -means)

    def random_point(self, rng: np.random.Generator) -> Floats:
        return self.normalised(rng.standard_exponential((self.n, self.m)))

    def checked(self, point: Any) -> Floats:
        shares = _finite(point, (self.n, self.m))
        if shares.min() <= 0 or np.abs(shares.sum(axis=0) - 1).max() > 1e-8:
            raise InputError("the starting point must be positive, with columns that add up to 1")
        return shares

    @staticmethod
    def normalised(amounts: Floats) -> Floats:
        """The point whose columns are in proportion to these."""
        shares: Floats = amounts / amounts.sum(axis=0)
        return np.maximum(shares, _LEAST_SHARE, out=shares)


@attrs.frozen
class Product(Manifold[Sequence[Any]]):
    """A point on each of several manifolds. Points and Euclidean gradients are tuples."""

    parts: Sequence[Manifold[Any]]

    def inner(self, point: Sequence[Any], first: Parts, second: Parts) -> float:
        return float(sum(self._each("inner", point, first.parts, second.parts)))

    def gradient(self, point: Sequence[Any], euclidean: Sequence[Any]) -> Parts:
        return Parts(self._each("gradient", point, euclidean))

    def retract(self, point: Sequence[Any], tangent: Parts) -> tuple[Any, ...]:
        return self._each("retract", point, tangent.parts)

    def transport(self, start: Sequence[Any], end: Sequence[Any], tangent: Parts) -> Parts:
        return Parts(self._each("transport", start, end, tangent.parts))

    def random_point(self, rng: np.random.Generator) -> tuple[Any, ...]:
        return tuple(part.random_point(rng) for part in self.parts)

    def random_tangent(self, point: Sequence[Any], rng: np.random.Generator) -> Parts:
        return Parts(self._each("random_tangent", point, [rng] * len(self.parts)))

    def checked(self, point: Any) -> tuple[Any, ...]:
        return self._each("checked", point)

    def _each(self, method: str, *columns: Sequence[Any]) -> tuple[Any, ...]:
        if any(len(column) != len(self.parts) for column in columns):
            raise InputError(f"give one part for each of the {len(self.parts)} manifolds")
        rows = zip(self.parts, *columns, strict=True)
        return tuple(getattr(part, method)(*arguments) for part, *arguments in rows)


def _frobenius(first: Matrix, second: Matrix) -> float:
    if not isinstance(first, Factored):
        first, second = second, first
    if not isinstance(first, Factored):
        first, second = np.ravel(first), np.ravel(second)
        is_double = first.dtype == second.dtype == float  # or else `dot` would make copies that are
        return float(first @ second if is_double else np.einsum("i,i", first, second, dtype=float))
    if isinstance(second, Factored):
        return float(np.vdot(first.left.T @ second.left, first.right.T @ second.right))
    return float(np.vdot(first.left, second @ first.right))


def _nearest_orthonormal(columns: Floats) -> Floats:
    """The polar factor, which may take the place of `columns`.

    The Gram matrix gives it fastest, where that loses no digits.
    """
    squares, axes = np.linalg.eigh(columns.T @ columns)
    if squares[-1] < 100 * squares[0]:
        root, height = (axes / np.sqrt(squares)) @ axes.T, max(256, BLOCK // len(axes))
        for top in range(0, len(columns), height):
            columns[top : top + height] = np.dot(columns[top : top + height], root)
        return columns
    left, _, right = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(left @ right)


def _shaped(euclidean: Any, shape: tuple[int, ...]) -> Matrix:
    matrix = euclidean if isinstance(euclidean, Factored) else np.asarray(euclidean, float)
    if matrix.shape != shape:
        raise InputError(f"the gradient has the shape {matrix.shape}, and the point {shape}")
    return matrix


def _finite(point: Any, shape: tuple[int, ...]) -> Floats:
    array = np.asarray(point, float)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"the starting point must be finite numbers, in the shape {shape}")
    return array
