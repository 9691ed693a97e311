"""The black box of a network's walk: some epochs of Adam."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs

from oracular.devices import torch
from oracular.errors import InputError, OracularError
from oracular.networks.neurons import Coordinates, Neurons
from oracular.subspace.solvers import BlackBoxSolver, Minimum

_USUAL_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}


@attrs.frozen(eq=False)
class Training:
    """The objective: a loss over batches, which depends on these parameters."""

    parameters: Sequence[torch.nn.Parameter]
    batches: Iterable[Any]
    loss_of: Callable[[Any], torch.Tensor]


class _Adam:
    """Torch's Adam in its functional form. The class imports torch's compiler, which takes a
    second, and its bookkeeping is a tenth of a small network's time."""

    def __init__(self, tensors: Sequence[torch.Tensor], rate: float, decay: float) -> None:
        from torch.optim.adam import adam  # `torch.optim` hides the module

        can_fuse = all(z.is_floating_point() and z.device.type in ("cpu", "cuda") for z in tensors)
        # Each tensor, its two moments, and its count of updates, which is on its device if fused.
        self._states = [
            (
                z,
                torch.zeros_like(z),
                torch.zeros_like(z),
                torch.zeros((), dtype=torch.float32, device=z.device if can_fuse else "cpu"),
            )
            for z in tensors
        ]
        self._update: Callable[..., None] = functools.partial(
            adam,
            fused=can_fuse or None,
            has_complex=any(z.is_complex() for z in tensors),
            lr=rate,
            weight_decay=decay,
            **_USUAL_ADAM,
        )

    def step(self) -> None:
        if used := [(z.grad, z, *rest) for z, *rest in self._states if z.grad is not None]:
            gradients, tensors, means, squares, counts = map(list, zip(*used, strict=True))
            self._update(tensors, gradients, means, squares, [], counts)


@attrs.frozen
class AdamSolver(BlackBoxSolver):
    """Its value is the mean loss over the batches of the last epoch, without the penalty.

    Gradients are taken of the module's own parameters and then projected, so the module is never
    wrapped, hooked or rebuilt.
    """

    monotone = False

    epochs: int
    learning_rate: float
    penalty: float = 0.0  # λ in λ‖w‖²/2, on all but biases and other vectors
    ceiling: float = math.inf  # a mean loss above this counts as divergence

    def solve(
        self, objective: Training, subspaces: Sequence[Any], starts: Sequence[Any]
    ) -> list[Minimum]:
        pairs = zip(subspaces, starts, strict=True)
        return [self._descend(objective, subspace.parts, start) for subspace, start in pairs]

    def _descend(
        self, training: Training, parts: Sequence[Any], start: Sequence[Coordinates]
    ) -> Minimum:
        held, found, groups = [], [], dict[tuple[float, float], list[torch.Tensor]]()
        for parameter, part, begin in zip(training.parameters, parts, start, strict=True):
            rate, moving = self.learning_rate, list[torch.Tensor]([parameter])
            if isinstance(part, Neurons):
                # Adam moves each coordinate by about the rate, and here there are fewer of them.
                rate *= math.sqrt(part.shared.shape[1] / (len(part.shared) + 1))
                held.append((parameter, part, moving := [z.clone() for z in begin]))
            with torch.no_grad():
                parameter.copy_(part.lift(begin))
            found.append(tuple(z.detach() for z in moving))
            groups.setdefault((rate, self.penalty * (parameter.ndim > 1)), []).extend(moving)
        optimisers = [_Adam(tensors, *settings) for settings, tensors in groups.items()]
        for _ in range(self.epochs):
            value = self._epoch(training, optimisers, held)
            finite = all(z.isfinite().all() for coordinates in found for z in coordinates)
            if not (finite and math.isfinite(value) and value <= self.ceiling):
                raise OracularError(
                    f"training diverged, with a loss of {value:.3g}: lower the learning rate"
                )
        return Minimum(tuple(found), value)

    def _epoch(self, training: Training, optimisers: Sequence[_Adam], held: Sequence[Any]) -> float:
        losses = []
        for batch in training.batches:
            for parameter in training.parameters:
                parameter.grad = None
            with torch.enable_grad():
                loss = training.loss_of(batch)
                if loss.numel() != 1:
                    raise InputError(f"the loss must be one number a batch, not {loss.numel()}")
                loss.backward()  # type: ignore[no-untyped-call]
            with torch.no_grad():
                for parameter, part, (along, across) in held:
                    is_used = parameter.grad is not None
                    slopes = part.project_spent(parameter.grad) if is_used else (None, None)
                    along.grad, across.grad = slopes
                for adam in optimisers:
                    adam.step()
                for parameter, part, coordinates in held:
                    part.lift_into(parameter, coordinates)
            losses.append(loss.detach())  # reading it now would make a GPU wait
        if not losses:
            raise InputError(
                "an epoch had no batches: pass a DataLoader or a list, not an iterator"
            )
        return float(torch.stack(losses).mean())
