"""Screens a classifier's rows.

Wrong labels that are scattered show up against a fit to all the rows. Poison that acts together
bends that fit until it looks right, so rival fits are grown from subsets likely to be clean. A
rival is believed only if the rows that it keeps become clearly more predictable.
"""

import functools
from collections.abc import Iterator
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.poisoning.auto.noise import (
    Noise,
    chance_of_lower_group,
    clean_slope,
    fit_noise,
    in_lost_classes,
    in_rare_classes,
)
from oracular.poisoning.auto.probes import CLUMPED, Probe, Verdict, elbow_room, ridge_probe
from oracular.poisoning.auto.suspects import Suspects
from oracular.poisoning.learners import Sketch

_Weights: TypeAlias = Floats | Bools

_STRENGTHS = np.array([0.003, 0.03, 0.1, 0.3, 1, 3, 10, 30])
_REFITS = 3
_CORE = 0.75  # the share of rows that a rival is grown from
_REMOTE, _ABSURD = 30, 1000  # times the usual distance from the middle
_WELL_EXPLAINED = 0.94  # a mean support that no rival could raise by enough
_HEAVY_NOISE = 0.15
_LEAST_SPREAD = 0.03  # what the steepest slope that is tried stands for


def screen_labels(
    sketch: Sketch, labels: Ints, classes: int, rng: np.random.Generator, *, sparing: bool = False
) -> Verdict:
    """With `sparing`, the suspects are kept unless there are grounds to think them unnatural."""
    screen = _Screen(sketch, labels, classes)
    plain, first = screen.settle()
    room = elbow_room(sketch.features, 0.02 / max(classes - 1, 1), rng)

    def standing(rival: Noise) -> float:
        """Of two rivals that could be believed, the one that explains more rows is preferred."""
        merit = screen.merit(rival, first, room)
        return merit + rival.agrees.mean() - np.mean(rival.wrong > 0.5) if merit > 0 else -np.inf

    believed = max([first, *screen.rivals(first, room)], key=standing)
    for _ in range(0 if believed is first else _REFITS):
        regrown = screen.grow(believed.wrong <= 0.5)
        if standing(regrown) <= standing(believed):
            break
        believed = regrown
    for noise in [first] if believed is first else [believed, first]:
        suspicion = screen.reprieve(noise.wrong, room)
        rows = (suspicion > 0.5) & ~screen.remote
        if not (sparing and rows.any()):
            return Verdict(suspicion, screen.penalty(suspicion <= 0.5))
        suspects = Suspects(rows, labels, sketch.features, room, screen.overlap, plain, noise)
        if suspects.are_planted():
            return Verdict(suspicion, screen.penalty(suspicion <= 0.5))
        if suspects.are_wrong(screen.merit(noise, first, room)):
            return Verdict(suspicion, screen.penalty(suspicion <= 0.5), in_doubt=rows)
    return Verdict(np.where(screen.remote, 1, suspicion / 2), screen.penalty(~screen.remote))


@attrs.frozen(eq=False)
class _Screen:
    sketch: Sketch
    labels: Ints
    classes: int

    @functools.cached_property
    def members(self) -> Floats:
        return np.eye(self.classes)[self.labels]

    @functools.cached_property
    def rare(self) -> Bools:
        return in_rare_classes(self.labels, self.classes)

    @functools.cached_property
    def remote(self) -> Bools:
        return self.sketch.remoteness > np.where(self.rare, _ABSURD, _REMOTE)

    @functools.cached_property
    def overlap(self) -> Floats:
        """The share of a row's twins, the other rows of equal features, that have another label."""
        features = self.sketch.features
        # A sketch with a ridge ends in scores that differ between folds.
        columns = features if self.sketch.ridge is None else features[:, :2]
        keys = np.round(columns @ np.cos(np.arange(columns.shape[1])), 9)
        cells = np.unique(keys, return_inverse=True)[1]
        pairs = np.unique(cells * self.classes + self.labels, return_inverse=True)[1]
        equal, alike = np.bincount(cells)[cells], np.bincount(pairs)[pairs]
        return np.asarray((equal - alike) / np.maximum(equal - 1, 1))

    def settle(self) -> tuple[Noise, Noise]:
        """The fit to every row, and where it ends as each is weighed by its chance to be right."""
        weights = np.ones(len(self.labels))
        plain = noise = self._judge(self._scores(weights), weights)
        for _ in range(_REFITS):
            weights, before = 1 - noise.wrong, weights
            if np.abs(weights - before).mean() < 0.015:
                break
            noise = self._judge(self._scores(weights), weights)
        if noise.evidence <= min(0.004 * len(weights), 6):
            noise = noise._replace(wrong=np.where(self.remote, 1, noise.wrong / 2))
        return plain, noise

    def rivals(self, first: Noise, room: Floats) -> Iterator[Noise]:
        clumped = (room < CLUMPED) & ~self.rare
        if 0.02 < clumped.mean() < 0.4:
            noise = self._judge(self._scores(~clumped), ~clumped)
            unsupported = clumped & (noise.support < 0.75)
            yield noise._replace(wrong=np.where(unsupported, 1 - noise.support / 2, noise.wrong))
        if first.support[first.wrong <= 0.5].mean() > _WELL_EXPLAINED:
            return
        features = self.sketch.features
        means = self.members.T @ features / self._counts(np.ones(len(room)))[:, None]
        yield self.grow(self._core(features @ means.T - np.vecdot(means, means) / 2))
        yield self.grow(self._lowest_of_each_class(-room, 0.65))
        yield self.grow(self._lowest_of_each_class(self.sketch.remoteness, 0.7))
        yield self.grow(self._lowest_of_each_class(self._along_the_widest_axis(means), 0.7))

    def merit(self, rival: Noise, first: Noise, room: Floats) -> float:
        """Above zero for a rival to be believed. The weights were fitted on simulated attacks."""
        kept = rival.wrong <= 0.5
        disputed = ~kept & (first.wrong <= 0.5)
        won = int(np.sum(rival.agrees & ~first.agrees))
        lost = int(np.sum(first.agrees & ~rival.agrees))
        if disputed.mean() < 0.03 or won < 0.2 * lost:
            return 0.0
        gain = np.mean((rival.support - first.support)[kept])
        # A natural subgroup is seldom a tight clump, and seldom has its like in another class.
        tightness = 1 - min(np.median(room[disputed]), 1.0)
        mixture = 1 - np.bincount(self.labels[disputed]).max() / disputed.sum()
        # Chance favours a rival where rows are few, and natural clusters where columns are.
        bar = 0.125 + 0.3 / np.sqrt(len(kept)) + 0.4 / self.sketch.features.shape[1]
        wins_outright = won - lost > 2 * np.sqrt(won + lost)
        merit = max(gain + 0.3 * tightness + 0.2 * mixture - bar, 1e-3 * gain * wins_outright)
        # Categories make tight clumps of their own, but with mixed labels, which poison's lack.
        is_believed = merit > 0 and merit > 0.8 * (self.overlap[disputed].mean() - 0.05)
        return float(merit) if is_believed else 0.0

    def reprieve(self, wrong: Floats, room: Floats) -> Floats:
        """Readmits the dropped rows whose margins are more like the kept rows' than the rest's.

        Optimised poison lies far on the wrong side, so a near miss is a hard row and worth having.
        """
        doubted = (wrong > 0.5) & ~self.remote & (room >= CLUMPED)
        if doubted.sum() < max(5, 0.03 * len(wrong)):
            return wrong
        margins = self._margins(self._scores(wrong <= 0.5))
        chances = chance_of_lower_group(margins, doubted, (wrong <= 0.5) | doubted)
        freed = doubted & (chances < 0.5)
        is_a_gap = freed.sum() < 0.45 * doubted.sum()
        return np.where(freed & is_a_gap, 0.45 + chances / 10, wrong)

    def penalty(self, kept: Bools) -> float | None:
        """The ridge probe's prior on the weights, carried over to a model of log-odds."""
        noisy = min(1.0, np.mean(~kept) / _HEAVY_NOISE)
        if self.rare.any() and noisy < 0.2:
            return None  # more shrinkage would be paid for in the rare class's recall
        probe = self._probe(kept)
        slope = clean_slope(probe.held_out[kept], self.labels[kept], self._counts(kept))
        spread = probe.error * (2 if self.classes == 2 else 1 / (self.classes - 1))
        tuned = (self.sketch.ridge or probe.ridge) / (slope**2 * max(spread, _LEAST_SPREAD))
        # A penalty weaker than the usual 1/rows is believed by half. So is a far stronger one, if
        # it would leave a larger class to win everywhere.
        believed, counts = max(tuned, tuned**0.5, 0.05), self._counts(kept)
        if counts.max() > 1.2 * counts.min():
            believed = min(believed, 2.5 * believed**0.5)
        # Dropping rows makes the rest look easier than they are, which calls for more.
        return float(believed * 3**noisy / kept.sum())

    def grow(self, core: Bools) -> Noise:
        """Refits on the rows that fit best. Weighing softly here would let a group creep back."""
        for _ in range(2):
            core = self._core(self._scores(core))
        return self._judge(self._scores(core), core)

    def _core(self, scores: Floats) -> Bools:
        margins = self._margins(scores)
        cut = int((1 - _CORE) * len(margins))
        core: Bools = margins >= np.partition(margins, cut)[cut]
        if (np.bincount(self.labels, core) < 0.25 * np.bincount(self.labels)).any():
            core |= self._lowest_of_each_class(-margins, 0.25)
        return core | self.rare

    def _margins(self, scores: Floats) -> Floats:
        own = np.vecdot(scores, self.members)
        return np.asarray(own - np.where(self.members.T, -np.inf, scores.T).max(axis=0))

    def _along_the_widest_axis(self, means: Floats) -> Floats:
        """How far out each row lies on the first principal axis of its class."""
        distances = np.zeros(len(self.labels))
        for label in np.unique(self.labels):
            rows = self.labels == label
            block = self.sketch.features[rows] - means[label]
            along = block[:, np.vecdot(block.T, block.T).argmax()]
            for _ in range(8):
                along = block @ (along @ block)
                along /= np.abs(along).max() or 1
            distances[rows] = np.abs(along - np.median(along))
        return distances

    def _lowest_of_each_class(self, values: Floats, share: float) -> Bools:
        order = np.lexsort((values, self.labels))
        sizes = np.bincount(self.labels, minlength=self.classes)
        cuts = values[order[np.cumsum(sizes) - sizes + (share * sizes).astype(int) - (sizes == 0)]]
        return np.asarray((values <= cuts[self.labels]) | self.rare)

    def _counts(self, weights: _Weights) -> Floats:
        return np.asarray(np.bincount(self.labels, weights, self.classes) + 0.5, float)

    def _probe(self, weights: _Weights) -> Probe:
        weights = np.where(self.remote, 0, weights + 1e-6)
        counts = self._counts(weights)
        balanced = weights * (counts.mean() / np.maximum(counts, 5))[self.labels]
        return ridge_probe(self.sketch.features, self.members, balanced, _STRENGTHS)

    def _scores(self, weights: _Weights) -> Floats:
        probe = self._probe(weights)
        if self.classes == 2:
            return probe.held_out
        # Regression on indicators hides a class that lies between two others. Discriminant
        # analysis of its scores does not.
        means = (self.members.T * weights) @ probe.fitted / self._counts(weights)[:, None]
        within = probe.held_out - means[self.labels]
        scatter = (within.T * weights) @ within
        scatter += np.eye(self.classes) * (1e-3 * np.trace(scatter) / self.classes + 1e-9)
        slopes = np.linalg.solve(scatter, (means - means.mean(axis=0)).T)
        offsets = np.vecdot(means + means.mean(axis=0), slopes.T) / 2
        at_means = means @ slopes - offsets
        size = np.median(at_means.diagonal() - np.sort(at_means, axis=1)[:, -2])
        return np.asarray((probe.held_out @ slopes - offsets) * (0.5 / size if size > 0 else 0))

    def _judge(self, scores: Floats, weights: _Weights) -> Noise:
        noise = fit_noise(scores, self.labels, self._counts(weights))
        spared = self.rare | in_lost_classes(self.labels, noise)
        wrong = np.where(spared, noise.wrong / 2, noise.wrong)
        return noise._replace(wrong=np.where(self.remote, 1.0, wrong))
