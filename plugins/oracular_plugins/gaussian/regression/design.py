"""What the game needs of a user's X: the singular values and directions of its centred columns."""

from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular import InputError
from oracular.arrays import Floats
from oracular_plugins.gaussian import limits
from oracular_plugins.gaussian.ellipsoid.model import moderate_numbers

_SAME = 1e-6
_ROUNDING = 32 * np.finfo(float).eps


@attrs.frozen(eq=False)
class Design:
    """The singular values rise, and none is zero. Each has a row of `directions`."""

    singular_values: Floats
    directions: Floats

    @classmethod
    def of(cls, matrix: ArrayLike) -> tuple[Self, tuple[int, int]]:
        """The design of a matrix, and that matrix's shape."""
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
        design = cls(values[:rank][::-1], directions[:rank][::-1].take(order.argsort(), axis=1))
        if not values[rank - 1] or design._basis(x) is None:
            raise InputError(
                f"the columns of X reach from {abs(x).max(axis=0).min():.3g} to {abs(x).max():.3g} "
                "in size, and rounding swamps the small ones: rescale them"
            )
        return design, (len(x), x.shape[1])

    def least_squares(self, x: Floats, y: Floats) -> Floats:
        """The coefficients along each direction, for a stack of data sets with this design."""
        if (basis := self._basis(x)) is None:
            raise InputError(
                "this X is not the design that the result was solved for, so its bound would not "
                "hold: run again with these data"
            )
        return np.asarray((basis.mT @ centred(y[..., None]))[..., 0] / self.singular_values)

    def _basis(self, x: Floats) -> Floats | None:
        """The left singular vectors of each X, or None if one of them has another design."""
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
    """Stacks of X and of y, from one matrix or many whose last column is y."""
    values = moderate_numbers(data)
    if values.shape[-2:] != (samples, dim + 1):
        raise InputError(
            f"each data set must be {samples} rows of {dim + 1} numbers, X and then y, but the "
            f"shape is {values.shape}"
        )
    values = values.reshape(-1, samples, dim + 1)
    return values[:, :, :-1], values[:, :, -1]


def centred(x: Floats) -> Floats:
    """Twice, since the first mean of a column far from zero is itself rounded."""
    x = x - x.mean(axis=-2, keepdims=True)
    return np.asarray(x - x.mean(axis=-2, keepdims=True))


def _sizes(x: Floats) -> Floats:
    """The length of each column, which is never quite zero."""
    return np.asarray(np.sqrt(np.einsum("...ij,...ij->...j", x, x)) + 1e-150)
