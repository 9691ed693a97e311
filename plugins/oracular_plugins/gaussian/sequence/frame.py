"""Between the user's vectors and the standard game, which has centre 0 and noise 1."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats, finite_numbers
from oracular_plugins.gaussian.sequence.problem import GaussianSequence

# Every rule has long reached its limit at this many standard deviations.
_FARTHEST = 1e100


class Polar(NamedTuple):
    """Each vector is its centre, plus the noise times its distance times its unit direction."""

    centers: Floats
    distances: Floats
    directions: Floats


class Frame:
    """It takes whole vectors, and works on the first `count` coordinates of each."""

    def __init__(self, problem: GaussianSequence, count: int) -> None:
        self._problem, self._count = problem, count

    def vectors(self, data: ArrayLike) -> Floats:
        """Data as finite rows of the right length. At dim 1, each number is an observation."""
        dim = self._problem.dim
        return finite_numbers(data, dim).reshape(-1, dim)[:, : self._count]

    def shaped_like(self, data: ArrayLike, estimates: Floats) -> Floats:
        shape = np.shape(data)
        return estimates.reshape(shape if self._problem.dim == 1 else (*shape[:-1], self._count))

    def split(self, rows: Floats) -> Polar:
        problem = self._problem
        fixed = np.array(0.0 if problem.free_level else problem.center, float, ndmin=2)
        fixed = fixed[:, : self._count]
        # Dividing each row by a power of two near its size is exact, and keeps squares in range.
        sizes = np.maximum(abs(rows).max(axis=1, keepdims=True), abs(fixed).max())
        units = np.ldexp(1.0, np.frexp(sizes)[1] - 1)
        offsets = rows / units
        if problem.free_level:
            levels = offsets.mean(axis=1, keepdims=True).clip(-sizes / units, sizes / units)
            centers = levels * units
            offsets -= levels
        else:
            centers = fixed
            offsets -= fixed / units
        lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        offsets /= np.where(lengths > 0, lengths, 1)[:, None]
        with np.errstate(over="ignore"):
            distances = np.minimum(lengths * units[:, 0] / problem.noise, _FARTHEST)
        return Polar(centers, distances, offsets)

    def join(self, polar: Polar, lengths: Floats) -> Floats:
        """The vectors in the same directions from the same centres, at other distances."""
        return polar.centers + polar.directions * (self._problem.noise * lengths)[:, None]
