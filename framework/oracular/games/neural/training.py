"""One network, trained by Adam on draws from a prior that may change as it goes."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from oracular import records
from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.errors import OracularError
from oracular.games.game import Context
from oracular.games.neural.draws import Draws
from oracular.games.neural.interface import SimulatedGame, SmoothGame
from oracular.games.neural.networks import Kind, forward, untrained
from oracular.games.neural.tensors import Device, torch
from oracular.games.strategies import Prior, Rule

_PILOT_DRAWS = 2048
_WIDTH = 48
_EVENLY = 0.25  # this share of the draws ignores the weights, so that no atom goes unseen
_BACKGROUND = 0.08
_DIFFERENCE = 1e-3  # of the outputs' spread


class Trainer:
    """Keeps the network and the optimiser's state, so that each call starts warm."""

    def __init__(
        self, game: SimulatedGame, first: Rule, batch: int, context: Context, on: Device
    ) -> None:
        self._game, self._rng, self._device = game, context.rng, on
        self._first, self._batch = first, batch
        self._weights = {
            name: on.single(array[0]).requires_grad_()
            for name, array in self._first.members.items()
        }
        # Centres and guesses stay out of single precision, where a large one would cost digits.
        self._scales = {name: on.double(array) for name, array in self._first.shared.items()}
        self._arrays = self._weights | {name: on.single(a) for name, a in self._scales.items()}
        for name in ("feature scale", "output scale"):
            self._arrays[name] = on.single([[0.0], [1.0]])
        self._optimiser = torch.optim.Adam(self._weights.values(), betas=(0.9, 0.99), fused=True)
        self._unit = 0.0

    @classmethod
    def fresh(cls, game: SimulatedGame, atoms: Floats, context: Context, on: Device) -> Self:
        rng = context.rng
        # The pilot only sets the scales, to which each item of an equivariant network's draw adds.
        items = game.domain.dim if game.network is Kind.EQUIVARIANT else 1
        count = int(np.clip(16 * _PILOT_DRAWS // items, 64, _PILOT_DRAWS))
        pilot = game.simulate(atoms[rng.integers(len(atoms), size=count)], rng)
        first = untrained(game.network, pilot, _WIDTH, game.output_limits, rng)
        # An equivariant network learns from each item of a draw.
        batch = max(512 // int(np.prod(pilot.targets.shape[1:-1]) ** 0.75), 16)
        return cls(game, first, batch, context, on)

    @classmethod
    def restored(cls, game: SimulatedGame, state: Any, context: Context, on: Device) -> Self:
        trainer = cls(game, records.structure(state["rule"], Rule), state["batch"], context, on)
        trainer._unit = state["unit"]
        moments = [{key: on.single(value) for key, value in each.items()} for each in state["adam"]]
        optimiser = trainer._optimiser
        optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(enumerate(moments))})
        return trainer

    def state(self) -> Any:
        """What `restored` needs in order to go on exactly as this trainer would."""
        adam = [
            {key: self._device.fetch(value) for key, value in self._optimiser.state[each].items()}
            for each in self._weights.values()
        ]
        rule = records.unstructure(self.rule())
        return {"rule": rule, "batch": self._batch, "unit": self._unit, "adam": adam}

    def rule(self) -> Rule:
        members = {name: self._device.fetch(each)[None] for name, each in self._weights.items()}
        return attrs.evolve(self._first, members=members)

    def train(self, prior: Prior, rates: Sequence[float]) -> tuple[Floats, Floats]:
        """Takes a step at each rate. Gives each atom's total loss on the way, and its draws."""
        count, size = len(rates) * self._batch, len(prior.weights)
        prior = self._with_background(prior)
        shares = (1 - _EVENLY) * prior.weights + _EVENLY / len(prior.weights)
        spaced = (np.arange(count) + self._rng.random()) / count
        chosen = self._rng.permutation(np.searchsorted(np.cumsum(shares)[:-1], spaced))
        atoms, draws = self._simulate(prior.atoms[chosen])
        centre, spread = self._scales["feature scale"]
        standard = (draws.inputs.features - centre) / spread
        inputs = attrs.evolve(draws.inputs, features=standard, guess=None).map(self._device.single)
        centre, spread = self._scales["output scale"]
        guess = centre + (0 * draws.targets if draws.inputs.guess is None else draws.inputs.guess)
        importance = self._device.double((prior.weights / shares)[chosen] / self._batch)
        seen = []
        for step, rate in enumerate(rates):
            check_time()
            part = slice(step * self._batch, (step + 1) * self._batch)
            raw = forward(self._first.family, self._arrays, inputs.map(lambda a: a[part]), torch)  # noqa: B023
            outputs = guess[part] + spread * raw
            losses = self._losses(outputs, draws.map(lambda a: a[part]), atoms[part])  # noqa: B023
            self._unit = self._unit or float(losses.detach().abs().mean()) or 1.0
            self._step(losses @ importance[part] / self._unit, rate)
            seen.append(losses.detach())
        losses = self._device.fetch(torch.cat(seen))
        if not np.isfinite(losses).all():
            atom = prior.atoms[chosen[np.isfinite(losses).argmin()]]
            raise OracularError(f"a simulated loss at {atom} is not finite")
        totals, counts = np.bincount(chosen, losses, size), np.bincount(chosen, minlength=size)
        return totals[:size].astype(float), counts[:size].astype(float)

    def _with_background(self, prior: Prior) -> Prior:
        """Fresh points from all over, or the network would learn that only the atoms occur."""
        count = len(prior.weights) // 2 + 8
        atoms = np.concatenate([prior.atoms, self._game.domain.sample(count, self._rng)])
        extra = np.full(count, _BACKGROUND / count)
        return Prior(atoms, np.append((1 - _BACKGROUND) * prior.weights, extra))

    def _simulate(self, atoms: Floats) -> tuple[torch.Tensor, Draws]:
        game, on_device = self._game, self._device.double(atoms)
        if isinstance(game, SmoothGame):
            noise = self._device.double(game.noise(len(atoms), self._rng))
            return on_device, game.transform(on_device, noise, torch)
        return on_device, game.simulate(atoms, self._rng).map(self._device.double)

    def _step(self, objective: torch.Tensor, rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        torch.autograd.backward(objective)
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 5.0)
        self._optimiser.step()

    def _losses(self, outputs: torch.Tensor, draws: Draws, atoms: torch.Tensor) -> torch.Tensor:
        loss, fetch = self._game.loss, self._device.fetch
        if loss.portable:
            return torch.as_tensor(loss(outputs, draws, atoms, torch))
        at, rest = fetch(outputs), (draws.map(fetch), fetch(atoms), np)
        slopes = np.empty_like(at)
        for index in np.ndindex(at.shape[1:]):
            shift = np.zeros(at.shape[1:])
            shift[index] = step = _DIFFERENCE * self._first.shared["output scale"][1, index[-1]]
            slopes[:, *index] = (loss(at + shift, *rest) - loss(at - shift, *rest)) / (2 * step)
        # Zero in value, and the loss's slope in gradient.
        tangent = ((outputs - outputs.detach()) * self._device.double(slopes)).flatten(1).sum(1)
        return self._device.double(loss(at, *rest)) + tangent
