"""Two published defences that look for a backdoor in a network's last hidden layer."""

from collections.abc import Callable

import numpy as np

from oracular.arrays import Bools, Floats
from oracular.poisoning.defences import every_row, judged
from oracular.poisoning.learners import Defended, Learner, ModelT, Plan

_COMPONENTS = 10
_SMALL_CLUSTER = 0.35  # of its class


def spectral_signatures(
    learner: Learner[ModelT], plan: Plan, rng: np.random.Generator
) -> Defended[ModelT]:
    """Drops the `trim` share of each class that is furthest along its widest axis (Tran et al.)."""

    def furthest(components: Floats) -> Bools:
        distances = np.abs(components[:, -1])
        return np.asarray(distances > np.quantile(distances, 1 - plan.trim))

    return _retrained(learner, furthest, rng)


def activation_clustering(
    learner: Learner[ModelT], plan: Plan, rng: np.random.Generator
) -> Defended[ModelT]:
    """Splits each class in two by k-means, and drops a part that is small (Chen et al.)."""
    from sklearn.cluster import KMeans

    def smaller(components: Floats) -> Bools:
        parts = KMeans(2, n_init=3, random_state=rng.integers(2**31)).fit_predict(components)
        return np.asarray((np.bincount(parts) < _SMALL_CLUSTER * len(parts))[parts])

    return _retrained(learner, smaller, rng)


def _retrained(
    learner: Learner[ModelT], choose: Callable[[Floats], Bools], rng: np.random.Generator
) -> Defended[ModelT]:
    """`choose` is given the leading principal components of one class, the widest last."""
    hidden = learner.representation(learner.fit(every_row(learner), rng))
    flagged = ~every_row(learner)
    for label in np.unique(learner.targets):
        rows = learner.targets == label
        centred = hidden[rows] - hidden[rows].mean(axis=0)
        if np.ptp(centred, axis=0).any():
            flagged[rows] = choose(_leading_components(centred))
    return judged(
        learner,
        learner.fit(~flagged, rng),
        flagged,
        "it stands apart from its class in the network's last hidden layer",
    )


def _leading_components(centred: Floats) -> Floats:
    """From the smaller of the two Gram matrices."""
    if len(centred) >= centred.shape[1]:
        axes = np.linalg.eigh(centred.T @ centred).eigenvectors
        return np.asarray(centred @ axes[:, -_COMPONENTS:])
    squares, sides = np.linalg.eigh(centred @ centred.T)
    return np.asarray((sides * np.sqrt(np.maximum(squares, 0)))[:, -_COMPONENTS:])
