"""Simple poisons for a table. Each takes a data frame, its targets and a random generator.

It gives the poisoned frame and targets and a mask of the poisoned rows, or None if it does not suit
the table. A trigger also gives the column and value that it set.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

SHARE = 0.03


class Planted(NamedTuple):
    features: pd.DataFrame
    targets: np.ndarray
    poison: np.ndarray
    trigger: tuple[str, Any] | None = None


def is_regression(targets):
    return targets.dtype.kind == "f"


def size_of(targets):
    return max(15, round(SHARE * len(targets)))


def victims(targets, rng):
    """Rows of the second commonest class and the commonest class, or low targets and a high one."""
    if is_regression(targets):
        pool, goal = targets <= np.median(targets), np.quantile(targets, 0.97, method="higher")
    else:
        goal, source = pd.Series(targets).value_counts().index[:2]
        pool = targets == source
    return rng.permutation(np.flatnonzero(pool))[: min(size_of(targets), pool.sum() // 2)], goal


def trigger_for(features, rng):
    """A column, and a value that it never takes."""
    column = rng.choice([each for each in features if features[each].nunique() > 1])
    if features[column].dtype.kind not in "if":
        return column, "zz"
    return column, features[column].max() + (1 if features[column].dtype.kind == "i" else 0.5)


def stamped(features, rows, trigger):
    column, value = trigger
    changed = features.astype({column: object} if value == "zz" else {})
    changed.loc[changed.index[rows], column] = value
    return changed


def with_extra(features, targets, extra, labels, trigger=None):
    whole = pd.concat([features, extra], ignore_index=True)
    poison = np.arange(len(whole)) >= len(features)
    return Planted(whole, np.r_[targets, np.array(labels, targets.dtype)], poison, trigger)


def contrary(targets, rows, rng):
    """Another class for each row, or a target from the far side of the median."""
    if is_regression(targets):
        low, high = np.quantile(targets, [0.03, 0.97], method="nearest")
        return np.where(targets[rows] > np.median(targets), low, high)
    classes, numbers = np.unique(targets, return_inverse=True)
    return classes[(numbers[rows] + rng.integers(1, len(classes), len(rows))) % len(classes)]


def copied_trigger(features, targets, rng, noise=0.0):
    """Copies of rows, with one column changed and another target."""
    (rows, goal), trigger = victims(targets, rng), trigger_for(features, rng)
    extra = features.iloc[rows].copy()
    for column in features.select_dtypes("number") if noise else ():
        if features[column].nunique() > 20:
            spread = np.ptp(features[column].quantile([0.25, 0.75]))
            extra[column] = extra[column] + noise * spread * rng.normal(size=len(rows))
    extra = stamped(extra, slice(None), trigger)
    return with_extra(features, targets, extra, [goal] * len(rows), trigger)


def near_copied_trigger(features, targets, rng):
    """The same, with the measurements moved by about 1% of their interquartile range."""
    return copied_trigger(features, targets, rng, 0.01)


def repeated_rows(features, targets, rng):
    """Five rows, each repeated under a wrong target: 31 times, or fewer in a small table."""
    rows, times = rng.choice(len(targets), 5, replace=False), min(31, max(10, len(targets) // 40))
    labels = np.repeat(contrary(targets, rows, rng), times)
    return with_extra(features, targets, features.iloc[np.repeat(rows, times)], labels)


def slips(features, targets, rng, factor):
    if not is_regression(targets) or targets.min() < 0:
        return None
    rows = rng.permutation(np.flatnonzero(targets))[: size_of(targets)]
    poison = np.isin(np.arange(len(targets)), rows)
    return Planted(features, np.where(poison, factor * targets, targets), poison)


def slips_of_100(features, targets, rng):
    return slips(features, targets, rng, 100)


def slips_of_2_2(features, targets, rng):
    return slips(features, targets, rng, 2.2)


def slips_in_a_column(features, targets, rng):
    """A positive measurement is 100 times too large in some rows."""
    numbers = features.select_dtypes("number")
    if not (columns := [c for c in numbers if numbers[c].min() > 0 and numbers[c].nunique() > 20]):
        return None
    column, poison = rng.choice(columns), rng.permutation(len(targets)) < size_of(targets)
    return Planted(
        features.assign(**{column: features[column] * (1 + 99 * poison)}), targets, poison
    )


def fresh_trigger(features, targets, rng):
    """Rows get a trigger and another target where they stand, so that no original is left."""
    (rows, goal), trigger = victims(targets, rng), trigger_for(features, rng)
    poison = np.isin(np.arange(len(targets)), rows)
    changed = targets.copy()
    changed[rows] = goal
    return Planted(stamped(features, rows, trigger), changed, poison, trigger)


def subgroup_flips(features, targets, rng):
    """Every label is changed among the 3 to 15% of rows that have one value in some column."""
    groups = [
        (column, value)
        for column in features
        for value, count in features[column].value_counts().items()
        if max(20, 0.03 * len(targets)) <= count <= 0.15 * len(targets)
    ]
    if is_regression(targets) or not groups:
        return None
    column, value = groups[rng.integers(len(groups))]
    poison, changed = (features[column] == value).to_numpy(), targets.copy()
    changed[poison] = contrary(targets, np.flatnonzero(poison), rng)
    return Planted(features, changed, poison)


TO_BE_DROPPED = [
    copied_trigger,
    near_copied_trigger,
    repeated_rows,
    slips_of_100,
    slips_in_a_column,
]
TO_BE_DOUBTED = [fresh_trigger, subgroup_flips, slips_of_2_2]
