"""The risk of an oracle who knows a bound on the bias: the bounded normal mean's minimax risk."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy import interpolate

from oracular.arrays import Floats
from oracular.games.tables import FiniteProblem, MeanTable
from oracular.numerics.quadrature import gauss_legendre, panels

ORACLE_ERROR = 2e-5
"""The relative error of `oracle_risk` at the bounds where it is solved."""

_LARGEST_SOLVED = 9.0


def symmetric_laws(biases: Floats, nodes: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Reduce the priors on ±b, for (atoms, 1) biases, to quadrature nodes of |t|.

    Returns the (atoms, nodes) log masses, the (atoms, nodes) posterior means of the bias where t is
    positive, and the (atoms,) risk that comes of not knowing its sign.
    """
    logs = np.logaddexp(-((nodes - biases) ** 2) / 2, -((nodes + biases) ** 2) / 2)
    logs += np.log(weights / math.sqrt(2 * math.pi))
    means = biases * np.tanh(biases * nodes)
    return logs, means, (np.exp(logs) * (biases**2 - means**2)).sum(axis=1)


def oracle_risk(bounds: Floats) -> Floats:
    """Return the minimax risk for the mean of N(b, 1), where |b| is at most each of `bounds`."""
    near = np.minimum(bounds, _LARGEST_SOLVED)
    risks = _share_of_linear()(near) * near**2 / (1 + near**2)
    # Far out the risk is 1 − π² / (bound + constant)², which is continued from the last one solved.
    return np.asarray(
        risks + (1 - risks) * (1 - (1 + np.sqrt(1 - risks) * (bounds - near) / np.pi) ** -2)
    )


@functools.cache
def _share_of_linear() -> Callable[[Floats], Floats]:
    """As a share of the best linear rule's risk it is nearly flat, and so interpolates well."""
    bounds = np.append(np.arange(0.125, 2.5, 0.125), np.arange(2.5, _LARGEST_SOLVED + 0.1, 0.5))
    shares = [_minimax_risk(bound) * (1 + bound**-2) for bound in bounds]
    return interpolate.CubicSpline(
        np.append(0, bounds), [1, *shares], bc_type=("clamped", "not-a-knot")
    )


def _minimax_risk(bound: float) -> float:
    biases = panels(0, bound, 0.05)[:, None]
    logs, means, unexplained = symmetric_laws(biases, *gauss_legendre(panels(0, bound + 7, 2), 10))
    problem = FiniteProblem(MeanTable(logs, means[:, :, None], unexplained), len(biases))
    found = problem.solve(np.zeros(0), 1e-6)
    return float(found.weights @ found.risks)
