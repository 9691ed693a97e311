"""The risk of a network in a game that has a simulator. Only `PathwiseRisk` needs torch."""

import functools

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.game import Context, Game
from oracular.games.neural.networks import NetworkRule, outputs_of
from oracular.games.oracles import Objective
from oracular.games.simulation import FIRST_DRAWS, Sampler, SimulatedRisk, searched_maximum
from oracular.games.simulator import Reparameterised, Simulator
from oracular.games.strategies import Prior, Rule


def simulator_of(game: Game) -> Simulator:
    """Return the game's simulator, or raise `InputError` if it has none."""
    if (simulator := game.simulator()) is None:
        raise InputError("the neural oracle needs a game with a simulator, and this has none")
    return simulator


def network_sampler(game: Game, network: Rule) -> Sampler:
    """Return a function that simulates a network's losses at one atom, in NumPy."""
    simulator = simulator_of(game)

    def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        atoms = np.tile(atom, (count, 1))
        draws = simulator.draw(atoms, rng)
        return np.asarray(simulator.loss(outputs_of(network, draws.inputs, rng), draws, atoms, np))

    return sample


def simulated_network_risk(game: Game, network: Rule, context: Context) -> Objective:
    """Return a network's risk function by simulation, with exact gradients if the draws allow."""
    simulator = simulator_of(game)
    if not isinstance(simulator.draw, Reparameterised):
        return SimulatedRisk(network_sampler(game, network), game.domain, context)
    from oracular.games.neural.pathwise import PathwiseRisk

    assert isinstance(network, NetworkRule)
    return PathwiseRisk(simulator.draw, simulator.loss, network, game.domain, context)


def network_risk(game: Game, network: Rule, context: Context) -> Objective:
    """Return a network's risk function: the simulator's own if it has one, or a simulated one."""
    risk = simulator_of(game).risk or functools.partial(simulated_network_risk, game)
    return risk(network, context)


def network_upper_bound(
    game: Game, network: Rule, prior: Prior, context: Context, first_draws: int = FIRST_DRAWS
) -> Bound:
    """Search a network's risk, and score its peaks and the prior's heaviest atoms on fresh draws.

    `first_draws` is the least number at each point. Fewer suit a costly, nearly normal loss.
    """
    return searched_maximum(
        network_sampler(game, network),
        lambda harder: game.max_oracle(harder).maximise(
            network_risk(game, network, harder), game.domain, harder.rng, prior.atoms
        ),
        context,
        suspects=prior.atoms[np.argsort(-prior.weights)[:128]],
        first_draws=first_draws,
    )
