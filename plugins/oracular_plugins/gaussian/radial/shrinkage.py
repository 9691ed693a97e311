"""The Bayes rules of priors on concentric spheres, for X ~ N(θ, I)."""

import functools
from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.strategies import BayesRule
from oracular.games.tables import MeanTable
from oracular.numerics.blocks import blocks, in_blocks
from oracular.numerics.chebyshev import Piecewise
from oracular.numerics.quadrature import panels
from oracular_plugins.gaussian.bessel import sphere_average
from oracular_plugins.gaussian.radial.certificate import RadialProfile
from oracular_plugins.gaussian.radial.risk import range_of_norms

_DEGREE = 20


@attrs.frozen(eq=False, slots=False)
class RadialShrinkage:
    """The mean of some Bayes rules, its members. Call it with (n,) lengths r to get g(r).

    Attributes:
        dim: The number of coordinates.
        radii: The radii of the spheres, in standard deviations, (spheres,).
        weights: One prior for each member, (members, spheres).
        randomised: Whether each observation is to draw one member, in place of their mean.
    """

    dim: int
    radii: Floats
    weights: Floats
    randomised: bool

    @classmethod
    def of(cls, reply: BayesRule, dim: int, noise: float) -> Self:
        """Return the shrinkage of an oracle's reply, whose atoms are radii in the user's units."""
        return cls(dim, reply.atoms[:, 0] / noise, reply.weights, reply.randomised)

    def __call__(self, r: Floats) -> Floats:
        # Where the data usually fall, interpolation makes the cost the same for any prior.
        curve = self._factor
        usual = (r >= curve.breaks[0]) & (r <= curve.breaks[-1])
        if usual.all():
            return curve(r) * r
        lengths = np.empty_like(r)
        lengths[usual], lengths[~usual] = curve(r[usual]) * r[usual], self._exactly(r[~usual])
        return lengths

    @property
    def profile(self) -> RadialProfile:
        """The rule in the form that is certified."""
        variance = self._variance if self.randomised else None
        return RadialProfile(self.dim, self, float(self.radii.max()), self._factor.breaks, variance)

    def draw(self, count: int, rng: np.random.Generator) -> Ints | None:
        """Return a member for each of `count` observations, or None if the rule takes the mean."""
        return rng.integers(len(self.weights), size=count) if self.randomised else None

    def lengths(self, r: Floats, members: Ints | None) -> Floats:
        """Return the (n,) lengths of the estimates, given the `members` that `draw` returned."""
        if members is None:
            return self(r)
        lengths = np.empty_like(r)
        for rows in blocks(len(r), 4 * len(self.radii)):
            lengths[rows] = self._table(r[rows]).paired_means(self.weights[members[rows]])[:, 0]
        return lengths

    def _exactly(self, r: Floats) -> Floats:
        return in_blocks(
            lambda r: self._table(r).actions(self.weights).mean[:, 0], r, 4 * len(self.radii)
        )

    def _variance(self, r: Floats) -> Floats:
        def among_members(r: Floats) -> Floats:
            return np.asarray(self._table(r).posterior_means(self.weights).var(axis=0)[:, 0])

        return in_blocks(among_members, r, 4 * max(self.weights.shape))

    @functools.cached_property
    def _factor(self) -> Piecewise:
        """An interpolant of g(r) / r, which keeps its relative accuracy down to r = 0."""

        def factor(r: Floats) -> Floats:
            r = np.maximum(r, 1e-30)
            return self._exactly(r) / r

        largest = float(self.radii.max())
        low, high = range_of_norms(self.dim, 0, largest)
        size = largest**2 / (self.dim + largest**2)
        # Log likelihoods are of the size of d + b², and their rounding limits the accuracy.
        error = 1e-13 * (1 + (self.dim + largest**2) / 1e3)
        return Piecewise.resolving(factor, panels(low, high, 2), _DEGREE, error, size)

    def _table(self, r: Floats) -> MeanTable:
        log_likelihood, cosine = self._likelihood(r)
        return MeanTable(log_likelihood, (self.radii[:, None] * cosine)[:, :, None])

    def _likelihood(self, r: Floats) -> tuple[Floats, Floats]:
        b, top = self.radii[:, None], self.radii.max()
        log_average, cosine = sphere_average(self.dim, b * r)
        # It is taken relative to the outermost sphere, so that nothing cancels when r is huge.
        return log_average + (b - top) * (r - (b + top) / 2), cosine
