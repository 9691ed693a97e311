"""Priors on spheres, scored on simulated data against a pilot: a linear rule of known risk.

Given the data and a sphere with posterior mean m, an estimate δ loses ‖δ − m‖² − ‖pilot − m‖² more
than the pilot's estimate does. That difference varies far less than either loss.
"""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.tables import MeanTable


def fitting_rng() -> np.random.Generator:
    """Return the generator to fit priors with. It is fixed, and no certificate uses its stream."""
    return np.random.default_rng(np.random.SeedSequence(0, spawn_key=(2**31,)))


def table(log_mass: Floats, offsets: Floats, pilot_risks: Floats, scale: float = 1.0) -> MeanTable:
    """Return the table whose nodes are the draws, and whose actions are corrections to the pilot.

    Args:
        log_mass: The log weight of each draw under each sphere, (spheres, draws).
        offsets: The posterior means less the pilot's estimates, (spheres, draws, axes).
        pilot_risks: The pilot's risk on each sphere, (spheres,).
        scale: A factor on all risks.
    """
    gains = (np.exp(log_mass) * np.einsum("ijk,ijk->ij", offsets, offsets)).sum(axis=1)
    return MeanTable(log_mass, offsets, scale * (pilot_risks - gains), scale=scale)


def in_units(bound: Bound, scale: float, constant: float, accuracy: float) -> Bound:
    """Return a simulated bound times `scale` plus `constant`, widened for the posteriors' error.

    That error is relative, up to `accuracy`. It matters when the sampling error is tiny.
    """
    more = accuracy * abs(bound.value)
    value = bound.value - more if bound.maximum is None else bound.value + more
    return attrs.evolve(bound, value=value * scale + constant, error=(bound.error + more) * scale)
