"""When the command began, since `--seconds` covers loading a user's model too."""

import contextlib
import contextvars
from collections.abc import Iterator

from oracular.deadlines import now

_INTERPRETER_SECONDS = 0.5  # for starting Python and importing the commands
_began: contextvars.ContextVar[float | None] = contextvars.ContextVar("began", default=None)


@contextlib.contextmanager
def timing_the_command() -> Iterator[None]:
    """Note when the command began, for `start_up_seconds` within this block."""
    token = _began.set(now())
    try:
        yield
    finally:
        _began.reset(token)


def start_up_seconds() -> float:
    """Return the seconds since the command began, or 0 in a sweep's cell."""
    began = _began.get()
    return 0 if began is None else _INTERPRETER_SECONDS + now() - began
