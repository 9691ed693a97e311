"""The principal axes of the rows, and what each row's neighbours make of it."""

import functools
from typing import Self

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.numerics.blocks import IN_MEMORY, blocks, in_blocks

_MOST_COLUMNS = 1200
_LEADING_AXES = 32
_REFERENCE_ROWS = 2000
_NEIGHBOURS = 12
_ROWS_IN_A_SUM = 4096


@attrs.frozen(eq=False)
class PrincipalAxes:
    """Centred rows in their principal axes, the widest first."""

    rows: NDArray[np.float32]
    axes: NDArray[np.float32]  # one in each column
    energies: Floats  # the sum of squares along each

    @classmethod
    def of(cls, inputs: NDArray[np.float32], rng: np.random.Generator) -> Self:
        """Find the principal axes of `inputs`, (rows, columns), and put the rows in them."""
        if inputs.shape[1] > _MOST_COLUMNS:
            inputs = _folded(inputs, rng)
        centre = inputs.mean(axis=0, dtype=float).astype(np.float32)
        scatter = np.zeros((len(centre), len(centre)))
        for part in blocks(len(inputs), limit=_ROWS_IN_A_SUM):
            block = inputs[part] - centre
            scatter += block.T @ block
        energies, ascending = np.linalg.eigh(scatter)
        axes = ascending[:, ::-1].astype(np.float32)
        rows = inputs @ axes
        rows -= centre @ axes
        return cls(rows, axes, np.maximum(energies[::-1], 0))

    @functools.cached_property
    def leading(self) -> NDArray[np.float32]:
        """Enough to tell classes apart, and too little to show a faint trigger."""
        return np.ascontiguousarray(self.rows[:, :_LEADING_AXES])


def _folded(inputs: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """Sums of adjacent columns. Random signs keep a fine pattern from cancelling itself."""
    width = inputs.shape[1]
    signs = rng.choice(np.array([-1, 1], np.float32), width)
    starts = np.arange(0, width, -(-width // _MOST_COLUMNS))
    return in_blocks(lambda block: np.add.reduceat(block * signs, starts, axis=1), inputs, width)


def neighbours_votes(
    points: NDArray[np.float32],
    labels: Ints,
    trusted: Bools,
    rng: np.random.Generator,
    asked: Ints | None = None,
) -> Floats:
    """Each class's share of the nearest other rows, within a sample of the `trusted` ones.

    In all of a large set, poisoned rows would be each other's neighbours. A sample is too thin.
    """
    classes = int(labels.max()) + 1
    chosen = rng.permutation(np.flatnonzero(trusted))[: max(_REFERENCE_ROWS, 40 * classes)]
    references, rank = points[chosen], min(_NEIGHBOURS, max(3, len(chosen) // (4 * classes)))
    asked = np.arange(len(points)) if asked is None else asked
    lengths, votes = np.vecdot(references, references), np.zeros((len(asked), classes))
    place = np.full(len(points), -1)
    place[chosen] = np.arange(len(chosen))
    for block in blocks(len(asked), len(chosen), limit=IN_MEMORY // 4):
        rows = asked[block]
        squares = points[rows] @ (-2 * references.T)
        squares += lengths
        among = np.flatnonzero(place[rows] >= 0)
        squares[among, place[rows[among]]] = np.inf
        for nearest in np.argpartition(squares, rank - 1, axis=1)[:, :rank].T:
            votes[block.start + np.arange(len(rows)), labels[chosen[nearest]]] += 1 / rank
    return votes
