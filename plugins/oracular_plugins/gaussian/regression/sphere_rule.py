"""The Bayes rules of priors on spheres, for regression on a random design."""

import math

import attrs
import numpy as np
from scipy.interpolate import CubicSpline

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.simulation import JointSampler, joint_maximum
from oracular.games.strategies import BayesRule, Estimator
from oracular_plugins.gaussian import pilot, spheres
from oracular_plugins.gaussian.regression.pooling import Mixture
from oracular_plugins.gaussian.regression.ridge import BestRidge, Posterior, RandomDesign
from oracular_plugins.gaussian.rules import BallRule

_FIRST_DRAWS = 4096
_MOST_NUMBERS = 2**26
_CONTOUR_ERROR = 1e-4  # the likelihood ratios and the control variates carry it too


@attrs.frozen(eq=False)
class SphereRule(BallRule):
    """The mean of the Bayes rules of some priors on spheres, or one drawn for each data set.

    Attributes:
        model: The law of the data.
        priors: The priors, with radii in units of the noise.
    """

    family = "random-design-spheres"

    model: RandomDesign
    priors: spheres.SpherePriors

    @classmethod
    def of(cls, model: RandomDesign, reply: BayesRule, contour: spheres.Contour) -> "SphereRule":
        """Return the rule of an oracle's reply, whose atoms are lengths in the user's units."""
        used = reply.weights.any(axis=0)
        radii, weights = reply.atoms[used, 0] / model.noise, reply.weights[:, used]
        return cls(model, spheres.SpherePriors(radii, weights, reply.randomised, contour))

    def posterior(self, rng: np.random.Generator) -> Posterior:
        """Return the rule as a function of the eigenvalues and scores."""
        return lambda values, scores: self.priors.means(values, scores, rng)

    def estimator(self, rng: np.random.Generator) -> Estimator:
        return self.model.estimator(self.posterior(rng))

    def worst_case(self, radius: float, context: Context) -> Bound:
        """A first simulation traces the risk. Each length that may be its top is scored afresh."""
        ridge, rng = BestRidge(self.model, radius), context.rng
        # The risk can peak between the spheres, so this looks halfway between them too.
        lengths = spread_lengths(ridge.ratio, context.effort * (2 * sphere_count(ridge) - 2) + 1)
        risks, errors = Mixture.leaning_outwards(ridge, lengths).estimates(self.priors, rng)
        curve = CubicSpline(lengths / lengths[-1], risks / risks.max())
        turns = curve.derivative().roots(extrapolate=False)
        places = np.union1d(lengths, lengths[-1] * turns[curve(turns, 2) < 0])
        errors = np.interp(places, lengths, errors)
        heights = curve(places / lengths[-1]) * risks.max()
        contenders = heights + 6 * errors >= (heights - 3 * errors).max()
        places, shares = places[contenders], errors[contenders] + errors.mean() / 4
        shares[-1] *= 2  # it has neighbours on one side only
        sample = Mixture(ridge, places, shares / shares.sum()).sampler(self.priors, rng)
        # A randomised rule is only reported beside the main one, and is far noisier to score.
        precision = context.tolerance * (1.0 if self.priors.randomised else 0.25)
        return largest_mean(ridge, sample, context, precision)


def sphere_count(ridge: BestRidge) -> int:
    """Return how many spheres a least favourable prior needs in the ball of `ridge`."""
    dim = ridge.model.dim
    # Spheres a standard error apart are hard to tell apart, and one axis matters less among many.
    spacing = math.sqrt(ridge.risk / dim) * min(max(dim**0.5 / 4, 0.5), 1.5)
    return max(math.ceil(ridge.ratio / spacing) + 1, 5)


def atom_count(ridge: BestRidge) -> int:
    """Return how many spheres nature may use. In many dimensions, a few are too far apart."""
    count = sphere_count(ridge)
    return 2 * count - 1 if ridge.model.dim > 9 and count <= 14 else count


def spread_lengths(radius: float, count: int) -> Floats:
    """Return `count` lengths from 0 to `radius`, closer together where the risk is highest."""
    depths = np.linspace(1, 0, count)
    return radius * (1 - depths * (1 + depths) / 2)


def largest_mean(
    ridge: BestRidge, sample: JointSampler, context: Context, precision: float
) -> Bound:
    """Return an upper bound on the means of terms drawn at noise 1, in the user's units."""
    most = _MOST_NUMBERS // (atom_count(ridge) * (10 + ridge.model.dim))
    found = joint_maximum(
        sample, context, precision=precision, most_draws=most, first_draws=_FIRST_DRAWS
    )
    return pilot.in_units(found, ridge.model.noise**2, 0, _CONTOUR_ERROR)
