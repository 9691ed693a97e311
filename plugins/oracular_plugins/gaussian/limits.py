"""The sizes that these games accept. A problem checks them without importing a solver."""

import math

SMALLEST_RATIO = 1e-12
"""The smallest ratio of the radius to the noise."""

MOST_AXES = 3000
"""The largest number of means with unequal noise, or of columns in a given design."""

_LONGEST_SPAN = 500


def largest_ratio(dim: int) -> float:
    """Return the largest ratio B of the radius to the noise, with equal noise in `dim` dimensions.

    The work grows with the range of ‖X‖, which runs from √d to √(d + B²).
    """
    return math.sqrt(_LONGEST_SPAN * (_LONGEST_SPAN + 2 * math.sqrt(dim)))
