"""Turns each problem's arrays and observations into a design, with a way to estimate its noise."""

import functools
import math
from collections.abc import Callable, Mapping

import attrs
import numpy as np

from oracular import InputError
from oracular.arrays import Floats, Ints
from oracular_plugins.effects import noise
from oracular_plugins.effects.designs import EffectDesign, MatrixDesign, Optimum
from oracular_plugins.effects.smoothness import DiscontinuityDesign


@attrs.frozen(eq=False)
class Study:
    """A design with its observations.

    Attributes:
        design: Its covariance is the user's, or a rough estimate that only chooses the weights.
        y: The observations, (n,).
        positions: Where to draw each observation, (n,).
        robust: Takes weights, and returns their estimated standard error and its degrees of
            freedom. It is None if the covariance was given.
    """

    design: EffectDesign
    y: Floats
    positions: Floats
    robust: Callable[[Floats], tuple[float, float]] | None = None

    def figures(self, optimum: Optimum, bound: float) -> tuple[float, float, float, float]:
        """Return the estimate, its standard error and worst bias, and the degrees of freedom."""
        if not math.isfinite(optimum.bias):
            raise InputError("the effect cannot be identified: the design is too nearly singular")
        se, freedom = self.robust(optimum.weights) if self.robust else (optimum.sd, math.inf)
        _require_noise(se, optimum.weights * self.y, is_estimated=self.robust is not None)
        return float(optimum.weights @ self.y), se, bound * optimum.bias, freedom


def regression(arrays: Mapping[str, Floats], y: Floats, norm: float, sd: float | None) -> Study:
    """Return the study of one coefficient. The noise's `sd` is estimated if it is None."""
    effect, free, bounded = (_standardised(arrays[name]) for name in ("effect", "free", "bounded"))
    effect, free = effect * arrays["effect"].std(), np.column_stack([np.ones(len(y)), free])
    if sd is not None:
        variance, robust = sd**2, None
    else:
        fit = noise.of_regression(y, np.column_stack([effect, free]), bounded, _clusters(arrays))
        variance, robust = fit.variance, fit.standard_error
    # The design comes first, since an effect that is not identified often leaves no residuals.
    design = MatrixDesign(effect, np.full(len(y), variance or 1.0), free, bounded, norm)
    _require_noise(math.sqrt(variance), y, is_estimated=sd is None)
    return Study(design, y, arrays["effect"], robust)


def discontinuity(
    arrays: Mapping[str, Floats], y: Floats, smoothness: str, sds: float | tuple[float, ...] | None
) -> Study:
    """Return the study of a jump. `sds` are the noise's below and above it, or None to estimate."""
    running, robust = arrays["running"], None
    if sds is not None:
        variances = np.broadcast_to(sds, 2)[(running >= 0).astype(int)] ** 2
    else:
        variances = noise.variances_by_side(y, running)
        _require_noise(math.sqrt(variances.max()), y, is_estimated=True)
        robust = functools.partial(_local_error, y, running, _clusters(arrays))
    return Study(DiscontinuityDesign(running, variances, smoothness), y, running, robust)


def event_study(
    times: Floats, covariance: Floats, y: Floats, base: float, start: float, period: float | None
) -> Study:
    """Return the study of the effect at `period`, or with None, of the mean from `start` on."""
    if base in times:  # its row is 0 with no noise, and a free term of its own sets it aside
        covariance = np.diag(covariance) if covariance.ndim == 1 else covariance
        covariance = covariance + np.diag(times == base) * covariance.max()
    grid = np.union1d(times, base)
    steps, kinks = ((each - base) / np.diff(grid).min() for each in (times, grid[1:-1]))
    # A change of slope moves the periods that lie beyond it, as seen from the base.
    bounded = np.maximum((steps[:, None] - kinks) * np.where(kinks < 0, -1, 1), 0)
    asked, later = times >= start if period is None else times == period, times >= start
    others = np.eye(len(times))[:, later] - np.outer(asked, asked[later]) / asked.sum()
    free = np.column_stack([steps, others, times == base])
    design = MatrixDesign(asked.astype(float), covariance, free, bounded, math.inf)
    return Study(design, y, times)


def _standardised(columns: Floats) -> Floats:
    """Centre columns and scale them to a standard deviation of 1. A constant one becomes 0."""
    spreads = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    return np.asarray((columns - columns.mean(axis=0)) / spreads)


def _clusters(arrays: Mapping[str, Floats]) -> Ints | None:
    return arrays["clusters"].astype(np.intp) if "clusters" in arrays else None


def _local_error(
    y: Floats, running: Floats, clusters: Ints | None, weights: Floats
) -> tuple[float, float]:
    fit, rows = noise.near_cutoff(y, running, weights != 0, clusters)
    return fit.standard_error(weights[rows])


def _require_noise(sd: float, values: Floats, *, is_estimated: bool) -> None:
    if is_estimated and not sd > 1e-13 * abs(values).max():
        raise InputError("the noise cannot be estimated, as the fit leaves none: give --noise")
