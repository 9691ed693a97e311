"""Time limits that reach inside a long computation.

A limit is stored in a context variable, and long loops call `check_time`, which raises once it has
passed. No signal or timer is involved, so limits work in any thread and on any platform.

    with time_limit(seconds):                       # around a whole run
        extra = within(0.25, optional_work)         # None if it needs over a quarter of the time
        for block in blocks:
            check_time()                            # anywhere inside it
"""

import contextlib
import contextvars
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from oracular.errors import InputError, NoResultInTime

T = TypeVar("T")

# A run promises to end within 1.5 S + 5 seconds. One of those is for the work between two checks.
_OVERRUN, _GRACE_SECONDS = 1.5, 4.0

_deadline = contextvars.ContextVar("deadline", default=math.inf)


class OutOfTime(BaseException):
    """Raised by `check_time`. Like KeyboardInterrupt, it passes through `except Exception`."""


def now() -> float:
    """The time in seconds, on the clock that deadlines refer to."""
    return time.monotonic()


def time_left() -> float:
    """Seconds until the nearest deadline, or infinity if there is none."""
    return _deadline.get() - now()


def check_time() -> None:
    """Raises `OutOfTime` past the deadline. Call it in any loop that may run for a second."""
    if time_left() < 0:
        raise OutOfTime


@contextlib.contextmanager
def deadline(end: float) -> Iterator[None]:
    """Makes `check_time` raise from the time `end` on. An enclosing deadline still applies."""
    token = _deadline.set(min(end, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(token)


@contextlib.contextmanager
def time_limit(seconds: float | None, *, start_up: float = 0) -> Iterator[float]:
    """Limits a run that was given `seconds`, with its set-up and finish, to 1.5 `seconds` + 5.

    `start_up` is the part of that allowance, in seconds, that was spent before this call.
    Yields the time at which `seconds` will have passed, which is when the run should begin to
    finish. Raises `NoResultInTime` if the limit is reached and nothing inside handles that.
    """
    if seconds is None:
        yield math.inf
        return
    due = after(seconds)
    try:
        with deadline(now() + _OVERRUN * seconds + _GRACE_SECONDS - start_up):
            yield due
    except OutOfTime:
        raise NoResultInTime(
            "there is no result yet: the time limit is too short to set up this problem, take a "
            "first step and check it. Allow more seconds, or set no limit"
        ) from None


def after(seconds: float | None) -> float:
    """The time when a user's `seconds` will have passed, or infinity for None."""
    if seconds is not None and not seconds > 0:
        raise InputError(f"seconds must be above zero, not {seconds!r}")
    return math.inf if seconds is None else now() + seconds


def within(share: float, work: Callable[[], T]) -> T | None:
    """The result of `work`, or None if it takes more than that share of the time left."""
    try:
        with deadline(now() + share * time_left()):
            return work()
    except OutOfTime:
        return None


def while_time_allows(stages: Iterable[T]) -> Iterator[T]:
    """Yields the first of some refinements, and others until a quarter of the time left is gone.

    If each stage costs as much as all those before it, half of the time is left at the end.
    """
    end = now() + time_left() / 4
    for stage in stages:
        yield stage
        if now() > end:
            return
