"""A bound on a risk, with what it rests on."""

import enum
from typing import Any

import attrs


class Method(enum.StrEnum):
    """How risks were computed."""

    CLOSED_FORM = "closed form"
    EXACT_SUM = "exact sum"
    QUADRATURE = "quadrature"
    SIMULATION = "simulation"


class Maximum(enum.StrEnum):
    """How a worst case over the parameter set was taken."""

    BOUNDED = "bounded"
    SEARCHED = "searched"


@attrs.frozen
class Bound:
    """A lower or upper bound on a risk, with how it was computed.

    Attributes:
        value: The bound, in the units of the loss. It already allows for `error`.
        method: How the risks were computed.
        error: The estimated numerical or sampling error, in the same units.
        maximum: For an upper bound, whether the worst case was bounded or only searched for.
        confidence: For a simulated bound, the probability that it holds, such as 0.999.
        note: Any further condition, in words.
    """

    value: float = attrs.field(converter=float)
    method: Method
    error: float = attrs.field(default=0.0, converter=float)
    maximum: Maximum | None = None  # upper bounds only
    confidence: float | None = None  # simulation only
    note: str = ""

    def evidence(self) -> dict[str, Any]:
        """What the bound rests on, as JSON."""
        stated = attrs.asdict(self, filter=lambda _, value: value not in (None, ""))
        del stated["value"]
        return stated

    def describe(self) -> str:
        """What the bound rests on, in words."""
        parts = [str(self.method)]
        if self.confidence is not None:
            parts[0] += f" at {100 * self.confidence:.10g}% confidence"
        if self.error:
            parts[0] += f", allowing {self.error:.1e} for its error"
        if self.maximum is Maximum.BOUNDED:
            parts.append("maximum bounded over the whole parameter set")
        if self.maximum is Maximum.SEARCHED:
            parts.append("maximum searched for, not bounded")
        return "; ".join(filter(None, [*parts, self.note]))


def relative_gap(lower: float, upper: float) -> float | None:
    """upper / lower − 1, or None where a lower bound of zero leaves that without meaning."""
    if upper == lower:
        return 0.0
    return upper / lower - 1 if lower > 0 else None


def within(lower: float, upper: float, tolerance: float) -> bool:
    """Return whether `upper` exceeds `lower` by at most the relative `tolerance`."""
    return upper - lower <= tolerance * abs(lower)


def is_tight(lower: Bound, upper: Bound, tolerance: float) -> bool:
    """Return whether two certified bounds are within the relative `tolerance`.

    A minimax risk of zero has no relative gap, so bounds within their errors of zero also pass.
    """
    is_zero = upper.method is not Method.SIMULATION and (
        -2 * lower.error <= lower.value <= 0 <= upper.value <= lower.error + upper.error
    )
    return is_zero or within(lower.value, upper.value, tolerance)
