"""The report of a solved game."""

import numpy as np

from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.listings import MeanRisks
from oracular.games.solution import Solution
from oracular.pages.content import Cell, Panel, Table
from oracular.pages.report import Report
from oracular.reports import game_panels, wording

_MOST_ATOMS_LISTED = 200


def report(solution: Solution) -> Report:
    """The report of a solved game: its bounds, risk, rule and least favourable prior."""
    outcome, comparison = solution.outcome, solution.comparison
    notes = [] if solution.converged else [wording.shortfall(solution)]
    notes += [finding.text for finding in comparison.findings]
    means = comparison.mean_risks
    notes += [means.describe()] if means else []
    panels: dict[str, Panel] = {}
    try:
        panels |= game_panels.risk(solution)
        panels |= game_panels.rule(solution)
        panels |= game_panels.trade_off(solution)
    except InputError as error:
        notes.append(f"Some pictures are left out: {error}.")
    panels |= game_panels.prior(solution, panels.get("risk")) | game_panels.convergence(solution)
    steps = wording.count(len(outcome.trace["upper"]), "step")
    notes.append(
        f"The {outcome.driver} driver took {steps} and {outcome.seconds:.2g} s, with the tolerance "
        f"{outcome.tolerance:g} and the seed {outcome.seed}."
    )
    others = {name: each.bound for name, each in outcome.alternatives.items()}
    tables = [
        _bounds(solution),
        _rivals("The usual estimators", comparison.baselines, solution.upper, means),
        _rivals("The driver's other estimators", others, solution.upper),
        _prior(solution),
    ]
    return Report(
        wording.title(solution.problem.name, solution.problem.parameters()),
        wording.claims(solution),
        panels,
        [table for table in tables if table.rows],
        notes,
    )


def _bounds(solution: Solution) -> Table:
    (floor, ceiling), lower = wording.bracket(solution), solution.outcome.lower
    upper = solution.outcome.best.bound
    rows: list[list[Cell]] = [
        ["lower bound", floor, lower.describe() if lower else "none is known"],
        [wording.upper_name(upper), ceiling, upper.describe()],
    ]
    return Table("The bracket on the minimax risk", ["end", "value", "evidence"], rows)


def _rivals(
    title: str, bounds: dict[str, Bound], upper: float, means: MeanRisks | None = None
) -> Table:
    header = ["estimator", wording.rivals_heading(bounds.values()), "against this one"]
    rows: list[list[Cell]] = [
        [
            name,
            bound.value,
            wording.excess(bound.value, upper),
            *([means.baselines.get(name)] if means else []),
            bound.describe(),
        ]
        for name, bound in sorted(bounds.items(), key=lambda item: item[1].value)
    ]
    return Table(title, [*header, *(["mean risk"] if means else []), "evidence"], rows, 6)


def _prior(solution: Solution) -> Table:
    listing, weights = solution.listing("prior"), solution.prior.weights
    shown = listing.rows[np.argsort(-weights, kind="stable")[:_MOST_ATOMS_LISTED]]
    title = "The prior's atoms, the heaviest first"
    if len(shown) < len(weights):
        title = f"The heaviest {len(shown)} of the prior's {len(weights):,} atoms"
    if listing.inputs > wording.MOST_NUMBERS_SHOWN:
        rows = [[wording.value(row[:-1], 3), row[-1]] for row in shown.tolist()]
        return Table(title, [wording.value(listing.header[:-1]), "weight"], rows, 6)
    return Table(title, listing.header, shown.tolist(), 6)
