"""A family of spectra with four parameters, in which the worst cases lie in any dimension.

Some eigenvalues are at the top, some are at the floor, and the logarithms of the rest are evenly
spaced between two levels. Each parameter runs from 0 to 1: the top's share of the eigenvalues that
are at a limit, the square root of the share that are not, the level about which those lie, and the
square root of their range. The roots give more room to small values, where risks change quickly.
"""

import functools

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.combinators import Mapped
from oracular.games.domains import Box
from oracular.games.oracles import MaxOracle
from oracular_plugins.covariance.statement import Spectra

_UNSEARCHED = 0.005


def profile_spectra(spectra: Spectra, parameters: Floats) -> Floats:
    """Return the (points, dim) spectra of (points, 4) parameters.

    Each log eigenvalue is the profile's mean over its share of the ranks, so it moves continuously.
    """
    top, root, level, tilt = parameters.T[:, :, None]
    first, last = level + (1 - level) * tilt**2, level * (1 - tilt**2)
    ranks, inner = np.linspace(0, 1, spectra.dim + 1), root**2
    passed = np.clip(ranks - top * (1 - inner), 0, inner)
    slope = (last - first) / np.maximum(inner, 1e-12)
    integral = np.minimum(ranks, top * (1 - inner)) + passed * (first + slope * passed / 2)
    return spectra.from_unit(spectra.dim * np.diff(integral))


def with_allowance(found: Bound) -> Bound:
    """Add a share of the highest risk found, since a search ends near a peak and not on it."""
    allowance = _UNSEARCHED * found.value
    return attrs.evolve(found, value=found.value + allowance, error=found.error + allowance)


def among_profiles(search: MaxOracle, spectra: Spectra) -> MaxOracle:
    """Return a search over the family, which also starts from the profiles nearest the hints."""

    def nearest(atoms: Floats) -> Floats:
        unit = spectra.to_unit(atoms)
        is_inner = abs(unit - 0.5) < 0.48
        top, inner = (unit >= 0.98).mean(axis=1), is_inner.mean(axis=1)
        first, last = unit.max(1, where=is_inner, initial=0), unit.min(1, where=is_inner, initial=1)
        spread = np.maximum(first - last, 0)
        level = np.where(inner > 0, last / (1 - spread), 0.5)
        share = top / np.maximum(1 - inner, 1e-12)
        return np.column_stack([share, np.sqrt(inner), level, np.sqrt(spread)])

    onto = functools.partial(profile_spectra, spectra)
    return Mapped(search, onto, Box(np.zeros(4), np.ones(4)), nearest)
