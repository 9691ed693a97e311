"""Gauss–Legendre nodes on panels."""

import functools
import math

import numpy as np

from oracular.arrays import Floats

_legendre = functools.cache(np.polynomial.legendre.leggauss)


def panels(low: float, high: float, widest: float) -> Floats:
    """Return the edges of equal panels from `low` to `high`, none of them wider than `widest`."""
    return np.linspace(low, high, max(math.ceil((high - low) / widest), 1) + 1)


def gauss_legendre(breaks: Floats, order: int) -> tuple[Floats, Floats]:
    """Nodes in rising order and their weights, with `order` nodes between each pair of breaks."""
    nodes, weights = _legendre(order)
    half = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()
