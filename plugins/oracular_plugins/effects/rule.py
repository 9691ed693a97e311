"""A linear estimator, as it is saved."""

import attrs
import numpy as np

from oracular.arrays import Floats, finite_numbers
from oracular.games.strategies import Estimator, StandaloneRule


@attrs.frozen(eq=False)
class LinearRule(StandaloneRule):
    """Estimates the effect as `weights @ y`, where `weights` is (n,) and y is (..., n)."""

    family = "effect-weights"

    weights: Floats

    def estimator(self, rng: np.random.Generator) -> Estimator:
        return lambda y: np.atleast_1d(finite_numbers(y, len(self.weights))) @ self.weights
