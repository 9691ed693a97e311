"""Affine enclosures of constraints on small boxes. A constraint is met where its margin is ≥ 0."""

from typing import Self

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.numerics.blocks import blocks
from oracular.numerics.enclosures import Function, fitted, nodes_in


@attrs.frozen(eq=False)
class LinearMargins:
    """For each constraint and box, an affine function that is within `errors` of its margin.

    Attributes:
        centres: Its value at the middle of the box, (constraints, boxes).
        slopes: Its change from the middle to the upper side, (dim, constraints, boxes).
        errors: (constraints, boxes). Where the margin is too rough to tell, the constraint counts
            as met: the centre and the error are 1, and the slopes 0.
    """

    centres: Floats
    slopes: Floats
    errors: Floats

    DEGREE = 4
    LARGEST_SHARE = 1 / 500  # a box any larger has too few samples to rule out a small island

    @classmethod
    def of(cls, margins: Function, low: Floats, high: Floats, shares: Floats) -> Self:
        """Interpolate the margins on boxes, each of which is some share of its first ancestor."""
        dim, parts = low.shape[1], []
        degrees = np.where((high > low).any(axis=0), cls.DEGREE, 0).tolist()
        for block in blocks(len(low), 16 * (cls.DEGREE + 1) ** dim):
            nodes = nodes_in(low[block], high[block], degrees)
            values = margins(nodes.reshape(-1, dim)).reshape(*nodes.shape[:-1], -1).mT
            series = fitted(np.nan_to_num(values, nan=0, posinf=0, neginf=0), dim)
            orders = np.indices(series.shape[:dim]).reshape(dim, -1)
            series = series.reshape(orders.shape[1], *series.shape[dim:])
            linear = (orders.sum(axis=0) == 1) * orders
            sizes = abs(series)
            tails = sizes[orders.max(axis=0) >= cls.DEGREE - 1].sum(axis=0) + 1e-15 * sizes[0]
            errors = sizes[orders.sum(axis=0) > 1].sum(axis=0) + 2 * tails
            is_smooth = tails < 1e-3 * sizes[1:].sum(axis=0)
            is_smooth &= np.isfinite(values).all(axis=tuple(range(dim)))
            is_smooth &= shares[block] <= cls.LARGEST_SHARE
            slopes = np.tensordot(linear.astype(float), series, 1) * is_smooth
            parts.append(
                (np.where(is_smooth, series[0], 1), slopes, np.where(is_smooth, errors, 1))
            )
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def exclude(self) -> Bools:
        """Return which boxes break some constraint at every point."""
        highest = self.centres + abs(self.slopes).sum(axis=0) + self.errors
        return np.asarray((highest < 0).any(axis=0))
