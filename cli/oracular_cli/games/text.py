"""A solved game in words."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from oracular.games.bounds import Bound, Maximum, Method
from oracular.reports import wording
from oracular_cli.output import printable, table

if TYPE_CHECKING:
    from oracular.games.listings import MeanRisks
    from oracular.games.solution import Solution

_MOST_ATOMS_SHOWN = 20
_WIDE_GAP = 0.2


def describe(solution: "Solution") -> str:
    """Return the text that `oracular run` prints for a solved game."""
    outcome = solution.outcome
    alternatives = {name: each.bound for name, each in outcome.alternatives.items()}
    means = solution.comparison.mean_risks
    parts = [
        title(solution),
        _bracket(solution),
        _findings(solution),
        _wrap(means.describe()) if means else "",
        _prior(solution),
        _rivals("The driver's other estimators", alternatives, solution.upper),
        _rivals("The usual estimators", solution.comparison.baselines, solution.upper, means),
    ]
    return "\n\n".join(filter(None, parts))


def title(solution: "Solution") -> str:
    """Return the problem's name and options as one line."""
    return printable(wording.title(solution.problem.name, solution.problem.parameters()))


def guarantee(solution: "Solution") -> str:
    """Return the lines that state the estimator's worst case, and how it was computed."""
    upper = wording.rounded_up(solution.upper, 6)
    is_searched = wording.is_searched(solution.outcome.best.bound)
    name = "Worst case found" if is_searched else "Worst-case risk"
    claim = f"{name} ({solution.comparison.risk_name}): {upper}"
    basis = solution.outcome.best.bound.describe()
    return "\n".join(
        filter(None, [title(solution), _wrap(f"{claim}, by {basis}."), _findings(solution)])
    )


def _bracket(solution: "Solution") -> str:
    outcome, gap = solution.outcome, solution.gap
    lower, upper = outcome.lower, outcome.best.bound
    floor, ceiling = wording.bracket(solution)
    floor = floor or "none known"
    rows = [
        [name if index == 0 else "", value if index == 0 else "", basis]
        for name, value, bound in (
            ("lower bound", floor, lower),
            (wording.upper_name(upper), ceiling, upper),
        )
        for index, basis in enumerate(bound.describe().split("; ") if bound else [""])
    ]
    relative = "" if gap is None else f"relative gap {gap:.1e}; "
    lines = [
        printable(f"Minimax risk ({solution.comparison.risk_name})")
        + (", in a restricted class" if outcome.restriction else ""),
        table(rows, align="<<<"),
        f"  {relative}{outcome.driver} took {outcome.seconds:.2g} s",
    ]
    if gap is not None and gap > _WIDE_GAP:
        lines.append(
            f"  The bracket is wide: an estimator up to {1 + gap:.3g} times as good may exist."
        )
    if not solution.converged:
        lines.append(_wrap(wording.shortfall(solution)))
    return "\n".join(lines)


def _findings(solution: "Solution") -> str:
    return "\n".join(_wrap(finding.text) for finding in solution.comparison.findings)


def _prior(solution: "Solution") -> str:
    prior, names = solution.prior, solution.comparison.parameter_names
    lower = solution.outcome.lower
    if lower is not None and lower.method is Method.CLOSED_FORM and solution.gap == 0:
        return ""  # the answer is a theorem's, and no prior was sought
    shown = np.sort(np.argsort(-prior.weights)[:_MOST_ATOMS_SHOWN])
    if len(names) == prior.atoms.shape[1] <= wording.MOST_NUMBERS_SHOWN:
        header, cells = list(names), [[f"{x:.6g}" for x in prior.atoms[i]] for i in shown]
    else:
        header, cells = (
            [wording.value(names)],
            [[wording.value(prior.atoms[i].tolist(), 3)] for i in shown],
        )
    rows = [[*row, f"{prior.weights[i]:.6g}"] for row, i in zip(cells, shown, strict=True)]
    is_close = solution.gap is not None and solution.gap <= _WIDE_GAP
    heading = "Least favourable prior" if is_close else "The hardest prior found"
    lines = [heading, table([[*header, "weight"], *rows], align=">")]
    if hidden := len(prior.weights) - len(shown):
        weight = np.delete(prior.weights, shown).sum()
        lines.append(
            f"  and {hidden} lighter atoms, of total weight {weight:.3g}: --json has them all"
        )
    if note := solution.prior_view().note:
        lines.append(_wrap(note))
    return "\n".join(lines)


def _rivals(
    heading: str, bounds: dict[str, Bound], upper: float, means: "MeanRisks | None" = None
) -> str:
    if not bounds:
        return ""
    rows = [
        [
            name,
            f"{bound.value:.6g}",
            wording.excess(bound.value, upper),
            f"{means.baselines[name]:.6g}" if means and name in means.baselines else "",
            "(searched)" if bound.maximum is Maximum.SEARCHED else "",
        ]
        for name, bound in sorted(bounds.items(), key=lambda item: item[1].value)
    ]
    header = [
        "",
        wording.rivals_heading(bounds.values()),
        "against ours",
        "mean risk" if means else "",
        "",
    ]
    return f"{heading}\n{table([header, *rows])}"


def _wrap(sentence: str) -> str:
    return textwrap.fill(printable(sentence), 96, break_on_hyphens=False)
