"""Pairs of values on either side of a point, which show the scale and the rank of a function."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from oracular.arrays import Floats
from oracular.subspace.search import Search

CLEAR = 300.0  # times a negligible gain: a change of value that is worth measuring
_MOST_RESCALINGS = 20

Draw: TypeAlias = Callable[[], Floats]
"""Gives a new random direction, (d,)."""


class Probe(NamedTuple):
    """How the value changes from a point to `point + direction`, and to `point - direction`."""

    direction: Floats
    ahead: float
    behind: float

    @property
    def length(self) -> float:
        """The Euclidean length of the direction."""
        return float(np.linalg.norm(self.direction))

    @property
    def rise(self) -> float:
        """The size of the first-order change."""
        return abs(self.ahead - self.behind) / 2

    @property
    def height(self) -> float:
        """The size of the second-order change."""
        return abs(self.ahead + self.behind) / 2

    @property
    def steps(self) -> float:
        """The distance to the vertex of the parabola through the values, in units of `length`."""
        return self.rise / (2 * self.height) if 0 < self.height < math.inf else 1.0

    @property
    def gain(self) -> float:
        """What that parabola offers, within a few times `length`."""
        if self.height == math.inf:
            return 0.0
        bend = (self.ahead + self.behind) / 2
        steps = min(self.steps, 4.0) if bend > 0 else 1.0
        return steps * (self.rise - bend * steps)


def probe(search: Search, direction: Floats) -> Probe:
    """Takes two values."""
    ahead, behind = search.values(search.point + np.outer([1, -1], direction)) - search.value
    return Probe(direction, float(ahead), float(behind))


def scaled_probe(search: Search, direction: Floats, height: float = 0.0) -> Probe:
    """Rescales a direction until it is clear of the noise, and on the scale of the way down.

    Where that is short, the direction is made long enough to have about the given `height`.
    """
    has_shrunk, clear = False, max(CLEAR * search.negligible, height)
    for _ in range(_MOST_RESCALINGS):
        found = probe(search, direction)
        lower, upper = sorted([abs(found.ahead), abs(found.behind)])
        if found.height == math.inf or upper > 100 * max(lower, clear):  # a wall or a cliff
            factor = 0.1
        elif found.height > 30 * max(found.rise, clear):
            factor = max(found.rise / found.height, math.sqrt(clear / found.height), 1e-3)
        elif found.height < max(found.rise / 100, clear / 10) and not has_shrunk:
            bend = max(found.height, search.noise)
            factor = min(max(found.rise / bend / 10, math.sqrt(clear / bend)), 30)
            if factor * found.length > 1e12 * max(search.sizes.max(), 1):  # the function is flat
                break
        else:
            break
        direction, has_shrunk = factor * direction, has_shrunk or factor < 1
    return found


class LowRank(NamedTuple):
    """Probes along the directions in which a function curves, and directions where it does not."""

    curved: list[Probe]
    flat: list[Floats]


def find_low_rank(
    search: Search, draw: Draw, first: Probe, most: int, flat: int = 1
) -> LowRank | None:
    """Finds the few directions in which the function curves, or None if over `most` do.

    It takes differences for the Hessian among more and more random directions, until `flat` of them
    add no curvature of their own. For one, that is (r + 1)(r + 4) / 2 evaluations at rank r. It
    returns that Hessian's eigenvectors. `first` is a scaled probe in a random direction.
    """
    depth = first.height + first.rise
    if not 0 < depth < math.inf:
        return None
    # This height balances the Hessian's errors from noise and from third-order terms.
    height = max(1e-9 * depth, 5 * search.noise ** (2 / 3) * depth ** (1 / 3))
    length = first.length * min(math.sqrt(height / max(first.height, depth / 100)), 1)
    probes, hessian = list[Probe](), np.zeros((0, 0))
    while True:
        direction = draw()
        new = probe(search, direction * (length / np.linalg.norm(direction)))
        others = np.reshape([each.direction for each in probes], (-1, len(direction)))
        corners = search.values(search.point + new.direction + others) - search.value
        if not np.isfinite([*corners, new.height]).all():
            return None
        hessian = np.pad(hessian, (0, 1))
        hessian[-1, :-1] = hessian[:-1, -1] = corners - new.ahead - [each.ahead for each in probes]
        hessian[-1, -1] = new.ahead + new.behind
        probes.append(new)
        count, typical = len(probes), float(np.abs(hessian.diagonal()).mean())
        curvatures, axes = np.linalg.eigh(hessian)
        error = 10 * search.noise * math.sqrt(count) + typical * math.sqrt(typical / depth)
        if (rank := int(np.sum(np.abs(curvatures) > error))) <= count - flat:
            break
        # At rank r the eigenvalues have a variance of about count / r, relative to their mean.
        if rank > most or (count >= 6 and np.var(curvatures / typical) < count / (2 * most)):
            return None
    directions = np.column_stack([each.direction for each in probes]) @ axes
    slopes = np.array([each.ahead - each.behind for each in probes]) @ axes / 2
    found = []
    for at in np.flatnonzero(np.abs(curvatures) > error / 10)[-most:]:
        scale = min(math.sqrt(abs(typical / curvatures[at])), 4)
        rise, bend = scale * slopes[at], scale**2 * curvatures[at] / 2
        found.append(Probe(scale * directions[:, at], bend + rise, bend - rise))
    return LowRank(found or [first], list(directions.T[np.abs(curvatures) <= error]))
