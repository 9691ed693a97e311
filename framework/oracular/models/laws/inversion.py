"""Draws from a law that states only its density, by inverting a table of its cdf.

SciPy would solve for each draw by itself, with an integral or a sum at every step.
"""

from collections.abc import Callable

import numpy as np

from oracular.arrays import Floats

_STEPS = np.geomspace(1e-12, 1e9, 600)
_MOST_VALUES = 2**20
_MOST_MISSING = 1e-6


def inverse_cdf(
    log_density: Callable[[Floats], Floats], support: Floats, centres: Floats, is_whole: bool
) -> Callable[[Floats], Floats] | None:
    """Return the quantile function of one law, or None if the table misses some of its mass.

    Args:
        log_density: The log density, or the log probabilities of whole numbers if `is_whole`.
        support: The lowest and the highest value.
        centres: Values near which the law may be narrow, such as its parameters.
        is_whole: Whether the law is on whole numbers.
    """
    if is_whole:
        count = 64
        while np.isfinite(support[0]) and (count := 4 * count) <= _MOST_VALUES:
            values = np.arange(support[0], min(support[0] + count, support[1] + 1))
            if abs((below := np.cumsum(np.exp(log_density(values))))[-1] - 1) < 1e-10:
                return lambda levels: values[np.searchsorted(below[:-1], levels)]
        return None
    centres = np.unique(np.r_[0, centres, support[np.isfinite(support)]])
    edges = np.unique(np.add.outer(centres, np.r_[-_STEPS, 0, _STEPS]).clip(*support))
    for count in (4096, 0):
        # Two Gauss nodes give each cell's mass, and the heavier cells are then cut finer.
        middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
        densities = np.exp(log_density(middles + np.outer([-1, 1], halves / np.sqrt(3))))
        masses = halves * np.nan_to_num(densities, posinf=0).sum(axis=0)
        if count:
            shares = np.append(0, np.cumsum(np.sqrt(masses)))
            edges = np.union1d(edges, np.interp(np.linspace(0, shares[-1], count), shares, edges))
    below = np.append(0, np.cumsum(masses))
    if not abs(below[-1] - 1) < _MOST_MISSING:
        return None
    return lambda levels: np.interp(levels * below[-1], below, edges)
