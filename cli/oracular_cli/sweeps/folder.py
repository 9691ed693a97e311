"""A sweep's folder: the table, each cell's result files, and a note that vouches for them."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

import attrs

from oracular import InputError, ResultFileError, records
from oracular.files import check_writable, write_atomically
from oracular_cli.output import check_outputs, refuse_dash
from oracular_cli.sweeps.inputs import digest
from oracular_cli.sweeps.jobs import FinishedCell

_KIND = "sweep cell"
_TABLE, _CELLS, _NOTES = "results.csv", "cells", ".oracular-sweep"


@attrs.frozen
class Note:
    """It is written last, so a cell that has one is whole."""

    summary: dict[str, object]
    stopped_short: bool
    files: dict[str, str]  # digests, by path from the folder
    reads: dict[str, str]


class Folder:
    """A sweep's output folder, with its table, its cells' results and a note on each cell."""

    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        """Claims a folder, unless that would put an input or someone else's file at risk."""
        self._path, self.table = path, path / _TABLE
        refuse_dash(path)
        try:
            if not (path / _NOTES).is_dir():
                for name in (_TABLE, _CELLS):
                    if (path / name).exists() or (path / name).is_symlink():
                        raise InputError(f"{path / name} was made by no sweep: use another --out")
            for file in inputs:
                if file.resolve().is_relative_to((path / _CELLS).resolve()):
                    raise InputError(f"{file} is an input, and lies where the sweep will write")
            (path / _NOTES).mkdir(parents=True, exist_ok=True)
            (path / _CELLS).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write in {path}: {error.strerror}") from error
        check_outputs([self.table], inputs)
        for folder in (_CELLS, _NOTES):
            check_writable(path / folder / "any")

    def save(self, cell: FinishedCell) -> Note:
        """Write a finished cell's files, and return the note by which a later sweep reuses it."""
        files = {f"{_CELLS}/{Path(name).name}": content for name, content in cell.files.items()}
        for name, content in files.items():
            write_atomically(self._path / name, content)
        note = Note(
            cell.summary,
            cell.stopped_short,
            {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
            # What only a cluster's disk holds cannot be checked from here.
            {name: found for name, found in cell.reads.items() if Path(name).is_file()},
        )
        records.write(self._note_of(cell.key), _KIND, attrs.asdict(note, recurse=False))
        return note

    def find(self, key: str) -> Note | None:
        """None for a cell that is missing or damaged, or that read a file which has changed."""
        with contextlib.suppress(ResultFileError, OSError, *records.MALFORMED):
            note = Note(**records.read(self._note_of(key))[1])
            is_whole = all(digest(self._path / name) == was for name, was in note.files.items())
            if is_whole and all(digest(Path(name)) == was for name, was in note.reads.items()):
                return note
        return None

    def _note_of(self, key: str) -> Path:
        return self._path / _NOTES / key
