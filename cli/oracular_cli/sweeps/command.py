"""The command for one problem: the options of `oracular run`, each taking several values."""

import collections
import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from oracular import Problem
from oracular_cli.options import Handler, Json, command_with
from oracular_cli.output import (
    BAD_INPUT,
    FAILED_CHECK,
    STOPPED_SHORT,
    print_json,
    printable,
    progress,
)
from oracular_cli.sweeps.grid import Cell, SweptOption, axes_of
from oracular_cli.sweeps.sweeping import Sweep, sweep

_INTERRUPTED = 130
_MOST_REASONS_SHOWN = 10


def command_for(reference: str, problem_type: type[Problem], run: Handler) -> Any:
    """Return the `oracular sweep` command for a problem, in which `run`'s options can vary."""
    axes = axes_of(problem_type)

    def callback(
        out: Annotated[Path, typer.Option(metavar="FOLDER", help="For results.csv and the cells.")],
        workers: Annotated[
            int | None,
            typer.Option(metavar="N", help="Cells to run at once.  [default: one for each core]"),
        ] = None,
        scheduler: Annotated[
            str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
        ] = None,
        as_json: Json = False,
        **typed: Any,
    ) -> None:
        values = {
            axis.name: [True] if given is True else axis.values(given)
            for axis in axes
            if (given := typed[axis.name])
        }
        with progress("sweep") as watch:
            found = sweep(
                reference,
                values,
                out,
                workers=workers,
                scheduler=scheduler,
                watch=watch,
                find=lambda _: problem_type,
            )
        if as_json:
            print_json(_summary(found))
        else:
            typer.echo(_counts(found))
        for line in _reasons(found, [name for name in values if len(values[name]) > 1]):
            typer.echo(printable(line), err=True)
        raise typer.Exit(_status(found))

    own = list(inspect.signature(callback).parameters.values())[:-1]
    return command_with(problem_type, [*map(_parameter, axes), *own], callback)


def _parameter(axis: SweptOption) -> inspect.Parameter:
    names = {int: "INT", float: "FLOAT", bool: "yes|no", Path: "FILE"}
    described = typer.Option(
        metavar="VALUE" if axis.holds_commas else names.get(axis.kind, "TEXT") + ",...",
        help=axis.help
        + ("" if axis.default is None else f"  [default: {axis.default}]")
        + ("  Its commas make one value: repeat it for more." if axis.holds_commas else ""),
    )
    annotation: Any = Annotated[list[str] | None, described]
    if axis.default is False:  # a flag of `oracular run`, such as --transpose, stays one
        annotation = Annotated[bool | None, typer.Option(axis.flag, help=axis.help)]
    return inspect.Parameter(
        axis.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _summary(found: Sweep) -> dict[str, Any]:
    return {
        "table": str(found.table),
        "cells": len(found.jobs),
        "computed": found.computed,
        "reused": found.reused,
        "failed": len(found.failures),
        "stopped_short": found.stopped_short,
        "interrupted": found.interrupted,
        "failures": [
            {"options": {name: str(value) for name, value in cell.items()}, "error": each.reason}
            for cell, each in found.failures
        ],
    }


def _counts(found: Sweep) -> str:
    cells = len(found.jobs)
    counts = {
        "computed": found.computed,
        "reused": found.reused,
        "failed": len(found.failures),
        "left to do": cells - len(found.rows),
    }
    listed = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    short = f" {found.stopped_short:,} stopped short of the tolerance." * bool(found.stopped_short)
    where = printable(str(found.table))
    return f"{cells:,} cell{'s' * (cells > 1)}: {listed}.{short}\nThe table is {where}"


def _reasons(found: Sweep, varied: list[str]) -> list[str]:
    """A line for each cause of failure, with the first cell that met it."""
    cells: dict[str, list[Cell]] = collections.defaultdict(list)
    for cell, failure in found.failures:
        cells[failure.reason].append(cell)
    lines = []
    for reason, (first, *others) in list(cells.items())[:_MOST_REASONS_SHOWN]:
        which = ", ".join(f"{name} {first[name]}" for name in varied) or "the cell"
        lines.append(f"Failed: {which}{f' and {len(others):,} more' * bool(others)}: {reason}")
    if len(cells) > len(lines):
        lines.append("... and others: see the table's column `error`.")
    return lines


def _status(found: Sweep) -> int:
    if found.interrupted:
        return _INTERRUPTED
    if failures := found.failures:
        all_refused = sum(each.is_bad_input for _, each in failures) == len(found.jobs)
        return BAD_INPUT if all_refused else FAILED_CHECK
    return STOPPED_SHORT if found.stopped_short else 0
