"""When the command began, since `--seconds` covers loading a user's model too."""

import contextlib
import contextvars
from collections.abc import Iterator

from oracular.deadlines import now

_INTERPRETER_SECONDS = 0.5  # for starting Python and importing the commands
_began: contextvars.ContextVar[float | None] = contextvars.ContextVar("began", default=None)


@contextlib.contextmanager
def timing_the_command() -> Iterator[None]:
    token = _began.set(now())
    try:
        yield
    finally:
        _began.reset(token)


def start_up_seconds() -> float:
    """How long the command has run. A sweep's cell, which is no command of its own, has no past."""
    began = _began.get()
    return 0 if began is None else _INTERPRETER_SECONDS + now() - began
