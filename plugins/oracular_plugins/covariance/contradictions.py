"""Refuses data that the stated limits cannot have produced."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from oracular import InputError
from oracular.arrays import Floats
from oracular_plugins.covariance.statement import Statement

FALSE_ALARMS = 1e-9
_EACH_TEST = FALSE_ALARMS / 10


def refuse_contradiction(statement: Statement, rows: Floats, names: Sequence[str]) -> None:
    """Raise `InputError` if (samples, dim) rows contradict the statement. `names` are the columns'.

    Each test gives a value that the largest eigenvalue must exceed, or the smallest must be under.
    """
    spread = statement.sampling.rows(rows)[0]
    freedom, dim = statement.sampling.freedom, statement.sampling.dim
    if not statement.sampling.centred and freedom > 1:
        critical = -special.stdtrit(freedom - 1, _EACH_TEST / dim)
        far = abs(rows.mean(axis=0)) > critical * rows.std(axis=0, ddof=1) / math.sqrt(freedom)
        if far.any():
            raise InputError(
                f"column {names[far.argmax()]!r} plainly has a mean other than zero: "
                "solve with --center mean"
            )
    if (constant := np.ptp(rows, axis=0) == 0).any() and len(rows) > 1:
        raise InputError(f"column {names[constant.argmax()]!r} is constant: leave it out")
    if statement.condition is None:
        return
    squares, singular = (spread**2).sum(axis=0), np.linalg.svd(spread, compute_uv=False)
    # Davidson and Szarek's limits on the singular values of a standard normal matrix.
    slack = math.sqrt(-2 * math.log(_EACH_TEST))
    widest = math.sqrt(freedom) + math.sqrt(dim) + slack
    narrowest = max(abs(math.sqrt(freedom) - math.sqrt(dim)) - slack, _EACH_TEST / dim)
    largest = max(
        squares.max() / special.chdtri(freedom, _EACH_TEST / dim),
        squares.sum() / special.chdtri(freedom * dim, _EACH_TEST),
        (singular[0] / widest) ** 2,
    )
    smallest = min(
        squares.min() / (2 * special.gammaincinv(freedom / 2, _EACH_TEST / dim)),
        squares.sum() / (2 * special.gammaincinv(freedom * dim / 2, _EACH_TEST)),
        (singular[min(freedom, dim) - 1] / narrowest) ** 2,
    )
    floor = (largest if statement.scale_free else statement.top) / statement.condition
    if statement.scale_free and smallest < floor:
        raise InputError(
            f"the data contradict condition {statement.condition:g}: they need an eigenvalue over "
            f"{largest:.3g} and one under {smallest:.3g}. Raise it, or put the columns on one scale"
        )
    if not statement.scale_free and (largest > statement.top or smallest < floor):
        needed = f"over {largest:.3g}" if largest > statement.top else f"under {smallest:.3g}"
        raise InputError(
            f"the data contradict eigenvalues from {floor:g} to {statement.top:g}: they need one "
            f"{needed}. Check --radius and --condition"
        )
