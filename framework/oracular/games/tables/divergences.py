"""Bregman losses: those for which the Bayes rule is a posterior mean."""

from collections.abc import Callable

import attrs
import numpy as np

from oracular.arrays import Floats


@attrs.frozen
class Divergence:
    """The loss φ(target) − φ(action) − φ′(action)(target − action), summed over components.

    Each attribute is an elementwise function of an array.
    """

    potential: Callable[[Floats], Floats]  # φ
    slope: Callable[[Floats], Floats]  # φ′
    curvature: Callable[[Floats], Floats]  # φ″

    def tangent(self, actions: Floats) -> Floats:
        """Return the intercept and slopes of φ's tangent at `actions`, (..., 1 + components).

        The loss is the height of φ(target) above that tangent.
        """
        slope = self.slope(actions)
        intercept = (self.potential(actions) - slope * actions).sum(axis=-1, keepdims=True)
        return np.concatenate([intercept, slope], axis=-1)


def _log(chance: Floats) -> Floats:
    return np.log(np.maximum(chance, 1e-300))


SQUARED = Divergence(np.square, lambda a: 2 * a, lambda a: np.full_like(a, 2))
"""Squared error."""

LOG = Divergence(lambda a: a * (_log(a) - 1), _log, lambda a: 1 / np.maximum(a, 1e-100))
"""The Kullback–Leibler divergence between probability vectors."""

BINARY_LOG = Divergence(
    lambda a: a * _log(a) + (1 - a) * _log(1 - a),
    lambda a: _log(a) - _log(1 - a),
    lambda a: 1 / np.maximum(a * (1 - a), 1e-100),
)
"""The same, for the probability of one event."""
