"""Simulates the Gaussian sequence problem from its options alone, for `oracular check`."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.problem import Experiment
from oracular.games.strategies import Estimator


def experiment(errors: Floats, center: Floats | None, scored: int) -> Experiment:
    """Return the experiment with (dim,) standard errors, in which `scored` means are estimated.

    A `center` of None leaves the common level free. An atom gives the distance of θ from the
    centre, and its direction is drawn with heavy tails, so that it is often near an axis.
    """

    def losses(estimator: Estimator, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        direction = np.zeros(len(errors))
        direction[:scored] = rng.standard_cauchy(scored)
        if center is None:
            direction -= direction.mean()
        origin = 100 * errors.max() * rng.standard_normal() if center is None else center
        theta = origin + direction * (np.linalg.norm(atom) / np.linalg.norm(direction))
        estimates = estimator(rng.normal(theta, errors, (count, len(errors))))
        return np.asarray(((estimates - theta[:scored]) ** 2).sum(axis=1))

    return Experiment(losses, size=len(errors))
