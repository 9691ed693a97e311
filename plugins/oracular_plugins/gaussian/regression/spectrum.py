"""The eigenvalues of XᵀX, for X with independent standard normal entries."""

import math

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg import lapack

from oracular.arrays import Floats
from oracular.numerics.quadrature import gauss_legendre, panels

_ORDER = 16
_TAIL = 8.0


def draw(dim: int, samples: int, count: int, rng: np.random.Generator) -> Floats:
    """Draw (count, dim) eigenvalues, from a bidiagonal matrix with the same law of them."""
    rank, longer = sorted((dim, samples))
    diagonal = rng.chisquare(longer - np.arange(rank), (count, rank))
    values = np.zeros((count, dim))
    if rank == 1:
        values[:, :1] = diagonal
        return values
    beside = rng.chisquare(np.arange(rank - 1, 0, -1), (count, rank - 1))
    products = np.sqrt(diagonal[:, :-1] * beside)
    diagonal[:, 1:] += beside
    values[:, :rank] = [lapack.dsterf(*row)[0] for row in zip(diagonal, products, strict=True)]
    return np.maximum(values, 0)


def density(dim: int, samples: int) -> tuple[Floats, Floats]:
    """Return nodes λ and weights w, such that Σ w f(λ) is the mean of Σ f(eigenvalue).

    By de Bruijn's formula the singular values' normalising constant is the Pfaffian of
    A = ∬ sign(u − t) φⱼ(t) φₖ(u), for any basis φ of t^|n−d| exp(−t²/2) times even polynomials.
    Their density is its logarithmic derivative.
    """
    rank, longer = sorted((dim, samples))
    reach = math.sqrt(rank) + _TAIL
    low = max(math.sqrt(longer) - reach, 0)
    breaks = panels(low, math.sqrt(longer) + reach, min(2 / math.sqrt(rank), 1))
    if low == 0:  # a small ridge penalty makes a sharp peak here
        breaks = np.concatenate([[0], breaks[1] * 0.5 ** np.arange(30, 0, -1), breaks[1:]])
    t, weights = gauss_legendre(breaks, _ORDER)
    basis = _orthonormal(t, weights, rank, longer - rank)
    masses = basis * weights
    totals = masses.sum(axis=1)
    signed = totals[:, None] - 2 * _running_integrals(masses)
    skew = masses @ signed.T
    if rank % 2:
        skew = np.block([[skew, totals[:, None]], [-totals, 0]])
        signed = np.vstack([signed, np.ones(len(t))])
    counts = (masses * np.linalg.solve(skew.T, signed)[:rank]).sum(axis=0)
    return np.append(t**2, 0), np.append(np.maximum(counts, 0), dim - rank)


def _orthonormal(t: Floats, weights: Floats, count: int, power: int) -> Floats:
    logs = power * np.log(t) - t**2 / 2
    basis, following = np.zeros((count, len(t))), np.exp(logs - logs.max())
    for index in range(count):
        for _ in range(2):
            following = following - (basis[:index] @ (following * weights)) @ basis[:index]
        basis[index] = following / math.sqrt(following**2 @ weights)
        following = basis[index] * t**2
    return basis


def _running_integrals(masses: Floats) -> Floats:
    """Return the integral up to each node, from rows of values times quadrature weights."""
    nodes, weights = legendre.leggauss(_ORDER)
    series = np.linalg.inv(legendre.legvander(nodes, _ORDER - 1)) / weights
    within = legendre.legval(nodes, legendre.legint(series, lbnd=-1))
    by_panel = masses.reshape(len(masses), -1, _ORDER)
    sums = by_panel.sum(axis=2, keepdims=True)
    return np.asarray((by_panel @ within + sums.cumsum(axis=1) - sums).reshape(masses.shape))
