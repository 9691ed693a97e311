"""Screens a regression's rows.

Trimmed least squares is grown from several subsets likely to be clean. Its outliers are dropped
only if the other rows become clearly more predictable without them.
"""

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.poisoning.auto.probes import (
    CLUMPED,
    Probe,
    Verdict,
    clustering,
    elbow_room,
    ridge_probe,
)
from oracular.poisoning.learners import Sketch

_STRENGTHS = np.array([1e-7, 1e-4, 0.003, 0.03, 0.1, 0.3, 1, 3, 10, 100])
_CORE = 0.7
_CORE_TO_SD = 1 / 1.036  # from the 70th percentile of |Gaussian| to its standard deviation
_OUTLYING, _NEAR, _GROSS = 3.0, 5.5, 12.0  # standard deviations
_READMISSIONS = 8
_CLEARLY_BETTER = 1.2  # ratio of squared errors


def screen_values(sketch: Sketch, targets: Floats, rng: np.random.Generator) -> Verdict:
    targets = targets - np.median(targets)
    # Errors at the level of rounding, or of the weakest ridge, are no errors.
    least = 1e-4 * np.quantile(np.abs(targets), _CORE) or np.abs(targets).max() or 1.0

    def probe(kept: Bools) -> Probe:
        return ridge_probe(sketch.features, targets[:, None], kept.astype(float), _STRENGTHS)

    def misses(kept: Bools) -> Floats:
        return np.abs(probe(kept).held_out[:, 0] - targets)

    room = elbow_room(sketch.features, 0.02, rng)
    # A clump fits itself at no cost, so it has no say in which fit is best.
    judges = room >= min(CLUMPED, np.quantile(room, 0.3))
    grown = []
    for start in (np.abs(targets), sketch.remoteness, -room):
        errors = misses(_lowest(start))
        for _ in range(3):
            errors = misses(_lowest(errors, judges))
        grown.append(errors)
    errors = min(grown, key=lambda each: float(np.mean(each[_lowest(each, judges)] ** 2)))
    kept = judges & (errors <= _OUTLYING * _CORE_TO_SD * np.median(errors) * 1.2)
    for _ in range(3):
        spread = max(np.quantile(errors[kept & judges], _CORE) * _CORE_TO_SD, least)
        kept = errors <= np.where(judges, _OUTLYING, 1.5) * spread
        errors = misses(kept & judges)
    sizes = errors / spread / np.where(judges, _OUTLYING, 1.5)
    # Short of evidence for the trimmed fit, only rows far beyond the tail are dropped.
    far = _GROSS * max(spread, np.quantile(errors, 0.9) / 2)
    gross = errors / far
    plain, core = probe(gross <= 1).held_out[:, 0], kept & judges
    is_flat = np.mean(targets[core] == 0) > 0.5  # then the trimmed fit says nothing of order
    trimmed = plain if is_flat else probe(core).held_out[:, 0]
    sizes = np.where(_curvature(trimmed, targets, sizes > 1), gross, sizes)
    kept = sizes <= 1
    residuals = targets - probe(kept).held_out[:, 0]
    before, after = np.sum((plain - targets)[kept] ** 2), np.sum(residuals[kept] ** 2)
    if before < _CLEARLY_BETTER * after or (
        not kept.all() and _are_a_tail(sketch.features, room, residuals, ~kept)
    ):
        sizes = gross
        # The trimmed fit is wild where it had no rows, so the outskirts are won back step by step.
        for _ in range(_READMISSIONS):
            if not (outer := (sizes > 1) & (room > 2)).any():
                break
            sizes = np.where(outer, misses(sizes <= 1) / far, sizes)
            if (sizes[outer] > 1).all():
                break
    kept = sizes <= 1
    # Columns that the sketch lacks were tuned for along with the poison, if there was any.
    ridge = probe(kept).ridge if sketch.ridge is None else sketch.ridge if kept.all() else 1.0
    return Verdict(sizes / (1 + sizes), ridge / kept.sum())


def _are_a_tail(features: Floats, room: Floats, residuals: Floats, outlying: Bools) -> bool:
    """Whether the outliers only carry on from the other rows, with no gap, and trail off slowly.

    Errors do that where they grow towards the outskirts, are skewed, or follow a curved truth.
    """
    sizes = np.abs(residuals)
    edge, middle, end = np.quantile(sizes[outlying], [0.25, 0.5, 0.9])
    inside, outside = np.histogram(sizes, [edge / 2, edge, 2 * edge])[0]
    usual_room = np.median(room[outlying])
    if inside <= outside or end < 1.5 * edge or usual_room < 0.7:
        return False
    if usual_room > 1.4:
        return True
    is_skewed = abs(np.sign(residuals[outlying]).mean()) > 0.7
    # Planted rows are scattered, or have only each other for neighbours.
    is_near = middle < _NEAR * residuals[~outlying].std()
    return bool(is_near and (is_skewed or 0.15 < clustering(features, outlying) < 0.4))


def _curvature(predictions: Floats, targets: Floats, outlying: Bools) -> Bools:
    """The outliers on a side where most rows of extreme prediction err further the same way.

    A skewed target does that, and its mean needs those rows.
    """
    natural = np.zeros(len(targets), bool)
    for side in (1, -1):
        beyond = side * (targets - predictions) > 0
        ranked = np.argsort(-side * predictions)
        extreme = ranked[(beyond | ~outlying)[ranked]][: max(5, len(targets) // 16)]
        if outlying[extreme].mean() > 0.5:
            natural |= outlying & beyond & (side * (predictions - np.median(predictions)) > 0)
    return natural


def _lowest(values: Floats, among: Bools | None = None) -> Bools:
    among = np.ones(len(values), bool) if among is None else among
    return among & (values <= np.quantile(values[among], _CORE))
