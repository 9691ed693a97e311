"""`oracular verify` for a game."""

import typer

from oracular.games import verification
from oracular.games.solution import Solution
from oracular.models.statement.model import NAME as MODEL
from oracular.reports import wording
from oracular_cli.games import text
from oracular_cli.output import FAILED_CHECK, print_json, table


def verify(solution: Solution, *, seed: int, as_json: bool) -> None:
    """Print a saved game's bounds beside their recomputation, and exit with 1 if one fails."""
    checks = verification.verify(solution, seed)
    verified = all(check.holds for check in checks)
    if as_json:
        fresh = {check.name: check.recomputed and check.recomputed.value for check in checks}
        print_json(
            {
                "problem": solution.problem.name,
                "verified": verified,
                "lower": fresh.get("lower"),
                "upper": fresh["upper"],
                "checks": {check.name: check.summary() for check in checks},
            }
        )
    else:
        is_searched = wording.is_searched(solution.outcome.best.bound)
        names = {"upper": "worst case found"} if is_searched else {}
        rows = [
            [
                names.get(check.name, check.name),
                f"{check.stored:.12g}",
                f"{check.recomputed.value:.12g}" if check.recomputed else "none",
                "holds" if check.holds else "FAILS",
            ]
            for check in checks
        ]
        typer.echo(text.title(solution))
        typer.echo(table([["", "stored", "recomputed", ""], *rows], align="<>><"))
        typer.echo("Verified." if verified else _refusal(solution))
    if not verified:
        raise typer.Exit(FAILED_CHECK)


def _refusal(solution: Solution) -> str:
    if solution.problem.name == MODEL:
        return (
            "Not verified: do not rely on this result for this model. It may have been solved "
            "for another one, or before the model was edited, or its search may have missed a "
            "peak. Solve it again."
        )
    return "Not verified: do not rely on this result."
