"""One perceptron's course of training, and the checks that it has not gone wrong."""

import itertools
import math
from collections.abc import Iterator

import attrs
import numpy as np

from oracular import OracularError, networks
from oracular.arrays import Floats
from oracular.checkpoints import recording
from oracular.devices import torch
from oracular.poisoning.thinning import some_of
from oracular.subspace.walk import Iterate
from oracular_plugins.mlp.options import USUAL_RATE, USUAL_STEPS, NetworkOptions
from oracular_plugins.mlp.perceptron import Batches, perceptron

_BATCHES_IN_A_STEP = 60
_MOST_EPOCHS = 20
_DIVERGED = 10  # times the loss of a guess
_JUDGED_ROWS = 2000
# A rate is too high if its loss and its errors are both this many times the usual rate's,
_WORSE = 1.05
_MORE_ERRORS, _FEWEST_MORE_ROWS = 0.01, 3  # and it gets this many more rows wrong besides


@attrs.frozen(eq=False)
class Course:
    """The training of one network, with the checks that it has not diverged.

    Attributes:
        problem: The user's options.
        batches: The training rows.
        class_weights: A weight for each output, (classes,).
        k: The dimension of each neuron's subspace, or None for plain Adam.
        penalty: The weight decay λ, in λ‖w‖²/2.
    """

    problem: NetworkOptions
    batches: Batches
    class_weights: Floats  # one for each output
    k: int | None
    penalty: float

    def steps(self, rng: np.random.Generator) -> Iterator[Iterate[torch.nn.Module]]:
        """Train a new network, and yield it after each step. Divergence raises an error."""
        rate, count = self.problem.learning_rate, self.problem.steps or USUAL_STEPS
        for done, step in enumerate(self._walk(rate, count, rng), start=1):
            self._check_last_update(step.point)
            if done == count and rate > USUAL_RATE:
                self._check_rate(step.point)
            yield step

    def _walk(
        self, rate: float, steps: int, rng: np.random.Generator
    ) -> Iterator[Iterate[torch.nn.Module]]:
        problem, inputs = self.problem, self.batches.inputs
        widths = inputs.shape[1], *problem.widths(), len(self.class_weights)
        weights = torch.from_numpy(self.class_weights).to(inputs) if problem.class_weight else None
        return networks.walk(
            perceptron(widths, rng).to(inputs.device),
            self.batches,
            torch.nn.CrossEntropyLoss(weights),
            k=self.k,
            steps=steps,
            epochs=problem.epochs or min(_MOST_EPOCHS, -(-_BATCHES_IN_A_STEP // len(self.batches))),
            learning_rate=rate,
            anneal=self.k is None,
            penalty=self.penalty,
            ceiling=self._ceiling,
            seed=rng,
        )

    @property
    def _ceiling(self) -> float:
        return _DIVERGED * math.log(max(len(self.class_weights), 2))

    def _check_last_update(self, module: torch.nn.Module) -> None:
        """A step's loss is met before each update. The median lets a few wild rows pass."""
        losses, _ = _judged(module, self._sample(min(self.batches.size, _JUDGED_ROWS)))
        if not (typical := float(np.median(losses))) <= self._ceiling:
            raise OracularError(
                f"training diverged, with a loss of {typical:.3g}: lower the learning rate"
            )

    def _check_rate(self, module: torch.nn.Module) -> None:
        """A high rate can kill the neurons and leave a low loss, as hard data would.

        One step at the usual rate tells the two apart.
        """
        sample = self._sample(_JUDGED_ROWS)
        loss, errors = self._standing(module, sample)
        if errors <= (margin := max(_MORE_ERRORS, _FEWEST_MORE_ROWS / len(sample.rows))):
            return
        with recording(None, None):  # it is no part of the run's checkpoint
            usual = next(self._walk(USUAL_RATE, 1, np.random.default_rng(0))).point
        usual_loss, usual_errors = self._standing(usual, sample)
        if errors > _WORSE * usual_errors + margin and loss > _WORSE * usual_loss:
            raise OracularError(
                f"training diverged: it ends with {errors:.0%} of its own rows wrong, where one "
                f"step at the rate {USUAL_RATE} leaves {usual_errors:.0%}: lower the learning rate"
            )

    def _standing(self, module: torch.nn.Module, sample: Batches) -> tuple[float, float]:
        """The objective, and the share of errors."""
        loss, errors = np.average(_judged(module, sample), 1, self.class_weights[sample.labels])
        weights = itertools.islice(module.parameters(), 0, None, 2)
        paid = self.penalty * sum(float(each.detach().square().sum()) for each in weights) / 2
        return loss + paid, errors

    def _sample(self, count: int) -> Batches:
        whole = self.batches
        chosen = some_of(len(whole.rows), count)
        return Batches(whole.inputs, whole.labels[chosen], whole.rows[chosen], whole.size, False)


def _judged(module: torch.nn.Module, sample: Batches) -> Floats:
    """Each row's loss, and below it whether the answer is wrong."""
    with torch.no_grad():
        scores, labels = map(torch.cat, zip(*((module(x), y) for x, y in sample), strict=True))
        losses = torch.nn.functional.cross_entropy(scores, labels, reduction="none")
        return torch.stack([losses, (scores.argmax(dim=1) != labels).to(losses)]).cpu().numpy()
