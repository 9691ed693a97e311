"""The general form, y ~ N(aθ + Zγ + Bu, Σ) with ‖u‖ₚ ≤ bound, and its best linear estimators."""

import functools
import math
from typing import Protocol

import attrs
import numpy as np
from scipy import linalg

from oracular import InputError, OracularError
from oracular.arrays import Floats
from oracular_plugins.effects.least_squares import BoxProgram, Lasso, Ridge, orthonormal, without

_SOLVERS: dict[float, type[BoxProgram | Lasso | Ridge]] = {1: Lasso, 2: Ridge, math.inf: BoxProgram}
_DUAL_NORMS = {1: math.inf, 2: 2, math.inf: 1}


@attrs.frozen(eq=False)
class Optimum:
    """The weights of least variance + λ bias², and the line of parameters that is hardest for them.

    Attributes:
        weights: The estimate is `weights @ y`. The shape is (n,).
        sd: The estimate's standard deviation.
        bias: Its worst bias for a bound of 1, computed from `weights`.
        nuisance: The norm of u at the point of the line where the effect is 1.
        distance: At least the Mahalanobis length of the mean of y at that point.
    """

    weights: Floats
    sd: float
    bias: float
    nuisance: float
    distance: float


class EffectDesign(Protocol):
    """All of a problem but its bound and its observations.

    Attributes:
        precision: The relative error in λ that is worth removing, given the solver's own error.
        root: The Cholesky factor of Σ, or the (n,) standard deviations of independent rows.
    """

    precision: float
    root: Floats

    def optimum(self, penalty: float) -> Optimum:
        """Return the weights that minimise variance + `penalty` × (bias for a bound of 1)²."""

    def assess(self, weights: Floats) -> tuple[float, float]:
        """Return any weights' standard deviation, and worst bias for a bound of 1 (maybe inf)."""


class MatrixDesign:
    """A design given by its matrices.

    Args:
        effect: a, (n,).
        covariance: Σ, (n, n), or the variances of independent observations, (n,).
        free: Z, (n, z).
        bounded: B, (n, k).
        norm: p, which is 1, 2 or infinity.
    """

    precision = 1e-7

    def __init__(
        self, effect: Floats, covariance: Floats, free: Floats, bounded: Floats, norm: float
    ) -> None:
        self.root, self._norm = square_root(covariance), norm
        self._effect, self._bounded = self._whitened(effect), self._whitened(bounded)
        self._free = orthonormal(self._whitened(free))
        self._identified = without(self._free, self._effect)
        if np.linalg.norm(self._identified) <= 1e-9 * np.linalg.norm(self._effect):
            raise InputError(
                "the effect cannot be identified: its column is a combination of the free ones"
            )
        # A bounded column that the free ones explain biases nothing, and would be fitted to noise.
        left = np.linalg.norm(without(self._free, self._bounded), axis=0)
        lengths = np.linalg.norm(self._bounded, axis=0)
        matters = left > 1e-11 * lengths
        self._bounded, self._lengths = self._bounded[:, matters], lengths[matters]

    @functools.cached_property
    def _solver(self) -> BoxProgram | Lasso | Ridge:
        return _SOLVERS[self._norm](self._identified, self._free, self._bounded)

    def optimum(self, penalty: float) -> Optimum:
        residual, u = self._identified, np.zeros(len(self._lengths))
        if penalty > 0 and len(u):
            residual, u = self._solver(penalty)
        residual = without(self._free, residual)
        if not residual @ self._identified > 0:
            raise OracularError("no weights were found: the bound is too large beside the noise")
        weights = self._whitened(residual / (residual @ self._identified), transposed=True)
        distance = np.linalg.norm(without(self._free, self._effect - self._bounded @ u))
        nuisance = np.linalg.norm(np.append(u, 0), self._norm)
        return Optimum(weights, *self.assess(weights), float(nuisance), float(distance))

    def assess(self, weights: Floats) -> tuple[float, float]:
        white = weights * self.root if self.root.ndim == 1 else weights @ self.root
        sd = float(np.linalg.norm(white))
        leaks = np.append((white @ self._free) / sd, white @ self._effect - 1)
        each = abs(white @ self._bounded)
        each = each[each > 1e-14 * sd * self._lengths]  # the rest are zero, but for rounding
        bias = np.linalg.norm(np.append(each, 0), _DUAL_NORMS[self._norm])
        return sd, float(bias) if abs(leaks).max() < 1e-6 else math.inf

    def _whitened(self, values: Floats, transposed: bool = False) -> Floats:
        if self.root.ndim == 1:
            return (values.T / self.root).T
        root = self.root.T if transposed else self.root
        return linalg.solve_triangular(root, values, lower=not transposed)


def square_root(covariance: Floats) -> Floats:
    """Return the Cholesky factor of a covariance, or the square roots of (n,) variances."""
    variances = covariance if covariance.ndim == 1 else np.diag(covariance)
    if variances.min() <= 0:
        raise InputError(f"the covariance must have positive variances, not {variances.min():g}")
    sds = np.sqrt(variances)
    if covariance.ndim == 1 or np.count_nonzero(covariance) == len(sds):
        return sds
    correlations = covariance / sds / sds[:, None]
    if abs(correlations - correlations.T).max() > 1e-4:  # more than rounding in a file explains
        raise InputError("the covariance is not symmetric, so it is not a covariance matrix")
    correlations = (correlations + correlations.T) / 2
    if (least := np.linalg.eigvalsh(correlations)[0]) < -1e-6:
        raise InputError(
            "the covariance is not positive semidefinite, so it is not a covariance matrix: "
            f"its correlations have the eigenvalue {least:.3g}"
        )
    if least < 1e-12:
        raise InputError(
            "the covariance is singular, not positive definite, so it claims that some contrast "
            "has no noise. One that is estimated from fewer clusters than coefficients does that: "
            "use fewer coefficients"
        )
    return np.asarray(sds[:, None] * np.linalg.cholesky(correlations))
