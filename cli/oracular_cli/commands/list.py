"""`oracular list`."""

from typing import Annotated

import attrs
import typer

from oracular import registry
from oracular_cli.options import Json
from oracular_cli.output import print_json, printable, table


def command(
    everything: Annotated[
        bool, typer.Option("--all", help="Also show drivers, oracles, defences and the like.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the problems, grouped by job. The JSON has everything, with the package of each."""
    found = registry.installed()
    if as_json:
        by_role: dict[str, list[dict[str, str]]] = {"problems": []}
        for entry in found.entries.values():
            described = {"name": entry.name, "package": entry.package, "summary": entry.summary}
            by_role.setdefault(f"{entry.role}s".replace(" ", "_"), []).append(described)
        print_json(by_role | {"faults": [attrs.asdict(fault) for fault in found.faults]})
        return
    groups: dict[str, list[list[str]]] = {}
    for entry in sorted(found.entries.values(), key=lambda each: each.role != registry.PROBLEM):
        if everything or entry.role == registry.PROBLEM:
            title = getattr(entry.source, "job", f"{entry.role}s".capitalize())
            origin = "" if entry.package == "oracular" else f" (from {entry.package})"
            groups.setdefault(title, []).append([entry.name, entry.summary + origin])
    for title, rows in groups.items():
        typer.echo(f"{printable(title)}\n{table(rows, align='<<')}\n")
    for fault in found.faults:
        typer.echo(printable(f"Left out: {fault.plugin} from {fault.package}: {fault.reason}"))
    if not everything:
        typer.echo("`oracular run NAME --help` shows a problem's options, and `--all` the rest.")
