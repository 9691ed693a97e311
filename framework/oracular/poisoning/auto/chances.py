"""Screens the rows of a classifier that can only be fitted and asked, for scattered noise."""

import numpy as np

from oracular.arrays import Floats, Ints
from oracular.poisoning.auto.noise import fit_noise, in_lost_classes, in_rare_classes
from oracular.poisoning.auto.probes import Verdict

_LEAST_CHANCE = 0.02  # a vote of zero is no certainty


def screen_chances(chances: Floats, labels: Ints) -> Verdict:
    """`chances` come from fits that did not see the row."""
    counts = np.bincount(labels).astype(float) + 0.5
    noise = fit_noise(np.log(chances * counts.mean() / counts + _LEAST_CHANCE) / 4, labels, counts)
    spared = in_rare_classes(labels, len(counts)) | in_lost_classes(labels, noise)
    overlap = max(0.9 - np.average(noise.support, weights=1 - noise.wrong), 0)
    is_shown = noise.evidence > 2.5 + 20 * overlap
    suspicion = np.where(spared | (not is_shown), noise.wrong / 2, noise.wrong)
    return Verdict(suspicion, None, in_doubt=suspicion > 0.5)
