"""The neural oracle as a model uses it. Importing this loads torch."""

import numpy as np

from oracular.games.neural.oracle import NeuralOracle
from oracular.games.oracles import Response
from oracular.games.strategies import Prior

_FLOOR = 0.5  # of an even share


class RevivingOracle(NeuralOracle):
    """A light atom gets too few draws to win weight, whatever its risk. So none starts light."""

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        weights = np.maximum(start.weights, _FLOOR / len(start.weights))
        return super().solve_on_atoms(Prior(start.atoms, weights / weights.sum()), tolerance)
