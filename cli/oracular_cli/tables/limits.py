"""The sizes past which a file is refused, before any work is spent on it."""

import numpy as np

from oracular import InputError

TEXT_BYTES = 500_000_000
WORKBOOK_BYTES = 200_000_000  # once unpacked
WORKBOOK_CELLS = 30_000_000  # empty ones too, which take no bytes
ROWS = 10_000_000
COLUMNS = 200_000
ROW_BYTES = 10_000_000
CELLS = 200_000_000

_BLOCK = 1 << 18


def check(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"too large: the limit is {limit:,} {unit}")


def check_text(content: bytes) -> int:
    """Counts the line ends. Cells are counted by their separators, before any is split off."""
    lines = _count(content, b"\n")
    rows = max(lines or _count(content, b"\r"), 1)
    check(rows, ROWS, "rows")
    if len(content) > CELLS or len(content) > COLUMNS * (lines + 1):
        cells = max(_count(content, mark) for mark in (b",", b";", b"\t"))
        if cells < rows:  # too few to be the separators
            cells = _count(content, b" ")
        check(cells, CELLS, "cells")
        check(cells // rows, COLUMNS, "columns")
        check(len(content) // rows, ROW_BYTES, "bytes in a row")
    return lines


def _count(content: bytes, mark: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(content, np.uint8)
    starts = range(0, len(codes), _BLOCK)
    return sum(int(np.count_nonzero(codes[at : at + _BLOCK] == mark[0])) for at in starts)


def check_shape(rows: int, columns: int) -> None:
    check(rows, ROWS, "rows")
    check(columns, COLUMNS, "columns")
    check(rows * columns, CELLS, "cells")
