"""The least possible maximum of some linear functions, by Mehrotra's interior-point method.

The programs are dense, with few rows and many columns, so a step is one product of matrices and
one small factorisation. Among equally good answers it finds the most central. Where the rows sample
a smooth function, that keeps it low between the samples too, and a vertex of the polytope does not.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.deadlines import check_time
from oracular.numerics.simplices import Simplices

_MOST_STEPS = 60
_TO_BOUNDARY = 0.995

NEGLIGIBLE = 1e-13
"""Smaller effects are dropped: their products could be subnormal, which is very slow."""


class Point(NamedTuple):
    """The three primal variables, then in the same order their complementary dual variables."""

    shares: Floats  # options by groups; the first option has no effect
    slacks: Floats  # how far each row's value is below its maximum, or below zero
    multipliers: Floats  # of the limits on the weights; that of an equality may be negative
    costs: Floats  # how much worse each option is than its group's best
    weights: Floats  # one for each row
    room: Floats  # the slack of each limit


class Effects(Protocol):
    """A linear map from shares to rows, which its owner applies as its structure allows.

    Attributes:
        shape: That of the shares, (options, groups). The first option has no effect.
    """

    shape: tuple[int, int]

    def values(self, shares: Floats) -> Floats:
        """Return what (options, groups) shares add to each row, (rows,)."""

    def prices(self, weights: Floats) -> Floats:
        """Return the (options, groups) effects on the sum of the rows under (rows,) weights."""

    def curvature(self, ease: Floats) -> Floats:
        """Return Σ ease · (effect − mean)(effect − mean)ᵀ, (rows, rows), as a new array.

        `ease` is (options, groups), and each group's mean effect is weighted by it.
        """


class BlockEffects:
    """Effects that are held in full, but for the rows that a block does not reach.

    Args:
        blocks: The effects of a few groups at a time, each (options − 1, groups, rows).
        rows: The number of rows.
    """

    def __init__(self, blocks: Iterable[Floats], rows: int) -> None:
        self._blocks: list[tuple[slice, Ints, Floats]] = []
        self._rows, self.shape = rows, (1, 0)
        for effects in blocks:
            groups = slice(self.shape[1], self.shape[1] + effects.shape[1])
            self.shape = (len(effects) + 1, groups.stop)
            reached = abs(effects) > NEGLIGIBLE
            kept = np.flatnonzero(reached.any(axis=(0, 1)))
            self._blocks.append((groups, kept, (effects * reached).take(kept, axis=2)))

    def values(self, shares: Floats) -> Floats:
        total = np.zeros(self._rows)
        for groups, rows, effects in self._blocks:
            total[rows] += (shares[1:, None, groups] @ effects).sum(axis=(0, 1))
        return total

    def prices(self, weights: Floats) -> Floats:
        prices = np.zeros(self.shape)
        for groups, rows, effects in self._blocks:
            prices[1:, groups] = effects @ weights[rows]
        return prices

    def curvature(self, ease: Floats) -> Floats:
        # The options are added one at a time, so that nothing cancels.
        total, before = np.zeros((self._rows, self._rows)), ease.cumsum(axis=0)
        for groups, rows, effects in self._blocks:
            block, mean = np.zeros((len(rows),) * 2), np.zeros(1)
            for option, effect in enumerate(effects, start=1):
                share = (ease[option, groups] / before[option, groups])[:, None]
                offset = effect - mean if option > 1 else effect
                root = offset * np.sqrt(share * before[option - 1, groups, None])
                block += root.T @ root
                if option < len(effects):
                    mean = mean + share * offset
            total[np.ix_(rows, rows)] += block
        return total


class LinearProgram:
    """Choose shares to minimise the maximum of some rows, each `base` plus effects times shares.

    Each group divides one unit among its options, and one more option that has no effect.

    Args:
        effects: What the shares add to the rows.
        base: The rows' values when no option is taken, (rows,).
        feasible: Which rows enter a maximum. The others are constrained to be at most zero.
        limits: (rows, limits). The dual weights times each column must be at most zero.
        equal: (limits,). Which of those must be exactly zero.
    """

    def __init__(
        self,
        effects: Effects,
        base: Floats,
        feasible: Simplices,
        limits: Floats,
        equal: Bools,
    ) -> None:
        self._base, self._feasible, self._limits, self._equal = base, feasible, limits, equal
        self._effects = effects
        self._border = np.hstack([limits, feasible.membership])

    def solve(self, start: Floats, tolerance: float) -> Point:
        """Return the best point found from the dual weights `start`, to a relative tolerance."""
        point, tops = self._first(start)
        best, ones = (np.inf, point), np.ones(len(tops))
        for _ in range(_MOST_STEPS):
            check_time()
            values, top = self._values(point.shares, point.multipliers), tops.sum()
            excess = self._feasible.membership @ tops - values - point.slacks
            unmet = np.append(-point.room, ones) - point.weights @ self._border
            products = _products(point)
            gap = _total(products)
            miss = gap + abs(excess).max()
            miss += abs(unmet) @ np.append(1 + abs(point.multipliers), ones)
            best = min(best, (miss, point), key=lambda each: each[0])
            if miss <= tolerance * abs(top) + 1e-13 or miss > 1e6 * best[0]:
                break
            try:
                system = _System(self, point, excess, unmet)
            except np.linalg.LinAlgError:
                break
            guess, _ = system.step([-each for each in products])
            shrunk = _total(_products(_moved(point, guess, self._lengths(point, guess)))) / gap
            aim = max(shrunk**2 * gap, tolerance * abs(top) / 2, 1e-15)
            aim /= point.shares.size + len(point.slacks) + (~self._equal).sum()
            step, rise = system.step(
                [aim - now - later for now, later in zip(products, _products(guess), strict=True)]
            )
            lengths = self._lengths(point, step)
            point, tops = _moved(point, step, lengths), tops + lengths[0] * rise
        return best[1]

    def _first(self, start: Floats) -> tuple[Point, Floats]:
        (options, groups), rows = self._effects.shape, len(start)
        shares = np.full((options, groups), 1 / options)
        weights = self._feasible.normalised(0.8 * start + 0.2 / rows)
        multipliers = np.where(self._equal, 0.0, 0.1)
        values = self._values(shares, multipliers)
        costs = self._effects.prices(weights)
        costs -= costs.min(axis=0)
        gap = self._feasible.objective(values, weights) - float(weights @ values)
        gap = max(float(gap + (shares * costs).sum()), 1e-6)
        tops = self._feasible.maxima(values) + gap
        slacks = np.maximum(self._feasible.membership @ tops - values, gap)
        costs += gap / max(groups, rows)
        return Point(shares, slacks, multipliers, costs, weights, gap * multipliers), tops

    def _values(self, shares: Floats, multipliers: Floats) -> Floats:
        return self._base + self._effects.values(shares) - self._limits @ multipliers

    def _lengths(self, point: Point, step: Point) -> tuple[float, float]:
        """The longest steps, up to 1, that leave the first three and the last three positive."""
        falls = []
        for index, (values, changes) in enumerate(zip(point, step, strict=True)):
            signed = ~self._equal if index % 3 == 2 else slice(None)
            falls.append((-changes[signed] / values[signed]).max(initial=_TO_BOUNDARY))
        return _TO_BOUNDARY / max(falls[:3]), _TO_BOUNDARY / max(falls[3:])


class _System:
    """Newton's equations at one point, reduced to one unknown for each row and factorised."""

    def __init__(self, program: LinearProgram, point: Point, excess: Floats, unmet: Floats) -> None:
        from scipy import linalg  # imported late, since listing the problems must stay quick

        self._program, self._point, self._excess, self._unmet = program, point, excess, unmet
        self._ease = point.shares / point.costs
        matrix = program._effects.curvature(self._ease)
        matrix.flat[:: len(matrix) + 1] = (matrix.diagonal() + point.slacks / point.weights) * (
            1 + 1e-13
        )
        factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        self._solve = functools.partial(linalg.cho_solve, factor, check_finite=False)
        self._multipliers = np.where(program._equal, np.inf, point.multipliers)
        self._across = self._solve(program._border)
        self._corner = program._border.T @ self._across
        self._zeros = np.zeros(len(program._feasible.groups))
        self._corner += np.diag(np.append(point.room / self._multipliers, self._zeros))

    def step(self, wanted: list[Floats]) -> tuple[Point, Floats]:
        """Return the step that changes each pair's product by `wanted`, and the maxima's change."""
        program, point, ease = self._program, self._point, self._ease
        portions = ease / ease.sum(axis=0)

        def balanced(changes: Floats) -> Floats:
            return np.asarray(changes - portions * changes.sum(axis=0))

        drift = wanted[0] / point.costs
        free = self._solve(
            program._effects.values(balanced(drift)) + wanted[1] / point.weights - self._excess
        )
        owed = self._unmet - np.append(wanted[2] / self._multipliers, self._zeros)
        scaling = 1 / np.sqrt(self._corner.diagonal() + 1e-300)
        outer = scaling * (
            np.linalg.pinv(self._corner * scaling * scaling[:, None], 1e-14)
            @ (scaling * (free @ program._border - owed))
        )
        multipliers, rises = np.split(outer, [len(point.room)])
        weights = free - self._across @ outer
        costs = program._effects.prices(weights)
        costs += drift.sum(axis=0) / ease.sum(axis=0) - (portions * costs).sum(axis=0)
        step = Point(
            balanced(drift - ease * costs),
            (wanted[1] - point.slacks * weights) / point.weights,
            multipliers,
            costs,
            weights,
            (wanted[2] - point.room * multipliers) / self._multipliers,
        )
        return step, rises


def _products(point: Point) -> list[Floats]:
    return [first * second for first, second in zip(point[:3], point[3:], strict=True)]


def _total(products: list[Floats]) -> float:
    return float(sum(each.sum() for each in products))


def _moved(point: Point, step: Point, lengths: tuple[float, float]) -> Point:
    return Point(*(point[i] + lengths[i // 3] * step[i] for i in range(len(point))))
