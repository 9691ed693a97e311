"""The usual estimators of a covariance matrix, and Stein's loss."""

import numpy as np
from scipy import special

from oracular import InputError
from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular_plugins.covariance.problem import MEAN, Covariance

_NUMBERS_AT_ONCE = 2**18


def divisors(dim: int, freedom: int) -> Floats:
    """James and Stein's: n + d + 1 − 2i, for each column of the scatter matrix's Cholesky root."""
    return freedom + dim - 1 - 2.0 * np.arange(min(dim, freedom))


def james_stein(rows: Floats, freedom: int) -> Floats:
    """For each data set. It depends on the order of the variables, though its risk does not."""
    root = np.asarray(np.linalg.qr(rows, mode="r"))
    lengths = np.linalg.norm(rows, axis=1)
    if (dependent := abs(root.diagonal(axis1=1, axis2=2)) <= 1e-7 * lengths).any():
        raise InputError(
            f"variable {np.argwhere(dependent)[0, 1] + 1} is constant, or a linear combination of "
            "those before it, so no positive definite matrix fits: leave it out"
        )
    return np.asarray(root.swapaxes(1, 2) / divisors(rows.shape[2], freedom) @ root)


def constant_risks(dim: int, freedom: int) -> dict[str, float]:
    """The risks, the same at every matrix, of two estimators that need freedom ≥ dim."""
    logs = special.digamma((freedom - np.arange(dim)) / 2) + np.log(2)
    return {
        "empirical": float((np.log(freedom) - logs).sum()),
        "james-stein": float((np.log(divisors(dim, freedom)) - logs).sum()),
    }


def ledoit_wolf(rows: Floats) -> Floats:
    """The empirical matrix of each data set, shrunk towards a multiple of the identity."""
    count, dim = rows.shape[1:]
    empirical = rows.swapaxes(1, 2) @ rows / count
    level = np.trace(empirical, axis1=1, axis2=2)[:, None, None] / dim * np.eye(dim)
    distance = ((empirical - level) ** 2).sum(axis=(1, 2))
    noise = (((rows**2).sum(axis=2) ** 2).mean(axis=1) - (empirical**2).sum(axis=(1, 2))) / count
    shrinkage = np.minimum(noise, distance) / np.maximum(distance, 1e-300)
    return np.asarray(empirical + shrinkage[:, None, None] * (level - empirical))


def stein_loss(estimates: Floats, roots: Floats) -> Floats:
    """Against diagonal matrices, whose standard deviations `roots` holds as rows."""
    ratio = estimates / roots / roots.swapaxes(1, 2)
    return np.asarray(ratio.trace(axis1=1, axis2=2) - np.linalg.slogdet(ratio)[1] - ratio.shape[1])


def ledoit_wolf_losses(
    problem: Covariance, logs: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Draws of its loss where the log eigenvalues are `logs`."""
    roots, shape = np.exp((logs - logs.max()) / 2), (problem.samples, problem.dim)
    step, losses = max(_NUMBERS_AT_ONCE // (max(shape) * problem.dim), 1), []
    for done in range(0, count, step):
        check_time()
        rows = rng.standard_normal((min(step, count - done), *shape)) * roots
        if problem.center == MEAN:
            rows -= rows.mean(axis=1, keepdims=True)
        losses.append(stein_loss(ledoit_wolf(rows), roots[None, None]))
    return np.concatenate(losses)
