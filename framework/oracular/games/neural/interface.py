"""The short way to write a game that can only be simulated. Nothing here imports torch.

A game subclasses `SimulatedGame`, and writes `simulate` and `estimator`. The latter turns data
into `Inputs` as `simulate` does, and hands them to `outputs_of`. A game that has other ways to be
solved as well keeps its own base class, and returns a `Simulator` from `Game.simulator`.
"""

from abc import abstractmethod
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context, Game
from oracular.games.neural.ascent import GradientAscent
from oracular.games.neural.networks import NetworkRule, outputs_of
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.neural.risks import network_upper_bound, simulated_network_risk
from oracular.games.oracles import BayesOracle, MaxOracle, Objective
from oracular.games.simulation import FIRST_DRAWS
from oracular.games.simulator import (
    ABSOLUTE,
    SQUARED,
    Array,
    Draws,
    Inputs,
    Kind,
    Loss,
    Reparameterised,
    Simulator,
)
from oracular.games.strategies import Prior, Rule

__all__ = [
    "ABSOLUTE",
    "SQUARED",
    "Array",
    "Draws",
    "Inputs",
    "Kind",
    "Loss",
    "NetworkRule",
    "SimulatedGame",
    "SmoothGame",
    "outputs_of",
]


class SimulatedGame(Game):
    """A game that the neural oracle solves, with an upper bound from simulation.

    Attributes:
        network: The architecture.
        loss: What scores the network's outputs.
        output_limits: Outputs are clipped to (low, high), each a number or one for each output.
        first_draws: The certificate's least number of draws at each peak.
    """

    network: Kind = Kind.PLAIN
    loss: Loss = SQUARED
    output_limits: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf)
    first_draws: int = FIRST_DRAWS
    tolerance = BayesOracle.finest_default

    @abstractmethod
    def simulate(self, atoms: Floats, rng: np.random.Generator) -> Draws:
        """Return one independent draw for each row of `atoms`, with `rng` as the only source."""

    def network_risk(self, rule: Rule, context: Context) -> Objective:
        """Return a network's risk function. Override it if that can be had without simulation."""
        return simulated_network_risk(self, rule, context)

    def simulator(self) -> Simulator:
        return Simulator(
            self.simulate, self.network, self.loss, self.output_limits, self.network_risk
        )

    def start(self, context: Context) -> Floats:
        return self.domain.sample(64, context.rng)

    def bayes_oracle(self, context: Context) -> BayesOracle:
        return NeuralOracle(self, context)

    def max_oracle(self, context: Context) -> MaxOracle:
        return GradientAscent(climbers=16 * context.effort)

    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        """Return None, since a network's mean risk bounds nothing. Exact posteriors would."""
        return None

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return network_upper_bound(self, rule, prior, context, self.first_draws)


class SmoothGame(SimulatedGame):
    """A simulated game whose draws are `Reparameterised`. Its loss must be portable."""

    @abstractmethod
    def noise(self, count: int, rng: np.random.Generator) -> Floats:
        """Return the randomness of that many draws."""

    @abstractmethod
    def transform(self, atoms: Array, noise: Array, xp: Any) -> Draws:
        """Return a draw for each row of `atoms` and of `noise`, differentiable in the atoms."""

    def simulate(self, atoms: Floats, rng: np.random.Generator) -> Draws:
        return self.simulator().draw(atoms, rng)

    def simulator(self) -> Simulator:
        return attrs.evolve(super().simulator(), draw=Reparameterised(self.noise, self.transform))
