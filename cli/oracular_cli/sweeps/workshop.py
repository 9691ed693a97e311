"""Gives each running cell a process to itself, on this machine or on a worker of a cluster.

So a crash costs one cell and names it, and every cell has one thread wherever it runs.
"""

import contextlib
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import warnings
import weakref
from collections.abc import Generator, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path, PurePath
from typing import Any

import attrs
import joblib
from joblib.externals import loky

from oracular_cli.sweeps.jobs import Failed, FinishedCell, Job, carry_out

# Sums depend on how threads share them out, so any other number could change a result.
_ONE_THREAD = dict.fromkeys(
    [*joblib.ParallelBackendBase.MAX_NUM_THREADS_VARS, "LOKY_MAX_CPU_COUNT"], "1"
)
_ATTEMPTS = 2  # a process may be killed through no fault of its cell


class Workshop:
    """Processes that last as long as this object, and the copies of files that they read."""

    def __init__(self, files: Mapping[PurePath, Mapping[str, bytes]], within: str | None = None):
        self._scratch = Path(tempfile.mkdtemp(prefix="oracular-sweep-", dir=within))
        self._idle: list[Any] = []
        self._all: list[Any] = []
        self._lock = threading.Lock()
        # Nothing is sent. The system closes our end when this process dies, on any platform.
        self._lifeline, ours = multiprocessing.Pipe(duplex=False)
        self.close = weakref.finalize(self, _close, self._all, self._lock, self._scratch, ours)
        self._copies: dict[PurePath, Path] = {}
        for number, (path, contents) in enumerate(files.items()):
            folder = self._scratch / str(number)
            for name, content in contents.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            self._copies[path] = folder / path.name

    def carry_out(self, job: Job) -> FinishedCell | Failed:
        """Waits for the job. Many threads may call this at once."""
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(loky.BrokenProcessPool):
                outcome = self._attempt(job.with_files(self._copies))
                return self._naming_originals(outcome) if isinstance(outcome, Failed) else outcome
        return Failed(job.key, "its process died twice: it crashed, or ran out of memory")

    def _attempt(self, job: Job) -> FinishedCell | Failed:
        with self._lock:
            if not self.close.alive:
                return Failed(job.key, "the sweep has ended")
            if not self._idle:
                self._all.append(self._new_process())
                self._idle.append(self._all[-1])
            process = self._idle.pop()
            future = process.submit(carry_out, job, self._scratch)
        outcome: FinishedCell | Failed = future.result()
        self._idle.append(process)
        return outcome

    def _new_process(self) -> Any:
        return loky.ProcessPoolExecutor(
            1, env=_ONE_THREAD, initializer=_serve, initargs=(self._lifeline, self._scratch)
        )

    def _naming_originals(self, failure: Failed) -> Failed:
        reason = failure.reason
        for path, copy in self._copies.items():
            reason = reason.replace(str(copy), str(path))
        return attrs.evolve(failure, reason=reason)


def on_this_machine(
    jobs: Sequence[Job], workers: int | None
) -> Generator[FinishedCell | Failed, None, None]:
    """Each job's outcome as soon as it is known. By default there is a worker for each core."""
    parallel = joblib.Parallel(
        min(workers or joblib.cpu_count(), len(jobs)),
        backend="threading",  # the threads only wait for the workshop's processes
        batch_size=1,
        return_as="generator_unordered",
    )
    with warnings.catch_warnings(), contextlib.closing(Workshop({})) as workshop:
        warnings.filterwarnings("ignore", r"\d+ tasks ")  # on what Ctrl-C leaves undone
        yield from parallel(map(joblib.delayed(workshop.carry_out), jobs))


def _close(processes: list[Any], lock: threading.Lock, scratch: Path, pipe: Connection) -> None:
    with lock:
        for process in processes:
            process.shutdown(kill_workers=True)
    pipe.close()
    shutil.rmtree(scratch, ignore_errors=True)


def _serve(lifeline: Connection, scratch: Path) -> None:
    # At Ctrl-C a run gives its best result so far, which must not pass for a finished cell.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # standard output is for the sweep's own report

    def leave_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv_bytes()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
