"""Regression on the user's own X, as independent normal estimates along its singular vectors."""

from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular import InputError
from oracular.arrays import Floats
from oracular.games.strategies import Estimator
from oracular_plugins.gaussian import limits
from oracular_plugins.gaussian.ellipsoid.model import AxisModel, Shrink, moderate_numbers

_SAME = 1e-6
_ROUNDING = 32 * np.finfo(float).eps


@attrs.frozen(slots=False)
class GivenDesign(AxisModel):
    """y = intercept + Xθ + normal errors, for one X, of which no row is kept.

    Centring removes the intercept. Along each right singular vector of the centred X, least squares
    is then normal, with standard deviation noise / singular value, and independent of the others.

    Attributes:
        samples: The number of rows of X.
        noise: The standard deviation of the errors.
        singular_values: Those of the centred X that are not zero, in increasing order, (rank,).
        directions: The right singular vectors, (rank, dim).
    """

    samples: int
    noise: float
    singular_values: Floats = attrs.field(eq=attrs.cmp_using(np.array_equal))
    directions: Floats = attrs.field(eq=attrs.cmp_using(np.array_equal))

    @classmethod
    def of(cls, matrix: ArrayLike, noise: float = 1.0) -> Self:
        """Return the model for the (samples, dim) matrix X."""
        x = moderate_numbers(matrix)
        if x.ndim != 2 or not x.size:
            raise InputError(f"the design must be a matrix, but its shape is {x.shape}")
        if x.shape[1] > limits.MOST_AXES:
            raise InputError(f"X has {x.shape[1]:,} columns: the limit is {limits.MOST_AXES:,}")
        x_centred, sizes = centred(x), _sizes(x)
        # With the longest columns first, small singular values keep their digits.
        order = np.argsort(-_sizes(x_centred), kind="stable")
        root = np.linalg.qr(x_centred[:, order], "r")
        # Each column is rounded on its own scale, so a huge one must not hide a small one.
        rank = np.linalg.matrix_rank(root / sizes[order], tol=_ROUNDING * len(sizes) ** 0.5)
        if not rank:
            raise InputError("every column of X is constant, so only the intercept can be seen")
        _, values, directions = np.linalg.svd(root, full_matrices=False)
        directions = directions[:rank][::-1].take(order.argsort(), axis=1)
        design = cls(len(x), noise, values[:rank][::-1], directions)
        if not values[rank - 1] or design._basis(x) is None:
            raise InputError(
                f"the columns of X reach from {abs(x).max(axis=0).min():.3g} to {abs(x).max():.3g} "
                "in size, and rounding swamps the small ones: rescale them"
            )
        return design

    @property
    def deviations(self) -> Floats:
        return self.noise / self.singular_values

    def estimator(self, shrink: Shrink) -> Estimator:
        """It takes X with y as a last column, and returns the slopes and then the intercept."""

        def estimate(data: ArrayLike) -> Floats:
            x, y = data_sets(data, self.samples, self.directions.shape[1])
            slopes = shrink(self.least_squares(x, y))[0] @ self.directions
            intercepts = y.mean(axis=1) - (x.mean(axis=1) * slopes).sum(axis=1)
            estimates = np.column_stack([slopes, intercepts])
            return estimates.reshape(*np.shape(data)[:-2], estimates.shape[1])

        return estimate

    def least_squares(self, x: Floats, y: Floats) -> Floats:
        """Return (..., rank) coefficients on the axes, from (..., samples, dim) X and its y."""
        if (basis := self._basis(x)) is None:
            raise InputError(
                "this X is not the design that the result was solved for, so its bound would not "
                "hold: run again with these data"
            )
        return np.asarray((basis.mT @ centred(y[..., None]))[..., 0] / self.singular_values)

    def _basis(self, x: Floats) -> Floats | None:
        """Return the left singular vectors of each X, or None if one of them has another design."""
        x_centred, roundings = centred(x), _ROUNDING * _sizes(x)[..., None, :]
        along = x_centred @ self.directions.T
        basis = along / self.singular_values
        excess = abs(basis.mT @ basis - np.eye(len(self.directions)))
        blur = roundings @ abs(self.directions.T) / self.singular_values
        unseen = np.linalg.norm(x_centred - along @ self.directions, axis=-2, keepdims=True)
        allowed = _SAME + blur + blur.mT
        beyond = unseen > 2 * np.linalg.norm(roundings, axis=-1, keepdims=True)
        return None if (excess > allowed).any() or beyond.any() else basis


def data_sets(data: ArrayLike, samples: int, dim: int) -> tuple[Floats, Floats]:
    """Split (..., samples, dim + 1) data into X, (sets, samples, dim), and y, (sets, samples)."""
    values = moderate_numbers(data)
    if values.shape[-2:] != (samples, dim + 1):
        raise InputError(
            f"each data set must be {samples} rows of {dim + 1} numbers, X and then y, but the "
            f"shape is {values.shape}"
        )
    values = values.reshape(-1, samples, dim + 1)
    return values[:, :, :-1], values[:, :, -1]


def centred(x: Floats) -> Floats:
    """Return (..., rows, columns) matrices less the means of their columns."""
    # The mean of a column far from zero is itself rounded, so a second pass removes the rest.
    x = x - x.mean(axis=-2, keepdims=True)
    return np.asarray(x - x.mean(axis=-2, keepdims=True))


def _sizes(x: Floats) -> Floats:
    """Return the length of each column, raised so that it is never zero."""
    return np.asarray(np.sqrt(np.einsum("...ij,...ij->...j", x, x)) + 1e-150)
