"""A subspace is a pair of maps between a few coordinates and a point, whatever a point is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import attrs

from oracular.arrays import Floats
from oracular.errors import InputError

PointT = TypeVar("PointT")

_LARGEST_BASIS = 2**29  # entries: 4 GiB


def check_basis_size(size: int, width: int) -> None:
    """Raise `InputError` if a basis of shape (size, width) would take over 4 GiB."""
    if size * width > _LARGEST_BASIS:
        raise InputError(f"a basis of {size:,} by {width:,} is past the limit of 4 GiB: lower k")


def check_hessian_size(unknowns: int) -> None:
    """Raise `InputError` if the Hessian of so many unknowns would take over 4 GiB."""
    if unknowns > (most := math.isqrt(_LARGEST_BASIS)):
        raise InputError(
            f"{unknowns:,} unknowns in a subspace are past the limit of {most:,}: lower k"
        )


class Subspace(ABC, Generic[PointT]):
    """A flat set of points, which need not pass through zero."""

    @abstractmethod
    def lift(self, coordinates: Any) -> PointT:
        """The point with these coordinates."""

    @abstractmethod
    def project(self, point: PointT) -> Any:
        """The coordinates of the nearest point in the subspace."""


@attrs.frozen(eq=False)
class Plane(Subspace[Floats]):
    """The points `offset + basis @ z`. The columns of a matrix share the one basis."""

    basis: Floats  # orthonormal columns
    offset: Floats | None = None  # orthogonal to the basis; None for a plane through zero

    @classmethod
    def through(cls, point: Floats, basis: Floats) -> "Plane":
        """The affine subspace through `point`, (d,), along an orthonormal `basis`, (d, k)."""
        return cls(basis, point - basis @ (basis.T @ point))

    def lift(self, coordinates: Floats) -> Floats:
        along = self.basis @ coordinates
        return along if self.offset is None else self.offset + along

    def project(self, point: Floats) -> Floats:
        return self.basis.T @ point


@attrs.frozen(eq=False)
class ProductSubspace(Subspace[Sequence[Any]]):
    """A subspace for each part of a point. Points and coordinates are tuples."""

    parts: Sequence[Subspace[Any]]

    def lift(self, coordinates: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(part.lift(z) for part, z in zip(self.parts, coordinates, strict=True))

    def project(self, point: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(part.project(x) for part, x in zip(self.parts, point, strict=True))
