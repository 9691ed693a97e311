"""The table of a Bregman loss on independent statistics, which never forms atoms by nodes."""

import functools

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.tables.divergences import Divergence
from oracular.games.tables.table import LEAST_WEIGHT, Actions, Gram, Table
from oracular.numerics.blocks import IN_CACHE, blocks
from oracular.numerics.outer_products import OuterProducts, outer

_STRIDE = 0.8  # between the nodes of the Hessian, in standard deviations
_NEGLIGIBLE = 1e-5


@attrs.frozen(eq=False)
class Mixture:
    """A mixture of many atoms, as one row of a table.

    Attributes:
        moments: Its probability of each node, and then that times the posterior mean of each
            component of the target, (1 + components, nodes).
        constant: The mean of the divergence's potential at the target.
    """

    moments: Floats
    constant: float


class FactoredTable(Table):
    """A row for each atom, and a last one for a mixture whose weight is fixed.

    Args:
        laws: The probabilities of the nodes under each atom, with a factor for each statistic.
        factors: A factor on each atom's loss, (atoms,).
        target: (atoms, components).
        mixture: The last row. It must give every node some probability.
        divergence: The loss, before `scale`.
        scale: A factor on it.
        nodes_an_atom: How many nodes the Hessian may use for each atom.
    """

    def __init__(
        self,
        laws: OuterProducts,
        factors: Floats,
        target: Floats,
        mixture: Mixture,
        *,
        divergence: Divergence,
        scale: float,
        nodes_an_atom: int = 20,
    ) -> None:
        self._laws, self._factors, self._target, self._mixture = laws, factors, target, mixture
        self._divergence, self._scale, self._density = divergence, scale, nodes_an_atom
        self._moments = np.vstack([factors, factors * target.T])
        # Atoms on a grid share most of the work of their risks, and none of that of a Hessian.
        in_full = len(factors) * mixture.moments.shape[1]
        self.suits_reweighting = len(factors) > 900 and laws.cost < in_full / 3
        self._constant = factors * divergence.potential(target).sum(axis=1)

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        if len(weights) == 1:
            return Actions(self._posterior_means(weights[0]))
        mean = tangent = np.zeros(1)
        for each in map(self._posterior_means, weights):
            mean = mean + each / len(weights)
            tangent = tangent + self._divergence.tangent(each) / len(weights)
        return Actions(mean, tangent - self._divergence.tangent(mean) if randomised else None)

    def risks(self, actions: Actions) -> Floats:
        tangent = np.empty(self._mixture.moments.shape)
        for block in blocks(len(actions.mean), len(tangent), IN_CACHE):
            tangent[:, block] = self._divergence.tangent(actions.mean[block]).T
        if actions.randomisation is not None:
            tangent += actions.randomisation.T
        at_atoms = self._constant - (self._moments * self._laws.times(tangent)).sum(axis=0)
        mixed = self._mixture.constant - np.vdot(self._mixture.moments, tangent)
        return np.asarray(self._scale * np.append(at_atoms, mixed))

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        """Approximate it on a subgrid of the nodes. That costs Newton's method only a few steps."""
        (nodes, masses, widths), gram = self._subgrid, self._gram
        weights, mean = np.maximum(weights, LEAST_WEIGHT), actions.mean[nodes]
        evidence = weights[:-1] @ masses + weights[-1] * self._mixture.moments[0, nodes]
        root = np.sqrt(self._divergence.curvature(mean) * (widths / evidence)[:, None])
        inner = gram(lambda rows, at: (self._target[rows, None] - mean[at]) * root[at])
        return self._scale * np.pad(inner, (0, 1))

    def _posterior_means(self, weights: Floats) -> Floats:
        weights = np.maximum(weights, LEAST_WEIGHT)
        moments = self._laws.combined(weights[:-1] * self._moments)
        for block in blocks(moments.shape[1], len(moments), IN_CACHE):
            moments[:, block] += weights[-1] * self._mixture.moments[:, block]
            moments[1:, block] /= moments[0, block]
        return moments[1:].T

    @functools.cached_property
    def _gram(self) -> Gram:
        masses = self._subgrid[1]
        return Gram(masses, 1e-7 * masses.max(axis=1))

    @functools.cached_property
    def _subgrid(self) -> tuple[Ints, Floats, Floats]:
        """Some nodes, their (atoms, nodes) masses, and how many nodes each stands for."""
        factors, index = self._laws.factors, self._laws.index
        kept, widths = zip(*map(_thinned, factors), strict=True)
        rows = [
            each[:, some][which] for each, some, which in zip(factors, kept, index, strict=True)
        ]
        heights = [each / each.max(axis=1, keepdims=True) for each in rows]
        reach = OuterProducts(heights, np.indices(index.shape)[1]).combined(self._moments[:1] > 0)
        # Too many are sampled systematically, and more densely where more atoms reach.
        chances = np.sqrt(reach[0]) * (reach[0] > _NEGLIGIBLE)
        chances = np.minimum(chances * (self._density * len(index[0]) + 2000) / chances.sum(), 1)
        chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
        places = np.unravel_index(chosen, list(map(len, kept)))
        lengths = [each.shape[1] for each in factors]
        nodes = np.ravel_multi_index([k[at] for k, at in zip(kept, places, strict=True)], lengths)
        masses = self._factors[:, None] * self._laws.columns(nodes)
        masses[masses < 1e-60] = 0  # their products would be subnormal, and slow
        return nodes, masses, outer([each[None] for each in widths])[0, chosen] / chances[chosen]


def _thinned(laws: Floats) -> tuple[Ints, Floats]:
    """Return the nodes and weights of a rule that sums products of (laws, nodes) probabilities.

    Laws that are rough along the list of nodes, as one with gaps or sharp ends is, keep them all.
    """
    envelope = laws.max(axis=0) + 1e-300
    # For a normal law this is the distance between nodes, in standard deviations.
    steps = np.sqrt(abs(np.diff(laws, 2, prepend=0, append=0)).max(axis=1) / laws.max(axis=1))
    cells = np.floor(np.cumsum(steps[laws.argmax(axis=0)]) / _STRIDE)
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    counts = np.diff(starts, append=len(cells))
    middles = starts + counts // 2
    return middles, np.minimum(np.add.reduceat(envelope, starts) / envelope[middles], 4 * counts)
