"""Trained perceptrons. They predict with NumPy, so only one with a backbone needs torch."""

import functools
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from oracular.arrays import Floats, Ints
from oracular.numerics.blocks import IN_CACHE, blocks
from oracular.poisoning.fit import Predictions, Predictor
from oracular.poisoning.partition import tally, votes_for

Singles: TypeAlias = NDArray[np.float32]

_FURTHEST = 30  # scales from the centre: one wild cell must not swamp a layer
_UNSEEN = -50.0  # the logarithm of the chance of a class that a network has not seen


def standardised(features: Any, centre: Floats, scale: Floats) -> Singles:
    """Return (features − centre) / scale as dense float32 (rows, columns), outliers clipped."""
    inputs = np.empty(features.shape, np.float32)
    for rows in blocks(len(inputs), features.shape[1], 4 * IN_CACHE):
        block = _dense(features[rows]) - centre
        block /= scale
        inputs[rows] = block.clip(-_FURTHEST, _FURTHEST, out=block)
    return inputs


def _dense(rows: Any) -> Any:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


@attrs.frozen(eq=False)
class Network:
    """Linear layers with ReLU between them. Each weight has a row for each neuron, as in torch."""

    centre: Floats
    scale: Floats
    weights: Sequence[Singles]
    biases: Sequence[Singles]
    seen: Ints  # the class of each output
    penalty: float

    def hidden(self, inputs: Singles) -> Singles:
        """What the last layer sees of standardised rows."""
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            inputs = np.maximum(inputs @ weight.T + bias, 0)
        return inputs

    def log_chances(self, features: Any, classes: int) -> Floats:
        """Return the (rows, classes) log probabilities for (rows, columns) features."""
        found = np.full((features.shape[0], classes), _UNSEEN)
        widest = max(max(each.shape) for each in self.weights)
        for rows in blocks(len(found), min(widest, IN_CACHE)):
            inputs = standardised(features[rows], self.centre, self.scale)
            scores = self.hidden(inputs) @ self.weights[-1].T + self.biases[-1]
            found[rows, self.seen] = log_softmax(scores.astype(float), axis=1)
        return found


def pooled(networks: Sequence[Network], features: Any, classes: int) -> Floats:
    """The logarithm of the networks' mean probabilities."""
    each = (network.log_chances(features, classes) for network in networks)
    return np.asarray(functools.reduce(np.logaddexp, each) - np.log(len(networks)))


@attrs.frozen(eq=False)
class Backbone:
    """A frozen network, and the images that it was given."""

    network: Any  # a ResNet
    shape: tuple[int, ...]
    peak: float  # the value of white

    def features(self, rows: Any) -> Any:
        """Return the frozen network's (rows, features) outputs for flat rows of pixels."""
        return self.network.features(_dense(rows), self.shape, self.peak)

    def to_record(self) -> dict[str, Any]:
        """Return the weights, and the images' shape and scale, for a result file."""
        resnet = {"arrays": dict(self.network.arrays), "resolution": self.network.resolution}
        return {"resnet": resnet, "shape": list(self.shape), "peak": self.peak}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Return the backbone that `to_record` stored. This needs torch."""
        from oracular_plugins.mlp.resnet import ResNet

        network = ResNet(record["resnet"]["arrays"], record["resnet"]["resolution"])
        return cls(network, tuple(record["shape"]), record["peak"])


@attrs.frozen(eq=False)
class NetworkPredictor(Predictor):
    """The saved form of an `mlp` fit.

    Attributes:
        members: The trained networks. There are several only for an ensemble.
        classes: The number of classes.
        voting: Whether the members vote. Otherwise their probabilities are averaged.
        backbone: The frozen network that turns images into their inputs, if there is one.
    """

    family = "mlp"

    members: Sequence[Network]
    classes: int
    voting: bool
    backbone: Backbone | None = None

    def predict(self, features: Any) -> Predictions:
        features = self.backbone.features(features) if self.backbone else features
        if not self.voting:
            scores = pooled(self.members, features, self.classes)
            return Predictions(scores.argmax(axis=1), np.exp(scores), scores)
        each = (member.log_chances(features, self.classes) for member in self.members)
        answers = np.array([scores.argmax(axis=1) for scores in each])
        winners, survives = tally(answers, self.classes)
        shares = votes_for(answers, self.classes) / len(answers)
        return Predictions(winners, shares, shares, survives)

    def penalty_paid(self) -> float:
        sizes = [sum(np.sum(w**2, dtype=float) for w in m.weights) for m in self.members]
        return float(np.mean(np.multiply(sizes, [m.penalty for m in self.members])) / 2)

    def to_record(self) -> dict[str, Any]:
        return {
            "members": [attrs.asdict(member, recurse=False) for member in self.members],
            "classes": self.classes,
            "voting": self.voting,
            "backbone": self.backbone and self.backbone.to_record(),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        members = [Network(**member) for member in record["members"]]
        for member in members:
            member.log_chances(member.centre[None], record["classes"])  # fails if shapes differ
        backbone = record["backbone"] and Backbone.from_record(record["backbone"])
        return cls(members, record["classes"], bool(record["voting"]), backbone)
