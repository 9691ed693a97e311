"""Where the `oracular` command starts."""

import atexit
import gc
import os
import signal
import sys

_INTERRUPTED = 130


def start() -> None:
    """Prepares this process, and runs the command."""
    interrupts = _Interrupts()
    # Imports make many objects and no garbage. Looking for some only slows a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if "--json" in sys.argv and sys.stdout is not None:
        _keep_stdout_from_compiled_code()
    from oracular import registry
    from oracular_cli.app import main

    registry.installed()  # here, Ctrl-C cannot be mistaken for a plugin that failed to load
    try:
        interrupts.may_lose_work = True
        main()
    except (Exception, KeyboardInterrupt):
        # A library that is interrupted while it loads may raise any error in its place.
        if not interrupts.seen:
            raise
        sys.exit(_INTERRUPTED)
    finally:
        interrupts.may_lose_work = False


class _Interrupts:
    """Ctrl-C raises `KeyboardInterrupt` while a command runs, and otherwise just exits."""

    def __init__(self) -> None:
        self.may_lose_work = self.seen = False
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # not a background job
            signal.signal(signal.SIGINT, self._handle)

    def _handle(self, *_: object) -> None:
        if not self.may_lose_work:
            os._exit(_INTERRUPTED)
        self.seen = True
        raise KeyboardInterrupt


def _keep_stdout_from_compiled_code() -> None:
    """C libraries and child processes write to descriptor 1, so that now leads to stderr."""
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
    os.dup2(2, 1)


if __name__ == "__main__":
    start()
