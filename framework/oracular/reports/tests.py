"""The report of a best test."""

from oracular.inference.best_tests import BestTest
from oracular.pages.content import Curve, Panel, Table
from oracular.pages.report import Report
from oracular.reports import wording
from oracular.reports.intervals import figure


def report(test: BestTest) -> Report:
    """The report of a most powerful test: its power and its least favourable prior."""
    atoms, weights, names = test.prior.atoms, test.prior.weights, test.names
    if len(names) == 1:
        curve, y_label = Curve("prior", atoms[:, 0], weights, style="stems"), "weight"
    else:
        curve = Curve("prior", atoms[:, 0], atoms[:, 1], style="dots", weights=weights)
        y_label = names[1]
    maximum = "bounded" if test.evidence["maximum"] == "bounded" else "searched for, not bounded"
    statements = [
        f"This test has a power of {figure(test.lower, name='low')}, and no test of its size has "
        f"more than {figure(test.upper, name='high')} ({test.evidence['method']}).",
        f"Its largest chance of rejecting under the null was {maximum}.",
    ]
    rows = [[*atom, weight] for atom, weight in zip(atoms.tolist(), weights.tolist(), strict=True)]
    return Report(
        f"The best test of size {test.size:g} against {wording.value(test.against.tolist())}",
        statements,
        {"prior": Panel("The least favourable prior", names[0], y_label, [curve])},
        [Table("The prior's atoms", [*names, "weight"], rows)],
    )
