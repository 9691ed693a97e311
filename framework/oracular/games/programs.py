"""Games on fixed atoms that are linear programs.

A rule fills, for each node, some slots from 0 to 1: the chances of actions, or the stretches that
a scalar estimate passes. Most slots are in no doubt, and stay out of the program until they are.
"""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.games.constraints import Constraints, Equilibrium
from oracular.games.interior import Program
from oracular.games.tables import Actions, DenseTable

_FINEST = 1e-9
_MOST_TRIES = 8
_GROUPS_AT_ONCE = 768


class LinearTable(DenseTable):
    """An atom's loss is its `base`, plus its row of `extra` (atoms by slots) times the fill."""

    base: Floats
    extra: Floats
    exclusive: bool  # whether a node's slots may sum to one at most

    @abstractmethod
    def best_fill(self, weights: Floats) -> Floats:
        """The Bayes fill, nodes by slots."""

    @abstractmethod
    def in_doubt(self, weights: Floats, fill: Floats, before: Bools, tries: int) -> Bools:
        """The slots to hand to the program, after some tries with `before` in it."""

    @abstractmethod
    def actions_of(self, fill: Floats) -> Actions: ...

    def plainer(self, weights: Floats, fill: Floats) -> Floats:
        """Nearly the same fill, without the traces that an interior point leaves."""
        return fill

    def equilibrium(
        self, start: Floats, offsets: Floats, limits: Constraints, tolerance: float
    ) -> Equilibrium:
        """The minimax rule on these atoms, and from the duals, the prior."""
        weights, fill, tolerance = start, self.best_fill(start), max(tolerance, _FINEST)
        unit = float(abs(self._linear(fill) - offsets).max() or abs(self.extra).max() or 1)
        free = np.zeros(fill.shape, bool)
        for tries in range(_MOST_TRIES):
            free = self.in_doubt(weights, fill, free, tries)
            fill = np.where(free, 0, fill)
            base = (self._linear(fill) - offsets) / unit
            found = Program(self._effects(free, unit), base, limits).solved(start, tolerance / 10)
            fill[free] = found.shares[1:].T.ravel()
            weights = found.weights / found.weights.sum()
            multipliers = found.multipliers * unit / limits.spreads
            owed = offsets + limits.values @ multipliers
            value = weights @ (self._linear(self.best_fill(weights)) - owed)
            ceiling = value + tolerance * abs(value) + 1e-12 * unit
            if (self._linear(fill) - owed).max() <= ceiling:
                break
        if (self._linear(plainer := self.plainer(weights, fill)) - owed).max() <= ceiling:
            fill = plainer
        actions = self.actions_of(fill)
        return Equilibrium(weights, actions, self.risks(actions) - owed, multipliers)

    def _linear(self, fill: Floats) -> Floats:
        filled = self.mass @ (fill * self.node_scale[:, None])
        return np.asarray(
            (filled * self.extra).sum(axis=1) + self.base * (self.mass @ self.node_scale)
        )

    def _effects(self, free: Bools, unit: float) -> Iterator[Floats]:
        """Options by groups by atoms. A group is a node if its slots are exclusive, else a slot."""
        nodes, slots = np.nonzero(free[:, :1] if self.exclusive else free)
        for start in range(0, len(nodes), _GROUPS_AT_ONCE):
            node, slot = (each[start : start + _GROUPS_AT_ONCE] for each in (nodes, slots))
            extra = self.extra.T[:, None] if self.exclusive else self.extra.T[None, slot]
            yield self.mass.T[node] * (self.node_scale[node, None] / unit) * extra
