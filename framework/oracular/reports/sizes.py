"""A sample size in words and as a report."""

from oracular.inference.sample_sizes import SampleSize
from oracular.pages.content import Curve, Level, Panel, Table
from oracular.pages.report import Report

_FIGURES = {"risk": "worst-case risk", "width": "greatest expected width", "power": "power"}


def statements(found: SampleSize) -> list[str]:
    """The sentences that give the least sample size, and what it reaches."""
    name, side = _FIGURES[found.goal], "least" if found.goal == "power" else "most"
    said = [
        f"The least size with a {name} of at {side} {found.wanted:g} is {found.n:,}, "
        f"where it is {found.value:.5g}."
    ]
    if found.goal == "power":
        said.append(f"The power holds from {found.holds_from:,} to twice that size.")
    return said


def report(found: SampleSize) -> Report:
    """The report of a sample size, which draws every size that was tried."""
    name = _FIGURES[found.goal]
    curve = Curve(name, found.tried, found.reached, style="dots")
    goal = Level("goal", found.wanted, found.wanted)
    rows = list(zip(found.tried, found.reached, strict=True))
    return Report(
        f"Sample size for a {name} of {found.wanted:g}",
        statements(found),
        {found.goal: Panel("The sizes that were tried", "size", name, [curve], level=goal)},
        [Table("The sizes that were tried", ["size", name], rows)],
    )
