"""What the numerical solvers minimise: a function of arrays, seen within some subspaces."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.errors import InputError
from oracular.subspace.box import BoundConstraints
from oracular.subspace.evaluations import Evaluator
from oracular.subspace.samplers import SubspaceSampler
from oracular.subspace.spaces import Plane
from oracular.subspace.spans import Span

_NUDGE = 6e-6  # the cube root of the rounding error
_ENTRIES_AT_ONCE = 2**20  # in a batch of points

Derivatives: TypeAlias = tuple[Floats, Floats, Floats]
"""Values, gradients and Hessians, with one of each for every subspace."""


class Kinked:
    """A function that may have kinks. By default it has none."""

    def smoothed(self) -> Self:
        """A stand-in with no kinks, for solvers that need curvature."""
        return self

    def tightened(self, point: Floats) -> tuple[Self, Floats | float] | None:
        """From a stand-in's minimiser: a closer stand-in, and the duality gap. None if exact."""
        return None


class Restriction(Kinked, ABC):
    """An objective within several subspaces. Row t of `z` holds coordinates in subspace t."""

    @abstractmethod
    def values(self, z: Floats) -> Floats:
        """The objective in each subspace, (subspaces,), at coordinates `z`, (subspaces, k)."""

    @abstractmethod
    def gradients(self, z: Floats) -> tuple[Floats, Floats]:
        """Values, and gradients or subgradients."""

    @abstractmethod
    def derivatives(self, z: Floats) -> Derivatives:
        """The values, gradients and Hessians with respect to `z`, (subspaces, k)."""

    def shortcut(self, z: Floats, tolerance: float) -> Floats | None:
        """The minimisers, where kinks can be dealt with faster than through stand-ins."""
        return None


class Objective(Kinked, ABC):
    """A function to be minimised."""

    order: int  # 0 for values alone, 1 with gradients, 2 with Hessians

    @abstractmethod
    def value(self, point: Floats) -> float:
        """The objective at `point`, (d,)."""

    @abstractmethod
    def gradient(self, point: Floats) -> Floats:
        """The gradient, (d,), at `point`."""

    @abstractmethod
    def restrict(self, subspaces: Sequence[Any]) -> Restriction:
        """Does once whatever all evaluations within these subspaces share."""

    def direction_size(self, point: Floats) -> int:
        """The most numbers that each direction of a subspace takes, in its basis or restriction."""
        return len(point)

    def adapt(self, sampler: SubspaceSampler[Floats]) -> SubspaceSampler[Floats]:
        """The sampler whose subspaces `restrict` takes, given one that draws planes."""
        return sampler

    def span(self, shape: tuple[int, ...], width: int) -> Span:
        """An empty span of points, which `restrict` takes too."""
        return Span(shape, width)

    def fixtures(self) -> list[Floats]:
        """Directions that a span does well to hold at all times."""
        return []

    def directions(self, span: Span, z: Floats) -> list[Floats]:
        """Directions worth searching from a point of the span. The first is the gradient."""
        return [self.gradient(span.lift(z))]


@attrs.define
class FunctionObjective(Objective):
    """A user's function of a vector. `jac=True` says that it returns its gradient as well.

    The user's functions are given copies, and what they return is copied. A point outside `box`
    stands for the nearest point inside it, so that no solver can evaluate outside the bounds.
    """

    fun: Callable[[Floats], Any]
    jac: Callable[[Floats], Any] | bool | None = None
    hessian_times: Callable[[Floats, Floats], Any] | None = None  # takes a point and a basis
    box: BoundConstraints | None = None
    evaluator: Evaluator = attrs.field(factory=Evaluator)
    order: int = attrs.field(init=False)
    _first_value: float | None = attrs.field(default=None, init=False)

    def __attrs_post_init__(self) -> None:
        self.order = 0 if not self.jac else 1 if self.hessian_times is None else 2

    def inside(self, points: Floats) -> Floats:
        """The nearest point within the bounds to each of `points`, (..., d)."""
        return points if self.box is None else self.box.clip(points)

    def value(self, point: Floats) -> float:
        return float(self.values(point[None])[0])

    def first_value(self, start: Floats) -> float:
        """The value at the start of a run, which is evaluated only once."""
        if self._first_value is None:
            self._first_value = self.value(start)
        return self._first_value

    def values(self, points: Floats) -> Floats:
        """The value at each row of `points`, (n, d). Workers may share them."""

        def read(answer: Any) -> Floats:
            return np.array([_scalar(_pair(answer)[0] if self.jac is True else answer)])

        return np.ravel(self.evaluator.answers(self.fun, self.inside(points), read))

    def gradient(self, point: Floats) -> Floats:
        """Without `jac`, by central differences."""
        if self.jac:
            return self.value_and_gradient(point)[1]
        axes, nudges = np.arange(len(point)), _NUDGE * np.maximum(np.abs(point), 1)
        ahead, behind = point + nudges, point - nudges
        rises = along_axes(self.values, point, axes, ahead)
        return (rises - along_axes(self.values, point, axes, behind)) / (ahead - behind)

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        """The value and the gradient, (d,), at `point`. This needs `jac`."""
        if not self.jac:
            raise InputError("this solver needs the gradient: pass jac, or choose another solver")

        def read(answer: Any) -> Floats:
            value, slope = _pair(answer)
            if (size := np.size(slope)) != point.size:
                raise InputError(f"jac returned {size} numbers for {point.size} variables")
            return np.append(_scalar(value), np.asarray(slope, float))

        both = self.fun if self.jac is True else functools.partial(_both, self.fun, self.jac)
        inside = self.inside(point)
        (answer,) = self.evaluator.answers(both, inside[None], read)
        return float(answer[0]), answer[1:] if self.box is None else answer[1:] * (inside == point)

    def restrict(self, subspaces: Sequence[Plane]) -> Restriction:
        return _LiftedFunction(self, subspaces)


@attrs.frozen
class _LiftedFunction(Restriction):
    objective: FunctionObjective
    planes: Sequence[Plane]

    def values(self, z: Floats) -> Floats:
        return np.array([self.objective.value(point) for _, point in self._points(z)])

    def gradients(self, z: Floats) -> tuple[Floats, Floats]:
        values, slopes = np.empty(len(z)), np.empty_like(z)
        for index, (plane, point) in enumerate(self._points(z)):
            values[index], slope = self.objective.value_and_gradient(point)
            slopes[index] = slope @ plane.basis
        return values, slopes

    def derivatives(self, z: Floats) -> Derivatives:
        values, slopes = self.gradients(z)
        if times := self.objective.hessian_times:
            inside = self.objective.inside
            bends = [p.basis.T @ times(inside(x), p.basis) for p, x in self._points(z)]
            return values, slopes, np.array(bends)
        nudge = 1e-7 * (1 + np.linalg.norm(z, axis=1, keepdims=True))
        moved = [self.gradients(z + nudge * axis)[1] for axis in np.eye(z.shape[1])]
        hessians = np.stack([(each - slopes) / nudge for each in moved], axis=1)
        return values, slopes, (hessians + hessians.mT) / 2

    def _points(self, z: Floats) -> list[tuple[Plane, Floats]]:
        return [(plane, plane.lift(row)) for plane, row in zip(self.planes, z, strict=True)]


def along_axes(
    values: Callable[[Floats], Floats], point: Floats, axes: Ints, entries: Floats
) -> Floats:
    """For each i, the value at `point` with its coordinate `axes[i]` set to `entries[i]`."""
    found, size = np.empty(len(axes)), max(16, _ENTRIES_AT_ONCE // len(point))
    for first in range(0, len(axes), size):
        part = slice(first, first + size)
        points = np.tile(point, (len(axes[part]), 1))
        points[np.arange(len(points)), axes[part]] = entries[part]
        found[part] = values(points)
    return found


def _both(fun: Callable[[Floats], Any], jac: Callable[[Floats], Any], point: Floats) -> Any:
    """Where the function is not defined, its gradient is not asked for."""
    value = _scalar(fun(point.copy()))
    return value, jac(point) if np.isfinite(value) else np.full(point.shape, np.nan)


def _pair(answer: Any) -> Any:
    if not isinstance(answer, Sequence) or len(answer) != 2:
        raise InputError("with jac=True the function must return its value and its gradient")
    return answer


def _scalar(value: Any) -> float:
    if isinstance(value, float):
        return value
    if value is None:
        raise InputError("the function must return one number, not None")
    if np.size(value) != 1:
        raise InputError(f"the function must return one number, not {np.size(value)}")
    return float(np.asarray(value).item())
