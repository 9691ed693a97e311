"""Checkpoints, by replay.

One seed gives one result, so a run can be resumed by running it again and skipping what is known.
A driver passes each costly call through `once`, which notes its result and where it left the
random numbers. Whatever is not noted is simply done again, so a resumed run equals an unbroken one.

    with recording(path, identity, resume=True):      # around the whole run
        ...
        found = once(lambda: oracle.maximise(...), Peaks, rng)      # anywhere inside it

`run_steps` stops the notes when a run is cut short. Outside `recording`, `once` only calls.
"""

import contextlib
import contextvars
import importlib.metadata
import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast, runtime_checkable

import numpy as np

from oracular import records
from oracular.errors import InputError
from oracular.files import check_writable

T = TypeVar("T")

KIND = "checkpoint"
_SECONDS_BETWEEN_WRITES = 2.0


@runtime_checkable
class Stateful(Protocol):
    """An object that a recorded call changes, such as a network with its optimiser."""

    def state(self) -> Any:
        """A copy, as JSON values and numeric arrays."""

    def restore(self, state: Any) -> None:
        """Go back to a state that `state` returned."""


class _Journal:
    def __init__(self, path: Path, identity: str, entries: list[dict[str, Any]]) -> None:
        self._path, self._identity, self._entries = path, identity, entries
        self._next = self._depth = 0
        self._latest_states: dict[int, tuple[dict[str, Any], Stateful]] = {}
        self._due = time.monotonic() + _SECONDS_BETWEEN_WRITES
        self._has_warned = False
        self.is_open = True

    def once(
        self, work: Callable[[], T], kind: Any, rng: np.random.Generator, changes: Stateful | None
    ) -> T:
        start = self._next
        if start < len(self._entries) and self._entries[start]["depth"] == self._depth:
            self._next += 1
            return cast(
                T, records.structure(self._replayed(self._entries[start], rng, changes), kind)
            )
        self._depth += 1
        try:
            result = work()
        finally:
            self._depth -= 1
        if self.is_open:
            entry = {
                "depth": self._depth,
                "result": records.unstructure(result, kind),
                "rng": rng.bit_generator.state,
                "spawned": _spawned(rng),
            }
            if changes is not None:
                entry["state"] = changes.state()
                self._supersede(changes, entry)
            # A finished call takes the place of the calls within it.
            self._entries[start:], self._next = [entry], start + 1
            if time.monotonic() >= self._due:
                self.write()
        return result

    def write(self) -> None:
        """A failure, such as a full disk, only warns: the run is worth more than its notes."""
        started = time.monotonic()
        try:
            records.write(self._path, KIND, {"identity": self._identity, "entries": self._entries})
        except InputError as error:
            if not self._has_warned:
                warnings.warn(f"the checkpoint is not up to date: {error}", stacklevel=1)
            self._has_warned = True
        # A large journal is written less often, so that writing stays a small part of the run.
        self._due = time.monotonic() + max(
            _SECONDS_BETWEEN_WRITES, 20 * (time.monotonic() - started)
        )

    def _replayed(
        self, entry: dict[str, Any], rng: np.random.Generator, changes: Stateful | None
    ) -> Any:
        rng.bit_generator.state = entry["rng"]
        rng.spawn(entry["spawned"] - _spawned(rng))
        if changes is not None and "state" in entry:
            changes.restore(entry["state"])
            self._supersede(changes, entry)
        return entry["result"]

    def _supersede(self, changes: Stateful, entry: dict[str, Any]) -> None:
        earlier, _ = self._latest_states.get(id(changes), ({}, None))
        earlier.pop("state", None)
        self._latest_states[id(changes)] = (entry, changes)  # held, so that its id stays its own


def _spawned(rng: np.random.Generator) -> int:
    return cast(np.random.SeedSequence, rng.bit_generator.seed_seq).n_children_spawned


_active: contextvars.ContextVar[_Journal | None] = contextvars.ContextVar("journal", default=None)


@contextlib.contextmanager
def recording(
    path: str | os.PathLike[str] | None, identity: Any, *, resume: bool = False
) -> Iterator[None]:
    """Keeps a checkpoint at `path`, if there is one. With `resume`, goes on from what is there.

    `identity` is everything that decides the run: its problem, data, settings and seed, as JSON
    values and numeric arrays. A checkpoint of any other run is refused, and so is a path that
    cannot be written. If a later write fails, there is one warning and the run goes on.
    """
    if path is None and resume:
        raise InputError("--resume needs --checkpoint, the file to go on from")
    journal = None if path is None else _opened(Path(path), identity, resume)
    # A run within a run, such as a game that a model solves for itself, keeps no notes.
    token = _active.set(journal)
    try:
        yield
    finally:
        _active.reset(token)
        if journal is not None:
            journal.write()


def once(
    work: Callable[[], T], kind: Any, rng: np.random.Generator, *, changes: Stateful | None = None
) -> T:
    """The result of `work`, from the checkpoint if it is there.

    `kind` is the result's type, made of attrs classes, containers, numbers and NumPy arrays, which
    must not be changed afterwards. `work` may draw from `rng` and change `changes`, and nothing
    else. Only the latest state of `changes` is kept: in a replay it is stale until that call.
    """
    journal = _active.get()
    return work() if journal is None else journal.once(work, kind, rng, changes)


def stop_recording() -> None:
    """Record no more calls, since an uninterrupted run would not make those that follow."""
    if (journal := _active.get()) is not None:
        journal.is_open = False


def _opened(path: Path, identity: Any, resume: bool) -> _Journal:
    expected, entries = records.checksum([importlib.metadata.version("oracular"), identity]), []
    check_writable(path)
    if path.exists():
        if not resume:
            raise InputError(
                f"{path} exists: pass --resume (in Python, resume=True) to go on, or delete it"
            )
        kind, record = records.read(path)
        if kind != KIND or record["identity"] != expected:
            raise InputError(
                f"{path} is no checkpoint of this run: its model, data, options, seed or version "
                "differ"
            )
        entries = record["entries"]
    journal = _Journal(path, expected, entries)
    journal.write()
    return journal
