"""Numbers and bounds in words, for the terminal and the page alike."""

import decimal
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from oracular.games.bounds import Bound, Maximum
from oracular.running import Status

if TYPE_CHECKING:
    from oracular.games.solution import Solution

MOST_NUMBERS_SHOWN = 8
_ADVICE = {
    Status.SETTLED: "the run settled, but the bracket is wide. The estimator has stopped "
    "improving, and no higher lower bound is known, so more time would not help",
    Status.EXHAUSTED: "the driver could gain no more. Loosen --tolerance, or try another driver",
    Status.OUT_OF_TIME: "time ran out. Allow more --seconds for a tighter bracket",
    Status.INTERRUPTED: "it was interrupted",
}


def title(problem: str, parameters: Mapping[str, Any]) -> str:
    """A problem's name, followed by those of its options that have a value."""
    options = ", ".join(f"{k} {value(v)}" for k, v in parameters.items() if v is not None)
    return problem + (f": {options}" if options else "")


def value(given: Any, digits: int = 10) -> str:
    """An option's value as text, with floats rounded and long lists cut short."""
    if isinstance(given, tuple | list):
        more = ["..."] * (len(given) > MOST_NUMBERS_SHOWN)
        return f"({', '.join([*(value(x, digits) for x in given[:MOST_NUMBERS_SHOWN]), *more])})"
    return f"{given:.{digits}g}" if isinstance(given, float) else str(given)


def count(number: int, noun: str) -> str:
    """A number with its noun, in the plural unless the number is one."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def sentence(note: str) -> str:
    """A note that was written to follow "Note:", standing alone."""
    return note[:1].upper() + note[1:] + "." * (not note.endswith("."))


def rounded_up(number: float, digits: int) -> str:
    """So that an upper bound as printed is still one."""
    return _rounded(number, digits, decimal.ROUND_CEILING)


def bracket(solution: "Solution", most_digits: int = 13) -> tuple[str | None, str]:
    """The two bounds, rounded outwards, with digits enough to tell them apart."""
    gap, lower = solution.gap, solution.lower
    digits = 5 if not gap else min(max(2 - math.floor(math.log10(abs(gap))), 5), most_digits)
    floor = None if lower is None else _rounded(lower, digits, decimal.ROUND_FLOOR)
    return floor, rounded_up(solution.upper, digits)


def is_searched(bound: Bound) -> bool:
    """Whether a worst case was only searched for. It is then not to be called a bound."""
    return bound.maximum is not Maximum.BOUNDED


def upper_name(bound: Bound) -> str:
    """What to call the upper end of a bracket."""
    return "worst case found" if is_searched(bound) else "upper bound"


def rivals_heading(bounds: Iterable[Bound]) -> str:
    """The heading for a column of other estimators' worst cases."""
    return "worst case found" if any(map(is_searched, bounds)) else "worst-case risk"


def shortfall(solution: "Solution") -> str:
    """Why a run that did not converge ended."""
    outcome = solution.outcome
    standing = "The bounds still hold."
    if is_searched(outcome.best.bound):
        standing = "The figures are for the estimator and the prior that it ended with."
    advice = _ADVICE[outcome.status]
    return f"Stopped short of the tolerance {outcome.tolerance:g}: {advice}. {standing}"


def excess(rival: float, ours: float) -> str:
    """How a rival's worst case stands beside ours."""
    if ours <= 0:
        return ""
    return f"{rival / ours:.3g} times" if rival >= 10 * ours else f"{rival / ours - 1:+z.1%}"


def claims(solution: "Solution") -> list[str]:
    """What the bounds say, each no more strongly than its evidence allows."""
    lower, upper, gap = solution.outcome.lower, solution.outcome.best.bound, solution.gap
    (floor, ceiling), searched = bracket(solution), is_searched(upper)
    said = [f"Risk means the {solution.comparison.risk_name}."]
    if searched:
        said.append(
            f"The worst case found for this estimator is {ceiling}{_confidence(upper)}. It was "
            "searched for, and a search can miss a peak, so it is not a bound."
        )
    else:
        said.append(f"This estimator's worst-case risk is at most {ceiling}{_confidence(upper)}.")
    if lower is None:
        return [*said, "No lower bound is known, so another estimator may do much better."]
    restriction = solution.outcome.restriction
    which = f" {restriction.describe()}" if restriction else ""
    said.append(f"No estimator{which} has a worst-case risk below {floor}{_confidence(lower)}.")
    doubts = ["the search missed a peak"] * searched
    if lower.confidence or upper.confidence:
        doubts.append("a simulation was that unlucky")
    proviso = f"Unless {' or '.join(doubts)}," if doubts else "So"
    proviso += " among those," if restriction else ""
    if gap == 0:
        said.append(f"{proviso} this estimator is minimax.")
    elif gap is not None:
        said.append(
            f"{proviso} the minimax risk lies from {floor} to {ceiling}, and this estimator's "
            f"worst case is at most {decimal.Decimal(rounded_up(100 * gap, 2)):f}% above it."
        )
    return said


def _confidence(bound: Bound) -> str:
    if bound.confidence is None:
        return ""
    return f", by simulation at {100 * bound.confidence:.10g}% confidence"


def _rounded(number: float, digits: int, direction: str) -> str:
    return f"{float(decimal.Context(digits, direction).create_decimal(number)):#.{digits}g}"
