"""A table that is block sparse, since each node is likely under only a few of its atoms."""

from collections.abc import Sequence

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.tables.table import Actions, Table


@attrs.frozen(eq=False)
class _TileActions(Actions):
    parts: list[Actions] = attrs.field(kw_only=True)


class TiledTable(Table):
    """Disjoint groups of nodes, each with a table of only the atoms that give it any probability.

    Args:
        size: The number of atoms in all.
        tiles: For each group, the indices of its atoms and their table.
    """

    def __init__(self, size: int, tiles: Sequence[tuple[Ints, Table]]) -> None:
        self._size, self._tiles = size, tiles

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        parts = [table.actions(weights[:, atoms], randomised) for atoms, table in self._tiles]
        return _TileActions(np.concatenate([each.mean for each in parts]), parts=parts)

    def risks(self, actions: Actions) -> Floats:
        assert isinstance(actions, _TileActions)
        total = np.zeros(self._size)
        for (atoms, table), part in zip(self._tiles, actions.parts, strict=True):
            total[atoms] += table.risks(part)
        return total

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        assert isinstance(actions, _TileActions)
        total = np.zeros((self._size, self._size))
        for (atoms, table), part in zip(self._tiles, actions.parts, strict=True):
            total[np.ix_(atoms, atoms)] += table.curvature(weights[atoms], part)
        return total
