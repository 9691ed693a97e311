"""One cell, as a worker sees it: a call of `oracular run`, whose output comes back as values."""

import contextlib
import functools
import importlib.metadata
import io
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any, Self

import attrs
import typer

from oracular import NoResultInTime, OracularError, registry
from oracular_cli import kinds
from oracular_cli.options import find_problem
from oracular_cli.output import only_json_on
from oracular_cli.sweeps.grid import Cell
from oracular_cli.sweeps.inputs import Reads

_reads = functools.cache(Reads)  # once in a process, since a module may keep what it has read


@attrs.frozen
class Job:
    """One cell of a sweep, with all that a worker needs in order to run it."""

    key: str  # differs whenever the result could
    problem: str  # a registered name, or the NAME of FILE.py:NAME
    model_file: PurePath | None
    cell: Cell
    versions: dict[str, str]

    @property
    def files(self) -> list[Path]:
        """The model's file and the data files that the cell reads."""
        return [each for each in (self.model_file, *self.cell.values()) if isinstance(each, Path)]

    def with_files(self, copies: Mapping[Any, PurePath]) -> Self:
        """The same job, reading copies of its files."""

        def moved(value: Any) -> Any:
            return copies.get(value, value) if isinstance(value, PurePath) else value

        cell = {name: moved(value) for name, value in self.cell.items()}
        return attrs.evolve(self, model_file=moved(self.model_file), cell=cell)


@attrs.frozen
class FinishedCell:
    """What a worker sends back for a cell that gave a result."""

    key: str
    summary: dict[str, Any]  # what `run --json` printed
    files: dict[str, bytes]  # what `run --out` saved, by name
    stopped_short: bool
    reads: dict[str, str]  # digests of the further files that a user's model read


@attrs.frozen
class Failed:
    """What a worker sends back for a cell that gave no result."""

    key: str
    reason: str
    is_bad_input: bool = False


@functools.cache
def versions_behind(problem: str | None) -> dict[str, str]:
    """Oracular's version, and that of the package which registered the problem."""
    entry = registry.installed().entries.get((registry.PROBLEM, problem or ""))
    packages = ["oracular", *([entry.package] if entry else [])]
    return {package: importlib.metadata.version(package) for package in packages}


def carry_out(job: Job, scratch: Path) -> FinishedCell | Failed:
    """Needs a process to itself, since it takes over standard output."""
    try:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            return _run(job, Path(folder))
    except OracularError as error:
        return Failed(job.key, str(error), is_bad_input=not isinstance(error, NoResultInTime))
    except (Exception, SystemExit) as error:
        return Failed(job.key, f"{type(error).__name__}: {error}")


def _run(job: Job, folder: Path) -> FinishedCell:
    if (here := versions_behind(None if job.model_file else job.problem)) != job.versions:
        raise OracularError(f"a worker has the versions {here}, and the sweep {job.versions}")
    reads = _reads(folder.parent) if job.model_file else None
    problem_type = find_problem(f"{job.model_file}:{job.problem}" if reads else job.problem)
    settings = dict(job.cell)
    options = {f.name: settings.pop(f.name) for f in problem_type.options() if f.name in settings}
    run, stopped_short = kinds.handler(problem_type.kind, "run"), False
    with (
        contextlib.redirect_stderr(io.StringIO()),  # progress, which many cells would jumble
        only_json_on(printed := io.StringIO()),
    ):
        try:
            run(problem_type, options, **settings, out=folder / f"{job.key}.json", as_json=True)
        except typer.Exit:
            stopped_short = True
    summary = json.loads(printed.getvalue())
    further = reads.apart_from(job.files) if reads else {}
    files = {file.name: file.read_bytes() for file in sorted(folder.iterdir())}
    return FinishedCell(job.key, summary, files, stopped_short, further)
