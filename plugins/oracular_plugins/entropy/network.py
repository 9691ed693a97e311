"""An estimator of entropy that is an invariant network on the counts."""

import attrs
import numpy as np
from scipy import special

from oracular.arrays import Floats
from oracular.games.neural.networks import NetworkRule, outputs_of
from oracular.games.simulator import Inputs
from oracular.games.strategies import Estimator, StandaloneRule
from oracular_plugins.entropy.baselines import miller_madow
from oracular_plugins.entropy.profiles import Profiles, Statistic, SymbolDraws


@attrs.frozen(eq=False)
class EntropyNetwork(StandaloneRule):
    """The Miller–Madow estimate, plus a network's correction."""

    family = "entropy-network"

    sampling: SymbolDraws
    network: NetworkRule

    def statistic(self, rng: np.random.Generator) -> Statistic:
        """Return the rule as a function of profiles."""
        return lambda profiles: outputs_of(self.network, inputs(profiles, self.sampling), rng)[:, 0]

    def estimator(self, rng: np.random.Generator) -> Estimator:
        return self.sampling.estimator(self.statistic(rng))


def inputs(profiles: Profiles, sampling: SymbolDraws) -> Inputs:
    """Return what the network sees. Saved networks depend on it: a change needs a new family."""
    counts, shares = profiles.counts, profiles.counts / sampling.samples
    features = [special.entr(shares), shares, shares**2, np.log(counts), 1 / counts]
    guess: Floats = sampling.per_nat * miller_madow(profiles, sampling.samples)[:, None]
    return Inputs(np.stack(features, axis=2), guess, profiles.repeats.astype(float))
