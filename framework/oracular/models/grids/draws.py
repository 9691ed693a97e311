"""A sample space that is too large to sum over, represented by weighted draws."""

import numpy as np

from oracular.arrays import Floats
from oracular.models.grids.spaces import SampleSpace
from oracular.models.laws.family import Family
from oracular.models.laws.laws import relative
from oracular.numerics.blocks import in_blocks


class WeightedDraws(SampleSpace):
    """About `count` draws from the mixture of the laws at `pilots`, with importance weights."""

    def __init__(
        self, family: Family, pilots: Floats, count: int, rng: np.random.Generator
    ) -> None:
        each = -(-count // len(pilots))
        self._draws = np.concatenate([family.draws(atom, each, rng) for atom in pilots])
        super().__init__(family, [len(self._draws)])
        self._log_proposal = np.logaddexp.reduce(self._log_likelihoods(pilots))

    @property
    def nodes(self) -> Floats:
        return self._draws

    def _computed(self, atoms: Floats) -> Floats:
        weights = relative(self._log_likelihoods(atoms) - self._log_proposal, axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def _log_likelihoods(self, atoms: Floats) -> Floats:
        return in_blocks(
            lambda some: self.family.at(some).log_likelihood(self._draws),
            atoms,
            len(self._draws) * self.family.likelihood_size,
        )
