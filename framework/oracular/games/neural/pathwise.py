"""A network's risk on reparameterised draws, with gradients by differentiating each draw."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.context import Context
from oracular.games.domains import Domain
from oracular.games.neural.networks import NetworkRule, forward
from oracular.games.neural.tensors import Device, torch
from oracular.games.simulation import SimulatedRisk
from oracular.games.simulator import Loss, Reparameterised
from oracular.numerics.blocks import blocks


class PathwiseRisk(SimulatedRisk):
    """Draws are simulated and scored on the context's device."""

    def __init__(
        self, draw: Reparameterised, loss: Loss, rule: NetworkRule, domain: Domain, context: Context
    ) -> None:
        self._draw, self._loss, self._rule = draw, loss, rule
        self._device = Device(context.device)
        self._members = [
            {name: self._device.single(array) for name, array in arrays.items()}
            for arrays in rule.networks()
        ]
        self._draw_size = min(4 * domain.dim**2, 2**13)  # entries of temporary arrays
        super().__init__(self._sample, domain, context)

    def slopes(self, points: Floats, rng: np.random.Generator) -> Floats:
        count = max(self.draws // 16, 8)
        rows, gradients = np.repeat(points, count, axis=0), []
        for block in blocks(len(rows), self._draw_size):
            atoms = self._device.double(rows[block]).requires_grad_()
            (gradient,) = torch.autograd.grad(self._losses(atoms, rng).sum(), atoms)
            gradients.append(self._device.fetch(gradient))
        # A draw at which the simulator has a kink says nothing.
        each = np.nan_to_num(np.concatenate(gradients), nan=0, posinf=0, neginf=0)
        return np.asarray(each.reshape(len(points), count, -1).mean(axis=1))

    def _sample(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        atoms = self._device.double(atom).expand(count, -1)
        losses = [self._losses(atoms[block], rng) for block in blocks(count, self._draw_size)]
        return np.asarray(self._device.fetch(torch.cat(losses)))

    def _losses(self, atoms: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
        draw, rule = self._draw, self._rule
        draws = draw.transform(atoms, self._device.double(draw.noise(len(atoms), rng)), torch)
        inputs = draws.inputs.map(self._device.single)
        outputs = [forward(rule.kind, arrays, inputs, torch) for arrays in self._members]
        if not rule.randomised:
            outputs = [torch.stack(outputs).mean(0)]
        limits = self._device.double(rule.limits)
        losses = [self._loss(each.double().clip(*limits), draws, atoms, torch) for each in outputs]
        return torch.stack(losses).mean(0)
