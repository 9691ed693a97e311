"""Where a function of several parameters has a kink or a jump, as max(p, q) has along p = q.

A risk can peak on such a ridge, which passes between the points of any grid.
"""

import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.domains import Domain, Simplex
from oracular.games.oracles import Objective

_LINES, _POINTS = 200, 129  # along each parameter, and on each line
_ZOOMS = 12
_MOST_FOUND = 1000


def kinks_of(function: Objective, domain: Domain) -> Floats:
    """Return (points, parameters) on both sides of each place where a line crosses a kink.

    Args:
        function: Maps (points, parameters) of the domain to a row of numbers for each.
        domain: The parameter set. The lines run along its axes, and many lie on its boundary.
    """
    rng, dim, lines = np.random.default_rng(0), domain.dim, 2 * _LINES
    bases = rng.uniform(-0.25, 1.25, (lines, dim)).clip(0, 1)
    if dim == 2:
        bases = np.tile(np.linspace(0, 1, _LINES).repeat(2)[:, None], 2)
    directions = np.eye(dim)[np.arange(lines) % dim]

    def points(which: Ints, places: Floats) -> Floats:
        unit = np.where(directions[which, None] > 0, places[..., None], bases[which, None])
        if isinstance(getattr(domain, "whole", domain), Simplex):
            unit = (unit + 1e-300) / (unit + 1e-300).sum(axis=-1, keepdims=True)
        return np.asarray(domain.low + domain.width * unit).clip(domain.low, domain.high)

    def bends(which: Ints, places: Floats) -> Floats:
        """Second differences along (lines, places), or zero beside a point outside the set."""
        at = points(which, places).reshape(-1, dim)
        inside = domain.allows(at)
        values = np.full((len(at), len(scale)), np.nan)
        values[inside] = function(at[inside]) / scale if inside.any() else 0
        differences = np.diff(values.reshape(*places.shape, -1), 2, axis=1)
        return np.asarray(np.nan_to_num(abs(differences).sum(axis=2)))

    sample = function(domain.sample(64, rng))
    scale = np.ptp(sample, axis=0) + 1e-6 * abs(sample).max(axis=0) + 1e-300
    even = np.linspace(0, 1, _POINTS)
    found = bends(np.arange(lines), np.tile(even, (lines, 1)))
    padded = np.pad(found, [(0, 0), (2, 2)], "reflect")
    # A kink shows in two neighbouring second differences, and a smooth bend in all.
    is_sharp = found > 1e-7 + 3 * np.minimum(padded[:, :-4], padded[:, 4:])
    is_sharp &= (found > padded[:, 1:-3]) & (found >= padded[:, 3:-1])
    which, index = np.nonzero(is_sharp)
    kept = rng.permutation(len(which))[:_MOST_FOUND]
    which, places, step = which[kept], even[index[kept] + 1], even[1]
    if not len(which):
        return np.zeros((0, dim))
    for _ in range(_ZOOMS):
        step /= 4
        around = (places[:, None] + step * np.arange(-5, 6)).clip(0, 1)
        places = around[np.arange(len(which)), 1 + bends(which, around).argmax(axis=1)]
    return domain.project(points(which, places[:, None] + [-step, step]).reshape(-1, dim))
