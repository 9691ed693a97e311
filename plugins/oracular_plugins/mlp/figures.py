"""Figures 2.3 and 2.4: the per-neuron walk against backdoors with clean labels."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from oracular import InputError
from oracular.datasets import images
from oracular.datasets.data import like
from oracular.poisoning import backdoors
from oracular.reproductions import Reproduction, Request
from oracular_plugins.mlp.comparison import TrainingCurves
from oracular_plugins.mlp.problem import MLP

_CIFAR_RECORD = 1 + 3 * 32 * 32
_ADDED = (
    "The thesis prints curves and no values, and compares the walk only with undefended training. "
    "Weight decay, early stopping and auto are added here. Each run draws its own patch, place and "
    "classes. An early stop is the first look at undefended training that finds it as accurate on "
    "clean images as that walk ends up."
)


def figure_2_3(request: Request) -> Reproduction:
    """Reproduce the thesis's Figure 2.3, on a backdoor in MNIST, from `request.data`."""
    if request.data is None:
        raise InputError("figure-2.3 needs --data: the folder of MNIST's IDX files")
    training, test = (images.read(request.data, part).labelled() for part in ("train", "test"))
    runs, rows, epochs = (1, 10_000, 1) if request.quick else (5, None, 5)
    problem = MLP(epochs=1, learning_rate=0.001)
    data = problem.dataset(*(each[:rows] for each in training))
    comparison = TrainingCurves(problem, (5, 15), epochs, (0.001, 0.003))
    for run in range(runs):
        poisoned, _ = problem.poison(data, backdoors.clean_label, 0.033, request.rng)
        comparison.run(poisoned, like(data.encoding, data.classes, *test), request.rng)
        request.watch(run + 1, {"of": runs})
    note = (
        f"A 784-100-100-100-10 network on {len(data.targets):,} images, of which a third of one "
        "class are poisoned. They are made hard by mixing in other images, where the thesis uses "
        f"ART's adversarial noise. A walk takes {10 * epochs} epochs in 10 steps; the rest take 10."
    )
    return comparison.reproduction("Figure 2.3: a clean-label backdoor in MNIST", [note, _ADDED])


def figure_2_4(request: Request) -> Reproduction:
    """Reproduce the thesis's Figure 2.4, on CIFAR-10 with a ResNet-18, from `request.data`."""
    weights = sorted(request.data.glob("*.safetensors")) if request.data else []
    if request.data is None or len(weights) != 1:
        raise InputError(
            "figure-2.4 needs --data: a folder with CIFAR-10 (its binary version, or train.npz and "
            "test.npz) and one .safetensors file of a pretrained ResNet-18"
        )
    runs, rows = (1, 1000) if request.quick else (5, 4000)
    problem = MLP(backbone=str(weights[0]), resolution=64)
    data = problem.dataset(*(each[:rows] for each in _cifar(request.data, "train")))
    test = like(
        data.encoding, data.classes, *(each[:rows] for each in _cifar(request.data, "test"))
    )
    comparison = TrainingCurves(attrs.evolve(problem, epochs=2), (5, 10, 25), 2, (0.01, 0.1))
    for run in range(runs):
        poisoned, _ = problem.poison(data, backdoors.hidden_trigger, 0.03, request.rng)
        comparison.run(poisoned, test, request.rng)
        request.watch(run + 1, {"of": runs})
    note = (
        f"The last layer of a ResNet-18 at 64 by 64 pixels is trained on {len(data.targets):,} "
        "images, 3% of them poisoned, for 10 steps of 2 epochs. The thesis pretrains a network of "
        "its own. The attack's success is measured on its source class."
    )
    return comparison.reproduction("Figure 2.4: a hidden trigger in CIFAR-10", [note, _ADDED])


def _cifar(folder: Path, part: str) -> tuple[Any, Any]:
    """The Python version of CIFAR-10 is a pickle, which could run code, so it is not read."""
    if (packed := folder / f"{part}.npz").exists():
        return images.read(packed, part).labelled()
    path = folder / ("data_batch_1.bin" if part == "train" else "test_batch.bin")
    try:
        records = np.fromfile(path, np.uint8).reshape(-1, _CIFAR_RECORD)
    except (OSError, ValueError) as error:
        raise InputError(f"there is no {packed}, and {path} cannot be read: {error}") from error
    return records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0]
