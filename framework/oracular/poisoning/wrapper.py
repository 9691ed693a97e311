"""Any scikit-learn model, inside the defences that need only `fit` and `predict`."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from oracular import registry
from oracular.arrays import Floats, Ints
from oracular.datasets.frames import is_frame
from oracular.datasets.targets import numbered
from oracular.errors import InputError
from oracular.poisoning.black_box import BlackBoxLearner, Member, row_count
from oracular.poisoning.components import DEFENCE
from oracular.poisoning.conventions import Classifier, Regressor, generator_from, rows_to_fit
from oracular.poisoning.defences import none
from oracular.poisoning.learners import Defence, Plan
from oracular.poisoning.partition import tally, votes_for
from oracular.poisoning.training import encoded_like
from oracular.problems import number, whole_number

_FEWEST_ROWS = 20  # fits to halves of fewer distinct rows say nothing about any of them


class _DefendedEstimator(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        estimator: Any,
        *,
        defence: str = "auto",
        drop: str | Sequence[str] | None = None,
        trim: float = 0.2,
        partitions: int = 15,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.defence = defence
        self.drop = drop
        self.trim = trim
        self.partitions = partitions
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, trusted: Any = None) -> Self:
        """Trains on whatever `X` the wrapped model takes, and (rows,) `y`.

        A row whose target is NaN or None, or whose weight is 0, is left out. `sample_weight` goes
        to the model, or to the last step of a pipeline. `trusted` is a pair (X, y) of rows known to
        be clean, which confirm or clear the doubts about a table.
        """
        (X,) = indexable(X)
        count = row_count(X)
        rows, targets, weights = rows_to_fit(self, y, sample_weight, count)
        if hasattr(X, "shape"):  # the rows of a list need not be of one length
            validate_data(self, X, skip_check_array=True)
        self._kernel_columns = count if get_tags(self).input_tags.pairwise else None
        X, labels = self._checked(X), getattr(self, "classes_", np.zeros(0))
        if not is_classifier(self):
            targets = numbered(targets, rows, classifies=False)[0]
        elif len(labels) < 2:
            raise InputError(f"the target has only one class, {labels[0]!r}: two are needed")
        else:
            targets = np.searchsorted(labels, targets)
        learner = BlackBoxLearner(self.estimator, X, rows, targets, labels, weights)
        if trusted is not None:
            if (data := learner.dataset()) is None:
                raise InputError("trusted rows settle doubts about a table, and X is not one")
            trusted = encoded_like(data, trusted, "trusted")
        plan = Plan.checked(
            self.defence,
            drop=self.drop,
            trusted=trusted,
            trim=number(0, 0.5)("trim", self.trim),
            partitions=whole_number(1, 10**4)("partitions", self.partitions),
        )
        defended = self._defence_for(learner)(learner, plan, generator_from(self.random_state))
        self._members: list[Member] = list(defended.models)
        self.voting_ = defended.voting
        self.estimators_ = [member.estimator for member in self._members]
        self.flagged_, self.suspicion_ = rows[defended.flagged], np.zeros(count)
        self.suspicion_[rows] = defended.suspicion
        self.reasons_ = defended.reasons_for(np.flatnonzero(defended.flagged), self.defence)
        self.doubts_ = [attrs.evolve(each, rows=rows[each.rows]) for each in defended.doubts]
        self.doubt_ = 0.0 if defended.in_doubt is None else float(defended.in_doubt.mean())
        return self

    def _defence_for(self, learner: BlackBoxLearner) -> Defence:
        if self.defence == "trim" and not learner.has_distinct_rows(_FEWEST_ROWS):
            return none
        found: Defence = registry.installed().find(DEFENCE, self.defence)
        return found

    def _checked(self, X: Any) -> Any:
        """The model judges its own input, but for what could make it go wrong in silence.

        That is a frame's columns in another order, and a kernel, which is cut up here.
        """
        check_is_fitted(self, "_kernel_columns")
        if self._kernel_columns is None:
            names = list(getattr(self, "feature_names_in_", ()))
            if names and is_frame(X) and names != list(X.columns) and set(names) == set(X.columns):
                validate_data(self, X, reset=False, skip_check_array=True)
            return X
        kernel = validate_data(self, X, reset=False, accept_sparse="csr")
        if kernel.shape[1] != self._kernel_columns:
            raise InputError(
                f"a precomputed kernel must be square, with a column for each of the "
                f"{self._kernel_columns} training rows, but this has the shape {kernel.shape}"
            )
        return kernel

    def _answers(self, X: Any) -> NDArray[Any]:
        """(models, rows) predictions."""
        X = self._checked(X)
        return np.array([member.call("predict", X).ravel() for member in self._members])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        return tags


def _has_probabilities(self: "DefendedClassifier") -> bool:
    return self.defence == "partition" or hasattr(self.estimator, "predict_proba")


def _has_scores(self: "DefendedClassifier") -> bool:
    return hasattr(self.estimator, "decision_function")


class DefendedClassifier(Classifier, _DefendedEstimator):
    """Wraps a scikit-learn classifier in a defence against poisoned rows.

    Args:
        estimator: The classifier or pipeline. It gets `X` as given: a data frame, a list of texts,
            an array with NaN, or its own part of a precomputed kernel.
        defence: "auto", "trim" or "partition".
        drop: The names of doubts whose rows are to be left out.
        trim: The share of the rows that "trim" drops.
        partitions: The number of models that vote under "partition".
        random_state: The seed of the splits, and of a model that has none of its own.

    Attributes:
        flagged_: The indices of the rows that the defence dropped.
        reasons_: Why each of those was dropped.
        doubts_: The `Doubt`s that "auto" has about a table, the strongest first.
        suspicion_: A score from 0 to 1 for each row of `X`.
        n_unlabelled_: The number of rows that were left out because they have no label.
        estimators_: The fitted models, of which there is one unless they vote.
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """The (rows,) predicted labels."""
        winners = tally(self._choices(X), len(self.classes_))[0]
        return np.asarray(self.classes_[winners])

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities, or under "partition" each class's share of the votes."""
        X = self._checked(X)
        if self.voting_:
            return self._vote_shares(X)
        chances = self._members[0].probabilities(X, self.classes_)
        # New rows will go against the model about as often as the doubted ones did.
        spread = min(self.doubt_ / (1 - 1 / len(self.classes_)), 0.9)
        return (1 - spread) * chances + spread / len(self.classes_)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    @available_if(_has_scores)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """The model's own scores, or under "partition" the shares of the votes.

        The shape is (rows, classes), or for two classes (rows,), positive for the second.
        """
        X = self._checked(X)
        if not self.voting_ and len(self.estimators_[0].classes_) == len(self.classes_):
            return self._members[0].call("decision_function", X)
        shares = self._vote_shares(X)
        return shares[:, 1] - shares[:, 0] if len(self.classes_) == 2 else shares

    @available_if(lambda self: self.defence == "partition")  # type: ignore[untyped-decorator]
    def survives(self, X: Any) -> Ints:
        """How many training rows could be added, removed or relabelled with no change of answer."""
        return tally(self._choices(X), len(self.classes_))[1]

    def _choices(self, X: Any) -> Ints:
        answers = self._answers(X)
        return np.asarray(np.searchsorted(self.classes_, answers))

    def _vote_shares(self, X: Any) -> Floats:
        return votes_for(self._choices(X), len(self.classes_)) / len(self._members)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = self.defence == "partition"
        return tags


class DefendedRegressor(Regressor, _DefendedEstimator):
    """Wraps a scikit-learn regressor in a defence against poisoned rows.

    Its arguments and attributes are those of `DefendedClassifier`. "partition" predicts the
    median of its models.
    """

    def predict(self, X: Any) -> Floats:
        """The (rows,) predicted values."""
        return np.asarray(np.median(self._answers(X), axis=0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.defence == "partition"
        return tags
