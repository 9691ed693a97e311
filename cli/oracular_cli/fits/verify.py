"""`oracular verify` for a trained model."""

import math

import numpy as np
import typer

from oracular.poisoning.fit import Fit
from oracular_cli.output import FAILED_CHECK, print_json, table

_SCOPE = (
    "A fit states no bound and does not hold its training rows, so this checks only that the "
    "file is whole and agrees with itself."
)


def verify(fit: Fit, *, seed: int, as_json: bool) -> None:
    """Check that a saved fit agrees with itself, and exit with 1 if it does not."""
    loss = fit.mean_loss + fit.predictor.penalty_paid()
    found = fit.predictions(np.random.default_rng(seed).normal(size=(3, fit.encoding.width)))
    rows = np.arange(len(fit.suspicion))
    checks = {
        "loss matches the weights": math.isclose(loss, fit.loss, rel_tol=1e-9),
        "predictions are finite": bool(
            np.isfinite(found.answers if found.scores is None else found.scores).all()
        ),
        "flags are training rows": (
            all(
                np.isin(each, rows).all()
                for each in [fit.flagged, *(doubt.rows for doubt in fit.doubts)]
            )
        ),
    }
    verified = all(checks.values())
    if as_json:
        print_json({"problem": fit.problem, "verified": verified, "checks": checks, "note": _SCOPE})
    else:
        typer.echo(table(([n, "holds" if ok else "FAILS"] for n, ok in checks.items()), align="<<"))
        typer.echo(
            f"Verified. {_SCOPE}" if verified else "Not verified: do not rely on this result."
        )
    if not verified:
        raise typer.Exit(FAILED_CHECK)
