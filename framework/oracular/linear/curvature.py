"""Solves linear systems in a linear model's Hessian, by whichever route is cheapest."""

from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np
from scipy.linalg import lapack

from oracular.arrays import Floats, Ints
from oracular.linear.losses import Local, loss_hessian
from oracular.linear.risk import EmpiricalRisk
from oracular.poisoning.thinning import some_of

Inverse: TypeAlias = Callable[[Floats], Floats]

_LARGEST_FACTOR = 2500  # unknowns
_STIFFEST_THROUGH_ROWS = 1e9  # curvature over the penalty
_MOST_ITERATIONS = 250
_FEWEST_ITERATIONS = 10
# Multiplications in a matrix-matrix product that take as long as one in a matrix-vector product.
_BLOCK_SPEEDUP = 8
_ITERATION_OVERHEAD = 50_000  # in those multiplications
_SAMPLED_ROWS = 500  # for the sizes of dense columns
_ROWS_AN_UNKNOWN = 3  # in the first sampled Hessian


@attrs.define
class _Approximation:
    """What is known of the Hessian: its diagonal, or its inverse on a sample of the rows."""

    squares: Floats | None = None  # the columns' mean squares
    inverse: Inverse | None = None
    sampled: int = 0

    def _next_sample(self, unknowns: int) -> int:
        return 2 * self.sampled or _ROWS_AN_UNKNOWN * unknowns

    def _refine(self, objective: EmpiricalRisk, local: Local, rows: int) -> None:
        self.inverse, self.sampled = _factorise(*_sample(objective, local, rows)), rows


@attrs.define
class HessianSolver(_Approximation):
    """Solves Newton's equations by conjugate gradients, or by factorising if that is cheaper.

    On tall data it first factorises the Hessians of samples of the rows, as preconditioners.
    """

    factorising: bool = False

    def solve(
        self, objective: EmpiricalRisk, local: Local, right: Floats, accuracy: float
    ) -> Floats:
        """Return H⁻¹ `right`, (columns + 1, outputs), to about the relative `accuracy`.

        H is the objective's Hessian at the point where the rows' derivatives are `local`.
        """
        whole, (objective, local) = objective, _curved_rows(objective, local)
        rows = len(objective.weights)
        budget = _cost_of_factorising(objective, rows)
        if budget is not None and (self.factorising or budget < _FEWEST_ITERATIONS):
            return _factorise(objective, local)(right)
        while True:
            sample = self._next_sample(right.size)
            is_tall = 2 * sample <= rows
            if self.squares is None and is_tall and not whole.design.is_sparse:
                self.squares = _mean_squares(whole)
            elif self.squares is None:
                squares = whole.design.column_squares(whole.weights[:, None])
                # Evening out columns that are nearly alike would scatter the penalty's eigenvalue.
                self.squares = np.maximum(squares, np.median(squares))
            price = _cost_of_factorising(objective, sample) if is_tall else budget
            limit = _MOST_ITERATIONS if price is None else max(price, _FEWEST_ITERATIONS)
            diagonal = _diagonal(objective, local, self.squares)
            answer, reached = _conjugate_gradients(
                objective, local, right, diagonal, self.inverse, accuracy, limit
            )
            if reached or price is None:
                return answer
            if not is_tall:
                self.factorising = True
                return _factorise(objective, local)(right)
            self._refine(objective, local, sample)


@attrs.define
class Preconditioner(_Approximation):
    """Guesses at Newton's direction for a first-order method, at a cost that it can repay.

    It begins with the Hessian's diagonal. While progress is slow, it factorises the Hessian of a
    sample of the rows, and doubles the sample each time.
    """

    norms: list[float] = attrs.field(factory=list)  # of the gradients since the last change

    def guesses(self, objective: EmpiricalRisk, local: Local, gradient: Floats) -> list[Floats]:
        """Return a list of one approximate H⁻¹ `gradient`, or of none if H is nearly scalar."""
        rows = min(len(objective.weights), self._next_sample(gradient.size))
        price = _cost_of_factorising(objective, rows)
        if price is not None and self._is_slow(price // 2):
            self._refine(objective, local, rows)
            self.norms = []
        if self.inverse is not None:
            guess = self.inverse(gradient)
        else:
            if self.squares is None:
                self.squares = _mean_squares(objective)
            diagonal = _diagonal(objective, local, self.squares)
            guess = gradient / diagonal
        self.norms.append(abs(float(np.vdot(gradient, guess))) ** 0.5)
        is_alike = self.inverse is None and diagonal.max() < 3 * diagonal.min()
        return [] if is_alike else [guess]

    def _is_slow(self, price: int) -> bool:
        """At the pace of the last steps, `price` more would not cut the gradient fiftyfold."""
        window = max(1, price // 3)
        if len(self.norms) <= max(window, price // 2) or not self.norms[-1 - window]:
            return False
        pace = min(self.norms[-1] / self.norms[-1 - window], 1.0) ** (1 / window)
        return bool(pace**price > 0.02)


def _mean_squares(objective: EmpiricalRisk) -> Floats:
    design, rows = objective.design, np.flatnonzero(objective.weights)
    if design.is_sparse:
        return design.column_squares(objective.weights[:, None])
    rows = rows[some_of(len(rows), _SAMPLED_ROWS)]
    squares = design.take(rows).column_squares(np.full((len(rows), 1), 1 / len(rows)))
    return np.where(squares > 0, squares, np.median(squares))


def _sample(objective: EmpiricalRisk, local: Local, count: int) -> tuple[EmpiricalRisk, Local]:
    """About `count` rows, evenly spaced by their curvature, and weighted to stand for all."""
    shares = objective.weights * local.curvatures.sum(axis=1)
    if np.count_nonzero(shares) <= count:
        return _curved_rows(objective, local)
    ends = np.cumsum(shares)
    marks = (np.arange(count) + 0.5) * ends[-1] / count
    rows, times = np.unique(np.searchsorted(ends, marks), return_counts=True)
    fewer, their_local = _only(objective, local, rows)
    weights = fewer.weights * times * (ends[-1] / count) / shares[rows]
    return attrs.evolve(fewer, weights=weights), their_local


def _curved_rows(objective: EmpiricalRisk, local: Local) -> tuple[EmpiricalRisk, Local]:
    """Under a hinge few rows have any curvature, and the Hessian needs no others."""
    curved = local.curvatures.any(axis=1) & (objective.weights > 0)
    if curved.mean() > 0.5:
        return objective, local
    curved[0] = True  # so that there is a matrix at all
    return _only(objective, local, np.flatnonzero(curved))


def _only(objective: EmpiricalRisk, local: Local, rows: Ints) -> tuple[EmpiricalRisk, Local]:
    fewer = attrs.evolve(
        objective,
        design=objective.design.take(rows),
        targets=objective.targets[rows],
        weights=objective.weights[rows],
    )
    return fewer, _some(local, rows)


def _some(local: Local, rows: slice | np.ndarray) -> Local:
    coupling = None if local.coupling is None else local.coupling[rows]
    return Local(local.values[rows], local.slopes[rows], local.curvatures[rows], coupling)


def _cost_of_factorising(objective: EmpiricalRisk, rows: int) -> int | None:
    """In iterations of conjugate gradients; None if the Hessian is too large to hold."""
    columns, outputs = objective.design.shape[1], objective.targets.shape[1]
    unknowns = (columns + 1) * outputs
    if unknowns > _LARGEST_FACTOR or unknowns**2 > max(objective.design.size / 2, 2**21):
        return None
    side, other = (rows, unknowns) if _is_wide(objective, rows) else (unknowns, rows)
    work = (other + side / 3) * side**2 / _BLOCK_SPEEDUP
    return int(work / (objective.design.size * (1 + outputs) + _ITERATION_OVERHEAD))


def _is_wide(objective: EmpiricalRisk, rows: int) -> bool:
    is_single = objective.targets.shape[1] == 1
    return is_single and objective.penalty > 0 and rows < objective.design.shape[1]


def _factorise(objective: EmpiricalRisk, local: Local) -> Inverse:
    """The inverse of the Hessian, as a function."""
    is_wide = _is_wide(objective, len(objective.weights))
    return (is_wide and _through_rows(objective, local)) or _through_columns(objective, local)


def _through_rows(objective: EmpiricalRisk, local: Local) -> Inverse | None:
    """By Woodbury's identity. None if it would lose its digits, or nothing holds the intercept."""
    penalty, roots = objective.penalty, np.sqrt(objective.weights * local.curvatures[:, 0])
    rows = objective.design.dense(slice(None)) * roots[:, None]
    kernel = rows @ rows.T
    if not (roots.any() and kernel.trace() < _STIFFEST_THROUGH_ROWS * penalty):
        return None
    kernel[np.diag_indices_from(kernel)] += penalty
    triangle = lapack.dpotrf(kernel.T)[0]
    by_intercept = penalty * lapack.dpotrs(triangle, roots)[0]

    def inverse(right: Floats) -> Floats:
        by_weights = lapack.dpotrs(triangle, rows @ right[:-1, 0])[0]
        intercept = (right[-1, 0] - roots @ by_weights) / (roots @ by_intercept)
        weights = (right[:-1, 0] - (by_weights + intercept * by_intercept) @ rows) / penalty
        return np.append(weights, intercept)[:, None]

    return inverse


def _through_columns(objective: EmpiricalRisk, local: Local) -> Inverse:
    zero = objective.zero()
    hessian = np.zeros((zero.size, zero.size))
    for rows in objective.design.blocks(min(zero.size, 512)):
        block = objective.design.dense(rows)
        columns = np.vstack([block.T, np.ones(len(block))])
        hessian += loss_hessian(columns, _some(local, rows), objective.weights[rows])
    diagonal = _penalised(hessian.diagonal().reshape(zero.shape), objective).ravel()
    scale = diagonal**-0.5
    hessian *= np.outer(scale, scale)
    # Just enough damping for columns that repeat one another.
    np.fill_diagonal(hessian, 1 + 1e-11)
    triangle, failed = lapack.dpotrf(hessian.T)
    factor = np.linalg.pinv(hessian, hermitian=True) if failed else triangle

    def inverse(right: Floats) -> Floats:
        scaled = scale * right.ravel()
        solved = factor @ scaled if failed else lapack.dpotrs(factor, scaled)[0]
        return np.reshape(scale * solved, right.shape)

    return inverse


def _diagonal(objective: EmpiricalRisk, local: Local, squares: Floats) -> Floats:
    """The Hessian's diagonal, were every row's curvature the mean."""
    curvatures = objective.weights @ local.curvatures
    return _penalised(np.vstack([squares * curvatures, curvatures]), objective)


def _penalised(diagonal: Floats, objective: EmpiricalRisk) -> Floats:
    """The whole Hessian's diagonal, from the losses' part of it, with no zero left."""
    diagonal = diagonal.copy()
    diagonal[:-1] += objective.penalty
    return np.where(diagonal > 1e-200, diagonal, 1.0)


def _conjugate_gradients(
    objective: EmpiricalRisk,
    local: Local,
    right: Floats,
    diagonal: Floats,
    inverse: Inverse | None,
    accuracy: float,
    limit: int,
) -> tuple[Floats, bool]:
    flat = objective.weights @ local.curvatures == 0
    precondition = inverse or (lambda residual: residual / diagonal)
    answer, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    size = first = np.vdot(residual, direction)
    for _ in range(limit):
        if size <= accuracy**2 * first:
            return answer, True
        bent = objective.pull_back(local.bend(objective.scores(direction)), direction)
        bent[-1, flat] = direction[-1, flat]
        curvature = np.vdot(direction, bent)
        if curvature <= 1e-14 * np.vdot(direction, diagonal * direction):
            return (answer if answer.any() else direction), True
        answer += size / curvature * direction
        residual -= size / curvature * bent
        scaled = precondition(residual)
        size, before = np.vdot(residual, scaled), size
        direction = scaled + size / before * direction
    return answer, False
