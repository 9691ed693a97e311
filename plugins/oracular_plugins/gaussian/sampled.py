"""Priors on spheres, scored on simulated data against a linear rule whose risk is known.

Given the data and a sphere with posterior mean m, an estimate δ loses ‖δ − m‖² − ‖pilot − m‖² more
than the linear rule's `pilot` does. That difference varies far less than either loss.
"""

import attrs
import numpy as np
from scipy import special

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.tables import MeanTable


def fitting_rng() -> np.random.Generator:
    """Draws to fit on: always the same, and apart from the streams that certificates use."""
    return np.random.default_rng(np.random.SeedSequence(0, spawn_key=(2**31,)))


def log_masses(logs: Floats, shares: Floats) -> Floats:
    """Each sphere's law on draws that came from all the spheres, in those shares."""
    weighted = logs - special.logsumexp(logs, axis=0, b=shares[:, None])
    return np.asarray(weighted - special.logsumexp(weighted, axis=1, keepdims=True))


def table(log_mass: Floats, offsets: Floats, pilot_risks: Floats, scale: float = 1.0) -> MeanTable:
    """`offsets` are posterior means less the pilot's estimates, and so are the table's actions."""
    gains = (np.exp(log_mass) * np.einsum("ijk,ijk->ij", offsets, offsets)).sum(axis=1)
    return MeanTable(log_mass, offsets, scale * (pilot_risks - gains), scale=scale)


def widened(bound: Bound, share: float = 1e-5) -> Bound:
    """Allows for the error of the posteriors, which shows when that of the draws is tiny."""
    more = share * bound.value
    value = bound.value - more if bound.maximum is None else bound.value + more
    return attrs.evolve(bound, value=value, error=bound.error + more)
