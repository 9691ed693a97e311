"""Minimising a function with kinks, such as the hinge, through ever closer smooth stand-ins."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from oracular.arrays import Floats
from oracular.subspace.objectives import Kinked

KinkedT = TypeVar("KinkedT", bound=Kinked)

_SHARE_OF_THE_GAP = 0.01  # a stand-in is solved only about as closely as it stands in


class Reached(NamedTuple):
    """Where a step on a stand-in has ended."""

    point: Floats
    size: Floats | float  # what accuracy is relative to: about the value, and above zero
    left: float  # the share of that which this stand-in may still yield


def through_stand_ins(
    exact: KinkedT, step: Callable[[KinkedT], Reached], tolerance: float
) -> Iterator[bool]:
    """Takes steps for ever, and says after each whether the duality gap is closed.

    `step` goes on from where it last ended. A function with no kinks is its own stand-in.
    """
    smooth = exact.smoothed()
    has_kinks = smooth is not exact
    gap = float(has_kinks)
    while True:
        point, size, left = step(smooth)
        if has_kinks and left <= max(tolerance, _SHARE_OF_THE_GAP * gap):
            smooth, gaps = smooth.tightened(point) or (smooth, 0.0)
            gap = float(np.max(gaps / size))
        yield max(left, gap) <= tolerance
