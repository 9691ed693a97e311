"""The sizes that these games take. A problem checks them without loading a solver."""

import math

SMALLEST_RATIO = 1e-12
"""Of the radius to the noise."""

MOST_AXES = 3000
"""With unequal noise."""

_LONGEST_SPAN = 500


def largest_ratio(dim: int) -> float:
    """With equal noise, the work grows with how far ‖X‖ can range, from √d to √(d + B²)."""
    return math.sqrt(_LONGEST_SPAN * (_LONGEST_SPAN + 2 * math.sqrt(dim)))
