"""Models that can only be simulated, which the neural oracle serves."""

from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.domains import Domain
from oracular.games.game import Context
from oracular.games.grid_search import mesh
from oracular.games.listings import Listing
from oracular.games.neural.interface import Draws, Inputs, Loss, SimulatedGame, outputs_of
from oracular.games.neural.risks import network_sampler
from oracular.games.strategies import Estimator, Prior, Rule
from oracular.models.functions import Simulator, check_width
from oracular.models.game import ModelGame
from oracular.models.model import Model
from oracular.models.payoff import Payoff
from oracular.models.table_rule import on_observations

_MOST_NUMBERS = 10_000


class SimulatorGame(ModelGame, SimulatedGame):
    most_atoms = 256
    idle_rounds = 4
    min_weight = 0.5

    def __init__(self, model: Model, simulator: Simulator, domain: Domain) -> None:
        if model.actions is not None or model.moments or model.loss == "log":
            raise InputError("actions, moments and log loss need a distribution, not a simulator")
        rng = np.random.default_rng(0)
        pilots = domain.sample(512, rng)
        check_width(simulator(pilots[:2], np.random.default_rng(0)).shape[1], _MOST_NUMBERS)
        data = simulator(pilots, rng)
        super().__init__(model, simulator, domain, Payoff(model, pilots, data), data.shape[1])
        if self.payoff.uses_data:
            raise InputError(
                "a target that depends on the data needs a distribution, not a simulator"
            )
        self._simulator = simulator
        if model.loss != "squared" or model.weight or model.criterion != "risk":
            self.loss = Loss(self._scored, portable=False)
        if model.target is None:
            self.output_limits = (domain.low, domain.high)

    def start(self, context: Context) -> Floats:
        """Worst cases favour corners and edges, which a search would find only a few a round."""
        dim, rng = self.domain.dim, context.rng
        corners = mesh(2, dim) if dim <= 7 else rng.integers(2, size=(128, dim))
        faces = rng.uniform(-1, 2, (min(16 * dim**2, 384), dim)).clip(0, 1)
        return np.unique(self.domain.from_unit(np.concatenate([corners, faces])), axis=0)

    def draws(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        return self._simulator(np.tile(atom, (count, 1)), rng)

    def simulate(self, atoms: Floats, rng: np.random.Generator) -> Draws:
        data = self._simulator(atoms, rng)
        return Draws(Inputs(data), np.array(self.payoff.targets(atoms, data)[:, 0]))

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        heaviest = prior.atoms[np.argsort(-prior.weights)[:128]]
        sample = network_sampler(self, rule)
        return self.assess_by_draws(sample, context, prior.atoms, heaviest).bound

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        return network_estimator(rule, rng)

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        return self.curves(self.network_risk(rule, context), context)

    def _scored(self, outputs: Floats, targets: Floats, atoms: Floats, xp: Any) -> Floats:
        return self.payoff.net(atoms, self.payoff.loss.each(outputs, targets[None])[0], None)


def network_estimator(rule: Rule, rng: np.random.Generator) -> Estimator:
    """A plain network on the data as they are. It needs none of the model's code."""
    width, outputs = (rule.scales[name].shape[1] for name in ("feature scale", "output scale"))
    return on_observations(lambda rows: outputs_of(rule, Inputs(rows), rng), width, outputs)
