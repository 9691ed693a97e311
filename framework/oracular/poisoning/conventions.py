"""What the scikit-learn estimators have in common."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from oracular.arrays import Floats, Ints
from oracular.datasets.targets import training_rows, unlabelled_note
from oracular.errors import InputError


def generator_from(random_state: Any) -> np.random.Generator:
    """From whatever scikit-learn takes as a `random_state`, or a Generator."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def rows_to_fit(
    estimator: Any, y: Any, sample_weight: Any, count: int
) -> tuple[Ints, NDArray[Any], Floats | None]:
    """Of `count` rows, the indices, targets and weights of those with a label and some weight.

    It sets the estimator's `n_unlabelled_` and a classifier's `classes_`, and warns of rows that
    have no label.
    """
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None")
    column_or_1d(np.zeros(np.asarray(y).shape), warn=True)
    rows, targets, weights, estimator.n_unlabelled_ = training_rows(y, sample_weight, count)
    if not count:
        raise InputError("there are no rows to train on")
    if targets.dtype.kind == "c":
        raise InputError("Complex data not supported: the targets must be real")
    if is_classifier(estimator):
        if targets.dtype.kind == "f" and np.isinf(targets).any():
            raise InputError("a label is infinite")
        check_classification_targets(targets)
        estimator.classes_ = np.unique(targets)
    for note in unlabelled_note(estimator.n_unlabelled_):
        warnings.warn(note, stacklevel=3)
    return rows, targets, weights


class Classifier(ClassifierMixin):  # type: ignore[misc]
    """A classifier whose score passes over rows with no label, as its `fit` does."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled rows."""
        return _score(accuracy_score, self.predict(X), y, sample_weight)


class Regressor(RegressorMixin):  # type: ignore[misc]
    """A regressor whose score passes over rows with no target, as its `fit` does."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a target."""
        return _score(r2_score, self.predict(X), y, sample_weight)


def _score(metric: Any, answers: NDArray[Any], y: Any, sample_weight: Any) -> float:
    rows, targets, weights, _ = training_rows(y, sample_weight, len(answers))
    return float(metric(targets, answers[rows], sample_weight=weights))
