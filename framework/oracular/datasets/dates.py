"""Reads dates and times as days since 1970."""

import contextlib
import math
import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)
_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_LOOKS_LIKE_A_DATE = re.compile(r"\d{4}[-/]\d|\d\d?[-/. ]?\w+[-/. ]?\d\d|\w+ \d\d?, \d{4}")
_SAMPLED_CELLS = 400
_LEAST_SHARE = 0.95  # so that a mistyped date is reported, and does not turn the rest into text


def days(cell: str, day_format: str) -> float:
    """The days from 1 January 1970 to a date, or NaN if the cell is not one.

    The cell is in ISO 8601, or in the `strptime` format `day_format` with an optional time of
    day. A time with no zone is taken as UTC.
    """
    with contextlib.suppress(ValueError):
        return _days_to(datetime.fromisoformat(cell))
    for time in _TIMES if ":" in cell else _TIMES[:1]:
        with contextlib.suppress(ValueError):
            return _days_to(datetime.strptime(cell, day_format + time))
    return math.nan


def as_text(day: float) -> str:
    """The inverse of `days`, in ISO 8601 and to the second."""
    moment = _EPOCH + timedelta(seconds=round(day * _DAY.total_seconds()))
    return moment.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")


def formats_of(cells: Collection[str]) -> list[str]:
    """The formats in which these distinct cells are dates.

    There is none for other text, and there are two where the day could be the month.
    """
    sample = sorted(cells)[:: len(cells) // _SAMPLED_CELLS + 1]
    if not sample or not _LOOKS_LIKE_A_DATE.match(middle := sample[len(sample) // 2]):
        return []
    readings = {
        tuple(day for cell in sample if not math.isnan(day := days(cell, each))): each
        for each in reversed(_FORMATS)
        if not math.isnan(days(middle, each))
    }
    least = max([_LEAST_SHARE * len(sample), *map(len, readings)])
    return [each for found, each in readings.items() if len(found) >= least]


def _days_to(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / _DAY
