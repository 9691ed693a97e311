"""What a game offers the neural oracle: simulated data, and a loss to score a network's outputs.

A function that takes `xp` is called with NumPy and its arrays, or with torch and its tensors.
"""

import enum
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.context import Context
from oracular.games.oracles import Objective
from oracular.games.strategies import Rule

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""


class Kind(enum.StrEnum):
    """A network's architecture, by what reordering the items of a data set does to its outputs."""

    PLAIN = "plain network"  # there are no items
    INVARIANT = "invariant network"  # g(Σ h(xᵢ)), as in Proposition 5.5 of the thesis
    EQUIVARIANT = "equivariant network"  # f(xᵢ, Σ g(xᵢ, xⱼ)) for each i, as in Proposition 5.4


@attrs.frozen(eq=False)
class Inputs:
    """What a network is shown of some data sets, one for each entry of the first axis.

    Attributes:
        features: (draws, features) for a plain network, and otherwise (draws, items, features).
            They need no scaling.
        guess: A rough estimate, shaped as the outputs. The network learns what to add to it.
        repeats: How many times an invariant network counts each item, (draws, items).
    """

    features: Array
    guess: Array = None
    repeats: Array = None

    def map(self, change: Callable[[Array], Array]) -> "Inputs":
        """Return the inputs with `change` applied to each array, to slice or move them."""
        arrays = (self.features, self.guess, self.repeats)
        return Inputs(*(None if each is None else change(each) for each in arrays))


@attrs.frozen(eq=False)
class Draws:
    """Simulated data, with the outputs that would be best if the parameter were known.

    Attributes:
        inputs: The data, as the network sees them.
        targets: (draws, outputs), or for an equivariant network (draws, items, outputs).
        residual: A part of the loss that no output changes, (draws,).
    """

    inputs: Inputs
    targets: Array
    residual: Array = None

    def map(self, change: Callable[[Array], Array]) -> "Draws":
        """Return the draws with `change` applied to each array."""
        residual = None if self.residual is None else change(self.residual)
        return Draws(self.inputs.map(change), change(self.targets), residual)


@attrs.frozen
class Loss:
    """The loss of a network's outputs.

    Attributes:
        function: `function(outputs, targets, atoms, xp)` returns one loss for each draw, or terms
            along further axes that sum to it.
        portable: Whether it works on tensors. If not, it is differentiated numerically.
    """

    function: Callable[[Array, Array, Array, Any], Array]
    portable: bool = True

    def __call__(self, outputs: Array, draws: Draws, atoms: Array, xp: Any) -> Array:
        """Return the (draws,) losses, with their residuals."""
        losses = self.function(outputs, draws.targets, atoms, xp).reshape(len(outputs), -1).sum(1)
        return losses if draws.residual is None else losses + draws.residual


SQUARED = Loss(lambda outputs, targets, atoms, xp: (outputs - targets) ** 2)
ABSOLUTE = Loss(lambda outputs, targets, atoms, xp: abs(outputs - targets))


@attrs.frozen
class Reparameterised:
    """Draws that are a differentiable function of the parameter and of some noise.

    As a `Simulator`'s `draw`, it is run on the oracle's device, and searches use its exact
    gradients. The loss must then be portable.

    Attributes:
        noise: `noise(count, rng)` returns the randomness of that many draws.
        transform: `transform(atoms, noise, xp)` returns a draw for each row of both.
    """

    noise: Callable[[int, np.random.Generator], Floats]
    transform: Callable[[Array, Array, Any], Draws]

    def __call__(self, atoms: Floats, rng: np.random.Generator) -> Draws:
        """Return one draw for each row of `atoms`, in NumPy."""
        return self.transform(atoms, self.noise(len(atoms), rng), np)


@attrs.frozen(eq=False)
class Simulator:
    """All that is needed to train a network for a game.

    Attributes:
        draw: `draw(atoms, rng)` returns one independent draw for each row of `atoms`. Searches
            work better if one state of `rng` gives similar draws at similar atoms.
        network: The architecture.
        loss: What scores the outputs.
        output_limits: Outputs are clipped to (low, high), each a number or one for each output.
        risk: `risk(network, context)` returns a network's risk function, if the game has a better
            way to it than simulation.
    """

    draw: Callable[[Floats, np.random.Generator], Draws]
    network: Kind = Kind.PLAIN
    loss: Loss = SQUARED
    output_limits: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf)
    risk: Callable[[Rule, Context], Objective] | None = None
