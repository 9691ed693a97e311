"""Lower bounds for unequal noise, from smooth priors.

A prior of points needs a great many in ten dimensions. Pinsker's normal prior, held to a few
spheres within the ball, is nearly least favourable, and its posterior is exact.
"""

import functools
import math

import attrs
import numpy as np
from scipy import optimize, special

from oracular.arrays import Floats, Ints
from oracular.games.bounds import Bound, Method
from oracular.games.context import Context
from oracular.games.simulation import simulated_mean
from oracular.games.strategies import Prior
from oracular.games.tables import FiniteProblem, MeanTable
from oracular.numerics.blocks import blocks
from oracular_plugins.gaussian import pilot, spheres
from oracular_plugins.gaussian.ellipsoid.linear import PinskerRule
from oracular_plugins.gaussian.ellipsoid.model import AxisModel

_SPHERES = 7
_WIDTHS = (0.6, 1.0, 1.7, 3.0)
_PILOT_NUMBERS = 30_000
_MOST_ROTATED = 500
_CLOSE_ENOUGH = 0.005


@functools.lru_cache(maxsize=1)  # a run may ask several times, and the driver's prior plays no part
def lower_bound(pinsker: PinskerRule, context: Context) -> Bound:
    """Return a lower bound on the minimax risk for the model and radius of `pinsker`.

    It is the better of two. The simulation is skipped if van Trees's inequality is already close.
    """
    ceiling = pinsker.worst_case(pinsker.radius, context).value
    closed = van_trees(pinsker.model, pinsker.radius)
    if closed.value * (1 + min(_CLOSE_ENOUGH, context.tolerance / 2)) >= ceiling:
        return closed
    return max(closed, _simulated(pinsker, context), key=lambda bound: bound.value)


def least_information(dim: int) -> float:
    """Return the least Fisher information on each axis of a prior within the unit ball: 4j²/d.

    j is the first zero of the Bessel function of order d/2 − 1, the only zero that lies
    below ν + 1.86 ν^⅓ + 2.6.
    """
    order = dim / 2 - 1
    beyond = order + 1.86 * max(order, 0) ** (1 / 3) + 2.6
    zero = optimize.brentq(lambda x: float(special.jv(order, x)), max(order, 0.1), beyond)
    return 4 * (zero * (1 + 1e-10)) ** 2 / dim


def van_trees(model: AxisModel, radius: float) -> Bound:
    """Return van Trees's bound on the k noisiest axes, with the rest known, at the best k."""
    ratios, scored = model.variances / radius**2, 1 + model.tilt**2
    counts = np.unique(np.geomspace(1, len(ratios), 24).round().astype(int))
    best = max(scored[:k] @ (1 / (1 / ratios[:k] + least_information(int(k)))) for k in counts)
    value = best * radius**2 + model.constant
    return Bound(value * (1 - 1e-12), Method.CLOSED_FORM, note="van Trees's inequality")


class _Precision:
    """A symmetric matrix, or the diagonal of one, with the rotation to its eigenvectors."""

    def __init__(self, matrix: Floats) -> None:
        self.values: Floats = matrix
        self._axes: Floats | None = None
        if matrix.ndim == 2:
            self.values, self._axes = np.linalg.eigh(matrix)

    def rotated(self, rows: Floats) -> Floats:
        return rows if self._axes is None else rows @ self._axes

    def rotated_back(self, rows: Floats) -> Floats:
        return rows if self._axes is None else rows @ self._axes.T


@attrs.frozen(eq=False)
class _NormalOnSpheres:
    """A normal law of that `precision`, conditioned on each of some spheres in the unit ball."""

    variances: Floats
    tilt: Floats
    precision: Floats
    radii: Floats

    def simulate(self, chosen: Ints, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Draw data from each `chosen` sphere.

        Return the log evidence, the posterior means less the pilot's estimates, and its risks.
        """
        noise = 1 / self.variances if self.precision.ndim == 1 else np.diag(1 / self.variances)
        prior, posterior = _Precision(self.precision), _Precision(self.precision + noise)
        theta = np.empty((len(chosen), len(self.tilt)))
        for index in np.unique(chosen):
            here = chosen == index
            theta[here] = spheres.draw(prior.values, self.radii[index], int(here.sum()), rng)
        theta = prior.rotated_back(theta)
        data = theta + np.sqrt(self.variances) * rng.standard_normal(theta.shape)
        scores = posterior.rotated(data / self.variances)
        logs, means = spheres.posteriors(posterior.values, scores, self.radii)
        logs -= spheres.posteriors(prior.values, np.zeros((1, len(self.tilt))), self.radii)[0]
        total = self.variances.sum()
        kept, pull = 1 / (1 + total), total / (1 + total)
        risks = kept**2 * self.variances @ (1 + self.tilt**2) + pull**2 * self._loss(theta)
        return logs, posterior.rotated_back(means) - kept * data, risks

    def bayes_losses(self, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` draws whose mean is the Bayes risk."""
        chosen, losses = rng.choice(len(weights), count, p=weights), []
        for block in blocks(count, 4 * len(self.tilt)):
            logs, offsets, risks = self.simulate(chosen[block], rng)
            losses.append(risks - self._loss(MeanTable(logs, offsets).actions(weights[None]).mean))
        return np.concatenate(losses)

    def fitted(self) -> tuple[float, Floats]:
        """Return the largest Bayes risk on a small fixed sample, and the weights that give it."""
        count, each = len(self.radii), max(_PILOT_NUMBERS // (10 + len(self.tilt)) // 2, 12)
        even = np.full(count, 1 / count)
        logs, offsets, risks = self.simulate(np.arange(count).repeat(each), pilot.fitting_rng())
        offsets = np.concatenate([offsets, offsets @ self.tilt[:, None]], axis=2)
        pilot_risks = risks.reshape(count, each).mean(axis=1)
        # The draws came from all the spheres, and count for each by their likelihood ratios.
        log_mass = special.log_softmax(special.log_softmax(logs, axis=0), axis=1)
        table = pilot.table(log_mass, offsets, pilot_risks)
        found = FiniteProblem(table, count).solve(even, 1e-5)
        return float(found.weights @ found.risks), found.weights

    def _loss(self, errors: Floats) -> Floats:
        return np.asarray((errors**2).sum(axis=1) + (errors @ self.tilt) ** 2)


def _prior(pinsker: PinskerRule) -> tuple[_NormalOnSpheres, Floats]:
    model = pinsker.model
    variances = model.variances / pinsker.radius**2
    radii = 1 - np.arange(_SPHERES) * min(1 / _SPHERES, 1.5 * math.sqrt(variances[0]))
    shape = variances / variances.sum()
    precisions = [1 / shape / width for width in _WIDTHS]
    if model.tilt.any() and len(shape) <= _MOST_ROTATED and shape[-1] > 1e-8:
        # A tilt turns the least favourable prior off the axes.
        rotated = np.linalg.inv(pinsker.tilted_solution[1] * variances.sum() + np.diag(shape) / 50)
        precisions += [rotated / width for width in _WIDTHS[:2]]
    trials = [_NormalOnSpheres(variances, model.tilt, each, radii) for each in precisions]
    (_, weights), best = max(((each.fitted(), each) for each in trials), key=lambda t: t[0][0])
    kept = weights > 1e-3
    return attrs.evolve(best, radii=radii[kept]), weights[kept] / weights[kept].sum()


def _simulated(pinsker: PinskerRule, context: Context) -> Bound:
    model, (prior, weights) = pinsker.model, _prior(pinsker)

    def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        return prior.bayes_losses(weights, count, rng)

    bound = simulated_mean(
        sample,
        Prior(np.zeros((1, 1)), np.ones(1)),  # one stratum: each draw picks its own sphere
        context,
        precision=min(context.tolerance / 10, 0.003),
        most_draws=max(2**22 // (10 + len(model.tilt)), 2048),
    )
    note = "Bayes risk of a normal prior held to spheres, not of the points listed"
    return pilot.in_units(attrs.evolve(bound, note=note), pinsker.radius**2, model.constant, 1e-5)
