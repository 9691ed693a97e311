"""`oracular reproduce`."""

import textwrap
from pathlib import Path
from typing import Annotated

import attrs
import numpy as np
import typer

from oracular import InputError, registry
from oracular.pages.report import PAGE, format_of
from oracular.reproductions import ROLE, Reproduction, Request
from oracular_cli.options import Json, Seed
from oracular_cli.output import check_outputs, print_json, progress, table


def command(
    name: Annotated[
        str, typer.Argument(help="Such as figure-2.1. `oracular list --all` shows them.")
    ],
    data: Annotated[
        Path | None, typer.Option(help="Your copy of the data set, where one is needed.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Compute a smaller version.")] = False,
    seed: Seed = 0,
    out: Annotated[
        Path | None, typer.Option(help="A .png, .svg or .pdf figure, or an .html page.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compute a table or figure of the thesis afresh."""
    check_outputs([out], [data])
    form = out and format_of(out)
    reproduce = registry.installed().find(ROLE, name)
    with progress(name) as watch:
        found: Reproduction = reproduce(Request(np.random.default_rng(seed), data, quick, watch))
    try:
        if as_json:
            print_json({"name": name} | attrs.asdict(found))
        else:
            _print(found)
    finally:  # a closed pipe must not cost the file
        if out and form != PAGE and not found.panels:
            raise InputError(f"{name} has no figure to draw, so {out} was not written")
        if out:
            found.report().save(out)


def _print(found: Reproduction) -> None:
    typer.echo(found.title)
    for each in found.tables:
        rows = [[each.shown(cell) for cell in row] for row in each.rows]
        typer.echo(f"\n{each.title}\n{table([each.header, *rows])}")
    for note in found.notes:
        typer.echo("\n" + textwrap.fill(note, 100))
