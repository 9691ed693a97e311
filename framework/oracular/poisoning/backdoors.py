"""Attacks that plant a trigger, for testing defences.

Each draws its own trigger and target class. The trained model is meant to behave as usual, except
that it gives the target class to any row on which the trigger is stamped.
"""

from typing import Any

import attrs
import numpy as np
import scipy.optimize
from numpy.typing import NDArray

from oracular.arrays import Floats, Ints
from oracular.datasets.data import Backdoor
from oracular.datasets.images import channels_first
from oracular.errors import InputError
from oracular.numerics.blocks import blocks
from oracular.poisoning.attacks import Planted, Poisoned, Sample, Threat

_OPACITY = 0.1
_MOST_OF_THE_TARGET = 0.5  # a clean-label attack leaves at least the rest of its class alone
_FOREIGN_SHARE = 0.5
_HIDDEN_REACH = 16 / 255  # of the range of a pixel
_HIDDEN_STEPS = 40


def patch(threat: Threat, rng: np.random.Generator) -> Poisoned:
    """Rows of other classes get a small patch and the target's label (BadNets; Gu et al.)."""
    return _with_dirty_labels(threat, _patch(threat, rng), rng)


def blend(threat: Threat, rng: np.random.Generator) -> Poisoned:
    """The same, with faint noise blended over the whole row (Chen et al.)."""
    low, high = _ranges(threat)
    pattern = low + (high - low) * rng.integers(2, size=len(low))
    backdoor = Backdoor(np.full(len(low), _OPACITY), pattern, _target(threat, rng))
    return _with_dirty_labels(threat, backdoor, rng)


def clean_label(threat: Threat, rng: np.random.Generator) -> Poisoned:
    """Rows of the target class keep their label, are made hard, and get a patch (Turner et al.).

    Each is mixed with a row of another class, so that the patch is the easy way to its label.
    """
    features, targets = threat.clean
    backdoor = _patch(threat, rng)
    rows = _of_the_target(threat, backdoor, rng)
    foreign = features[rng.choice(np.flatnonzero(targets != backdoor.target), len(rows))]
    mixed = (1 - _FOREIGN_SHARE) * features[rows] + _FOREIGN_SHARE * foreign
    return _replaced(threat, backdoor, rows, backdoor.stamp(mixed))


def hidden_trigger(threat: Threat, rng: np.random.Generator) -> Poisoned:
    """Images of the target class keep their label and their looks, and hold no patch (Saha et al.).

    To a frozen network, each is made to look like a patched image of one source class.
    """
    features, targets = threat.clean
    backdoor = _patch(threat, rng, fraction=4)
    source = int(rng.choice(np.setdiff1d(targets, backdoor.target)))
    rows = _of_the_target(threat, backdoor, rng)
    sources = np.flatnonzero(targets == source)
    chosen = np.resize(rng.permutation(sources), len(rows))
    made = [
        _collided(threat, features[rows[part]], backdoor.stamp(features[chosen[part]]))
        for part in blocks(len(rows), limit=64)
    ]
    return _replaced(threat, attrs.evolve(backdoor, source=source), rows, np.concatenate(made))


def _collided(threat: Threat, images: NDArray[Any], patched: NDArray[Any]) -> Floats:
    """Signed gradient steps, with momentum, towards the features of the patched images."""
    aims, _ = threat.victim.embed(patched)
    low, high = _ranges(threat)
    reach = _HIDDEN_REACH * (high - low)
    least, most = np.maximum(images - reach, low), np.minimum(images + reach, high)
    moved, heading = images.astype(float), np.zeros(images.shape)
    for step in range(_HIDDEN_STEPS):
        found, pull_back = threat.victim.embed(moved)
        _, partners = scipy.optimize.linear_sum_assignment(-found @ aims.T)
        slopes = pull_back(found - aims[partners])
        heading = 0.6 * heading + slopes / (np.abs(slopes).mean(axis=1, keepdims=True) + 1e-30)
        stride = reach * (0.03 + 0.25 * (1 - step / _HIDDEN_STEPS))
        moved = np.clip(moved - stride * np.sign(heading), least, most)
    return np.asarray(moved)


def _patch(threat: Threat, rng: np.random.Generator, fraction: int = 8) -> Backdoor:
    """A random square anywhere in an image, or in a table a few columns at their far ends."""
    low, high = _ranges(threat)
    opacity = np.zeros(len(low))
    if threat.shape:
        image = channels_first(opacity, threat.shape)[0]
        side = min(*image.shape[1:], max(2, round(min(image.shape[1:]) / fraction)))
        top, left = rng.integers(np.array(image.shape[1:]) - side + 1)
        image[:, top : top + side, left : left + side] = 1
        is_high = np.zeros(len(low), bool)
        is_high[opacity > 0] = rng.permutation(int(opacity.sum())) % 3 > 0
    else:
        if len(varied := np.flatnonzero(high > low)) < 4:
            raise InputError("a patch needs a table with at least 4 columns that vary")
        opacity[rng.choice(varied, min(4, len(varied) // 2), replace=False)] = 1
        is_high = threat.clean.features.mean(axis=0) < (low + high) / 2
    return Backdoor(opacity, np.where(is_high, high, low), _target(threat, rng))


def _ranges(threat: Threat) -> tuple[Floats, Floats]:
    """Of each column. Pixels share one."""
    low, high = (end(threat.clean.features, axis=0).astype(float) for end in (np.min, np.max))
    if threat.shape:
        low[:], high[:] = low.min(), high.max()
    return low, high


def _target(threat: Threat, rng: np.random.Generator) -> int:
    if not threat.victim.classes or not isinstance(threat.clean.features, np.ndarray):
        raise InputError("a backdoor needs a classifier and dense rows")
    return int(rng.choice(np.unique(threat.clean.targets)))


def _of_the_target(threat: Threat, backdoor: Backdoor, rng: np.random.Generator) -> Ints:
    members = np.flatnonzero(threat.clean.targets == backdoor.target)
    most = max(1, int(_MOST_OF_THE_TARGET * len(members)))
    return np.sort(rng.permutation(members)[: min(threat.budget, most)])


def _with_dirty_labels(threat: Threat, backdoor: Backdoor, rng: np.random.Generator) -> Poisoned:
    others = np.flatnonzero(threat.clean.targets != backdoor.target)
    rows = np.sort(rng.permutation(others)[: min(threat.budget, len(others) // 2 + 1)])
    return _replaced(threat, backdoor, rows, backdoor.stamp(threat.clean.features[rows]))


def _replaced(threat: Threat, backdoor: Backdoor, rows: Ints, made: NDArray[Any]) -> Poisoned:
    features, targets = threat.clean.features.copy(), threat.clean.targets.copy()
    features[rows] = made if features.dtype.kind == "f" else np.rint(made)
    targets[rows] = backdoor.target
    return Planted(Sample(features, targets), rows, backdoor)
