"""Names for array types, the check of a user's numbers, and the Cartesian product of axes."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oracular.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]


def finite_numbers(data: ArrayLike, width: int = 1) -> Floats:
    """Return `data` as floats, (..., width), or raise `InputError` unless all are finite.

    If `width` is 1, the last axis is not needed.
    """
    try:
        values = np.asarray(data, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the data must be an array of numbers: {error}") from error
    if width > 1 and values.shape[-1:] != (width,):
        raise InputError(
            f"each observation must be {width} numbers, but the shape is {values.shape}"
        )
    if not np.isfinite(values).all():
        raise InputError("the data hold NaN or infinity")
    return values


def cartesian_product(axes: Sequence[Floats]) -> Floats:
    """Return the (points, axes) combinations of one value from each axis. The last runs fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
