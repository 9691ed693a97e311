"""The one loop around every driver: stopping, time limits, interruption and progress."""

import enum
import logging
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, Protocol, TypeAlias, TypeVar

import attrs

from oracular import checkpoints
from oracular.deadlines import OutOfTime, after, deadline, now
from oracular.errors import OracularError


class Step(Protocol):
    """What a driver yields: its best answer so far, complete enough to stop on."""

    @property
    def converged(self) -> bool:
        """Whether this step meets the tolerance, so that the run can stop."""

    def figures(self) -> Mapping[str, float]:
        """A few numbers that show progress. They make up the trace."""


StepT = TypeVar("StepT", bound=Step)
ResultT = TypeVar("ResultT")
Watcher: TypeAlias = Callable[[int, Mapping[str, float]], None]
"""Is told the number and the figures of each step."""


class Status(enum.StrEnum):
    """Why a run ended."""

    CONVERGED = "converged"
    SETTLED = "settled"  # the estimator has stopped improving, but the bracket is still wide
    EXHAUSTED = "exhausted"
    OUT_OF_TIME = "out of time"
    INTERRUPTED = "interrupted"


@attrs.frozen
class Run(Generic[StepT]):
    """How a driver ended."""

    last: StepT
    status: Status
    trace: list[Mapping[str, float]]


def run_steps(
    steps: Iterable[StepT], *, seconds: float | None = None, watch: Watcher | None = None
) -> Run[StepT]:
    """Take steps until one has converged, none is left, time is up or the user presses Ctrl-C.

    Args:
        steps: What a driver yields. The first step is always taken.
        seconds: A time limit, which is read between steps. A later step is also abandoned if it
            calls `deadlines.check_time` after the limit.
        watch: A function that is called with the number and the figures of each step.

    Returns:
        The last step, the reason for stopping, and the figures of every step.
    """
    end, remaining = after(seconds), iter(steps)
    last: StepT | None = None
    status, trace = Status.EXHAUSTED, []
    try:
        while True:
            with deadline(math.inf if last is None else end):
                if (step := next(remaining, None)) is None:
                    break
            last = step
            trace.append(last.figures())
            if watch is not None:
                watch(len(trace), trace[-1])
            if last.converged:
                status = Status.CONVERGED
                break
            if now() >= end:
                status = Status.OUT_OF_TIME
                break
    except OutOfTime:
        if last is None or now() < end:  # the deadline is that of an enclosing run
            raise
        status = Status.OUT_OF_TIME
    except KeyboardInterrupt:
        if last is None:
            raise
        status = Status.INTERRUPTED
    if status in (Status.OUT_OF_TIME, Status.INTERRUPTED):
        checkpoints.stop_recording()
    if last is None:
        raise OracularError("the driver took no step")
    return Run(last, status, trace)


def despite_interrupt(finish: Callable[[], ResultT], status: Status) -> ResultT:
    """Return `finish()`, going on after a first Ctrl-C but not after a second.

    `status` is how the run ended, which tells whether there has been a first one already.
    """
    try:
        return finish()
    except KeyboardInterrupt:
        if status is Status.INTERRUPTED:
            raise
        acknowledge_interrupt()
        return finish()


def acknowledge_interrupt() -> None:
    """Tells the user, through `logging`, why the program goes on after Ctrl-C."""
    logging.getLogger("oracular").warning(
        "Interrupted: finishing with the best result so far. Press Ctrl-C again to discard it."
    )
