"""The report of an audit."""

import attrs
import numpy as np

from oracular.pages.content import Cell, Curve, Panel, Table
from oracular.pages.report import Report
from oracular.poisoning.audit import NO_ATTACK, Audit, Breach
from oracular.reports import wording


def report(audit: Audit) -> Report:
    """The report of an audit, which compares the defences under each attack."""
    measure = "accuracy" if audit.classes else "RMS error"
    label, unit = (f"{measure} (%)", 100) if audit.classes else (measure, 1)
    defences = sorted(audit.scores, key=audit.worst, reverse=bool(audit.classes))
    attacks = list(audit.scores[audit.best])
    means = unit * np.array([[audit.mean(d, a) for a in attacks] for d in defences])
    spreads = unit * np.array([[np.std(audit.values(d, a)) for a in attacks] for d in defences])
    worst = unit * np.array([audit.worst(defence) for defence in defences])
    places, log_y = (
        np.arange(len(defences)),
        not audit.classes and 0 < 20 * means.min() < max(worst),
    )

    def panel(title: str, curves: list[Curve], caption: str) -> Panel:
        return Panel(title, "defence", label, curves, log_y, categories=defences, caption=caption)

    shifts = 0.6 * ((np.arange(len(attacks)) + 0.5) / len(attacks) - 0.5)
    each = [
        Curve(attack, places + shifts[at], means[:, at], spreads[:, at], style="dots")
        for at, attack in enumerate(attacks)
    ]
    ends = [
        Curve("no attack", places, means[:, attacks.index(NO_ATTACK)], style="dots"),
        Curve("the worst case tried", places, worst, style="dots"),
    ]
    panels = {
        "attacks": panel(
            f"Test {measure} under each attack",
            each,
            "The mean over the runs, ± their standard deviation, which is no confidence interval.",
        ),
        "worst": panel(
            "The price of a defence, and its worst case",
            ends,
            "The best worst case comes first."
            + " Rows with a trigger count too." * any(audit.breaches.values()),
        ),
    }
    rows: list[list[Cell]] = [
        [defence, *means[at].tolist(), float(worst[at])] for at, defence in enumerate(defences)
    ]
    table = Table(f"Mean test {label}", ["defence", *attacks, "worst"], rows, 4)
    tables = [table]
    if backdoors := list(audit.breaches[audit.best]):
        found = 100 * np.array([[audit.breach(d, a) for a in backdoors] for d in defences])
        shown = [
            Curve(attack, places + shifts[attacks.index(attack)], found[:, at, 1], style="dots")
            for at, attack in enumerate(backdoors)
        ]
        caption = "The share of test rows with the trigger that get the attacker's class."
        panels["backdoors"] = attrs.evolve(
            panel("Success of each backdoor", shown, caption), y_label="success (%)"
        )
        header = [f"{attack}: {part}" for attack in backdoors for part in Breach._fields]
        rows = [[defence, *found[at].ravel().tolist()] for at, defence in enumerate(defences)]
        title = "On test rows with the trigger (%), whose accuracy counts in the worst case"
        tables.append(Table(title, ["defence", *header], rows, 4))
    notes = [] if audit.converged else ["The audit stopped before all the runs that were asked."]
    notes += map(wording.sentence, audit.notes)
    title = f"Audit of {audit.problem}, with {100 * audit.share:.4g}% of the rows poisoned"
    return Report(title, _statements(audit, measure), panels, tables, notes)


def _statements(audit: Audit, measure: str) -> list[str]:
    def shown(score: float) -> str:
        return f"{score:.1%}" if audit.classes else f"{score:.4g}"

    best, runs = audit.best, wording.count(audit.runs, "run")
    said = [
        f"The defence with the best worst case is {best}: its test {measure} is "
        f"{shown(audit.mean(best, NO_ATTACK))} with no attack, and {shown(audit.worst(best))} at "
        "worst."
    ]
    if "none" in audit.scores and best != "none":
        said.append(
            f"With no defence, those are {shown(audit.mean('none', NO_ATTACK))} and "
            f"{shown(audit.worst('none'))}."
        )
    return [
        *said,
        f"Each score is a mean over {runs}. The worst case is over the attacks that were tried, "
        "and is no guarantee: another attack may do more harm.",
    ]
