"""The rule that combines two estimates."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats, finite_numbers
from oracular.games.strategies import BayesRule, Estimator, StandaloneRule
from oracular.numerics.blocks import in_blocks


@attrs.frozen
class Difference:
    """How the difference, biased − unbiased, varies with the unbiased estimate.

    Attributes:
        se: The standard error of the difference, in the estimates' units.
        shift: What the best linear combination adds to the unbiased estimate if there is no bias,
            for each standard error of the difference.
    """

    se: float
    shift: float


@attrs.frozen(eq=False)
class CombiningRule(BayesRule, StandaloneRule):
    """The posterior mean of the bias, under atoms at ±b plus a light flat prior on the whole line.

    Far from the atoms the flat prior takes over, so the rule tends to the unbiased estimate. The
    weights of the atoms include the weight of the loss, and so do not sum to one.

    Attributes:
        flat: The density of the flat prior.
        difference: If given, the rule takes rows of (unbiased, biased) and returns the combined
            estimate. Otherwise it takes t and returns the estimate of the bias.
    """

    family = "combining"

    flat: float
    difference: Difference | None

    def shrinkage(self, t: Floats) -> Floats:
        """Return t less each member's estimate of the bias, (points, members)."""
        biases, weights = np.append(self.atoms, -self.atoms), np.tile(self.weights, 2).T / 2

        def of_block(block: Floats) -> Floats:
            errors = block.clip(-1e100, 1e100)[:, None] - biases
            likelihoods = np.exp(-np.minimum(errors**2, 1500) / 2) / math.sqrt(2 * math.pi)
            return np.asarray(
                (likelihoods * errors) @ weights / (likelihoods @ weights + self.flat)
            )

        return in_blocks(of_block, t, sum(weights.shape))

    def estimator(self, rng: np.random.Generator) -> Estimator:
        def shrinkage(t: Floats) -> Floats:
            each = self.shrinkage(t.ravel())
            if self.randomised:
                each = np.take_along_axis(each, rng.integers(each.shape[1], size=(t.size, 1)), 1)
            return np.asarray(each.mean(axis=1).reshape(t.shape))

        def estimate(data: ArrayLike) -> Floats:
            if self.difference is None:
                return (t := finite_numbers(data)) - shrinkage(t)
            unbiased, biased = np.moveaxis(finite_numbers(data, 2), -1, 0)
            t = np.asarray((biased - unbiased) / self.difference.se)
            return np.asarray(unbiased + self.difference.shift * shrinkage(t))[()]

        return estimate
