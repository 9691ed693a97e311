"""`oracular report`."""

from pathlib import Path
from typing import Annotated

import typer

from oracular import load
from oracular.pages.report import format_of
from oracular_cli.options import Json, ResultFile
from oracular_cli.output import check_outputs, print_json, printable


def command(
    result: ResultFile,
    out: Annotated[Path, typer.Option(help="An .html page, or a .png, .svg or .pdf figure.")],
    panels: Annotated[
        str | None, typer.Option(help="Only these, with commas, such as risk,prior.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show a saved result as one page, or as a figure for a paper."""
    check_outputs([out], [result])
    form = format_of(out)
    report = load(result).report()
    if panels:
        report = report.only(*(name.strip() for name in panels.split(",")))
    report.save(out)
    if as_json:
        print_json({"out": str(out), "format": form} | report.summary())
    else:
        typer.echo(printable(f"Wrote {out}, with the panels: {', '.join(report.panels) or 'none'}"))
