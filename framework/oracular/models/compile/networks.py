"""What the neural oracle trains on for a model, and the rule that it gives."""

from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np
import scipy

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.neural.networks import NetworkRule, outputs_of
from oracular.games.simulator import SQUARED, Draws, Inputs, Loss, Simulator
from oracular.models.grids.table_rule import DataRange
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.model import Model
from oracular.models.statement.rules import ModelRule

_LOGIT_SCALE = 4.0  # a network's outputs are scaled to its targets, so probabilities are stretched


@attrs.frozen(eq=False)
class ModelNetwork(ModelRule):
    """A plain network on the data as the user has them.

    Attributes:
        network: The weights.
        headings: A name for each output.
        gives_logits: Whether the estimates are the softmax of the network's outputs or, if there
            is only one, its logistic function.
        data_range: The data that the model can give, if that is known.
    """

    family = "model-network"

    network: NetworkRule
    headings: tuple[str, ...]
    gives_logits: bool = False
    data_range: DataRange | None = None

    @classmethod
    def of(
        cls, network: NetworkRule, problem: DecisionProblem, data_range: DataRange | None = None
    ) -> Self:
        """Return the rule of a network that was trained on `simulator_for(problem, ...)`."""
        return cls(network, problem.payoff.headings, _takes_chances(problem.model), data_range)

    @property
    def width(self) -> int:
        return int(self.network.scales["feature scale"].shape[1])

    def estimates(self, rows: Floats, rng: np.random.Generator) -> Floats:
        rows = self.data_range.wrapped(rows) if self.data_range else rows
        outputs = outputs_of(self.network, Inputs(rows), rng)
        return _chances(outputs) if self.gives_logits else outputs

    def excludes(self, rows: Floats) -> Bools:
        return self.data_range.excludes(rows) if self.data_range else np.zeros(len(rows), bool)


def simulator_for(
    problem: DecisionProblem, draw: Callable[[Floats, np.random.Generator], Floats]
) -> Simulator:
    """Return what to train on, where `draw(atoms, rng)` gives a row of data for each atom."""
    model, payoff, domain = problem.model, problem.payoff, problem.domain
    if payoff.constrained:
        raise InputError("limits on the prior's moments need the table oracle")
    stretch = _LOGIT_SCALE if _takes_chances(model) else 1

    def simulate(atoms: Floats, rng: np.random.Generator) -> Draws:
        data = draw(atoms, rng)
        targets = payoff.paired_targets(atoms, data)
        if model.actions is not None:
            targets = np.eye(len(model.actions))[payoff.loss.of_target(targets).argmin(axis=1)]
        return Draws(Inputs(data), stretch * targets)

    def score(outputs: Floats, targets: Floats, atoms: Floats, xp: Any) -> Floats:
        values = _chances(outputs) if _takes_chances(model) else outputs
        if model.actions is None:
            return payoff.net(atoms, payoff.loss.each(values, targets[None] / stretch)[0], None)
        losses = payoff.loss.of_target(payoff.paired_targets(atoms, atoms[:0]))
        return payoff.net(atoms, np.vecdot(losses, values), None)

    is_plain = model.loss == "squared" and not model.weight and model.criterion == "risk"
    simulator = Simulator(simulate, loss=SQUARED if is_plain else Loss(score, portable=False))
    if model.target is None and not _takes_chances(model):
        return attrs.evolve(simulator, output_limits=(domain.low, domain.high))
    return simulator


def _takes_chances(model: Model) -> bool:
    return model.actions is not None or model.loss == "log"


def _chances(logits: Floats) -> Floats:
    logits = logits.clip(-30, 30)  # so that no probability rounds to 0 or 1
    return scipy.special.softmax(logits, 1) if logits.shape[1] > 1 else scipy.special.expit(logits)
