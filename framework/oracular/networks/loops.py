"""The per-neuron walk on a user's own module (section 2.6.3 of the thesis)."""

import contextlib
import copy
import functools
import math
from collections import UserDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from oracular.checkpoints import once
from oracular.devices import torch
from oracular.errors import InputError, OracularError, unknown
from oracular.networks.adam import AdamSolver, Training
from oracular.networks.neurons import NeuronSampler
from oracular.problems import number, whole_number
from oracular.subspace import walk as random_walk
from oracular.subspace.samplers import ProductSampler

_HIGHEST_CROSS_ENTROPY = 100.0  # ten times that of a guess among 20,000 classes
_OF_NEURONS = (torch.nn.Linear, torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d)

_Layer: TypeAlias = str | torch.nn.Module


def walk(
    module: torch.nn.Module,
    batches: Iterable[Any],
    loss: Callable[[Any, Any], torch.Tensor] = torch.nn.functional.cross_entropy,
    *,
    k: int | None = 10,
    steps: int = 10,
    epochs: int = 1,
    layers: _Layer | Iterable[_Layer] | None = None,
    learning_rate: float = 1e-3,
    anneal: bool = False,
    penalty: float = 0.0,
    ceiling: float | None = None,
    batch_loss: Callable[[Any], torch.Tensor] | None = None,
    seed: Any = 0,
) -> Iterator[random_walk.Iterate[torch.nn.Module]]:
    """Train a torch module in place by the subspace walk, and yield after each step.

    In a step, each neuron of the chosen layers is held to a new random subspace that contains its
    weights, and Adam trains within it. Other parameters train freely.

    Args:
        module: The network, on any device.
        batches: An iterable that can be passed over many times, such as a `DataLoader`. A batch is
            `(*inputs, targets)`.
        loss: Maps the module's outputs and the targets to a scalar tensor.
        k: The dimension of each neuron's subspace, or None for plain Adam.
        steps: The number of steps.
        epochs: The passes over `batches` in each step.
        layers: The layers to hold, as names or modules. By default, all linear and convolutional
            ones.
        learning_rate: Adam's rate.
        anneal: Whether the rate falls evenly from step to step.
        penalty: The weight decay λ, in λ‖w‖²/2.
        ceiling: If the mean loss passes this, or is not finite, the module is put back as it was
            before that step, and an error is raised. It is 100 for mean cross-entropy.
        batch_loss: Maps a batch of any other kind to its loss, in place of `loss`.
        seed: The seed of the subspaces, the shuffling and dropout.

    Yields:
        Steps whose `value` is the mean loss over the last epoch, and whose `point` is `module`.
    """
    parameters = [each for each in module.parameters() if each.requires_grad]
    if not parameters:
        raise InputError("the module has no parameter to train: all are frozen")
    if any(map(torch.nn.parameter.is_lazy, parameters)):
        raise InputError("the module has lazy layers: pass one batch through it first")
    held = set() if k is None else _weights_of(module, layers)
    k = None if k is None else whole_number(2, 10**9)("k", k)
    sampler = ProductSampler([NeuronSampler(k if each in held else None) for each in parameters])
    if ceiling is None:
        has_a_scale = batch_loss is None and _is_mean_cross_entropy(loss)
        ceiling = _HIGHEST_CROSS_ENTROPY if has_a_scale else math.inf
    solver = AdamSolver(
        whole_number(1, 10**6)("epochs", epochs),
        number(1e-12, 1e12)("learning_rate", learning_rate),
        number(0, 1e12)("penalty", penalty),
        ceiling,
    )
    default = functools.partial(_loss_of, module, loss, next(module.parameters()).device)
    walker = _Walker(module, Training(parameters, batches, batch_loss or default), sampler)
    count = whole_number(1, 10**7)("steps", steps)
    rates = (learning_rate * (1 - anneal * step / count) for step in range(count))
    solvers = (attrs.evolve(solver, learning_rate=rate) for rate in rates)
    return walker.steps(solvers, np.random.default_rng(seed))


class _Walker:
    """Starts each step from the module as it stands, which is thus all that a checkpoint needs."""

    def __init__(
        self, module: torch.nn.Module, training: Training, sampler: ProductSampler
    ) -> None:
        self.module, self.training, self.sampler = module, training, sampler
        # A frozen normalisation layer would otherwise go on updating its running statistics.
        self.modes = {each: each.training and not _is_frozen(each) for each in module.modules()}

    def steps(
        self, solvers: Iterable[AdamSolver], rng: np.random.Generator
    ) -> Iterator[random_walk.Iterate[torch.nn.Module]]:
        for solver in solvers:
            value = once(functools.partial(self._step, solver, rng), float, rng, changes=self)
            yield random_walk.Iterate(self.module, value)

    def state(self) -> dict[str, Any]:
        # As bytes, since NumPy lacks some of torch's types.
        return {
            name: tensor.to("cpu", copy=True).contiguous().view(-1).view(torch.uint8).numpy()
            for name, tensor in self._tensors().items()
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state[name]).view(tensor.dtype).view(tensor.shape))

    def _tensors(self) -> dict[str, torch.Tensor]:
        changing = [(n, p) for n, p in self.module.named_parameters() if p.requires_grad]
        named = [*changing, *self.module.named_buffers()]
        # A sparse buffer, such as a graph, is a constant.
        return {n: t.detach() for n, t in named if t.layout is torch.strided and t.numel()}

    def _step(self, solver: AdamSolver, rng: np.random.Generator) -> float:
        before, point = self.state(), [each.detach() for each in self.training.parameters]
        try:
            with self._in_training(rng):
                steps = random_walk.walk(self.training, point, self.sampler, solver, rng, steps=1)
                return next(steps).value
        except (OracularError, KeyboardInterrupt):
            self.restore(before)
            raise

    @contextlib.contextmanager
    def _in_training(self, rng: np.random.Generator) -> Iterator[None]:
        """Shuffling and dropout follow the seed. The caller's modes and generators are kept."""
        outside = {each: each.training for each in self.modes}
        gpus = {each.device for each in self.training.parameters if each.is_cuda}
        try:
            for each, mode in self.modes.items():
                each.training = mode
            with torch.random.fork_rng(list(gpus)):
                seed = int(rng.integers(2**63))
                torch.default_generator.manual_seed(seed)
                for gpu in gpus:
                    torch.cuda.default_generators[gpu.index].manual_seed(seed)
                yield
        finally:
            self.module.zero_grad()
            for each, mode in outside.items():
                each.training = mode


def _is_mean_cross_entropy(loss: Any) -> bool:
    is_module = isinstance(loss, torch.nn.CrossEntropyLoss) and loss.reduction == "mean"
    return is_module or loss is torch.nn.functional.cross_entropy


def _is_frozen(module: torch.nn.Module) -> bool:
    has_buffers = any(True for _ in module.buffers(recurse=False))
    trains = [each.requires_grad for each in module.parameters()]
    return has_buffers and bool(trains) and not any(trains)


def _weights_of(
    module: torch.nn.Module, layers: _Layer | Iterable[_Layer] | None
) -> set[torch.Tensor]:
    """A layer that is named brings with it those that it holds."""
    named, weights = dict(module.named_modules(remove_duplicate=False)), set[torch.Tensor]()
    layers = module if layers is None else layers
    for layer in [layers] if isinstance(layers, str | torch.nn.Module) else layers:
        if isinstance(layer, str) and layer not in named:
            raise unknown("layer", layer, filter(None, named))
        chosen = named[layer] if isinstance(layer, str) else layer
        if chosen not in named.values():
            raise InputError(f"the layer {type(chosen).__name__} is no part of the module")
        own = [
            dict(each.named_parameters(recurse=False)).get("weight")
            for each in chosen.modules()
            if isinstance(each, _OF_NEURONS)
        ]
        if not (usable := {each for each in own if each is not None and each.requires_grad}):
            raise InputError(
                f"{type(chosen).__name__} has no linear or convolutional weight that is trained"
            )
        weights |= usable
    return weights


def _loss_of(
    module: torch.nn.Module, loss: Callable[[Any, Any], Any], device: torch.device, batch: Any
) -> Any:
    if not isinstance(batch, list | tuple) or len(batch) < 2:
        raise InputError("a batch must be (inputs, targets): for any other kind, pass batch_loss")
    *inputs, targets = (_moved(each, device) for each in batch)
    return loss(module(*inputs), targets)


def _moved(part: Any, device: torch.device) -> Any:
    """A copy of a batch's part with its tensors on `device`, in containers of the same types."""
    if hasattr(part, "to"):
        return part.to(device)
    if isinstance(part, Mapping):
        moved = {name: _moved(each, device) for name, each in part.items()}
        if isinstance(part, dict | UserDict):
            part = copy.copy(part)  # a subclass's constructor may take other arguments
            for name, each in moved.items():
                part[name] = each
            return part
        try:
            return type(part)(moved)  # type: ignore[call-arg]
        except TypeError:
            return moved
    if isinstance(part, list | tuple):
        return getattr(part, "_make", type(part))([_moved(each, device) for each in part])
    return part
