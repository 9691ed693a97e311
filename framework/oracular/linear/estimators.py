"""The bases of the linear models' scikit-learn estimators."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from oracular.arrays import Floats, Ints
from oracular.errors import unknown
from oracular.linear.problems import LinearProblem
from oracular.poisoning.fit import Predictions
from oracular.poisoning.wrapper import generator_from


@dataclass(kw_only=True, repr=False, eq=False)
class _LinearEstimator(BaseEstimator):  # type: ignore[misc]
    """Takes the options of its problem, and `driver`, `tolerance` and `random_state`.

    After `fit` it has `coef_` and `intercept_` (unless models vote), `penalty_`, `flagged_` (the
    indices of the rows left out, the most suspect first), `suspicion_`, and `result_` to save.
    """

    problem: ClassVar[type[LinearProblem]]

    defence: str = "auto"
    penalty: float | None = None
    scale: str = "auto"
    driver: str | None = None
    tolerance: float | None = None
    k: int = 10
    steps: int | None = None
    rows: int | None = None
    trim: float = 0.2
    walks: int = 20
    partitions: int = 15
    random_state: Any = 0

    def _train(self, X: Any, y: Any, **changed: Any) -> Self:
        options = self.get_params() | changed
        running = {name: options.pop(name) for name in ("driver", "tolerance")}
        seed = generator_from(options.pop("random_state"))
        self.result_ = result = self.problem(**options).fit(X, y, seed=seed, **running)
        self.flagged_, self.suspicion_ = result.flagged, result.suspicion
        self.penalty_ = result.penalty
        if result.stopped_short:
            warnings.warn("the steps ran out: raise `steps`", ConvergenceWarning, stacklevel=3)
        return self

    @property
    def _model(self) -> Any:
        predictor: Any = self.result_.predictor
        if predictor.voting:
            raise AttributeError("models that vote have no one set of weights")
        return predictor.members[0]

    def _predictions(self, X: Any) -> Predictions:
        check_is_fitted(self)
        return self.result_.predictions(validate_data(self, X, accept_sparse="csr", reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, _LinearEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        return self._train(*validate_data(self, X, y, accept_sparse="csr", y_numeric=True))

    def predict(self, X: Any) -> Floats:
        return self._predictions(X).answers

    @property
    def coef_(self) -> Floats:
        return np.asarray(self._model.weights[:, 0])

    @property
    def intercept_(self) -> float:
        return float(self._model.intercepts[0])


@dataclass(kw_only=True, repr=False, eq=False)
class LinearClassifier(ClassifierMixin, _LinearEstimator):  # type: ignore[misc]
    class_weight: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if not isinstance(self.class_weight, dict):
            return self._train(X, y)
        if strange := [label for label in self.class_weight if label not in self.classes_.tolist()]:
            raise unknown("class", str(strange[0]), map(str, self.classes_))
        names = {x: int(x) if isinstance(x, float) else x for x in self.classes_.tolist()}
        return self._train(X, y, class_weight={names[x]: w for x, w in self.class_weight.items()})

    def predict(self, X: Any) -> NDArray[Any]:
        answers = self._predictions(X).answers
        return np.asarray(self.classes_[answers])

    def decision_function(self, X: Any) -> Floats:
        scores = np.asarray(self._predictions(X).scores)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(lambda self: self.problem().loss().link == "logit")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(self._predictions(X).probabilities)

    @available_if(lambda self: self.defence == "partition")  # type: ignore[untyped-decorator]
    def survives(self, X: Any) -> Ints:
        """How many training rows could be added, removed or relabelled with no change of answer."""
        return np.asarray(self._predictions(X).survives)

    @property
    def coef_(self) -> Floats:
        return np.asarray(self.result_.confidence * self._model.weights.T)

    @property
    def intercept_(self) -> Floats:
        return np.asarray(self.result_.confidence * self._model.intercepts)
