"""The design of a sharp regression discontinuity, for the Taylor and Hölder classes.

On each side of the cutoff, x is the distance from it. The best weights are proportional to the
least favourable regression function g, times the precision of each row.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from oracular.arrays import Bools, Floats
from oracular_plugins.effects.designs import Optimum
from oracular_plugins.effects.least_squares import BoxProgram, orthonormal

_CELLS = 16  # on each side, before any are split
_GAP = 1e-5  # cells are split until the relative duality gap is below this
_MOST_SPLITS = 8
_UPPER = np.triu(np.ones((3, 3)))


class Side:
    """The rows on one side of the cutoff, pooled where they tie.

    Attributes:
        rows: Which rows they are, as a mask over all.
        x: The distinct distances from the cutoff, rising.
        precision: The sum of 1 / variance at each distance.
    """

    def __init__(self, rows: Bools, distances: Floats, variances: Floats) -> None:
        self.rows = rows
        self.x, self._groups = np.unique(distances[rows], return_inverse=True)
        self.precision = np.bincount(self._groups, 1 / variances[rows])
        self._shares = 1 / variances[rows] / self.precision[self._groups]
        # The variance at the cutoff of a line through the nearest 2, 3, ... distances.
        s0, s1, s2 = (np.cumsum(self.precision * (self.x - self.x[0]) ** k)[1:] for k in range(3))
        spread = np.maximum(s2 - s1**2 / s0, 1e-300)
        self._variances = 1 / s0 + (self.x[0] + s1 / s0) ** 2 / spread

    def bandwidth(self, penalty: float) -> float:
        """Return roughly where the variance of a local line equals its penalised squared bias."""
        wide = np.flatnonzero(self._variances <= penalty * (self.x[1:] ** 2 / 6) ** 2)
        return float(self.x[wide[0] + 1 if len(wide) else -1])

    def unbiased(self, g: Floats) -> Floats:
        """Return weights ∝ precision × g for the nearest distances, made exact for any line."""
        count = np.flatnonzero(g).max(initial=1) + 1
        x, precision = self.x[:count], self.precision[:count]
        weights = precision * g[:count]
        weights /= weights.sum() if weights.sum() > 0 else 1
        centred = x - np.average(x, weights=precision)
        weights += precision * (1 - weights.sum()) / precision.sum()
        return weights - precision * centred * (weights @ x) / (precision @ (centred * x))

    def variance(self, weights: Floats) -> float:
        """Return the variance of a sum with these weights on the nearest distances."""
        return float(np.sum(weights**2 / self.precision[: len(weights)]))

    def pooled(self, weights: Floats) -> Floats:
        """Return the sum of the rows' weights at each distance."""
        return np.bincount(self._groups, weights[self.rows]).astype(float)

    def spread(self, weights: Floats) -> Floats:
        """Return a weight for each row of this side, from those of the nearest distances."""
        return np.pad(weights, (0, len(self.x) - len(weights)))[self._groups] * self._shares


class DiscontinuityDesign:
    """The jump at 0 in the mean of y, which is smooth in the running variable on each side.

    Args:
        running: The running variable less the cutoff, (n,). Rows at 0 or above are treated. Each
            side needs two distinct values.
        variances: Those of the independent observations, (n,).
        smoothness: "holder" limits the second derivative everywhere. "taylor" limits only the
            distance from the tangent at the cutoff, to bound × x² / 2.
    """

    def __init__(self, running: Floats, variances: Floats, smoothness: str) -> None:
        self._is_taylor, self.root = smoothness == "taylor", np.sqrt(variances)
        self._sides = [Side(rows, abs(running), variances) for rows in (running < 0, running >= 0)]
        self.precision = 1e-7 if self._is_taylor else 1e-2

    def optimum(self, penalty: float) -> Optimum:
        solve = _taylor if self._is_taylor or penalty == 0 else _holder
        parts, nuisance, distance = solve(self._sides, penalty)
        weights, variance, bias = np.zeros(len(self.root)), 0.0, 0.0
        for sign, side, part in zip((-1, 1), self._sides, parts, strict=True):
            weights[side.rows] = sign * side.spread(part)
            variance += side.variance(part)
            bias += self._bias(side.x[: len(part)], part)
        return Optimum(weights, math.sqrt(variance), bias, nuisance, distance)

    def assess(self, weights: Floats) -> tuple[float, float]:
        bias = 0.0
        for sign, side in zip((-1, 1), self._sides, strict=True):
            part = sign * side.pooled(weights)
            slope = part @ side.x / (abs(part) @ side.x + side.x[1])
            is_exact = max(abs(part.sum() - 1), abs(slope)) < 1e-6
            bias += self._bias(side.x, part) if is_exact else math.inf
        return float(np.linalg.norm(weights * self.root)), bias

    def _bias(self, x: Floats, weights: Floats) -> float:
        return float(abs(weights) @ x**2 / 2) if self._is_taylor else _holder_bias(x, weights)[0]


def _holder_bias(x: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
    """Return the worst bias over |f''| ≤ 1, where ω changes sign, and the slope of ω there.

    The bias is ∫ f''(s) ω(s) ds, with ω(s) = Σ wᵢ (xᵢ − s)₊. As ω is linear between the rows, the
    integral of |ω| is a finite sum.
    """
    widths = np.diff(x, prepend=0)
    slopes = np.cumsum(weights[::-1])[::-1]
    left = np.cumsum((slopes * widths)[::-1])[::-1]
    right = np.append(left[1:], 0)
    heights, crosses = abs(left) + abs(right), np.flatnonzero(np.sign(left) * np.sign(right) < 0)
    after = abs(right[crosses]) / heights[crosses]
    heights[crosses] *= after**2 + (1 - after) ** 2
    return float(heights @ widths / 2), x[crosses] - after * widths[crosses], slopes[crosses]


def _taylor(sides: list[Side], penalty: float) -> tuple[list[Floats], float, float]:
    """Return the weights on each side, and the hardest line's `nuisance` and `distance`.

    Here g is a line that is shrunk towards 0 by τ x² / 2. The dual is piecewise quadratic in the
    share of the jump that lies below the cutoff, the two slopes and τ, so Newton's method ends.
    """
    cost = 1 / math.sqrt(penalty) if penalty else 0.0

    def shrunk(point: Floats) -> list[Floats]:
        """Return g on each side, as far as it can differ from 0."""
        found, tau = [], abs(point[3]) * bool(penalty)
        for side, value, slope in zip(sides, (point[0], 1 - point[0]), point[1:3], strict=True):
            reach = (
                (abs(slope) + math.sqrt(slope**2 + 2 * tau * abs(value))) / tau if tau else np.inf
            )
            line = value + slope * (x := side.x[: max(np.searchsorted(side.x, reach), 2)])
            found.append(np.sign(line) * np.maximum(abs(line) - tau * x**2 / 2, 0))
        return found

    def dual(point: Floats) -> float:
        pairs = zip(sides, shrunk(point), strict=True)
        return sum(float(side.precision[: len(g)] @ g**2) for side, g in pairs)

    widths = [side.bandwidth(penalty) for side in sides]
    point = np.array([0.5, -0.5 / widths[0], -0.5 / widths[1], 0.5 / max(widths) ** 2])
    for _ in range(200):
        system = np.zeros((9, 5))  # the rows of a least-squares problem for the step
        for at, (side, g) in enumerate(zip(sides, shrunk(point), strict=True)):
            x, roots = side.x[: len(g)], np.sqrt(side.precision[: len(g)]) * (g != 0)
            rows = roots * np.array([np.full(len(g), 1 - 2 * at), x, -np.sign(g) * x**2 / 2, -g])
            system[4 * at : 4 * at + min(len(g), 4), [0, 1 + at, 3, 4]] = np.linalg.qr(rows.T, "r")
        system[8, 3:] = cost, -cost * point[3]
        step = _solved(system[:, :4] * [1, 1, 1, bool(penalty)], system[:, 4])
        value = dual(point) + (cost * point[3]) ** 2
        promised = np.sum((system[:, :4] @ step) ** 2)
        trials = (point + step / 2**halvings for halvings in range(40))
        better = (each for each in trials if dual(each) + (cost * each[3]) ** 2 < value)
        is_last = promised < 1e-13 * value  # too small a gain to be seen beside rounding
        if (trial := next(trials if is_last else better, None)) is not None:
            point = np.append(trial[:3], abs(trial[3]))
        if is_last or trial is None:
            break
    weights = [side.unbiased(g) for side, g in zip(sides, shrunk(point), strict=True)]
    return weights, point[3] * bool(penalty), math.sqrt(dual(point))


def _solved(columns: Floats, target: Floats) -> Floats:
    """Return least-squares coefficients that do not depend on the columns' units."""
    scales = np.linalg.norm(columns, axis=0)
    scales[scales == 0] = 1
    return np.asarray(np.linalg.lstsq(columns / scales, target)[0] / scales)


def _holder(sides: list[Side], penalty: float) -> tuple[list[Floats], float, float]:
    """The same for the Hölder class, where g is a quadratic spline that comes to rest at 0.

    Knots are added where the worst f'' for the current weights changes sign, and the window is
    widened if g has not come to rest in it, until the weights are provably near the best.
    """
    ends = [min(3 * side.bandwidth(penalty), side.x[-1]) for side in sides]
    grids = [np.linspace(side.x[0], end, _CELLS + 1) for side, end in zip(sides, ends, strict=True)]
    splines = [_Spline(side, np.union1d(0, grid)) for side, grid in zip(sides, grids, strict=True)]
    for _ in range(_MOST_SPLITS):
        solved = _least_favourable(splines, penalty)
        nuisance = max(abs(each[2:]).max() for each in solved)
        fits = [each.fit(own, nuisance) for each, own in zip(splines, solved, strict=True)]
        variance, bias, squares = np.sum([(f.variance, f.bias, f.squares) for f in fits], axis=0)
        if (variance + penalty * bias**2) * (squares + nuisance**2 / penalty) < 1 + _GAP:
            break
        splines = [_Spline(side, fit.knots) for side, fit in zip(sides, fits, strict=True)]
    return [fit.weights for fit in fits], nuisance, math.sqrt(squares)


def _least_favourable(splines: list["_Spline"], penalty: float) -> list[Floats]:
    """Return the coefficients of the two splines, whose values at 0 add up to a jump of 1."""
    rows, split = linalg.block_diag(*(each.rows for each in splines)), splines[0].rows.shape[1]
    effect, lines = rows[:, split], rows[:, [0, 1, split + 1]]
    lines[:, 0] -= effect
    curved = np.delete(rows, [0, 1, split, split + 1], axis=1)
    u = -BoxProgram(effect, orthonormal(lines), curved)(penalty)[1]
    share, *slopes = _solved(lines, -effect - curved @ u)
    return [np.r_[share, slopes[0], u[: split - 2]], np.r_[1 - share, slopes[1], u[split - 2 :]]]


class _Fit(NamedTuple):
    """One side's weights for a spline g, what they add to the objective, and better knots."""

    weights: Floats
    variance: float
    bias: float
    squares: float  # at least Σ precision × g², over the whole side
    knots: Floats


class _Spline:
    """Quadratic splines on one side, as a value and slope at 0 and a second derivative by cell.

    Attributes:
        rows: Three rows for each cell, which have the same Gram matrix as the data's own rows.
    """

    def __init__(self, side: Side, knots: Floats) -> None:
        count, widths = np.searchsorted(side.x, knots[-1], "right"), np.diff(knots)
        self._counts = np.diff(np.append(np.searchsorted(side.x, knots[:-1]), count))
        self._offsets = side.x[:count] - np.repeat(knots[:-1], self._counts)
        self._side, self._knots = side, knots
        # Taylor coefficients of each basis function at each knot: (knots, 3, cells + 2).
        self._taylor = np.zeros((len(knots), 3, len(widths) + 2))
        passed = np.tri(len(knots), len(widths), -1) * widths
        self._taylor[:, 0, 0], self._taylor[:, 0, 1], self._taylor[:, 1, 1] = 1, knots, 1
        self._taylor[:, 0, 2:] = passed * (knots[:, None] - knots[:-1] - widths / 2)
        self._taylor[:, 1, 2:], self._taylor[:-1, 2, 2:] = passed, np.eye(len(widths)) / 2
        powers = np.sqrt(side.precision[:count, None]) * np.vander(self._offsets, 3, True)
        cells = zip(np.split(powers, np.cumsum(self._counts)[:-1]), self._taylor, strict=False)
        # LAPACK leaves R in the upper triangle. NumPy's wrapper would take most of the time here.
        self.rows = np.vstack(
            [(linalg.lapack.dgeqrf(c)[0][:3] * _UPPER[: len(c)]) @ at for c, at in cells if len(c)]
        )

    def fit(self, coefficients: Floats, limit: float) -> _Fit:
        """Assess the spline with these coefficients, whose second derivative is within `limit`."""
        side, local = self._side, self._taylor @ coefficients
        value, slope, half = np.repeat(local[:-1].T, self._counts, axis=1)
        g = value + self._offsets * (slope + self._offsets * half)
        # Past the window, g is continued by levelling it off as fast as the limit allows.
        height = abs(local[-1, 0]) + local[-1, 1] ** 2 / (2 * max(limit, 1e-300))
        outside = side.precision[len(g) :]
        near, far = (
            side.precision[: len(g)] @ g**2,
            outside.sum() * height**2 if len(outside) else 0,
        )
        weights = side.unbiased(g)
        bias, turns, slopes = _holder_bias(side.x[: len(weights)], weights)

        # The true g'' jumps between its limits. A cell in which ω changes sign holds such a jump,
        # and its mean g'' says where. A knot with the same limit on both sides does nothing.
        knots, levels = self._knots, coefficients[2:] / max(limit, 1e-300)
        cells, first = np.unique(np.searchsorted(knots, turns) - 1, return_index=True)
        halves = np.diff(knots)[cells] / 2
        jumps = knots[cells] + halves * (1 - np.sign(slopes[first]) * levels[cells])
        stakes = abs(slopes[first]) * halves**2  # about the bias that the cell hides
        matters = np.argsort(-stakes)[: min(np.sum(stakes > _GAP * bias / 4), _CELLS)]
        is_idle = abs(levels[1:] + levels[:-1]) > 2 - 1e-6
        better = [knots[np.r_[True, ~is_idle, True]], turns[first][matters], jumps[matters]]
        if far > _GAP / 4 * near:
            better.append(np.geomspace(knots[-1], max(1.5 * knots[-1], side.x[len(g)]), 5))
        knots = np.unique(np.clip(np.concatenate(better), 0, side.x[-1]))
        return _Fit(weights, side.variance(weights), bias, near + far, knots)
