"""The report of a trained model."""

import numpy as np

from oracular.pages.content import Cell, Curve, Panel, Table
from oracular.pages.report import Report
from oracular.poisoning.fit import Fit
from oracular.reports import wording

_MOST_ROWS_LISTED = 1000
_MOST_ROWS_DRAWN = 5000  # of the flagged, and of the kept
_MOST_CLASSES_DRAWN = 16


def report(fit: Fit) -> Report:
    """The report of a trained model."""
    notes = [f"Stopped short of the tolerance: {fit.status}."] if fit.stopped_short else []
    notes += [
        *map(wording.sentence, fit.notes),
        "A fit states no bound. For accuracy under attack, report the result of an audit.",
        f"The {fit.driver} driver took {fit.seconds:.2g} s. "
        f"{wording.title('Options', fit.parameters)}.",
    ]
    chief = {name: fit.parameters.get(name) for name in ("target", "defence")}
    return Report(
        wording.title(fit.problem, chief),
        _statements(fit),
        _loss(fit) | _suspicion(fit) | _recall(fit),
        ([_doubts(fit)] if fit.doubts else []) + ([_flagged(fit)] if len(fit.flagged) else []),
        notes,
    )


def _statements(fit: Fit) -> list[str]:
    rows, flagged = len(fit.suspicion) - fit.unused_rows, len(fit.flagged)
    if fit.test and fit.test.accuracy is not None:
        score = f"The accuracy on the test rows is {fit.test.accuracy:.2%}."
    elif fit.test and fit.test.rmse is not None:
        score = f"The root mean squared error on the test rows is {fit.test.rmse:.6g}."
    else:
        score = "No test rows were given, so how well the model predicts was not measured."
    flags = (
        f"None of the {rows:,} training rows was flagged, which does not show that all are clean."
    )
    if flagged:
        flags = (
            f"{flagged:,} of the {rows:,} training rows ({flagged / rows:.1%}) were flagged and "
            "left out. A flag is a reason to look at a row, and no proof that it is wrong."
        )
    loss = (
        f"The loss is {fit.loss:.6g}: the mean over all the training rows, flagged or not, plus "
        f"the penalty term at λ = {fit.penalty:.4g}."
    )
    if flagged and fit.kept_loss is not None:
        loss += f" On the rows that were kept it is {fit.kept_loss:.6g}."
    doubts = [f"Doubt {each.name}: {each}." for each in fit.doubts[:1]]
    return [score, flags, *doubts, loss]


def _loss(fit: Fit) -> dict[str, Panel]:
    if not len(trace := fit.trace):
        return {}
    curve = Curve("", np.arange(1, len(trace) + 1), trace)
    log_y = bool(0 < 30 * trace.min() < trace.max())
    caption = "The objective after each step of the last training, on the rows that were kept."
    return {"loss": Panel("Training loss", "step", "loss", [curve], log_y, caption=caption)}


def _suspicion(fit: Fit) -> dict[str, Panel]:
    if not fit.suspicion.any():
        return {}
    kept = np.delete(np.arange(len(fit.suspicion)), fit.flagged)
    curves, caption = [], "A dot for each training row, in the order of the data."
    for name, rows in (("kept", kept), ("flagged", np.sort(fit.flagged))):
        if (step := -(-len(rows) // _MOST_ROWS_DRAWN)) > 1:
            caption += f" One in {step} of the {name} rows is drawn."
        if step:
            drawn = rows[::step]
            label = f"{name} ({len(rows):,})"
            curves.append(Curve(label, drawn + 1, fit.suspicion[drawn], style="dots"))
    return {"suspicion": Panel("Suspect rows", "row", "suspicion", curves, caption=caption)}


def _recall(fit: Fit) -> dict[str, Panel]:
    recalls = np.array(fit.test.recalls if fit.test else (), float)
    if not len(known := np.flatnonzero(np.isfinite(recalls))):
        return {}
    shown = np.sort(known[np.argsort(recalls[known])[:_MOST_CLASSES_DRAWN]])
    panel = Panel(
        "Recall by class" if len(shown) == len(known) else "Recall of the weakest classes",
        "class",
        "recall (%)",
        [Curve("", np.arange(len(shown)), 100 * recalls[shown], style="stems")],
        categories=[str(fit.classes[at]) for at in shown],
        y_limits=(0, 105),
        caption="The share of each class's test rows that the model gets right.",
    )
    return {"recall": panel}


def _doubts(fit: Fit) -> Table:
    rows = [[each.name, each.description, each.outcome] for each in fit.doubts]
    title = "Doubts: groups that may be poison, or may be natural"
    return Table(title, ["name", "group", "outcome"], rows)


def _flagged(fit: Fit) -> Table:
    rows = fit.flagged[:_MOST_ROWS_LISTED]
    columns: dict[str, list[Cell]] = {"row": (rows + 1).tolist()}
    if fit.flagged_ids:
        columns["id"] = [*fit.flagged_ids[: len(rows)]]
    columns["suspicion"] = fit.suspicion[rows].tolist()
    for name, answers in (("given", fit.flagged_targets), ("suggested", fit.suggested[rows])):
        if answers is not None:
            labels = fit.labels_of(answers[: len(rows)]).tolist()
            columns[name] = [*map(wording.value, labels)] if fit.classes else labels
    if fit.reasons:
        columns["reason"] = [*fit.reasons[: len(rows)]]
    title = "Flagged rows, the most suspect first"
    if len(rows) < len(fit.flagged):
        title = f"The {len(rows):,} most suspect rows: --flags FILE lists them all"
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)), 4)
