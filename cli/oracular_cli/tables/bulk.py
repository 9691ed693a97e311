"""The short cut for large files: both ends are read with care, and pandas reads the middle.

pandas only gets rows that leave nothing to judge. On any other, the file is read the usual way.
"""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.cells import Tally, values_of
from oracular_cli.tables.cells import Cells
from oracular_cli.tables.excerpts import Excerpt, IrregularError
from oracular_cli.tables.grid import SEPARATOR
from oracular_cli.tables.layout import Layout

if TYPE_CHECKING:
    import pandas as pd

WORTHWHILE_CHARACTERS = 4_000_000  # below this, importing pandas costs more than it saves
WORTHWHILE_LINES = 200  # and below this, its upkeep for each column does
_GAPS = ["", "NA", "N/A", "NaN", "nan", "NULL", "null", "?", ".", "#N/A"]
_MARK = re.compile("[.,]")


class Middle:
    """The rows between an excerpt's ends. They are read once, whatever becomes of the ends."""

    def __init__(self, excerpt: Excerpt, layout: Layout, mark: str, ends: Cells) -> None:
        self._excerpt, self._layout, self._mark = excerpt, layout, mark
        self._before = self._seam(ends)
        self._shows_mark = bool((np.floor(ends.values) < ends.values).any())
        self._tallies = [Tally() for _ in range(layout.width)]
        self._text: dict[int, list[Any]] = {index: [] for index in layout.text}
        # With room for the ends, so that the values are never copied.
        self._values = np.empty((layout.width, excerpt.middle_lines + len(ends.lines)))
        self._lines, self._stop = list[Ints](), self._before
        for frame, lines in self._frames(self._options()):
            self._take(frame, self._values[:, self._stop : self._stop + len(lines)])
            self._lines.append(lines)
            self._stop += len(lines)

    def between(self, ends: Cells) -> Cells:
        """All the rows. The ends may have lost a first row, or last ones, since they were given."""
        seam = self._seam(ends)
        after = len(ends.lines) - seam
        values = self._values[:, self._before - seam : self._stop + after]
        values[:, :seam], values[:, -after:] = ends.values[:, :seam], ends.values[:, seam:]

        def spell(indices: Sequence[int]) -> list[list[str]]:
            parts = zip(ends.spell(indices), self._spell(indices), strict=True)
            return [outer[:seam] + inner + outer[seam:] for outer, inner in parts]

        lines = np.concatenate([ends.lines[:seam], *self._lines, ends.lines[seam:]])
        tallies = [a + b for a, b in zip(ends.tallies, self._tallies, strict=True)]
        return attrs.evolve(ends, lines=lines, values=values, tallies=tallies, spell=spell)

    def _seam(self, ends: Cells) -> int:
        seam = int(np.searchsorted(ends.lines, len(self._excerpt.head), side="right"))
        if not 0 < seam < len(ends.lines):
            raise IrregularError
        return seam

    def _options(self) -> dict[str, Any]:
        # Between spaces, an empty cell can only come from a row that is too short.
        gaps = _GAPS[1:] if self._layout.body.delimiter == " " else _GAPS
        return {
            "dtype": dict.fromkeys(self._text, object) or None,
            "keep_default_na": False,
            "na_values": dict.fromkeys(self._layout.numeric, gaps) if self._text else gaps,
        }

    def _take(self, frame: "pd.DataFrame", values: Floats) -> None:
        for index, (_, series) in enumerate(frame.items()):
            column = series.to_numpy()[1:]
            if column.dtype.kind in "iuf":
                if index < len(values):
                    values[index] = column
                elif not np.isnan(column).all():
                    raise IrregularError
                continue
            if index in self._text:
                self._text[index].append(column)
                cells = column.tolist()
            else:
                cells = [str(cell) for cell in column.tolist()]
                if not self._shows_mark and any(map(_MARK.search, cells)):
                    raise IrregularError
            if index < len(values):
                values[index] = values_of(cells, self._mark, self._tallies[index])
            elif "".join(cells).strip():
                raise IrregularError
            if self._layout.body.delimiter == " " and "" in cells:
                raise IrregularError

    def _spell(self, indices: Sequence[int]) -> list[list[str]]:
        blocks = {index: self._text.get(index, []) for index in indices}
        if unread := [index for index in indices if index not in self._text]:
            for frame, _ in self._frames({"usecols": unread, "dtype": object, "na_filter": False}):
                for index in unread:
                    blocks[index].append(frame[index].to_numpy()[1:])
        return [
            [cell.replace("\r\n", "\n") for block in blocks[index] for cell in block.tolist()]
            for index in indices
        ]

    def _frames(self, options: dict[str, Any]) -> "Iterator[tuple[pd.DataFrame, Ints]]":
        """Blocks of rows, and their lines. Each starts with a row of zeros that is not the file's:
        pandas takes its width from the first row, and then refuses any that is longer."""
        import pandas as pd

        layout, delimiter = self._layout, self._layout.body.delimiter or SEPARATOR
        count = max(layout.width, *(row.count(SEPARATOR) + 1 for row in layout.body.rows))
        # From 3.1 the default parser is exact, and this option is deprecated.
        if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
            options = options | {"float_precision": "round_trip"}
        zeros = (delimiter.join("0" * count) + "\n").encode()
        for block, lines in self._excerpt.blocks(layout):
            try:
                with warnings.catch_warnings(action="error"):
                    frame = pd.read_csv(
                        io.BytesIO(zeros + block),
                        sep=r"\s+" if delimiter == " " else delimiter,
                        decimal=self._mark,
                        header=None,
                        skipinitialspace=b" " in block,  # which is slower
                        low_memory=False,  # otherwise it lets some rows through that are too long
                        **options,
                    )
            except (ValueError, Warning) as error:
                raise IrregularError from error
            if len(frame) != len(lines) + 1:
                raise IrregularError
            yield frame, lines
