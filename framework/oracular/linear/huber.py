"""Huber's regression, by iteratively reweighted least squares."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.linear.direct import optimum
from oracular.linear.objective import LinearObjective

_THRESHOLD = 1.345  # standard deviations, for 95% efficiency under Gaussian errors
_MAD_TO_SD = 1.4826
_MOST_ROUNDS = 100
_SETTLED = 1e-5  # the largest change in a row's factor


def as_huber(objective: LinearObjective, start: Floats) -> LinearObjective:
    """Return the least-squares objective, reweighted so that Huber's estimate is its minimiser.

    The errors' standard deviation is estimated along with the weights, from their median size.
    """
    point, factors = start, np.zeros(len(objective.weights))
    targets = objective.targets[:, 0]
    # If most targets are equal, the median error goes to 0, and every other row's weight with it.
    least = 1e-3 * np.quantile(np.abs(targets - np.median(targets)), 0.95) or 1e-300
    for _ in range(_MOST_ROUNDS):
        errors = np.abs(objective.scores(point)[:, 0] - targets)
        median = np.quantile(errors, 0.5, weights=objective.weights, method="inverted_cdf")
        threshold = _THRESHOLD * max(_MAD_TO_SD * median, least)
        factors, before = threshold / np.maximum(errors, threshold), factors
        weighted = attrs.evolve(objective, weights=objective.weights * factors)
        if np.abs(factors - before).max() < _SETTLED:
            break
        point = optimum(weighted, point, 1e-9)
    return weighted
