"""The quick model that the screen judges rows by: a ridge fit that predicts rows left out of it."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from oracular.arrays import Bools, Floats, Ints
from oracular.deadlines import check_time
from oracular.poisoning.thinning import some_of

STRENGTHS = np.array([1e-9, 1e-6, 1e-4, 1e-3, 0.01, 0.1])
_RARE = 0.2  # of an even share of the rows
_SLOPES = 2 ** np.arange(-2, 6.1, 0.5)


class LeaveOneOutRidge:
    """A weighted ridge regression with an intercept. A row of weight 0 is only predicted.

    Args:
        features: (rows, columns).
        targets: (rows, outputs).
        weights: (rows,).
        strengths: Penalties, as multiples of the features' total sum of squares. The one with the
            least leave-one-out error is used.
    """

    def __init__(
        self, features: Floats, targets: Floats, weights: Floats, strengths: Floats = STRENGTHS
    ) -> None:
        check_time()
        self.targets, self.weights, self.total = targets, weights, float(weights.sum())
        self.level = weights @ targets / self.total
        centred = features - weights @ features / self.total
        rooted = centred * np.sqrt(weights)[:, None]
        spectrum, axes = np.linalg.eigh(rooted.T @ rooted)
        self.spectrum, self.rotated = np.maximum(spectrum, 0), np.matmul(centred, axes, out=rooted)
        self.moments = self.rotated.T @ ((targets - self.level) * weights[:, None])
        penalties = strengths * (self.spectrum.sum() or 1.0)
        rows = some_of(len(targets), 1100)
        tried = self._leave_one_out(rows, penalties)
        best = int((((tried - targets[rows]) ** 2).sum(axis=2) @ weights[rows]).argmin())
        self.penalty = float(penalties[best])
        self.held_out: Floats = tried[best] if isinstance(rows, slice) else self.under(self.penalty)

    def under(self, penalty: float) -> Floats:
        """Return the (rows, outputs) leave-one-out predictions under another penalty."""
        return np.asarray(self._leave_one_out(slice(None), np.array([penalty]))[0])

    def without(self, rows: Ints) -> Floats:
        """Return the predictions for some rows from the fit to all the others."""
        block = np.c_[self.rotated[rows], np.ones(len(rows))]
        weighted = block.T * self.weights[rows]
        # What only these rows could determine is held at zero by a penalty that rounding spares.
        penalty = max(self.penalty, 1e-5 * self.total)
        scatter = np.diag(np.r_[self.spectrum + penalty, self.total]) - weighted @ block
        moments = np.r_[self.moments, 0 * self.moments[:1]]
        moments -= weighted @ (self.targets[rows] - self.level)
        return np.asarray(block @ np.linalg.solve(scatter, moments) + self.level)

    def _leave_one_out(self, rows: slice | Ints, penalties: Floats) -> Floats:
        block, targets = self.rotated[rows], self.targets[rows]
        inverses = 1 / (self.spectrum + penalties[:, None])
        slopes = (inverses[:, None, :] * self.moments.T).reshape(-1, len(self.spectrum))
        fitted = (slopes @ block.T).reshape(len(penalties), -1, len(block)).mT + self.level
        leverage = (inverses @ (block**2).T + 1 / self.total) * self.weights[rows]
        return np.asarray(targets + (fitted - targets) / np.maximum(1 - leverage, 1e-9)[..., None])


class RidgeClassifier:
    """A ridge fit to the kept rows' class indicators, with the classes weighed alike."""

    def __init__(
        self, features: Floats, labels: Ints, kept: Bools, strengths: Floats = STRENGTHS
    ) -> None:
        members = (labels[:, None] == np.arange(labels.max() + 1)).astype(float)
        self.labels, self.kept, self.counts = labels, kept, kept @ members + 0.5
        weights = (kept + 1e-9) / np.maximum(self.counts, 5)[labels]
        # Of two classes, the second's indicator says all.
        is_pair = len(self.counts) == 2
        self.ridge = LeaveOneOutRidge(
            features, members[:, 1:] if is_pair else members, weights, strengths
        )
        self._slopes = np.array([[-1.0, 1.0]]) if is_pair else np.eye(len(self.counts))
        self._offsets = np.array([-1.0, 0.0]) if is_pair else np.zeros(len(self.counts))
        if len(self.counts) > 2:
            self._discriminate((members.T * kept) @ self.ridge.held_out / self.counts[:, None])
        self.scores: Floats = self.ridge.held_out @ self._slopes - self._offsets

    def margins(self) -> Floats:
        """Return the held-out lead of each row's own class over the best of the others."""
        return margins(self.scores, self.labels)

    def probabilities(self, predictions: Floats | None = None) -> Floats:
        """Return (rows, classes) probabilities from the ridge's predictions, or held out."""
        scores = self.scores if predictions is None else predictions @ self._slopes - self._offsets
        by_class = scores.T.copy()
        odds = self.counts[:, None] * np.exp(self._sharpness * (by_class - by_class.max(axis=0)))
        return np.asarray((odds / odds.sum(axis=0)).T)

    @functools.cached_property
    def _sharpness(self) -> float:
        """The factor by which the scores make the likeliest log-odds."""
        rows = np.flatnonzero(self.kept)[some_of(int(self.kept.sum()), 512)]
        leads = self.scores[rows].T - self.scores[rows, self.labels[rows]]
        against = self.counts @ np.exp(np.minimum(_SLOPES[:, None, None] * leads, 12))
        return float(_SLOPES[np.log(against).sum(axis=1).argmin()])

    def _discriminate(self, means: Floats) -> None:
        """Regression hides a class that lies between two others. Discriminant analysis does not."""
        within = self.ridge.held_out - means[self.labels]
        scatter = (within.T * self.kept) @ within
        scatter += np.eye(len(means)) * (1e-3 * np.trace(scatter) / len(means) + 1e-9)
        slopes = np.linalg.solve(scatter, (means - means.mean(axis=0)).T)
        offsets = np.vecdot(means + means.mean(axis=0), slopes.T) / 2
        at_means = means @ slopes - offsets
        size = np.median(at_means.diagonal() - np.sort(at_means, axis=1)[:, -2])
        if size > 0:
            self._slopes, self._offsets = slopes / (2 * size), offsets / (2 * size)


def residuals_without(features: Floats, targets: Floats, kept: Bools) -> Floats:
    """Return each row's held-out residual under the ridge fit to the kept rows."""
    return (
        targets
        - LeaveOneOutRidge(features, targets[:, None], np.where(kept, 1, 1e-12)).held_out[:, 0]
    )


def unexpected(features: Floats, targets: NDArray[Any], kept: Bools) -> Bools:
    """Return the rows whose targets a fit to the kept rows does not expect.

    Whole-number `targets` are classes.
    """
    if targets.dtype.kind == "f":
        errors = residuals_without(features, targets, kept)
        return np.asarray(
            np.abs(errors) > max(2 * robust_sd(errors[kept]), targets[kept].std() / 2)
        )
    chances = RidgeClassifier(features, targets, kept).probabilities()
    own = chances[np.arange(len(targets)), targets]
    return np.asarray(own < 0.7 * np.median(own[kept]))


def margins(scores: Floats, labels: Ints) -> Floats:
    """Return the lead of each row's own class over the best of the others."""
    at = labels, np.arange(len(labels))
    others = scores.T.copy()
    own, others[at] = others[at], -np.inf
    return np.asarray(own - others.max(axis=0))


def in_rare_classes(labels: Ints) -> Bools:
    """Return the rows of classes too small to tell their hard cases from their wrong ones."""
    sizes = np.bincount(labels)
    return np.asarray(sizes[labels] < max(5, _RARE * len(labels) / len(sizes)))


def robust_sd(deviations: Floats, share: float = 0.7) -> float:
    """Return the standard deviation of a Gaussian with the same quantile of absolute values."""
    cut = int(share * len(deviations))
    return float(np.partition(np.abs(deviations), cut)[cut] / ndtri((1 + share) / 2))
