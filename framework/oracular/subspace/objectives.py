"""What the numerical solvers minimise: a function of arrays, seen within some subspaces."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.subspace.samplers import SubspaceSampler
from oracular.subspace.spaces import Plane
from oracular.subspace.spans import Span

_NUDGE = 6e-6  # the cube root of the rounding error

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
    def values(self, z: Floats) -> Floats: ...

    @abstractmethod
    def gradients(self, z: Floats) -> tuple[Floats, Floats]:
        """Values, and gradients or subgradients."""

    @abstractmethod
    def derivatives(self, z: Floats) -> Derivatives: ...

    def shortcut(self, z: Floats, tolerance: float) -> Floats | None:
        """The minimisers, where kinks can be dealt with faster than through stand-ins."""
        return None


class Objective(Kinked, ABC):
    """A function to be minimised."""

    order: int  # 0 for values alone, 1 with gradients, 2 with Hessians

    @abstractmethod
    def value(self, point: Floats) -> float: ...

    @abstractmethod
    def gradient(self, point: Floats) -> Floats: ...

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
    """A user's function of a vector. `jac=True` says that it returns its gradient as well."""

    fun: Callable[[Floats], Any]
    jac: Callable[[Floats], Any] | bool | None = None
    hessian_times: Callable[[Floats, Floats], Any] | None = None  # takes a point and a basis
    evaluations: int = attrs.field(default=0, init=False)
    order: int = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.order = 0 if not self.jac else 1 if self.hessian_times is None else 2

    def value(self, point: Floats) -> float:
        self.evaluations += 1
        return _scalar(self.fun(point)[0] if self.jac is True else self.fun(point))

    def gradient(self, point: Floats) -> Floats:
        """Without `jac`, by central differences."""
        if self.jac:
            return self.value_and_gradient(point)[1]
        slopes = np.empty(len(point))
        for at, nudge in enumerate(_NUDGE * np.maximum(np.abs(point), 1)):
            ahead, behind = point.copy(), point.copy()
            ahead[at] += nudge
            behind[at] -= nudge
            slopes[at] = (self.value(ahead) - self.value(behind)) / (ahead[at] - behind[at])
        return slopes

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        if not self.jac:
            raise InputError("this solver needs the gradient: pass jac, or choose another solver")
        self.evaluations += 1
        value, slope = self.fun(point) if self.jac is True else (self.fun(point), self.jac(point))
        if np.size(slope) != point.size:
            raise InputError(f"jac returned {np.size(slope)} numbers for {point.size} variables")
        return _scalar(value), np.asarray(slope, float).ravel()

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
            bends = [plane.basis.T @ times(x, plane.basis) for plane, x in self._points(z)]
            return values, slopes, np.array(bends)
        nudge = 1e-7 * (1 + np.linalg.norm(z, axis=1, keepdims=True))
        moved = [self.gradients(z + nudge * axis)[1] for axis in np.eye(z.shape[1])]
        hessians = np.stack([(each - slopes) / nudge for each in moved], axis=1)
        return values, slopes, (hessians + hessians.mT) / 2

    def _points(self, z: Floats) -> list[tuple[Plane, Floats]]:
        return [(plane, plane.lift(row)) for plane, row in zip(self.planes, z, strict=True)]


def _scalar(value: Any) -> float:
    if value is None:
        raise InputError("the function must return one number, not None")
    if np.size(value) != 1:
        raise InputError(f"the function must return one number, not {np.size(value)}")
    return float(np.asarray(value).item())
