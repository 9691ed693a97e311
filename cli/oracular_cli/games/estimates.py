"""Estimates for a user's table, laid out beside that table's names."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.problem import GameProblem, Observations
from oracular_cli.output import printable, table
from oracular_cli.tables import write_table

if TYPE_CHECKING:
    from oracular.games.solution import Solution
    from oracular.inference.intervals import Interval

_MOST_ROWS_SHOWN = 200
_MOST_COLUMNS_SHOWN = 30
_MOST_COMPARED = 10_000  # each of these observations may need a likelihood to be maximised


@attrs.frozen(eq=False)
class Estimates:
    """The estimates for a user's table, with its labels and the notes on how it was read."""

    values: Floats  # an entry for each observation
    layout: Observations
    notes: Sequence[str]
    interval: "Interval | None" = None  # with a row for each observation
    usual: dict[str, Floats] = attrs.Factory(dict)  # the usual estimators' `values`, by name

    def summary(self) -> dict[str, Any]:
        """Return the entries that `--json` prints."""
        usual = {"baseline_estimates": self.usual} if self.usual else {}
        return {
            "reading": self.layout.reading,
            "notes": list(self.notes),
            "labels": {name: list(cells) for name, cells in self.layout.labels.items()},
            "estimate": self.values,
            **usual,
        } | ({"interval": self.interval.summary()} if self.interval else {})

    def write(self, path: Path) -> None:
        """Write all the estimates, beside their labels, as a CSV file."""
        write_table(path, self._header(), self._rows())

    def text(self) -> str:
        """Return the first rows and columns as a table for the terminal."""
        headings, header, usual = self.layout.headings, self._header(), self.usual.values()
        header += [name + f": {it}" * (len(headings) > 1) for name in self.usual for it in headings]
        # A long observation is cut short, so that its estimates are still seen.
        labels = len(self.layout.labels)
        room = max(_MOST_COLUMNS_SHOWN - (len(header) - labels), _MOST_COLUMNS_SHOWN // 2)
        shown = [*range(min(labels, room)), *range(labels, len(header))][:_MOST_COLUMNS_SHOWN]
        rows = [
            [row[i] if isinstance(row[i], str) else _digits(row[i]) for i in shown]
            for row in itertools.islice(self._rows(*usual), _MOST_ROWS_SHOWN)
        ]
        first = next(self._rows(*usual))
        align = "".join("<" if isinstance(first[i], str) else ">" for i in shown)
        lines = [printable(line) for line in (f"Estimates: {self.layout.reading}.", *self.notes)]
        lines.append(table([[header[i] for i in shown], *rows], align=align))
        if len(header) > _MOST_COLUMNS_SHOWN or self.values.size > len(rows) * len(
            self.layout.headings
        ):
            lines.append("  ... and more: a CSV file or --json has them all.")
        if self.interval:
            from oracular.reports import intervals

            lines += [f"low and high: the {intervals.table_of(self.interval).title}."]
            lines += intervals.statements(self.interval)
        return "\n".join(lines)

    def _header(self) -> list[str]:
        return [
            *self.layout.labels,
            *self.layout.headings,
            *(("low", "high") if self.interval else ()),
        ]

    def _rows(self, *usual: Floats) -> Iterator[list[Any]]:
        numbers = self.values.reshape(-1, len(self.layout.headings))
        if self.interval:
            ends = np.reshape([self.interval.low, self.interval.high], (2, -1)).T
            numbers = np.hstack([numbers, ends])
        numbers = np.hstack([numbers, *(each.reshape(len(numbers), -1) for each in usual)])
        for *labels, row in zip(*self.layout.labels.values(), numbers, strict=True):
            yield [*labels, *row.tolist()]


def gather(
    solutions: Sequence["Solution"],
    observed: Sequence[Observations],
    notes: Sequence[str],
    interval: "Interval | None" = None,
) -> Estimates:
    """Each solution's estimates for its own observations, back in the table's order."""
    parts = [s.estimator(each.values) for s, each in zip(solutions, observed, strict=True)]
    values = np.concatenate(parts)
    positions = [each.positions for each in observed if each.positions is not None]
    if positions:
        values = values[np.argsort(np.concatenate(positions))]
    first, usual = solutions[0], {}
    if len(solutions) == 1 and first.comparison.mean_risks and len(values) <= _MOST_COMPARED:
        estimators = first.presentation.baseline_estimators()
        usual = {name: each(observed[0].values) for name, each in estimators.items()}
    return Estimates(values, observed[0], notes, interval, usual)


def interval_for(
    problems: Sequence[GameProblem], observed: Sequence[Observations], level: float
) -> "Interval":
    """Return a confidence interval for each observation, to print beside its estimate."""
    from oracular.inference.inferring import infer

    values = observed[0].values
    found = infer(problems[0], values[0] if len(values) == 1 else values, level)
    if len(problems) > 1 or np.size(found.low) != len(values):
        raise InputError("these data give several intervals for a row: use `oracular infer`")
    return found


def _digits(number: float) -> str:
    """Six digits, or all those before the point."""
    return f"{number:.1f}" if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"
