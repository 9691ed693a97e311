"""Centres and scales for a table's columns, which a minority of its rows cannot move far."""

from typing import Any, NamedTuple

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.linear.design import Design
from oracular.numerics.blocks import blocks
from oracular.poisoning.thinning import some_of

_SAMPLED_ROWS = 255
_MAD_TO_SD = 1.4826
_MOST_MAGNIFIED = 30


class Scaling(NamedTuple):
    """What to subtract from each column, and what to divide it by. Both are (columns,)."""

    centre: Floats
    scale: Floats


def robust_scaling(
    matrix: Any, indicators: Bools | None = None, *, rows: Ints | None = None, each: bool = False
) -> Scaling:
    """Medians, and one shared scale if the columns are in like units; otherwise one for `each`.

    Pixels and word counts lose by being scaled apart, since that magnifies the rare ones.
    Columns marked as `indicators` of a category keep the scale 1. Only `rows` are looked at.
    """
    rows = np.arange(matrix.shape[0]) if rows is None else rows
    centre, spread, deviation, bulk, departing = _describe(
        matrix[rows[some_of(len(rows), _SAMPLED_ROWS)]]
    )
    measured = np.ones(len(centre), bool) if indicators is None else ~indicators
    varied, filled = measured & (spread > 0), measured & (departing > 0.5)
    # The standard deviation suits skewed columns better, and is trusted up to a point.
    sizes = np.where(filled, np.clip(deviation, _MAD_TO_SD * spread, 5 * spread), spread)
    # Poison can fill a column that is nearly constant, so such columns have little say.
    say = departing[varied] ** 2
    typical = np.quantile(sizes[varied], 0.5, weights=say, method="inverted_cdf") if say.size else 1
    some_large = (spread[varied] > 10 * typical).any()
    some_small = filled.any() and np.mean(bulk[filled] < typical / 4) >= 0.05
    if each or some_large or some_small:
        # Tiny poison in a mostly constant column would otherwise magnify its true values.
        patchy = varied & (departing <= 0.75)
        usual = deviation[patchy] / np.sqrt(departing[patchy])
        sizes[patchy] = np.clip(usual, spread[patchy], np.maximum(5 * spread[patchy], 1))
        # Those values may be too rare to be in the sample.
        slight = patchy & (sizes < 1 / _MOST_MAGNIFIED)
        largest = np.minimum(_largest_departure(matrix, rows, centre, slight), 1)
        sizes[slight] = np.where(largest > _MOST_MAGNIFIED * sizes[slight], largest, sizes[slight])
        sizes[~varied] = _largest_departure(matrix, rows, centre, ~varied)
    else:
        sizes[:] = 1.0 if 0.2 <= typical <= 4 else typical
    return Scaling(centre, np.where(measured & (sizes > 0), sizes, 1.0))


def _describe(matrix: Any) -> Floats:
    """For each column: its median, the median of its departures from that where there are any,
    its standard deviation, the range of its middle 80%, and the share of rows that depart."""
    count = matrix.shape[0]
    found = np.zeros((5, matrix.shape[1]))
    is_sparse = Design(matrix).is_sparse
    used = np.unique(matrix.indices) if is_sparse else np.flatnonzero(matrix.any(axis=0))
    columns = matrix.T.tocsr() if is_sparse else matrix.T
    for part in blocks(len(used), limit=256):
        chosen = used[part]
        block = np.array(
            columns[chosen].toarray() if is_sparse else columns[chosen], float, order="C"
        )
        block.sort(axis=1)
        deviation = block.std(axis=1)
        centre = _middle(block, deviation / _MOST_MAGNIFIED)
        bulk = block[:, -1 - count // 10] - block[:, count // 10]
        block -= centre[:, None]
        np.abs(block, out=block).sort(axis=1)
        departing = np.count_nonzero(block, axis=1)
        spread = block[np.arange(len(block)), count - 1 - departing // 2]
        found[:, chosen] = centre, spread, deviation, bulk, departing / count
    return found


def _middle(ordered: Floats, near: Floats) -> Floats:
    """The median of each row, or else a value `near` it that a quarter of the row shares.

    In a column of 0s and 1s, poison of 0.001 may be the median, and every 0 would depart from it.
    """
    quarter, middle = ordered.shape[1] // 4, ordered[:, ordered.shape[1] // 2]
    for shared in (ordered[:, quarter], ordered[:, -1 - quarter]):
        is_common = np.count_nonzero(ordered == shared[:, None], axis=1) > quarter
        middle = np.where(is_common & (abs(shared - middle) < near), shared, middle)
    return middle


def _largest_departure(matrix: Any, rows: Ints, centre: Floats, chosen: Bools) -> Floats:
    """Over all the rows, for columns about which the sampled ones say too little."""
    if not chosen.any():
        return np.zeros(0)
    columns = matrix[:, np.flatnonzero(chosen)][rows]
    ends = [columns.min(axis=0), columns.max(axis=0)]
    low, high = (np.ravel(end.toarray() if Design(matrix).is_sparse else end) for end in ends)
    return np.asarray(np.maximum(high - centre[chosen], centre[chosen] - low))
