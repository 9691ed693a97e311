"""The risk of a rotation-equivariant rule for X ~ N(θ, I), as a function of b = ‖θ‖.

Such a rule moves X along its own direction, from the length r = ‖X‖ to a length g(r). Given r and
b, the mean of θ along X is b·A(br), where A is the mean cosine that `sphere_average` returns.
Throughout this package, r and b are in standard deviations.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.numerics.blocks import IN_CACHE, blocks
from oracular_plugins.gaussian.bessel import sphere_average

LengthFunction: TypeAlias = Callable[[Floats], Floats]
"""Maps (n,) lengths r of the data to (n,) values, such as the lengths g(r) of the estimates."""

REACH = 10.0
"""r lies within this of √(d + b²), except with a probability under 2·exp(−9²/2) = 5e-18."""

SQUARED_ERROR = (1.0, 0.0)
"""The `loss_weights` of plain squared error."""


def range_of_norms(dim: int, least: float, most: float) -> tuple[float, float]:
    """Return the interval in which r falls, for b from `least` to `most`."""
    return max(math.sqrt(dim + least**2) - REACH, 0), math.sqrt(dim + most**2) + REACH


def log_density(dim: int, b: Floats, r: Floats) -> tuple[Floats, Floats]:
    """Return the log density of r > 0 and the mean cosine between θ and X. b and r broadcast."""
    log_average, cosine = sphere_average(dim, b * r)
    constant = (1 - dim / 2) * math.log(2) - math.lgamma(dim / 2)
    return log_average - (r - b) ** 2 / 2 + ((dim - 1) * np.log(r) + constant), cosine


@attrs.frozen(eq=False)
class RadialRisk:
    """The risk function of a rule that is known at quadrature nodes. Call it with (n,) values of b.

    Attributes:
        dim: The number of coordinates.
        nodes: Increasing values of r, (nodes,).
        weights: Their quadrature weights, (nodes,).
        lengths: g(r) at each node, or its mean for a randomised rule, (nodes,).
        variance: The variance of g(r) at each node, or None if the rule is not randomised.
        loss_weights: The loss is the first weight times the squared error, plus the second times
            the squared error in one direction orthogonal to θ.
    """

    dim: int
    nodes: Floats
    weights: Floats
    lengths: Floats
    variance: Floats | None = None
    loss_weights: tuple[float, float] = SQUARED_ERROR

    def __call__(self, norms: Floats) -> Floats:
        # Each b needs only the window of nodes on which its density is not negligible.
        typical = np.sqrt(self.dim + norms**2)
        first, last = np.searchsorted(self.nodes, [typical - REACH, typical + REACH])
        width = int((last - first).max())
        first = np.minimum(first, len(self.nodes) - width)
        risks = np.empty(len(norms))
        for rows in blocks(len(norms), width, IN_CACHE):
            risks[rows] = self._in_windows(norms[rows, None], first[rows, None] + np.arange(width))
        return risks

    def _in_windows(self, b: Floats, window: Ints) -> Floats:
        logs, cosine = log_density(self.dim, b, self.nodes[window])
        mass = np.exp(logs) * self.weights[window]
        loss = (self.lengths[window] - b * cosine) ** 2 + b**2 * (1 - cosine**2)
        if self.variance is not None:
            loss += self.variance[window]
        if self.loss_weights != SQUARED_ERROR:
            z, (whole, orthogonal) = b * self.nodes[window], self.loss_weights
            across = np.divide(cosine, z, out=np.full_like(z, 1 / self.dim), where=z > 0)
            loss = whole * loss + orthogonal * self.lengths[window] ** 2 * across
        # Dividing by the total mass removes the rounding error that the whole row shares.
        return np.asarray((mass * loss).sum(axis=1) / mass.sum(axis=1))
