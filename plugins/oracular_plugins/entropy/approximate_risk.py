"""A cheap approximation to the risk of Σ a(count), on which a search can try many starts.

One symbol's count is binomial. If cₖ are a's coefficients in its orthonormal (Krawtchouk)
polynomials, and gₖ = cₖ (p / (1 − p))^(k/2), two symbols' terms have the covariance Σ (−1)ᵏ gₖ gₖ′.
Two terms of that sum leave the risk a function of four totals over the symbols, read from a table.
"""

import functools
import math

import attrs
import numpy as np
from scipy import special

from oracular.arrays import Floats, Ints
from oracular.games.oracles import Objective
from oracular_plugins.entropy.levels import entropy, probabilities, split

_CHANCES, _COUNTS = 2048, 64
_RAREST = 1e-4  # expected draws


@attrs.frozen(eq=False)
class RiskWithApproximation:
    """A risk function that can also be approximated.

    Attributes:
        exact: The risk function, which is what a call gives.
        terms: a at each count from 0 to the sample size, in nats.
        scale: The factor from nats² to the units of the risk.
    """

    exact: Objective
    terms: Floats
    scale: float

    def __call__(self, points: Floats) -> Floats:
        return self.exact(points)

    def approximate(self, points: Floats) -> Floats:
        """Return the approximate risk at each point. It guides a search, and bounds nothing."""
        logits, table = self._table
        logit = np.clip(special.logit(probabilities(points).clip(0, 1)), logits[0], logits[-2])
        place = (logit - logits[0]) / (logits[1] - logits[0])
        below, masses = place.astype(np.intp), split(points)[1]
        upper = masses * (place - below)
        totals = (masses - upper)[:, None] @ table[below] + upper[:, None] @ table[below + 1]
        mean, own, first, second = totals[:, 0].T
        return np.asarray(self.scale * ((mean - entropy(points)) ** 2 + own - first**2 + second**2))

    @functools.cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """At each logit, what a symbol adds to the four totals for each unit of its mass."""
        samples = len(self.terms) - 1
        logits, counts, law = _binomials(samples)
        chances, odds = special.expit(logits), np.exp(logits)
        mean = (law * self.terms[counts]).sum(axis=1)
        errors = self.terms[counts] - mean[:, None]
        spread = np.sqrt(samples * chances * (1 - chances))[:, None]
        linear = (counts - samples * chances[:, None]) / spread
        square = linear * (linear - (1 - 2 * chances[:, None]) / spread) - 1
        first = (law * errors * linear).sum(axis=1) * np.sqrt(odds)
        second = (law * errors * square).sum(axis=1) * odds / math.sqrt(2 - 2 / samples)
        own = (law * errors**2).sum(axis=1) + first**2 - second**2
        return logits, np.column_stack([mean, own, first, second]) / chances[:, None]


@functools.lru_cache(2)
def _binomials(samples: int) -> tuple[Floats, Ints, Floats]:
    """Even logits, and for each some evenly spaced counts about its mean, with their chances."""
    logits = np.linspace(-1, 1, _CHANCES) * math.log(samples / _RAREST)
    chances = special.expit(logits)[:, None]
    stride = np.ceil(12 / _COUNTS * np.sqrt(samples * chances * (1 - chances)))
    wanted = np.rint(samples * chances) + stride * (np.arange(_COUNTS) - _COUNTS // 2)
    counts = np.clip(wanted, 0, samples).astype(np.intp)
    logs = counts * logits[:, None] - special.betaln(counts + 1, samples - counts + 1)
    return logits, counts, special.softmax(np.where(wanted == counts, logs, -np.inf), axis=1)
