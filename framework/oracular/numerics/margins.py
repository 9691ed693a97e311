"""Affine enclosures of constraints on boxes. A constraint is met where its margin is ≥ 0."""

import math

import attrs
import numpy as np
from numpy.polynomial.chebyshev import chebvander

from oracular.arrays import Bools, Floats
from oracular.numerics.blocks import blocks
from oracular.numerics.enclosures import Function, along, fitted, nodes_in

_DEGREE = 4
_LARGEST_SHARE = 1 / 2000  # a box any larger has too few samples to rule out a small island
_GRID_POINTS = 33_000  # at which a margin must match a polynomial, to be trusted on larger boxes
_ROUNDING = 1e-13


@attrs.frozen(eq=False)
class LinearMargins:
    """For each constraint and box, an affine function that is within `errors` of its margin.

    Attributes:
        centres: Its value at the middle of the box, (constraints, boxes).
        slopes: Its change from the middle to the upper side, (dim, constraints, boxes).
        errors: (constraints, boxes). Where nothing is known, the constraint counts as met: the
            centre is 1 and the slopes are 0. The error is then 1 if a smaller box would tell more.
    """

    centres: Floats
    slopes: Floats
    errors: Floats

    def exclude(self) -> Bools:
        """Return which boxes break some constraint at every point."""
        highest = self.centres + abs(self.slopes).sum(axis=0) + self.errors
        return np.asarray((highest < 0).any(axis=0))

    def sides_to_cut(self) -> Bools:
        """Return the (boxes, dim) sides along which a margin varies that may change its sign."""
        sizes = abs(self.slopes)
        straddles = self.centres <= sizes.sum(axis=0) + self.errors
        matters = np.maximum(sizes, self.errors) >= sizes.max(axis=0) / 4
        return np.asarray((straddles & matters).any(axis=1).T)


class Margins:
    """Encloses the (points, constraints) results of `function` within some (boxes, dim) corners."""

    def __init__(self, function: Function, low: Floats, high: Floats) -> None:
        self._function, self._extent = function, high.max(axis=0) - low.min(axis=0)
        self._degrees = np.where((high > low).any(axis=0), _DEGREE, 0).tolist()
        self._is_polynomial = np.zeros((1, 1), bool)
        if all(self._degrees):
            self._is_polynomial = self._match_polynomials(low.min(axis=0), high.max(axis=0))

    def are_met(self, points: Floats) -> Bools:
        """Return which (points, dim) meet every constraint."""
        return np.asarray((self._function(points) >= 0).all(axis=1))

    def on(self, low: Floats, high: Floats) -> LinearMargins:
        """Interpolate the margins on boxes with these (boxes, dim) corners."""
        size = 16 * (_DEGREE + 1) ** low.shape[1]
        parts = [self._linear(low[block], high[block]) for block in blocks(len(low), size)]
        return LinearMargins(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def _linear(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        dim, sides, has_length = low.shape[1], high - low, high > low
        shares = np.divide(sides, self._extent, out=np.ones_like(low), where=has_length)
        is_large = (shares.prod(axis=1) > _LARGEST_SHARE) & ~self._is_polynomial
        values = self._at(nodes_in(low, high, self._degrees))
        samples = values.reshape(math.prod(values.shape[:dim]), *values.shape[dim:])
        # A margin that is constant on a box may be a mere true or false.
        varies = (samples != samples[0]).any(axis=0) | self._is_polynomial
        is_known = np.isfinite(samples).all(axis=0) & varies & ~is_large
        samples = np.where(is_known, samples, 1)
        series = fitted(samples.reshape(values.shape), dim).reshape(samples.shape)
        orders, sizes = np.indices(values.shape[:dim]).reshape(dim, -1), abs(series)
        slopes = np.tensordot((orders.sum(axis=0) == 1) * orders * 1.0, series, 1)
        # The nodes are rounded too, which on a tiny box moves them by much of its side.
        shifts = 8 * np.spacing(np.maximum(abs(low), abs(high))) / np.where(has_length, sides, 1)
        rounding = _ROUNDING * sizes[0] + (abs(slopes) * shifts.T[:, None]).sum(axis=0)
        tails = sizes[orders.max(axis=0) >= _DEGREE - 1].sum(axis=0)
        is_smooth = (tails < 0.02 * sizes[1:].sum(axis=0) + rounding) & is_known
        curved = sizes[orders.sum(axis=0) > 1].sum(axis=0) + 2 * tails
        # At a kink only the range of the samples is trusted, and that with room to spare.
        errors = np.where(is_smooth, curved, 3 * np.ptp(samples, axis=0)) + rounding
        centres = np.where(is_smooth, series[0], samples.max(axis=0))
        return centres, slopes * is_smooth, np.where(is_known, errors, is_large)

    def _match_polynomials(self, low: Floats, high: Floats) -> Bools:
        """Return a (constraints, 1) mask of those that are polynomials of a low degree."""
        dim = len(low)
        places = np.linspace(-1, 1, round(_GRID_POINTS ** (1 / dim)))
        shares = np.stack(np.meshgrid(*[(1 + places) / 2] * dim, indexing="ij"), axis=-1)
        truths = self._at((low * (1 - shares) + high * shares)[..., None, :].clip(low, high))
        with np.errstate(invalid="ignore"):
            fits = fitted(self._at(nodes_in(low[None], high[None], self._degrees)), dim)
            for axis in range(dim):
                fits = along(axis, np.asarray(chebvander(places, _DEGREE)), fits)
            misses, sizes = (abs(it).max(axis=tuple(range(dim))) for it in (fits - truths, truths))
        return np.asarray(np.isfinite(sizes) & (misses <= _ROUNDING * sizes))

    def _at(self, nodes: Floats) -> Floats:
        """Map (…, boxes, dim) points to (…, constraints, boxes) margins."""
        values = self._function(nodes.reshape(-1, nodes.shape[-1]))
        return values.reshape(*nodes.shape[:-1], values.shape[1]).mT
