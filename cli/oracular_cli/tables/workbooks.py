"""Turns an xlsx workbook into rows."""

import io
import warnings
import zipfile
from collections.abc import Iterable, Sequence

import numpy as np

from oracular import InputError
from oracular.spelling import is_number
from oracular_cli.tables import limits
from oracular_cli.tables.grid import SEPARATOR, RawRows, joined
from oracular_cli.tables.headers import holds_names


def read_workbook(content: bytes, named: Sequence[str]) -> RawRows:
    """The one visible sheet that holds a table; sheets of notes are passed over."""
    try:
        grids = _visible_sheets(content)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError("not an xlsx workbook, or a damaged one: save it again") from error
    tops = {title: [g.cells(i) for i in range(min(len(g), 50))] for title, g in grids.items()}
    numeric = [t for t, top in tops.items() if any(is_number(c) for row in top for c in row)]
    asked = [t for t, top in tops.items() if any(holds_names(row, named) for row in top)]
    titles = asked or numeric or [title for title, top in tops.items() if top]
    if len(titles) > 1:
        raise InputError(
            f"the sheets {titles[0]!r} and {titles[1]!r} both hold tables: "
            "hide the others, or save the one that you mean as CSV"
        )
    if not titles:
        raise InputError("no rows of data")
    return grids[titles[0]]


def _visible_sheets(content: bytes) -> dict[str, RawRows]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
    limits.check(unpacked, limits.WORKBOOK_BYTES, "bytes for a workbook, once unpacked")
    import openpyxl

    grids = {}
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it drops
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs record a wrong size
                grids[sheet.title] = _grid(sheet.iter_rows(values_only=True))
    return grids


def _spelled(value: object) -> str:
    text = str(value).replace(SEPARATOR, " ")
    # A stored 1.234 must not pass for a thousand, whatever the cells of text around it show.
    return (
        text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
    )


def _grid(values: Iterable[Sequence[object]]) -> RawRows:
    rows, stored, height, width = [], 0, 0, 0
    for row in values:
        rows.append(joined(["" if value is None else _spelled(value) for value in row]))
        stored += len(row)
        # A cell that is only formatted, however far away, is no part of the table.
        if filled := rows[-1].rstrip():
            height, width = height + 1, max(width, filled.count(SEPARATOR) + 1)
        limits.check(max(stored, height * width), limits.WORKBOOK_CELLS, "cells in a sheet")
    return RawRows.of(rows, np.arange(1, len(rows) + 1), "", from_text=False)
