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
from oracular.games.game import Context
from oracular.games.simulation import simulated_mean
from oracular.games.strategies import Prior
from oracular.games.tables import FiniteProblem, MeanTable
from oracular_plugins.gaussian import sampled, shells
from oracular_plugins.gaussian.ellipsoid.linear import tilted_solution
from oracular_plugins.gaussian.ellipsoid.model import Model

_SPHERES = 7
_WIDTHS = (0.6, 1.0, 1.7, 3.0)
_PILOT_NUMBERS = 30_000
_MOST_TURNED = 500
_CLOSE_ENOUGH = 0.005


def lower_bound(model: Model, ceiling: float, context: Context) -> Bound:
    """The better of two bounds. The simulated one is skipped if the other is near `ceiling`."""
    closed = van_trees(model)
    if closed.value * (1 + min(_CLOSE_ENOUGH, context.tolerance / 2)) >= ceiling:
        return closed
    return max(closed, _simulated(model, context), key=lambda bound: bound.value)


def least_information(dim: int) -> float:
    """The least Fisher information on each axis of a prior within the unit ball: 4j²/d.

    j is the first zero of the Bessel function of order d/2 − 1, which lies before its estimate
    ν + 1.86 ν^⅓ + 2.5, and the second zero after.
    """
    order = dim / 2 - 1
    beyond = order + 1.86 * max(order, 0) ** (1 / 3) + 2.6
    zero = optimize.brentq(lambda x: float(special.jv(order, x)), max(order, 0.1), beyond)
    return 4 * (zero * (1 + 1e-10)) ** 2 / dim


def van_trees(model: Model) -> Bound:
    """Van Trees's inequality on the few noisiest axes, or on more, with the rest known."""
    ratios, scored = model.variances / model.radius**2, 1 + model.tilt**2
    counts = np.unique(np.geomspace(1, len(ratios), 24).round().astype(int))
    best = max(scored[:k] @ (1 / (1 / ratios[:k] + least_information(int(k)))) for k in counts)
    value = best * model.radius**2 + model.constant
    return Bound(value * (1 - 1e-12), Method.CLOSED_FORM, note="van Trees's inequality")


class _Precision:
    """A symmetric matrix, or the diagonal of one, with the way to its own axes and back."""

    def __init__(self, matrix: Floats) -> None:
        self.values: Floats = matrix
        self._axes: Floats | None = None
        if matrix.ndim == 2:
            self.values, self._axes = np.linalg.eigh(matrix)

    def turned(self, rows: Floats) -> Floats:
        return rows if self._axes is None else rows @ self._axes

    def turned_back(self, rows: Floats) -> Floats:
        return rows if self._axes is None else rows @ self._axes.T


@attrs.frozen(eq=False)
class _Spheres:
    """A normal law of that `precision`, held to each of some spheres. The ball's radius is 1."""

    variances: Floats
    tilt: Floats
    precision: Floats
    radii: Floats

    def play(self, chosen: Ints, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Log evidence, posterior means less the linear rule's estimate, and that rule's risk."""
        noise = 1 / self.variances if self.precision.ndim == 1 else np.diag(1 / self.variances)
        prior, posterior = _Precision(self.precision), _Precision(self.precision + noise)
        theta = np.empty((len(chosen), len(self.tilt)))
        for index in np.unique(chosen):
            here = chosen == index
            theta[here] = shells.draw(prior.values, self.radii[index], int(here.sum()), rng)
        theta = prior.turned_back(theta)
        data = theta + np.sqrt(self.variances) * rng.standard_normal(theta.shape)
        scores = posterior.turned(data / self.variances)
        logs, means = shells.posteriors(posterior.values, scores, self.radii)
        logs -= shells.posteriors(prior.values, np.zeros((1, len(self.tilt))), self.radii)[0]
        total = self.variances.sum()
        kept, pull = 1 / (1 + total), total / (1 + total)
        risks = kept**2 * self.variances @ (1 + self.tilt**2) + pull**2 * self._loss(theta)
        return logs, posterior.turned_back(means) - kept * data, risks

    def bayes_losses(self, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Draws whose mean is the Bayes risk."""
        losses = []
        for some in np.array_split(rng.choice(len(weights), count, p=weights), self._blocks(count)):
            logs, offsets, risks = self.play(some, rng)
            losses.append(risks - self._loss(MeanTable(logs, offsets).actions(weights[None]).mean))
        return np.concatenate(losses)

    def fitted(self) -> tuple[float, Floats]:
        """The least favourable weights on a pilot sample, after their Bayes risk there."""
        count, each = len(self.radii), max(_PILOT_NUMBERS // (10 + len(self.tilt)) // 2, 12)
        even = np.full(count, 1 / count)
        logs, offsets, risks = self.play(np.arange(count).repeat(each), sampled.fitting_rng())
        offsets = np.concatenate([offsets, offsets @ self.tilt[:, None]], axis=2)
        pilot_risks = risks.reshape(count, each).mean(axis=1)
        table = sampled.table(sampled.log_masses(logs, even), offsets, pilot_risks)
        found = FiniteProblem(table, count).solve(even, 1e-5)
        return float(found.weights @ found.risks), found.weights

    def _loss(self, errors: Floats) -> Floats:
        return np.asarray((errors**2).sum(axis=1) + (errors @ self.tilt) ** 2)

    def _blocks(self, count: int) -> int:
        return math.ceil(count * len(self.tilt) / 2**18)


@functools.lru_cache(maxsize=1)
def _prior(model: Model) -> tuple[_Spheres, Floats]:
    variances = model.variances / model.radius**2
    radii = 1 - np.arange(_SPHERES) * min(1 / _SPHERES, 1.5 * math.sqrt(variances[0]))
    shape = variances / variances.sum()
    precisions = [1 / shape / width for width in _WIDTHS]
    if model.tilt.any() and len(shape) <= _MOST_TURNED and shape[-1] > 1e-8:
        # A tilt turns the least favourable prior off the axes.
        _, normal = tilted_solution(shape, model.tilt, 1 / variances.sum())
        turned = np.linalg.inv(normal * variances.sum() + np.diag(shape) / 50)
        precisions += [turned / width for width in _WIDTHS[:2]]
    trials = [_Spheres(variances, model.tilt, each, radii) for each in precisions]
    (_, weights), best = max(((each.fitted(), each) for each in trials), key=lambda t: t[0][0])
    kept = weights > 1e-3
    return attrs.evolve(best, radii=radii[kept]), weights[kept] / weights[kept].sum()


def _simulated(model: Model, context: Context) -> Bound:
    spheres, weights = _prior(model)

    def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        return spheres.bayes_losses(weights, count, rng)

    bound = simulated_mean(
        sample,
        Prior(np.zeros((1, 1)), np.ones(1)),  # one stratum: each draw picks its own sphere
        context,
        precision=min(context.tolerance / 10, 0.003),
        most_draws=max(2**22 // (10 + len(model.tilt)), 2048),
    )
    bound = sampled.widened(bound)
    return attrs.evolve(
        bound,
        value=bound.value * model.radius**2 + model.constant,
        error=bound.error * model.radius**2,
        note="Bayes risk of a normal prior held to spheres, not of the points listed",
    )
