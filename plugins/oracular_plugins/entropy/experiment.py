"""Simulates the entropy problem from its options alone, for `oracular check`."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.problem import Experiment
from oracular.games.strategies import Estimator


def experiment(symbols: int, samples: int, base: float) -> Experiment:
    """Multinomial counts, with the entropy's logarithms to `base`.

    An atom is (size, mass, size, mass, ...), where `size` symbols share `mass` equally.
    """

    def losses(estimator: Estimator, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        sizes, masses = np.rint(atom[0::2]).astype(int), atom[1::2]
        chances = np.repeat(masses / np.maximum(sizes, 1), sizes)
        entropy = -chances @ np.log(chances) / np.log(base)
        counts = np.zeros((count, symbols), int)
        counts[:, rng.permutation(symbols)[: len(chances)]] = rng.multinomial(
            samples, chances / chances.sum(), count
        )
        return np.asarray((estimator(counts) - entropy) ** 2)

    return Experiment(losses, size=symbols)
