"""A game stated only as a simulator: a proportion from nine flips, under absolute loss."""

import attrs
import numpy as np

import oracular
from oracular.games.domains import Box
from oracular.games.exchange import Exchange
from oracular.games.neural.interface import ABSOLUTE, Draws, Inputs, SimulatedGame, outputs_of
from oracular.games.problem import Experiment, GameProblem


class Flips(SimulatedGame):
    domain = Box(0, 1)
    parameter_names = ("p",)
    loss = ABSOLUTE
    output_limits = (0, 1)

    def simulate(self, atoms, rng):
        heads = (rng.random((len(atoms), 9)) < atoms).sum(axis=1, keepdims=True)
        return Draws(Inputs(heads), targets=atoms)

    def estimator(self, rule, rng):
        return lambda heads: outputs_of(rule, Inputs(np.reshape(heads, (-1, 1))), rng)[:, 0]


@attrs.frozen
class FlipsProblem(GameProblem):
    name = "flips"

    def game(self):
        return Flips()

    def experiment(self):  # optional: lets the conformance checks try the estimator on data
        def losses(estimator, atom, count, rng):
            return abs(estimator(rng.binomial(9, atom[0], count)) - atom[0])

        return Experiment(losses)


# One round, for a first look. Without `driver` it plays until the upper bound settles.
solution = oracular.solve(FlipsProblem(), driver=Exchange(most_rounds=1), tolerance=0.2)
print(f"worst-case mean absolute error: at most {solution.upper:.3f}")
print("estimates for 0 to 9 heads:", solution.estimator(np.arange(10)).round(2))
