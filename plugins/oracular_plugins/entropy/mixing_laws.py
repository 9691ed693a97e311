"""A lower bound for many rare symbols, from two priors whose samples are hard to tell apart.

Under each prior, every symbol's rate is drawn independently from a mixing law, and the distribution
is the rates over their sum. The statistician sees a Poisson count at each rate, which makes the
likelihood of each law an exact product. Where those counts total at least the sample size, they
hold a sample of that size, so no estimator does better than the Bayes rule does on that event.
"""

import math
from typing import Any

import attrs
import numpy as np
from scipy import optimize, sparse, special, stats

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.simulation import simulated_mean
from oracular.games.strategies import Prior
from oracular_plugins.entropy.profiles import SymbolDraws

_HIGHEST_RATE, _HIGHEST_COUNT = 40.0, 120  # a count above that has a chance under 1e-23


@attrs.frozen(eq=False)
class MixingLaws:
    """Two laws of a symbol's rate, which is its expected count.

    Attributes:
        rates: The possible rates, (rates,).
        chances: The probability of each under the two laws, (2, rates).
    """

    rates: Floats
    chances: Floats


def can_help(sampling: SymbolDraws) -> bool:
    """Return whether symbols are rare enough for this bound to beat those of `lower_bounds`."""
    symbols, samples = sampling.symbols, sampling.samples
    return samples > 50 and symbols > samples * (5 if samples <= 10_000 else 0.5)


def lower_bound(sampling: SymbolDraws, context: Context) -> Bound:
    """Return a simulated lower bound on the minimax risk, from the two hardest mixing laws."""
    laws = hardest_laws(sampling.symbols, sampling.samples)

    def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        return sampling.per_nat**2 * risk_terms(laws, int(atom[0]), sampling, count, rng)

    prior = Prior.uniform(np.array([[0.0], [1.0]]))
    bound = simulated_mean(sample, prior, context, precision=0.03, most_draws=2**15)
    return attrs.evolve(bound, note="from two priors on rare symbols, and not from the prior shown")


def hardest_laws(symbols: int, samples: int) -> MixingLaws:
    """Return the laws whose entropies differ most, for how hard their counts are to tell apart."""
    total = samples + 3 * math.sqrt(samples)  # so that the counts seldom fall short of the sample
    even, highest = total / symbols, min(_HIGHEST_RATE, total / 10)
    near_even = even * 2.0 ** np.linspace(-2, 1, 13)
    rates = np.union1d([0, *near_even], np.geomspace(even, highest, 12))
    rates = np.union1d(rates, np.linspace(0, math.sqrt(highest), 25) ** 2)

    def two_point_risk(pair: tuple[float, Floats]) -> float:
        """The Bayes risk if the counts told the laws apart as a normal shift does."""
        distance, numbers = pair
        half_gap = (numbers[0] - numbers[1]) @ special.entr(rates) / total / 2
        noise, masses = np.polynomial.hermite_e.hermegauss(40)
        return float(half_gap**2 * masses @ np.cosh(distance * (distance + noise)) ** -2)

    pairs = [(each, _farthest_apart(rates, symbols, total, each)) for each in (0.15, 0.3, 0.6)]
    numbers = max(pairs, key=two_point_risk)[1].clip(0)
    used = numbers.any(axis=0)
    return MixingLaws(rates[used], numbers[:, used] / numbers.sum(axis=1, keepdims=True))


def risk_terms(
    laws: MixingLaws, law: int, sampling: SymbolDraws, count: int, rng: np.random.Generator
) -> Floats:
    """Draw (count,) terms under one law. Their mean over both is below the minimax risk in nats².

    Let L be the entropy's linearisation in the rates, and Z be L less its posterior mean, which is
    known exactly. Z is uncorrelated with any function of the counts, so for any estimate δ,
    E (H − δ)² ≥ E 2 (H − δ) Z − Z² = E 2 (H − E[L | counts]) Z − Z².
    """
    rates, symbols = laws.rates, sampling.symbols
    joint = laws.chances[:, :, None] * _count_laws(rates)  # (2, rates, counts)
    total = symbols * float(laws.chances.mean(axis=0) @ rates)
    spread = symbols * float(laws.chances.mean(axis=0) @ special.entr(rates)) / total
    slopes = (special.entr(rates) + (1 - spread) * rates) / total
    level = math.log(total) + spread - 1
    marginals = np.maximum(joint.sum(axis=1), 1e-300)
    posterior_slopes = slopes @ joint / marginals  # (2, counts)

    cell_rates, cell_counts = np.nonzero(symbols * joint[law] > 1e-14)
    cells = joint[law, cell_rates, cell_counts]
    drawn = rng.multinomial(symbols, cells / cells.sum(), count).astype(float)
    mass, linear = drawn @ rates[cell_rates], level + drawn @ slopes[cell_rates]
    mass = np.maximum(mass, 1e-300)
    entropy = np.log(mass) + drawn @ special.entr(rates[cell_rates]) / mass
    first = special.expit(drawn @ np.log(marginals[0] / marginals[1])[cell_counts])
    means = level + drawn @ posterior_slopes.T[cell_counts]
    estimate = first * means[:, 0] + (1 - first) * means[:, 1]
    surprise = linear - estimate
    has_sample = drawn @ cell_counts >= sampling.samples
    return np.asarray((2 * (entropy - estimate) - surprise) * surprise * has_sample)


def _count_laws(rates: Floats) -> Floats:
    return np.asarray(stats.poisson.pmf(np.arange(_HIGHEST_COUNT + 1), rates[:, None]))


def _farthest_apart(rates: Floats, symbols: int, total: float, distance: float) -> Floats:
    """Return how many symbols have each rate, (2, rates), for the widest gap in entropy.

    The expected profiles a and b must have Σ (a − b)² / 2 (a + b) ≤ `distance`², which is close to
    a limit on the Hellinger distance. Each term is the largest over u of the tangents
    u (a − b) − u² (a + b) / 2, so a few values of u make a linear program. Its variables are the
    two sets of numbers, a − b, a + b and the terms.
    """
    counts = _count_laws(rates).T[:80]
    counts, one = counts * (counts > 1e-9), sparse.eye_array(len(counts))
    moments = np.array([np.ones_like(rates), rates])
    slopes = np.outer([1, -1], 0.5 ** np.arange(13)).reshape(-1, 1)
    tangents = [sparse.kron(each, one) for each in (slopes, -(slopes**2) / 2, -(slopes**0))]
    parts: list[list[Any]] = [
        [moments, None, None, None, None],
        [None, moments, None, None, None],
        [counts, -counts, -one, None, None],
        [counts, counts, None, -one, None],
        [None, None, None, None, np.ones((1, len(counts)))],
        [None, None, *tangents],
    ]
    rows = sparse.block_array(parts, format="csr")
    limits, equalities = np.zeros(rows.shape[0]), 4 + 2 * len(counts)
    limits[:4], limits[equalities] = [symbols, total] * 2, distance**2
    gains = np.zeros(rows.shape[1])
    gains[: 2 * len(rates)] = np.append(special.entr(rates), -special.entr(rates))
    lowest = np.repeat([0, -np.inf, 0], [2 * len(rates), len(counts), 2 * len(counts)])
    found = optimize.milp(
        -gains,
        bounds=optimize.Bounds(lowest),
        constraints=(rows, np.where(np.arange(len(limits)) < equalities, limits, -np.inf), limits),
    )
    if found.x is None:  # any laws give a true bound, so a failure only makes it a poor one
        return np.ones((2, len(rates)))
    return np.reshape(found.x[: 2 * len(rates)], (2, -1))
