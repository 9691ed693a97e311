"""What `mlp` refuses. None of it needs torch, which is slow to import."""

import itertools
import math

import scipy.sparse

from oracular import InputError
from oracular.datasets.data import Dataset
from oracular.poisoning.auto.triggers import MOST_CELLS
from oracular.poisoning.training import Session
from oracular_plugins.mlp.options import NetworkOptions

_MOST_WEIGHTS = 10**8
_MOST_WEIGHTS_IN_ALL = 10**9
_BACKBONE_FEATURES = 512
_OF_THE_LAST_LAYER = ("spectral-signatures", "activation-clustering")


def check_driver(problem: NetworkOptions, session: Session) -> None:
    """Raise `InputError` for a driver, or a driver's setting, that `mlp` cannot use."""
    settings = session.settings
    if problem.rows:
        raise InputError("rows does not apply to mlp: only a linear model's rows can be mixed")
    if session.driver not in ("direct", "walk"):
        raise InputError(f"mlp is trained by the driver direct or walk, not {session.driver!r}")
    unused = [
        name for name in ("tolerance", "tries", "theta0", "solver") if getattr(settings, name)
    ]
    if unused or settings.sampler != "qr":
        raise InputError(
            f"{(*unused, 'sampler')[0]} does not apply to mlp, which takes --steps steps of Adam"
        )


def check_sizes(problem: NetworkOptions, data: Dataset) -> None:
    """Raise `InputError` if the data or the networks would be past the limits on memory."""
    rows, columns = data.features.shape
    inputs, hidden = _BACKBONE_FEATURES if problem.backbone else columns, problem.widths()
    made = ", once made dense," if scipy.sparse.issparse(data.features) else ""
    weights = sum(map(math.prod, itertools.pairwise((inputs, *hidden, len(data.classes)))))
    members = {"averaged-walks": problem.walks, "partition": problem.partitions}
    networks, batch = members.get(problem.defence, 1), min(problem.batch, rows)
    last = hidden[-1] if hidden and problem.defence in _OF_THE_LAST_LAYER else 0
    for what, size, most, unit in [
        (f"{rows:,} rows of {inputs:,} columns{made}", rows * inputs, MOST_CELLS, "cells"),
        (f"{weights:,} weights", weights, _MOST_WEIGHTS, "weights"),
        (
            f"{networks:,} networks of {weights:,} weights",
            networks * weights,
            _MOST_WEIGHTS_IN_ALL,
            "weights in all",
        ),
        (
            f"batches of {batch:,} rows through {sum(hidden):,} neurons",
            batch * sum(hidden),
            MOST_CELLS,
            "activations",
        ),
        (
            f"under {problem.defence}, {rows:,} rows by a last layer of {last:,}",
            rows * last,
            MOST_CELLS,
            "activations",
        ),
    ]:
        if size > most:
            raise InputError(f"{what} are past the limit of {most:,} {unit}")
