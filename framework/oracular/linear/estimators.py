"""The bases of the linear models' scikit-learn estimators."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from oracular.arrays import Floats, Ints
from oracular.datasets import frames
from oracular.datasets.encoding import Source
from oracular.errors import unknown
from oracular.linear.problems import LinearProblem
from oracular.poisoning.conventions import Classifier, Regressor, generator_from, rows_to_fit
from oracular.poisoning.fit import Predictions
from oracular.sheets import listed


@dataclass(kw_only=True, repr=False, eq=False)
class _LinearEstimator(BaseEstimator):  # type: ignore[misc]
    """Takes the options of its problem, and `driver`, `tolerance` and `random_state`.

    `X` is an array, a sparse matrix or a data frame, which is encoded as the CLI encodes a file.

    Attributes:
        coef_: The weights, unless models vote. A column that is not used, such as an ID, has 0.
        coef_names_: What each weight is for: every column of `X` in order, with one name for each
            level of a category, and then the indicators of missing numbers.
        intercept_: The intercepts, unless models vote.
        penalty_: The L2 penalty λ that was used.
        flagged_: The indices of the rows that the defence dropped, the most suspect first.
        reasons_: Why each of those was dropped.
        doubts_: The `Doubt`s that "auto" has, the strongest first. `drop` takes their names.
        suspicion_: A score from 0 to 1 for each row of `X`.
        n_unlabelled_: The number of rows that were left out because they have no target.
        result_: The `Fit`, to save or report.
    """

    problem: ClassVar[type[LinearProblem]]

    defence: str = "auto"
    drop: str | Sequence[str] | None = None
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
    id: str | None = None
    features: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, trusted: Any = None) -> Self:
        """Trains on (rows, columns) `X` and (rows,) `y`. NaN or None in either is missing.

        `sample_weight` multiplies each row's loss, and a row of weight 0 is left out. `trusted`
        is a pair (X, y) of rows known to be clean, which confirm or clear the doubts.
        """
        X = self._checked(X, reset=True)
        rows_to_fit(self, y, sample_weight, X.shape[0])
        options = self._options()
        running = {name: options.pop(name) for name in ("driver", "tolerance")}
        seed = generator_from(options.pop("random_state"))
        self.result_ = result = self.problem(**options).fit(
            X, y, sample_weight=sample_weight, trusted=trusted, seed=seed, **running
        )
        self.flagged_, self.suspicion_ = result.flagged, result.suspicion
        self.reasons_, self.doubts_, self.penalty_ = result.reasons, result.doubts, result.penalty
        encoding = result.encoding
        used = {feature.name for feature in encoding.features} | {encoding.id}
        if not self.features and (unused := [name for name in encoding.header if name not in used]):
            warnings.warn(
                f"left out {listed(unused)}, as IDs, row numbers or dates that count up: to train "
                "on such a column, list it in `features`",
                stacklevel=2,
            )
        if result.stopped_short:
            warnings.warn("the steps ran out: raise `steps`", ConvergenceWarning, stacklevel=2)
        return self

    @property
    def _model(self) -> Any:
        predictor: Any = self.result_.predictor
        if predictor.voting:
            raise AttributeError("models that vote have no one set of weights")
        return predictor.members[0]

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        return np.array([name for name, _ in self._layout()], object)

    def _weights(self) -> Floats:
        """(coefficients, outputs), in the order of `coef_names_`."""
        weights = self._model.weights
        if not self.result_.encoding.features:
            return np.asarray(weights)
        return np.asarray(np.vstack([weights, 0 * weights[:1]])[[at for _, at in self._layout()]])

    def _layout(self) -> list[tuple[str, int]]:
        """Each coefficient's name, and its column in the encoded matrix or −1 if it has none."""
        encoding = self.result_.encoding
        encoded = [(source, at) for at, source in enumerate(encoding.sources())]
        used = {feature.name for feature in encoding.features}
        encoded += [(Source(name), -1) for name in encoding.header if name not in used]
        places = {name: at for at, name in enumerate(encoding.header)}
        encoded.sort(key=lambda each: (each[0].kind == "missing", places.get(each[0].column, 0)))
        return [(source.name, at) for source, at in encoded]

    def _options(self) -> dict[str, Any]:
        return dict(self.get_params())

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """A data frame keeps its columns' names and types, for the encoding to read."""
        encoding = None if reset else self.result_.encoding
        if not frames.is_frame(X) and encoding and encoding.features and not issparse(X):
            import pandas as pd

            # A model that was fitted on a data frame reads an array's columns by place.
            cells = validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)
            return pd.DataFrame(cells, columns=encoding.header)
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=frames.is_frame(X),
            accept_sparse="csr",
            ensure_all_finite="allow-nan",
        )

    def _predictions(self, X: Any) -> Predictions:
        check_is_fitted(self, "result_")
        return self.result_.predictions(self._checked(X, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class LinearRegressor(Regressor, _LinearEstimator):
    """The base of a linear model for real targets."""

    def predict(self, X: Any) -> Floats:
        """The (rows,) predicted values."""
        return self._predictions(X).answers

    @property
    def coef_(self) -> Floats:
        """The (coefficients,) weights, in the data's units and the order of `coef_names_`."""
        return self._weights()[:, 0]

    @property
    def intercept_(self) -> float:
        """The intercept, in the target's units."""
        return float(self._model.intercepts[0])


def _has_probabilities(estimator: _LinearEstimator) -> bool:
    return estimator.problem().loss().link == "logit"


@dataclass(kw_only=True, repr=False, eq=False)
class LinearClassifier(Classifier, _LinearEstimator):
    """The base of a linear classifier. `class_weight` is "balanced", or a dict from labels."""

    class_weight: Any = None

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if not isinstance(self.class_weight, dict):
            return options
        if strange := [label for label in self.class_weight if label not in self.classes_.tolist()]:
            raise unknown("class", str(strange[0]), map(str, self.classes_))
        names = {x: int(x) if isinstance(x, float) else x for x in self.classes_.tolist()}
        return options | {"class_weight": {names[x]: w for x, w in self.class_weight.items()}}

    def predict(self, X: Any) -> NDArray[Any]:
        """The (rows,) predicted labels."""
        answers = self._predictions(X).answers
        return np.asarray(self.classes_[answers])

    def decision_function(self, X: Any) -> Floats:
        """(rows, classes) scores, or for two classes the (rows,) lead of the second."""
        scores = np.asarray(self._predictions(X).scores)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities, or under "partition" shares of the votes."""
        return np.asarray(self._predictions(X).probabilities)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, which stay finite where that rounds to 0."""
        found = self._predictions(X)
        if found.survives is None:
            return np.asarray(log_softmax(np.asarray(found.scores), axis=1))
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.asarray(found.probabilities)))

    @available_if(lambda self: self.defence == "partition")  # type: ignore[untyped-decorator]
    def survives(self, X: Any) -> Ints:
        """How many training rows could be added, removed or relabelled with no change of answer."""
        return np.asarray(self._predictions(X).survives)

    @property
    def coef_(self) -> Floats:
        """The (classes, coefficients) weights in the data's units, or one row for two classes."""
        return np.asarray(self.result_.confidence * self._weights().T)

    @property
    def intercept_(self) -> Floats:
        """The (classes,) intercepts, or one for two classes."""
        return np.asarray(self.result_.confidence * self._model.intercepts)
