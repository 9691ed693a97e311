"""`oracular apply`."""

from pathlib import Path
from typing import Annotated

import typer

from oracular_cli import kinds
from oracular_cli.options import (
    Ignore,
    Json,
    ModelFile,
    ResultFile,
    Transpose,
    files_of_result,
    open_result,
)
from oracular_cli.output import check_outputs
from oracular_cli.table_files import TableFile


def command(
    result: ResultFile,
    data: Annotated[Path, typer.Argument(help="A table of new data, or - for standard input.")],
    column: Annotated[
        str | None, typer.Option(help="Read this column as one observation (games only).")
    ] = None,
    ignore: Ignore = None,
    transpose: Transpose = False,
    out: Annotated[Path | None, typer.Option(help="Write the estimates to this CSV file.")] = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Use a saved estimator or model on new data."""
    check_outputs([out], [*files_of_result(result, model), data])
    saved = open_result(result, model)
    kinds.handler(saved.kind, "apply")(
        saved, TableFile(data, ignore, transpose), column=column, out=out, as_json=as_json
    )
