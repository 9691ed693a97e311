"""Maximises a sum of the groups' risks over the ball, by sharing out ‖θ‖² between them."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from oracular.arrays import Floats, Ints
from oracular.errors import InputError
from oracular.games.domains import Domain
from oracular.games.oracles import MaxOracle, Objective, Peaks
from oracular_plugins.gaussian.ellipsoid.groups import GroupRisk

_MOST_PEAKS = 24  # for each group
_ROWS_AT_ONCE = 64


@attrs.frozen(eq=False)
class SumOfRisks:
    """A risk function in the user's units, made of terms that take radius 1."""

    terms: Sequence[GroupRisk]
    places: Sequence[slice]  # of each term's part in an atom
    radius: float
    constant: float

    def __call__(self, atoms: Floats) -> Floats:
        pairs = zip(self.terms, self.places, strict=True)
        total = sum(term(atoms[:, place] / self.radius) for term, place in pairs)
        return np.asarray(total * self.radius**2 + self.constant)


def highest_sum(values: Sequence[Floats]) -> float:
    """The most that one entry from each array can add up to, with indices summing to under n."""
    return float((values[0] + _best_within(values[1:], len(values[0]))[::-1]).max())


@attrs.frozen
class BudgetSearch(MaxOracle):
    """Dynamic programming on a grid of `steps` in ‖θ‖², and `turns` directions in each group."""

    steps: int = 600
    turns: int = 9

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        if not isinstance(objective, SumOfRisks):
            raise InputError("the budget oracle needs a risk that is a sum over groups of axes")
        grids = [self._grid(place.stop - place.start) for place in objective.places]
        risks = [
            term(grid.reshape(-1, grid.shape[2])).reshape(grid.shape[:2])
            for term, grid in zip(objective.terms, grids, strict=True)
        ]
        tops = [each.max(axis=1) for each in risks]
        found = []
        for lead in range(len(grids)):
            # The peaks of one group's risk, when the others do their worst with what it leaves.
            others = [index for index in range(len(grids)) if index != lead]
            rests = [
                _best_within([tops[index] for index in others[skip:]], self.steps + 1)
                for skip in range(len(others) + 1)
            ]
            for step, turn in _summits(risks[lead] + rests[0][::-1, None]):
                parts, left = {lead: grids[lead][step, turn]}, self.steps - step
                for index, rest in zip(others, rests[1:], strict=True):
                    taken = int((tops[index][: left + 1] + rest[left::-1]).argmax())
                    parts[index], left = (
                        grids[index][taken, risks[index][taken].argmax()],
                        left - taken,
                    )
                found.append(np.concatenate([parts[index] for index in range(len(grids))]))
        points = domain.project(objective.radius * np.array(found))
        return Peaks.among(points, objective(points), domain, 1e-9)

    def _grid(self, width: int) -> Floats:
        """Steps by turns by the numbers in a part."""
        shares = np.linspace(0, 1, self.turns)
        directions = np.ones((1, 1)) if width == 1 else np.column_stack([shares, 1 - shares])
        return np.sqrt(np.linspace(0, 1, self.steps + 1)[:, None, None] * directions)


def _summits(values: Floats) -> Ints:
    summits = np.argwhere(values == ndimage.maximum_filter(values, 3, mode="nearest"))
    return summits[np.argsort(-values[tuple(summits.T)], kind="stable")[:_MOST_PEAKS]]


def _best_within(values: Sequence[Floats], count: int) -> Floats:
    """For each n, the highest sum whose indices add up to at most n."""
    if not values:
        return np.zeros(count)
    return functools.reduce(_convolved, values[1:], np.maximum.accumulate(values[0]))


def _convolved(first: Floats, second: Floats) -> Floats:
    """Convolution, with the maximum in place of the sum and the sum in place of the product."""
    count = len(first)
    windows = sliding_window_view(np.append(np.full(count - 1, -np.inf), first), count)
    backwards = second[::-1].copy()
    return np.concatenate(
        [
            (windows[start : start + _ROWS_AT_ONCE] + backwards).max(axis=1)
            for start in range(0, count, _ROWS_AT_ONCE)
        ]
    )
