"""James and Stein's rule, and what all the rules that keep the sample's eigenvectors share."""

from abc import abstractmethod

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from oracular import InputError
from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.context import Context
from oracular.games.strategies import Estimator, StandaloneRule
from oracular_plugins.covariance.statement import Sampling

RISK_NAME = "expected Stein's loss"


@attrs.frozen(eq=False)
class CovarianceRule(StandaloneRule):
    """A rule that takes (samples, dim) data, or a stack of such, to (dim, dim) matrices."""

    sampling: Sampling

    @abstractmethod
    def matrices(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """Return (data sets, dim, dim) estimates, from rows as `Sampling.rows` gives them."""

    def estimator(self, rng: np.random.Generator) -> Estimator:
        def estimate(data: ArrayLike) -> Floats:
            found = self.matrices(self.sampling.rows(data), rng)
            return ((found + found.mT) / 2).reshape(np.shape(data)[:-2] + found.shape[1:])

        return estimate


@attrs.frozen(eq=False)
class JamesSteinRule(CovarianceRule):
    """Rescales the scatter matrix's Cholesky factor, and so depends on the order of the columns."""

    family = "covariance-james-stein"

    def matrices(self, rows: Floats, rng: np.random.Generator) -> Floats:
        root = cholesky_root(rows)
        return np.asarray(root.mT / self.sampling.divisors @ root)

    def worst_case(self, context: Context) -> Bound:
        """Return the risk, which is the same at every covariance matrix."""
        return constant_risk(self.sampling, self.sampling.divisors)


@attrs.frozen(eq=False)
class SpectralRule(CovarianceRule):
    """A rule that keeps the scatter matrix's eigenvectors, and changes its eigenvalues."""

    @abstractmethod
    def eigenvalues(self, scatter: Floats, rng: np.random.Generator) -> Floats:
        """Map the scatter matrix's (data sets, dim) eigenvalues, falling, to the estimate's."""

    def decomposition(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return the scatter matrices' eigenvalues, falling, and their eigenvectors as columns."""
        scatter, axes = np.linalg.eigh(rows.mT @ rows)
        scatter, axes = np.maximum(scatter[:, ::-1], 0), axes[:, :, ::-1]
        scatter[:, self.sampling.freedom :] = 0
        return scatter, axes

    def matrices(self, rows: Floats, rng: np.random.Generator) -> Floats:
        scatter, axes = self.decomposition(rows)
        return np.asarray(axes * self.eigenvalues(scatter, rng)[:, None] @ axes.mT)


@attrs.frozen(eq=False)
class FullRankRule(SpectralRule):
    """A spectral rule that needs even the least eigenvalue accurately, and refuses a zero."""

    def decomposition(self, rows: Floats) -> tuple[Floats, Floats]:
        """Take an SVD with the longest columns first, since their scales may differ vastly."""
        root = cholesky_root(rows)
        order = np.argsort(-np.linalg.norm(root, axis=1), axis=1)
        _, singular, axes = np.linalg.svd(np.take_along_axis(root, order[:, None], axis=2))
        return singular**2, np.take_along_axis(axes.mT, order.argsort(axis=1)[:, :, None], axis=1)


def cholesky_root(rows: Floats) -> Floats:
    """Return the upper triangles R with RᵀR = XᵀX, and refuse data whose columns are dependent."""
    root = np.asarray(np.linalg.qr(rows, mode="r"))
    lengths = np.linalg.norm(rows, axis=1)
    if (dependent := abs(root.diagonal(axis1=1, axis2=2)) <= 1e-7 * lengths).any():
        raise InputError(
            f"variable {np.argwhere(dependent)[0, 1] + 1} is constant, or a linear combination of "
            "those before it, so no positive definite matrix fits: leave it out"
        )
    return root


def constant_risk(sampling: Sampling, divisors: Floats) -> Bound:
    """Return the risk, at every matrix, of James–Stein or the empirical matrix, by its divisors."""
    logs = special.digamma((sampling.freedom - np.arange(sampling.dim)) / 2) + np.log(2)
    return Bound((np.log(divisors) - logs).sum(), Method.CLOSED_FORM, maximum=Maximum.BOUNDED)


def with_scale(levels: Floats) -> Floats:
    """Return the sizes of some data sets, as a rule with a free scale needs them: all positive."""
    if not np.all(levels > 0):
        raise InputError("the data have no spread, so they give no scale")
    return levels
