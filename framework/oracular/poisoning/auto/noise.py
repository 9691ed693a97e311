"""How likely each label is to be wrong, under a model in which some labels ignore the features.

With chance εₖ a row is given class k whatever it holds. Otherwise its label follows a softmax of
its held-out scores. Overlapping classes are explained by a gentle slope, and so only labels deep
on the wrong side raise ε.
"""

from typing import NamedTuple

import numpy as np

from oracular.arrays import Floats, Ints
from oracular.deadlines import check_time
from oracular.poisoning.thinning import some_of

_SLOPES = np.r_[0.05, 0.5, 2 ** np.arange(0, 6.1, 0.5)]
_MOST_NOISE = 0.5  # past this, the model would do as well to ignore the scores
_ITERATIONS = 20
_LEAST_CHANCE = 1e-4
_LEAST_RATE = 1e-3  # keeps the suspicions of a clean class in a useful order


class Noise(NamedTuple):
    """A fitted model of label noise. Each array has shape (rows,)."""

    wrong: Floats  # the chance that each label is wrong
    support: Floats  # the chance that the softmax gives to each label
    evidence: float  # by how much the log-likelihood exceeds the best with ε = 0


def fit_noise(scores: Floats, labels: Ints, counts: Floats) -> Noise:
    """`scores` treat the classes alike, and `counts` says how common each is."""
    classes = len(counts)
    rows = some_of(len(labels))
    chances = _support(scores[rows], labels[rows], counts, _SLOPES)
    members = np.eye(classes)[labels[rows]]
    rates = np.full((len(_SLOPES), classes), 0.2 / classes)
    for _ in range(_ITERATIONS):
        likelihoods = (1 - rates.sum(axis=1, keepdims=True)) * chances + rates @ members.T
        rates *= (1 / len(members) / likelihoods) @ members
        rates *= _MOST_NOISE / np.maximum(rates.sum(axis=1, keepdims=True), _MOST_NOISE)
    totals = np.log(likelihoods).sum(axis=1)
    # A steep slope with much noise can fit as well as a gentle one with little, so both count.
    best = np.argsort(-totals)[:3]
    beliefs = np.exp(totals[best] - totals.max())
    beliefs /= beliefs.sum()
    support = _support(scores, labels, counts, _SLOPES[best])
    stray = np.maximum(rates[best], _LEAST_RATE / classes)[:, labels]
    honest = (1 - rates[best].sum(axis=1, keepdims=True)) * support
    return Noise(
        wrong=beliefs @ (stray * (1 - support) / (honest + stray)),
        support=beliefs @ support,
        evidence=float(totals.max() - np.log(chances).sum(axis=1).max()),
    )


def _support(scores: Floats, labels: Ints, counts: Floats, slopes: Floats) -> Floats:
    check_time()
    leads = (scores - scores[np.arange(len(labels)), labels, None]).T
    against = counts @ np.exp(np.minimum(slopes[:, None, None] * leads, 50))
    return np.asarray(np.maximum(counts[labels] / against, _LEAST_CHANCE))
