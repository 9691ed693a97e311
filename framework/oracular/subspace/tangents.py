"""Tangent vectors that are not plain arrays. All of them can be added, and scaled by a number."""

from typing import Any, TypeAlias

import attrs
import numpy as np
from scipy.linalg import blas

from oracular.arrays import Floats

BLOCK = 2**15  # entries, which stay in the cache
_LARGE = 2**22  # entries
_SINGLE_RANGE = 1e-25, 1e25


@attrs.frozen(eq=False)
class Factored:
    """The matrix `left @ right.T`, kept as its factors. `numpy.asarray` multiplies them out."""

    left: Floats
    right: Floats
    __array_ufunc__ = None  # so that NumPy leaves `array + factored` to this class

    @classmethod
    def outer(cls, column: Floats, row: Floats) -> "Factored":
        """The outer product of two vectors, as a matrix of rank one."""
        return cls(column[:, None], row[:, None])

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the matrix that the factors stand for."""
        return len(self.left), len(self.right)

    @property
    def rank(self) -> int:
        """The number of columns of each factor, which bounds the matrix's rank."""
        return int(self.left.shape[1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(np.dot(self.left, self.right.T), dtype)

    def __mul__(self, number: float) -> "Factored":
        return Factored(self.left, self.right * number)

    def __add__(self, other: "Matrix") -> "Matrix":
        """The sum stays factored for as long as that is the smaller form."""
        if not isinstance(other, Factored):
            return np.asarray(self) + other
        both = Factored(np.hstack([self.left, other.left]), np.hstack([self.right, other.right]))
        return both if both.rank < min(self.shape) else np.asarray(both)

    __rmul__, __radd__ = __mul__, __add__


Matrix: TypeAlias = Floats | Factored


@attrs.frozen(eq=False)
class Parts:
    """A tangent of a product of manifolds: one for each of them."""

    parts: tuple[Any, ...]
    __array_ufunc__ = None

    def __mul__(self, number: float) -> "Parts":
        return Parts(tuple(number * part for part in self.parts))

    def __add__(self, other: "Parts") -> "Parts":
        return Parts(tuple(a + b for a, b in zip(self.parts, other.parts, strict=True)))

    __rmul__ = __mul__


@attrs.frozen(eq=False)
class Blend:
    """The tangent `a * first + b * second`, which takes no memory until it is multiplied."""

    a: float
    first: Any
    b: float
    second: Any
    __array_ufunc__ = None

    def __mul__(self, number: float) -> Any:
        return self._formed(number * self.a, number * self.b, np.float64)

    def __add__(self, other: Any) -> Any:
        return 1.0 * self + other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(1.0 * self, dtype)

    __rmul__, __radd__ = __mul__, __add__

    def compact(self) -> Any:
        """Formed, and if it is large then in single precision, which is ample for a direction."""
        if is_large(self.first) and is_large(self.second):
            with np.errstate(over="ignore", invalid="ignore"):
                singles = self._formed(self.a, self.b, np.float32)
            if _SINGLE_RANGE[0] < max(singles.max(), -singles.min()) < _SINGLE_RANGE[1]:
                return singles
        return 1.0 * self

    def _formed(self, a: float, b: float, dtype: type[np.floating]) -> Any:
        if not isinstance(self.first, np.ndarray) or not isinstance(self.second, np.ndarray):
            return a * self.first + b * self.second
        formed = np.empty(self.first.shape, dtype)
        whole, first, second = formed.reshape(-1), self.first.reshape(-1), self.second.reshape(-1)
        for start in range(0, len(whole), BLOCK):
            block = slice(start, start + BLOCK)
            np.multiply(first[block], np.float64(a), out=whole[block])
            if dtype is np.float64:
                blas.daxpy(second[block], whole[block], a=b)  # in place
            else:
                whole[block] += np.float64(b) * second[block]
        return formed


def is_large(tangent: Any) -> bool:
    """Whether `tangent` is an array so large that copies of it should be avoided."""
    return isinstance(tangent, np.ndarray) and tangent.size >= _LARGE
