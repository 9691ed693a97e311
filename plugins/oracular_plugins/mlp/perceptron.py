"""The torch side of a perceptron: its layers, and its batches."""

import itertools
import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from oracular.arrays import Ints
from oracular.devices import torch
from oracular_plugins.mlp.models import Singles


def perceptron(widths: Sequence[int], rng: np.random.Generator) -> torch.nn.Sequential:
    """Return a ReLU network with layers of these widths, initialised as torch does but by `rng`."""
    layers: list[torch.nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        layer, reach = torch.nn.Linear(inputs, outputs, device="meta"), 1 / math.sqrt(inputs)
        weight = (2 * rng.random((outputs, inputs), np.float32) - 1) * reach
        layer.weight = torch.nn.Parameter(torch.from_numpy(weight))
        layer.bias = torch.nn.Parameter(torch.from_numpy(np.zeros(outputs, np.float32)))
        layers += [layer, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


def arrays_of(module: torch.nn.Module) -> tuple[list[Singles], list[Singles]]:
    """Copies of the weights, and of the biases."""
    arrays = [each.detach().cpu().numpy().copy() for each in module.parameters()]
    return arrays[::2], arrays[1::2]


@attrs.frozen(eq=False)
class Batches:
    """Batches of some rows of a matrix that is already on its device."""

    inputs: torch.Tensor
    labels: Ints  # of those rows
    rows: Ints
    size: int
    shuffled: bool = True

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.size)

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        order = (
            torch.randperm(len(self.rows), device="cpu").numpy() if self.shuffled else slice(None)
        )
        rows, labels = (
            torch.from_numpy(each[order]).to(self.inputs.device).tensor_split(len(self))
            for each in (self.rows, self.labels)
        )
        for chosen, answers in zip(rows, labels, strict=True):
            yield self.inputs.index_select(0, chosen), answers
