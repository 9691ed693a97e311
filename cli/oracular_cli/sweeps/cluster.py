"""Runs cells on a Dask cluster. Files travel with them, so its workers need no shared disk."""

import concurrent.futures
import multiprocessing
import threading
import warnings
from collections.abc import Generator, Iterable, Sequence
from pathlib import PurePath
from typing import Any

from oracular import InputError, OracularError
from oracular_cli.sweeps.inputs import Input
from oracular_cli.sweeps.jobs import Failed, FinishedCell, Job
from oracular_cli.sweeps.workshop import Workshop

try:
    import distributed
except ImportError as error:
    raise InputError("--scheduler needs Dask: pip install '.[cluster]'") from error

_SECONDS_TO_CONNECT = 10


class _Luggage:
    """A sweep's files. Dask drops it when the client has gone, and that closes its workshop."""

    def __init__(self, files: dict[PurePath, dict[str, bytes]]) -> None:
        self._files, self._lock = files, threading.Lock()
        self._workshop: Workshop | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Luggage, (self._files,)

    def workshop(self) -> Workshop:
        with self._lock:
            if self._workshop is None:
                # A daemon may start no process, lest it be orphaned. Ours end with their parent.
                multiprocessing.current_process().daemon = False
                self._workshop = Workshop(self._files, distributed.get_worker().local_directory)
            return self._workshop


def on_a_cluster(
    jobs: Sequence[Job], inputs: Iterable[Input], address: str
) -> Generator[FinishedCell | Failed, None, None]:
    """Each job's outcome as soon as it is known. Dask gives a lost worker's jobs to the others."""
    with _connect(address) as client:
        # A Windows `Path` cannot be unpickled on Linux, nor the reverse, but a pure path can.
        files = {PurePath(each.path): each.contents() for each in inputs}
        jobs = [job.with_files({path: PurePath(path) for path in job.files}) for job in jobs]
        with warnings.catch_warnings():
            # Scattered data is lost with its worker, whereas a task can be run again.
            warnings.filterwarnings("ignore", "Sending large graph")
            luggage = client.submit(_arrive, _Luggage(files), pure=False)
            futures = client.map(_carry_out, jobs, luggage=luggage, pure=False)
        keys = {future.key: job.key for future, job in zip(futures, jobs, strict=True)}
        for future in distributed.as_completed(futures, loop=client.loop):
            yield _outcome(future, keys[future.key], address)
            future.release()


def _connect(address: str) -> Any:
    try:
        distributed.comm.resolve_address(address)  # a client that meets a bad one cannot close
        return distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def _outcome(future: Any, key: str, address: str) -> FinishedCell | Failed:
    try:
        outcome: FinishedCell | Failed = future.result()
    except concurrent.futures.CancelledError as error:
        raise OracularError(
            f"lost the scheduler at {address}: run the sweep again for the cells that are missing"
        ) from error
    except distributed.KilledWorker:
        return Failed(key, "one worker of the cluster after another died with this cell")
    except Exception as error:
        return Failed(key, f"the cluster raised {type(error).__name__}: {error}")
    return outcome


def _arrive(luggage: _Luggage) -> _Luggage:
    return luggage


def _carry_out(job: Job, luggage: _Luggage) -> FinishedCell | Failed:
    return luggage.workshop().carry_out(job)
