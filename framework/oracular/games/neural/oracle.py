"""The neural Bayes oracle. Its replies are not Bayes rules, so their mean risk bounds nothing."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from oracular.games.game import Context, Game
from oracular.games.neural.networks import NetworkRule
from oracular.games.neural.risks import network_risk, simulator_of
from oracular.games.oracles import BayesOracle, Objective, Response
from oracular.games.strategies import Prior, Rule

if TYPE_CHECKING:
    from oracular.games.neural.training import AdamTrainer

_STEPS_A_PRIOR = 8  # training steps between updates of the prior
_LARGE_CHANGE = 0.5  # a prior whose weights have moved this much in all needs a full training
_FIRST_RATE = 5e-3
_PRIOR_RATE = 1.0
_TEMPERATURE = 2e-3  # an atom whose risk is lower by this fraction keeps 1/e of the weight


class NeuralOracle(BayesOracle):
    """Trains one network further at every call. Building it imports torch.

    The game may suggest a value for each argument after `steps`.

    Args:
        game: A game with a simulator.
        context: The run's settings.
        steps: Training steps for the first game on atoms. Later ones take up to three times that.
        min_weight: The least starting weight of an atom, as a share of the uniform weight. A very
            light atom gets too few draws to gain weight, whatever its risk. The default is 0.001.
        idle_rounds: A driver stops after this many rounds without progress. The default is 8.
        finest_default: The default tolerance is no finer than this. The default is 0.05.
    """

    exact = False

    def __init__(
        self,
        game: Game,
        context: Context,
        *,
        steps: int = 600,
        min_weight: float | None = None,
        idle_rounds: int | None = None,
        finest_default: float | None = None,
    ) -> None:
        simulator_of(game)
        from oracular.games.neural.tensors import Device

        suggested = game.suggestions.get
        self._min_weight = min_weight or suggested("min_weight", 1e-3)
        self.idle_rounds = idle_rounds or suggested("idle_rounds", self.idle_rounds)
        self.finest_default = finest_default or suggested("finest_default", self.finest_default)
        self._game, self._context, self._steps = game, context, steps
        self._device = Device(context.device)
        self._trainer: AdamTrainer | None = None
        self._steps_taken = 0
        self._weights = np.zeros(0)  # of the prior that was last replied to
        self._seed = int(context.rng.integers(2**63))

    def respond(self, prior: Prior) -> Response:
        """Train on the prior. The risks are means over the latest training draws, so rough."""
        before, self._weights = self._weights, prior.weights
        changed = (
            before.shape == prior.weights.shape
            and abs(before - prior.weights).sum() > _LARGE_CHANGE
        )
        is_warm = self._trainer is not None and not changed
        repeats = max(self._steps // (_STEPS_A_PRIOR * (16 if is_warm else 1)), 1)
        rate = self._rate() / (2 if is_warm else 1)
        trainer = self._trainer_for(prior)
        spent = [trainer.train(prior, [rate] * _STEPS_A_PRIOR) for _ in range(repeats)]
        totals, counts = np.sum(spent[-8:], axis=0)
        self._steps_taken += repeats * _STEPS_A_PRIOR
        risks = np.where(counts > 0, totals / np.maximum(counts, 1), totals.sum() / counts.sum())
        return Response(prior, trainer.rule(), risks)

    def risk(self, rule: Rule) -> Objective:
        # The same draws for every rule, so that noise matters less in comparing two.
        context = attrs.evolve(self._context, rng=np.random.default_rng(self._seed))
        return network_risk(self._game, rule, context)

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        """Train the network while moving the prior's weight to the atoms of higher risk."""
        steps = min(self._steps + self._steps_taken // 3, 3 * self._steps)
        left = np.linspace(1, 0, max(steps // _STEPS_A_PRIOR, 2), endpoint=False)
        rate, trainer = self._rate(), self._trainer_for(start)
        logs = np.log(np.maximum(start.weights, self._min_weight / len(start.weights)))
        late = np.zeros((3, len(logs)))
        for remaining in left:
            weights = np.exp(logs - logs.max())
            weights /= weights.sum()
            rates = [rate * remaining] * _STEPS_A_PRIOR
            totals, counts = trainer.train(Prior(start.atoms, weights), rates)
            risks = totals / np.maximum(counts, 1)
            mean = weights @ risks / (weights @ (counts > 0))
            excess = np.where(counts > 0, risks - mean, 0) / (abs(mean) or 1)
            # An atom with few draws moves more slowly, or noise would hand it all the weight.
            pace = _PRIOR_RATE * (0.2 + 0.8 * remaining) * counts / (counts + 32)
            logs += pace * (np.clip(excess, -1, 1) - _TEMPERATURE * (logs - weights @ logs))
            if remaining <= 0.5:
                late += [weights, totals, counts]
        self._steps_taken += len(left) * _STEPS_A_PRIOR
        prior = Prior(start.atoms, late[0] / late[0].sum())
        return Response(prior, trainer.rule(), late[1] / np.maximum(late[2], 1))

    def condensed(self, replies: Rule) -> Rule:
        """Average the weights of the later networks, which are close enough for that to work."""
        assert isinstance(replies, NetworkRule)
        means = {
            name: each[len(each) // 4 :].mean(axis=0, keepdims=True)
            for name, each in replies.layers.items()
        }
        return attrs.evolve(replies, layers=means)

    def state(self) -> Any:
        """Return what a checkpoint needs in order to resume the training."""
        trainer = self._trainer and self._trainer.state()
        return {"steps": self._steps_taken, "weights": self._weights, "trainer": trainer}

    def restore(self, state: Any) -> None:
        """Go on from what `state` returned."""
        from oracular.games.neural.training import AdamTrainer

        self._steps_taken, self._weights = state["steps"], state["weights"]
        self._trainer = AdamTrainer.restored(
            self._game, state["trainer"], self._context, self._device
        )

    def _trainer_for(self, prior: Prior) -> "AdamTrainer":
        from oracular.games.neural.training import AdamTrainer

        if self._trainer is None:
            self._trainer = AdamTrainer.fresh(self._game, prior.atoms, self._context, self._device)
        return self._trainer

    def _rate(self) -> float:
        return float(_FIRST_RATE / np.sqrt(1 + self._steps_taken / self._steps))
