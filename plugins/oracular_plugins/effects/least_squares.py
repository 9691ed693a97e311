"""Minimises ‖a − Bu‖² + ‖u‖ₚ² / λ over u, for p = 1, 2 or ∞.

This is the dual of minimising variance + λ bias² over linear estimators: the best weights are
proportional to the residual a − Bu. Each solver is built from `effect` a (n,), `free` (n, z) and
`bounded` B (n, k). The columns of `free` are orthonormal, and they are fitted with no penalty.
Called with λ > 0, a solver returns a positive multiple of the residual (n,), and u (k,).
"""

import clarabel
import numpy as np
from scipy import linalg, sparse

from oracular import InputError
from oracular.arrays import Floats
from oracular.deadlines import check_time


def orthonormal(columns: Floats) -> Floats:
    """Return an orthonormal basis (n, rank) of the span of `columns`, whatever their units."""
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns[:, lengths > 0] / lengths[lengths > 0]
    if 0 < columns.shape[1] < len(columns):  # far from collinear, Cholesky's factor is quickest
        factor, failed = linalg.lapack.dpotrf(gram := columns.T @ columns)
        if not failed and linalg.lapack.dpocon(factor, abs(gram).sum(axis=0).max())[0] > 1e-8:
            return linalg.solve_triangular(factor, columns.T, trans="T").T
    return spectrum(columns)[0]


def without(basis: Floats, values: Floats) -> Floats:
    """Return `values`, a vector or columns, less their projection on an orthonormal basis."""
    values = values - basis @ (basis.T @ values)  # a second pass removes what rounding left
    return values - basis @ (basis.T @ values)


def spectrum(columns: Floats) -> tuple[Floats, Floats]:
    """Return the left singular vectors (n, rank), and the squares of their singular values."""
    if not columns.any():
        return columns[:, :0], np.zeros(0)
    tall = columns.T if columns.shape[1] >= len(columns) else columns
    # The Gram matrix is several times quicker, but it cannot tell small values from zeros.
    squares, vectors = np.linalg.eigh(tall.T @ tall)
    kept = squares > 1e-8 * squares[-1]
    if np.sum((tall @ vectors[:, ~kept]) ** 2) > 1e-22 * squares[-1]:
        vectors, values, _ = np.linalg.svd(columns, full_matrices=False)
        kept = values > 1e-12 * values[0]
        return vectors[:, kept], values[kept] ** 2
    vectors, squares = vectors[:, kept], squares[kept]
    return columns @ (vectors / np.sqrt(squares)) if tall is columns else vectors, squares


class Ridge:
    """The solver for p = 2, in closed form."""

    def __init__(self, effect: Floats, free: Floats, bounded: Floats) -> None:
        self._bounded, effect = without(free, bounded), without(free, effect)
        self._vectors, self._squares = spectrum(self._bounded)
        self._along, self._rest = self._vectors.T @ effect, without(self._vectors, effect)

    def __call__(self, penalty: float) -> tuple[Floats, Floats]:
        shrunk = self._vectors @ (self._along / (1 + penalty * self._squares))
        return self._rest + shrunk, penalty * (shrunk @ self._bounded)


class Lasso:
    """The solver for p = 1: an active-set method that starts from its nearest earlier solution.

    With the signs of u fixed, the problem is linear least squares. Many columns enter or leave at
    each step, so that thousands of dense columns need only tens of factorisations.
    """

    def __init__(self, effect: Floats, free: Floats, bounded: Floats) -> None:
        self._effect, self._bounded = without(free, effect), without(free, bounded)
        self._gram = self._bounded.T @ self._bounded
        self._rank = len(effect) - free.shape[1]
        self._solved = {1e-300: np.zeros(bounded.shape[1])}

    def __call__(self, penalty: float) -> tuple[Floats, Floats]:
        nearest = min(self._solved, key=lambda each: abs(np.log(each) - np.log(penalty)))
        u, least = self._solved[nearest], np.inf
        signs = np.sign(u)
        while True:
            u = self._with_signs(u, signs, penalty)
            residual = self._effect - self._bounded @ u
            value = residual @ residual + abs(u).sum() ** 2 / penalty
            slopes = residual @ self._bounded
            gains = np.where(u == 0, abs(slopes) - abs(u).sum() / penalty * (1 + 1e-9), 0)
            if gains.max() <= 0 or value >= least:
                self._solved[penalty] = u
                return residual, u
            used = np.count_nonzero(u)
            entering = np.argsort(-gains)[: max(8, min(used, (self._rank - used) // 3))]
            entering = entering[gains[entering] > 0]
            signs, least = np.sign(u), value
            signs[entering] = np.sign(slopes[entering])

    def _with_signs(self, u: Floats, signs: Floats, penalty: float) -> Floats:
        """Descend from u to a least-squares solution, dropping columns that would change sign."""
        active = np.flatnonzero(signs)
        sizes, signs = abs(u[active]), signs[active]
        hessian = self._gram[active].take(active, axis=1)
        hessian *= signs
        hessian *= signs[:, None]
        hessian += 1 / penalty
        hessian[np.diag_indices(len(active))] *= 1 + 1e-12  # columns may be collinear
        residual = self._effect - self._bounded @ u
        slopes = signs * (residual @ self._bounded)[active] - sizes.sum() / penalty
        while len(active):
            check_time()
            factor = linalg.cho_factor(hessian.T, lower=True, check_finite=False)
            step = linalg.cho_solve(factor, slopes, check_finite=False)
            if not (crossing := sizes + step < 0).any():
                sizes = sizes + step
                break
            first = (sizes[crossing] / -step[crossing]).min() * (1 + 1e-12)
            lengths = np.append(first, np.maximum(first, 0.5 ** np.arange(8)))
            moves = np.maximum(lengths[:, None] * step, -sizes)
            changes = moves @ hessian
            best = np.argmax(2 * moves @ slopes - (moves * changes).sum(axis=1))
            sizes, slopes = sizes + moves[best], slopes - changes[best]
            kept = (sizes > 0) | ~crossing
            active, signs, sizes, slopes = active[kept], signs[kept], sizes[kept], slopes[kept]
            hessian = hessian[kept].compress(kept, axis=1)
        u = np.zeros(len(u))
        u[active] = signs * sizes
        return u


class BoxProgram:
    """The solver for p = ∞: a quadratic program for Clarabel, which keeps a sparse B sparse.

    The program is stated for the weights w, which is the more accurate form when λ is large. It
    minimises ‖w‖² + λ b², where Bᵀw = v⁺ − v⁻ and b = Σ(v⁺ + v⁻). Its multipliers give u.
    """

    def __init__(self, effect: Floats, free: Floats, bounded: Floats) -> None:
        effect, self._rotation = without(free, effect), None
        self._unit = float(np.linalg.norm(effect))
        effect = effect / self._unit
        self._scale = abs(effect @ bounded).sum() + 1e-3 * np.linalg.norm(without(free, bounded))
        if len(effect) > 1.2 * (1 + free.shape[1] + bounded.shape[1]):
            self._rotation, both = np.linalg.qr(without(free, np.column_stack([effect, bounded])))
            effect, free, bounded = both[:, 0], both[:, :0], both[:, 1:]
        self._sizes = len(effect), 1 + free.shape[1], bounded.shape[1]
        # The rows are the exact constraints, Bᵀw − v⁺ + v⁻ = 0, Σv − b = 0, and −v ≤ 0.
        rows, exact, count = self._sizes
        dense = sparse.coo_array(np.vstack([effect, free.T, bounded.T / self._scale]))
        if dense.nnz > 5_000_000:
            raise InputError("the norm inf takes up to 5,000,000 nonzero numbers in a design")
        v, total = np.arange(2 * count), exact + count
        entries = (
            np.r_[dense.data, np.tile([-1, 1], count), np.ones(2 * count), -np.ones(2 * count + 1)],
            (
                np.r_[dense.row, exact + v // 2, np.full(2 * count + 1, total), total + 1 + v],
                np.r_[dense.col, rows + v, rows + v, rows + 2 * count, rows + v],
            ),
        )
        self._matrix = sparse.csc_array(entries)

    def __call__(self, penalty: float) -> tuple[Floats, Floats]:
        check_time()
        rows, exact, columns = self._sizes
        # Past this cost Clarabel loses the variance beside the bias, which is then all but least.
        cost = min(penalty * self._scale**2, 1e12)
        costs = np.r_[np.ones(rows), np.zeros(2 * columns), cost] / max(cost, 1) ** 0.25
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = 1e-15, 1e-10, 1e-10
        settings.tol_infeas_abs = settings.tol_infeas_rel = 0  # it is always feasible
        cones = [clarabel.ZeroConeT(exact + columns + 1), clarabel.NonnegativeConeT(2 * columns)]
        hessian, limits = sparse.diags_array(costs, format="csc"), np.eye(1, self._matrix.shape[0])
        program = hessian, np.zeros(len(costs)), self._matrix, limits[0], cones, settings
        for regularisation in (1e-13, 1e-10, 1e-8):  # the least is the most accurate, if it works
            settings.static_regularization_constant = regularisation
            found = clarabel.DefaultSolver(*program).solve()
            if str(found.status) in ("Solved", "AlmostSolved"):
                break
        weights, multipliers = np.array(found.x[:rows]), np.array(found.z)
        u = multipliers[exact : exact + columns] * self._unit / (-multipliers[0] * self._scale)
        return weights if self._rotation is None else self._rotation @ weights, u
