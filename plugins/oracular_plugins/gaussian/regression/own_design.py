"""Regression on the user's own X, as a model for the framework's game of unequal noise."""

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.listings import Finding
from oracular.games.strategies import Estimator
from oracular_plugins.gaussian.ellipsoid.linear import best_ridge, best_ridge_risks
from oracular_plugins.gaussian.ellipsoid.model import Model, Shrink
from oracular_plugins.gaussian.regression.design import Design, data_sets
from oracular_plugins.gaussian.regression.problem import Regression


class Coefficients(Model):
    """Centring takes out the intercept. Along each direction of the centred X, least squares is
    then normal, with standard deviation noise / singular value, and independent of the others.
    """

    def __init__(self, problem: Regression, design: Design) -> None:
        super().__init__(problem.noise / design.singular_values, problem.radius)
        self._problem, self._design = problem, design
        self.coordinates = len(design.singular_values)
        self.risk_name = "expected squared error, summed over the slopes, for this X"
        if self.coordinates < problem.dim:
            self.risk_name = "expected squared error of the part of the slopes that this X can see"

    def estimator(self, shrink: Shrink) -> Estimator:
        """From X with y as a last column, to the slopes with the intercept as a last entry."""

        def estimate(data: ArrayLike) -> Floats:
            x, y = data_sets(data, self._problem.samples, self._problem.dim)
            slopes = shrink(self._design.least_squares(x, y))[0] @ self._design.directions
            intercepts = y.mean(axis=1) - (x.mean(axis=1) * slopes).sum(axis=1)
            estimates = np.column_stack([slopes, intercepts])
            return estimates.reshape(*np.shape(data)[:-2], estimates.shape[1])

        return estimate

    def baselines(self, pinsker: float) -> dict[str, float]:
        return {"ols": self.unbiased_risk, "ridge": best_ridge(self), "pinsker": pinsker}

    def baseline_risks(self, thetas: Floats, pinsker: Floats) -> dict[str, ArrayLike]:
        ridge = best_ridge_risks(self, thetas)
        return {"ols": self.unbiased_risk, "ridge": ridge, "pinsker": pinsker}

    def findings(self, upper: float) -> list[Finding]:
        rank, dim = self.coordinates, self._problem.dim
        text = "The bound is for this X and the slopes. The intercept is free, and is not scored."
        if rank < dim:
            text += (
                f" X has rank {rank} of {dim} once centred, so the data say nothing about the "
                "rest of the slopes. That part is estimated as zero and is not scored: with it, "
                f"every estimator's worst case is at least {self.radius**2:.5g}."
            )
        return [Finding("design", {"kind": "given", "rank": rank}, text)]
