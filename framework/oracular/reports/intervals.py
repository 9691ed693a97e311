"""An interval in words and as a report."""

import decimal
import math
from collections.abc import Mapping
from typing import Any

from oracular.inference.intervals import Interval
from oracular.pages.content import Cell, Table
from oracular.pages.report import Report
from oracular.reports import wording

DIGITS = 5
_MOST_ROWS_LISTED = 200
_KINDS = {
    "central": "central confidence interval",
    "shortest": "confidence interval (shortest)",
    "less": "upper confidence limit",
    "greater": "lower confidence limit",
}
_MAXIMA = {
    "bounded": "maximum over the null bounded",
    "searched": "maximum over the nuisance searched for, not bounded",
}
_OUTWARDS = {"low": decimal.ROUND_FLOOR, "high": decimal.ROUND_CEILING}


def report(found: Interval) -> Report:
    """The report of a confidence interval, with the result's own panels and tables."""
    return Report(
        wording.title(found.problem, found.parameters),
        statements(found),
        found.panels(),
        [table_of(found), *found.tables()],
    )


def statements(found: Interval) -> list[str]:
    """Return what the coverage rests on, and the problem's own remarks."""
    return [coverage_claim(found.level, found.evidence), *found.remarks()]


def coverage_claim(level: float, evidence: Mapping[str, Any]) -> str:
    """A sentence that gives the coverage, and what it rests on."""
    parts = [evidence.get("method"), _MAXIMA.get(evidence.get("maximum", "")), evidence.get("note")]
    claim = f"at least {100 * level:.10g}% at every parameter value"
    if evidence.get("coverage") != "exact":
        claim = f"approximately {100 * level:.10g}%"
    return f"Coverage is {claim} ({'; '.join(filter(None, parts))})."


def table_of(found: Interval, more: Mapping[str, Any] | None = None) -> Table:
    """Return the first rows, with ends rounded outwards. `more` holds further (rows,) columns."""
    header, rows = [*found.labels, *found.columns(), *(more or {})], found.rows()
    title = f"{100 * found.level:.10g}% {_KINDS[found.tails]} for {found.target}"
    if len(rows) > _MOST_ROWS_LISTED:
        title += f" (the first {_MOST_ROWS_LISTED} of {len(rows):,} rows)"
    shown: list[list[Cell]] = []
    for row, *others in zip(rows[:_MOST_ROWS_LISTED], *(more or {}).values(), strict=False):
        ends = zip(header[len(found.labels) :], [*row[len(found.labels) :], *others], strict=True)
        digits = _digits(*(row[header.index(name, len(found.labels))] for name in _OUTWARDS))
        labels = [wording.value(cell) for cell in row[: len(found.labels)]]
        shown.append([*labels, *(figure(cell, digits, name) for name, cell in ends)])
    return Table(title, header, shown)


def figure(cell: Any, digits: int = DIGITS, name: str = "") -> str:
    """Return a number as text. One named "low" is rounded down, and one named "high" up."""
    if not isinstance(cell, float):
        return str(cell)
    context = decimal.Context(digits, _OUTWARDS.get(name, decimal.ROUND_HALF_EVEN))
    return f"{float(context.create_decimal(repr(float(cell)))) + 0:.{max(digits, 9)}g}"


def _digits(low: Any, high: Any) -> int:
    """Enough to show three figures of the interval's length."""
    if not 0 < high - low < math.inf:
        return DIGITS
    return min(max(3 + math.ceil(math.log10(max(-low, high) / (high - low))), DIGITS), 15)
