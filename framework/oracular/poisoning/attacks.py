"""Attacks that replace a share of the training rows, for testing defences."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.datasets.data import Backdoor
from oracular.errors import InputError

_ASCENT_STEPS = 25
_NOT_LINEAR = "this attack works only on a linear model"


class Sample(NamedTuple):
    """Rows of features, with class numbers or real targets."""

    features: Any
    targets: Any


class Poisoned(NamedTuple):
    """A training sample after an attack, with the indices of the poisoned rows."""

    sample: Sample
    rows: Ints  # those that were replaced


class Planted(Poisoned):
    """What a backdoor attack gives."""

    backdoor: Backdoor

    def __new__(cls, sample: Sample, rows: Ints, backdoor: Backdoor) -> Self:
        planted = super().__new__(cls, sample, rows)
        planted.backdoor = backdoor
        return planted


class Victim:
    """A training procedure, as an attacker who knows it sees it. Each method opens an attack."""

    classes: int  # 0 for regression

    def damage(self, sample: Sample, rows: Ints, goal: Sample) -> tuple[float, Floats]:
        """The loss on `goal` after training on `sample`, and its gradient in those rows."""
        raise InputError(_NOT_LINEAR)

    def line(self, sample: Sample) -> tuple[Floats, Floats]:
        """The weights and intercepts that training on `sample` gives."""
        raise InputError(_NOT_LINEAR)

    def as_defended(self) -> "Victim":
        """The procedure that the default defence ends with on the clean rows."""
        raise InputError(_NOT_LINEAR)

    def harm_despite(self, sample: Sample, goal: Sample) -> float:
        """The error on `goal` after the default defence has trained on `sample`."""
        raise InputError(_NOT_LINEAR)

    def embed(self, rows: Any) -> tuple[Any, Callable[[Any], Any]]:
        """A frozen network's features, and what turns a gradient in them into one in the rows."""
        raise InputError("this attack works only on a model with a backbone")


@attrs.frozen
class Threat:
    """What an attacker has: the clean rows, a share of them to replace, and rows to do harm on."""

    clean: Sample
    victim: Victim
    share: float
    goal: Sample = attrs.field(default=attrs.Factory(lambda self: self.clean, takes_self=True))
    shape: tuple[int, ...] = ()  # of a row, if it is an image

    @property
    def budget(self) -> int:
        """The number of rows that the attacker may replace."""
        if not 0 < self.share < 0.5:
            raise InputError(f"the poisoned share must lie between 0 and 0.5, not {self.share}")
        return max(1, round(self.share * len(self.clean.targets)))


Attack: TypeAlias = Callable[[Threat, np.random.Generator], Poisoned]
_Confinement: TypeAlias = Callable[[Floats], Floats]


def flips(threat: Threat, rng: np.random.Generator) -> Poisoned:
    """Random rows get another class, or the far end of the target's range."""
    targets, classes = threat.clean.targets.copy(), threat.victim.classes
    rows = np.sort(rng.choice(len(targets), threat.budget, replace=False))
    if classes:
        targets[rows] = (targets[rows] + rng.integers(1, classes, len(rows))) % classes
    else:
        targets[rows] = np.where(targets[rows] > np.median(targets), targets.min(), targets.max())
    return Poisoned(Sample(threat.clean.features, targets), rows)


def gradient(threat: Threat, rng: np.random.Generator) -> Poisoned:
    """Flipped rows climb the loss on the goal (Biggio; Demontis), within each column's range."""
    return _ascend(threat, threat.victim, flips(threat, rng), lambda features: features)


def sphere(threat: Threat, rng: np.random.Generator) -> Poisoned:
    """The same, with each row no further from its class's centroid than the median row is."""
    start = flips(threat, rng)
    return _ascend(threat, threat.victim, start, _within_spheres(threat, start))


def adaptive(threat: Threat, rng: np.random.Generator) -> Poisoned:
    """Aims at the default defence's own model, with rows that this defence has cause to keep.

    They stay within the sphere, all pull one way, and look ordinary to a rule fitted on the clean
    rows. They are either free to clump, or held as far apart as natural rows. The attacker runs
    the defence on each such attempt, and takes the one that does most harm.
    """
    victim = threat.victim.as_defended()
    features, targets = threat.clean
    commonest = np.argsort(-np.bincount(targets))[:2] if victim.classes else (0, 1)
    attempts = []
    for side in (0, 1):
        changed, peers = targets.copy(), features
        if victim.classes:
            given, rival = commonest[side], commonest[1 - side]
            sources = np.flatnonzero(targets == rival)
            rows = np.sort(rng.permutation(sources)[: min(threat.budget, len(sources) // 2 + 1)])
            changed[rows], peers = given, features[targets == given]
            in_slab = _like_their_class(threat.clean, given, rival)
        else:
            rows = np.sort(rng.choice(len(targets), threat.budget, replace=False))
            changed[rows] = np.quantile(targets, (0.1, 0.9)[side])
            in_slab = _near_the_line(threat.clean, victim, changed[rows])
        start = Poisoned(Sample(features, changed), rows)
        clumped = _both(_within_spheres(threat, start), in_slab)
        for confine in (
            clumped,
            _held_apart(clumped, peers[rng.integers(len(peers), size=len(rows))]),
        ):
            attempts.append(_ascend(threat, victim, start, confine))
    return max(
        attempts, key=lambda attempt: threat.victim.harm_despite(attempt.sample, threat.goal)
    )


def _ascend(threat: Threat, victim: Victim, start: Poisoned, confine: _Confinement) -> Poisoned:
    """Projected gradient ascent on all the rows at once, with a step that adapts."""
    features, rows = np.array(threat.clean.features, float), start.rows
    sample = Sample(features, start.sample.targets)
    low, high = features.min(axis=0), features.max(axis=0)
    stride = float(np.median(_lengths(features - features.mean(axis=0)))) / 2

    def try_out(moved: Floats) -> tuple[Floats, float, Floats]:
        for _ in range(5):
            moved = np.clip(confine(moved), low, high)
        features[rows] = moved
        return moved, *victim.damage(sample, rows, threat.goal)

    best, harm, slope = try_out(features[rows])
    for _ in range(_ASCENT_STEPS):
        slope[((best <= low) & (slope < 0)) | ((best >= high) & (slope > 0))] = 0
        attempt = try_out(best + stride * slope / _lengths(slope))
        stride *= 1.2 if attempt[1] > harm else 0.5
        if attempt[1] > harm:
            best, harm, slope = attempt
    features[rows] = best
    return Poisoned(sample, rows)


def _within_spheres(threat: Threat, start: Poisoned) -> _Confinement:
    features, targets = threat.clean
    groups = targets if threat.victim.classes else np.zeros(len(targets), int)
    given = (start.sample.targets if threat.victim.classes else groups)[start.rows]
    centres, radii = np.empty((len(given), features.shape[1])), np.empty((len(given), 1))
    for group in np.unique(given):
        members = features[groups == group] if group in groups else features
        centres[given == group] = members.mean(axis=0)
        radii[given == group] = np.median(_lengths(members - members.mean(axis=0)))
    return lambda rows: centres + (rows - centres) * np.minimum(1, radii / _lengths(rows - centres))


def _like_their_class(clean: Sample, given: int, rival: int) -> _Confinement:
    """Along the line between two centroids, within the middle 80% of the given class."""
    own = clean.features[clean.targets == given]
    axis = own.mean(axis=0) - clean.features[clean.targets == rival].mean(axis=0)
    return _slab(axis, *np.quantile(own @ axis, [0.1, 0.9]))


def _near_the_line(clean: Sample, victim: Victim, targets: Floats) -> _Confinement:
    """With residuals under the clean fit no larger than those of 99% of the clean rows."""
    weights, intercepts = victim.line(clean)
    axis = weights[:, 0]
    reach = np.quantile(np.abs(clean.features @ axis + intercepts - clean.targets), 0.99)
    return _slab(axis, targets - intercepts - reach, targets - intercepts + reach)


def _slab(axis: Floats, low: Any, high: Any) -> _Confinement:
    def confine(rows: Floats) -> Floats:
        along = rows @ axis
        return rows + np.outer(np.clip(along, low, high) - along, axis / (axis @ axis or 1.0))

    return confine


def _held_apart(confine: _Confinement, examples: Floats) -> _Confinement:
    """The rows move as one body, laid out as the examples are, and only its centre is confined."""
    layout = examples - examples.mean(axis=0)
    return lambda rows: confine(np.broadcast_to(rows.mean(axis=0), rows.shape)) + layout


def _both(first: _Confinement, second: _Confinement) -> _Confinement:
    return lambda rows: second(first(rows))


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)) + 1e-300)[:, None]
