"""The default defence of a black-box regressor: it drops only errors that lie beyond a gap."""

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.poisoning.defences import every_row, judged
from oracular.poisoning.learners import Defended, Learner, ModelT, Plan

_HALVINGS = 2
_CORE = 0.75  # the share of the rows that is assumed to be sound
_TAIL_ROWS = 30
_LEAST_SURPRISE = 9.0  # a natural tail has such a gap, at a given place, with probability e⁻⁹


def drop_gross_errors(
    learner: Learner[ModelT], plan: Plan, rng: np.random.Generator
) -> Defended[ModelT]:
    """Drops the rows whose held-out errors lie beyond a gap, such as slips of a unit.

    Errors are judged as differences and, for positive targets, as ratios. Rows that the model
    predicts from others like them are a natural group, and are kept.
    """
    targets = learner.targets

    def held_out(kept: Bools) -> Floats:
        return learner.out_of_bag(learner.predict, kept, _HALVINGS, rng)

    # Gross errors would spoil the other rows' predictions, so the fit is grown from the middle.
    distances = np.abs(targets - np.median(targets))
    errors = np.abs(targets - held_out(distances <= np.quantile(distances, _CORE)))
    predictions = held_out(errors <= 10 * np.quantile(errors, _CORE))
    errors = np.abs(targets - predictions)
    flagged = _beyond_a_gap(
        errors, least=2 * targets[errors <= np.quantile(errors, _CORE)].std(), typical=8
    )
    if (targets > 0).all():
        ratios = targets / np.maximum(predictions, targets.min())
        flagged |= _beyond_a_gap(np.abs(np.log(ratios)), least=np.log(10), typical=2)
    if flagged.any():
        flagged &= np.abs(targets - held_out(every_row(learner))) > errors / 2
    if not np.ptp(targets[~flagged]):  # the rest are all zeros, say, and these are the signal
        flagged[:] = False
    return judged(learner, learner.fit(~flagged, rng), flagged)


def _beyond_a_gap(errors: Floats, least: float, typical: float) -> Bools:
    """The errors above `least` that lie past a gap too wide for the tail below it.

    Their median must be `typical` times the largest error below the gap.
    In a Pareto tail, k times the logarithm of the ratio of the k-th largest value to the next is
    exponential (Rényi), with a mean that the following values estimate (Hill).
    """
    ordered = np.sort(errors[errors > 0])[::-1]
    log_ratios = -np.diff(np.log(ordered))
    spacings = np.arange(1, len(ordered)) * log_ratios
    most = min(int((1 - _CORE) * len(errors)), len(ordered) - 10)
    is_wide = (log_ratios > np.log(2)) & (ordered[:-1] > least)
    for at in np.flatnonzero(is_wide[: max(most, 0)])[::-1]:
        below = np.log(ordered[at + 1 : at + 1 + _TAIL_ROWS])
        # Targets on a coarse scale have gaps and no tail, so the errors must also be gross.
        is_gross = ordered[at // 2] > typical * ordered[at + 1]
        if is_gross and spacings[at] > _LEAST_SURPRISE * np.mean(below[:-1] - below[-1]):
            return np.asarray(errors >= ordered[at])
    return np.zeros(len(errors), bool)
