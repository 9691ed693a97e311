"""Coordinates that are logarithmic towards the bounds of a parameter set.

A target such as p / (p + q) varies as much within a millionth of a corner as it does elsewhere.
"""

from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain, Simplex
from oracular.games.oracles import Objective
from oracular.models.statement.constraints import ConstrainedSet

_ORDINARY = 1e-2  # the depth of an end near which nothing changes fast
_LEVELS = 12


@attrs.frozen(eq=False)
class LogScale:
    """A map from the unit cube onto a domain.

    Args:
        domain: The parameter set.
        depths: (2, dim) for the lower and the upper end of each axis, the share of its width
            down to which the scale is logarithmic.
    """

    domain: Domain
    depths: Floats

    @classmethod
    def deepest(cls, domain: Domain) -> Self:
        """Reaches to 1e-12 of the width from each end, and further at an end that is near zero."""
        sizes = abs(np.array([domain.low, domain.high])) / domain.width
        return cls(domain, np.where(sizes > 0, (sizes / 10).clip(1e-100, 1e-12), 1e-12))

    @classmethod
    def fitted(cls, domain: Domain, function: Objective) -> Self:
        """Reaches as near to each end as `function`, which gives a row for each point, is steep."""
        deepest, dim = cls.deepest(domain), domain.dim
        others = np.random.default_rng(0).uniform(-0.25, 1.25, (min(8 * dim - 7, 24), dim))
        others[:2] = np.arange(2)[: len(others), None]
        others = _inside_bounds(deepest, others.clip(0, 1))
        gaps = np.geomspace(1e-3, deepest.depths, _LEVELS)  # (levels, 2, dim)
        inward = np.array([domain.width, -domain.width]) * np.concatenate([0 * gaps[:1], gaps])
        places = np.array([domain.low, domain.high]) + inward
        points = np.where(np.eye(dim, dtype=bool)[:, None], places[..., None, None], others)
        inner = np.linspace(domain.low, domain.high, 8)  # for the range of the function
        values = function(_into(domain, np.vstack([inner, points.reshape(-1, dim)])))
        values = values / (np.ptp(values, axis=0) + 1e-9 * abs(values).max(axis=0) + 1e-300)
        values = values[len(inner) :].reshape(*points.shape[:-1], -1)
        changes = abs(values[1:] - values[0]).max(axis=(3, 4))
        is_steep = changes > np.maximum(20 * gaps, 1e-3)
        return cls(domain, np.where(is_steep, gaps, _ORDINARY).min(axis=0))

    @property
    def is_steep(self) -> bool:
        """Whether any end needs more than an ordinary search."""
        return bool((self.depths < _ORDINARY).any())

    def __call__(self, unit: Floats) -> Floats:
        """Rows of the domain, from rows of the unit cube."""
        return _into(self.domain, _inside_bounds(self, unit))

    def inverse(self, points: Floats) -> Floats:
        """Rows of the unit cube, from rows of the domain."""
        below, above = self.depths
        lower, upper = points - self.domain.low, self.domain.high - points
        lower, upper = lower.clip(0) * (1 + below), upper.clip(0) * (1 + above)
        odds = (lower + below * upper) / (upper + above * lower)
        return np.asarray(np.log(below / odds) / np.log(below * above)).clip(0, 1)


def _inside_bounds(scale: LogScale, unit: Floats) -> Floats:
    """Points of the bounding box whose logits are about linear in `unit`."""
    domain, (below, above) = scale.domain, scale.depths
    odds = below ** (1 - unit) / above**unit
    # Each half is measured from its own end, so that no digits are lost there.
    lower, upper = (odds - below) / (1 + below), (1 - odds * above) / (1 + above)
    inward = domain.width * np.minimum(lower, upper).clip(0) / (lower + upper)
    return np.asarray(np.where(lower < upper, domain.low + inward, domain.high - inward))


def _into(domain: Domain, points: Floats) -> Floats:
    """Projects, but rescales onto a simplex, whose projection would turn small cells to zero."""
    if isinstance(domain.whole if isinstance(domain, ConstrainedSet) else domain, Simplex):
        points = (points + 1e-300) / (points + 1e-300).sum(axis=1, keepdims=True)
    return domain.project(points)
