"""Regression on a random design, among all rules: Bayes rules for priors on spheres."""

import functools
import math

import attrs
import numpy as np
from scipy.interpolate import CubicSpline

from oracular.arrays import Floats, Ints
from oracular.games.bounds import Bound
from oracular.games.domains import Box
from oracular.games.game import Context, Game
from oracular.games.grid_search import GridSearch
from oracular.games.listings import SIMULATED, Listing
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.simulation import JointSampler, joint_maximum
from oracular.games.strategies import Prior, Rule
from oracular.games.tables import Actions, FiniteProblem, Table
from oracular_plugins.gaussian import sampled
from oracular_plugins.gaussian.radial.game import ON_SPHERES
from oracular_plugins.gaussian.regression.pooling import Controls, Mixture
from oracular_plugins.gaussian.regression.problem import Regression
from oracular_plugins.gaussian.regression.ridge_game import RIDGE, TOLERANCE, Posterior, RidgeGame
from oracular_plugins.gaussian.regression.sphere_rule import SphereRule

_MOST_SPHERES = 64
_TABLE_ENTRIES = 2**21
_FITTING_DRAWS = (512, 16_384)
_FIRST_DRAWS = 4096
_MOST_NUMBERS = 2**26
_CONTOUR = 1e-4  # the posteriors' error, which the likelihood ratios and the controls carry too


def game_of(problem: Regression) -> Game:
    """Ridge rules suffice where the radius is many standard errors.

    A stored result is read by the game that this picks, so the choice is part of the file format.
    """
    linear = RidgeGame(problem)
    # Spheres a standard error apart are hard to tell apart, and one axis matters less among many.
    spacing = math.sqrt(linear.ridge_risk / problem.dim) * min(max(problem.dim**0.5 / 4, 0.5), 1.5)
    count = max(math.ceil(linear.ratio / spacing) + 1, 5)
    if linear.least_gap < TOLERANCE / 2 or count > _MOST_SPHERES:
        return linear
    return SphereGame(problem, count)


def _lengths(radius: float, count: int) -> Floats:
    """From zero to the radius, and closer near it, where the risk is highest."""
    depths = np.linspace(1, 0, count)
    return radius * (1 - depths * (1 + depths) / 2)


class _Steps(Box):
    """A few lengths."""

    def __init__(self, radius: float, count: int) -> None:
        super().__init__(0, radius)
        self.count, self.points = count, _lengths(radius, count)[:, None]

    def indices(self, points: Floats) -> Ints:
        return np.asarray(abs(points - self.points.T).argmin(axis=1))

    def project(self, points: Floats) -> Floats:
        return np.asarray(self.points[self.indices(points.reshape(-1, 1))].reshape(points.shape))


class SphereGame(RidgeGame):
    """The drivers play on fixed draws and a fixed set of spheres. Bounds come from fresh draws."""

    certificate_share = 0.85
    tidying_rounds = 0
    prior_note = ON_SPHERES
    perturbs_linearly = False  # the weights fall off too steeply towards the centre for that

    def __init__(self, problem: Regression, spheres: int) -> None:
        super().__init__(problem)
        # The risk can peak between the spheres, so the certificate looks halfway too. Among many
        # axes a few spheres are far apart, and those peaks high, so there nature has both.
        self._halves = 2 * spheres - 1
        spheres = self._halves if problem.dim > 9 and spheres <= 14 else spheres
        self.domain = self._steps = _Steps(problem.radius, spheres)
        self.resolution = 0.25 / spheres
        # With n near d and a large radius, rare designs carry the risk, and draws gain slowly.
        lopsided = self.mean_trace(self.penalty, power=2) / self.ridge_risk**2
        self.tolerance = TOLERANCE * max(math.ceil(1.2 * lopsided - 0.3), 1)

    def start(self, context: Context) -> Floats:
        return self._steps.points

    def table(self, atoms: Floats) -> Table:
        chosen = self._steps.indices(atoms)
        masses, offsets, risks = (part[chosen] for part in self._fitting)
        return sampled.table(masses, offsets, risks, self.problem.noise**2)

    def risk(self, actions: Actions) -> Objective:
        risks = self._whole_table.risks(actions)
        return lambda atoms: np.asarray(risks[self._steps.indices(atoms)])

    def max_oracle(self, context: Context) -> MaxOracle:
        return GridSearch(4 * self._steps.count, refinements=0)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        # Any prior gives a bound, and spheres of next to no weight only cost time.
        prior = prior.only(prior.weights > 1e-5)
        rule = SphereRule.of(Rule.bayes(prior), self.problem.noise, context.rng)
        sample = Mixture(self, rule.radii, prior.weights).sampler(rule, context.rng, averaged=True)
        negated = self._maximum(lambda *how: -sample(*how), context, context.tolerance / 6)
        simulated = attrs.evolve(negated, value=-negated.value, maximum=None)
        bounds = sampled.widened(simulated, _CONTOUR), super().lower_bound(prior, context)
        return max(bounds, key=lambda bound: bound.value)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        """A pilot traces the risk. Each length that could be its top is then scored afresh."""
        if rule.family == RIDGE:
            return super().upper_bound(rule, prior, context)
        spheres = SphereRule.of(rule, self.problem.noise, context.rng)
        count = context.effort * (self._halves - 1) + 1
        lengths = _lengths(self.problem.radius, count) / self.problem.noise
        risks, errors = Mixture.leaning_outwards(self, lengths).estimates(spheres, context.rng)
        curve = CubicSpline(lengths / lengths[-1], risks / risks.max())
        turns = curve.derivative().roots(extrapolate=False)
        places = np.union1d(lengths, lengths[-1] * turns[curve(turns, 2) < 0])
        errors = np.interp(places, lengths, errors)
        heights = curve(places / lengths[-1]) * risks.max()
        contenders = heights + 6 * errors >= (heights - 3 * errors).max()
        places, shares = places[contenders], errors[contenders] + errors.mean() / 4
        shares[-1] *= 2  # it has neighbours on one side only
        sample = Mixture(self, places, shares / shares.sum()).sampler(spheres, context.rng)
        # A randomised rule is only reported beside the main one, and is far noisier to score.
        precision = context.tolerance * (1.0 if rule.randomised else 0.25)
        return sampled.widened(self._maximum(sample, context, precision), _CONTOUR)

    def posterior(self, rule: Rule, rng: np.random.Generator) -> Posterior:
        if rule.family == RIDGE:
            return super().posterior(rule, rng)
        return SphereRule.of(rule, self.problem.noise, rng)

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        if rule.family == RIDGE:
            return super().risk_curve(rule, context)
        lengths = _lengths(self.problem.radius, 26)
        return self.beside_baselines(lengths, self._rough_risks(rule, lengths, context), SIMULATED)

    def other_radii(self, rule: Rule, context: Context) -> tuple[float, float]:
        if rule.family == RIDGE:
            return super().other_radii(rule, context)
        shares = np.append(np.linspace(0, 0.5, self._steps.count // 2 + 3), [1.5, 2])
        risks = self._rough_risks(rule, self.problem.radius * shares, context)
        return float(risks[:-2].max()), float(risks[-2:].max())

    @functools.cached_property
    def _fitting(self) -> tuple[Floats, Floats, Floats]:
        """For every sphere: log masses, posterior means less ridge's, and ridge's risk.

        The last is corrected by the controls, with the amounts that suit a first solution.
        """
        radii = self._steps.points[:, 0] / self.problem.noise
        count = int(np.clip(_TABLE_ENTRIES // (len(radii) * self.problem.dim), *_FITTING_DRAWS))
        pool = Mixture.leaning_outwards(self, radii).pool(count, sampled.fitting_rng())
        masses, risks = pool.log_ratios - math.log(count), self.ridge_risks(radii)
        rough = sampled.table(masses, pool.offsets, risks)
        weights = FiniteProblem(rough, len(radii)).solve(np.zeros(0), 1e-3).weights
        terms = pool.excess(rough.actions(weights[None]).mean)
        change = Controls(terms, pool.controls).reduced(terms, pool.controls) - terms
        return masses, pool.offsets, risks + change.mean(axis=1)

    @functools.cached_property
    def _whole_table(self) -> Table:
        return sampled.table(*self._fitting, self.problem.noise**2)

    def _rough_risks(self, rule: Rule, lengths: Floats, context: Context) -> Floats:
        noise, rng = self.problem.noise, context.rng
        mixture = Mixture.leaning_outwards(self, lengths / noise)
        return noise**2 * mixture.estimates(SphereRule.of(rule, noise, rng), rng)[0]

    def _maximum(self, sample: JointSampler, context: Context, precision: float) -> Bound:
        """In the user's units, from terms at noise 1."""
        most = _MOST_NUMBERS // (self._steps.count * (10 + self.problem.dim))
        found = joint_maximum(
            sample, context, precision=precision, most_draws=most, first_draws=_FIRST_DRAWS
        )
        scale = self.problem.noise**2
        return attrs.evolve(found, value=scale * found.value, error=scale * found.error)
