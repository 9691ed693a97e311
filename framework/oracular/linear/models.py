"""Trained linear models, in the units of the user's own columns."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from oracular.arrays import Floats, Ints
from oracular.linear.design import Design
from oracular.linear.losses import Link, for_each_class
from oracular.poisoning.fit import Predictions, Predictor
from oracular.poisoning.partition import tally, votes_for


@attrs.frozen(eq=False)
class LinearModel:
    """Scores are `features @ weights + intercepts`. The penalty was on `weights * scale`."""

    weights: Floats
    intercepts: Floats
    scale: Floats
    penalty: float
    seen: Ints | None = None  # the classes that it may answer with, if not all

    def scores(self, features: Any) -> Floats:
        """Return the (rows, outputs) scores of (rows, columns) features, dense or sparse."""
        return Design(features).times(self.weights) + self.intercepts

    def answers_to(self, scores: Floats, link: Link) -> NDArray[Any]:
        """Return the (rows,) predicted values or class numbers for (rows, outputs) scores."""
        if self.seen is not None:
            return np.asarray(self.seen[scores[:, self.seen].argmax(axis=1)])
        return scores[:, 0] if link == "identity" else for_each_class(scores).argmax(axis=1)


@attrs.frozen(eq=False)
class LinearPredictor(Predictor):
    """The saved form of a linear fit.

    Attributes:
        link: What a score is: the prediction, a log-odds, or a margin.
        members: The trained models. There are several only for an ensemble.
        voting: Whether the members vote on the class.
    """

    family = "linear"

    link: Link = attrs.field(validator=attrs.validators.in_(("identity", "logit", "margin")))
    members: Sequence[LinearModel]
    voting: bool

    def predict(self, features: Any) -> Predictions:
        if self.voting:
            return self._vote(features)
        scores = self.members[0].scores(features)
        if self.link == "identity":
            return Predictions(scores[:, 0])
        scores = for_each_class(scores)
        chances = softmax(scores, axis=1) if self.link == "logit" else None
        return Predictions(scores.argmax(axis=1), chances, scores)

    def _vote(self, features: Any) -> Predictions:
        answers = np.array([m.answers_to(m.scores(features), self.link) for m in self.members])
        if self.link == "identity":
            return Predictions(np.median(answers, axis=0))
        classes = max(2, len(self.members[0].intercepts))
        winners, survives = tally(answers, classes)
        shares = votes_for(answers, classes) / len(answers)
        return Predictions(winners, shares, shares, survives)

    def penalty_paid(self) -> float:
        paid = [m.penalty * np.sum((m.weights.T * m.scale) ** 2) / 2 for m in self.members]
        return float(np.mean(paid))

    def to_record(self) -> dict[str, Any]:
        members = [attrs.asdict(member, recurse=False) for member in self.members]
        return {"link": self.link, "members": members, "voting": self.voting}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        members = [LinearModel(**member) for member in record["members"]]
        shape = members[0].weights.shape
        if any(not m.weights.shape == shape == m.scale.shape + m.intercepts.shape for m in members):
            raise ValueError("the model's arrays do not fit together")
        return cls(record["link"], members, bool(record["voting"]))
