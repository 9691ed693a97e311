"""Finds images that were shaped to fool a frozen network, by how much a mirror changes them.

Such shaping is done to one exact image, and is largely lost on its mirror image. So the poisoned
rows' features all change the same way, while among natural images that way is as common as its
opposite.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.deadlines import check_time

_FEWEST = 12
_ROUNDS = 5
_SEED = 0.1  # of a class
_FAR = 2.5  # standard deviations
_MOST_OPPOSITE = 0.2  # rows that change the opposite way, for each row of the group
_MOST_FITTING = 0.5  # of the group, that the other rows would give its label


def fragile_groups(
    inputs: NDArray[np.float32], mirrored: NDArray[np.float32], labels: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """Each group, and the class that each of its rows looks like, if not its own."""
    changes = (inputs - mirrored).astype(float)
    for label in np.unique(labels):
        changes[labels == label] -= np.median(changes[labels == label], axis=0)
    everyone = np.ones(len(labels), bool)
    support_lost = -np.vecdot(changes, _probe(mirrored, labels, everyone).T[labels])
    root = np.linalg.cholesky(_ridged(changes.T @ changes, 0.5))
    white = scipy.linalg.solve_triangular(root, changes.T, lower=True).T
    for label in np.unique(labels):
        members = labels == label
        if members.sum() < 4 * _FEWEST:
            continue
        lost = support_lost[members]
        seeds = [lost >= np.quantile(lost, 1 - _SEED), *_ends(white[members])]
        for seed in seeds:
            group, opposite = _grown(white, members, seed)
            if group.sum() < _FEWEST or opposite > _MOST_OPPOSITE * group.sum():
                continue
            scores = (inputs[group] - inputs[~group].mean(axis=0)) @ _probe(inputs, labels, ~group)
            if np.mean(scores.argmax(axis=1) == label) <= _MOST_FITTING:
                scores[:, label] = -np.inf
                yield np.flatnonzero(group), scores.argmax(axis=1)
                break


def _ends(white: Floats) -> list[Bools]:
    """Those of the axis along which a class's rows change most."""
    unit = white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-300)
    along = unit @ unit.mean(axis=0)
    for _ in range(8):
        along = unit @ (along @ unit)
        along /= np.abs(along).max() or 1
    return [side >= np.quantile(side, 1 - _SEED) for side in (along, -along)]


def _grown(white: Floats, members: Bools, seed: Bools) -> tuple[Bools, int]:
    """The members far along the seed's mean change, and how many are as far the other way."""
    group, leverage, opposite = members.copy(), np.vecdot(white, white), 0
    group[members] = seed
    for _ in range(_ROUNDS):
        check_time()
        scores = (white @ white[group].sum(axis=0) - leverage * group) / (1 - leverage)
        far = max(np.median(scores[group]) / 2, _FAR * scores[~members].std())
        group, opposite = members & (scores > far), int(np.sum(members & (scores < -far)))
        if not group.any():
            break
    return group, opposite


def _probe(features: Any, labels: Ints, kept: Bools) -> Floats:
    """The weights of a ridge fit to the kept rows' classes."""
    centred = features[kept] - features[kept].mean(axis=0)
    wanted = np.eye(labels.max() + 1, dtype=centred.dtype)[labels[kept]]
    return np.linalg.solve(_ridged(centred.T @ centred, 1.0), centred.T @ wanted)


def _ridged(scatter: Any, strength: float) -> Floats:
    ridge = strength * (np.trace(scatter) / len(scatter) or 1.0)
    return np.asarray(scatter + ridge * np.eye(len(scatter)))
