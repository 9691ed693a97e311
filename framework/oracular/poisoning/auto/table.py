"""The training rows in the user's own columns, and the flexible model that is fitted to them."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.datasets.data import Dataset
from oracular.datasets.encoding import Source
from oracular.poisoning.auto.ridge import (
    LeaveOneOutRidge,
    RidgeClassifier,
    residuals_without,
    robust_sd,
)
from oracular.poisoning.thinning import some_of

_MOST_NUMBERS, _MOST_INDICATORS = 200, 150  # columns that are looked at one by one
_MOST_CELLS = 2**25
_BASIS_SIZE = 64
_KNOTS = 16


@attrs.frozen(eq=False)
class TrainingTable:
    """Dense rows in their canonical order. Trusted rows, if there are any, come last.

    Attributes:
        values: (rows, columns), in the user's units, with an indicator for each common category.
        targets: (rows,) class numbers or real values.
        sources: What each column stands for.
        classes: The labels, or none for a regression.
        count: The number of training rows.
    """

    values: Floats
    targets: NDArray[Any]
    sources: Sequence[Source]
    classes: Sequence[Any]
    count: int

    @classmethod
    def of(cls, data: Dataset, order: Ints, trusted: Dataset | None = None) -> Self | None:
        """Return None for images, and for data with too many columns of numbers to be a table."""
        indicators = data.encoding.indicators()
        numbers = np.ones(data.encoding.width, bool) if indicators is None else ~indicators
        if data.encoding.shape or numbers.sum() > _MOST_NUMBERS:
            return None
        sizes = np.ravel((data.features != 0).sum(axis=0))
        room = min(_MOST_INDICATORS, _MOST_CELLS // len(order))
        common = np.argsort(np.where(numbers, 0, -sizes), kind="stable")[:room]
        columns = np.union1d(np.flatnonzero(numbers), common[sizes[common] > 0])
        if not 0 < len(order) * len(columns) <= 2 * _MOST_CELLS:
            return None
        parts = [(data.features[order], data.targets[order])]
        if trusted is not None:
            known = np.flatnonzero((trusted.targets >= 0) | (not data.classes))
            parts.append((trusted.features[known], trusted.targets[known]))
        blocks: list[Any] = [matrix[:, columns] for matrix, _ in parts]
        dense = [each if isinstance(each, np.ndarray) else each.toarray() for each in blocks]
        values, sources = np.asfortranarray(np.vstack(dense), float), data.encoding.sources()
        targets = np.concatenate([targets for _, targets in parts])
        return cls(values, targets, [sources[at] for at in columns], data.classes, len(order))

    def padded(self, rows: Bools) -> Bools:
        """Return a mask of the training rows, extended with False for the trusted ones."""
        return np.pad(rows, (0, len(self.targets) - self.count))

    @functools.cached_property
    def sorted_sample(self) -> Floats:
        """(columns, up to 4,096): each column's values in rising order."""
        return np.sort(self.values[: self.count][some_of(self.count, 4096)].T, axis=1)

    @functools.cached_property
    def is_graded(self) -> Bools:
        """The columns that take more than two values."""
        return np.asarray(np.count_nonzero(np.diff(self.sorted_sample), axis=1) > 1)

    @functools.cached_property
    def fields(self) -> Ints:
        """A number for each column, which the indicators of one category share."""
        return np.unique([source.column for source in self.sources], return_inverse=True)[1]

    @functools.cached_property
    def ranks(self) -> Floats:
        """The columns with a range of about 1 each: numbers by their quantiles, flags as 0 or 1."""
        sample = self.sorted_sample
        ranks: Floats = (self.values != sample[:, 0]).astype(float)
        places = np.linspace(0, sample.shape[1] - 1, _KNOTS + 1).astype(int)
        for column in np.flatnonzero(self.is_graded):
            ordered = sample[column]
            knots = ordered[places]
            middles = ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")
            ranks[:, column] = np.interp(self.values[:, column], knots, middles / len(ordered) - 1)
        return ranks

    @functools.cached_property
    def numbers(self) -> Floats:
        """The graded columns, scaled so that their 1st and 99th percentiles are 0 and 2."""
        ordered = self.sorted_sample[self.is_graded]
        low, high = ordered[:, [ordered.shape[1] // 100, -1 - ordered.shape[1] // 100]].T
        span = np.where(high > low, high - low, np.ptp(ordered, axis=1))
        return np.asarray(np.clip(2 * (self.values[:, self.is_graded] - low) / span, -4, 6))

    @functools.cached_property
    def basis(self) -> Floats:
        """The ranks, and as far as there is room, each number itself and curves in it."""
        ranks = self.ranks[:, self.is_graded]
        room = min(_BASIS_SIZE, self.count // 5, _MOST_CELLS // 2 // self.count)
        terms = [self.numbers, np.arcsinh(20 * self.numbers) / 2, ranks**2]
        return np.hstack([self.ranks, *terms[: max(room // max(ranks.shape[1], 1) - 1, 0)]])

    def classifier(self, kept: Bools) -> RidgeClassifier:
        """Return the flexible model of the labels, fitted to these training rows."""
        return RidgeClassifier(self.basis, self.targets, self.padded(kept))

    def regression(self, kept: Bools) -> "RobustFit":
        """Return the flexible model of the targets, or of their logarithms if that fits better."""
        kept, targets = self.padded(kept), self.targets
        positive, candidates = targets > 0, []
        if has_ratios(targets[kept]):
            logs = np.log(np.where(positive, targets, targets[kept & positive].min()))
            candidates.append(_robust_fit(self.basis, logs, kept & positive, is_log=True))
            kept &= ~positive | (np.abs(candidates[0].errors) < 5 * candidates[0].sd)
        candidates.append(_robust_fit(self.basis, targets, kept, is_log=False))
        if len(candidates) == 1 or np.median(targets[kept & positive]) < 2 * candidates[1].sd:
            return candidates[0]
        return min(
            candidates,
            key=lambda each: robust_sd(
                log_ratios(targets, each.predictions, kept)[kept & positive]
            ),
        )


@attrs.frozen(eq=False)
class RobustFit:
    """A robust fit to the targets, or to their logarithms."""

    ridge: LeaveOneOutRidge
    is_log: bool
    errors: Floats  # held-out residuals on that scale
    sd: float  # their robust standard deviation

    @property
    def predictions(self) -> Floats:
        """The held-out predictions, in the target's own units."""
        fitted = self.ridge.held_out[:, 0]
        return np.exp(np.minimum(fitted, 700)) if self.is_log else fitted


def has_ratios(targets: Floats) -> bool:
    """Whether the targets are sizes: hardly any is negative, and enough are above zero."""
    return bool(np.mean(targets >= 0) > 0.98 and np.sum(targets > 0) >= 20)


def log_ratios(targets: Floats, predictions: Floats, kept: Bools) -> Floats:
    """Return log(target / prediction), or 0 where the target is not positive.

    If some predictions are not positive, all are raised to the size of the kept rows' usual error.
    """
    if predictions.min() <= 0:
        predictions = np.maximum(predictions, robust_sd((targets - predictions)[kept]) or 1.0)
    return np.asarray(np.log(np.where(targets > 0, targets / predictions, 1)))


def _robust_fit(basis: Floats, targets: Floats, kept: Bools, *, is_log: bool) -> RobustFit:
    """The first fit leaves out the extreme targets, and the second the first's outliers."""
    low, high = np.quantile(targets[kept], [0.2, 0.8])
    reach = high - low or np.inf
    clipped = np.clip(targets, low - reach, high + reach)
    errors = residuals_without(basis, targets, kept & (clipped == targets))
    errors -= np.median(errors[kept])
    inliers = kept & (np.abs(errors) <= 3.5 * robust_sd(errors[kept]))
    ridge = LeaveOneOutRidge(basis, targets[:, None], np.where(inliers, 1, 1e-12))
    errors = targets - ridge.held_out[:, 0]
    # Residuals that are tiny beside the targets are rounding, or else of no consequence.
    least = 0.02 * clipped[kept].std() or 1.0
    return RobustFit(ridge, is_log, errors, max(robust_sd(errors[kept]), least))
