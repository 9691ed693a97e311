"""A trained model, with what was found out about its training rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import attrs
import cattrs
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from oracular import registry
from oracular.arrays import Floats, Ints
from oracular.datasets.data import Dataset, like
from oracular.datasets.encoding import Encoding
from oracular.datasets.targets import Label
from oracular.poisoning.components import PREDICTOR
from oracular.poisoning.condensed import Condensed
from oracular.poisoning.doubts import Doubt
from oracular.results import Result
from oracular.running import Status


@attrs.frozen(eq=False)
class Predictions:
    """`answers` are class numbers or real values. The rest is there where the model has it."""

    answers: NDArray[Any]
    probabilities: Floats | None = None
    scores: Floats | None = None  # one for each class
    survives: Ints | None = None  # poisoned rows that provably cannot change the answer


class Predictor(ABC):
    """The part of a fit that a family of models owns. It is registered under `family`."""

    family: ClassVar[str]

    @abstractmethod
    def predict(self, features: Any) -> Predictions:
        """Predict for encoded features, (rows, columns)."""

    @abstractmethod
    def penalty_paid(self) -> float:
        """The penalty's part of the loss."""

    @abstractmethod
    def to_record(self) -> dict[str, Any]:
        """The plain data that a result file stores for this model."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Rebuild the model from what `to_record` gave."""


@attrs.frozen
class Score:
    """How a model did on some rows: accuracy and recalls, or for regression the RMS error."""

    accuracy: float | None = None
    recalls: tuple[float | None, ...] = ()  # None for a class with no rows
    rmse: float | None = None


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Fit(Result):
    """A trained model, with the encoding of its columns and the defence's verdicts on its rows."""

    kind = "fit"

    problem: str
    parameters: dict[str, Any]
    driver: str
    predictor: Predictor
    encoding: Encoding
    classes: tuple[Label, ...]  # empty for regression
    penalty: float
    mean_loss: float  # over all the training rows, the flagged ones too
    loss: float  # that, and the penalty
    flagged: Ints  # indices from 0, the most suspect first
    flagged_ids: list[str] | None
    flagged_targets: NDArray[Any] | None = None  # as given. A file may lack them
    reasons: list[str] | None = None  # why each was flagged. Older files lack them
    doubts: list[Doubt] = attrs.field(factory=list)  # the strongest first
    suspicion: Floats
    suggested: NDArray[Any]
    status: Status = attrs.field(converter=Status)
    stopped_short: bool  # false too for a walk that took the number of steps asked of it
    trace: Floats  # the loss on the rows kept, step by step
    seconds: float
    test: Score | None = None
    notes: list[str] = attrs.field(factory=list)
    condensed: Condensed | None = None  # the mixed rows that a multinomial driver trained on
    kept_loss: float | None = None  # as `loss`, on the rows not flagged; older files lack it
    unused_rows: int = 0  # those with no label or no weight, whose suspicion is 0
    confidence: float = attrs.field(  # multiplies the predictor's log-odds
        default=1.0, validator=[attrs.validators.gt(0), attrs.validators.le(1)]
    )

    @property
    def test_accuracy(self) -> float | None:
        """The share of test rows classified correctly, or None without test data or classes."""
        return self.test.accuracy if self.test else None

    def predict(self, data: Any) -> NDArray[Any]:
        """The label or value for each row of a matrix, a data frame or a sheet.

        Columns go by name, if the training data and these both have names.
        """
        return self.labels_of(self.predictions(data).answers)

    def predictions(self, data: Any) -> Predictions:
        """The answers, with probabilities and scores, for rows such as `predict` takes."""
        found = self.predictor.predict(self.encoding.encode(data)[0])
        if self.confidence == 1 or found.scores is None:
            return found
        scores = self.confidence * found.scores
        return attrs.evolve(found, scores=scores, probabilities=softmax(scores, axis=1))

    def labels_of(self, answers: NDArray[Any]) -> NDArray[Any]:
        """The class labels for an array of class indices. A regression's answers pass unchanged."""
        return np.array(self.classes)[answers] if self.classes else answers

    def score(self, data: Any, targets: ArrayLike | None = None) -> Score:
        """On a matrix and its targets, or on a sheet with the training table's columns."""
        return self.score_on(like(self.encoding, self.classes, data, targets))

    def score_on(self, data: Dataset) -> Score:
        """The accuracy and each class's recall on encoded data, or a regression's RMS error."""
        answers = self.predictions(data.features).answers
        if not self.classes:
            return Score(rmse=math.sqrt(np.mean((answers - data.targets) ** 2)))
        right = answers == data.targets
        groups = [right[data.targets == label] for label in range(len(self.classes))]
        return Score(
            float(right.mean()), tuple(float(g.mean()) if g.size else None for g in groups)
        )

    def summary(self) -> dict[str, Any]:
        test = self.test or Score()
        return {
            "problem": self.problem,
            "parameters": self.parameters,
            "driver": self.driver,
            "loss": self.loss,
            "kept_loss": self.kept_loss,
            "penalty": self.penalty,
            "confidence": self.confidence,
            "test_accuracy": test.accuracy,
            "test_recalls": list(test.recalls) or None,
            "test_rmse": test.rmse,
            "rows": len(self.suspicion),
            "unused_rows": self.unused_rows,
            "condensed_rows": self.condensed and len(self.condensed.weights),
            "classes": list(self.classes) or None,
            "flagged": sorted((self.flagged + 1).tolist()),
            "flagged_ids": self.flagged_ids
            and [self.flagged_ids[at] for at in np.argsort(self.flagged)],
            "reasons": self.reasons and [self.reasons[at] for at in np.argsort(self.flagged)],
            "doubts": [doubt.summary() for doubt in self.doubts],
            "steps": len(self.trace),
            "converged": self.status is Status.CONVERGED,
            "status": str(self.status),
            "seconds": self.seconds,
            "notes": self.notes,
        }

    def to_record(self) -> dict[str, Any]:
        record = attrs.asdict(self, recurse=False)
        return record | {
            "predictor": {"family": self.predictor.family} | self.predictor.to_record(),
            "encoding": attrs.asdict(self.encoding),
            "doubts": [attrs.asdict(doubt) for doubt in self.doubts],
            "test": self.test and attrs.asdict(self.test),
            "condensed": self.condensed and attrs.asdict(self.condensed),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Rebuild the fit from the contents of its file."""
        family = registry.installed().find(PREDICTOR, record["predictor"]["family"])
        rebuilt: Mapping[str, Any] = {
            "predictor": family.from_record(record["predictor"]),
            "encoding": cattrs.structure(record["encoding"], Encoding),
            "classes": tuple(record["classes"]),
            "doubts": [Doubt(**doubt) for doubt in record.get("doubts", ())],
            "test": record["test"] and cattrs.structure(record["test"], Score),
            "condensed": record.get("condensed") and Condensed(**record["condensed"]),
        }
        return cls(**{**record, **rebuilt})

    def __repr__(self) -> str:
        flagged = f"{len(self.flagged)} of {len(self.suspicion)} rows flagged"
        if self.doubts:
            flagged += f", doubts {[doubt.name for doubt in self.doubts]}"
        return f"<Fit of {self.problem}: loss {self.loss:.6g}, {flagged}>"
