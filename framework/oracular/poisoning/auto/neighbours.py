"""Each row's nearest neighbours, and the clumps of rows that are far more crowded than the rest.

Rows that were optimised for one end drift together, and so do copies with a little noise added.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.numerics.blocks import IN_MEMORY, blocks
from oracular.poisoning.auto.ridge import unexpected
from oracular.poisoning.thinning import some_of

_REFERENCE_ROWS = 768
_SHARE = 0.012  # of the reference rows, in a neighbourhood
_TIGHT = 0.55  # of the median radius of a neighbourhood
_FEWEST_IN_CLUMPS = 15


class Neighbours(NamedTuple):
    """The neighbourhood of each row."""

    rows: Ints  # (rows, k): the nearest other rows, within a sample
    radius: Floats  # (rows,): the distance that holds them, over the median such distance


def nearest_neighbours(features: Floats) -> Neighbours:
    """Return the neighbours of each of the (rows, columns) features, among its distinct rows."""
    count = len(features)
    keys = np.round(features @ np.cos(np.arange(features.shape[1])), 9)
    _, distinct, kinds = np.unique(keys, return_index=True, return_inverse=True)
    chosen = np.sort(distinct)[some_of(len(distinct), _REFERENCE_ROWS)]
    size = max(4, round(_SHARE * len(chosen)))
    if len(chosen) <= size + 1:
        return Neighbours(np.arange(count)[:, None], np.ones(count))
    points = np.clip(features, -1e9, 1e9).astype(np.float32)
    references, place = points[chosen], np.full(len(distinct), -1)
    place[kinds[chosen]] = np.arange(len(chosen))
    lengths = np.vecdot(references, references)
    rows, squares = np.empty((count, size), np.intp), np.empty(count)
    for block in blocks(count, len(chosen), limit=IN_MEMORY // 4):
        distances = points[block] @ (-2 * references.T)
        distances += lengths
        own, every = place[kinds[block]], np.arange(len(distances))
        distances[own >= 0, own[own >= 0]] = np.inf
        for rank in range(size):  # for so few, this is faster than a partial sort
            rows[block, rank] = nearest = distances.argmin(axis=1)
            squares[block], distances[every, nearest] = distances[every, nearest], np.inf
    squares = np.maximum(squares + np.vecdot(points, points), 0)
    return Neighbours(chosen[rows], np.sqrt(squares / (np.median(squares) or 1.0)))


def clumps(
    features: Floats, targets: NDArray[Any], neighbours: Neighbours, tolerance: float
) -> Bools:
    """Return the crowded rows that agree among themselves, and not with the fit to the others.

    Targets agree if they differ by at most `tolerance`. Natural data have crowded parts too, so
    these must be most of the crowded rows, and far tighter than the tightest of the rest.
    """
    radius, none = neighbours.radius, np.zeros(len(targets), bool)
    tight = radius < _TIGHT
    agreeing = np.mean(np.abs(targets[neighbours.rows] - targets[:, None]) <= tolerance, axis=1)
    found = tight & (agreeing > 0.85)
    if found.sum() < _FEWEST_IN_CLUMPS or tight.mean() > 0.3:
        return none
    odd = unexpected(features, targets, ~tight)
    found &= odd[neighbours.rows].mean(axis=1) > 0.55
    if found.sum() < max(_FEWEST_IN_CLUMPS, 0.6 * tight.sum()):
        return none
    # Where the fit often errs, its word against a clump counts for less.
    bar = 0.75 if odd[~tight].mean() < 0.25 else 0.55
    return found if np.median(radius[found]) < bar * np.quantile(radius[~found], 0.05) else none
