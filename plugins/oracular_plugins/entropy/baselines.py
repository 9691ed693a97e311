"""The usual estimators of entropy, in nats."""

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev
from scipy import special

from oracular.arrays import Floats
from oracular_plugins.entropy.profiles import Profiles

Formula: TypeAlias = Callable[[Profiles, int], Floats]
"""Takes profiles and their common sample size, and returns an estimate for each in nats."""


def plug_in(profiles: Profiles, samples: int) -> Floats:
    """The entropy of the observed frequencies."""
    return profiles.total(special.entr(profiles.counts / samples))


def miller_madow(profiles: Profiles, samples: int) -> Floats:
    """The plug-in estimate, corrected for the first-order term of its bias."""
    return np.asarray(
        plug_in(profiles, samples) + (profiles.repeats.sum(axis=1) - 1) / (2 * samples)
    )


def chao_shen(profiles: Profiles, samples: int) -> Floats:
    """Frequencies shrunk by the estimated coverage, each weighted by its chance of being seen."""
    if samples == 1:
        return np.zeros(len(profiles.counts))
    coverage = 1 - np.minimum(_singletons(profiles), samples - 1) / samples
    shrunk = coverage[:, None] * profiles.counts / samples
    return profiles.total(special.entr(shrunk) / -np.expm1(special.xlog1py(samples, -shrunk)))


def jvhw(profiles: Profiles, samples: int) -> Floats:
    """Jiao, Venkat, Han and Weissman's estimator, with the constants of their own program.

    Rare symbols get an unbiased estimate of the best polynomial for −p log p, and common ones the
    plug-in with its first correction.
    """
    order = min(4 + math.ceil(1.2 * math.log(samples)), 22)
    frequencies = profiles.counts / samples
    corrected = special.entr(frequencies) + 1 / (2 * samples)
    if samples < order:
        return profiles.total(corrected)
    singletons = _singletons(profiles)[:, None]
    rarity = np.log(samples / np.maximum(singletons, 1))
    constant = 0.3303 * rarity + 0.4679
    if samples >= 200:
        curved = np.polyval([-0.530556484842359, 1.09787328176926, 0.184831781602259], rarity)
        constant = np.where(rarity <= 1.5, curved, constant)
    threshold = 4 * np.maximum(constant * math.log(samples), 1 / 1.9) / samples
    polynomial = np.zeros_like(frequencies)
    for power, coefficient in reversed(list(enumerate(best_polynomial(order)))):
        step = (profiles.counts - power) / (threshold * max(samples - power, 1))
        polynomial = coefficient + step * polynomial
    rare = threshold * polynomial - frequencies * np.log(threshold)
    common = np.where(singletons > 0, np.clip(2 * frequencies / threshold - 1, 0, 1), 1)
    return profiles.total(np.maximum(common * corrected + (1 - common) * rare, 0))


@functools.cache
def best_polynomial(order: int) -> Floats:
    """The coefficients of the best uniform approximation to −x log x on [0, 1], by Remez."""
    x = np.sin(np.linspace(0, np.pi / 2, 500 * (order + 1) + 1)) ** 2
    basis, wanted = chebyshev.chebvander(2 * x - 1, order), special.entr(x)
    reference = np.arange(0, len(x), 500)
    for _ in range(12):
        system = np.column_stack([basis[reference], (-1.0) ** np.arange(order + 2)])
        coefficients = np.linalg.solve(system, wanted[reference])[:-1]
        errors = wanted - basis @ coefficients
        lobes = np.split(np.arange(len(x)), np.flatnonzero(np.diff(errors > 0)) + 1)
        reference = np.array([lobe[abs(errors[lobe]).argmax()] for lobe in lobes])
    return np.asarray(Chebyshev(coefficients, domain=[0, 1]).convert(kind=Polynomial).coef, float)


def _singletons(profiles: Profiles) -> Floats:
    return profiles.total(1.0 * (profiles.counts == 1))


FORMULAS: dict[str, Formula] = {
    "plug-in": plug_in,
    "miller-madow": miller_madow,
    "chao-shen": chao_shen,
    "jvhw": jvhw,
}
