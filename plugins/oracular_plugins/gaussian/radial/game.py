"""The game for a normal mean in a ball, when the noise is equal or nearly so on all coordinates."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Method
from oracular.games.domains import Box
from oracular.games.game import Context, Game
from oracular.games.grid_search import GridSearch
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import Actions, MeanTable, Table, Tabulation
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.gaussian.radial.certificate import RadialUnits
from oracular_plugins.gaussian.radial.risk import RadialRisk, log_density, range_of_norms
from oracular_plugins.gaussian.radial.shrinkage import RadialShrinkage
from oracular_plugins.gaussian.rules import BallRule, made_for

_WIDEST_SPAN_FOR_LINEAR_PERTURBATION = 7  # past it, the prior has too many spheres for that


class RadialGame(Game):
    """An atom is a distance from the centre, and stands for θ uniform on that sphere.

    Args:
        model: The law of the user's data.
        family: The class of the saved rules. It is called with `model` and a shrinkage.
        units: How that model reduces to one with noise 1.
        radius: The radius of the ball, in the user's units.
        risk_name: What the risk is, in words.
        known: Rules that are returned in place of the driver's if they are better.
    """

    parameter_names = ("distance from the centre",)

    def __init__(
        self,
        model: object,
        family: Callable[[Any, RadialShrinkage], BallRule],
        units: RadialUnits,
        radius: float,
        risk_name: str,
        known: Sequence[Rule] = (),
    ) -> None:
        self._model, self._family, self._units, self._known = model, family, units, known
        self._radius, self._ratio, self.risk_name = radius, radius / units.noise, risk_name
        self._span = math.sqrt(units.dim + self._ratio**2) - math.sqrt(units.dim)
        self.domain = Box(0, radius)
        self.tolerance = float(f"{1e-6 + 3 * (units.stretch - 1):.2g}")
        self.suggestions = {
            "certificate_share": 0.2 + (units.stretch - 1) / self.tolerance,
            "resolution": min(0.25 / self._ratio, 0.25),
            "linear_perturbation": self._span <= _WIDEST_SPAN_FOR_LINEAR_PERTURBATION,
        }

    def start(self, context: Context) -> Floats:
        # The atoms are evenly spaced in the typical ‖X‖, since that is what tells spheres apart.
        beyond = np.linspace(0, self._span, math.ceil(self._span / 0.7) + 2)
        radii = np.sqrt(beyond * (beyond + 2 * math.sqrt(self._units.dim)))
        radii[-1] = self._ratio
        return self.domain.project(self._units.noise * np.unique(radii)[:, None])

    def tabulation(self, context: Context) -> Tabulation:
        return _RadialTable(self._units, self._ratio)

    def max_oracle(self, context: Context) -> MaxOracle:
        return GridSearch(16 + math.ceil(5 * self._ratio))

    def known_rules(self) -> list[Rule]:
        return list(self._known)

    def standalone(self, rule: Rule) -> BallRule:
        if isinstance(rule, BayesRule):
            return self._family(self._model, self._shrinkage(rule))
        return made_for(self._model, rule)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        units, bayes = self._units, self._shrinkage(Rule.bayes(prior))
        value, error = bayes.profile.mean_risk(bayes.radii, prior.weights, context.effort)
        return Bound(units.risk(max(value, 0)), Method.QUADRATURE, error * units.scale)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return self.standalone(rule).worst_case(self._radius, context)

    def _shrinkage(self, reply: BayesRule) -> RadialShrinkage:
        return RadialShrinkage.of(reply, self._units.dim, self._units.noise)


class _RadialTable(Tabulation):
    """The game on Gauss–Legendre nodes in r = ‖X‖, for a radius of `ratio` standard deviations."""

    def __init__(self, units: RadialUnits, ratio: float) -> None:
        self._units = units
        self._r, self._weights = gauss_legendre(panels(*range_of_norms(units.dim, 0, ratio), 2), 13)

    def table(self, atoms: Floats) -> Table:
        units, b = self._units, atoms / self._units.noise
        logs, cosine = log_density(units.dim, b, self._r)
        logs += np.log(self._weights)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        unexplained = b[:, 0] ** 2 * (np.exp(logs) * (1 - cosine**2)).sum(axis=1)
        return MeanTable(logs, (b * cosine)[:, :, None], units.risk(unexplained), scale=units.scale)

    def risk(self, actions: Actions) -> Objective:
        if actions.randomisation is not None:
            return super().risk(actions)
        reduced = RadialRisk(self._units.dim, self._r, self._weights, actions.mean[:, 0])
        return lambda atoms: self._units.risk(reduced(atoms[:, 0] / self._units.noise))
