"""Lower and upper bounds on each variable."""

from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError


@attrs.frozen(eq=False)
class BoundConstraints:
    """The points with `low <= x <= high`. Each has shape (d,), and may be infinite."""

    low: Floats
    high: Floats

    @classmethod
    def from_bounds(cls, bounds: Any, size: int) -> "BoundConstraints":
        """Reads SciPy's forms: None, a `Bounds`, or (low, high) pairs with None for no bound.

        A single pair applies to all `size` variables.
        """
        try:
            if hasattr(bounds, "lb"):
                low, high = bounds.lb, bounds.ub
            else:
                pairs = np.array((None, None) if bounds is None else list(bounds), object, ndmin=2)
                low, high = np.where(np.equal(pairs, np.array(None)), [-np.inf, np.inf], pairs).T
                if pairs.shape[1:] != (2,):
                    raise ValueError
            low, high = (np.broadcast_to(np.array(end, float), size) for end in (low, high))
        except (TypeError, ValueError):
            raise InputError(
                f"bounds must be a (low, high) pair for each of the {size} variables"
            ) from None
        if (empty := ~(low <= high) | (low == np.inf) | (high == -np.inf)).any():
            at = int(empty.argmax())
            raise InputError(f"bounds[{at}] is ({low[at]}, {high[at]}), which holds no number")
        return cls(low, high)

    @property
    def widths(self) -> Floats:
        """The length of each variable's range, (d,)."""
        with np.errstate(over="ignore"):
            return self.high - self.low

    def clip(self, points: Floats) -> Floats:
        """A new array with the nearest point in the box to each of `points`, (..., d)."""
        return np.minimum(np.maximum(points, self.low), self.high)
