"""How sure a model may be, once it has been trained without its worst errors.

The rows that are left look more predictable than new ones will be. So the kept rows choose the
boundary, and the doubted ones keep their say in how fast the odds change across it.
"""

import numpy as np
from scipy.special import softmax

from oracular.arrays import Floats, Ints

_LEAST = 0.02
_HALVINGS = 9


def fit_confidence(scores: Floats, labels: Ints, weights: Floats) -> float:
    """The factor, at most 1, by which log-odds make these labels likeliest."""
    leads = np.ascontiguousarray((scores - scores[np.arange(len(labels)), labels, None]).T)

    def is_too_sure(factor: float) -> bool:
        return bool((softmax(factor * leads, axis=0) * leads).sum(axis=0) @ weights > 0)

    if not is_too_sure(1.0):
        return 1.0
    low, high = _LEAST, 1.0
    for _ in range(_HALVINGS):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if is_too_sure(middle) else (middle, high)
    return float((low * high) ** 0.5)
