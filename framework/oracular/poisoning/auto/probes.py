"""Cheap looks at a sketch: ridge fits with exact leave-one-out scores, and how crowded a row is."""

from typing import NamedTuple

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.poisoning.thinning import some_of

CLUMPED = 0.45  # of the usual elbow room
_REFERENCE_ROWS = 400
_ROWS_AT_ONCE = 1024
_NEIGHBOURS, _ASKED = 3, 100


class Verdict(NamedTuple):
    """A suspicion for each row, over ½ for one to drop, and a penalty for training on the rest."""

    suspicion: Floats
    penalty: float | None
    in_doubt: Bools | None = None  # dropped rows that could yet be natural


class Probe(NamedTuple):
    """A ridge fit."""

    held_out: Floats  # each row's scores from the fit to all the others
    fitted: Floats
    ridge: float  # the parameter, for a sum of squared errors
    error: float  # the mean held-out squared error


def ridge_probe(features: Floats, targets: Floats, weights: Floats, strengths: Floats) -> Probe:
    """The best of several `strengths`, each a multiple of a row's mean squared length."""
    total = weights.sum()
    level = weights @ targets / total
    rooted = features - weights @ features / total
    roots = np.sqrt(weights)[:, None]
    spectrum, axes = np.linalg.eigh((scaled := rooted * roots).T @ scaled)
    del scaled
    rooted = rooted @ axes
    moments = rooted.T @ ((targets - level) * weights[:, None])
    ridges = strengths * (spectrum.sum() / total or 1.0)
    inverses = 1 / (np.maximum(spectrum, 0) + ridges[:, None])

    def scores(rows: slice | Ints, chosen: Floats) -> tuple[Floats, Floats]:
        """Held-out and fitted, each of the shape (strengths, outputs, rows)."""
        block = rooted[rows].T
        slopes = (chosen[:, None, :] * moments.T).reshape(-1, len(block))
        fitted = (slopes @ block).reshape(len(chosen), -1, block.shape[1]) + level[:, None]
        leverage = np.minimum((chosen @ block**2 + 1 / total) * weights[rows], 1 - 1e-9)[:, None]
        wanted = np.ascontiguousarray(targets[rows].T)
        return wanted + (fitted - wanted) / (1 - leverage), fitted

    rows = some_of(len(targets))
    held_out, fitted = scores(rows, inverses)
    errors = ((held_out - targets[rows].T) ** 2 @ weights[rows]).sum(axis=1) / weights[rows].sum()
    best = pick = int(errors.argmin())
    if not isinstance(rows, slice):
        (held_out, fitted), pick = scores(slice(None), inverses[[best]]), 0
    return Probe(held_out[pick].T, fitted[pick].T, float(ridges[best]), float(errors[best]))


def elbow_room(features: Floats, share: float, rng: np.random.Generator) -> Floats:
    """The radius around each row that holds that share of the rows; the median radius is 1.

    Rows optimised for one end drift together, and have far less room than natural ones.
    """
    count = len(features)
    references = features[rng.permutation(count)[: max(_REFERENCE_ROWS, int(4 / share))]]
    rank = max(3, int(share * len(references)))
    lengths, radii = np.vecdot(references, references), np.empty(count)
    for top in range(0, count, _ROWS_AT_ONCE):
        block = features[top : top + _ROWS_AT_ONCE]
        squares = block @ (-2 * references.T)
        squares += lengths
        squares.partition(rank, axis=1)
        radii[top : top + _ROWS_AT_ONCE] = squares[:, rank] + np.vecdot(block, block)
    typical = np.median(radii)
    if typical <= 1e-9 * np.median(lengths):
        return np.ones(count)  # most rows have twins, so having one says nothing
    return np.sqrt(np.maximum(radii, 0) / typical)


def clustering(features: Floats, group: Bools) -> float:
    """A group's share of its own nearest neighbours, less its share of all the rows."""
    asked = features[np.flatnonzero(group)[some_of(int(group.sum()), _ASKED)]]
    others = some_of(len(group))
    references = features[others]
    lengths = np.vecdot(asked, asked)[:, None] + np.vecdot(references, references)
    squares = lengths - 2 * asked @ references.T
    squares[squares <= 1e-9 * lengths] = np.inf  # a row's copies do not vouch for it
    nearest = np.argpartition(squares, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    return float(group[others][nearest].mean() - group.mean())
