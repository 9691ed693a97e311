"""A rule as a table of values on nodes. Applying it needs none of the model's code."""

from collections.abc import Callable
from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Bools, Floats, finite_numbers
from oracular.games.listings import Listing
from oracular.games.models.axes import Axis, Cells, Gauss, Listed
from oracular.games.models.spaces import nodes_of, outer
from oracular.games.strategies import ArrayRule, Estimator, Rule

TABLE = "table"
MULTIPLIERS = "multipliers"
_ROWS_AT_ONCE = 2**14


@attrs.frozen(eq=False)
class TableRule:
    """`values` is members by nodes by components. With several members, one is drawn each time."""

    axes: tuple[Axis, ...]
    values: Floats
    multipliers: Floats

    def to_rule(self) -> ArrayRule:
        shared = {MULTIPLIERS: self.multipliers}
        for index, axis in enumerate(self.axes):
            # The order of a panel's polynomial; 1 for cells, and 0 for a list of values.
            order = axis.order if isinstance(axis, Gauss) else isinstance(axis, Cells)
            shared |= {f"points {index}": axis.points, f"axis {index}": np.append(order, axis.bulk)}
        return ArrayRule(TABLE, shared, {"values": self.values}, randomised=len(self.values) > 1)

    @classmethod
    def of(cls, rule: Rule) -> Self:
        axes: list[Axis] = []
        while (points := rule.shared.get(f"points {len(axes)}")) is not None:
            (order,), bulk = np.split(rule.shared[f"axis {len(axes)}"], [1])
            axes.append(
                Gauss(points, bulk, int(order))
                if order > 1
                else (Cells if order else Listed)(points, bulk)
            )
        return cls(tuple(axes), rule.members["values"], rule.shared[MULTIPLIERS])

    @property
    def width(self) -> int:
        return sum(axis.nodes.shape[1] for axis in self.axes)

    def on(self, axes: tuple[Axis, ...]) -> Floats:
        """The values at the nodes of other axes, one axis at a time."""
        values = self.values.reshape(len(self.values), *(len(each.nodes) for each in self.axes), -1)
        for position, (old, new) in enumerate(zip(self.axes, axes, strict=True), start=1):
            if new is not old:
                index, shares = old.read(new.nodes)
                values = np.moveaxis(
                    (np.moveaxis(values, position, -1)[..., index] * shares).sum(-1), -1, position
                )
        return self._limited(values.reshape(len(values), -1, values.shape[-1]))

    def estimator(self, rng: np.random.Generator) -> Estimator:
        def estimate(rows: Floats) -> Floats:
            index, shares = np.zeros((len(rows), 1), np.intp), []
            for axis, columns in zip(self.axes, _columns(self.axes, rows), strict=True):
                nodes, each = axis.read(columns)
                index = (index[:, :, None] * len(axis.nodes) + nodes[:, None]).reshape(
                    len(rows), -1
                )
                shares.append(each)
            member = rng.integers(len(self.values), size=(len(rows), 1))
            return self._limited(np.einsum("rn,rnq->rq", outer(shares), self.values[member, index]))

        return on_observations(estimate, self.width, self.values.shape[2])

    def listing(self, headings: tuple[str, ...]) -> Listing:
        data = ("data",) if self.width == 1 else tuple(f"data {i + 1}" for i in range(self.width))
        rows = np.hstack([nodes_of(self.axes), self.values.mean(axis=0)])
        return Listing(data + headings, rows, self.width)

    def _limited(self, values: Floats) -> Floats:
        """A polynomial can overshoot, as no posterior mean does."""
        return values.clip(self.values.min(axis=(0, 1)), self.values.max(axis=(0, 1)))


def impossible(axes: tuple[Axis, ...], data: Floats) -> Bools:
    """Which observations no parameter can be expected to give."""
    columns = _columns(axes, data.reshape(len(data), -1))
    return ~np.asarray(
        np.all([axis.holds(each) for axis, each in zip(axes, columns, strict=True)], 0)
    )


def _columns(axes: tuple[Axis, ...], rows: Floats) -> list[Floats]:
    return np.split(rows, np.cumsum([axis.nodes.shape[1] for axis in axes])[:-1], axis=1)


def on_observations(estimate: Callable[[Floats], Floats], width: int, outputs: int) -> Estimator:
    """An estimator for data of any shape, from one for finite rows. A lone number needs no axis."""

    def estimator(data: ArrayLike) -> Floats:
        values = finite_numbers(data, width)
        rows, found = values.reshape(-1, width), np.empty((values.size // width, outputs))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            found[start : start + _ROWS_AT_ONCE] = estimate(rows[start : start + _ROWS_AT_ONCE])
        leading = values.shape[:-1] if width > 1 else values.shape
        return found.reshape(leading + ((outputs,) if outputs > 1 else ()))[()]

    return estimator
