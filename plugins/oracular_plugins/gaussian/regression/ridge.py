"""Regression on a random design, and its ridge rules, whose risks need no simulation."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.context import Context
from oracular.games.strategies import BayesRule, Estimator
from oracular_plugins.gaussian.ellipsoid.design import data_sets
from oracular_plugins.gaussian.ellipsoid.lower_bounds import least_information
from oracular_plugins.gaussian.regression import spectrum
from oracular_plugins.gaussian.rules import BallRule

_QUADRATURE = 1e-9  # relative: the density's moments are far more accurate than this

Posterior: TypeAlias = Callable[[Floats, Floats], Floats]
"""Maps the eigenvalues of XᵀX, and Xᵀy in their basis, to estimates in that basis, at noise 1.

All three are (data sets, dim).
"""


@attrs.frozen(slots=False)
class RandomDesign:
    """y = Xθ + N(0, noise² I), where X is (samples, dim) with independent N(0, 1) entries."""

    dim: int
    samples: int
    noise: float

    @functools.cached_property
    def eigenvalues(self) -> tuple[Floats, Floats]:
        """Nodes λ and weights w, such that Σ w f(λ) is the mean trace of f(XᵀX)."""
        return spectrum.density(self.dim, self.samples)

    def mean_trace(self, penalty: float, power: int = 1) -> float:
        """Return the mean trace of a power of (XᵀX + penalty)⁻¹."""
        values, counts = self.eigenvalues
        return float(counts @ (values + penalty) ** -power)

    def estimator(self, posterior: Posterior) -> Estimator:
        """Return the function from X, with y as a last column, to the coefficients."""

        def estimate(data: ArrayLike) -> Floats:
            x, y = data_sets(data, self.samples, self.dim)
            values, vectors = np.linalg.eigh(x.mT @ x)
            scores = (y[:, None] @ x @ vectors)[:, 0] / self.noise
            found = vectors @ posterior(np.maximum(values, 0), scores)[:, :, None]
            return np.reshape(self.noise * found, (*np.shape(data)[:-2], self.dim))

        return estimate


@attrs.frozen(eq=False)
class RidgeRule(BallRule):
    """The mean of some ridge rules or, if `randomised`, one of them drawn for each data set.

    Attributes:
        model: The law of the data.
        variances: One over each member's penalty, which is a prior variance at noise 1, (members,).
    """

    family = "random-design-ridge"

    model: RandomDesign
    variances: Floats
    randomised: bool = False

    @classmethod
    def of(cls, model: RandomDesign, reply: BayesRule) -> "RidgeRule":
        """Return the best linear replies to some priors on the length of θ."""
        squares = (reply.atoms[:, 0] / model.noise) ** 2
        return cls(model, reply.weights @ squares / model.dim, reply.randomised)

    def posterior(self, rng: np.random.Generator) -> Posterior:
        """Return the rule as a function of the eigenvalues and scores."""

        def estimates(values: Floats, scores: Floats) -> Floats:
            every = self.variances
            used = [rng.choice(every, (len(values), 1))] if self.randomised else list(every)
            return np.asarray(scores * sum(t / (1 + values * t) for t in used) / len(used))

        return estimates

    def estimator(self, rng: np.random.Generator) -> Estimator:
        return self.model.estimator(self.posterior(rng))

    def reduced_risks(self, lengths: Floats | float) -> Floats:
        """Return the risk at some lengths of θ, in units in which the noise is 1."""
        values, counts = self.model.eigenvalues
        missed = 1 / (1 + values * self.variances[:, None])
        factors = self.variances[:, None] * missed
        if not self.randomised:
            missed, factors = missed.mean(axis=0)[None], factors.mean(axis=0)[None]
        variance = (values * factors**2).mean(axis=0) @ counts
        return np.asarray(
            variance + (missed**2).mean(axis=0) @ counts * lengths**2 / self.model.dim
        )

    def worst_case(self, radius: float, context: Context) -> Bound:
        value = float(self.reduced_risks(radius / self.model.noise)) * self.model.noise**2
        error = _QUADRATURE * value
        return Bound(value + error, Method.QUADRATURE, error, Maximum.BOUNDED, note="a ridge rule")


class BestRidge:
    """The minimax linear rule for ‖θ‖ ≤ `radius`, and how much any other rule could gain on it.

    Attributes:
        ratio: The radius over the noise.
        penalty: The rule's penalty, dim / ratio².
        rule: The rule.
        risk: Its worst case at noise 1.
        van_trees: A lower bound on the minimax risk, in the user's units.
        gap: The relative gap between the two.
    """

    def __init__(self, model: RandomDesign, radius: float) -> None:
        self.model, self.radius, self.ratio = model, radius, radius / model.noise
        self.penalty = model.dim / self.ratio**2
        self.rule = RidgeRule(model, np.array([1 / self.penalty]))
        self.risk = model.mean_trace(self.penalty)
        least = model.mean_trace(least_information(model.dim) / self.ratio**2)
        self.gap, error = self.risk / least - 1, _QUADRATURE * least * model.noise**2
        self.van_trees = Bound(
            least * model.noise**2 - error, Method.QUADRATURE, error, note="van Trees's inequality"
        )
