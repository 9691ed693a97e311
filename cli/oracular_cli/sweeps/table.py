"""Lays out a cell's options and the scalars of its JSON as a row."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from oracular_cli.sweeps.grid import Cell

Row: TypeAlias = dict[str, Any]

_RENAMED = {"seconds": "time_limit"}  # so that `seconds` is always the time taken
_FIRST = ("status", "error", "result_file")


def findings_in(summary: Mapping[str, Any], cell: Cell) -> Row:
    """Every scalar, and the options that were not given. Deeper ones are named like `a.b`."""
    rest = dict(summary)
    parameters = rest.pop("parameters", {})
    found = dict(_scalars(rest))
    if notes := summary.get("notes"):
        found["notes"] = "; ".join(notes)
    if isinstance(flagged := summary.get("flagged"), list):
        found["flagged_count"] = len(flagged)
    return {
        f"parameters.{name}" if name in found or name in _FIRST else name: _shown(value)
        for name, value in parameters.items()
        if name not in cell
    } | found


def row_of(cell: Cell, findings: Row) -> Row:
    """An option that was given keeps its name, and a finding of that name becomes `result.NAME`."""
    row = {_RENAMED.get(name, name): _shown(value) for name, value in cell.items()}
    return row | {f"result.{k}" if k in row else k: value for k, value in findings.items()}


def header_of(cell: Cell, rows: Iterable[Row]) -> list[str]:
    """The options given, then how each cell ended, then the rest, with the deeper scalars last."""
    first = row_of(cell, dict.fromkeys(_FIRST))
    rest = dict.fromkeys(name for row in rows for name in row if name not in first)
    return [*first, *sorted(rest, key=lambda name: "." in name)]


def _scalars(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _scalars(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            yield prefix + name, value


def _shown(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return str(value) if isinstance(value, Path) else value
