"""An arm of draws with known sufficient statistics, and the check that a density fits its form."""

from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.models.laws.adapters import Adapter
from oracular.models.reductions.summaries import Summary

NEGLIGIBLE = np.log(1e-17)  # the chance of a draw that is left out
UNDERFLOW = -600.0  # below this, the logarithm of a computed density may be inexact or −∞
CHECKED = 64  # values of the data at which each law must match its form

LawsOf: TypeAlias = Callable[[Adapter], list[Adapter] | None]


@attrs.frozen(eq=False)
class Arm:
    """Some columns of the data that are draws from one law.

    Attributes:
        summary: Their sufficient statistics.
        laws_of: Maps the law of one draw to those of the statistics, which are independent
            unless the form is "extremes". It gives None for a law that does not have that form.
    """

    summary: Summary
    laws_of: LawsOf


def agree(logs: Floats, fitted: Floats, sizes: Floats) -> bool:
    """Whether log densities match their fit, to the rounding of terms that have those `sizes`."""
    errors = abs(np.maximum(logs, UNDERFLOW) - np.maximum(fitted, UNDERFLOW))
    return bool((errors <= 2e-10 + 1e-12 * np.minimum(sizes, 1e7)).all())
