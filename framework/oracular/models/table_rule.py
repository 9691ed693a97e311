"""A rule as a table of values on nodes. Applying it needs none of the model's code."""

import warnings
from collections.abc import Callable
from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Bools, Floats, finite_numbers
from oracular.games.listings import Listing
from oracular.games.strategies import ArrayRule, Estimator, Rule
from oracular.models.axes import Axis, axes_from_arrays, axes_to_arrays, columns_of
from oracular.models.data_range import DataRange
from oracular.models.spaces import nodes_of, outer

TABLE = "table"
MULTIPLIERS = "multipliers"
CANNOT_GIVE = "the model cannot give {}, or only with a chance under about 1e-12"
_ROWS_AT_ONCE = 2**14


@attrs.frozen(eq=False)
class TableRule:
    """`values` is members by nodes by components. With several members, one is drawn each time."""

    axes: tuple[Axis, ...]
    values: Floats
    multipliers: Floats
    data_range: DataRange | None = None

    def to_rule(self) -> ArrayRule:
        shared = {MULTIPLIERS: self.multipliers} | axes_to_arrays(self.axes)
        shared |= self.data_range.to_arrays() if self.data_range else {}
        return ArrayRule(TABLE, shared, {"values": self.values}, randomised=len(self.values) > 1)

    @classmethod
    def of(cls, rule: Rule) -> Self:
        axes, data_range = axes_from_arrays(rule.shared), DataRange.from_arrays(rule.shared)
        return cls(axes, rule.members["values"], rule.shared[MULTIPLIERS], data_range)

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
        return on_observations(
            lambda rows: self.estimates(rows, rng), self.width, self.values.shape[2], self.excludes
        )

    def estimates(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """Rows of estimates for rows of finite data."""
        rows = self.data_range.wrapped(rows) if self.data_range else rows
        index, shares = np.zeros((len(rows), 1), np.intp), []
        for axis, columns in zip(self.axes, columns_of(self.axes, rows), strict=True):
            nodes, each = axis.read(columns)
            index = (index[:, :, None] * len(axis.nodes) + nodes[:, None]).reshape(len(rows), -1)
            shares.append(each)
        member = rng.integers(len(self.values), size=(len(rows), 1))
        return self._limited(np.einsum("rn,rnq->rq", outer(shares), self.values[member, index]))

    def excludes(self, rows: Floats) -> Bools:
        """Which rows of data are all but impossible at every parameter value."""
        return (self.data_range or DataRange(self.axes)).excludes(rows)

    def listing(self, headings: tuple[str, ...]) -> Listing:
        data = ("data",) if self.width == 1 else tuple(f"data {i + 1}" for i in range(self.width))
        rows = np.hstack([nodes_of(self.axes), self.values.mean(axis=0)])
        return Listing(data + headings, rows, self.width)

    def _limited(self, values: Floats) -> Floats:
        """A polynomial can overshoot, as no posterior mean does."""
        return values.clip(self.values.min(axis=(0, 1)), self.values.max(axis=(0, 1)))


def on_observations(
    estimate: Callable[[Floats], Floats],
    width: int,
    outputs: int,
    excludes: Callable[[Floats], Bools] | None = None,
) -> Estimator:
    """An estimator for data of any shape, from one for finite rows. A lone number needs no axis.

    It warns of rows of several numbers that `excludes` marks. It does not refuse them, because
    users tabulate an estimator over all outcomes.
    """

    def estimator(data: ArrayLike) -> Floats:
        values = finite_numbers(data, width)
        rows, found = values.reshape(-1, width), np.empty((values.size // width, outputs))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            found[start : start + _ROWS_AT_ONCE] = estimate(rows[start : start + _ROWS_AT_ONCE])
        if excludes and width > 1 and (excluded := excludes(rows)).any():
            shown = ", ".join(f"{x:g}" for x in rows[excluded.argmax()])
            warnings.warn(f"{CANNOT_GIVE.format(shown)}: do not trust that estimate", stacklevel=2)
        leading = values.shape[:-1] if width > 1 else values.shape
        return found.reshape(leading + ((outputs,) if outputs > 1 else ()))[()]

    return estimator
