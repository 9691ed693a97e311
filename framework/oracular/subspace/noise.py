"""An estimate of the noise in a function's values, be it random or due to rounding."""

import math
from collections.abc import Callable

import numpy as np

from oracular.arrays import Floats

# Uneven, so that rounding errors along the line do not fall in a pattern.
_NODES = np.array([0, 0.23, 0.47, 0.79, 1, 0.11, 0.37, 0.59, 0.67, 0.89])
_FIRST = 5  # nodes that are enough to show that there is next to no noise
_LENGTH = 0.03  # of the stride
_MOST_LENGTHS = 10


def estimate_noise(
    values: Callable[[Floats], Floats], point: Floats, value: float, stride: Floats, earlier: float
) -> float:
    """The standard deviation of values about a cubic, along a short line from `point`.

    This is the idea of Moré and Wild's ECnoise, with a regression for their table of differences.

    Args:
        values: gives the function's values at the rows of an (n, d) array.
        point: where the line starts, (d,).
        value: the function's value there.
        stride: a step on the scale at which the function is being searched, (d,). Whatever varies
            over a much shorter distance counts as noise.
        earlier: what an earlier estimate suggests, or 0. A far larger scatter may be due to too
            long a stride, so the line is shortened for as long as the scatter shrinks with it.
    """

    def rises_at(nodes: Floats, length: float) -> Floats:
        return values(point + np.outer(length * nodes, stride)) - value

    length, longer, most, plausible = _LENGTH, None, math.inf, 30 * earlier
    for _ in range(_MOST_LENGTHS):
        rises = np.append(0, rises_at(_NODES[1:_FIRST], length))
        if not np.isfinite(rises).all():
            length /= -3
        elif len(set(rises)) < _FIRST:  # the line is too short for rounded values to change
            if longer:
                length, rises = longer
                break
            # At a flat minimum they change only over a line so long that no cubic fits.
            length, plausible, most = 10 * length, math.inf, 4 * earlier or math.inf
        elif (scatter := _scatter(rises)) < 1e-7 * np.ptp(rises):
            return 3 * scatter  # one degree of freedom gives only a rough figure
        elif scatter > plausible and not (longer and scatter > _scatter(longer[1]) / 10):
            length, longer = length / 100, (length, rises)
        else:
            break
    else:
        return 0.0
    more = rises_at(_NODES[_FIRST:], length)
    return min(_scatter(np.append(rises, more) if np.isfinite(more).all() else rises), most)


def _scatter(rises: Floats) -> float:
    powers = np.vander(_NODES[: len(rises)], 4)
    residuals = rises - powers @ np.linalg.lstsq(powers, rises)[0]
    return math.hypot(*residuals) / math.sqrt(len(rises) - 4)
