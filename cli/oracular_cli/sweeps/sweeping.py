"""A sweep from start to end: finds what is missing, has it computed, and keeps the table."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs

from oracular import InputError, Problem, records
from oracular.models.files import file_and_name, is_model_file
from oracular.problems import whole_number
from oracular.running import Watcher
from oracular_cli.options import find_problem
from oracular_cli.sweeps.folder import Folder, Note
from oracular_cli.sweeps.grid import Cell, axes_of, cells_of
from oracular_cli.sweeps.inputs import Input
from oracular_cli.sweeps.jobs import Failed, Job, versions_behind
from oracular_cli.sweeps.table import Row, findings_in, header_of, row_of
from oracular_cli.tables import write_table

_MOST_WORKERS = max(64, os.cpu_count() or 1)


@attrs.define
class Sweep:
    """How a sweep stands."""

    table: Path
    jobs: list[Job] = attrs.field(repr=False)
    reused: int = 0
    computed: int = 0
    stopped_short: int = 0
    interrupted: bool = False
    _rows: dict[str, Row] = attrs.field(factory=dict, repr=False)
    _failures: dict[str, Failed] = attrs.field(factory=dict, repr=False)

    @property
    def rows(self) -> list[Row]:
        """One for each cell that has finished or failed, in the order of the options."""
        return [self._rows[job.key] for job in self.jobs if job.key in self._rows]

    @property
    def failures(self) -> list[tuple[Cell, Failed]]:
        """The cells that failed, each with its reason, in the table's order."""
        return [(j.cell, self._failures[j.key]) for j in self.jobs if j.key in self._failures]

    def enter(self, job: Job, outcome: Note | Failed) -> None:
        """Record how a job ended, as its row of the table."""
        findings: Row
        if isinstance(outcome, Failed):
            self._failures[job.key] = outcome
            findings = {"status": "failed", "error": outcome.reason}
        else:
            self.stopped_short += outcome.stopped_short
            findings = findings_in(outcome.summary, job.cell)
            findings["result_file"] = " ".join(outcome.files)
        self._rows[job.key] = row_of(job.cell, findings)

    def write(self) -> None:
        """Write the rows so far to `results.csv`."""
        rows = self.rows
        header = header_of(self.jobs[0].cell, rows)
        write_table(self.table, header, ([row.get(name) for name in header] for row in rows))


def sweep(
    problem: str,
    values: Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    watch: Watcher | None = None,
    find: Callable[[str], type[Problem]] = find_problem,
) -> Sweep:
    """Runs a problem, or `FILE.py:NAME`, for every combination of the values of some options.

    `values` has a list, or a lone value, for any of the options of `oracular run`. Cells that are
    in the folder `out` already are kept. Ctrl-C ends the sweep, and returns what it has so far.
    """
    if workers is not None:
        whole_number(1, _MOST_WORKERS)("workers", workers)
        if scheduler is not None:
            raise InputError("give --workers or --scheduler: a cluster has its own workers")
    if scheduler is not None:
        from oracular_cli.sweeps.cluster import on_a_cluster
    jobs, inputs = _plan(problem, find(problem), values)
    folder = Folder(Path(out), [file for each in inputs.values() for file in each.stamps])
    state, missing = Sweep(folder.table, jobs), {}
    for job in jobs:
        if note := folder.find(job.key):
            state.enter(job, note)
            state.reused += 1
        else:
            missing[job.key] = job
    state.write()
    if not missing:
        return state

    if scheduler is not None:
        outcomes = on_a_cluster(list(missing.values()), inputs.values(), scheduler)
    else:
        from oracular_cli.sweeps.workshop import on_this_machine

        outcomes = on_this_machine(list(missing.values()), workers)
    due = 0.0
    try:
        with contextlib.closing(outcomes):
            for count, outcome in enumerate(outcomes, start=1):
                job = missing[outcome.key]
                for path in job.files:
                    inputs[path].check_unchanged()
                kept = outcome if isinstance(outcome, Failed) else folder.save(outcome)
                state.enter(job, kept)
                state.computed += isinstance(kept, Note)
                if (started := time.monotonic()) >= due:
                    state.write()  # less often when it is long, so that it stays a small cost
                    due = started + 20 * (time.monotonic() - started)
                if watch is not None:
                    watch(count, {"of": len(missing), "failed": count - state.computed})
    except KeyboardInterrupt:
        state.interrupted = True
    finally:
        state.write()
    return state


def _plan(
    reference: str, problem_type: type[Problem], values: Mapping[str, Any]
) -> tuple[list[Job], dict[Path, Input]]:
    axes = axes_of(problem_type)
    cells = cells_of(axes, {"seed": 0, **values})
    paths = {value: None for cell in cells for value in cell.values() if isinstance(value, Path)}
    inputs = {path: Input.of(path) for path in paths}
    name, model = reference, None
    if is_model_file(reference):
        model, name = file_and_name(reference)
        inputs[model] = Input.of(model, is_model=True)
    versions = versions_behind(None if model else name)
    defaults = {axis.name: axis.default for axis in axes if axis.default is not None}

    def known_by(value: Any) -> Any:
        return [str(value), inputs[value].digests] if isinstance(value, Path) else value

    def key(cell: Cell) -> str:
        settings = {option: known_by(value) for option, value in (defaults | cell).items()}
        source = model and inputs[model].digests
        return records.checksum([versions, name, source, settings])[:20]

    return [Job(key(cell), name, model, cell, versions) for cell in cells], inputs
