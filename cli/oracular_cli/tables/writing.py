"""Writes a table as CSV."""

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from oracular.files import write_atomically
from oracular.spelling import guarded


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Saves UTF-8 CSV: floats in full, None as an empty cell, and text that cannot run."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    # A spreadsheet may split at these too, and so find a formula in the middle of a cell.
    careful = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    for row in itertools.chain([header], rows):
        cells = [cell if type(cell) is float else _cell(cell) for cell in row]
        splits = any(isinstance(cell, str) and (";" in cell or "\t" in cell) for cell in cells)
        lone_text = len(cells) == 1 and isinstance(cells[0], str)
        (careful if splits or lone_text else writer).writerow(cells)
    text = stream.getvalue()
    # Without a byte-order mark, Excel garbles whatever is not ASCII.
    write_atomically(path, text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def _cell(value: object) -> object:
    plain = value.item() if isinstance(value, np.generic) else value
    return plain if plain is None or isinstance(plain, int | float) else guarded(str(plain))
