"""Simulates the covariance problem from its options alone, for `oracular check`."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.problem import Experiment
from oracular.games.strategies import Estimator
from oracular_plugins.covariance.statement import Statement


def experiment(statement: Statement) -> Experiment:
    """Simulate normal rows under Stein's loss. An atom holds log eigenvalues, on random axes."""
    samples, dim = statement.sampling.samples, statement.sampling.dim

    def losses(estimator: Estimator, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        deviations = np.exp(atom / 2) * (rng.lognormal(0, 2) if statement.scale_free else 1)
        axes = np.linalg.qr(rng.standard_normal((dim, dim))).Q
        rows = rng.standard_normal((count, samples, dim)) * deviations @ axes.T
        if statement.sampling.centred:
            rows += rng.normal(0, 10 * deviations.max(), dim)
        whitening = axes / deviations
        ratios = np.linalg.eigvalsh(whitening.T @ estimator(rows) @ whitening)
        with np.errstate(divide="ignore"):  # the loss of a singular estimate is infinite
            return np.asarray((ratios - np.log(np.maximum(ratios, 0)) - 1).sum(axis=1))

    return Experiment(losses, size=max(samples, dim) * dim)
