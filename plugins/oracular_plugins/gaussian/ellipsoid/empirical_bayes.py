"""The empirical Bayes baseline: the posterior mean under θᵢ ~ N(0, τ²), with τ² from the data.

τ² maximises the likelihood on the model's axes. About a free level that is REML, and the estimates
are the usual ones of a random-effects meta-analysis. In regression they are those of ridge, at the
penalty with the highest marginal likelihood.
"""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.domains import Ball
from oracular.games.simulation import FIRST_DRAWS, simulated_maximum
from oracular.numerics.blocks import in_blocks
from oracular_plugins.gaussian.ellipsoid.model import AxisModel

_SPACING = 0.15  # of the grid in log(τ² + the least variance)


class EmpiricalBayes:
    """That rule for a `model`. Call it as a `Shrink`."""

    def __init__(self, model: AxisModel) -> None:
        # Farther out the rule returns the data, and rounding would swamp their noise.
        self._model, self._farthest = model, 1e8 * model.deviations[0]

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        spread = self.prior_variances(rows)[:, None]
        estimates = rows * (spread / (spread + self._model.variances))
        return estimates, estimates @ self._model.tilt

    def prior_variances(self, rows: Floats) -> Floats:
        """Return τ² for each of (rows, axes) data: the top of a parabola through a grid's best."""
        least = self._model.variances[-1]
        squares = rows**2 / least
        logs = np.arange(0, np.log1p(squares.max()) + 3 * _SPACING, _SPACING)
        precisions = 1 / (np.expm1(logs) + self._model.variances[:, None] / least)
        constants = np.log(precisions).sum(axis=0)

        def best(squares: Floats) -> Floats:
            deviances = squares @ precisions - constants
            at = deviances.argmin(axis=1).clip(1, len(logs) - 2)
            left, middle, right = deviances[np.arange(len(at)), [at - 1, at, at + 1]]
            bend = np.maximum(left + right - 2 * middle, abs(left - right) / 2 + 1e-300)
            return np.asarray(logs[at] + _SPACING * (left - right) / (2 * bend))

        return np.asarray(least * np.expm1(in_blocks(best, squares, len(logs)).clip(0)))

    def rough_risks(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        """Return the risks at (n, axes) values of θ, simulated on a few draws."""
        return self._model.rough_risks(self, thetas.clip(-self._farthest, self._farthest), rng)

    def worst_case(self, radius: float, context: Context) -> Bound:
        """Return the highest risk found for ‖θ‖ ≤ `radius`, simulated on fresh draws."""
        model, count = self._model, len(self._model.tilt)
        points = self._climbed(min(radius, self._farthest), context.rng)
        points = points[np.argsort(-self.rough_risks(points, context.rng))[:3]]
        unit = model.unbiased_risk  # so that squared losses stay in range

        def sample(theta: Floats, draws: int, rng: np.random.Generator) -> Floats:
            return model.losses(self, theta, rng.standard_normal((draws, count))) / unit

        first = int(np.clip(2**16 // count, 64, FIRST_DRAWS))
        found = simulated_maximum(
            sample, points, context, precision=0.01, most_draws=64 * first, first_draws=first
        )
        return attrs.evolve(found, value=unit * found.value, error=unit * found.error)

    def _climbed(self, radius: float, rng: np.random.Generator) -> Floats:
        """Return some starting points, and where stochastic gradient ascent takes them."""
        tilt, deviations = self._model.tilt, self._model.deviations
        count = len(tilt)
        axes = np.unique(np.append(np.linspace(0, count - 1, 5).round(), min(1, count - 1)))
        starts = np.vstack([axes[:, None] == np.arange(count), np.ones(count), tilt + 1e-9])
        points = starts = starts / np.linalg.norm(starts, axis=1, keepdims=True)
        ball, draws = Ball(np.zeros(count), 1), int(np.clip(2**11 // count, 4, 128))
        for step in np.geomspace(0.7, 0.03, 24):
            thetas = radius * points.repeat(2 * draws, axis=0)
            noise = deviations * rng.standard_normal((draws, count))
            data = thetas + np.tile(np.vstack([noise, -noise]), (len(points), 1))
            slopes = self._gradients(thetas, data).reshape(len(points), -1, count).mean(axis=1)
            slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
            points = ball.project(points + step * slopes)
        return np.asarray(radius * np.vstack([starts, points]))

    def _gradients(self, thetas: Floats, data: Floats) -> Floats:
        """Return the gradient of the loss in θ at fixed noise, up to a common factor."""
        tilt, unit = self._model.tilt, self._model.deviations[0]
        spread = self.prior_variances(data)[:, None] / unit**2
        noise, thetas, data = self._model.variances / unit**2, thetas / unit, data / unit
        precisions = 1 / (spread + noise)
        errors = spread * precisions * data - thetas
        errors += (errors @ tilt)[:, None] * tilt
        # τ² is a root of the score, so its derivative comes from the implicit function theorem.
        expected = (precisions**2).sum(axis=1)
        information = np.maximum(2 * (data**2 * precisions**3).sum(axis=1) - expected, expected / 4)
        by_spread = (errors * data * noise * precisions**2).sum(axis=1) * (spread[:, 0] > 0)
        through_spread = (2 * by_spread / information)[:, None] * data * precisions**2
        return np.asarray(through_spread - errors * noise * precisions)
