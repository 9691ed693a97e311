"""Simulates scatter matrices and risks, at a cost that does not grow with the number of rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from oracular.arrays import Floats, Ints
from oracular.games.simulation import Sampler
from oracular.games.simulator import Array
from oracular.numerics.blocks import IN_CACHE, in_blocks
from oracular_plugins.covariance.rules import SpectralRule
from oracular_plugins.covariance.statement import Sampling

_REDUCED_DIM = 48


def scatter_roots(dim: int, freedom: int | Ints, count: int, rng: np.random.Generator) -> Floats:
    """Draw Bartlett's (count, rank, dim) triangles R, for which RᵀR is a standard Wishart matrix.

    `freedom` is one number, or (count, 1) numbers of at least `dim`.
    """
    rank = min(dim, int(np.min(freedom)))
    roots, diagonal = np.zeros((count, rank, dim)), np.arange(rank)
    above = np.triu_indices(rank, 1, dim)
    roots[:, *above] = rng.standard_normal((count, len(above[0])))
    roots[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom - diagonal, (count, rank)))
    return roots


def draws_for(dim: int, work: float) -> int:
    """Return how many losses can be simulated for some work, at least 1. A unit is about 10 ms."""
    return math.ceil(work * 5e4 / (20 + dim**2 + dim**3 / 500))


def spectral_draws(logs: Array, noise: Array, xp: Any = np) -> tuple[Array, Array]:
    """Return all that the loss of a `SpectralRule` depends on, with NumPy or torch as `xp`.

    Args:
        logs: The true log eigenvalues, (draws, dim) or (1, dim), the largest first.
        noise: Triangles from `scatter_roots`.

    Returns:
        The scatter matrix's eigenvalues, falling, and the true precision uᵀΣ⁻¹u along each of its
        eigenvectors u, both (draws, dim). In its null space the precision is a mean over all u.
    """
    roots, unseen = noise * xp.exp(logs / 2)[:, None], noise.shape[2] - noise.shape[1]
    # RRᵀ has no zero eigenvalues, whose eigenvectors would have no derivative.
    values, vectors = xp.linalg.eigh(-roots @ roots.mT)
    scatter = xp.clip(-values, 1e-300, None)
    # Rounding could take the precision at a tiny eigenvalue past what is possible.
    least, most = xp.exp(-logs[:, :1] - 1), xp.exp(1 - logs[:, -1:])
    precisions = xp.clip(((vectors.mT @ noise) ** 2).sum(2) / scatter, least, most)
    if unseen:
        zeros = 0 * noise[:, 0, :unseen]
        rest = (xp.exp(-logs).sum(1) - precisions.sum(1)) / unseen
        precisions = xp.concatenate([precisions, rest[:, None] + zeros], 1)
        scatter = xp.concatenate([scatter, zeros], 1)
    return scatter, precisions


def control_variates(logs: Floats, noise: Floats, freedom: int) -> Floats:
    """Return (draws, 7) functions of the noise, of mean zero, that explain most of a loss's spread.

    The arguments are as for `spectral_draws`.
    """
    rank, dim = noise.shape[1:]
    degrees, ranks = freedom - np.arange(rank), np.arange(rank)
    squares = noise**2 - np.triu(np.ones((rank, dim)), 1)
    squares[:, ranks, ranks] -= degrees
    diagonal = np.log(noise[:, ranks, ranks] ** 2 / 2) - special.digamma(degrees / 2)
    gaps, levels = abs(logs[:, :rank, None] - logs[:, None]), logs[:, :rank] - logs[:, :1]
    sums = [(squares * gaps**power).sum(axis=(1, 2)) for power in (0, 1, 2)]
    along = [
        diagonal,
        diagonal * levels,
        squares[:, ranks, ranks],
        squares[:, ranks, ranks] * levels,
    ]
    return np.column_stack(sums + [each.sum(axis=1) for each in along])


def controlled(losses: Floats, controls: Floats) -> Floats:
    """Return (draws,) losses of the same mean, less their regression on the control variates.

    Each draw's slopes are fitted to the other draws, so there is no bias.
    """
    if len(losses) < 3 * controls.shape[1]:
        return losses
    design = np.column_stack([np.ones(len(losses)), controls / (controls.std(axis=0) + 1e-9)])
    ridge = np.diag([0] + [0.1] * controls.shape[1])  # some controls vanish at some spectra
    inverse = np.linalg.solve(design.T @ design + ridge, design.T)
    left_out = (losses - design @ (inverse @ losses)) / (1 - (design * inverse.T).sum(axis=1))
    return np.asarray(inverse[0] @ losses + (1 - inverse[0]) * left_out)


def simulated_losses(
    estimates: Callable[[Floats, Floats], Floats],
    logs: Floats,
    freedom: int,
    rng: np.random.Generator,
) -> Floats:
    """Return a number for each of (draws, dim) true log spectra, whose mean is the Stein risk.

    `estimates` takes what `spectral_draws` returns to the estimate's eigenvalues.
    """

    def simulate(block: Floats) -> Floats:
        noise = scatter_roots(block.shape[1], freedom, len(block), rng)
        scatter, precisions = spectral_draws(block, noise)
        values = estimates(scatter, precisions)
        losses = (values * precisions - np.log(values) + block - 1).sum(axis=1)
        return np.column_stack([losses, control_variates(block, noise, freedom)])

    found = in_blocks(simulate, logs, logs.shape[1] ** 2, IN_CACHE)
    return controlled(found[:, 0], found[:, 1:])


def loss_sampler(rule: SpectralRule) -> Sampler:
    """Return a function that simulates a rule's risk at some true log eigenvalues."""
    return lambda logs, count, rng: simulated_losses(
        lambda scatter, _: rule.eigenvalues(scatter, rng),
        np.tile(logs, (count, 1)),
        rule.sampling.freedom,
        rng,
    )


def reduced(sampling: Sampling) -> Sampling:
    """Return a problem that is quick to simulate, with about as many rows for each variable."""
    factor = min(_REDUCED_DIM / sampling.dim, 1)
    freedom = max(round(sampling.freedom * factor), min(sampling.freedom, 4))
    dim = min(sampling.dim, _REDUCED_DIM)
    return Sampling(dim, freedom if sampling.full_rank else min(freedom, dim - 1), False)


def resampled(spectrum: Floats, dim: int) -> Floats:
    """Return `dim` log eigenvalues that have the same distribution as those of `spectrum`."""
    sums = np.append(0, spectrum.cumsum()) / len(spectrum)
    edges = np.interp(np.linspace(0, 1, dim + 1), np.linspace(0, 1, len(sums)), sums)
    return np.asarray(dim * np.diff(edges))
