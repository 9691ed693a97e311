"""Simulates the regression problem from its options alone, for `oracular check`."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.problem import Experiment
from oracular.games.strategies import Estimator
from oracular_plugins.gaussian.ellipsoid.design import GivenDesign


def experiment(samples: int, dim: int, noise: float, design: GivenDesign | None) -> Experiment:
    """Return the experiment on a given design, or on rows from N(0, I) if `design` is None.

    An atom gives the length of the coefficients, and their direction is drawn at random.
    """

    def losses(estimator: Estimator, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        if design is None:
            x, theta = rng.standard_normal((count, samples, dim)), rng.standard_normal(dim)
            intercept = 0.0
        else:
            # A result keeps only the singular values and directions, and any X with them will do.
            columns = rng.standard_normal((samples, len(design.directions)))
            basis = np.linalg.qr(columns - columns.mean(axis=0)).Q
            x = np.tile(basis * design.singular_values @ design.directions, (count, 1, 1))
            theta = rng.standard_cauchy(len(design.directions)) @ design.directions
            intercept = 100 * noise * rng.standard_normal()
        theta *= np.linalg.norm(atom) / np.linalg.norm(theta)
        y = rng.normal(intercept + x @ theta, noise)
        slopes = estimator(np.dstack([x, y]))[:, :dim]
        return np.asarray(((slopes - theta) ** 2).sum(axis=1))

    return Experiment(losses, size=samples * (dim + 1))
