"""Finds gross errors: values that lie beyond a gap, as a slip of the unit leaves them.

Natural values trail off, however heavy their tail: on a log scale, the distance from the k-th
largest to the next is about the tail's scale over k (Rényi). A gap is a stretch far emptier.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from oracular.arrays import Bools, Floats
from oracular.deadlines import check_time
from oracular.poisoning.auto.ridge import residuals_without, robust_sd
from oracular.poisoning.auto.table import TrainingTable, has_ratios, log_ratios

_MOST = 0.2  # of the rows
_CHANCE = 3e-6
_LEAST_FACTOR = 20.0  # between a slip and a usual value
_ABSURD = 1e5  # times a usual value


def beyond_gap(logs: Floats, least_factor: float = _LEAST_FACTOR) -> Bools:
    """Return the values above a gap. `logs` are logarithms of sizes, with the usual one at 0.

    The gap may hold a few strays. The values above it must be `least_factor` times the usual one.
    """
    found, most = np.zeros(len(logs), bool), int(_MOST * len(logs))
    if most < 2 or logs.max() < np.log(least_factor):
        return found
    ordered = np.sort(logs)[::-1]
    above = np.arange(1, most + 1)
    strays = above // np.array([[most + 1], [20], [5]])
    foot = above + strays
    widths = ordered[above - 1] - ordered[foot]
    # The tail's scale is the mean excess of the next values (Hill), but no less than a Gaussian's.
    tail = max(15, len(logs) // 10)
    ends, sums = np.minimum(foot + tail, len(logs) - 1), np.r_[0, np.cumsum(ordered)]
    scales = (sums[ends] - sums[foot]) / np.maximum(ends - foot, 1) - ordered[ends]
    scales = np.maximum(scales, max(0.5 * robust_sd(logs, 0.5), 0.1))
    surprise = (
        above * widths / scales - gammaln(foot + 1) + gammaln(above + 1) + gammaln(strays + 1)
    )
    is_gross = ordered[above // 2 - (above == 2)] > np.log(least_factor)
    surprise[~(is_gross & (widths > np.maximum(scales, np.log(2))))] = 0
    # That scale is itself uncertain, which makes the exponential law a Lomax one.
    surprise = tail * np.log1p(np.maximum(surprise, 0) / tail)
    best = np.unravel_index(surprise.argmax(), surprise.shape)
    if surprise[best] < -np.log(_CHANCE):
        return found
    return np.asarray(logs > ordered[foot[best]] + widths[best] / 2)


def remote_rows(remoteness: Floats, table: TrainingTable | None) -> Bools:
    """Return the rows that lie beyond a gap in their distance from the middle of the data.

    `remoteness` is 1 for an ordinary row. In a table, one huge value may be a code or a heavy tail,
    so a row must be far out in a third of the columns of numbers.
    """
    rows = beyond_gap(np.log(np.maximum(remoteness, 1)), 30)
    if rows.any() and table:
        ordered = table.sorted_sample[table.is_graded]
        low, middle, high = ordered[:, ordered.shape[1] * np.arange(1, 4) // 4].T
        values = table.values[: table.count][rows][:, table.is_graded]
        far = np.sum((np.abs(values - middle) > 10 * (high - low)) & (high > low), axis=1)
        rows[rows] = far >= max(len(middle) / 3, 2)
    rows |= remoteness > 100 * _ABSURD
    # Many rows that span orders of magnitude are a natural group on a scale of its own.
    return np.asarray(rows & (rows.mean() < 0.02 or np.log(remoteness[rows]).std() < 0.7))


def gross_values(table: TrainingTable) -> Iterator[tuple[Bools, str]]:
    """Yield the training rows with a gross value in a column of numbers, and the reason."""
    largest = np.abs(table.values[: table.count]).max(axis=0)
    usual = np.abs(table.sorted_sample[:, table.sorted_sample.shape[1] // 2])
    for column in np.flatnonzero(largest > 25 * usual).tolist():
        check_time()
        values, source = table.values[: table.count, column], table.sources[column]
        filled = np.flatnonzero(values)
        if source.kind != "number" or len(filled) < max(20, 0.25 * len(values)):
            continue
        sizes = np.abs(values[filled])
        if sizes.max() < 50 * sizes.min():
            continue
        logs = np.log(sizes / np.median(sizes))
        beyond = beyond_gap(logs, 50)
        if beyond.any():
            rows = np.isin(np.arange(len(values)), filled[beyond])
            # A slip keeps the spread of the values. A code, such as 999, has none.
            is_slip = beyond.sum() >= 5 and logs[beyond].std() > 0.5 * robust_sd(logs, 0.5)
            if logs[beyond].min() > np.log(_ABSURD) or (
                is_slip
                and not _is_a_kind(
                    table.ranks[: table.count, table.fields != table.fields[column]], rows, 0.1
                )
            ):
                factor = about(np.exp(np.median(logs[beyond])))
                yield rows, f"{source.column} is about {factor} times its usual size"


def _is_a_kind(features: Floats | None, rows: Bools, share: float = 0.6) -> bool:
    """Whether the features tell which rows these are, as they do of a natural subgroup.

    A fit to the other rows must explain that `share` of their being in the group.
    """
    if features is None:
        return False
    errors = residuals_without(features, rows.astype(float), np.ones(len(rows), bool))
    return bool(1 - errors[rows].mean() > rows.mean() + share)


def gross_ratios(
    targets: Floats, kept: Bools, predictions: Floats, features: Floats | None
) -> Iterator[tuple[Bools, str]]:
    """Yield the kept rows whose target is a gross multiple or fraction of its held-out prediction.

    Each finding is a mask and its reason. `features` are what could mark out a natural subgroup.
    """
    if not has_ratios(targets[kept]):
        return
    positive, ratios = kept & (targets > 0), log_ratios(targets, predictions, kept)
    for side in (1, -1):
        rows = positive.copy()
        rows[positive] = beyond_gap(side * ratios[positive])
        if not rows.any():
            continue
        # A slip moves the targets themselves, and not only their ratios to a poor prediction.
        moved = side * np.log(np.median(targets[rows]) / np.median(targets[positive]))
        size, sd = side * np.median(ratios[rows]), robust_sd(ratios[positive])
        is_gross = moved > np.log(_LEAST_FACTOR / 2) and size > 4 * sd
        # A few such rows may be a heavy tail, and many with one value are a code, such as 999.
        is_gross &= (
            size > np.log(50) if rows.sum() < 5 else np.ptp(targets[rows]) > 0 or rows.mean() < 0.02
        )
        # Natural targets come near zero, so small ones must be varied, and off by one large factor.
        is_slip = side > 0 or (
            size > np.log(70)
            and robust_sd(side * ratios[rows] - size) < 1.5 * sd + 0.05
            and len(set(targets[rows])) >= max(3, rows.sum() / 2)
        )
        if is_gross and is_slip and not _is_a_kind(features, rows):
            yield rows, f"the target is about {about(np.exp(side * size))} times its prediction"


def gross_errors(
    targets: Floats, kept: Bools, predictions: Floats, features: Floats | None
) -> Iterator[tuple[Bools, str]]:
    """Yield the kept rows whose target is off by several times the spread of all the targets.

    The arguments are those of `gross_ratios`.
    """
    errors, rows, middle = np.abs(targets - predictions), kept.copy(), np.median(targets[kept])
    if not (spread := robust_sd(targets[kept] - middle)):
        return
    sd = max(robust_sd(errors[kept]), 0.02 * spread)
    rows[kept] = beyond_gap(np.log(np.maximum(errors[kept] / sd, 1)), 10)
    if not rows.any() or np.median(errors[rows]) < 3 * spread:
        return
    # The errors of a skewed target are large by nature, so its ratios alone are judged.
    is_skewed = has_ratios(targets[kept]) and (
        np.quantile(targets[kept & ~rows], 0.99) > 5 * middle or sd > 0.2 * middle
    )
    # So are those of a target that spans several orders of magnitude.
    sizes = np.log(errors[rows])
    is_skewed |= sizes.std() > 0.7 and errors[rows].min() < 100 * errors[kept & ~rows].max()
    if not is_skewed and not _is_a_kind(features, rows):
        factor = about(np.median(errors[rows]) / sd)
        yield rows, f"the target misses its prediction by about {factor} times the usual error"


def about(number: float) -> str:
    """Return a number to two significant digits."""
    return f"{float(f'{number:.2g}'):g}"
