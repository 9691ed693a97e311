"""`oracular apply` for a trained model."""

import contextlib
from pathlib import Path
from typing import Any

import typer

from oracular import InputError
from oracular.datasets.images import Images
from oracular.poisoning.fit import Fit
from oracular.sheets import Sheet
from oracular_cli.fits import inputs, text
from oracular_cli.output import print_json, table
from oracular_cli.table_files import TableFile
from oracular_cli.tables import write_table

_ROWS_SHOWN = 20


def apply(
    fit: Fit, data: TableFile, *, column: str | None, out: Path | None, as_json: bool
) -> None:
    """Print a saved model's predictions for the rows of `data`, or write them to `out`."""
    if column is not None:
        raise InputError("--column is for games: a trained model finds its columns by name")
    source, ids = inputs.read_for(fit.encoding, data), None
    if isinstance(source, Sheet):
        features, notes = fit.encoding.encode(source)
        notes = [*source.notes, *notes]
        with contextlib.suppress(InputError):  # new rows need not have IDs
            ids = fit.encoding.id and list(fit.encoding.find(source, fit.encoding.id).cells)
    elif isinstance(source, Images):
        features, notes = source.pixels, []
    else:
        features, notes = source.features(fit.encoding), []
    found = fit.predictions(features)
    estimate = fit.labels_of(found.answers).tolist()
    columns: list[tuple[str, Any]] = [
        ("id", ids) if ids else ("row", range(1, len(estimate) + 1)),
        ("prediction", estimate),
    ]
    kind, by_class = (
        ("score", found.scores)
        if found.probabilities is None
        else ("probability", found.probabilities)
    )
    if by_class is not None:
        columns += zip(
            (f"{kind}_{label}" for label in fit.classes), by_class.T.tolist(), strict=True
        )
    if found.survives is not None:
        columns.append(("survives", found.survives.tolist()))
    header, rows = [name for name, _ in columns], list(zip(*(c for _, c in columns), strict=True))
    if out is not None:
        write_table(out, header, rows)
    if as_json:
        print_json(
            {
                "problem": fit.problem,
                "estimate": estimate,
                "ids": ids or None,
                "classes": list(fit.classes) or None,
                "probabilities": found.probabilities,
                "scores": found.scores,
                "survives": found.survives,
                "notes": notes,
            }
        )
        return
    lines = [
        table([header, *([text.shown(c) for c in row] for row in rows[:_ROWS_SHOWN])], align="<<")
    ]
    if len(rows) > _ROWS_SHOWN:
        rest = f"all are in {out}" if out else "--out FILE writes them all"
        lines.append(f"{_ROWS_SHOWN} of {len(rows):,} rows are shown: {rest}.")
    if found.survives is not None:
        lines.append(
            "survives: training rows that could be added, removed or relabelled with no change of "
            "prediction. Rewriting a row's features counts twice."
        )
    typer.echo("\n".join(lines + text.noted(notes)))
