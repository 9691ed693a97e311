"""The p-values of all outcomes at once, from which coverage, power and expected width follow."""

import numpy as np

from oracular.arrays import Floats
from oracular.inference.exact_tests import NullSet, Summed
from oracular.inference.orderings import TIE
from oracular.inference.procedures import Analysis
from oracular.numerics.blocks import blocks

_MOST_WORK_DRAWN = 3e7


def all_pvalues(test: Summed, null_set: NullSet, tails: str, fall: float | None = None) -> Floats:
    """Return the (size,) p-values of every outcome, maximised over the points of a null set only.

    With `fall`, an outcome's maximum is over the points where its log likelihood is within that
    much of its own greatest, as when each observation gets a `Region`.
    """
    outcomes = test.outcomes
    values = test.statistics(null_set, tails != "shortest").values
    if tails == "central":
        sides = [values, -values]
    else:
        sides = [{"greater": values, "less": -values, "shortest": abs(values)}[tails]]
    least = None if fall is None else outcomes.interpolate(test.at_knots.logs.clip(-700)) - fall
    found = np.zeros((len(sides), outcomes.size))
    for top, side in zip(found, sides, strict=True):
        order = np.argsort(-side)
        falling = side[order]
        last_tie = (
            np.searchsorted(-falling, TIE * np.maximum(abs(falling), 0.1) - falling, "right") - 1
        )
        places = np.unravel_index(order, outcomes.shape)
        for block in blocks(len(null_set.points), outcomes.size):
            masses = np.prod(
                [
                    each[block].take(at, axis=1)
                    for each, at in zip(null_set.masses, places, strict=True)
                ],
                axis=0,
            )
            chances = masses.cumsum(axis=1)
            if least is not None:
                chances = np.where(masses >= np.exp(least[order]), chances[:, last_tie], 0)
                top[order] = np.maximum(top[order], chances.max(axis=0))
            else:
                top[order] = np.maximum(top[order], chances.max(axis=0)[last_tie])
    return np.asarray(np.minimum(len(sides) * found.min(axis=0), 1))


def coverage(analysis: Analysis) -> tuple[Floats, Floats] | None:
    """Return values of the target, and the least chance over the nuisance that each is accepted.

    The values span the whole range if one test serves all data, and otherwise the likely ones.
    It is None for a Monte Carlo test, and where the sums would take too long.
    """
    test, procedure = analysis.test, analysis.procedure
    if not isinstance(test, Summed) or test.outcomes.continuous:
        return None
    lattice, region = test.lattice, test.region
    work = test.outcomes.size * len(lattice.points) ** (1 - 1 / test.model.dim)
    if work > _MOST_WORK_DRAWN / 10:
        return None
    count = int(np.clip(_MOST_WORK_DRAWN / work / 2, 12, 200 if test.model.dim == 1 else 60))
    values = np.quantile(lattice.targets, np.sin(np.linspace(0.03, 1.54, count)) ** 2)
    if region is not None or np.isinf(lattice.limits).any():
        values = np.linspace(*analysis.likely_range(2), count)
    rows = []
    for null_set in filter(None, map(test.null_set, values)):
        fall = None if region is None or test.model.dim == 1 else analysis.top - region.least
        rejected = all_pvalues(test, null_set, procedure.tails, fall) <= procedure.size
        chances = test.outcomes.expect(null_set.masses, rejected.astype(float))
        if fall is not None:  # the grid of outcomes suits only the parameters near the fit
            logs = test.model.at(null_set.points).log_likelihood(analysis.observed)
            chances = chances[logs >= logs.max() - 1]
        rows.append([null_set.value, 1 - chances.max()])
    return (np.array(rows)[:, 0], np.array(rows)[:, 1]) if rows else None
