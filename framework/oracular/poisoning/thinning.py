"""Choosing enough rows to estimate a few numbers from, whatever order they came in."""

from typing import Any

import numpy as np
import scipy.sparse

from oracular.arrays import Floats, Ints

_GOLDEN = (5**0.5 - 1) / 2


def some_of(count: int, most: int = 2048) -> slice | Ints:
    """At most that many rows, spread evenly and in step with no pattern in their order."""
    if count <= most:
        return slice(None)
    return np.unique((np.arange(most) * _GOLDEN % 1 * count).astype(np.intp))


def row_keys(matrix: Any) -> Floats:
    """Return a number for each row of a dense or sparse matrix, which only equal rows share.

    Sorting by it, and then by the target, gives the rows' canonical order: one that depends on what
    they hold, and not on where they stood.
    """
    count, width = matrix.shape
    direction = np.random.default_rng(0).uniform(1, 2, width)
    height = max(1, 2**18 * count // max(matrix.size, 1))
    # A matrix product may round equal rows differently, by their place in a block.
    return np.concatenate(
        [
            block @ direction if scipy.sparse.issparse(block) else (block * direction).sum(axis=1)
            for block in (matrix[top : top + height] for top in range(0, count, height))
        ]
    )
