"""How a linear model answers to a change in its training rows, by implicit differentiation."""

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.datasets.data import Dataset
from oracular.errors import InputError
from oracular.linear.curvature import HessianSolver
from oracular.linear.design import Design
from oracular.linear.direct import optimum
from oracular.linear.losses import signs
from oracular.linear.objective import LinearObjective
from oracular.linear.options import LinearOptions
from oracular.linear.scaling import robust_scaling
from oracular.poisoning.attacks import Attack, Sample, Threat, Victim, flips
from oracular.poisoning.fit import Fit

_LARGEST_ATTACK = 2 * 10**7


@attrs.define(slots=False)
class LinearVictim(Victim):
    """The linear model that an attack aims at.

    A loss with kinks is attacked through its smooth approximation, whose gradient says more.
    """

    problem: LinearOptions
    clean: Dataset  # in the columns that the attack works in
    penalty: float
    _last: Floats | None = attrs.field(default=None, init=False)

    def __attrs_post_init__(self) -> None:
        self.classes = len(self.clean.classes)

    def damage(self, sample: Sample, rows: Ints, goal: Sample) -> tuple[float, Floats]:
        training, harmed = self._objective(sample, self.penalty), self._objective(goal, 0.0)
        point = self._train(training)
        local = training.loss.local(training.scores(point), training.targets)
        # At the optimum the gradient is zero, so the weights move by −H⁻¹ times its change.
        pull = HessianSolver().solve(training, local, harmed.gradient(point), 1e-2)
        bent = local.bend(training.scores(pull))[rows]
        slope = local.slopes[rows] @ pull[:-1].T + bent @ point[:-1].T
        return harmed.value(point), -slope * training.weights[rows, None]

    def line(self, sample: Sample) -> tuple[Floats, Floats]:
        point = self._train(self._objective(sample, self.penalty))
        return point[:-1], point[-1]

    def as_defended(self) -> "LinearVictim":
        return LinearVictim(self.problem, self.clean, self._defended(self.clean).penalty)

    def harm_despite(self, sample: Sample, goal: Sample) -> float:
        poisoned, harmed = (attrs.evolve(self.clean, **each._asdict()) for each in (sample, goal))
        score = self._defended(poisoned).score_on(harmed)
        return score.rmse if score.rmse is not None else 1 - (score.accuracy or 0)

    def _defended(self, data: Dataset) -> Fit:
        return attrs.evolve(self.problem, defence="auto").fit(data)

    def _objective(self, sample: Sample, penalty: float) -> LinearObjective:
        count = len(sample.targets)
        targets = signs(sample.targets, self.classes) if self.classes else sample.targets[:, None]
        weights = np.full(count, 1 / count)
        return LinearObjective(
            Design(sample.features), targets, self.problem.loss().smoothed(), penalty, weights
        )

    def _train(self, objective: LinearObjective) -> Floats:
        start = objective.zero() if self._last is None else self._last
        self._last = optimum(objective, start, 1e-4)
        return self._last


def poison(
    problem: LinearOptions,
    data: Dataset,
    attack: Attack,
    share: float,
    rng: np.random.Generator,
    goal: Dataset,
) -> tuple[Dataset, Ints]:
    """Attacks in the scaled columns that the model trains in, and returns to the user's units."""
    count, width = data.features.shape
    penalty = problem.penalty or 1 / count
    if attack is flips:  # which leaves the features, sparse or not, as they are
        victim = LinearVictim(problem, data, penalty)
        flipped = attack(Threat(Sample(data.features, data.targets), victim, share), rng)
        return attrs.evolve(data, targets=flipped.sample.targets), flipped.rows
    if max(count, len(goal.targets)) * width > _LARGEST_ATTACK:
        raise InputError(f"it makes the rows dense, and the limit is {_LARGEST_ATTACK:,} entries")
    centre, scale = robust_scaling(
        data.features, data.encoding.indicators(), each=problem.scale == "each"
    )
    if problem.keeps_units():
        scale = np.ones(width)

    def scaled(some: Dataset) -> Sample:
        return Sample(Design(some.features, centre, scale).dense(slice(None)), some.targets)

    clean = scaled(data)
    victim = LinearVictim(problem, attrs.evolve(data, features=clean.features), penalty)
    (moved, targets), rows = attack(Threat(clean, victim, share, scaled(goal)), rng)
    features = np.array(Design(data.features).dense(slice(None)), float)
    features[rows] = moved[rows] * scale + centre
    return attrs.evolve(data, features=features, targets=targets), rows
