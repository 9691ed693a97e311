"""Refuses data that a result's bounds cannot cover. False alarms come under once in 10⁹ files."""

import math

import numpy as np
from scipy import special

from oracular import InputError
from oracular.arrays import Floats
from oracular_plugins.gaussian.plausibility import FALSE_ALARMS, log_chance, log_tail
from oracular_plugins.gaussian.regression.design import centred
from oracular_plugins.gaussian.regression.problem import Regression

_EACH_TEST = FALSE_ALARMS / 8


def unless_plausible(problem: Regression, data: Floats, source: str) -> None:
    """Tests the residuals against the noise, and least squares against the radius."""
    x, y, design = data[:, :-1], data[:, -1], problem.design
    if design is None:
        basis, values, directions = np.linalg.svd(x, full_matrices=False)
        along, spare = y @ basis / values, len(y) - len(values)
    else:
        values, directions = design.singular_values, design.directions
        along, spare = design.least_squares(x, y), len(y) - len(values) - 1
        x, y = centred(x), centred(y[:, None])[:, 0]
    residual = float(np.linalg.norm(y - x @ (along @ directions)))
    square = min(residual / problem.noise, 1e100) ** 2
    if spare and log_tail(square, spare, 0) < math.log(_EACH_TEST):
        raise InputError(
            f"{source} contradicts noise {problem.noise:g}: the residuals of least squares have a "
            f"standard deviation of {residual / math.sqrt(spare):.4g}. Check --noise"
        )
    if log_chance(along[None], problem.noise / values, problem.radius) < math.log(_EACH_TEST):
        raise InputError(
            f"{source} contradicts radius {problem.radius:g}: the coefficients of least squares "
            f"have length {np.linalg.norm(along):.4g}, which noise {problem.noise:g} cannot "
            "explain. Check --radius and --noise"
        )


def unless_standard_normal(x: Floats, source: str) -> None:
    """Tests the singular values, the columns' means and lengths, and the law of the entries."""
    (rows, dim), surprise = x.shape, -math.log(_EACH_TEST / 2)
    values = np.linalg.svd(x, compute_uv=False)
    # Gordon's bounds, with the concentration of a Lipschitz function of normal draws.
    reach = math.sqrt(min(rows, dim)) + math.sqrt(2 * surprise)
    shares = special.ndtr(np.sort(x, axis=None)) - (np.arange(x.size) + 0.5) / x.size
    means = special.chdtr(dim, rows * (x.mean(axis=0) ** 2).sum())
    lengths = special.chdtr(rows, (x**2).sum(axis=0))
    if (
        abs(values - math.sqrt(max(rows, dim))).max() > reach
        or values[-1] <= 1e-14 * values[0]
        or abs(shares).max() > math.sqrt(surprise / (2 * x.size))  # Dvoretzky, Kiefer and Wolfowitz
        or min(means, 1 - means) < _EACH_TEST / 2
        or min(lengths.min(), 1 - lengths.max()) < _EACH_TEST / (2 * dim)
    ):
        raise InputError(
            f"this result is for a design with rows drawn from N(0, I), and the X in {source} is "
            "plainly not one, so its bound would not hold: solve for this X with "
            "`oracular run regression --data`"
        )
