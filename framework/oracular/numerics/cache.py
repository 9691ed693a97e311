"""A cache for a costly function that treats each row of its argument on its own."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class RowCache:
    """Calls `function` only on the rows that it has not seen.

    Args:
        function: Maps an array of shape (rows, ...) to one with a result for each row.
        limit: The most entries to store. Past it, only the latest call's results are kept.
    """

    def __init__(self, function: Callable[[NDArray[Any]], NDArray[Any]], limit: int = 2**23):
        self._function, self._limit = function, limit
        self._known: dict[bytes, NDArray[Any]] = {}

    def __call__(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Return `function(rows)`. The result may be read-only."""
        keys = [_key(row.tobytes()) for row in rows]
        new = {key: index for index, key in enumerate(keys) if key not in self._known}
        if new or not keys:
            results = self._function(rows[list(new.values())])
            results.flags.writeable = False
            if (len(self._known) + len(new)) * results[:1].size > self._limit:
                # Copies, since a view would keep its whole batch of results alive.
                self._known = {key: self._known[key].copy() for key in keys if key not in new}
            self._known.update(zip(new, results, strict=True))
        return results if len(new) == len(keys) else np.array([self._known[key] for key in keys])


def _key(row: bytes) -> bytes:
    """A long row, such as an image, is known by its hash, so that the cache need not hold it."""
    return row if len(row) <= 256 else hashlib.blake2b(row, digest_size=16).digest()
