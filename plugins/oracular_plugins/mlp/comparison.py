"""Follows the walk and its rivals through training on data with a backdoor."""

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.datasets.data import Dataset
from oracular.devices import torch
from oracular.poisoning.auto.triggers import screen
from oracular.poisoning.training import Session
from oracular.reproductions import Curve, Panel, Reproduction, Table
from oracular.subspace.drivers import Settings
from oracular_plugins.mlp.models import Network
from oracular_plugins.mlp.perceptron import Batches, arrays_of, perceptron
from oracular_plugins.mlp.problem import MLP
from oracular_plugins.mlp.trainer import NetworkTrainer

_MEASURES = ("clean accuracy", "accuracy with the trigger", "attack success")
_LOOKS_APART = 1.2  # an early stop is considered each time the batches have grown by this factor
_MOST_EPOCHS = 10


@attrs.frozen
class TrainingCurves:
    """`curves` hold the three measures in per cent, by method, run and step."""

    problem: MLP
    dimensions: Sequence[int]
    walk_epochs: int
    penalties: Sequence[float]
    curves: dict[str, list[Floats]] = attrs.field(factory=lambda: collections.defaultdict(list))

    def run(self, data: Dataset, test: Dataset, rng: np.random.Generator) -> None:
        """Train once by each method on `data`, and add the measures on `test` to `curves`."""

        def trainer(driver: str = "direct", **changes: float) -> NetworkTrainer:
            problem = MLP.from_options(self.problem.parameters() | changes)
            return problem.trainer(data, Session(driver, Settings()))

        plain, everyone = trainer(), np.ones(len(data.targets), bool)
        measure = _measurer(plain, test)

        def follow(name: str, each: NetworkTrainer, *rows: np.ndarray) -> Network:
            kept, labels = rows or (everyone, data.targets)
            networks = [step.point for step in each.steps(kept, labels, rng)]
            self.curves[name].append(np.array([measure(network) for network in networks]))
            return networks[-1]

        undefended = follow("undefended", plain)
        for k in self.dimensions:
            follow(f"walk, k={k}", trainer("walk", k=k, epochs=self.walk_epochs))
        wanted = {k: self.curves[f"walk, k={k}"][-1][-1, 0] for k in self.dimensions}
        looks: list[Floats] = []
        for network in _snapshots(plain, undefended, rng):
            looks.append(measure(network))
            if looks[-1][0] >= max(wanted.values()):
                break
        for k, accuracy in wanted.items():
            stop = next((look for look in looks if look[0] >= accuracy), looks[-1])
            self.curves[f"early stop, as k={k}"].append(stop[None])
        for penalty in self.penalties:
            follow(f"weight decay {penalty:g}", trainer(penalty=penalty))
        found = screen(plain.inputs(), data.targets)
        follow("auto", plain, found.kept, found.labels)

    def reproduction(self, title: str, notes: Sequence[str]) -> Reproduction:
        """Return the curves' means and standard deviations over runs, as a table and panels."""
        means = {name: np.mean(runs, axis=0) for name, runs in self.curves.items()}
        spreads = {name: np.std(runs, axis=0) for name, runs in self.curves.items()}
        header = ["method", *itertools.chain(*((measure, "sd") for measure in _MEASURES))]
        rows = [
            [name, *np.c_[means[name][-1], spreads[name][-1]].ravel().tolist()] for name in means
        ]

        def curve(name: str, at: int) -> Curve:
            mean, spread = means[name][:, at], spreads[name][:, at]
            if len(mean) == 1:  # an early stop is drawn as a level
                return Curve(name, [0.1, 1], mean.repeat(2), baseline=True)
            done = np.arange(1, len(mean) + 1) / len(mean)
            return Curve(name, done, mean, spread, baseline=not name.startswith("walk"))

        panels = [
            Panel(measure, "fraction of training", "per cent", [curve(name, at) for name in means])
            for at, measure in enumerate(_MEASURES)
        ]
        table = Table("At the end of training, in per cent", header, rows, digits=3)
        runs = len(self.curves["auto"])
        return Reproduction(f"{title} ({runs} run{'s' * (runs > 1)})", [table], panels, notes)


def _measurer(trainer: NetworkTrainer, test: Dataset) -> Callable[[Network], Floats]:
    backdoor = trainer.data.backdoor
    assert backdoor is not None
    stamped, backbone = backdoor.stamped(test), trainer.backbone
    seen = [backbone.features(e.features) if backbone else e.features for e in (test, stamped)]

    def measure(network: Network) -> Floats:
        clean, answers = (network.log_chances(each, trainer.classes).argmax(1) for each in seen)
        hits = (clean == test.targets, answers == stamped.targets, answers == backdoor.target)
        return np.array([100 * each.mean() for each in hits])

    return measure


def _snapshots(
    trainer: NetworkTrainer, like: Network, rng: np.random.Generator
) -> Iterator[Network]:
    """Undefended training, seen far more often than once an epoch."""
    problem, inputs = trainer.problem, torch.from_numpy(trainer.inputs().rows)
    module = perceptron((inputs.shape[1], *problem.widths(), trainer.classes), rng)
    adam, due = torch.optim.Adam(module.parameters(), problem.learning_rate), 1.0
    orders = (rng.permutation(len(inputs)) for _ in range(_MOST_EPOCHS))
    epochs = (Batches(inputs, trainer.targets[rows], rows, problem.batch, False) for rows in orders)
    for count, (rows, labels) in enumerate(itertools.chain.from_iterable(epochs), start=1):
        adam.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(module(rows), labels))
        adam.step()
        if count >= due:
            weights, biases = arrays_of(module)
            yield attrs.evolve(like, weights=weights, biases=biases)
            due = count * _LOOKS_APART
