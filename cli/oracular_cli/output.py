"""What every command needs in order to print: JSON, plain tables, progress and exit statuses."""

import contextlib
import contextvars
import json
import operator
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import typer

from oracular import InputError, records
from oracular.files import check_writable
from oracular.pages.content import printable as printable
from oracular.running import Watcher

FAILED_CHECK, BAD_INPUT, STOPPED_SHORT = 1, 2, 3
_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LOG_LINES = 5.0
_json_stream: contextvars.ContextVar[TextIO | None] = contextvars.ContextVar("json", default=None)


@contextlib.contextmanager
def only_json_on(stream: TextIO) -> Iterator[None]:
    """Whatever else is printed meanwhile, as by a user's model or a plugin, goes to stderr."""
    token = _json_stream.set(stream)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        _json_stream.reset(token)


def print_json(content: Mapping[str, Any]) -> None:
    """Prints strict JSON, in which a number that is not finite is "inf", "-inf" or "nan"."""
    as_list = operator.methodcaller("tolist")
    try:
        text = json.dumps(content, allow_nan=False, default=as_list)
    except ValueError:
        text = json.dumps(records.spell_non_finite(content, str, as_list))
    typer.echo(text, _json_stream.get())


def table(rows: Iterable[Sequence[str]], *, align: str = "<") -> str:
    """Indented columns, aligned by one of `<` and `>` each; further columns go right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(widths), ">")
    return "\n".join(
        "".join(f"  {c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=False)).rstrip()
        for row in cells
    )


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuses, before any work, an output that cannot be written or is a file in use."""
    # Standard input may be a file too, as in `--data - < rows.csv`.
    taken = [Path("/dev/stdin") if str(path) == "-" else path for path in filter(None, inputs)]
    for path in filter(None, outputs):
        refuse_dash(path)
        check_writable(path)
        if any(_same_file(path, other) for other in taken):
            raise InputError(f"writing {path} would overwrite another file of this command")
        taken.append(path)


def refuse_dash(output: Path) -> None:
    """Many programs take `-` for standard output, so a file of that name would be a surprise."""
    if str(output) == "-":
        raise InputError("an output cannot be -: give it a name, or use --json for standard output")


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)  # a terminal or a pipe loses nothing
    return one.resolve() == other.resolve()


@contextlib.contextmanager
def progress(label: str) -> Iterator[Watcher]:
    """Shows a long run on stderr: one line that changes, or in a log, a line now and then."""
    live = sys.stderr.isatty()
    started = time.monotonic()
    due = started + _QUIET_SECONDS

    def watch(step: int, figures: Mapping[str, float]) -> None:
        nonlocal due
        if (now := time.monotonic()) < due:
            return
        due = now + (0.1 if live else _SECONDS_BETWEEN_LOG_LINES)
        shown = "  ".join(f"{name} {value:.6g}" for name, value in figures.items())
        line = f"{label}: {now - started:.0f} s  step {step}  {shown}"
        typer.echo(f"\r\x1b[K{line}" if live else line, nl=not live, err=True)

    try:
        yield watch
    finally:
        if live:
            typer.echo("\r\x1b[K", nl=False, err=True)
