"""Any scikit-learn model, as the defences see it. Its input is passed on as it came."""

import functools
import zlib
from numbers import Real
from typing import Any, NamedTuple

import attrs
import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from oracular.arrays import Bools, Floats, Ints
from oracular.datasets.data import Dataset, from_arrays, from_sheet
from oracular.datasets.frames import as_sheet, is_frame
from oracular.errors import InputError
from oracular.poisoning.defences import every_row
from oracular.poisoning.learners import Learner
from oracular.poisoning.partition import fingerprints

_HALVINGS = 10


class Member(NamedTuple):
    """A fitted model, and for a precomputed kernel the columns of its own training rows."""

    estimator: Any
    columns: Ints | None = None

    def call(self, method: str, X: Any) -> NDArray[Any]:
        """The result of one of the model's methods, such as "predict"."""
        own = X if self.columns is None else _safe_indexing(X, self.columns, axis=1)
        return np.asarray(getattr(self.estimator, method)(own))

    def probabilities(self, X: Any, labels: NDArray[Any]) -> Floats:
        """(rows, labels) probabilities, with 0 for a label that the model never saw."""
        known = self.call("predict_proba", X)
        chances = np.zeros((len(known), len(labels)))
        chances[:, np.searchsorted(labels, self.estimator.classes_)] = known
        return chances


@attrs.define(slots=False)
class BlackBoxLearner(Learner[Member]):
    """A model that can only be fitted and asked.

    Attributes:
        estimator: The unfitted model.
        given: The user's `X`, with all of its rows.
        rows: The indices in `given` of the rows to learn from. The rest is about those.
        targets: Class numbers, or real values.
        labels: The label of each class number. A regression has none.
        sample_weight: Positive weights, or None.
    """

    estimator: Any
    given: Any
    rows: Ints
    targets: NDArray[Any]
    labels: NDArray[Any]
    sample_weight: Floats | None
    classes: int = attrs.field(
        init=False, default=attrs.Factory(lambda self: len(self.labels), takes_self=True)
    )

    def fit(self, kept: Bools, rng: np.random.Generator, penalty: float | None = None) -> Member:
        return self._fit(np.flatnonzero(kept), int(rng.integers(2**31)))

    def fit_alone(self, rows: Ints) -> Member:
        try:
            return self._fit(rows, 0)
        except ValueError as error:
            raise InputError(
                f"the model failed on {len(rows)} rows, so use fewer partitions: {error}"
            ) from error

    def predict(self, model: Member) -> NDArray[Any]:
        answers = model.call("predict", self._features).ravel()
        return np.searchsorted(self.labels, answers) if self.classes else answers

    def losses(self, model: Member) -> Floats:
        answers = self.predict(model)
        return np.asarray(
            answers != self.targets if self.classes else (answers - self.targets) ** 2 / 2, float
        )

    def folds(self, count: int, rng: np.random.Generator) -> Ints:
        if self.classes:
            return super().folds(count, rng)
        # Dealt in the order of real targets, every halving would be the same one.
        return rng.permutation(len(self.targets)) % count

    def held_out_chances(self, rng: np.random.Generator) -> Floats:
        def chances(model: Member) -> Floats:
            if hasattr(model.estimator, "predict_proba"):
                return model.probabilities(self._features, self.labels)
            return np.asarray(np.eye(self.classes)[self.predict(model)])

        return self.out_of_bag(chances, every_row(self), _HALVINGS, rng)

    def held_out(self, order: Ints) -> Floats:
        """A model may depend on the order of its rows, so it too gets them in this one."""
        weights = None if self.sample_weight is None else self.sample_weight[order]
        ordered = attrs.evolve(
            self, rows=self.rows[order], targets=self.targets[order], sample_weight=weights
        )
        rng = np.random.default_rng(0)
        return ordered.held_out_chances(rng) if self.classes else ordered._held_out_values(rng)

    def _held_out_values(self, rng: np.random.Generator) -> Floats:
        """Gross errors would spoil the other rows' predictions, so fits start from the middle."""
        predictions = np.full(len(self.targets), np.median(self.targets))
        for reach in (1, 10):
            errors = np.abs(self.targets - predictions)
            predictions = self.out_of_bag(
                self.predict, errors <= reach * np.quantile(errors, 0.75), 2, rng
            )
        # The rows that the model predicts from others like them are a natural group.
        of_all = self.out_of_bag(self.predict, every_row(self), 2, rng)
        is_natural = np.abs(self.targets - of_all) < np.abs(self.targets - predictions) / 2
        return np.where(is_natural, of_all, predictions)

    def keys(self) -> NDArray[np.uint64]:
        if self._is_pairwise and not scipy.sparse.issparse(self._features):
            return _hashes(np.sort(self._features, axis=1))  # a kernel's columns move with its rows
        return _hashes(self._features)

    def dataset(self) -> Dataset | None:
        return self._dataset

    @functools.cached_property
    def _dataset(self) -> Dataset | None:
        """None for an input that is no table, such as texts or a kernel."""
        X, targets, classifies = self._features, self.targets, bool(self.classes)
        if self._is_pairwise or getattr(X, "ndim", 1) != 2:
            return None
        try:
            if is_frame(X):
                data = from_sheet(as_sheet(X), targets, classifies=classifies, target=None)
            else:
                data = from_arrays(X, targets, classifies=classifies)
        except InputError:
            return None
        return attrs.evolve(data, classes=tuple(self.labels.tolist()))

    def fingerprints(self) -> NDArray[np.uint64]:
        if self._is_pairwise:
            raise InputError(
                "partition cannot certify a precomputed kernel, in which each row depends on all "
                "the others: give the model the features, or use another defence"
            )
        return _hashes(self._features)

    def has_distinct_rows(self, count: int) -> bool:
        """Whether at least that many rows differ in their features or their target."""
        for rows in (self.rows[: 10 * count], self.rows):  # the first few usually settle it
            hashes = _hashes(_safe_indexing(self.given, rows))
            if len(set(zip(hashes.tolist(), self.targets.tolist(), strict=False))) >= count:
                return True
        return False

    def _fit(self, rows: Ints, seed: int) -> Member:
        targets = self.labels[self.targets[rows]] if self.classes else self.targets[rows]
        has_one_class = self.classes and not np.ptp(self.targets[rows])
        model = DummyClassifier() if has_one_class else clone(self.estimator)
        # The certificate needs training to give the same model every time.
        unset = [
            name
            for name, value in model.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unset, seed))
        features = _safe_indexing(self._features, rows)
        columns = self.rows[rows] if self._is_pairwise else None
        if columns is not None:
            features = _safe_indexing(features, columns, axis=1)
        weights = self.sample_weight
        weighing = {} if weights is None else {_weight_parameter(model): weights[rows]}
        return Member(model.fit(features, targets, **weighing), columns)

    @functools.cached_property
    def _is_pairwise(self) -> bool:
        return bool(get_tags(self.estimator).input_tags.pairwise)

    @functools.cached_property
    def _features(self) -> Any:
        is_whole = np.array_equal(self.rows, np.arange(row_count(self.given)))
        return self.given if is_whole else _safe_indexing(self.given, self.rows)


def row_count(X: Any) -> int:
    """The number of rows of an array, a sparse matrix, a data frame or a list."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _weight_parameter(model: Any) -> str:
    """Without metadata routing, a pipeline must be told that the weights are for its last step."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    return "sample_weight"


def _hashes(X: Any) -> NDArray[np.uint64]:
    """A hash of each row, which depends on that row alone."""
    if scipy.sparse.issparse(X):
        return fingerprints(X)
    if is_frame(X):
        columns = (_safe_indexing(X, at, axis=1) for at in range(X.shape[1]))
        return fingerprints(np.column_stack([_as_numbers(np.asarray(each)) for each in columns]))
    if hasattr(X, "shape"):
        cells = np.asarray(X)
    else:
        # Rows may be of any length, so each is hashed apart: their common shape has no say.
        rows = [_as_numbers(np.asarray(row, object).ravel()) for row in X]
        cells = np.zeros((len(rows), max(map(len, rows))))
        for padded, row in zip(cells, rows, strict=True):
            padded[: len(row)] = row
    return fingerprints(_as_numbers(cells.ravel()).reshape(len(cells), -1))


def _as_numbers(cells: NDArray[Any]) -> NDArray[Any]:
    """A cell that is no number stands for one that depends on that cell alone."""
    if cells.dtype.kind in "biuf":
        return cells
    return np.array(
        [c if isinstance(c, Real) else zlib.crc32(str(c).encode(errors="replace")) for c in cells],
        float,
    )
