"""The game with equal noise on every coordinate."""

import math

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.domains import Box
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import Prior, Rule
from oracular.games.tables import Actions, MeanTable, Table
from oracular.games.tabulated import TabulatedGame
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.gaussian.radial import risk as radial
from oracular_plugins.gaussian.radial.certificate import RadialRule
from oracular_plugins.gaussian.radial.shrinkage import Shrinkage

ON_SPHERES = "An atom stands for θ spread evenly over the sphere of that radius."
_WIDEST_FOR_A_LINEAR_TILT = 7  # past it, one tilt cannot spread ftpl's prior over the many shells


class BallGame(TabulatedGame):
    """An atom is a distance from the centre, and stands for θ spread evenly over that sphere.

    The loss is `weight` times squared error, plus `constant`. A subclass reads the user's data.
    """

    parameter_names: tuple[str, ...] = ("distance from the centre",)
    tolerance = 1e-6

    def __init__(
        self, dim: int, radius: float, noise: float, constant: float = 0.0, weight: float = 1.0
    ) -> None:
        self.dim, self.noise, self.ratio = dim, noise, radius / noise
        self._scale, self._constant = weight * noise**2, constant
        self._span = math.sqrt(dim + self.ratio**2) - math.sqrt(dim)
        self.domain = Box(0, radius)
        self.resolution = min(0.25 / self.ratio, 0.25)
        self.perturbs_linearly = self._span <= _WIDEST_FOR_A_LINEAR_TILT
        breaks = panels(*radial.range_of_norms(dim, 0, self.ratio), 2)
        self._nodes, self._weights = gauss_legendre(breaks, 13)
        self._latest: tuple[Rule, Shrinkage] | None = None

    def start(self, context: Context) -> Floats:
        # Evenly spaced in the typical ‖X‖, since that is what tells shells apart.
        beyond = np.linspace(0, self._span, math.ceil(self._span / 0.7) + 2)
        shells = np.sqrt(beyond * (beyond + 2 * math.sqrt(self.dim)))
        shells[-1] = self.ratio
        return self.domain.project(self.noise * np.unique(shells)[:, None])

    def table(self, atoms: Floats) -> Table:
        b = atoms / self.noise
        logs, cosine = radial.log_density(self.dim, b, self._nodes)
        logs += np.log(self._weights)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        unexplained = b[:, 0] ** 2 * (np.exp(logs) * (1 - cosine**2)).sum(axis=1)
        target = (b * cosine)[:, :, None]
        return MeanTable(logs, target, self.in_units(unexplained), scale=self._scale)

    def risk(self, actions: Actions) -> Objective:
        if actions.randomisation is not None:
            return super().risk(actions)
        banded = radial.Risk(self.dim, self._nodes, self._weights, actions.mean[:, 0])
        return lambda atoms: self.in_units(banded(atoms[:, 0] / self.noise))

    def max_oracle(self, context: Context) -> MaxOracle:
        return GridSearch(16 + math.ceil(5 * self.ratio))

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        rule = self.radial_rule(Rule.bayes(prior))
        floor, error = rule.mean_risk(prior.atoms[:, 0] / self.noise, prior.weights, context.effort)
        return Bound(self.in_units(max(floor, 0)), Method.QUADRATURE, error * self._scale)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return self.worst_case(self.radial_rule(rule), self.ratio, context)

    def in_units(self, risk: Floats | float) -> Floats:
        """A risk of the standard game as the user sees it."""
        return np.asarray(self._scale * risk + self._constant)

    def worst_case(self, rule: RadialRule, ratio: float, context: Context) -> Bound:
        """Over the ball whose radius is `ratio` times the noise."""
        ceiling, error = rule.worst_case(ratio, context.effort)
        return Bound(
            self.in_units(ceiling), Method.QUADRATURE, error * self._scale, Maximum.BOUNDED
        )

    def risks(self, rule: RadialRule, distances: Floats) -> Floats:
        """At those distances from the centre."""
        return self.in_units(rule.risks(distances / self.noise))

    def radial_rule(self, rule: Rule) -> RadialRule:
        """The rule in the form that is certified."""
        shrinkage = self._shrinkage(rule)
        longest = float(rule.shared["atoms"].max()) / self.noise
        variance = shrinkage.variance if rule.randomised else None
        return RadialRule(self.dim, shrinkage, longest, shrinkage.breaks, variance)

    def lengths(self, rule: Rule, rng: np.random.Generator) -> radial.Profile:
        """The rule in the form that is applied."""
        shrinkage = self._shrinkage(rule)
        if not rule.randomised:
            return shrinkage
        return lambda r: shrinkage.of_members(r, rng.integers(shrinkage.members, size=len(r)))

    def _shrinkage(self, rule: Rule) -> Shrinkage:
        if self._latest is None or self._latest[0] is not rule:
            shells = rule.shared["atoms"][:, 0] / self.noise
            self._latest = (rule, Shrinkage(self.dim, shells, rule.members["weights"]))
        return self._latest[1]
