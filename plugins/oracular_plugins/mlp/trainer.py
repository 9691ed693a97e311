"""A perceptron as the defences see it."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from oracular import InputError
from oracular.arrays import Bools, Floats, Ints
from oracular.datasets.data import Dataset
from oracular.datasets.images import mirror_images
from oracular.devices import device_named, torch
from oracular.linear.scaling import robust_scaling
from oracular.poisoning.learners import Defended, DenseRows
from oracular.poisoning.partition import fingerprints
from oracular.poisoning.thinning import row_keys, some_of
from oracular.poisoning.training import Finished, Session, Trainer, row_weights
from oracular.subspace.walk import Iterate
from oracular_plugins.mlp.course import Course
from oracular_plugins.mlp.models import (
    Backbone,
    Network,
    NetworkPredictor,
    Singles,
    pooled,
    standardised,
)
from oracular_plugins.mlp.options import USUAL_STEPS, NetworkOptions
from oracular_plugins.mlp.perceptron import Batches, arrays_of
from oracular_plugins.mlp.resnet import ResNet

Ensemble: TypeAlias = tuple[Network, ...]


class NetworkTrainer(Trainer[Ensemble]):
    """Trains networks on the rows and labels that a defence chooses from one data set."""

    def __init__(self, problem: NetworkOptions, data: Dataset, session: Session) -> None:
        self.problem, self.data, self.session = problem, data, session
        self.targets, self.classes = data.targets, len(data.classes)
        self.device, self.backbone = device_named(problem.device), backbone_for(problem, data)
        self.features = self.backbone.features(data.features) if self.backbone else data.features
        self.weights = row_weights(problem, data, self.targets)
        self._latest: tuple[Ensemble, Floats] = (), np.zeros(0)
        # A driver that runs out of steps has done all that a network is asked to do.
        session.settings = attrs.evolve(session.settings, steps=problem.steps or USUAL_STEPS)

    def fit(self, kept: Bools, rng: np.random.Generator, penalty: float | None = None) -> Ensemble:
        return (self.session.run(self.steps(kept, self.targets, rng, penalty)),)

    def fit_relabelled(self, kept: Bools, labels: Ints, rng: np.random.Generator) -> Ensemble:
        return (self.session.run(self.steps(kept, labels, rng)),)

    def steps(
        self, kept: Bools, labels: Ints, rng: np.random.Generator, advice: float | None = None
    ) -> Iterator[Iterate[Network]]:
        """Train a network on the rows in the (rows,) mask `kept`, and yield it after each step."""
        rows = np.flatnonzero(kept)
        batches = Batches(self._on_device, labels[rows], rows, self.problem.batch)
        k = self.problem.k if self.session.driver == "walk" else None
        return self._steps(batches, self._scaling, np.arange(self.classes), k, rng, advice)

    def predict(self, model: Ensemble) -> Ints:
        return np.asarray(self._log_chances(model).argmax(axis=1))

    def losses(self, model: Ensemble) -> Floats:
        return np.asarray(-self._log_chances(model)[np.arange(len(self.targets)), self.targets])

    def cautious_losses(self, kept: Bools, rng: np.random.Generator) -> Floats:
        """Return the rows' losses after one step, before a network has memorised any row."""
        return self.losses((next(self.steps(kept, self.targets, rng)).point,))

    def keys(self) -> Floats:
        return row_keys(self.data.features)

    def dataset(self) -> Dataset:
        return self.data

    def inputs(self) -> DenseRows:
        if self.backbone:
            flipped = mirror_images(self.data.features, self.backbone.shape)
            mirrored = standardised(self.backbone.features(flipped), *self._scaling)
            return DenseRows(self._inputs, mirrored=mirrored)
        if self.data.encoding.shape:
            return DenseRows(self._inputs)
        # A rare category or flag that settles the class is an everyday thing in a table.
        sample = self._inputs[self._sample]
        low, high = sample.min(axis=0), sample.max(axis=0)
        is_flag = ((sample == low) | (sample == high)).all(axis=0) & (low < high)
        indicators = self.data.encoding.indicators()
        searched = np.ones(len(low), bool) if indicators is None else ~indicators
        has_flags = np.sum(is_flag & searched) >= 0.2 * searched.sum()
        return DenseRows(self._inputs, searched & ~(is_flag & has_flags))

    def representation(self, model: Ensemble) -> Floats:
        return model[0].hidden(self._inputs).astype(float)

    def penalties(self) -> Sequence[float]:
        return [1e-2, 1e-3, 1e-4] if self.problem.penalty is None else [self.problem.penalty]

    def walk(self, rng: np.random.Generator) -> Ensemble:
        self.session.driver = "walk"
        return self.fit(np.ones(len(self.targets), bool), rng)

    def average(self, models: Sequence[Ensemble]) -> Ensemble:
        """Return an ensemble that averages the networks' probabilities, and not their weights."""
        return tuple(itertools.chain(*models))

    def fingerprints(self) -> Any:
        return fingerprints(self.data.features, self.data.encoding.column_keys())

    def fit_alone(self, rows: Ints) -> Ensemble:
        if (
            self.backbone
            or self.device.type != "cpu"
            or self.data.encoding.indicators() is not None
        ):
            # A new category, the brightest pixel or a GPU's rounding could sway every network.
            raise InputError(
                "partition needs an mlp on the CPU, with no backbone, categories or gaps"
            )
        scaling = self._scaling_of(self.features[rows])
        seen, labels = np.unique(self.targets[rows], return_inverse=True)
        inputs = torch.from_numpy(standardised(self.features[rows], *scaling))
        batches = Batches(inputs, labels, np.arange(len(rows)), self.problem.batch)
        # Neither a clock nor the run's seed may have a say, or the certificate would not hold.
        *_, last = self._steps(batches, scaling, seen, None, np.random.default_rng(0), None)
        self.session.driver = "direct"
        return (last.point,)

    def finish(self, defended: Defended[Ensemble]) -> Finished:
        members = self.average(defended.models)
        return Finished(
            NetworkPredictor(members, self.classes, defended.voting, self.backbone),
            members[0].penalty,
            float(np.mean([self.weights @ self.losses(model) for model in defended.models])),
        )

    def _steps(
        self,
        batches: Batches,
        scaling: tuple[Floats, Floats],
        seen: Ints,
        k: int | None,
        rng: np.random.Generator,
        advice: float | None,
    ) -> Iterator[Iterate[Network]]:
        problem = self.problem
        penalty = (advice or 0.0) if problem.penalty is None else problem.penalty
        class_weights = np.ones(len(seen))
        class_weights[batches.labels] = row_weights(problem, self.data, seen[batches.labels])
        for step in Course(problem, batches, class_weights, k, penalty).steps(rng):
            yield Iterate(Network(*scaling, *arrays_of(step.point), seen, penalty), step.value)

    def _log_chances(self, model: Ensemble) -> Floats:
        if self._latest[0] is not model:  # a defence asks several things of each model
            self._latest = model, pooled(model, self.features, self.classes)
        return self._latest[1]

    def _scaling_of(self, features: Any) -> tuple[Floats, Floats]:
        if not self.data.encoding.shape:
            return robust_scaling(features, self.data.encoding.indicators())
        sample = features[some_of(len(features))].astype(float)
        centre = sample.mean(axis=0)
        spread = np.median(np.sqrt(np.mean((sample - centre) ** 2, axis=1)))
        return centre, np.full(len(centre), 2 * spread or 1.0)

    @functools.cached_property
    def _scaling(self) -> tuple[Floats, Floats]:
        return self._scaling_of(self.features[self._sample])

    @functools.cached_property
    def _sample(self) -> Ints:
        """Enough rows to scale the columns by, chosen whatever the order of the rows."""
        return np.argsort(self.keys(), kind="stable")[some_of(len(self.targets), 8192)]

    @functools.cached_property
    def _inputs(self) -> Singles:
        return standardised(self.features, *self._scaling)

    @functools.cached_property
    def _on_device(self) -> torch.Tensor:
        return torch.from_numpy(self._inputs).to(self.device)


def backbone_for(problem: NetworkOptions, data: Dataset) -> Backbone | None:
    """Return the frozen network that the options name, if any, after checking the images."""
    if problem.backbone is None:
        return None
    if not (shape := data.encoding.shape) or (len(shape) == 3 and {1, 3, 4}.isdisjoint(shape[::2])):
        raise InputError("a backbone takes images, grey or in colour, from IDX or .npz files")
    if data.features.min() < 0 or (brightest := data.features.max()) > 255:
        raise InputError("a backbone takes pixels from 0 to 1, or from 0 to 255")
    device_named(problem.device)
    network = ResNet.read(problem.backbone, problem.resolution, problem.device)
    return Backbone(network, shape, 255.0 if brightest > 1 else 1.0)
