"""A fit, as a person reads it."""

from typing import Any

from oracular.datasets.data import Dataset
from oracular.poisoning.fit import Fit
from oracular_cli.fits import flags
from oracular_cli.output import printable, table

_ROWS_SHOWN = 10


def describe(fit: Fit, data: Dataset) -> str:
    count, width = data.features.shape
    shape = f"{count:,} rows, {width:,} features"
    shape += f", {len(fit.classes)} classes" if fit.classes else ""
    facts = [
        ["defence", fit.parameters["defence"]],
        ["driver", f"{fit.driver}, {fit.seconds:.2g} s"],
        ["penalty", f"{fit.penalty:.4g}"],
        ["loss", f"{fit.loss:.6g}"],
    ]
    if len(fit.flagged) and fit.kept_loss is not None:
        facts.append(["loss, kept rows", f"{fit.kept_loss:.6g}"])
    if fit.confidence < 1:
        facts.append(["confidence", f"log-odds × {fit.confidence:.3g}, for the labels in doubt"])
    if fit.test and fit.test.accuracy is not None:
        facts.append(["test accuracy", f"{fit.test.accuracy:.2%}"])
    if fit.test and fit.test.rmse is not None:
        facts.append(["test RMS error", f"{fit.test.rmse:.6g}"])
    facts.append(["flagged", f"{len(fit.flagged):,} rows ({len(fit.flagged) / count:.1%})"])
    parts = [f"{fit.problem}: {shape}", table(facts, align="<<")]
    if len(fit.flagged):
        rows = flags.described(fit, data, fit.flagged[:_ROWS_SHOWN])
        cells = [[str(r[1]), f"{r[2]:.3f}", shown(r[4]), shown(r[5])] for r in rows]
        header = ["row" if data.ids is None else "id", "suspicion", "given", "suggested"]
        parts += ["\nMost suspect (--flags FILE lists all)", table([header, *cells], align="<><<")]
    if fit.condensed:
        parts.append(
            f"Trained on {len(fit.condensed.weights)} mixed rows, which --condensed FILE writes. "
            "Training on them to minimise Σ weight × loss + penalty ‖w‖²/2 gives the same model"
            + (", before its confidence." if fit.confidence < 1 else ".")
        )
        if (fit.condensed.scale != 1).any():
            parts.append("Their columns are scaled as the header says: --scale none avoids that.")
    if fit.stopped_short:
        parts.append(f"Stopped short of the tolerance: {fit.status}.")
    return "\n".join(parts + noted(fit.notes))


def shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def noted(notes: list[str]) -> list[str]:
    return [f"Note: {printable(note)}" for note in notes]
