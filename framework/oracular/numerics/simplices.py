"""The feasible set of the two interior-point methods: a product of simplices and an orthant."""

from collections.abc import Sequence

import numpy as np

from oracular.arrays import Floats


class Simplices:
    """Non-negative weights, of which each group in `groups` sums to one and the rest are free.

    These are the dual variables of the problem: minimise the sum over the groups of the largest
    value in each, subject to every other value being at most zero.

    Args:
        size: The number of weights.
        groups: Disjoint slices of them. By default, one group holds them all.
    """

    def __init__(self, size: int, groups: Sequence[slice] = (slice(None),)) -> None:
        self.groups = groups
        self.membership: Floats = np.zeros((size, len(groups)))
        for column, group in enumerate(groups):
            self.membership[group, column] = 1
        self._free = np.flatnonzero(~self.membership.any(axis=1))

    def normalised(self, weights: Floats) -> Floats:
        """Return the weights with each group rescaled to sum to one."""
        weights = weights.copy()
        for group in self.groups:
            weights[group] /= weights[group].sum()
        return weights

    def maxima(self, values: Floats) -> Floats:
        """Return the largest of `values` in each group."""
        return np.array([values[group].max() for group in self.groups])

    def objective(self, values: Floats, weights: Floats) -> float:
        """Return the primal objective, plus a penalty if a value outside the groups is positive.

        The penalty is what the multipliers in `weights` say it would cost to remove the violation.
        The result is never below `weights @ values`, and equals it only at an optimum.
        """
        total = float(sum(values[group].max() for group in self.groups))
        if len(self._free):
            total += max(values[self._free].max(), 0) * (1 + weights[self._free].sum())
        return total
