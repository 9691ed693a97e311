"""The two games of regression on a random design. In both, an atom is a length of θ."""

import functools
import math

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.bounds import Bound
from oracular.games.domains import Box
from oracular.games.game import Context, Game
from oracular.games.grid_search import GridSearch
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import Actions, FiniteProblem, MeanTable, Table, Tabulation
from oracular_plugins.gaussian import pilot, spheres
from oracular_plugins.gaussian.regression import sphere_rule
from oracular_plugins.gaussian.regression.pooling import Controls, Mixture
from oracular_plugins.gaussian.regression.ridge import BestRidge, RandomDesign, RidgeRule
from oracular_plugins.gaussian.rules import BallRule, made_for

_TOLERANCE = 0.01
_MOST_SPHERES = 64
_TABLE_ENTRIES = 2**21
_FITTING_DRAWS = (512, 16_384)
_RISK_NAME = "expected squared error, summed over the coefficients, for rows of X ~ N(0, I)"


def game_of(dim: int, samples: int, noise: float, radius: float) -> Game:
    """Return the game for that ball. Ridge rules suffice if the radius is many standard errors."""
    ridge = BestRidge(RandomDesign(dim, samples, noise), radius)
    if ridge.gap < _TOLERANCE / 2 or sphere_rule.sphere_count(ridge) > _MOST_SPHERES:
        return RidgeGame(ridge)
    return SphereGame(ridge)


class RidgeGame(Game):
    """The game among ridge rules. Van Trees's inequality bounds what any other rule can gain."""

    parameter_names, risk_name = ("length of θ",), _RISK_NAME

    def __init__(self, ridge: BestRidge) -> None:
        self.ridge, self.domain = ridge, Box(0, ridge.radius)
        self.tolerance = max(_TOLERANCE, math.ceil(101 * ridge.gap) / 100)
        self.suggestions = {"certificate_share": 0.9}

    def start(self, context: Context) -> Floats:
        return self.domain.high[None]

    def tabulation(self, context: Context) -> Tabulation:
        return _RidgeTable(self.ridge.model)

    def max_oracle(self, context: Context) -> MaxOracle:
        return GridSearch(3, refinements=0)  # the risk is linear in ‖θ‖²

    def known_rules(self) -> list[Rule]:
        return [self.ridge.rule]

    def standalone(self, rule: Rule) -> BallRule:
        model = self.ridge.model
        return RidgeRule.of(model, rule) if isinstance(rule, BayesRule) else made_for(model, rule)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        return self.ridge.van_trees

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return self.standalone(rule).worst_case(self.ridge.radius, context)


class _RidgeTable(Tabulation):
    """The nodes are eigenvalues. Against E‖θ‖² = d·τ, the best linear rule has the penalty 1/τ."""

    def __init__(self, model: RandomDesign) -> None:
        self._model = model

    def table(self, atoms: Floats) -> Table:
        (values, counts), scale = self._model.eigenvalues, self._model.noise**2
        seen, variance = values * counts > 1e-200, atoms**2 / scale / self._model.dim
        target = variance / (1 + values * variance)
        logs = np.log((counts * values * (1 + values * variance))[:, seen])
        return MeanTable(logs, target[:, seen, None], scale * target @ counts, scale=scale)


class SphereGame(Game):
    """The game among all rules, played on fixed draws and spheres. Bounds come from fresh draws."""

    parameter_names, risk_name = ("length of θ",), _RISK_NAME

    def __init__(self, ridge: BestRidge) -> None:
        count = sphere_rule.atom_count(ridge)
        self.domain = self._lengths = _Lengths(ridge.radius, count)
        self.ridge, self._table = ridge, _SphereTable(ridge, self._lengths)
        # With n near d and a large radius, rare designs carry the risk, and draws gain slowly.
        heavy_tailed = ridge.model.mean_trace(ridge.penalty, power=2) / ridge.risk**2
        self.tolerance = _TOLERANCE * max(math.ceil(1.2 * heavy_tailed - 0.3), 1)
        self.suggestions = {
            "certificate_share": 0.85,
            "resolution": 0.25 / count,
            "tidying_rounds": 0,
            "linear_perturbation": False,  # the weights fall too steeply towards the centre for it
        }

    def start(self, context: Context) -> Floats:
        return self._lengths.points

    def tabulation(self, context: Context) -> Tabulation:
        return self._table

    def max_oracle(self, context: Context) -> MaxOracle:
        return GridSearch(4 * len(self._lengths.points), refinements=0)

    def known_rules(self) -> list[Rule]:
        return [self.ridge.rule]

    def standalone(self, rule: Rule) -> BallRule:
        if isinstance(rule, BayesRule):
            return sphere_rule.SphereRule.of(self.ridge.model, rule, spheres.CONTOUR)
        return made_for(self.ridge.model, rule)

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        # Any prior gives a bound, and spheres of next to no weight only cost time.
        prior, ridge = prior.only(prior.weights > 1e-5), self.ridge
        radii = prior.atoms[:, 0] / ridge.model.noise
        bayes = spheres.SpherePriors(radii, prior.weights[None], False, spheres.CONTOUR)
        sample = Mixture(ridge, radii, prior.weights).sampler(bayes, context.rng, averaged=True)
        negated = sphere_rule.largest_mean(
            ridge, lambda *how: -sample(*how), context, context.tolerance / 6
        )
        simulated = attrs.evolve(negated, value=-negated.value, maximum=None)
        return max(simulated, ridge.van_trees, key=lambda bound: bound.value)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return self.standalone(rule).worst_case(self.ridge.radius, context)


class _Lengths(Box):
    """A domain of `count` lengths from 0 to `radius`."""

    def __init__(self, radius: float, count: int) -> None:
        super().__init__(0, radius)
        self.points = sphere_rule.spread_lengths(radius, count)[:, None]

    def indices(self, points: Floats) -> Ints:
        """Return the index of the length that is nearest to each of (n, 1) points."""
        return np.asarray(abs(points - self.points.T).argmin(axis=1))

    def project(self, points: Floats) -> Floats:
        return np.asarray(self.points[self.indices(points.reshape(-1, 1))].reshape(points.shape))


class _SphereTable(Tabulation):
    """The nodes are simulated data sets, and an action is a correction to ridge's estimate."""

    def __init__(self, ridge: BestRidge, lengths: _Lengths) -> None:
        self._ridge, self._lengths = ridge, lengths

    def table(self, atoms: Floats) -> Table:
        masses, offsets, risks = (part[self._lengths.indices(atoms)] for part in self._draws)
        return pilot.table(masses, offsets, risks, self._ridge.model.noise**2)

    def risk(self, actions: Actions) -> Objective:
        risks = self._whole_table.risks(actions)
        return lambda atoms: np.asarray(risks[self._lengths.indices(atoms)])

    @functools.cached_property
    def _draws(self) -> tuple[Floats, Floats, Floats]:
        """For every sphere: log masses, posterior means less ridge's estimates, and ridge's risk.

        The last is corrected by control variates, with the coefficients that suit a first solution.
        """
        model = self._ridge.model
        radii = self._lengths.points[:, 0] / model.noise
        count = int(np.clip(_TABLE_ENTRIES // (len(radii) * model.dim), *_FITTING_DRAWS))
        pool = Mixture.leaning_outwards(self._ridge, radii).pool(count, pilot.fitting_rng())
        masses, risks = pool.log_ratios - math.log(count), self._ridge.rule.reduced_risks(radii)
        rough = pilot.table(masses, pool.offsets, risks)
        weights = FiniteProblem(rough, len(radii)).solve(np.zeros(0), 1e-3).weights
        terms = pool.excess(rough.actions(weights[None]).mean)
        change = Controls(terms, pool.controls).reduced(terms, pool.controls) - terms
        return masses, pool.offsets, risks + change.mean(axis=1)

    @functools.cached_property
    def _whole_table(self) -> Table:
        return pilot.table(*self._draws, self._ridge.model.noise**2)
