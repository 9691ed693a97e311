"""Finds rows of one class that lie far along a direction which the others leave empty.

Once the rows are whitened, a trigger is such a direction, since natural rows hardly vary along it.
Natural kinds within a class shade into each other, and so leave no gap.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.optimize
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.deadlines import check_time
from oracular.poisoning.auto.triggers.neighbours import PrincipalAxes
from oracular.poisoning.auto.triggers.stamps import FEWEST_IN_A_GROUP

_RIDGE = 0.02  # of the mean variance of a column
_AXES = 4
_ROUNDS = 7
# On a scale from the middle of a class, 0, to the middle of the group, 1:
_GAP = (0.3, 0.7)
_MOST_IN_THE_GAP = 0.15  # for each row on its smaller side
_MOST_SPREAD = 0.16


def groups_apart(
    frame: PrincipalAxes, labels: Ints, support: Floats, rng: np.random.Generator
) -> Iterator[Ints]:
    """`support` is the share of each row's neighbours that have its label."""
    count, width = frame.rows.shape
    ridge = (frame.energies.mean() or 1.0) * (_RIDGE + 0.5 * width / count)
    whitening = ((frame.energies + ridge) ** -0.5).astype(np.float32)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        if len(members) < 4 * FEWEST_IN_A_GROUP:
            continue
        rows = frame.rows[members] * whitening
        centred = rows - rows.mean(axis=0)
        seeds = _seeds(centred, support[members], rng)
        # The first sets a group against every other row, and the second against its own class.
        groups = {g.tobytes(): g for view in (rows, centred) for g in _grown(view, seeds)}
        for group in groups.values():
            if _could_be_planted(frame, labels, members[group]):
                yield members[group]


def _seeds(centred: NDArray[np.float32], support: Floats, rng: np.random.Generator) -> Bools:
    """Small groups to start from, one a column: the ends of wide axes, and disputed rows."""
    # Unit lengths, or else each odd row would have an axis to itself.
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-20)
    along = rng.standard_normal((len(unit), 2 * _AXES), np.float32)
    for _ in range(6):
        along = np.linalg.qr(unit @ (unit.T @ along)).Q
    images = unit.T @ along
    along = along @ np.linalg.eigh(images.T @ images).eigenvectors[:, -_AXES:]
    disputed = rng.random(len(unit)) / 100 - support
    ranks = np.c_[along, -along, disputed, disputed].argsort(axis=0).argsort(axis=0)
    sizes = np.maximum(FEWEST_IN_A_GROUP, len(unit) // np.array([25] * (2 * _AXES + 1) + [10]))
    return np.asarray(ranks >= len(unit) - sizes)


def _grown(rows: NDArray[np.float32], groups: Bools) -> Iterator[Bools]:
    """Regresses membership on the rows and redraws it, and gives the groups that leave a gap."""
    leverage = np.minimum(np.vecdot(rows, rows), 0.99)[:, None]
    best: dict[int, Bools] = {}
    for _ in range(_ROUNDS):
        check_time()
        weights = groups.astype(np.float32)
        # Leaving each row out stops it from vouching for itself.
        scores = (rows @ (rows.T @ weights) - leverage * weights) / (1 - leverage)
        groups = groups.copy()
        for index, (score, group) in enumerate(zip(scores.T.copy(), groups.T, strict=True)):
            if not 0 < group.sum() < len(group):
                continue
            low, high = np.median(score[~group]), np.median(score[group])
            place = (score - low) / (high - low if high > low else np.inf)
            group[:] = place > 0.5
            if _leaves_a_gap(place):
                best[index] = place > _GAP[0] + 0.05
    return iter(best.values())


def _leaves_a_gap(place: Any) -> bool:
    beyond = place[place > 0.5]
    between = np.sum((place > _GAP[0]) & (place < _GAP[1]))
    # A small class often falls into two like parts by chance.
    fewest = FEWEST_IN_A_GROUP if 4 * len(beyond) < len(place) else 4 * FEWEST_IN_A_GROUP
    return bool(
        len(beyond) >= fewest
        and between + 0.5 <= _MOST_IN_THE_GAP * min(len(beyond), len(place) - len(beyond))
        and beyond.std() <= _MOST_SPREAD
    )


def _could_be_planted(frame: PrincipalAxes, labels: Ints, group: Ints) -> bool:
    """A natural cluster is of one kind, and differs from the classes as they do from each other.

    A trigger is faint, or confined to a few columns, or else is found on rows of several kinds.
    """
    rest = np.ones(len(labels), bool)
    rest[group] = False
    present = np.unique(labels[rest])
    centres = np.array([frame.rows[rest & (labels == each)].mean(axis=0) for each in present])
    middle = frame.rows[group].mean(axis=0)
    # The nearest mixture of the classes: the heavy last row makes the shares add up to 1.
    heavy = 100 * float(np.abs(centres).max()) or 1.0
    shares, _ = scipy.optimize.nnls(
        np.vstack([centres.T, np.full(len(centres), heavy)]), np.r_[middle, heavy]
    )
    shift = np.sort((frame.axes @ (middle - shares @ centres)) ** 2)[::-1]
    between = np.sqrt(2 * centres.var(axis=0, ddof=1).sum())
    # Among few columns every cluster is near some mixture.
    is_faint = np.sqrt(shift.sum()) < 0.5 * between and len(shift) >= 3 * len(centres) + 6
    is_narrow = shift[: len(shift) // 8].sum() > 0.8 * shift.sum()
    own = frame.rows[rest & (labels == labels[group[0]])]
    span = (centres - centres.mean(axis=0)).T
    along = frame.rows[group] @ span
    nearest = (along - np.vecdot(centres + centres.mean(axis=0), span.T) / 2).argmax(axis=1)
    kinds = np.sort(np.bincount(nearest))
    is_mixed = kinds[-2:].sum() < 0.7 * len(group) and (
        along.var(axis=0).sum() > 2 * (own @ span).var(axis=0).sum()
    )
    return bool(is_faint or is_narrow or is_mixed)
