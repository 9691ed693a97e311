"""A network's risk in a smooth game, with gradients by differentiating each draw."""

import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.games.game import Context
from oracular.games.neural.interface import SmoothGame
from oracular.games.neural.networks import forward, members_of
from oracular.games.neural.tensors import Device, torch
from oracular.games.simulation import SimulatedRisk
from oracular.games.strategies import Rule

_DRAWS_AT_ONCE = 2**15  # divided by the number of parameters


class PathwiseRisk(SimulatedRisk):
    """Draws are simulated and scored on the context's device."""

    def __init__(self, game: SmoothGame, rule: Rule, context: Context) -> None:
        self._game, self._rule, self._device = game, rule, Device(context.device)
        self._members = [
            {name: self._device.single(array) for name, array in arrays.items()}
            for arrays in members_of(rule)
        ]
        self._at_once = max(_DRAWS_AT_ONCE // game.domain.dim**2, 16) * 8
        super().__init__(self._sample, game.domain, context)

    def slopes(self, points: Floats, rng: np.random.Generator) -> Floats:
        count = max(self.draws // 16, 8)
        rows, gradients = np.repeat(points, count, axis=0), []
        for block in np.array_split(rows, -(-len(rows) // self._at_once)):
            atoms = self._device.double(block).requires_grad_()
            (gradient,) = torch.autograd.grad(self._losses(atoms, rng).sum(), atoms)
            gradients.append(self._device.fetch(gradient))
        # A draw at which the simulator has a kink says nothing.
        each = np.nan_to_num(np.concatenate(gradients), nan=0, posinf=0, neginf=0)
        return np.asarray(each.reshape(len(points), count, -1).mean(axis=1))

    def _sample(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        atoms = self._device.double(atom).expand(count, -1)
        losses = [self._losses(block, rng) for block in torch.split(atoms, self._at_once)]
        return np.asarray(self._device.fetch(torch.cat(losses)))

    def _losses(self, atoms: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
        check_time()
        game, rule = self._game, self._rule
        draws = game.transform(atoms, self._device.double(game.noise(len(atoms), rng)), torch)
        inputs = draws.inputs.map(self._device.single)
        outputs = [forward(rule.family, arrays, inputs, torch) for arrays in self._members]
        if not rule.randomised:
            outputs = [torch.stack(outputs).mean(0)]
        limits = self._device.double(rule.shared["limits"])
        losses = [game.loss(each.double().clip(*limits), draws, atoms, torch) for each in outputs]
        return torch.stack(losses).mean(0)
