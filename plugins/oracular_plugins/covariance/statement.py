"""What a user states: how the data are sampled, and what is known of the eigenvalues."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular import InputError
from oracular.arrays import Floats
from oracular.games.domains import Box

LARGEST_SOLVED_CONDITION = 1e6
_LARGEST_VALUE = 1e100


@attrs.frozen
class Sampling:
    """The shape of one data set, whose rows are independent normal vectors.

    Attributes:
        dim: The number of variables.
        samples: The number of rows.
        centred: Whether the mean is unknown, so that each column's is subtracted.
    """

    dim: int
    samples: int
    centred: bool

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the scatter matrix XᵀX."""
        return self.samples - self.centred

    @property
    def full_rank(self) -> bool:
        """Whether the scatter matrix is invertible."""
        return self.freedom >= self.dim

    @property
    def divisors(self) -> Floats:
        """James and Stein's n + d + 1 − 2i, for i from 1 to the scatter matrix's rank."""
        return self.freedom + self.dim - 1 - 2.0 * np.arange(min(self.dim, self.freedom))

    def rows(self, data: ArrayLike) -> Floats:
        """Check one data set or a stack, and return (data sets, samples, dim), centred if due."""
        try:
            rows = np.asarray(data, float)
        except (TypeError, ValueError):
            raise InputError("the data must be numbers, in rows of one length") from None
        if rows.ndim not in (2, 3):
            raise InputError(f"the data must be rows by variables, not of shape {rows.shape}")
        if rows.shape[-2:] != (self.samples, self.dim):
            raise InputError(
                f"the data have {rows.shape[-2]:,} rows of {rows.shape[-1]:,} variables, but this "
                f"estimator is for {self.samples:,} rows of {self.dim:,}"
            )
        if not (fine := abs(rows) <= _LARGEST_VALUE).all():
            raise InputError(
                f"the data must be finite, and within ±{_LARGEST_VALUE:g}, not {rows[~fine][0]}"
            )
        rows = rows.reshape(-1, self.samples, self.dim)
        return rows - rows.mean(axis=1, keepdims=True) if self.centred else rows


class Spectra(Box):
    """The parameter set: the logarithms of a matrix's eigenvalues, the largest first.

    Args:
        dim: The number of eigenvalues.
        log_top: The upper limit of each logarithm.
        span: The distance down to the lower limit.
    """

    def __init__(self, dim: int, log_top: float, span: float) -> None:
        super().__init__(np.full(dim, log_top - span), np.full(dim, log_top))
        self.middle = log_top - span / 2
        self.names = tuple(f"log eigenvalue {i + 1}" for i in range(dim))

    def project(self, points: Floats) -> Floats:
        return -np.sort(-super().project(points), axis=-1)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        # The worst spectra pile up at the two limits, so most of these overshoot them.
        widths = np.exp(rng.uniform(-2.5, 3, (count, 1)))
        centres = 0.5 + rng.uniform(-0.5, 0.5, (count, 1)) * (1 + widths)
        return self.from_unit(centres + widths * rng.uniform(-0.7, 0.7, (count, self.dim)))

    def clustered(self, count: int, rng: np.random.Generator) -> Floats:
        """Return (count, dim) random spectra, from a few tight clusters to an even spread."""
        shapes = np.exp(rng.uniform(0, math.log(3 * self.dim), (count, 1))) / self.dim
        ranks = rng.gamma(shapes, size=(count, self.dim + 1)).cumsum(axis=1)
        first, last = rng.uniform(-0.3, 0.2, (2, count, 1))
        return self.from_unit(first + (1 - first - last) * ranks[:, :-1] / ranks[:, -1:])

    def corners(self) -> Floats:
        """Return the (dim + 1, dim) spectra with every eigenvalue at one limit or the other."""
        return self.from_unit(np.tri(self.dim + 1, self.dim, -1))


@attrs.frozen
class Statement:
    """A covariance problem, apart from how it is solved.

    Attributes:
        sampling: The shape of the data.
        top: The largest eigenvalue allowed, in the data's units squared. With a free scale it is 1.
        condition: The largest ratio of two eigenvalues, or None for no limit.
        scale_free: Whether only that ratio is limited.
    """

    sampling: Sampling
    top: float
    condition: float | None
    scale_free: bool

    @property
    def unlimited(self) -> bool:
        """Whether the limits leave every matrix possible, up to its scale."""
        return self.condition is None or (self.scale_free and self.sampling.dim == 1)

    @property
    def span(self) -> float:
        """The range of the log eigenvalues in `spectra`. Very wide limits are cut to fit."""
        return math.log(min(self.condition or math.inf, LARGEST_SOLVED_CONDITION))

    @property
    def width(self) -> float:
        """That range, in standard errors of a log eigenvalue."""
        return self.span * math.sqrt(self.sampling.freedom / 2)

    @property
    def spectra(self) -> Spectra:
        """The set on which priors lie."""
        return Spectra(self.sampling.dim, math.log(self.top), self.span)
