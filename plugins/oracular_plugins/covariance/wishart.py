"""Simulates scatter matrices and risks, at a cost that does not grow with the number of rows."""

from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.games.simulation import Sampler
from oracular.games.simulator import Array
from oracular.numerics.blocks import blocks
from oracular_plugins.covariance.rules import SpectralRule


def scatter_roots(dim: int, freedom: int, count: int, rng: np.random.Generator) -> Floats:
    """Draw Bartlett's (count, rank, dim) triangles R, for which RᵀR is a standard Wishart."""
    rank = min(dim, freedom)
    roots, diagonal = np.zeros((count, rank, dim)), np.arange(rank)
    above = np.triu_indices(rank, 1, dim)
    roots[:, *above] = rng.standard_normal((count, len(above[0])))
    roots[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom - diagonal, (count, rank)))
    return roots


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


def loss_sampler(rule: SpectralRule) -> Sampler:
    """Return a function that simulates a rule's Stein losses at some true log eigenvalues."""
    dim, freedom = rule.sampling.dim, rule.sampling.freedom

    def sample(logs: Floats, count: int, rng: np.random.Generator) -> Floats:
        losses = np.empty(count)
        for block in blocks(count, 4 * dim**2):
            noise = scatter_roots(dim, freedom, len(losses[block]), rng)
            scatter, precisions = spectral_draws(logs[None], noise)
            values = rule.eigenvalues(scatter, rng)
            losses[block] = (values * precisions - np.log(values) + logs - 1).sum(axis=1)
        return losses

    return sample
