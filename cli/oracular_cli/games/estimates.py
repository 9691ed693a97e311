"""Estimates for a user's table, laid out beside that table's names."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.problem import Observations
from oracular_cli.output import printable, table
from oracular_cli.tables import write_table

if TYPE_CHECKING:
    from oracular.games.solution import Solution

_MOST_ROWS_SHOWN = 200
_MOST_COLUMNS_SHOWN = 30


@attrs.frozen(eq=False)
class Estimates:
    """The estimates for a user's table, with its labels and the notes on how it was read."""

    values: Floats  # an entry for each observation
    layout: Observations
    notes: Sequence[str]

    def summary(self) -> dict[str, Any]:
        """Return the entries that `--json` prints."""
        return {
            "reading": self.layout.reading,
            "notes": list(self.notes),
            "labels": {name: list(cells) for name, cells in self.layout.labels.items()},
            "estimate": self.values,
        }

    def write(self, path: Path) -> None:
        """Write all the estimates, beside their labels, as a CSV file."""
        write_table(path, self._header(), self._rows())

    def text(self) -> str:
        """Return the first rows and columns as a table for the terminal."""
        header = self._header()
        rows = [
            [cell if isinstance(cell, str) else _digits(cell) for cell in row[:_MOST_COLUMNS_SHOWN]]
            for row in itertools.islice(self._rows(), _MOST_ROWS_SHOWN)
        ]
        align = "".join("<" if isinstance(cell, str) else ">" for cell in next(self._rows()))
        lines = [printable(line) for line in (f"Estimates: {self.layout.reading}.", *self.notes)]
        lines.append(table([header[:_MOST_COLUMNS_SHOWN], *rows], align=align))
        if len(header) > _MOST_COLUMNS_SHOWN or self.values.size > len(rows) * len(
            self.layout.headings
        ):
            lines.append("  ... and more: a CSV file or --json has them all.")
        return "\n".join(lines)

    def _header(self) -> list[str]:
        return [*self.layout.labels, *self.layout.headings]

    def _rows(self) -> Iterator[list[Any]]:
        numbers = self.values.reshape(-1, len(self.layout.headings))
        for *labels, row in zip(*self.layout.labels.values(), numbers, strict=True):
            yield [*labels, *row.tolist()]


def gather(
    solutions: Sequence["Solution"], observed: Sequence[Observations], notes: Sequence[str]
) -> Estimates:
    """Each solution's estimates for its own observations, back in the table's order."""
    parts = [s.estimator(each.values) for s, each in zip(solutions, observed, strict=True)]
    values = np.concatenate(parts)
    positions = [each.positions for each in observed if each.positions is not None]
    if positions:
        values = values[np.argsort(np.concatenate(positions))]
    return Estimates(values, observed[0], notes)


def _digits(number: float) -> str:
    """Six digits, or all those before the point."""
    return f"{number:.1f}" if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"
