"""Where a model's own functions jump, bend or spike. The risk can do so only there.

They cost far less than a risk, so they are scanned at thousands of points. Those include the round
numbers, at which people put their thresholds and point hypotheses.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats

Columns: TypeAlias = Callable[[Floats], Floats]
"""Takes values of one parameter, and gives a row of numbers for each."""

_NOTICED = 1e-8  # of a column's range
_PARTS = 8
_MOST_PLACES = 2000


@attrs.frozen(eq=False)
class Discontinuities:
    """The values of one parameter at which a function is not smooth.

    Attributes:
        jumps: The values on the two sides of each jump, (jumps, 2).
        bends: The kinks and narrow spikes, (bends,).
    """

    jumps: Floats = attrs.Factory(lambda: np.zeros((0, 2)))
    bends: Floats = attrs.Factory(lambda: np.zeros(0))

    @property
    def places(self) -> Floats:
        """All those values, sorted."""
        return np.union1d(self.jumps, self.bends)

    def __or__(self, other: "Discontinuities") -> "Discontinuities":
        jumps = np.unique(np.concatenate([self.jumps, other.jumps]), axis=0)
        return Discontinuities(jumps, np.union1d(self.bends, other.bends))


def scanned(columns: Columns, low: float, high: float, count: int) -> Discontinuities:
    """Find where any column is not smooth, from at least `count` points between the bounds."""
    x = probes(low, high, count)
    values = columns(x)
    sizes = np.ptp(values, axis=0) + 1e-4 * abs(values).max(axis=0) + 1e-300
    widths = np.diff(x)[:, None]
    spans = widths[1:] + widths[:-1]
    bends = abs(np.diff(np.diff(values / sizes, axis=0) / widths, axis=0)) / spans
    # A smooth function's curvature changes slowly. At anything narrow, it stands out.
    around = np.pad(bends, [(2, 2), (0, 0)])
    highest = bends >= np.maximum(around[1:-3], around[3:-1])
    prominence = (2 * bends - around[:-4] - around[4:]) * widths[1:] * widths[:-1]
    marked = (highest & (prominence > _NOTICED)).any(axis=1)
    if marked.sum() > _MOST_PLACES:
        return Discontinuities()  # noise, or more steps than can be followed
    index = 1 + np.flatnonzero(marked)
    beside = np.unique((index[:, None] + np.arange(-2, 2)).clip(0, len(x) - 2))
    jumps = _jumps(lambda at: columns(at) / sizes, x[beside], x[beside + 1], float(np.ptp(x)))
    # A probe on a jump's very edge is no bend besides.
    return Discontinuities(jumps, x[index[~np.isin(index, np.searchsorted(x, jumps))]])


def steps_of(rounding: Callable[[Floats], Floats], low: float, high: float) -> Discontinuities:
    """Return the jumps between `low` and `high` of a function that rounds to whole numbers."""
    if high - low > _MOST_PLACES:
        return Discontinuities()
    halves = np.arange(math.floor(low), high + 1, 0.5)
    nudges = _nudge(halves, high - low)
    sides = np.column_stack([halves - nudges, halves, halves, halves + nudges]).reshape(-1, 2)
    inside = (sides[:, 0] >= low) & (sides[:, 1] <= high)
    return Discontinuities(sides[inside & (rounding(sides[:, 0]) != rounding(sides[:, 1]))])


def probes(low: float, high: float, count: int) -> Floats:
    """Decimals, evenly spread and ever finer towards zero and the ends, and plain fractions."""
    exponent = math.floor(math.log10((high - low) / count))
    factor = max(
        each for each in (1, 2, 5) if each == 1 or each * 10.0**exponent * count < high - low
    )

    def multiples(centre: float, reach: int, factor: int, exponent: int) -> Floats:
        whole = factor * (np.round(centre / factor / 10.0**exponent) + np.arange(-reach, reach + 1))
        # Dividing by a power of ten gives the very number that 0.3 means in a user's code.
        return np.asarray(whole / 10.0**-exponent if exponent < 0 else whole * 10.0**exponent)

    found = [multiples((low + high) / 2, 2 * count, factor, exponent)]
    for centre in (low, 0, high):
        found += [multiples(centre, count // 40, 1, exponent - finer) for finer in range(1, 5)]
    for parts in range(3, 53):
        if (high - low) * parts**2 < 4 * count:
            found.append(np.arange(math.ceil(low * parts), high * parts) / parts)
    x = np.unique(np.concatenate(found))
    margin = max(1e-10 * (high - low), 64 * np.spacing(max(abs(low), abs(high))))
    x = x[(x > low + margin) & (x < high - margin) & (np.diff(x, prepend=-np.inf) > margin)]
    return np.concatenate([[low], x, [high]])


def _jumps(columns: Columns, left: Floats, right: Floats, width: float) -> Floats:
    """Follows the part of each interval that changes least like the others, while one does."""
    found = [np.zeros((0, 2))]
    while len(left):
        x = left[:, None] + (right - left)[:, None] * np.linspace(0, 1, _PARTS + 1)
        # Most jumps are at round numbers, and so at the very ends.
        x[:, 0], x[:, -1] = left + _nudge(left, width), right - _nudge(right, width)
        x = np.sort(np.column_stack([left, x, right]).clip(left[:, None], right[:, None]))
        changes = np.diff(columns(x.ravel()).reshape(*x.shape, -1), axis=1)
        changes[:, 1:-1] -= np.median(changes[:, 1:-1], axis=1, keepdims=True)
        odd = abs(changes).max(axis=2)
        rows = np.flatnonzero(odd.max(axis=1) > 100 * _NOTICED)
        part = odd[rows].argmax(axis=1)
        left, right = x[rows, part], x[rows, part + 1]
        done = right - left <= 1.5 * _nudge(np.maximum(abs(left), abs(right)), width)
        found.append(np.column_stack([left, right])[done])
        left, right = left[~done], right[~done]
    return np.unique(np.concatenate(found), axis=0)


def _nudge(x: Floats, width: float) -> Floats:
    """The least step that tells two values apart. Near zero, it stops short of the subnormals."""
    return np.asarray(np.maximum(np.spacing(abs(x)), 1e-18 * width))
