"""Maximises a sum of the groups' risks over the ball, by dividing ‖θ‖² among them."""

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
from oracular.numerics.blocks import IN_CACHE, in_blocks
from oracular_plugins.gaussian.ellipsoid.groups import GroupRisk

_MOST_PEAKS = 24  # for each group


@attrs.frozen(eq=False)
class SumOfRisks:
    """A risk function that is a sum over groups of axes. Call it with (atoms, parameters).

    Attributes:
        terms: Each group's risk function, in units in which the radius is 1.
        places: The columns of an atom that each term takes.
        radius: The radius, in the user's units.
        constant: Added to the sum, in the user's units.
    """

    terms: Sequence[GroupRisk]
    places: Sequence[slice]
    radius: float
    constant: float

    def __call__(self, atoms: Floats) -> Floats:
        pairs = zip(self.terms, self.places, strict=True)
        total = sum(term(atoms[:, place] / self.radius) for term, place in pairs)
        return np.asarray(total * self.radius**2 + self.constant)


def highest_sum(values: Sequence[Floats]) -> float:
    """Return the largest sum of one entry from each (n,) array, with indices summing to under n."""
    return float((values[0] + _best_within(values[1:], len(values[0]))[::-1]).max())


@attrs.frozen
class BudgetSearch(MaxOracle):
    """Maximises a `SumOfRisks` by dynamic programming, as for a knapsack.

    Attributes:
        steps: The number of steps in the grid of each group's share of ‖θ‖².
        turns: The number of directions tried within a group that has two parameters.
    """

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
            for step, turn in _local_maxima(risks[lead] + rests[0][::-1, None]):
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
        """Return the points to try in a group of `width` parameters, (steps + 1, turns, width)."""
        shares = np.linspace(0, 1, self.turns)
        directions = np.ones((1, 1)) if width == 1 else np.column_stack([shares, 1 - shares])
        return np.sqrt(np.linspace(0, 1, self.steps + 1)[:, None, None] * directions)


def _local_maxima(values: Floats) -> Ints:
    maxima = np.argwhere(values == ndimage.maximum_filter(values, 3, mode="nearest"))
    return maxima[np.argsort(-values[tuple(maxima.T)], kind="stable")[:_MOST_PEAKS]]


def _best_within(values: Sequence[Floats], count: int) -> Floats:
    """Return, for each n, the largest sum whose indices add up to at most n."""
    if not values:
        return np.zeros(count)
    return functools.reduce(_convolved, values[1:], np.maximum.accumulate(values[0]))


def _convolved(first: Floats, second: Floats) -> Floats:
    """Return the max-plus convolution of two arrays, cut to their common length."""
    count = len(first)
    windows = sliding_window_view(np.append(np.full(count - 1, -np.inf), first), count)
    backwards = second[::-1].copy()
    return in_blocks(lambda rows: (rows + backwards).max(axis=1), windows, count, IN_CACHE)
