"""A rule as a table of values on a grid. Applying it needs none of the model's code."""

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.games.listings import Listing
from oracular.models.grids.axes import Grid, columns_of
from oracular.models.grids.spaces import nodes_of
from oracular.models.statement.rules import ModelRule
from oracular.numerics.outer_products import outer


@attrs.frozen(eq=False)
class DataRange:
    """The data that some parameter value can give, as a table that needs none of the model's code.

    Attributes:
        axes: A list of values, or cells, for each independent statistic.
        possible: A mask with a dimension for each axis, or None if any combination can occur.
        angles: The columns of the data that are angles, in radians.
    """

    axes: tuple[Grid, ...]
    possible: Bools | None = None
    angles: tuple[int, ...] = ()

    def wrapped(self, rows: Floats) -> Floats:
        """The (rows, numbers) data with every angle from −π to π."""
        if not self.angles:
            return rows
        turns = np.zeros_like(rows)
        turns[:, self.angles] = np.round(rows[:, self.angles] / (2 * np.pi))
        return rows - 2 * np.pi * turns

    def excludes(self, rows: Floats) -> Bools:
        """Which rows are all but impossible at every parameter value."""
        pairs = list(zip(self.axes, columns_of(self.axes, self.wrapped(rows)), strict=True))
        held = np.asarray(np.all([axis.holds(each) for axis, each in pairs], axis=0))
        if self.possible is not None:
            held[held] = self.possible[*(axis.read(each[held])[0][:, 0] for axis, each in pairs)]
        return ~held


@attrs.frozen(eq=False)
class TableRule(ModelRule):
    """An estimate at each node of a product of grids. Each grid says how to read between nodes.

    Attributes:
        axes: A grid for each independent statistic.
        values: (members, nodes, outputs). With several members, one is drawn for each observation.
        multipliers: The Lagrange multipliers of the model's limits on moments, (limits,).
        headings: A name for each output.
        data_range: The data that the model can give. It is None only in an oracle's reply.
    """

    family = "table"

    axes: tuple[Grid, ...]
    values: Floats
    multipliers: Floats
    headings: tuple[str, ...]
    data_range: DataRange | None = None

    @property
    def width(self) -> int:
        return sum(axis.nodes.shape[1] for axis in self.axes)

    def on(self, axes: tuple[Grid, ...]) -> Floats:
        """Return the (members, nodes, outputs) values at the nodes of other grids."""
        values = self.values.reshape(len(self.values), *(len(each.nodes) for each in self.axes), -1)
        for position, (old, new) in enumerate(zip(self.axes, axes, strict=True), start=1):
            if new is not old:
                index, shares = old.read(new.nodes)
                values = np.moveaxis(
                    (np.moveaxis(values, position, -1)[..., index] * shares).sum(-1), -1, position
                )
        return self._limited(values.reshape(len(values), -1, values.shape[-1]))

    def estimates(self, rows: Floats, rng: np.random.Generator) -> Floats:
        rows = self.data_range.wrapped(rows) if self.data_range else rows
        index, shares = np.zeros((len(rows), 1), np.intp), []
        for axis, columns in zip(self.axes, columns_of(self.axes, rows), strict=True):
            nodes, each = axis.read(columns)
            index = (index[:, :, None] * len(axis.nodes) + nodes[:, None]).reshape(len(rows), -1)
            shares.append(each)
        member = rng.integers(len(self.values), size=(len(rows), 1))
        return self._limited(np.einsum("rn,rnq->rq", outer(shares), self.values[member, index]))

    def excludes(self, rows: Floats) -> Bools:
        return (self.data_range or DataRange(self.axes)).excludes(rows)

    def listing(self) -> Listing:
        data = ("data",) if self.width == 1 else tuple(f"data {i + 1}" for i in range(self.width))
        rows = np.hstack([nodes_of(self.axes), self.values.mean(axis=0)])
        return Listing(data + self.headings, rows, self.width)

    def _limited(self, values: Floats) -> Floats:
        """Clip to the range of the table, since a polynomial can overshoot between its nodes."""
        return values.clip(self.values.min(axis=(0, 1)), self.values.max(axis=(0, 1)))
