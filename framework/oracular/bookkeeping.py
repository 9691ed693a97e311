"""Recognises columns of numbers that are not measurements: row numbers, dates and the like.

A first column that plainly counts up is left out. Any other doubtful column is refused, because
dropping a real variable and keeping a false one both give a plausible wrong answer.
"""

import collections
import re
from collections.abc import Sequence

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.sheets import EARLIEST_YEAR, Column, Sheet, listed, loosely

LONG_RUN = 8  # this many consecutive numbers are no accident

_DAYS = np.array([1 / 24, 1, 7, 14, 30.4, 91.3, 365.25])
_UNIX_UNITS = (1, 1e3, 1e6, 1e9)  # ticks in a second
# Each way to write time as one number: its least and greatest values, and its usual steps.
_CALENDARS = [
    (EARLIEST_YEAR, 2200, np.array([1 / 12, 1 / 4, 1 / 2, 1, 2, 4, 5, 10])),
    (7000, 73_050, _DAYS),  # days since 1900, 1960 or 1970, as in Excel, Stata and R
    *((3e8 * unit, 4.2e9 * unit, 86_400 * unit * _DAYS) for unit in _UNIX_UNITS),
]
_DIGITS_OF_A_DATE = re.compile(
    r"(18|19|20|21)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?)?"
)
_DATE_HEADING = re.compile(r"(.*[ _.-])?(date|datetime|timestamp)|time|year|day")
_STEM = re.compile(r"(.*[^\d\W_])[\W_]*\d+|([^\W\d_]{1,3})_.+")


def counts_up(column: Column) -> bool:
    """Return whether a column runs as row numbers do, or as dates do in either direction.

    Sorted measurements do not: their steps are uneven, and are no calendar's.
    """
    values = column.values
    if not column.is_numeric or len(values) < 2:
        return False
    top = values[:100]  # most columns show here that they are in no order
    is_ordered = (top[1:] >= top[:-1]).all() or (top[1:] <= top[:-1]).all()
    if not is_ordered or not (abs(values) < 1e19).all():
        return False
    return _are_row_numbers(values) or _are_dates(
        values if values[0] < values[-1] else values[::-1], column.name
    )


def _are_row_numbers(values: Floats) -> bool:
    steps = np.diff(values)
    if not (steps > 0).all() or (values % 1).any():
        return False
    ones = np.count_nonzero(steps == 1)
    if ones == len(steps):
        return len(values) >= (4 if values[0] in (0, 1) or values[0] >= 100 else LONG_RUN)
    # Some rows were filtered out. Large numbers are also weeks or quarters, such as 202053.
    return bool(2 * ones > len(steps) and (ones >= LONG_RUN or values[0] >= EARLIEST_YEAR))


def _are_dates(values: Floats, heading: str) -> bool:
    steps = np.diff(values)
    if (steps < 0).any() or not steps.any():
        return False
    if _are_stamps(values):
        return True
    if not steps.all() or (periods := _calendar_steps(values)) is None:
        return False
    is_regular = any(2 * np.sum(abs(steps / each - 1) < 0.08) > len(steps) for each in periods)
    return (is_regular and (len(steps) > 1 or steps[0] == 1)) or _says_date(heading)


def _are_stamps(values: Floats) -> bool:
    """Dates that show in their digits: 20240131 and the like, or Unix times close together."""
    low, high = values.min(), values.max()
    if any(1e9 * unit < low < high < min(2.2e9 * unit, 1.01 * low) for unit in _UNIX_UNITS):
        return len(values) > 2
    return all(x % 1 == 0 and _DIGITS_OF_A_DATE.fullmatch(f"{x:.0f}") for x in values[:1000])


def _calendar_steps(values: Floats) -> Floats | None:
    low, high = values.min(), values.max()
    return next((steps for least, most, steps in _CALENDARS if least <= low and high <= most), None)


def _says_date(heading: str) -> bool:
    return bool(_DATE_HEADING.fullmatch(loosely(heading)))


def _may_count(column: Column) -> bool:
    """Dates in any order, a clock, or a count that starts again, as the months of two years do."""
    values = column.values
    if abs(values).max() > 1e19:
        return False
    steps = np.diff(values)
    if len(values) >= LONG_RUN:
        is_clock = steps[0] > 0 and np.ptp(steps) < 1e-3 * steps[0]
        if is_clock or np.count_nonzero(steps == 1) >= max(LONG_RUN - 1, 0.7 * len(steps)):
            return True
    if values.min() < EARLIEST_YEAR:
        return False
    if _says_date(column.name) or len(values) < 3:
        return _says_date(column.name)
    are_days = values.min() > 25_569 and values.max() < 55_000 and 0 < steps.min() <= 7
    are_years = values.min() >= 1900 and values.max() <= 2100
    is_near = not (values % 1).any() and (are_years or (are_days and np.median(steps) <= 31))
    return bool(is_near) or counts_up(column) or _are_stamps(values)


def stem(name: str) -> str:
    """Return what a name shares with its series: "otu" for Otu12, "sp" for sp_a, or else ""."""
    match = _STEM.fullmatch(loosely(name))
    return (match[1] or match[2]) if match else ""


def odd_ones_out(columns: Sequence[Column], least: int = 3) -> list[Column]:
    """Return the columns with a heading of their own, beside a series such as x1, x2, x3.

    The series has `least` columns or more, and no fewer than those that stand out.
    """
    stems = [stem(column.name) for column in columns]
    sizes = collections.Counter(filter(None, stems))
    odd = [column for column, each in zip(columns, stems, strict=True) if sizes[each] < 2]
    longest = max(sizes.values(), default=0)
    return odd if longest >= max(least, len(odd)) else []


def refuse_doubtful(sheet: Sheet, columns: Sequence[Column], size_option: str) -> None:
    """Raise InputError if some of `columns` may be bookkeeping, and not variables.

    Call it where the number of variables comes from the table. `size_option`, such as "--dim",
    is the option by which a user states that number, and so settles the doubt.
    """
    if len(columns) < 2:
        return
    sheet.numbers(columns)  # a bad cell is the first thing to report
    whole = {column for column in columns if not (column.values % 1).any()}
    remedy = f"give {size_option} {len(columns)}"
    # Where every column looks so, they are measurements that happen to be of that size.
    if 0 < len(found := list(filter(_may_count, columns))) < len(columns):
        raise ambiguous(sheet, found, "may hold dates or row numbers", remedy)
    # Three rows are too few to be sure, but the column may differ from the others in kind.
    first = columns[0]
    is_apart = whole == {first} or (first.name.isalpha() and len(first.name) > 1)
    if is_apart and first.values.tolist() in ([0, 1, 2], [1, 2, 3]):
        raise ambiguous(sheet, columns[:1], "may hold row numbers", remedy)
    if found := [column for column in odd_ones_out(columns) if column in whole]:
        raise ambiguous(sheet, found, "may be bookkeeping, since the others form a series", remedy)


def ambiguous(sheet: Sheet, columns: Sequence[Column], why: str, remedy: str) -> InputError:
    """Return the error for doubtful columns. `remedy` tells how to have them read as data."""
    names = [column.name for column in columns]
    subject, them = ("column", "it") if len(names) == 1 else ("columns", "them")
    typed = ",".join(names[:20])
    typed = typed if re.fullmatch(r"[\w,.-]+", typed) else f'"{typed}"'
    return InputError(
        f"{subject} {listed(names)} of {sheet.source} {why}: leave {them} out with "
        f"--ignore {typed}, or {remedy} to read {them} as data"
    )


def usable_features(sheet: Sheet, candidates: Sequence[Column], *, strict: bool) -> list[Column]:
    """Return the `candidates` for a model's features, less the ignored and a first that counts up.

    Row numbers leak the class in a file that is sorted by it, so those in a later column are
    refused. With `strict` so is that first column, for a defence whose guarantee needs features
    that no row's values can change.
    """
    columns = [column for column in candidates if not column.is_ignored]
    if len(columns) < 2:
        return columns
    kept = [column for column in columns if strict or not column.counts_up]
    runs = (np.arange(sheet.rows), np.arange(1, sheet.rows + 1)) * (sheet.rows >= LONG_RUN)
    found = [
        column
        for column in kept
        if column.counts_up
        or any(column.values[-1] == run[-1] and np.array_equal(column.values, run) for run in runs)
    ]
    if found and len(kept) > 1:
        raise ambiguous(sheet, found, "may hold row numbers", "list all the --features")
    return kept
