"""Stein's rules for a covariance matrix about which nothing is known.

With l the scatter matrix's eigenvalues and n its degrees of freedom, Stein estimates eigenvalue i
by lᵢ / (n + Σⱼ (lᵢ + lⱼ) / (lᵢ − lⱼ)). If each fraction is replaced by its sign, the rule is
minimax (Dey and Srinivasan). If it is only smoothed near lᵢ = lⱼ, the rule is far better at most
matrices, and its worst case is a little higher.
"""

import math

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.simulation import simulated_maximum
from oracular.games.strategies import Rule
from oracular.numerics.blocks import IN_CACHE, blocks, in_blocks
from oracular_plugins.covariance.rules import FullRankRule, constant_risk
from oracular_plugins.covariance.statement import Sampling
from oracular_plugins.covariance.wishart import scatter_roots

SLACK = 0.01
"""The smoothed rule's worst case is less than this share above the minimax risk."""

_LARGEST_GROUP = 24  # up to this size, LAPACK's SVD stays accurate on steeply graded matrices
_SPACINGS = np.array([[2.0], [3], [4], [5], [6], [7.5], [10], [16]])  # in standard errors
_UNSEARCHED = 0.2  # this share of the excess is added, for spectra that are not evenly spaced


@attrs.frozen
class Smoothing:
    """A smoothed form of Stein's rule. Distances are between log eigenvalues, times √n.

    Smoothing keeps the worst case down, which occurs where eigenvalues are a few standard errors
    apart. It only does harm where they are crowded, so there the bandwidth shrinks.

    Attributes:
        bandwidth: The distance under which the term of two isolated eigenvalues fades to zero.
        reach: The distance within which another eigenvalue counts as a neighbour.
        power: The bandwidth is divided by the number of neighbours to this power.
    """

    bandwidth: float = 5.0
    reach: float = 5.0
    power: float = 1.5

    def __call__(self, scatter: Floats, freedom: int, shift: Ints | int = 0) -> Floats:
        """Return the estimates for positive, falling (data sets, rank) eigenvalues.

        `shift` is added to each divisor: one number, or (data sets, 1).
        """

        def terms(lengths: Floats) -> Floats:
            ratios = np.clip(lengths[:, :, None] / lengths[:, None], 1e-30, 1e30)
            minus, plus = ratios - 1 / ratios, ratios + 1 / ratios
            squares = freedom * minus**2
            neighbours = (1 / (1 + squares / self.reach**2) ** 2).sum(axis=2)
            widths = self.bandwidth / neighbours**self.power
            fractions = minus * plus / (squares + widths[:, :, None] * widths[:, None])
            return np.asarray(freedom * fractions.sum(axis=2))

        sums = in_blocks(terms, np.sqrt(scatter), scatter.shape[1] ** 2, IN_CACHE)
        # A divisor can be negative. Pooled with those before it, it never is.
        return 1 / _isotonic(freedom + shift + sums, scatter)


@attrs.frozen(eq=False)
class SteinRule(FullRankRule):
    """A weighted mean of the smoothed rule and the minimax one, each with its eigenvalues in order.

    Attributes:
        share: The weight of the smoothed rule, from 0 to 1.
        smoothing: That rule.
    """

    family = "covariance-stein"

    share: float = 0.0
    smoothing: Smoothing = attrs.Factory(Smoothing)

    def eigenvalues(self, scatter: Floats, rng: np.random.Generator) -> Floats:
        # The expected precision rises from each axis to the next, so pooling cannot add risk.
        minimax = -_isotonic(-scatter / self.sampling.divisors, np.ones_like(scatter))
        smoothed = self.smoothing(scatter, self.sampling.freedom) if self.share else 0
        return (1 - self.share) * minimax + self.share * smoothed

    def worst_case(self, context: Context) -> Bound:
        """Return a bound on the risk at every covariance matrix.

        The risk tends to James–Stein's as the eigenvalues part, and is far lower where they are
        crowded. In between it is searched along evenly spaced spectra.
        """
        minimax = constant_risk(self.sampling, self.sampling.divisors)
        if self.share == 0 or self.sampling.dim == 1:
            return minimax

        def sample(spacing: Floats, count: int, rng: np.random.Generator) -> Floats:
            excess = _excess(self.smoothing, self.sampling, spacing[0], count, rng)
            # The loss is convex in the estimate, so a share of the rule has that share at most.
            return minimax.value + self.share * (1 + _UNSEARCHED) * excess

        draws = 64 + 8000 // min(self.sampling.dim, _LARGEST_GROUP) ** 2
        precision = self.share * SLACK / 10
        found = simulated_maximum(
            sample,
            _SPACINGS,
            context,
            precision=precision,
            most_draws=128 * draws,
            first_draws=draws,
        )
        return attrs.evolve(found, value=max(found.value, minimax.value))


def smoothed(minimax: Rule, context: Context) -> SteinRule | None:
    """Return Stein's rule with as much smoothing as the slack allows, or None for other rules."""
    if not (isinstance(minimax, SteinRule) and context.slack):
        return None
    return attrs.evolve(minimax, share=min(context.slack / SLACK, 1.0))


def _excess(
    smoothing: Smoothing, sampling: Sampling, spacing: float, count: int, rng: np.random.Generator
) -> Floats:
    """Draw the smoothed rule's loss less James–Stein's, at log eigenvalues `spacing` errors apart.

    A long spectrum is cut into groups that are infinitely far apart. The loss is then exactly a sum
    over the diagonal blocks of Bartlett's triangle, so each draw needs only one group. The sum is
    scaled up by the number of neighbouring pairs that the cuts have parted.
    """
    dim, freedom, excess = sampling.dim, sampling.freedom, np.empty(count)
    groups = math.ceil(dim / _LARGEST_GROUP)
    size = dim // groups
    for block in blocks(count, size**2, IN_CACHE):
        below = size * rng.integers(groups, size=(len(excess[block]), 1))
        above = dim - size - below
        ranks = above + np.arange(size)
        noise = scatter_roots(size, freedom - above, len(above), rng)
        logs = -np.cumsum(spacing * np.sqrt(2 / (freedom - ranks + 0.5)), axis=1)
        left, singular, _ = np.linalg.svd(noise * np.exp(logs / 2)[:, None])
        factors = smoothing(singular**2, freedom, below - above) / singular**2
        # Each column of the triangle to the right of the block adds 1 to a row's mean square.
        ours = factors * (((left.mT @ noise) ** 2).sum(axis=2) + below) - np.log(factors)
        # The control variate has mean zero, and takes out the part that is linear in the noise.
        divisors, typical = sampling.divisors[ranks], freedom * np.exp(logs)
        control = smoothing(typical, freedom, below - above) / typical
        control *= (noise**2).sum(axis=2) + below - divisors
        excess[block] = (ours - control - 1 - np.log(divisors)).sum(axis=1)
    return excess * (dim - 1) / (size - 1)


def _isotonic(totals: Floats, weights: Floats) -> Floats:
    """Return the weighted, rising least-squares fit to each row of totals / weights."""
    starts = np.arange(totals.size)
    sums, masses = totals.ravel(), weights.ravel()
    while True:
        means = sums / masses
        kept = np.flatnonzero((np.diff(means, prepend=0) >= 0) | (starts % totals.shape[1] == 0))
        if len(kept) == len(starts):
            return means.repeat(np.diff(starts, append=totals.size)).reshape(totals.shape)
        starts = starts[kept]
        sums, masses = np.add.reduceat(sums, kept), np.add.reduceat(masses, kept)
