"""Reduces a data matrix to the few columns that the default defence screens rows in."""

import numpy as np
import scipy.linalg

from oracular.arrays import Floats, Ints
from oracular.linear.design import Design
from oracular.linear.tuning import Leading
from oracular.poisoning.learners import Sketch

_RANK = 48
_WHOLE_COLUMNS = 100
_SMALL = 2**19  # entries that a sketch may have, however small the data
# An outlying target shows only against a close fit, so a regression keeps more of its columns.
_WHOLE_REGRESSION_COLUMNS, _WHOLE_REGRESSION_ENTRIES = 400, 2**24
_CLIP = 5.0
_FARTHEST = 4.0  # times the usual length of a row
_ENOUGH_VARIANCE = 0.6
_RIDGES = np.array([0.03, 0.3, 3.0, 30.0])
_ITERATIONS = 6


def leading_axes(design: Design, squares: Floats, order: Ints) -> Leading:
    """Return the columns themselves if they are few, and otherwise principal components.

    `squares` holds each row's squared length, and `order` is the rows' canonical order.
    """
    rows, columns = design.shape
    if columns <= _WHOLE_COLUMNS and rows * columns <= max(_SMALL * 8, design.size):
        return Leading(design.dense(slice(None)), np.zeros(rows))
    rank = max(2, min(_RANK, rows, max(design.size // 5, _SMALL) // (rows + columns)))
    weights = _drawing_in(squares) ** 2

    def gather(mixtures: Floats) -> Floats:
        mixtures -= np.asarray(np.average(mixtures, axis=0, weights=weights[:, 0]))
        mixtures *= weights
        return design.transposed_times(mixtures)

    # A randomised range finder with one power step. Each row gets the same draws in any order.
    draws = np.random.default_rng(0).uniform(-1, 1, (rows, rank))[np.argsort(order)]
    axes = gather(design.times(gather(draws)))
    del draws
    basis = scipy.linalg.qr(axes, mode="economic", overwrite_a=True, check_finite=False)[0]
    coordinates = design.times(np.asarray(basis, float))
    return Leading(coordinates, np.maximum(squares - np.vecdot(coordinates, coordinates), 0))


def sketch(
    design: Design,
    squares: Floats,
    leading: Leading,
    targets: Floats,
    classifies: bool,
    order: Ints,
) -> Sketch:
    """Return the leading axes, with out-of-fold ridge scores where those leave out much."""
    rows, columns = design.shape
    lengths = np.sqrt(squares)
    usual = np.quantile(lengths, 0.7)
    remoteness = lengths / usual if usual else np.ones(rows)
    features = leading.coordinates
    if features.shape[1] == columns:
        return Sketch(np.clip(features, -_CLIP, _CLIP) if classifies else features, remoteness)
    is_small = columns <= _WHOLE_REGRESSION_COLUMNS and rows * columns <= _WHOLE_REGRESSION_ENTRIES
    if is_small and not classifies:
        return Sketch(design.dense(slice(None)), remoteness)
    shrink = _drawing_in(squares)
    drawn_in = np.vecdot(features, features) @ shrink[:, 0] ** 2
    whole = float(squares @ shrink[:, 0] ** 2)
    features = features * shrink if classifies else features
    if drawn_in >= (_ENOUGH_VARIANCE if classifies else 0.999) * whole:
        return Sketch(features, remoteness)
    scores = _out_of_fold(design, targets, shrink**2, np.argsort(order) % 3, whole / rows)
    scores *= (shrink if classifies else 1) / (np.quantile(np.abs(scores), 0.7) or 1.0)
    return Sketch(np.hstack([features, scores * np.sqrt(drawn_in / rows / 4)]), remoteness)


def _drawing_in(squares: Floats) -> Floats:
    """Return (rows, 1) factors that stop remote rows from claiming the components."""
    farthest = _FARTHEST**2 * np.quantile(squares, 0.7) or 1.0
    return np.asarray(np.sqrt(farthest / np.maximum(squares, farthest))[:, None])


def _out_of_fold(
    design: Design, targets: Floats, weights: Floats, folds: Ints, length: float
) -> Floats:
    """Ridge fits for every fold and a few strengths, by conjugate gradients that share passes."""
    low, high = np.quantile(targets, [0.1, 0.9], axis=0)
    wanted = np.clip(targets, 2 * low - high, 2 * high - low) if targets.shape[1] == 1 else targets
    wanted = wanted if np.ptp(wanted) else targets
    wanted = wanted - wanted.mean(axis=0)
    best = np.inf, wanted
    count = int(folds.max()) + 1
    training = np.repeat(weights * (folds[:, None] != np.arange(count)), wanted.shape[1], axis=1)

    def centred(values: Floats) -> Floats:
        return np.asarray(values - np.vecdot(training.T, values.T) / training.sum(axis=0))

    right = design.transposed_times(training * centred(np.tile(wanted, count)))
    for ridge in _RIDGES[::-1] * length:
        scores, residual, direction = np.zeros_like(training), right.copy(), right.copy()
        sizes = np.vecdot(residual.T, residual.T)
        for _ in range(_ITERATIONS):
            change = centred(design.times(direction))
            bent = design.transposed_times(training * change) + ridge * direction
            strides = sizes / (np.vecdot(direction.T, bent.T) + 1e-300)
            scores += strides * change
            residual -= strides * bent
            sizes, before = np.vecdot(residual.T, residual.T), sizes
            direction = residual + sizes / (before + 1e-300) * direction
        held_out = scores.reshape(len(folds), count, -1)[np.arange(len(folds)), folds]
        error = float(np.sum(weights * (held_out - wanted) ** 2))
        if error > 0.995 * best[0]:
            break
        best = error, held_out
    return np.asarray(best[1])
