"""Descent on any manifold, and a check of the gradient that it is given."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from oracular.errors import InputError, OracularError
from oracular.subspace.manifolds import Manifold
from oracular.subspace.spaces import PointT
from oracular.subspace.stepping import (
    Backtracking,
    ConjugateGradient,
    Direction,
    EvaluatedPoint,
    Heading,
    Move,
    StepRule,
    downhill,
)
from oracular.subspace.tangents import is_large
from oracular.subspace.walk import Iterate

Cost: TypeAlias = Callable[[PointT], tuple[float, Any]]
"""Gives the value at a point and its Euclidean gradient, which may be `Factored`."""


@attrs.frozen(eq=False, kw_only=True)
class Descended(Iterate[PointT]):
    """An iterate of Riemannian descent, with the norm of the gradient there."""

    gradient_norm: float

    def figures(self) -> Mapping[str, float]:
        return {"loss": self.value, "gradient": self.gradient_norm}


def descend(
    manifold: Manifold[PointT],
    cost: Cost[PointT],
    start: PointT,
    *,
    direction: Direction | None = None,
    step: StepRule | None = None,
    steps: int | None = 1000,
    tolerance: float = 1e-6,
) -> Iterator[Descended[PointT]]:
    """Yields the start, and then the point after each step: by default, of conjugate gradients.

    It has converged, and ends, once the gradient's norm is at most `tolerance`. It also ends,
    unconverged, if the steps run out or no step downhill can be found.
    """
    direction, step = direction or ConjugateGradient(), step or Backtracking()
    here = _probe(manifold, cost, manifold.checked(start))
    del start  # a point may be large
    if here.gradient is None:
        raise InputError("the cost is not finite at the start")
    heading: Heading | None = None
    for taken in itertools.count():
        norm = math.inf if here.gradient is None else manifold.norm(here.point, here.gradient)
        if not math.isfinite(norm):
            raise OracularError("the cost or its gradient is no longer finite: it diverges")
        yield Descended(here.point, here.value, norm <= tolerance, gradient_norm=norm)
        if norm <= tolerance or taken == steps:
            return
        if heading and heading.slope is not None and is_large(here.gradient):
            here = here._replace(gradient=None)
        move = heading and _follow(manifold, cost, here, heading, step)
        if move is None:
            length, heading = heading.length if heading else 1 / norm, None
            here = _probe(manifold, cost, here.point) if here.gradient is None else here
            heading = downhill(here.gradient, length)
            move = _follow(manifold, cost, here, heading, step)
        if move is None:
            return
        here, heading = move.end, None if move.end.gradient is None else direction.after(move)
        move = None  # their arrays may be large


def recent_gain(values: Sequence[float], least: int) -> float:
    """Over the last fifth of the steps, and at least `least` of them. Infinite before that."""
    window = max(least, len(values) // 5)
    return values[-1 - window] - values[-1] if len(values) > window else math.inf


class GradientCheck(NamedTuple):
    """The slope along a random tangent, as the gradient claims it and as values measure it."""

    claimed: float
    measured: float
    error: float  # relative to the larger of them

    @property
    def passed(self) -> bool:
        """Whether the gradient agrees with finite differences to 1e-5."""
        return self.error <= 1e-5


def check_gradient(
    manifold: Manifold[PointT], cost: Cost[PointT], point: PointT, rng: np.random.Generator
) -> GradientCheck:
    """Compares the gradient with central differences, at a point that is not stationary."""
    point = manifold.checked(point)
    tangent = manifold.random_tangent(point, rng)
    tangent = 1 / (manifold.norm(point, tangent) or 1.0) * tangent
    claimed = manifold.inner(point, _probe(manifold, cost, point).gradient, tangent)

    def slope(length: float) -> float:
        ahead, behind = (cost(manifold.retract(point, t * tangent))[0] for t in (length, -length))
        return float(ahead - behind) / (2 * length)

    # Long differences err by curvature and short ones by rounding: trust the two that agree best.
    slopes = np.array([slope(10.0**-power) for power in range(1, 9)])
    disagreements = np.abs(np.diff(slopes)) + np.where(slopes[1:], 0, np.inf)
    measured = float(slopes[np.nan_to_num(disagreements, nan=np.inf).argmin() + 1])
    size = max(abs(claimed), abs(measured))
    return GradientCheck(claimed, measured, abs(claimed - measured) / size if size else 0.0)


def _probe(manifold: Manifold[PointT], cost: Cost[PointT], point: PointT) -> EvaluatedPoint:
    # The cost may change its argument in place, or write each gradient into the same array.
    answer = copy.deepcopy(cost(copy.deepcopy(point)))
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise InputError("the cost must return a pair: its value and its Euclidean gradient")
    if not math.isfinite(answer[0]):
        return EvaluatedPoint(point, math.inf, None)
    return EvaluatedPoint(point, float(answer[0]), manifold.gradient(point, answer[1]))


def _follow(
    manifold: Manifold[PointT],
    cost: Cost[PointT],
    here: EvaluatedPoint,
    heading: Heading,
    step: StepRule,
) -> Move | None:
    slope = heading.slope
    if slope is None:
        slope = manifold.inner(here.point, here.gradient, heading.tangent)

    def line(length: float) -> Move:
        end = _probe(manifold, cost, manifold.retract(here.point, length * heading.tangent))
        return Move(manifold, here, heading, slope, length, end)

    return step.take(line, heading.length) if slope < 0 else None
