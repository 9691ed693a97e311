"""Finds a regression's wrong targets, whether scattered or optimised to bend the fit.

Least trimmed squares is run from several starts. Natural outliers stand on one side only, as a
subgroup or a long tail does, or else still rise with their predictions. They are dropped only if
they stand on both sides, and fall as their predictions rise.
"""

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.poisoning.auto.neighbours import Neighbours
from oracular.poisoning.auto.ridge import residuals_without, robust_sd

_CORE = 0.7  # the share of the rows that a robust fit rests on
_OUTLYING = 2.5  # standard deviations
_FEWEST_VALUES = 12  # a target with fewer is a class or a count, whose residuals have gaps


def wrong_values(features: Floats, targets: Floats, neighbours: Neighbours) -> Bools:
    """Return the outliers of the first robust fit that nature does not explain, if any."""
    values, kinds, counts = np.unique(targets, return_inverse=True, return_counts=True)
    if len(values) > _FEWEST_VALUES and counts.max() < len(targets) / 2:
        targets = targets - np.median(targets)
        ranks = (np.cumsum(counts) - counts / 2)[kinds] / len(targets)
        for start, steps in (
            (np.abs(ranks - 0.5), 1),
            (np.abs(targets), 3),
            (-neighbours.radius, 3),
        ):
            errors, wrong = _trimmed_fit(features, targets, _lowest(start), steps)
            if _are_unnatural(targets, errors, wrong, neighbours):
                return _without_near_misses(features, targets, errors, wrong)
    return np.zeros(len(targets), bool)


def _trimmed_fit(
    features: Floats, targets: Floats, kept: Bools, steps: int
) -> tuple[Floats, Bools]:
    """The residuals, and the outliers. Those are far off also beside the targets' own spread."""
    errors = residuals_without(features, targets, kept)
    for _ in range(steps):
        kept = _lowest(np.abs(errors))
        errors = residuals_without(features, targets, kept)
    sd = 0.85 * robust_sd(errors, 0.5)
    for _ in range(3):
        kept = np.abs(errors) <= max(_OUTLYING * sd, targets[kept].std())
        errors = residuals_without(features, targets, kept)
        sd = robust_sd(errors[kept])
    return errors, np.abs(errors) > max(_OUTLYING * sd, targets[kept].std())


def _without_near_misses(features: Floats, targets: Floats, errors: Floats, wrong: Bools) -> Bools:
    """Readmits the outliers that are nearer to the fit than to the usual outlier on their side."""
    for _ in range(2):
        for side in (wrong & (errors > 0), wrong & (errors < 0)):
            if side.any():
                wrong = wrong & ~(side & (np.abs(errors) < 0.55 * np.median(np.abs(errors[side]))))
        errors = residuals_without(features, targets, ~wrong)
    return wrong


def _are_unnatural(targets: Floats, errors: Floats, wrong: Bools, neighbours: Neighbours) -> bool:
    spread, predictions = targets[~wrong].std(), targets - errors
    gross = wrong & (np.abs(errors) > 1.5 * spread)
    fewer = min(np.sum(gross & (errors > 0)), np.sum(gross & (errors < 0)))
    explained = 1 - errors[~wrong].var() / (spread**2 or np.inf)
    # Where the columns explain little, a few clusters of rows can stand out by chance.
    needed = max(4, 0.014 * len(targets)) if explained > 0.5 else max(6, 0.022 * len(targets))
    if fewer < needed or not 0.04 < wrong.mean() < 0.35 or explained < 0.2:
        return False
    if np.median(np.abs(errors[gross])) < 2.5 * spread:
        return False
    odd, expected = (each[gross] - each[gross].mean() for each in (targets, predictions))
    correlation = odd @ expected / (np.sqrt((odd @ odd) * (expected @ expected)) or 1.0)
    low, high = np.quantile(targets[~wrong], [0.04, 0.96])
    are_extreme = min(
        np.mean(targets[gross & (errors > 0)] >= high),
        np.mean(targets[gross & (errors < 0)] <= low),
    )
    are_scattered = gross[neighbours.rows[gross]].mean() < gross.mean() + 0.05
    if explained < 0.5:
        return bool(correlation < -0.72 and (are_extreme > 0.75 or are_scattered))
    return bool(correlation < (-0.25 if are_extreme > 0.75 else -0.6 if are_scattered else -np.inf))


def _lowest(values: Floats) -> Bools:
    cut = int(_CORE * len(values))
    return np.asarray(values <= np.partition(values, cut)[cut])
