"""`oracular verify` for an interval, a best test or a sample size."""

from typing import TYPE_CHECKING

import attrs
import typer

from oracular.reports import wording
from oracular_cli.output import FAILED_CHECK, print_json, printable, table

if TYPE_CHECKING:
    from oracular.inference.best_tests import BestTest
    from oracular.inference.intervals import Interval
    from oracular.inference.sample_sizes import SampleSize


def verify(found: "Interval | BestTest | SampleSize", *, seed: int, as_json: bool) -> None:
    """Print the checks of a saved result, and exit with 1 if one fails."""
    checks = found.verify(seed)
    verified = all(check.holds for check in checks)
    if as_json:
        listed = [attrs.asdict(check) for check in checks]
        print_json({"problem": found.problem, "verified": verified, "checks": listed})
    else:
        rows = [
            [c.name, f"{c.stored:.10g}", f"{c.recomputed:.10g}", "holds" if c.holds else "FAILS"]
            for c in checks
        ]
        typer.echo(printable(wording.title(found.problem, found.parameters)))
        typer.echo(table([["", "stored", "recomputed", ""], *rows], align="<>><"))
        typer.echo("Verified." if verified else "Not verified: do not rely on this result.")
    if not verified:
        raise typer.Exit(FAILED_CHECK)
