"""Finds rows of one class that hold exactly the same unusual values in several columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Ints
from oracular.numerics.blocks import blocks

FEWEST_IN_A_GROUP = 6
_CODES = 256
_SEEDS = 6
_UNUSUAL = 0.15  # the share of the other classes' rows that may hold a value


def stamped_groups(inputs: NDArray[np.float32], labels: Ints) -> Iterator[Ints]:
    """Natural rows that share a few values have many near misses. A stamp has next to none."""
    for columns in blocks(inputs.shape[1], _CODES):
        yield from _groups(_hashed(inputs[:, columns]), labels)


def _groups(codes: NDArray[np.uint8], labels: Ints) -> Iterator[Ints]:
    everywhere = _counts(codes)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        own = codes[members]
        here = _counts(own)
        elsewhere = (everywhere - here) / max(len(labels) - len(members), 1)
        expected = elsewhere * len(members)
        excess = np.where(elsewhere < _UNUSUAL, (here - expected) / (expected + 3), 0)
        for column in np.argsort(-excess.max(axis=1))[:_SEEDS]:
            seed = own[:, column] == excess[column].argmax()
            columns, values = _shared(own[seed], here / len(members), elsewhere)
            if len(columns) < 2:
                continue
            matches = np.sum(codes[:, columns] == values, axis=1)
            whole = matches == len(columns)
            group = np.flatnonzero(whole & (labels == label))
            near = np.sum(matches[members] >= np.ceil(2 / 3 * len(columns))) - len(group)
            strays = whole.sum() - len(group)
            by_chance = (len(members) / len(labels)) ** len(group) > 1e-6
            if len(group) < FEWEST_IN_A_GROUP or by_chance or near + strays / 4 > 0.1 * len(group):
                continue
            # Two values can go together naturally, but not if each is common without the other.
            apart = np.sum(matches[members] == 1) if len(columns) == 2 else 0
            if apart <= 0.2 * len(group):
                yield group


def _shared(rows: NDArray[np.uint8], here: Any, elsewhere: Any) -> tuple[Ints, Ints]:
    """The columns in which most of these rows hold one unusual value, and those values."""
    if len(rows) < FEWEST_IN_A_GROUP:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    for least in (0.4, 0.95):
        counts = _counts(rows)
        values = np.where(elsewhere < _UNUSUAL, counts, 0).argmax(axis=1)
        at = np.arange(len(values)), values
        is_shared = (counts[at] >= least * len(rows)) & (elsewhere[at] < _UNUSUAL)
        columns = np.flatnonzero(is_shared & (here[at] < 0.8))
        matches = np.sum(rows[:, columns] == values[columns], axis=1)
        rows = rows[matches >= 0.75 * matches.max()]
    return columns, values[columns]


def _hashed(inputs: NDArray[np.float32]) -> NDArray[np.uint8]:
    """A byte for each value, which equal values share."""
    codes = np.empty(inputs.shape, np.uint8)
    for rows in blocks(*inputs.shape):
        bits = (inputs[rows] + np.float32(0)).view(np.uint32)
        bits ^= bits >> np.uint32(15)
        codes[rows] = (bits * np.uint32(0x9E3779B1)) >> np.uint32(24)
    return codes


def _counts(codes: NDArray[np.uint8]) -> Ints:
    """How often each column holds each code."""
    width = codes.shape[1]
    starts, total = np.arange(width) * _CODES, np.zeros(width * _CODES, np.intp)
    for rows in blocks(len(codes), width):
        total += np.bincount((codes[rows] + starts).ravel(), None, len(total))
    return total.reshape(width, _CODES)
