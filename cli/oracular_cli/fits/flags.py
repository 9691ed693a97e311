"""What a person can act on: the suspect rows, and the table without them."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from oracular.arrays import Ints
from oracular.datasets.data import Dataset
from oracular.datasets.images import Images
from oracular.files import write_atomically
from oracular.poisoning.fit import Fit
from oracular.sheets import Column, Sheet
from oracular.spelling import number
from oracular_cli.fits.inputs import Source, svmlight_text
from oracular_cli.tables import write_table

HEADER = ["row", "id", "suspicion", "flagged", "given", "suggested", "reason", "doubt"]


def described(fit: Fit, data: Dataset, rows: Ints) -> Iterator[tuple[Any, ...]]:
    """The cells of `HEADER` for those of the user's rows. A row with no ID goes by its number."""
    numbers, places = (rows + 1).tolist(), np.searchsorted(data.given_rows(), rows)
    reasons = dict(zip(fit.flagged.tolist(), fit.reasons or (), strict=False))
    doubts = {row: each.name for each in fit.doubts[::-1] for row in each.rows.tolist()}
    return zip(
        numbers,
        numbers if data.ids is None else [data.ids[at] for at in places.tolist()],
        fit.suspicion[rows].tolist(),
        np.where(np.isin(rows, fit.flagged), "yes", "no").tolist(),
        fit.labels_of(data.targets[places]).tolist(),
        fit.labels_of(fit.suggested[rows]).tolist(),
        [reasons.get(row, "") for row in rows.tolist()],
        [doubts.get(row, "") for row in rows.tolist()],
        strict=True,
    )


def write_flags(path: Path, fit: Fit, data: Dataset) -> None:
    """Every labelled row: the flagged ones first, and the most suspect first among them."""
    rows = data.given_rows()
    order = np.lexsort((-fit.suspicion[rows], ~np.isin(rows, fit.flagged)))
    write_table(path, HEADER, described(fit, data, rows[order]))


def write_cleaned(path: Path, fit: Fit, source: Source) -> None:
    """The unflagged rows, whole. Sparse files keep their format, and images become an .npz."""
    kept = np.delete(np.arange(len(fit.suspicion)), fit.flagged)
    if isinstance(source, Sheet):
        columns = [list(_respelt(column)) for column in source.columns]
        rows = list(zip(*columns, strict=True))
        names = ["" if column.is_index else column.name for column in source.columns]
        lines = ([names] if source.has_header else []) + [list(rows[row]) for row in kept.tolist()]
        write_table(path, lines[0], lines[1:])
    elif isinstance(source, Images):
        pixels, labels = source.labelled()
        write_atomically(path, Images(path, pixels[kept], labels[kept]).as_npz())
    elif source.targets is None:
        scipy.sparse.save_npz(packed := io.BytesIO(), source.matrix[kept])
        write_atomically(path, packed.getvalue())
    else:
        write_atomically(path, svmlight_text(source.matrix[kept], source.targets[kept]))


def _respelt(column: Column) -> Iterator[str | float]:
    """The cells as typed, but for numbers such as 1,5 and 1.200 that CSV would read otherwise."""
    for cell, value in zip(column.cells, column.values.tolist(), strict=True):
        is_number = column.is_numeric and value == value
        yield value if is_number and ("," in cell or number(cell) != value) else cell
