"""Refuses data that a result's bounds cannot cover. False alarms come under once in 10⁹ files."""

import math

import numpy as np
from scipy import special

from oracular import InputError
from oracular.arrays import Floats
from oracular_plugins.gaussian.ellipsoid.design import GivenDesign, centred
from oracular_plugins.gaussian.plausibility import FALSE_ALARMS, log_chance, log_tail

_EACH_TEST = FALSE_ALARMS / 8


def unless_plausible(
    data: Floats, design: GivenDesign | None, radius: float, noise: float, source: str
) -> None:
    """Raise InputError if the residuals contradict the noise, or least squares the radius.

    `data` is X with y as a last column, from the file `source`. A `design` of None is a random one.
    """
    x, y = data[:, :-1], data[:, -1]
    if design is None:
        basis, values, directions = np.linalg.svd(x, full_matrices=False)
        along, spare = y @ basis / values, len(y) - len(values)
    else:
        values, directions = design.singular_values, design.directions
        along, spare = design.least_squares(x, y), len(y) - len(values) - 1
        x, y = centred(x), centred(y[:, None])[:, 0]
    residual = float(np.linalg.norm(y - x @ (along @ directions)))
    square = min(residual / noise, 1e100) ** 2
    if spare and log_tail(square, spare, 0) < math.log(_EACH_TEST):
        raise InputError(
            f"{source} contradicts noise {noise:g}: the residuals of least squares have a "
            f"standard deviation of {residual / math.sqrt(spare):.4g}. Check --noise"
        )
    if log_chance(along[None], noise / values, radius) < math.log(_EACH_TEST):
        raise InputError(
            f"{source} contradicts radius {radius:g}: the coefficients of least squares "
            f"have length {np.linalg.norm(along):.4g}, which noise {noise:g} cannot "
            "explain. Check --radius and --noise"
        )


def unless_standard_normal(x: Floats, source: str) -> None:
    """Raise InputError if the (samples, dim) X is plainly not drawn from N(0, I).

    It tests the singular values, the columns' means and lengths, and the law of the entries.
    """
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
