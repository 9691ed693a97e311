"""The sizes past which a file is refused, before any work is spent on it."""

from oracular import InputError

TEXT_BYTES = 500_000_000
WORKBOOK_BYTES = 200_000_000  # once unpacked
WORKBOOK_CELLS = 30_000_000  # empty ones too, which take no bytes
ROWS = 10_000_000
COLUMNS = 200_000
ROW_BYTES = 10_000_000
CELLS = 200_000_000


def check(count: int, limit: int, unit: str) -> None:
    """Raise `InputError` if a `count` of some `unit`, such as "rows", is past its limit."""
    if count > limit:
        raise InputError(f"too large: the limit is {limit:,} {unit}")


def check_text(content: str) -> int:
    """Counts the line ends. Cells are counted by their separators, before any is split off."""
    lines = content.count("\n") or content.count("\r")
    check(rows := max(lines, 1), ROWS, "rows")
    if len(content) > CELLS or len(content) > COLUMNS * (lines + 1):
        cells = max(map(content.count, ",;\t"))
        if cells < rows:  # too few to be the separators
            cells = content.count(" ")
        check(cells, CELLS, "cells")
        check(cells // rows, COLUMNS, "columns")
        check(len(content) // rows, ROW_BYTES, "bytes in a row")
    return lines


def check_shape(rows: int, columns: int) -> None:
    """Raise `InputError` if a table has too many rows, columns or cells."""
    check(rows, ROWS, "rows")
    check(columns, COLUMNS, "columns")
    check(rows * columns, CELLS, "cells")
