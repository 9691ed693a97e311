"""Finds rows that were copied: many times over, or once each under another label.

Natural duplicates agree with each other at least as often as any two rows do, and a table that has
large groups of them has many. Planted copies contradict their originals, or the other rows.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from oracular.arrays import Bools, Floats, Ints
from oracular.deadlines import check_time
from oracular.poisoning.auto.table import TrainingTable
from oracular.poisoning.thinning import some_of

_FEWEST = 8  # copies
_CHANCE = 1e-5
_NEAR = 0.3  # of the usual distance to the nearest row
_SAMPLED_ROWS = 32


def disagree(first: NDArray[Any], second: NDArray[Any], tolerance: float) -> Bools:
    """Return where two arrays of targets differ by more than the tolerance: 0 for classes."""
    return np.asarray(np.abs(first - second) > tolerance)


def repeated_rows(
    keys: NDArray[Any], targets: NDArray[Any], tolerance: float, doubted: Callable[[Bools], Bools]
) -> Bools:
    """Return the rows that are repeated far more often than the table's own, against the evidence.

    Equal rows have equal `keys`. `doubted(kept)` gives the rows whose targets a fit to the kept
    ones does not expect.
    """
    cells, values = (np.unique(each, return_inverse=True)[1] for each in (keys, targets))
    kinds = np.unique(cells * len(keys) + values, return_inverse=True)[1]
    sizes = np.bincount(kinds)[kinds]
    many = sizes >= _FEWEST
    if not many.any() or many.mean() > 0.4 or cells.max() < 0.2 * len(cells):
        return np.zeros(len(keys), bool)
    low, high = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
    np.minimum.at(low, cells, targets)
    np.maximum.at(high, cells, targets)
    others = np.bincount(cells)[cells] - sizes
    is_mixed = disagree(low, high, tolerance)[cells]
    is_disputed, is_lopsided = is_mixed & (others <= 2), 2 * others < sizes
    suspect = many & is_lopsided & (sizes < len(keys) / 5)
    unexpected = doubted(~many)
    # Natural counts trail off, so a suspect must stand well above the third largest of them.
    natural = np.sort(np.bincount(kinds[~(suspect & (unexpected | is_disputed))], minlength=3))[-3]
    is_varied = cells.max() / len(cells) > np.where(unexpected, 0.6, 0.75)
    factor = np.where(is_varied & (natural < 1.5 * _FEWEST), 2, 6)
    found = suspect & (unexpected | is_disputed) & (sizes >= factor * natural)
    # A row that is repeated just as often as a proven one needs only to contradict its twins.
    return np.asarray(found | (suspect & is_mixed & np.isin(sizes, sizes[found])))


def contradicting_twins(
    table: TrainingTable, kept: Bools, tolerance: float
) -> Iterator[tuple[Bools, str]]:
    """Yield the pairs of rows that are equal in all but at most one column, and differ in target.

    If one side of the pairs shares a value in that column, it alone is the copy. Otherwise nothing
    says which is, and both go.
    """
    rows = np.flatnonzero(kept)
    targets, hashes = table.targets[rows], _hashes(table.values, table.fields)[:, rows]
    whole = hashes.sum(axis=0)
    explained = np.zeros(len(rows), bool)
    # Equal rows come last: a copy is equal to its original if that already had the trigger's value.
    for field in [*range(len(hashes)), None]:
        check_time()
        keys = whole if field is None else whole - hashes[field]
        equal = np.concatenate([[False], np.diff(np.sort(keys)) == 0, [False]])
        starts = np.flatnonzero(equal[1:-1] & ~equal[:-2] & ~equal[2:])
        if len(starts) < _FEWEST or equal.mean() > (0.06 if field is None else 0.12):
            continue
        order = np.argsort(keys)
        pairs = np.c_[order[starts], order[starts + 1]]
        pairs = pairs[~explained[pairs].any(axis=1)]
        if field is not None:
            pairs = pairs[whole[pairs[:, 0]] != whole[pairs[:, 1]]]
        clashing = pairs[disagree(targets[pairs[:, 0]], targets[pairs[:, 1]], tolerance)]
        by_chance = np.mean(disagree(targets, np.roll(targets, len(targets) // 3)[::-1], tolerance))
        chance = bdtrc(
            len(clashing) - 1,
            len(pairs),
            max(float(by_chance), 0.5) if field is None else 0.6 if tolerance else 0.4,
        )
        if len(clashing) < max(_FEWEST, 0.8 * len(pairs)) or chance > 10 * _CHANCE:
            continue
        copies, reason = clashing.ravel(), "another row is the same but for its target"
        if field is not None:
            name = table.sources[int(np.argmax(table.fields == field))].column
            marks, counts = np.unique(hashes[field, copies], return_counts=True)
            shared = marks[counts >= 0.8 * counts.max()]
            marked = min((hashes[field] == mark for mark in shared[:2]), key=np.sum)
            copies = copies[marked[copies]]
            has_goal = ~disagree(targets, np.sort(targets[copies])[len(copies) // 2], tolerance)
            agreeing = has_goal[copies]
            # By nature, a value may settle the target in every row that has it, paired or not.
            with_mark = ~disagree(targets[marked], targets[copies[agreeing][0]], tolerance)
            is_rule = marked.sum() > 2 * len(copies) and with_mark.mean() > 0.97
            if is_rule or agreeing.sum() < 0.8 * len(clashing):
                continue
            # Once the trigger is known, so are copies of rows that had it, or that had a twin.
            further = marked & has_goal & np.isin(keys, keys[~has_goal])
            copies = np.union1d(copies, np.flatnonzero(further))
            explained[copies] = True
            reason = f"another row is the same but for its target and {name}"
        yield np.isin(np.arange(table.count), rows[copies]), reason


def near_copies(table: TrainingTable, group: Ints, kept: Bools, tolerance: float) -> Ints:
    """Return the rows of a group that nearly copy other rows under another target.

    The columns on which the group agrees are ignored, since they may hold a trigger. None is
    returned unless such copies are far commoner in the group than among the other rows.
    """
    points, targets = table.ranks[: table.count].astype(np.float32), table.targets[: table.count]
    # Ranks would magnify a little noise on a value that many rows share.
    points[:, table.is_graded] = np.arcsinh(3 * table.numbers[: table.count])
    alike = ~disagree(targets[group], np.sort(targets[group])[len(group) // 2], tolerance)
    if alike.mean() < 0.6:
        return group[:0]
    sample = group[alike][some_of(int(alike.sum()), _SAMPLED_ROWS)]
    varies = np.mean(table.values[sample] != np.median(table.values[sample], axis=0), axis=0) > 0.05
    others = np.setdiff1d(np.flatnonzero(kept), group, assume_unique=True)
    if varies.sum() < 2 or len(others) < 5 * len(group):
        return group[:0]
    points = points[:, varies]
    references = points[others]
    lengths = np.vecdot(references, references)

    def nearest(rows: Ints) -> Floats:
        """(2, rows): the squared distances to the nearest row, and to one of another target."""
        squares = points[rows] @ (-2 * references.T) + lengths
        squares += np.vecdot(points[rows], points[rows])[:, None]
        squares[rows[:, None] == others] = np.inf
        clash = disagree(targets[rows, None], targets[others], tolerance)
        return np.array([squares.min(axis=1), np.where(clash, squares, np.inf).min(axis=1)], float)

    usual, usual_clash = nearest(others[some_of(len(others), _SAMPLED_ROWS)])
    reach = max(_NEAR**2 * np.quantile(usual, 0.4), 1e-5 * points.shape[1])
    natural = (np.sum(usual_clash < reach) + 1) / (len(usual) + 1)
    found = int(np.sum(nearest(sample)[1] < reach))
    if (
        natural > 0.65
        or found < 0.5 * (1 + natural) * len(sample)
        or bdtrc(found - 1, len(sample), natural) > _CHANCE
    ):
        return group[:0]
    return group[alike]


def _hashes(values: Floats, fields: Ints) -> NDArray[np.uint64]:
    """(fields, rows): a hash of each cell, which can be added to and taken from that of its row."""
    hashes = np.zeros((fields.max() + 1, len(values)), np.uint64)
    factors = 2 * np.random.default_rng(0).integers(2**63, size=len(fields), dtype=np.uint64) + 1
    for column, field, factor in zip(values.T, fields, factors, strict=True):
        bits = (column + 0.0).view(np.uint64)
        hashes[field] += (bits ^ (bits >> np.uint64(32))) * factor
    return hashes
