"""One network, trained by Adam on draws from a prior that may change as it goes."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from oracular import records
from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.errors import OracularError
from oracular.games.game import Context, Game
from oracular.games.neural.networks import NetworkRule, forward, untrained
from oracular.games.neural.risks import simulator_of
from oracular.games.neural.tensors import Device, torch
from oracular.games.simulator import Draws, Kind, Reparameterised
from oracular.games.strategies import Prior

_PILOT_DRAWS = 2048
_WIDTH = 48
_EVENLY = 0.25  # this share of the draws ignores the weights, so that no atom goes unseen
_BACKGROUND = 0.08
_DIFFERENCE = 1e-3  # of the outputs' spread


class AdamTrainer:
    """Keeps the network and the optimiser's state, so that each call starts warm."""

    def __init__(
        self, game: Game, first: NetworkRule, batch: int, context: Context, on: Device
    ) -> None:
        self._domain, self._simulator = game.domain, simulator_of(game)
        self._rng, self._device = context.rng, on
        self._first, self._batch = first, batch
        self._weights = {
            name: on.single(array[0]).requires_grad_() for name, array in self._first.layers.items()
        }
        # Centres and guesses stay out of single precision, where a large one would cost digits.
        self._scales = {name: on.double(array) for name, array in self._first.scales.items()}
        self._arrays = self._weights | {name: on.single(a) for name, a in self._scales.items()}
        for name in ("feature scale", "output scale"):
            self._arrays[name] = on.single([[0.0], [1.0]])
        self._optimiser = torch.optim.Adam(self._weights.values(), betas=(0.9, 0.99), fused=True)
        self._unit = 0.0

    @classmethod
    def fresh(cls, game: Game, atoms: Floats, context: Context, on: Device) -> Self:
        """Return the trainer of a new network, scaled to draws at `atoms`."""
        rng, simulator = context.rng, simulator_of(game)
        # The pilot only sets the scales, to which each item of an equivariant network's draw adds.
        items = game.domain.dim if simulator.network is Kind.EQUIVARIANT else 1
        count = int(np.clip(16 * _PILOT_DRAWS // items, 64, _PILOT_DRAWS))
        pilot = simulator.draw(atoms[rng.integers(len(atoms), size=count)], rng)
        first = untrained(simulator.network, pilot, _WIDTH, simulator.output_limits, rng)
        # An equivariant network learns from each item of a draw.
        batch = max(512 // int(np.prod(pilot.targets.shape[1:-1]) ** 0.75), 16)
        return cls(game, first, batch, context, on)

    @classmethod
    def restored(cls, game: Game, state: Any, context: Context, on: Device) -> Self:
        """Return the trainer that gave `state`."""
        trainer = cls(
            game, records.structure(state["rule"], NetworkRule), state["batch"], context, on
        )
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

    def rule(self) -> NetworkRule:
        """Return the network as it is now."""
        layers = {name: self._device.fetch(each)[None] for name, each in self._weights.items()}
        return attrs.evolve(self._first, layers=layers)

    def train(self, prior: Prior, rates: Sequence[float]) -> tuple[Floats, Floats]:
        """Take a step at each learning rate. Return each atom's total loss and number of draws."""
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
            raw = forward(self._first.kind, self._arrays, inputs.map(lambda a: a[part]), torch)  # noqa: B023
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
        atoms = np.concatenate([prior.atoms, self._domain.sample(count, self._rng)])
        extra = np.full(count, _BACKGROUND / count)
        return Prior(atoms, np.append((1 - _BACKGROUND) * prior.weights, extra))

    def _simulate(self, atoms: Floats) -> tuple[torch.Tensor, Draws]:
        draw, on_device = self._simulator.draw, self._device.double(atoms)
        if isinstance(draw, Reparameterised):
            noise = self._device.double(draw.noise(len(atoms), self._rng))
            return on_device, draw.transform(on_device, noise, torch)
        return on_device, draw(atoms, self._rng).map(self._device.double)

    def _step(self, objective: torch.Tensor, rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        torch.autograd.backward(objective)
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 5.0)
        self._optimiser.step()

    def _losses(self, outputs: torch.Tensor, draws: Draws, atoms: torch.Tensor) -> torch.Tensor:
        loss, fetch = self._simulator.loss, self._device.fetch
        if loss.portable:
            return torch.as_tensor(loss(outputs, draws, atoms, torch))
        at, rest = fetch(outputs), (draws.map(fetch), fetch(atoms), np)
        slopes = np.empty_like(at)
        for index in np.ndindex(at.shape[1:]):
            shift = np.zeros(at.shape[1:])
            shift[index] = step = _DIFFERENCE * self._first.scales["output scale"][1, index[-1]]
            slopes[:, *index] = (loss(at + shift, *rest) - loss(at - shift, *rest)) / (2 * step)
        # Zero in value, and the loss's slope in gradient.
        tangent = ((outputs - outputs.detach()) * self._device.double(slopes)).flatten(1).sum(1)
        return self._device.double(loss(at, *rest)) + tangent
