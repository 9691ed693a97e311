"""The plainer defences, each written once for any learner."""

from typing import Any

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.poisoning.learners import Defended, Learner, ModelT, Plan

_TRIMMING_ROUNDS = 2
_ORDINARY_RESIDUAL = 4.5  # times the median one: three standard deviations of a Gaussian


def none(learner: Learner[ModelT], plan: Plan, rng: np.random.Generator) -> Defended[ModelT]:
    """Fit every row once, with no defence."""
    return judged(learner, learner.fit(every_row(learner), rng))


def tuned_l2(learner: Learner[ModelT], plan: Plan, rng: np.random.Generator) -> Defended[ModelT]:
    """Trains on every row, under the penalty that cross-validation chooses."""
    if not learner.penalties():
        raise InputError("the defence 'tuned-l2' does not work with this kind of model")
    return judged(learner, learner.fit_tuned(every_row(learner), rng))


def huber(learner: Learner[ModelT], plan: Plan, rng: np.random.Generator) -> Defended[ModelT]:
    """Trains a regression on every row, with a loss that grows only linearly for large errors."""
    if learner.classes:
        raise InputError("the defence 'huber' is for a regression, and this model predicts classes")
    return judged(learner, learner.fit_huber(rng))


def walk(learner: Learner[ModelT], plan: Plan, rng: np.random.Generator) -> Defended[ModelT]:
    """Fit by one random walk through subspaces."""
    return judged(learner, learner.walk(rng))


def averaged_walks(
    learner: Learner[ModelT], plan: Plan, rng: np.random.Generator
) -> Defended[ModelT]:
    """Average the models of `plan.walks` independent random walks."""
    return judged(learner, learner.average([learner.walk(rng) for _ in range(plan.walks)]))


def trim(learner: Learner[ModelT], plan: Plan, rng: np.random.Generator) -> Defended[ModelT]:
    """Drops the rows of highest loss, refits, and readmits those that the new model gets right."""
    kept = every_row(learner)
    for _ in range(_TRIMMING_ROUNDS):
        kept = _lowest(learner, learner.cautious_losses(kept, rng), 1 - plan.trim)
    model = learner.fit(kept, rng)
    if learner.classes:
        kept = kept | (learner.predict(model) == learner.targets)
    else:
        losses = learner.losses(model)
        kept = kept | (losses <= _ORDINARY_RESIDUAL**2 * np.median(losses))
    reason = "its loss is among the highest, and the refitted model still gets it wrong"
    return judged(learner, learner.fit(kept, rng), ~kept, reason)


def _lowest(learner: Learner[Any], losses: Floats, share: float) -> Bools:
    """That share of the rows, and at least half of each class, so that none is wiped out."""
    kept: Bools = losses <= np.quantile(losses, share)
    for label in range(learner.classes):
        if (members := learner.targets == label).any():
            kept |= members & (losses <= np.median(losses[members]))
    return kept


def every_row(learner: Learner[Any]) -> Bools:
    """A mask that keeps all the training rows, (rows,)."""
    return np.ones(len(learner.targets), bool)


def judged(
    learner: Learner[ModelT], model: ModelT, flagged: Bools | None = None, reason: str = ""
) -> Defended[ModelT]:
    """Return the model with a suspicion for each row, which rises with the row's loss."""
    losses = learner.losses(model)
    unit = 1.0 if learner.classes else _ORDINARY_RESIDUAL**2 * np.median(losses) or 1.0
    flagged = ~every_row(learner) if flagged is None else flagged
    suspicion, reasons = losses / (losses + unit), np.where(flagged, np.array(reason, object), "")
    return Defended([model], flagged, suspicion, learner.predict(model), reasons=reasons)
