"""The length g(r) that a rule gives to a vector of length r, in the standard game."""

import functools

import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.tables import MeanTable
from oracular.numerics.chebyshev import Piecewise
from oracular.numerics.quadrature import panels
from oracular_plugins.gaussian.bessel import sphere_average
from oracular_plugins.gaussian.radial.risk import range_of_norms

_ENTRIES_AT_ONCE = 2**18
_DEGREE = 20


class Shrinkage:
    """The mean of the Bayes rules of some priors on spheres: each is a row of `weights`."""

    def __init__(self, dim: int, shells: Floats, weights: Floats) -> None:
        self._dim, self._shells, self._weights = dim, shells[:, None], weights
        self.members = len(weights)

    def __call__(self, r: Floats) -> Floats:
        """Interpolated where the data usually fall: the cost is the same for any prior."""
        curve = self._ratio
        usual = (r >= curve.breaks[0]) & (r <= curve.breaks[-1])
        if usual.all():
            return curve(r) * r
        lengths = np.empty_like(r)
        lengths[usual], lengths[~usual] = curve(r[usual]) * r[usual], self.exactly(r[~usual])
        return lengths

    @property
    def breaks(self) -> Floats:
        """Panels on each of which the rule is a polynomial."""
        return self._ratio.breaks

    def exactly(self, r: Floats) -> Floats:
        lengths = np.empty_like(r)
        for block in self._blocks(len(r), len(self._shells)):
            lengths[block] = self._table(r[block]).actions(self._weights).mean[:, 0]
        return lengths

    def variance(self, r: Floats) -> Floats:
        """The variance of the length among the members."""
        variances = np.empty_like(r)
        for block in self._blocks(len(r), max(len(self._shells), self.members)):
            variances[block] = (
                self._table(r[block]).posterior_means(self._weights).var(axis=0)[:, 0]
            )
        return variances

    def of_members(self, r: Floats, chosen: Ints) -> Floats:
        """For each r, the length that one chosen member gives."""
        lengths = np.empty_like(r)
        for block in self._blocks(len(r), len(self._shells)):
            lengths[block] = self._table(r[block]).paired_means(self._weights[chosen[block]])[:, 0]
        return lengths

    @functools.cached_property
    def _ratio(self) -> Piecewise:
        """g(r) / r, which keeps its relative accuracy down to r = 0."""

        def ratio(r: Floats) -> Floats:
            r = np.maximum(r, 1e-30)
            return self.exactly(r) / r

        largest = float(self._shells.max())
        low, high = range_of_norms(self._dim, 0, largest)
        size = largest**2 / (self._dim + largest**2)
        # Log likelihoods are of the size of d + b², and their rounding is a floor on the error.
        error = 1e-13 * (1 + (self._dim + largest**2) / 1e3)
        return Piecewise.resolving(ratio, panels(low, high, 2), _DEGREE, error, size)

    def _table(self, r: Floats) -> MeanTable:
        log_likelihood, cosine = self._likelihood(r)
        return MeanTable(log_likelihood, (self._shells * cosine)[:, :, None])

    def _likelihood(self, r: Floats) -> tuple[Floats, Floats]:
        b, top = self._shells, self._shells.max()
        log_average, cosine = sphere_average(self._dim, b * r)
        # Relative to the outermost shell, so that nothing cancels when r is huge.
        return log_average + (b - top) * (r - (b + top) / 2), cosine

    @staticmethod
    def _blocks(count: int, width: int) -> list[slice]:
        step = max(_ENTRIES_AT_ONCE // width, 1)
        return [slice(start, start + step) for start in range(0, count, step)]
