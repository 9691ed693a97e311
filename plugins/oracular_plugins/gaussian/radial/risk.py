"""The standard game by symmetry: the data are r = ‖X‖, and the parameter is b = ‖θ‖.

A rule moves X along its own direction, to a length g(r). Given r and b, the mean of θ along X is
b·A(br), where A is the mean cosine that `sphere_average` gives.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from oracular.arrays import Floats
from oracular_plugins.gaussian.bessel import sphere_average

Profile: TypeAlias = Callable[[Floats], Floats]
"""A function of r."""

REACH = 10.0
"""r lies within this of √(d + b²), but for a chance under 2·exp(−9²/2) = 5e-18."""

WHOLE = (1.0, 0.0)
"""The mix of errors that is plain squared error."""

_ENTRIES_AT_ONCE = 2**17


def range_of_norms(dim: int, least: float, most: float) -> tuple[float, float]:
    """Where r falls, for b from `least` to `most`."""
    return max(math.sqrt(dim + least**2) - REACH, 0), math.sqrt(dim + most**2) + REACH


def log_density(dim: int, b: Floats, r: Floats) -> tuple[Floats, Floats]:
    """The log density of r > 0, and the mean cosine between θ and X."""
    log_average, cosine = sphere_average(dim, b * r)
    constant = (1 - dim / 2) * math.log(2) - math.lgamma(dim / 2)
    return log_average - (r - b) ** 2 / 2 + ((dim - 1) * np.log(r) + constant), cosine


class Risk:
    """The risk at any b of a rule that is known on quadrature nodes, from the nodes near each b.

    `variance` is that of the length, for a randomised rule. The loss is `mix[0]` times the squared
    error, plus `mix[1]` times the squared error in one direction across θ.
    """

    def __init__(
        self,
        dim: int,
        nodes: Floats,
        weights: Floats,
        lengths: Floats,
        variance: Floats | None = None,
        mix: tuple[float, float] = WHOLE,
    ) -> None:
        self._dim, self._nodes, self._weights = dim, nodes, weights
        self._lengths, self._variance, self._mix = lengths, variance, mix

    def __call__(self, norms: Floats) -> Floats:
        typical = np.sqrt(self._dim + norms**2)
        first, last = np.searchsorted(self._nodes, [typical - REACH, typical + REACH])
        width = int((last - first).max())
        first = np.minimum(first, len(self._nodes) - width)
        step = max(_ENTRIES_AT_ONCE // width, 1)
        return np.concatenate(
            [
                self._in_windows(
                    norms[at : at + step, None], first[at : at + step, None] + np.arange(width)
                )
                for at in range(0, len(norms), step)
            ]
        )

    def _in_windows(self, b: Floats, window: np.ndarray) -> Floats:
        logs, cosine = log_density(self._dim, b, self._nodes[window])
        mass = np.exp(logs) * self._weights[window]
        loss = (self._lengths[window] - b * cosine) ** 2 + b**2 * (1 - cosine**2)
        if self._variance is not None:
            loss += self._variance[window]
        if self._mix != WHOLE:
            z = b * self._nodes[window]
            across = np.divide(cosine, z, out=np.full_like(z, 1 / self._dim), where=z > 0)
            loss = self._mix[0] * loss + self._mix[1] * self._lengths[window] ** 2 * across
        # Dividing by the total mass removes the rounding that the whole row shares.
        return np.asarray((mass * loss).sum(axis=1) / mass.sum(axis=1))
