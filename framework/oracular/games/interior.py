"""The least possible maximum of some linear risks, by Mehrotra's interior-point method.

The programs are dense, with few rows and many columns, so a step is one product of matrices and
one small factorisation. Among equally good answers it finds the most central. That keeps the risk
down between atoms too, where a vertex from the simplex method would send it up.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from oracular.arrays import Floats, Ints
from oracular.deadlines import check_time
from oracular.games.constraints import Constraints

_MOST_STEPS = 60
_TO_BOUNDARY = 0.995
_NEGLIGIBLE = 1e-13


class Point(NamedTuple):
    """Three positive variables, then in the same order the three that they are paired with."""

    shares: Floats  # options by groups; the first option has no effect
    slacks: Floats  # how far each atom's risk is below the maximum
    multipliers: Floats  # of the limits on the prior; that of an equality may be negative
    costs: Floats  # how much worse each option is than its group's best
    weights: Floats  # the prior
    room: Floats  # what the prior leaves of each limit


class Program:
    """An atom's risk is its `base`, plus the effects times the shares.

    Each group divides one unit among its options, and one more that has no effect. `blocks` has the
    effects of a few groups at a time, options by groups by atoms. Each may reach few of the atoms.
    """

    def __init__(self, blocks: Iterable[Floats], base: Floats, limits: Constraints) -> None:
        self._base, self._equal = base, limits.equal
        self._border = np.column_stack([limits.values / limits.spreads, np.ones(len(base))])
        self._stretches: list[tuple[slice, Ints, Floats]] = []
        self._shape = (1, 0)  # of the shares
        for effects in blocks:
            groups = slice(self._shape[1], self._shape[1] + effects.shape[1])
            self._shape = (len(effects) + 1, groups.stop)
            reached = abs(effects) > _NEGLIGIBLE
            atoms = np.flatnonzero(reached.any(axis=(0, 1)))
            # Products of tiny effects would be subnormal, which processors handle very slowly.
            self._stretches.append((groups, atoms, (effects * reached).take(atoms, axis=2)))

    def solved(self, start: Floats, tolerance: float) -> Point:
        """The tolerance is relative to the least maximum."""
        point, top = self._first(start)
        best = (np.inf, point)
        for _ in range(_MOST_STEPS):
            check_time()
            risks = (
                self._base + self._spent(point.shares) - self._border[:, :-1] @ point.multipliers
            )
            unmet = np.append(-point.room, 1) - point.weights @ self._border
            products = _products(point)
            gap = _total(products)
            miss = gap + abs(top - risks - point.slacks).max()
            miss += abs(unmet) @ np.append(1 + abs(point.multipliers), 1)
            best = min(best, (miss, point), key=lambda each: each[0])
            if miss <= tolerance * abs(top) + 1e-13 or miss > 1e6 * best[0]:
                break
            try:
                system = _System(self, point, top - risks - point.slacks, unmet)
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
            point, top = _moved(point, step, lengths), top + lengths[0] * rise
        return best[1]

    def _first(self, start: Floats) -> tuple[Point, float]:
        (options, groups), atoms = self._shape, len(start)
        shares = np.full(self._shape, 1 / options)
        weights = 0.8 * start + 0.2 / atoms
        multipliers = np.where(self._equal, 0.0, 0.1)
        risks = self._base + self._spent(shares) - self._border[:, :-1] @ multipliers
        costs = self._priced(weights)
        costs -= costs.min(axis=0)
        gap = max(float(risks.max() - weights @ risks + (shares * costs).sum()), 1e-6)
        top = float(risks.max() + gap)
        costs += gap / max(groups, atoms)
        return Point(shares, top - risks, multipliers, costs, weights, gap * multipliers), top

    def _spent(self, shares: Floats) -> Floats:
        total = np.zeros(len(self._base))
        for groups, atoms, effects in self._stretches:
            total[atoms] += (shares[1:, None, groups] @ effects).sum(axis=(0, 1))
        return total

    def _priced(self, weights: Floats) -> Floats:
        prices = np.zeros(self._shape)
        for groups, atoms, effects in self._stretches:
            prices[1:, groups] = effects @ weights[atoms]
        return prices

    def _curvature(self, ease: Floats) -> Floats:
        """Σ ease · (effect − mean)² over each group's options, summed without cancellation."""
        total, before = np.zeros((len(self._base),) * 2), ease.cumsum(axis=0)
        for groups, atoms, effects in self._stretches:
            block, mean = np.zeros((len(atoms),) * 2), np.zeros(1)
            for option, effect in enumerate(effects, start=1):
                share = (ease[option, groups] / before[option, groups])[:, None]
                offset = effect - mean if option > 1 else effect
                root = offset * np.sqrt(share * before[option - 1, groups, None])
                block += root.T @ root
                if option < len(effects):
                    mean = mean + share * offset
            total[np.ix_(atoms, atoms)] += block
        return total

    def _lengths(self, point: Point, step: Point) -> tuple[float, float]:
        """The longest steps, up to 1, that leave the first three and the last three positive."""
        falls = []
        for index, (values, changes) in enumerate(zip(point, step, strict=True)):
            signed = ~self._equal if index % 3 == 2 else slice(None)
            falls.append((-changes[signed] / values[signed]).max(initial=_TO_BOUNDARY))
        return _TO_BOUNDARY / max(falls[:3]), _TO_BOUNDARY / max(falls[3:])


class _System:
    """Newton's equations at one point, reduced to one unknown an atom and factorised."""

    def __init__(self, program: Program, point: Point, excess: Floats, unmet: Floats) -> None:
        self._program, self._point, self._excess, self._unmet = program, point, excess, unmet
        self._ease = point.shares / point.costs
        matrix = program._curvature(self._ease)
        matrix.flat[:: len(matrix) + 1] = (matrix.diagonal() + point.slacks / point.weights) * (
            1 + 1e-13
        )
        self._factor = scipy.linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        self._multipliers = np.where(program._equal, np.inf, point.multipliers)
        self._across = self._solve(program._border)
        self._corner = program._border.T @ self._across
        self._corner += np.diag(np.append(point.room / self._multipliers, 0))

    def step(self, wanted: list[Floats]) -> tuple[Point, float]:
        """The step that changes each pair's product by `wanted`, and the change in the maximum."""
        program, point, ease = self._program, self._point, self._ease
        portions = ease / ease.sum(axis=0)

        def balanced(changes: Floats) -> Floats:
            return np.asarray(changes - portions * changes.sum(axis=0))

        drift = wanted[0] / point.costs
        free = self._solve(
            program._spent(balanced(drift)) + wanted[1] / point.weights - self._excess
        )
        owed = self._unmet - np.append(wanted[2] / self._multipliers, 0)
        scaling = 1 / np.sqrt(self._corner.diagonal() + 1e-300)
        outer = scaling * (
            np.linalg.pinv(self._corner * scaling * scaling[:, None], 1e-14)
            @ (scaling * (free @ program._border - owed))
        )
        weights = free - self._across @ outer
        costs = program._priced(weights)
        costs += drift.sum(axis=0) / ease.sum(axis=0) - (portions * costs).sum(axis=0)
        step = Point(
            balanced(drift - ease * costs),
            (wanted[1] - point.slacks * weights) / point.weights,
            outer[:-1],
            costs,
            weights,
            (wanted[2] - point.room * outer[:-1]) / self._multipliers,
        )
        return step, float(outer[-1])

    def _solve(self, right: Floats) -> Floats:
        return np.asarray(scipy.linalg.cho_solve(self._factor, right, check_finite=False))


def _products(point: Point) -> list[Floats]:
    return [first * second for first, second in zip(point[:3], point[3:], strict=True)]


def _total(products: list[Floats]) -> float:
    return float(sum(each.sum() for each in products))


def _moved(point: Point, step: Point, lengths: tuple[float, float]) -> Point:
    return Point(*(point[i] + lengths[i // 3] * step[i] for i in range(len(point))))
