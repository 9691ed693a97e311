"""The Bayes rule of a prior on spheres, or the mean of several such rules, at noise 1."""

from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.strategies import Rule
from oracular.games.tables import LEAST_WEIGHT, MeanTable
from oracular_plugins.gaussian import shells

_ENTRIES_AT_ONCE = 2**21


@attrs.frozen(eq=False)
class SphereRule:
    """A row of `weights` is a prior on the spheres. With `rng`, each data set draws its own."""

    radii: Floats
    weights: Floats
    rng: np.random.Generator | None = None

    @classmethod
    def of(cls, rule: Rule, noise: float, rng: np.random.Generator) -> Self:
        weights = rule.members["weights"]
        used = weights.any(axis=0)
        radii = rule.shared["atoms"][used, 0] / noise
        return cls(radii, weights[:, used], rng if rule.randomised else None)

    def __call__(self, values: Floats, scores: Floats) -> Floats:
        """Estimates, from rows of the eigenvalues of XᵀX and of Xᵀy in their basis."""
        found = np.empty_like(scores)
        step = max(_ENTRIES_AT_ONCE // (len(self.radii) * scores.shape[1]), 1)
        for start in range(0, len(scores), step):
            rows = slice(start, start + step)
            found[rows] = self.given(*shells.posteriors(values[rows], scores[rows], self.radii))
        return found

    def given(self, logs: Floats, means: Floats) -> Floats:
        """The same, from each sphere's log evidence and posterior means."""
        if self.rng is not None:
            return MeanTable(logs, means).paired_means(self.rng.choice(self.weights, logs.shape[1]))
        # Posterior weights are averaged first, so that more members cost next to nothing.
        weights = np.maximum(self.weights, LEAST_WEIGHT)
        mass = np.exp(np.maximum(logs - logs.max(axis=0), -300))
        shares = mass * (weights.T @ (1 / (weights @ mass))) / len(weights)
        return np.asarray(np.einsum("ij,ijk->jk", shares, means))
