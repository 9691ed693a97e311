"""An equivariant network as a rule, and the simulator that the neural oracle trains it on.

The network's items are the scatter matrix's eigenvalues, and its outputs the logarithms of the
estimate's. Both are relative to a level: the middle of the limits, or else the data's own mean.
"""

import functools
import math
from typing import Any, Self

import attrs
import numpy as np

from oracular import InputError
from oracular.arrays import Floats
from oracular.games.neural.networks import NetworkRule, outputs_of
from oracular.games.simulator import Array, Draws, Inputs, Kind, Loss, Reparameterised, Simulator
from oracular_plugins.covariance.rules import SpectralRule, with_scale
from oracular_plugins.covariance.statement import Sampling, Statement
from oracular_plugins.covariance.wishart import scatter_roots, spectral_draws

_LEAST_SHARE = 1 / 20
_LARGEST_DIM = 128


@attrs.frozen
class Features:
    """How a scatter matrix's eigenvalues become a network's inputs.

    Attributes:
        middle: The logarithm of the level, or None to take the level from the data.
        reach: How far from the level a true log eigenvalue can be.
        least: Added to each eigenvalue over the level, so that zero has a logarithm.
    """

    middle: float | None
    reach: float
    least: float

    @classmethod
    def of(cls, statement: Statement) -> Self:
        """Return the features that new networks are trained on."""
        reach = statement.span / (1 if statement.scale_free else 2)
        middle = None if statement.scale_free else statement.spectra.middle
        return cls(middle, reach, math.exp(-reach) * _LEAST_SHARE)

    def level(self, sampling: Sampling, scatter: Array) -> Array:
        """Return the level of (data sets, dim) eigenvalues: one number, or (data sets, 1)."""
        if self.middle is None:
            return scatter.mean(1)[:, None] / sampling.freedom
        return math.exp(self.middle)

    def inputs(self, sampling: Sampling, scatter: Array, xp: Any) -> Inputs:
        """Return the inputs for (data sets, dim) eigenvalues that are divided by the level."""
        dim, freedom = sampling.dim, sampling.freedom
        divisors = np.pad(sampling.divisors, (0, max(dim - freedom, 0)), constant_values=1)
        ranks = np.minimum(np.arange(dim), freedom)
        divisors, ranks = (xp.asarray(each, device=scatter.device) for each in (divisors, ranks))
        plain, ranked = (xp.log(scatter / each + self.least) for each in (freedom, divisors))

        def distance(limit: float) -> Array:
            return xp.sqrt((ranked - limit) ** 2 + 2 / freedom) / 2

        guess = distance(-self.reach) - distance(self.reach)  # a smooth clip to the limits
        # Sample eigenvalues repel each other, and a good rule undoes that.
        gaps = plain[:, :, None] - plain[:, None]
        nearness = 1 / (gaps**2 + 2 / freedom)
        repulsion, crowding = (gaps * nearness).mean(2), nearness.mean(2)
        features = [plain, guess, ranks + 0 * plain, repulsion, xp.log(crowding)]
        return Inputs(xp.stack(features, 2), guess[:, :, None])


@attrs.frozen(eq=False)
class CovarianceNetwork(SpectralRule):
    """A trained network, with the features that it was trained on."""

    family = "covariance-network"

    features: Features
    network: NetworkRule

    def eigenvalues(self, scatter: Floats, rng: np.random.Generator) -> Floats:
        level = with_scale(self.features.level(self.sampling, scatter))
        inputs = self.features.inputs(self.sampling, scatter / level, np)
        return np.asarray(level * np.exp(outputs_of(self.network, inputs, rng)[:, :, 0]))


def network_simulator(statement: Statement) -> Simulator:
    """Return the draws, architecture and loss that the neural oracle needs."""
    sampling, features = statement.sampling, Features.of(statement)
    if sampling.dim > _LARGEST_DIM:
        raise InputError(f"the neural oracle takes at most {_LARGEST_DIM} variables")

    def transform(logs: Array, noise: Array, xp: Any) -> Draws:
        scatter, precisions = spectral_draws(logs, noise, xp)
        level = features.level(sampling, scatter)
        targets = -xp.log(precisions * level)[:, :, None]
        residual = (xp.log(precisions) + logs).sum(1)
        return Draws(features.inputs(sampling, scatter / level, xp), targets, residual)

    def stein(outputs: Array, targets: Array, atoms: Array, xp: Any) -> Array:
        return xp.expm1(outputs - targets) - (outputs - targets)

    noise = functools.partial(scatter_roots, sampling.dim, sampling.freedom)
    limit = math.inf if statement.scale_free else features.reach
    draw = Reparameterised(noise, transform)
    return Simulator(draw, Kind.EQUIVARIANT, Loss(stein), (-limit, limit))
