"""The files that cells depend on: data, a user's model, and whatever that model reads."""

import ast
import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import attrs

from oracular import InputError


@attrs.frozen
class Input:
    """A file, with the modules beside it if it is a model, as they were when the sweep began."""

    path: Path
    stamps: dict[Path, tuple[int, ...]]
    digests: dict[str, str]  # by name, from the folder of `path`

    @classmethod
    def of(cls, path: Path, *, is_model: bool = False) -> Self:
        """Return the digests of a data file or, with `is_model`, of a model and its modules."""
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise InputError(f"each cell reads its data afresh, so {path} must be a plain file")
        try:
            stamps = {file: _stamp(file) for file in (_modules(path) if is_model else [path])}
            digests = {file.relative_to(path.parent).as_posix(): digest(file) for file in stamps}
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
        return cls(path, stamps, digests)

    def check_unchanged(self) -> None:
        """Raise `InputError` if a file has changed or gone since the sweep began."""
        for file, stamp in self.stamps.items():
            if not file.exists() or _stamp(file) != stamp:
                raise InputError(f"{file} changed during the sweep: run the sweep again")

    def contents(self) -> dict[str, bytes]:
        """For a worker with a disk of its own."""
        return {name: (self.path.parent / name).read_bytes() for name in self.digests}


def digest(file: Path) -> str:
    """A file's SHA-256. It is read again only if it has changed."""
    return _digest(file.absolute(), _stamp(file))


@functools.lru_cache(maxsize=1024)
def _digest(file: Path, stamp: tuple[int, ...]) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _stamp(file: Path) -> tuple[int, ...]:
    found = file.stat()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def _modules(model: Path) -> list[Path]:
    """The model's file, and the modules and packages beside it that it imports, at any remove."""
    found = [model]
    for file in found:
        for name in _imported(file):
            beside = [model.parent / f"{name}.py", *sorted((model.parent / name).rglob("*.py"))]
            found += [each for each in beside if each.is_file() and each not in found]
    return found


def _imported(file: Path) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # reported if it is ever run
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (each.name.partition(".")[0] for each in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


class Reads:
    """Notes, from now on, the files of a user's that this process reads and does not write."""

    def __init__(self, scratch: Path) -> None:
        self._ignored = (scratch, Path(os.__file__).parent, Path("/proc"), Path("/sys"))
        self._digests: dict[Path, str] = {}
        self._written: set[Path] = set()
        self._is_hashing = False
        sys.addaudithook(self._note)

    def apart_from(self, known: Iterable[Path]) -> dict[str, str]:
        """Digests by path: from the working folder where possible, so that a project can move."""
        here, left_out = Path.cwd(), self._written | {file.absolute() for file in known}
        return {
            str(file.relative_to(here) if file.is_relative_to(here) else file): found
            for file, found in self._digests.items()
            if file not in left_out
        }

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or self._is_hashing or isinstance(arguments[0], int):
            return
        file = Path(os.fsdecode(arguments[0])).absolute()
        if _is_software(file) or any(map(file.is_relative_to, self._ignored)):
            return
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._written.add(file)
        else:
            self._is_hashing = True
            with contextlib.suppress(OSError):  # the opener will meet that itself
                if file.is_file():
                    self._digests[file] = digest(file)
            self._is_hashing = False


def _is_software(file: Path) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return is_installed or file.suffix in (".py", ".pyc")
