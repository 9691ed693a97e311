"""Any scikit-learn classifier, inside the defences that need only `fit` and `predict`."""

import zlib
from numbers import Real
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from oracular import registry
from oracular.arrays import Bools, Floats, Ints
from oracular.errors import InputError
from oracular.poisoning.components import DEFENCE
from oracular.poisoning.defences import every_row
from oracular.poisoning.learners import Learner, Plan
from oracular.poisoning.partition import fingerprints, tally, votes_for
from oracular.problems import number, whole_number

_HALVINGS = 10


def generator_from(random_state: Any) -> np.random.Generator:
    """From whatever scikit-learn takes as a `random_state`, or a Generator."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


@attrs.define
class _BlackBoxLearner(Learner[Any]):
    estimator: Any
    features: Any
    targets: Ints
    labels: NDArray[Any]
    classes: int

    def fit(self, kept: Bools, rng: np.random.Generator, penalty: float | None = None) -> Any:
        return self._fit(np.flatnonzero(kept), int(rng.integers(2**31)))

    def fit_alone(self, rows: Ints) -> Any:
        try:
            return self._fit(rows, 0)
        except ValueError as error:
            raise InputError(
                f"the classifier failed on {len(rows)} rows, so use fewer partitions: {error}"
            ) from error

    def predict(self, model: Any) -> Ints:
        return np.asarray(np.searchsorted(self.labels, model.predict(self.features)))

    def losses(self, model: Any) -> Floats:
        return np.asarray(self.predict(model) != self.targets, float)

    def held_out_chances(self, rng: np.random.Generator) -> Floats:
        def chances(model: Any) -> Floats:
            if hasattr(model, "predict_proba"):
                return _probabilities(model, self.features, self.labels)
            return np.eye(self.classes)[self.predict(model)]

        return self.out_of_bag(chances, every_row(self), _HALVINGS, rng)

    def fingerprints(self) -> NDArray[np.uint64]:
        if not _is_frame(self.features):
            return fingerprints(self.features)
        columns = (_safe_indexing(self.features, i, axis=1) for i in range(self.features.shape[1]))
        return fingerprints(np.column_stack([_as_numbers(column) for column in columns]))

    def _fit(self, rows: Ints, seed: int) -> Any:
        model = clone(self.estimator) if np.ptp(self.targets[rows]) else DummyClassifier()
        # The certificate needs training to give the same model every time.
        unset = [
            name
            for name, value in model.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unset, seed))
        return model.fit(_safe_indexing(self.features, rows), self.labels[self.targets[rows]])


def _is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def _as_numbers(column: Any) -> Floats:
    """A cell that is no number stands for one that depends on that cell alone."""
    cells = np.asarray(column)
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    return np.array(
        [cell if isinstance(cell, Real) else zlib.crc32(str(cell).encode()) for cell in cells],
        float,
    )


def _probabilities(model: Any, features: Any, labels: NDArray[Any]) -> Floats:
    """With a column for each label, also for one that the model never saw."""
    known = model.predict_proba(features)
    chances = np.zeros((len(known), len(labels)))
    chances[:, np.searchsorted(labels, model.classes_)] = known
    return chances


def _has_probabilities(self: "DefendedClassifier") -> bool:
    return self.defence == "partition" or hasattr(self.estimator, "predict_proba")


class DefendedClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Wraps a classifier in the defence "auto", "trim" or "partition".

    A data frame reaches the classifier as a data frame.
    After `fit`, `flagged_` holds the indices of the rows left out, and `suspicion_` a score for
    each row.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        defence: str = "auto",
        trim: float = 0.2,
        partitions: int = 15,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.defence = defence
        self.trim = trim
        self.partitions = partitions
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        y = validate_data(self, y=y)
        X = self._checked(X, reset=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"the target has only one class, {y[0]!r}: two are needed")
        learner = _BlackBoxLearner(self.estimator, X, targets, self.classes_, len(self.classes_))
        plan = Plan(
            trim=number(0, 0.5)("trim", self.trim),
            partitions=whole_number(1, 10**4)("partitions", self.partitions),
        )
        defend = registry.installed().find(DEFENCE, self.defence)
        defended = defend(learner, plan, generator_from(self.random_state))
        self.estimators_, self.voting_ = list(defended.models), defended.voting
        self.flagged_, self.suspicion_ = np.flatnonzero(defended.flagged), defended.suspicion
        self.doubt_ = 0.0 if defended.in_doubt is None else float(defended.in_doubt.mean())
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        winners = tally(self._answers(X), len(self.classes_))[0]
        return np.asarray(self.classes_[winners])

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Under "partition", each class's share of the votes."""
        check_is_fitted(self)
        if self.voting_:
            return votes_for(self._answers(X), len(self.classes_)) / len(self.estimators_)
        chances = _probabilities(self.estimators_[0], self._checked(X), self.classes_)
        # New rows will go against the model about as often as the doubted ones did.
        spread = min(self.doubt_ / (1 - 1 / len(self.classes_)), 0.9)
        return (1 - spread) * chances + spread / len(self.classes_)

    @available_if(lambda self: self.defence == "partition")  # type: ignore[untyped-decorator]
    def survives(self, X: Any) -> Ints:
        """How many training rows could be added, removed or relabelled with no change of answer."""
        return tally(self._answers(X), len(self.classes_))[1]

    def _answers(self, X: Any) -> Ints:
        check_is_fitted(self)
        X = self._checked(X)
        return np.array(
            [np.searchsorted(self.classes_, each.predict(X)) for each in self.estimators_]
        )

    def _checked(self, X: Any, *, reset: bool = False) -> Any:
        """A frame's cells are left for the classifier to judge, which may take text or gaps."""
        takes_gaps = get_tags(self.estimator).input_tags.allow_nan
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=_is_frame(X),
            accept_sparse="csr",
            ensure_all_finite="allow-nan" if takes_gaps else True,
        )

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        tags.classifier_tags.poor_score = self.defence == "partition"
        return tags
