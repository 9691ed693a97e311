"""`oracular export`."""

from pathlib import Path
from typing import Annotated

import typer

from oracular import InputError
from oracular_cli.options import Json, ModelFile, ResultFile, files_of_result, open_result
from oracular_cli.output import check_outputs, print_json


def command(
    result: ResultFile,
    prior: Annotated[
        Path | None, typer.Option(help="Write the least favourable prior here.")
    ] = None,
    rule: Annotated[Path | None, typer.Option(help="Write the rule's table here.")] = None,
    risk: Annotated[Path | None, typer.Option(help="Write the risk curves here.")] = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Write a game's prior, rule or risk curves as CSV."""
    from oracular_cli.tables import write_table

    wanted = {
        name: path for name, path in (("prior", prior), ("rule", rule), ("risk", risk)) if path
    }
    if not wanted:
        raise InputError("say what to write, with --prior, --rule or --risk")
    check_outputs(wanted.values(), files_of_result(result, model))
    saved = open_result(result, model)
    if saved.kind != "game":
        raise InputError(f"{result} is not the result of a game")
    listings = {name: saved.listing(name) for name in wanted}
    for name, listing in listings.items():
        write_table(wanted[name], listing.header, listing.rows.tolist())
    if as_json:
        print_json({name: str(path) for name, path in wanted.items()})
