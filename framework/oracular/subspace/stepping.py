"""The two parts of a Riemannian descent: which way to go, and how far."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import attrs

from oracular.problems import number, option
from oracular.subspace.manifolds import Manifold
from oracular.subspace.tangents import Blend, is_large

_SUFFICIENT_DECREASE = 1e-4
_ROUNDING = 1e-14  # of a value
_MOST_TRIALS = 60
_MOST_GROWTH = 4.0  # of a step's length, from one to the next
_MISFIT = 0.1  # of a parabola to the values, as a share of the change in slope


class EvaluatedPoint(NamedTuple):
    """A point, with the cost and its Riemannian gradient there."""

    point: Any
    value: float
    gradient: Any  # None where the value is not finite, or where it was let go


class Heading(NamedTuple):
    """A direction, and the multiple of it that is worth trying first."""

    tangent: Any
    length: float
    memory: Any = None  # whatever its `Direction` wants back after the step
    slope: float | None = None  # if it is known, a large gradient is let go before the step


def downhill(gradient: Any, length: float) -> Heading:
    """The direction of steepest descent, for a gradient whose norm is `length`."""
    against = Blend(-1.0, gradient, 0.0, gradient) if is_large(gradient) else -1.0 * gradient
    return Heading(against, length)


@attrs.frozen(eq=False)
class Move:
    """A step of `length` times the heading's tangent."""

    manifold: Manifold[Any]
    start: EvaluatedPoint
    heading: Heading
    slope: float  # of the cost along the heading, at the start
    length: float
    end: EvaluatedPoint

    def carry(self, tangent: Any) -> Any:
        """Transport a tangent vector from the start of the move to its end."""
        if self.manifold.shares_tangents:
            return tangent
        return self.manifold.transport(self.start.point, self.end.point, tangent)

    def inner(self, first: Any, second: Any) -> float:
        """Of two tangents at the end."""
        return self.manifold.inner(self.end.point, first, second)

    def slope_at_end(self) -> float:
        """The directional derivative along the move, at its end."""
        return self.inner(self.end.gradient, self.carry(1.0 * self.heading.tangent))


Line: TypeAlias = Callable[[float], Move]
"""Tries a step of some length, at the price of one call of the cost."""


class Direction(ABC):
    """Chooses the next heading. The first, and any after one that fails, is straight downhill."""

    @abstractmethod
    def after(self, move: Move) -> Heading:
        """A heading from the end of the move."""


class Gradient(Direction):
    """Steepest descent. It suggests the length that would have been best for the last step."""

    def after(self, move: Move) -> Heading:
        share = max(1 - move.slope_at_end() / move.slope, 1 / _MOST_GROWTH)
        return downhill(move.end.gradient, move.length / share)


class ConjugateGradient(Direction):
    """Hestenes and Stiefel's rule, at one call of the cost a step.

    The rule needs the minimum along each line, where a step seldom ends. That minimum, the base,
    and its gradient are interpolated, and the next heading goes by way of it.
    """

    def after(self, move: Move) -> Heading:
        base, is_lean = move.heading.memory, move.start.gradient is None
        if base is not None and (is_lean or move.length == move.heading.length):
            secant = _Secant.of(move, _stride(move, base.behind), base.value, base.gradient)
            if is_lean or secant.is_parabola:
                return secant.heading()
        return _Secant.of(move, _stride(move, 0), move.start.value, move.start.gradient).heading()


def _stride(move: Move, behind: float) -> Any:
    """The step, and `behind` times the last stride, which is the first part of its heading."""
    tangent, length = move.heading.tangent, move.length
    if not isinstance(tangent, Blend):
        return length * tangent
    return attrs.evolve(tangent, a=behind + length * tangent.a, b=length * tangent.b).compact()


class _Base(NamedTuple):
    """The interpolated minimum of a line, which lies `behind` strides short of the point."""

    behind: float
    value: float
    gradient: Any


class _Secant(NamedTuple):
    """A line that leads to the end of a move, with the slopes along it at its two ends."""

    move: Move
    stride: Any
    value: float
    gradient: Any
    before: float
    after: float

    @classmethod
    def of(cls, move: Move, stride: Any, value: float, gradient: Any) -> "_Secant":
        stride, gradient = move.carry(stride), move.carry(gradient)
        slopes = move.inner(gradient, stride), move.inner(move.end.gradient, stride)
        return cls(move, stride, value, gradient, *slopes)

    @property
    def is_parabola(self) -> bool:
        misfit = abs(self.move.end.value - self.value - (self.before + self.after) / 2)
        return misfit <= _MISFIT * (self.after - self.before) + _ROUNDING * abs(self.value)

    def heading(self) -> Heading:
        move, stride, value, gradient, before, after = self
        if not before < min(0, after):
            return downhill(move.end.gradient, move.length * _MOST_GROWTH)
        share = before / (before - after)  # of the stride, at which the slope vanishes
        length = move.length * min(max(share, 1 / _MOST_GROWTH), _MOST_GROWTH)
        if self.is_parabola:
            value += share * before / 2
        else:
            share, value = 1.0, move.end.value
        at_base = Blend(1 - share, gradient, share, move.end.gradient).compact()
        along = move.inner(at_base, move.end.gradient)
        conjugacy = max((along - move.inner(at_base, gradient)) / (after - before), 0.0)
        tangent = Blend(conjugacy + (share - 1) / length, stride, -1.0, at_base)
        return Heading(tangent, length, _Base(1 - share, value, at_base), tangent.a * after - along)


class StepRule(ABC):
    """Chooses how far to go."""

    @abstractmethod
    def take(self, line: Line, suggested: float) -> Move | None:
        """One of the line's moves, or None if none of them goes down."""


@attrs.frozen
class Fixed(StepRule):
    """Always `length` times the direction, whatever the cost does."""

    length: float = option(check=number(1e-300, 1e300), help="The multiple of the direction.")

    def take(self, line: Line, suggested: float) -> Move:
        return line(self.length)


class Backtracking(StepRule):
    """Shortens the suggested step until it gains enough (Armijo's rule)."""

    def take(self, line: Line, suggested: float) -> Move | None:
        length = suggested
        for _ in range(_MOST_TRIALS):
            move = line(length)
            gain, linear = move.start.value - move.end.value, -length * move.slope
            if abs(gain) > _ROUNDING * abs(move.start.value):
                if gain >= _SUFFICIENT_DECREASE * linear:
                    return move
                # The minimum of the parabola through what is known, kept within bounds.
                length *= min(max(linear / (2 * (linear - gain)), 0.1), 0.5)
            elif (left := move.slope_at_end() / move.slope) <= -0.9:
                length /= 2  # values can no longer tell, but slopes still can
            else:
                return move if left < 1 else None
            del move  # its arrays may be large
        return None
