"""Trades a little worst case for estimates that are good one by one.

A minimax rule shrinks even a precise estimate, since the worst bias depends only on the direction
that is shrunk most. Moving estimate i the share t of the way back to its datum costs at most that
datum's variance. With e the estimate's error, z the datum's, and m = E[ez] / E[z²], the rise
in the risk is

    −(2t − t²) E[e²] + 2t(1 − t) E[ez] + t² E[z²]  ≤  E[z²] ((t + (1 − t) m)² − m²),

by the Cauchy–Schwarz inequality, at every θ. If the estimate is linear in the data, m is a known
slope. Otherwise the right side is taken at its largest, where m = (1 − t) / (2 − t).
"""

import functools
import math

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.numerics.blocks import blocks
from oracular_plugins.gaussian.ellipsoid.model import Shrink
from oracular_plugins.gaussian.ellipsoid.rule import AnyModel, AxisRule
from oracular_plugins.gaussian.pilot import fitting_rng

_ROUNDING = 1e-10  # relative to the worst case


@attrs.frozen(eq=False, slots=False)
class RelaxedRule(AxisRule):
    """A rule whose precise estimates are moved back towards their data.

    Attributes:
        minimax: The rule that it starts from.
        radius: The radius of the ball that it was made for, in the user's units.
        shares: For each of the model's `reported` numbers, the share of the way that it is moved.
    """

    family = "gaussian-relaxed"

    minimax: AxisRule
    radius: float
    shares: Floats

    @property
    def model(self) -> AnyModel:  # type: ignore[override]
        """The law of the data."""
        return self.minimax.model

    @functools.cached_property
    def cost(self) -> float:
        """The most by which the risk exceeds that of `minimax` at any θ, in the user's units."""
        return _errors(self.minimax, self.radius).cost(self.shares) * self.radius**2

    def shrink(self, rng: np.random.Generator) -> Shrink:
        model, minimax = self.model, self.minimax.shrink(rng)

        def shrunk(rows: Floats) -> tuple[Floats, Floats]:
            estimates, tilted = minimax(rows)
            gaps = model.reported(rows - estimates, rows @ model.tilt - tilted)
            move, tilted_move = model.from_reported(self.shares * gaps)
            return estimates + move, tilted + tilted_move

        return shrunk

    def worst_case(self, radius: float, context: Context) -> Bound:
        bound = self.minimax.worst_case(radius, context)
        error, note = _ROUNDING * bound.value, "with precise estimates shrunk less"
        return attrs.evolve(
            bound,
            value=bound.value + self.cost + error,
            error=bound.error + error,
            note=f"{bound.note or 'the minimax rule'}, {note}",
        )

    def along_ray(self, distances: Floats) -> tuple[Floats, Floats, str]:
        direction, risks, note = self.minimax.along_ray(distances)
        thetas = distances[:, None] * direction
        ours, theirs = (
            self.model.rough_risks(rule.shrink(fitting_rng()), thetas, fitting_rng())
            for rule in (self, self.minimax)
        )
        note += " The small effect of shrinking precise estimates less is simulated."
        return direction, risks + np.minimum(ours - theirs, self.cost), note


def relaxed(minimax: AxisRule, radius: float, worst_case: float, slack: float) -> AxisRule | None:
    """Return `minimax` with its precise estimates shrunk less, or None if that is not worth it.

    The shares minimise the sum of each estimate's mean risk over its datum's variance, for θ
    uniform in the ball. The worst case rises only while 1% of it buys at least 1% of that sum.

    Args:
        minimax: The rule to start from.
        radius: The radius of the ball, in the user's units.
        worst_case: The rule's worst-case risk in it.
        slack: The largest share by which the worst case may rise.
    """
    errors, worst_case = _errors(minimax, radius), worst_case / radius**2
    budget = (slack - 2 * _ROUNDING) * worst_case
    # The price of worst case is a Lagrange multiplier, which is found by bisection on its log.
    low = math.log(errors.typical_risk(errors.best_shares(0)) / worst_case)
    high, shares = low + 300, errors.best_shares(math.exp(low))
    if errors.cost(shares) > budget:
        for _ in range(24):
            middle = (low + high) / 2
            is_within = errors.cost(errors.best_shares(math.exp(middle))) <= budget
            low, high = (low, middle) if is_within else (middle, high)
        shares = errors.best_shares(math.exp(high))
    return RelaxedRule(minimax, radius, shares) if shares.any() else None


@attrs.frozen(eq=False)
class _Errors:
    """Moments of the errors in each reported number, in units of the radius. All are (reported,).

    Attributes:
        variances: E[z²], without the error of a free level, which the estimate shares.
        slopes: m, or NaN if the estimate is not linear in the data.
        squares: E[e²] for θ uniform in the ball, over the datum's whole variance.
        products: E[ez] on the same scale. These two only guide the choice of t, so they treat a
            nonlinear factor as fixed at a typical value.
    """

    variances: Floats
    slopes: Floats
    squares: Floats
    products: Floats

    def cost(self, t: Floats) -> float:
        m = self._slopes(t)
        return float(self.variances @ (t * (1 - m) * (2 * m + t * (1 - m))))

    def typical_risk(self, t: Floats) -> float:
        return float((1 - t) ** 2 @ self.squares + 2 * t * (1 - t) @ self.products + t @ t)

    def best_shares(self, price: float) -> Floats:
        """Minimise typical risk + price × cost. Both are convex, so bisect on the derivative."""
        t = np.zeros(len(self.variances))
        for step in 0.5 ** np.arange(1, 55):
            trial = t + step
            m = self._slopes(trial)
            rise = price * self.variances * (1 - m) * (m + trial * (1 - m))
            gain = (1 - trial) * self.squares - (1 - 2 * trial) * self.products - trial
            t = np.where(gain > rise, trial, t)
        return t

    def _slopes(self, t: Floats) -> Floats:
        return np.where(np.isnan(self.slopes), (1 - t) / (2 - t), self.slopes)


@functools.lru_cache(maxsize=1)
def _errors(rule: AxisRule, radius: float) -> _Errors:
    """Add up the responses of the data and of the rule to a unit of noise on each axis."""
    model, shrink = rule.model, rule.shrink(fitting_rng())
    noise, count = model.variances / radius**2, len(model.tilt)
    signal = 1 / (count + 2)  # E[θᵢ²] in the unit ball
    probe = radius * np.sqrt(noise + signal)[None]
    factors = shrink(probe)[0] / probe
    sums: Floats = np.zeros(1)
    for axes in blocks(count, count):
        units = np.eye(axes.stop - axes.start, count, axes.start)
        is_nonlinear = np.arange(axes.start, axes.stop) < rule.nonlinear_axes
        estimates, tilted = shrink(units)
        z = model.reported(units, model.tilt[axes])
        e = model.reported(np.where(is_nonlinear[:, None], units * factors, estimates), tilted)
        squares = noise[axes] @ e**2 + signal * ((z - e) ** 2).sum(axis=0)
        sums = sums + np.array(
            [noise[axes] @ z**2, is_nonlinear @ abs(z), squares, noise[axes] @ (e * z)]
        )
    variances, nonlinear, _, covariances = sums
    level = model.constant / radius**2 / len(variances)
    slopes = np.where(nonlinear > 0, np.nan, covariances / variances)
    return _Errors(variances, slopes, *(sums[2:] + level) / (variances + level))
