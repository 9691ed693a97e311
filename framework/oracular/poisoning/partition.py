"""Partition aggregation (Levine and Feizi): models on disjoint rows vote, so a row sways one."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from oracular.arrays import Ints
from oracular.numerics.blocks import blocks
from oracular.poisoning.learners import Defended, Learner, ModelT, Plan


def partition(learner: Learner[ModelT], plan: Plan, rng: np.random.Generator) -> Defended[ModelT]:
    """A row's part depends on its features alone, so relabelling it does not move it."""
    prints = learner.fingerprints()
    order = np.lexsort((learner.targets, prints))
    parts = prints[order] % np.uint64(plan.partitions)
    models = [learner.fit_alone(order[parts == part]) for part in np.unique(parts)]
    answers = np.array([learner.predict(model) for model in models])
    if learner.classes:
        suggested = tally(answers, learner.classes)[0]
        suspicion = np.mean(answers != learner.targets, axis=0)
    else:
        suggested = np.median(answers, axis=0)
        misses = np.abs(suggested - learner.targets)
        suspicion = misses / (misses + (4.5 * np.median(misses) or 1.0))
    return Defended(models, np.zeros(len(order), bool), suspicion, suggested, voting=True)


def votes_for(answers: Ints, classes: int) -> Ints:
    """From one row of answers for each model, one row of votes for each case."""
    votes = np.zeros((answers.shape[1], classes), np.intp)
    for answer in answers:
        votes[np.arange(len(answer)), answer] += 1
    return votes


def tally(answers: Ints, classes: int) -> tuple[Ints, Ints]:
    """The winners, and how many training rows could be added, removed or relabelled in vain.

    Each such change moves at most one vote from the winner to a rival. A tie goes to the class
    that sorts first, which might be one that the attacker brings in.
    """
    votes = votes_for(answers, classes)
    cases, winners = np.arange(len(votes)), votes.argmax(axis=1)
    most = votes[cases, winners]
    rivals = votes + (np.arange(classes) < winners[:, None])
    rivals[cases, winners] = 1
    return winners, (most - rivals.max(axis=1)) // 2


def fingerprints(features: Any, names: Sequence[str] | None = None) -> NDArray[np.uint64]:
    """Hashes of the rows. They ignore zeros, so a new category's column disturbs no other row."""
    if names is None:
        keys = _scramble(np.arange(1, features.shape[1] + 1, dtype=np.uint64))
    else:
        digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
        keys = np.frombuffer(b"".join(digests), "<u8")
    count = features.shape[0]
    prints = np.zeros(count, np.uint64)
    for rows in blocks(count, features.size // count + 1):
        block = scipy.sparse.coo_array(features[rows], dtype=float)
        block.sum_duplicates()
        block.eliminate_zeros()
        entries = _scramble(_scramble(block.data.view(np.uint64)) ^ keys[block.col])
        np.add.at(prints, rows.start + block.row, entries)
    return prints


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finishing step of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
