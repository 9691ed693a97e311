"""Opens a file of any supported kind, and takes it through the steps of reading."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import attrs
import numpy as np

from oracular import InputError
from oracular.cells import Tally
from oracular.sheets import Sheet
from oracular_cli.tables import bulk, limits, text
from oracular_cli.tables.cells import Cells, read_cells
from oracular_cli.tables.columns import columns_of, marked
from oracular_cli.tables.decimals import decimal_mark
from oracular_cli.tables.delimiters import OneOrTwoError
from oracular_cli.tables.excerpts import Excerpt, IrregularError
from oracular_cli.tables.grid import RawRows, refusal, shown
from oracular_cli.tables.headers import holds_names
from oracular_cli.tables.layout import Layout, find_layout
from oracular_cli.tables.npy import read_array
from oracular_cli.tables.totals import count_totals
from oracular_cli.tables.transposing import transposed

_NPY, _ZIP = b"\x93NUMPY", b"PK\x03\x04"

Observe: TypeAlias = Callable[[Sheet], int]


def read_sheet(
    path: Path,
    *,
    width: int | None = None,
    named: Sequence[str] = (),
    observe: Observe | None = None,
    ignore: str | Sequence[str] | None = None,
    transpose: bool = False,
) -> Sheet:
    """Reads CSV, TSV, space-separated text, xlsx or npy, from a file or, for `-`, standard input.

    `width` is how many numbers make an observation, and `named` the columns that the user asked
    for. `observe` counts the observations in a sheet, or raises InputError if it is of no use.
    All three only settle what the file leaves open; the caller still checks the result.
    `ignore` names columns to mark as ignored, in a list or with commas. With `transpose`, the
    file's rows are the sheet's columns, and `ignore` may name either its rows or its columns.
    """
    source = ("standard input" if str(path) == "-" else str(path)) + " (transposed)" * transpose

    def count(sheet: Sheet) -> int:
        sheet = marked(sheet, ignore, transpose)
        if observe:
            return observe(sheet)
        for name in named:
            sheet.column(name)
        return sheet.rows if len(sheet.measurements(width)) == width else 1

    try:
        sheet = _Request(source, width, named, count, transpose).read(path)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error
    except MemoryError as error:
        raise InputError(f"{source}: too large for the memory that is free") from error
    except InputError as error:
        joint = ", " if str(error).startswith("line ") else ": "
        raise InputError(f"{source}{joint}{error}") from error
    sheet = marked(sheet, ignore, transpose)
    if both := [c.name for c in sheet.columns if c.is_ignored and holds_names([c.name], named)]:
        raise InputError(f"the column {both[0]!r} is needed, so it cannot be ignored")
    return sheet


@attrs.frozen
class _Request:
    source: str
    width: int | None
    named: Sequence[str]
    observe: Observe
    transpose: bool

    def read(self, path: Path) -> Sheet:
        """The kind of a file is told by its content, since a pipe has no name to go by."""
        content = _open(path)
        if isinstance(content, Path) or content.startswith(_NPY):
            return read_array(content, self.source, self.transpose)
        if content.startswith(_ZIP):
            from oracular_cli.tables.workbooks import read_workbook

            return self._settled(*self._readings(read_workbook(content, self.named)))
        decoded = text.decode(content)
        del content
        lines = limits.check_text(decoded)
        try:
            return self._read_text(decoded, lines)
        except OneOrTwoError:
            usable = []
            for width in (1, 2):
                sheet = attrs.evolve(self, width=width)._read_text(decoded, lines)
                with contextlib.suppress(InputError):
                    self.observe(sheet)
                    usable.append(sheet)
            if len(usable) != 1:
                raise
            return usable[0]

    def _read_text(self, decoded: str, lines: int) -> Sheet:
        readings = None
        is_large = len(decoded) >= bulk.WORTHWHILE_CHARACTERS and lines >= bulk.WORTHWHILE_LINES
        if is_large and not self.transpose:
            # The ends alone may be refused where the whole is not: say, if cut inside a cell.
            with contextlib.suppress(IrregularError, InputError):
                excerpt = Excerpt.of(decoded, lines)
                readings = self._readings(excerpt.ends(self.width), excerpt)
        return self._settled(*(readings or self._readings(text.split(decoded, self.width))))

    def _readings(
        self, grid: RawRows, excerpt: Excerpt | None = None
    ) -> tuple[Layout, list[Sheet]]:
        """The table and, if its first row is in doubt, the one with that row as its header."""
        grid, notes = transposed(grid) if self.transpose else (grid, [])
        layout = find_layout(grid, self.named)
        layout.notes[:0] = notes
        mark = decimal_mark(layout)
        middle = excerpt and bulk.Middle(excerpt, layout, mark, read_cells(layout, mark))

        def cells_of(layout: Layout) -> Cells:
            cells = read_cells(layout, mark)
            return middle.between(cells) if middle else cells

        layouts = [layout, layout.headed()] if layout.doubt and len(layout.body) > 1 else [layout]
        return layout, [_sheet(self.source, each, cells_of) for each in layouts]

    def _settled(self, layout: Layout, sheets: list[Sheet]) -> Sheet:
        """Of two readings, the one that the caller can use. If neither, the caller says why."""
        if layout.doubt is None or len(sheets) == 1:
            return sheets[0]
        counts = {}
        for sheet in sheets:
            with contextlib.suppress(InputError):
                counts[sheet] = self.observe(sheet)
        if not counts:
            return sheets[0]
        usable = [s for s in counts if s.rows == self.width != 1 == layout.width] or list(counts)
        line, row = layout.body.lines[0], layout.body.rows[0]
        # Where each row stands alone, one row more changes no other row's answer.
        if len(usable) > 1 and not (layout.doubt.is_common and counts[sheets[0]] == sheets[0].rows):
            raise refusal(line, row, f"may be a header or data: {layout.doubt.fix}")
        if len(usable) == 1 and usable[0] is sheets[0]:
            return sheets[0]
        taken = "data: if it is a header, delete it" if len(usable) > 1 else "the header"
        note = f"line {line}, {shown(row)}, is read as {taken}"
        return attrs.evolve(usable[0], notes=(*usable[0].notes, note))


def _open(path: Path) -> bytes | Path:
    """The file's content or, for an array that can be mapped, still its path."""
    if str(path) == "-":
        content = sys.stdin.buffer.read(limits.TEXT_BYTES + 1)
    else:
        with path.open("rb") as stream:
            if path.is_file() and stream.peek(len(_NPY)).startswith(_NPY):
                return path
            size = path.stat().st_size
            limits.check(size, limits.TEXT_BYTES, "bytes")
            content = stream.read(size or limits.TEXT_BYTES + 1)
    limits.check(len(content), limits.TEXT_BYTES, "bytes")
    return content


def _sheet(source: str, layout: Layout, cells_of: Callable[[Layout], Cells]) -> Sheet:
    cells = cells_of(layout)
    columns, notes = columns_of(layout, cells), list(layout.notes)
    if count := count_totals(layout, columns):
        notes += layout.body.left_out(range(-count, 0), ", a row of totals")
        layout = attrs.evolve(layout, body=layout.body[:-count])
        columns = columns_of(layout, cells := cells_of(layout))
    if not columns:
        raise InputError("no rows of data")
    for name, tally, values in zip(layout.header or (), cells.tallies, cells.values, strict=False):
        if name and np.isnan(values[0]) and tally == Tally() and np.isnan(values).all():
            notes.append(f"the column {name!r} is empty")
    return Sheet(source, tuple(columns), layout.header is not None, cells.lines, tuple(notes))
