"""Work on a long array a block of rows at a time, so that temporary arrays stay small."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracular.deadlines import check_time

IN_MEMORY = 2**20
"""The default number of entries in a block's temporary arrays. It suits matrix products."""

IN_CACHE = 2**16
"""A number of entries that fits the processor's cache. It suits many elementwise passes."""


def blocks(count: int, row_size: float = 1, limit: int = IN_MEMORY) -> Iterator[slice]:
    """Yield slices that cover `count` rows in order. No rows give one empty slice.

    The time limit of the run is checked before each block.

    Args:
        count: The number of rows.
        row_size: How many entries of temporary arrays the work on one row needs.
        limit: The most entries for one block. A block always has at least one row.
    """
    step = max(int(limit // max(row_size, 1)), 1)
    for start in range(0, max(count, 1), step):
        check_time()
        yield slice(start, min(start + step, count))


def in_blocks(
    function: Callable[[NDArray[Any]], NDArray[Any]],
    rows: NDArray[Any],
    row_size: float = 1,
    limit: int = IN_MEMORY,
) -> NDArray[Any]:
    """Return `function(rows)`, computed block by block and joined along the first axis.

    `function` must treat each row on its own. `row_size` and `limit` are as for `blocks`.
    """
    parts = [function(rows[block]) for block in blocks(len(rows), row_size, limit)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
