"""Standard errors from residuals, robust to unequal variances and optionally to clusters."""

from typing import Any

import attrs
import numpy as np
from scipy import linalg, sparse

from oracular import InputError
from oracular.arrays import Bools, Floats, Ints
from oracular_plugins.effects.least_squares import orthonormal, spectrum, without

_FEWEST_NEAR = 10  # rows on each side of a cutoff, for a fit that gives residuals


@attrs.frozen(eq=False)
class Residuals:
    """What a fit leaves of y.

    Attributes:
        values: The residuals, (n,).
        basis: An orthonormal basis (n, rank) of a least-squares fit. It has no columns if the
            residuals are cross-validated, since those need no correction.
        clusters: Each row's cluster, from 0, or None if the rows are independent.
    """

    values: Floats
    basis: Floats
    clusters: Ints | None

    @property
    def variance(self) -> float:
        """The noise's variance, if all rows have the same."""
        return float(self.values @ self.values) / max(len(self.values) - self.basis.shape[1], 1)

    def standard_error(self, weights: Floats) -> tuple[float, float]:
        """Return the standard error of `weights @ y`, and Satterthwaite's degrees of freedom.

        For independent rows this is HC2.
        """
        shares, (rows, rank) = weights**2, self.basis.shape
        if self.clusters is None:
            left = 1 - np.einsum("ij,ij->i", self.basis, self.basis)
            own = np.where(left > 1e-8, self.values**2 / np.maximum(left, 1e-8), self.variance)
            variance = float(shares @ own)
        else:
            variance = self._clustered(weights, self.clusters)
            shares = np.bincount(self.clusters, shares).astype(float)
        # Few rows or clusters may carry the weight, and each fitted term correlates the residuals.
        carriers = max(shares.sum() ** 2 / (shares @ shares) - 1, 1)
        freedom = 1 / (1 / carriers + rank / (rows * max(rows - rank, 1)))
        return float(np.sqrt(variance)), max(float(freedom), 1.0)

    def _clustered(self, weights: Floats, clusters: Ints) -> float:
        """Return the clustered variance, scaled up for the noise that the fit absorbs.

        The scale removes the bias if each error is its cluster's effect plus its own. The variances
        of those two are estimated from the sums of squares of the residuals and of their totals.
        """
        rows, rank = self.basis.shape
        totals: Any = sparse.csr_array((np.ones(rows), (clusters, np.arange(rows))))
        fitted, weighted = totals @ self.basis, (totals * weights) @ self.basis

        def moments(w: Floats, own: Floats) -> Floats:
            """Return E Σ (a cluster's wᵀe)², for a unit variance of each of the two kinds."""
            sums, is_tall = totals @ w, len(own) > rank
            cross = (own.T @ own) * (fitted.T @ fitted) if is_tall else (own @ fitted.T) ** 2
            between = sums @ sums - 2 * sums @ (own * fitted).sum(axis=1) + cross.sum()
            return np.array([w @ w - np.sum(own**2), between])

        expected, of_totals = moments(weights, weighted), moments(np.ones(rows), fitted)
        if expected[0] <= 1e-8 * (weights @ weights) or len(np.unique(clusters)) == 1:
            raise InputError(
                "the noise cannot be estimated: the clusters are too few, or the fit has a "
                "term for each. Use smaller clusters, or fewer controls"
            )
        seen = [self.values @ self.values, np.sum((totals @ self.values) ** 2)]
        system = np.array([[rows - rank, of_totals[0]], of_totals])
        kinds = np.maximum(np.linalg.lstsq(system, seen, rcond=1e-9)[0], 1e-300)
        true = np.array([weights @ weights, np.sum((totals @ weights) ** 2)])
        scale = max(true @ kinds / (expected @ kinds), true[0] / expected[0])
        return float(scale * np.sum((totals @ (weights * self.values)) ** 2))


def of_regression(y: Floats, free: Floats, bounded: Floats, clusters: Ints | None) -> Residuals:
    """Return residuals from least squares or, if that leaves too few, from cross-validated ridge.

    Args:
        y: The outcome, (n,).
        free: The columns that are never penalised, the effect's among them.
        bounded: The other columns.
        clusters: As for `Residuals`. Cross-validation leaves out one cluster, or row, at a time.
    """
    basis = orthonormal(free)
    y, room = without(basis, y), len(y) - basis.shape[1]
    if room - bounded.shape[1] >= min(room / 4, 50) or not bounded.any():
        basis = orthonormal(np.hstack([basis, bounded])) if bounded.size else basis
        return Residuals(without(basis, y), basis, clusters)
    vectors, squares = spectrum(without(basis, bounded))
    groups = [] if clusters is None else [clusters == each for each in np.unique(clusters)]
    leverages, along, powers = (basis**2).sum(axis=1), y @ vectors, vectors**2

    def held_out(penalty: float) -> Floats:
        fitted = squares / (squares + penalty)
        errors, left = y - vectors @ (fitted * along), 1 - leverages - powers @ fitted
        if not groups:
            return np.asarray(np.where(left > 1e-8, errors / np.maximum(left, 1e-8), errors.std()))
        for rows in groups:
            hat = basis[rows] @ basis[rows].T + (vectors[rows] * fitted) @ vectors[rows].T
            errors[rows] = linalg.pinvh(np.eye(len(hat)) - hat, atol=1e-8) @ errors[rows]
        return errors

    trials = map(held_out, squares.sum() / len(y) * np.logspace(-3, 3, 13))
    return Residuals(min(trials, key=np.linalg.norm), basis[:, :0], clusters)


def near_cutoff(
    y: Floats, running: Floats, used: Bools, clusters: Ints | None
) -> tuple[Residuals, Bools]:
    """Return residuals from a quadratic on each side of 0, and a mask of the rows that they cover.

    Those are the `used` rows, which lie nearest the cutoff, and more if they are very few.
    """
    sides = [_nearest(running, side, (used & side).sum()) for side in (running < 0, running >= 0)]
    blocks, rows = [], sides[0] | sides[1]
    for side in sides:
        own = _polynomials(running[side], 2 if side.sum() >= _FEWEST_NEAR else 1)
        blocks.append(np.zeros((rows.sum(), own.shape[1])))
        blocks[-1][side[rows]] = own
    basis = np.hstack(blocks)
    return Residuals(
        without(basis, y[rows]), basis, None if clusters is None else clusters[rows]
    ), rows


def variances_by_side(y: Floats, running: Floats) -> Floats:
    """Return a rough variance for each row: that about a quartic near the cutoff, on its side."""
    found = []
    for side in (running < 0, running >= 0):
        rows = _nearest(running, side, max(side.sum() ** 0.8, 40))
        basis = _polynomials(running[rows], int(np.clip(rows.sum() // 8, 1, 4)))
        found.append(Residuals(without(basis, y[rows]), basis, None).variance)
    return np.where(running < 0, max(found[0], found[1] / 100), max(found[1], found[0] / 100))


def _nearest(running: Floats, side: Bools, count: float) -> Bools:
    """Return a mask of about `count` rows of one side, with all that tie with them."""
    distances = abs(running[side])
    last = min(max(int(count), _FEWEST_NEAR), len(distances)) - 1
    return np.asarray(side & (abs(running) <= np.partition(distances, last)[last]))


def _polynomials(x: Floats, degree: int) -> Floats:
    return orthonormal(np.vander((x - x.mean()) / (np.ptp(x) or 1), degree + 1))
