"""A fit, as a person reads it."""

import collections
import shlex
from typing import Any

import numpy as np

from oracular.datasets.data import Dataset
from oracular.poisoning.fit import Fit
from oracular_cli.fits import flags
from oracular_cli.output import printable, table

_ROWS_SHOWN, _CLASSES_SHOWN = 10, 12


def describe(fit: Fit, data: Dataset) -> str:
    """Return the text that `oracular run` prints for a fit to `data`."""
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
        facts.append(
            ["confidence", f"log-odds × {fit.confidence:.3g}, as the flagged labels may be noise"]
        )
    if fit.test and fit.test.accuracy is not None:
        facts.append(["test accuracy", f"{fit.test.accuracy:.2%}"])
    if fit.test and fit.test.rmse is not None:
        facts.append(["test RMS error", f"{fit.test.rmse:.6g}"])
    facts.append(["flagged", f"{len(fit.flagged):,} rows ({len(fit.flagged) / count:.1%})"])
    parts = [f"{fit.problem}: {shape}", table(facts, align="<<")]
    parts += _recalls(fit, data)
    if fit.reasons:
        counts = collections.Counter(fit.reasons).most_common()
        parts += [
            "\nWhy rows were flagged",
            table([[f"{n:,}", why] for why, n in counts], align="><"),
        ]
    if len(fit.flagged):
        rows = flags.described(fit, data, fit.flagged[:_ROWS_SHOWN])
        cells = [[str(r[1]), f"{r[2]:.3f}", shown(r[4]), shown(r[5])] for r in rows]
        header = ["row" if data.ids is None else "id", "suspicion", "given", "suggested"]
        parts += ["\nMost suspect (--flags FILE lists all)", table([header, *cells], align="<><<")]
    parts += _doubts(fit)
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


def _doubts(fit: Fit) -> list[str]:
    if not fit.doubts:
        return []
    lines = ["\nDoubts: groups that may be poison, or may be natural"]
    lines += [f"  {printable(doubt.name)}: {printable(str(doubt))}" for doubt in fit.doubts]
    if left := [each for each in fit.doubts if not each.dropped and each.verdict != "cleared"]:
        advice = f"To leave one out: --drop {printable(shlex.quote(left[0].name))}."
        lines.append(
            advice + " To test them on clean rows: --trusted FILE." * (not left[0].verdict)
        )
    return lines


def _recalls(fit: Fit, data: Dataset) -> list[str]:
    """Where classes are unbalanced, a model that ignores the rare ones has a fine accuracy."""
    if not fit.classes or 2 * (counts := np.bincount(data.targets)).min() > counts.max():
        return []
    suggested = fit.suggested[data.given_rows()]
    recalls = {"training": np.bincount(data.targets, suggested == data.targets) / counts}
    if fit.test:
        recalls["test"] = np.array(fit.test.recalls, float)
    weakest = np.argsort(recalls.get("test", recalls["training"]), kind="stable")[:_CLASSES_SHOWN]
    cells = [
        [shown(fit.classes[at]), f"{counts[at]:,}"]
        + ["-" if np.isnan(each[at]) else f"{each[at]:.1%}" for each in recalls.values()]
        for at in np.sort(weakest)
    ]
    title = "Recall by class" if len(weakest) == len(counts) else "Recall of the weakest classes"
    parts = [f"\n{title}", table([["class", "rows", *recalls], *cells])]
    if np.ptp(suggested) == 0:
        advice = "" if fit.parameters.get("class_weight") else ": try --class-weight balanced"
        label = printable(shown(fit.classes[suggested[0]]))
        parts.append(f"The model predicts {label} for every training row{advice}.")
    return parts


def shown(value: Any) -> str:
    """Return a value as text, with a float to six significant figures."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def noted(notes: list[str]) -> list[str]:
    """Return a line of output for each note, with control characters escaped."""
    return [f"Note: {printable(note)}" for note in notes]
