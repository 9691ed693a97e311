"""Stein's smoothed rule, clipped to the limits and corrected by a spline that is tuned to them.

The log of each estimated eigenvalue is linear in the spline's coefficients, so the risk is convex
in them, and Fisher scoring finds the best coefficients for a prior on simulated data.
"""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.strategies import Ensemble
from oracular.numerics.blocks import in_blocks
from oracular_plugins.covariance.rules import SpectralRule, with_scale
from oracular_plugins.covariance.statement import Sampling, Statement
from oracular_plugins.covariance.stein import Smoothing

_KNOTS = 7


@attrs.frozen(eq=False)
class Basis:
    """The terms that make up the log of an estimated eigenvalue, relative to a level.

    Attributes:
        middle: The logarithm of the level, or None if it is the empirical matrix's mean eigenvalue.
        reach: How far from the level a true log eigenvalue can be.
        stein_knots: Evenly spaced knots for the log of Stein's estimate, clipped to that reach.
        sample_knots: The same for the log of the scatter matrix's eigenvalue over max(n, d).
        smoothing: The form of Stein's rule.
    """

    middle: float | None
    reach: float
    stein_knots: Floats
    sample_knots: Floats
    smoothing: Smoothing

    @classmethod
    def of(cls, statement: Statement) -> Self:
        """Return the basis that new rules are tuned on."""
        free, sizes = statement.scale_free, (statement.sampling.dim, statement.sampling.freedom)
        reach, count = statement.span / (1 if free else 2), _KNOTS + 2 * free
        # Sample eigenvalues stray this far from the true ones, by the Marchenko–Pastur law.
        stray = math.sqrt(min(sizes) / max(sizes))
        low, high = 2 * math.log(max(1 - stray, 0.2)), 2 * math.log(1 + stray)
        knots = np.linspace(-reach, reach, count), np.linspace(low - reach, high + reach, count + 1)
        return cls(None if free else statement.spectra.middle, reach, *knots, Smoothing())

    def terms(self, sampling: Sampling, scatter: Floats) -> tuple[Floats, Floats]:
        """Return a first guess at the log estimates, and the features that correct it.

        `scatter` and the guess are (data sets, dim), and the features (data sets, dim, features).
        Each is a spline's basis function, times 1 or a summary of the whole spectrum.
        """
        rank, longer = sorted([sampling.dim, sampling.freedom])
        mean = scatter.mean(axis=1, keepdims=True) / sampling.freedom
        level = with_scale(mean) if self.middle is None else math.exp(self.middle)
        seen = np.maximum(scatter[:, :rank] / level, 1e-9 * math.exp(-self.reach))
        stein = np.clip(np.log(self.smoothing(seen, longer)), -self.reach, self.reach)
        splines = np.dstack(
            [_hats(stein, self.stein_knots), _hats(np.log(seen / longer), self.sample_knots)]
        )
        centre, spread = (each(stein / self.reach, axis=1) for each in (np.mean, np.var))
        summaries = np.column_stack([np.ones(len(stein)), centre, spread, centre**2])
        if rank < sampling.dim:  # the null space has one eigenvalue, and a column of its own
            splines = np.pad(splines, [(0, 0), (0, sampling.dim - rank), (0, 1)])
            splines[:, rank:, -1] = 1
            # Its guess is the floor, since too high an estimate costs far more than too low a one.
            stein = np.pad(stein, [(0, 0), (0, sampling.dim - rank)], constant_values=-self.reach)
        features = splines[:, :, None] * summaries[:, None, :, None]
        return stein + np.log(level), features.reshape(*scatter.shape, -1)


@attrs.frozen(eq=False)
class Coefficients(Ensemble):
    """The tuning oracle's reply: (members, features) coefficients on the game's basis."""

    family = "covariance-coefficients"

    values: Floats

    @classmethod
    def pooled(cls, rules: Sequence[Self]) -> Self:
        return cls(np.concatenate([each.values for each in rules]))


@attrs.frozen(eq=False)
class TunedRule(SpectralRule):
    """The rule with these (features,) coefficients on this basis, clipped to the basis's reach."""

    family = "covariance-tuned"

    basis: Basis
    coefficients: Floats

    def eigenvalues(self, scatter: Floats, rng: np.random.Generator) -> Floats:
        def logs(block: Floats) -> Floats:
            guess, features = self.basis.terms(self.sampling, block)
            return np.asarray(guess + features @ self.coefficients)

        found = in_blocks(logs, scatter, self.sampling.dim * len(self.coefficients))
        if (middle := self.basis.middle) is not None:
            found = np.clip(found, middle - self.basis.reach, middle + self.basis.reach)
        return np.asarray(np.exp(found))


def _hats(values: Floats, knots: Floats) -> Floats:
    """Return the basis of linear splines on even knots, constant beyond them, along a new axis."""
    places = np.clip((values - knots[0]) / (knots[1] - knots[0]), 0, len(knots) - 1)
    return np.asarray(np.maximum(1 - abs(places[..., None] - np.arange(len(knots))), 0))
