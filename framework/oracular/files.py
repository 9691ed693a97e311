"""Writing a file so that a failure leaves the earlier one whole."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from oracular.errors import InputError

_ANYONE_MAY_WRITE = 0o222


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Puts all of `content` at `path`, or raises `InputError` and changes nothing."""
    with _target(path) as target:
        if _is_special(target):
            target.write_bytes(content)
            return
        with _draft(target, content) as draft:
            draft.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises the `InputError` that writing to `path` would, before there is any work to lose.

    It writes and removes a temporary file beside `path`, which itself is left as it is.
    """
    with _target(path) as target:
        if not _is_special(target):
            with _draft(target, b"\n"):
                pass


@contextlib.contextmanager
def _target(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The file that `path` leads to. Any failure to write it becomes a short error."""
    given = Path(path)
    try:
        if given.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not given.parent.is_dir():
            raise InputError(f"cannot write {path}: its folder does not exist")
        # Renaming over a file ignores its permissions, and `access` allows root everything.
        with contextlib.suppress(FileNotFoundError):
            if not (given.stat().st_mode & _ANYONE_MAY_WRITE and os.access(given, os.W_OK)):
                raise InputError(f"cannot write {path}: it is read-only")
        yield given if _is_special(given) else given.resolve()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _is_special(path: Path) -> bool:
    """Whether this is a pipe or a device, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


@contextlib.contextmanager
def _draft(target: Path, content: bytes) -> Iterator[Path]:
    """A temporary file beside `target`, with its permissions and this content on the disk."""
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)
