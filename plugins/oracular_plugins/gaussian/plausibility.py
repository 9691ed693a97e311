"""Tests of whether data could have come from a stated ball and noise."""

import math

import numpy as np

from oracular.arrays import Floats

FALSE_ALARMS = 1e-9
"""The largest probability with which a file that fits the model is refused."""

_PENALTIES = 8


def log_tail(square: float, dim: int, noncentrality: float) -> float:
    """Return Chernoff's bound on the log probability that a noncentral χ² reaches `square`."""
    if square <= dim + noncentrality:
        return 0.0
    stretch = 2 * square / (dim + math.sqrt(dim**2 + 4 * noncentrality * square))
    tilt = (1 - 1 / stretch) / 2
    return dim / 2 * math.log(stretch) + tilt * (noncentrality * stretch - square)


def log_chance(rows: Floats, deviations: Floats, radius: float) -> float:
    """Return a bound on the log probability of data this far out.

    Each of the (rows, axes) data has its own mean in the ball, and the (axes,) `deviations`.
    The statistics are Σ xᵢ² / (σᵢ² + α) for a range of α, since no one α sees both a few precise
    axes and many noisy ones. Each is taken for the farthest row, and for all the rows pooled.
    """
    ratios = (deviations / radius) ** 2
    squares = (rows.clip(-1e100 * radius, 1e100 * radius) / radius) ** 2
    tilts = 1 / (2 + np.geomspace(1e-6, 1e4, 200))[:, None]
    least = 0.0
    for penalty in np.geomspace(min(ratios.min(), 1e-4), max(ratios.max(), 1), _PENALTIES):
        weights = 1 / (ratios + penalty)
        weights /= (weights * ratios).max()
        left = 1 - 2 * tilts * weights * ratios
        cumulants = (tilts * weights / left).max(axis=1) - np.log(left).sum(axis=1) / 2
        found = squares @ weights
        farthest = (cumulants - tilts[:, 0] * found.max()).min() + math.log(len(rows))
        pooled = (len(rows) * cumulants - tilts[:, 0] * found.sum()).min()
        least = min(least, farthest, pooled)
    return least + math.log(2 * _PENALTIES)
