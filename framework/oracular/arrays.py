"""Names for the array types that appear in signatures, and the check of a user's numbers."""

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
