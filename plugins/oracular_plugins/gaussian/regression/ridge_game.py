"""Regression on a random design, among ridge rules. Their risks need no simulation."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.domains import Box
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch
from oracular.games.listings import ESTIMATE, RISK, Finding, Listable, Listing
from oracular.games.oracles import MaxOracle
from oracular.games.strategies import ArrayRule, Estimator, Prior, Rule
from oracular.games.tables import MeanTable, Table
from oracular.games.tabulated import TabulatedGame
from oracular_plugins.gaussian import findings
from oracular_plugins.gaussian.ellipsoid.lower_bounds import least_information
from oracular_plugins.gaussian.regression import spectrum
from oracular_plugins.gaussian.regression.design import data_sets
from oracular_plugins.gaussian.regression.problem import Regression

RIDGE = "ridge"
TOLERANCE = 0.01
_QUADRATURE = 1e-9  # relative: the density's moments are right to far less

Posterior: TypeAlias = Callable[[Floats, Floats], Floats]
"""Takes rows of the eigenvalues λ of XᵀX and of Xᵀy in their basis, at noise 1. Gives estimates."""


class RidgeGame(TabulatedGame, Listable):
    """An atom is a length of θ. Van Trees's inequality shows how little any other rule can gain.

    Against a prior with E‖θ‖² = d·τ, the best linear rule is ridge with the penalty 1/τ.
    """

    parameter_names = ("length of θ",)
    risk_name = "expected squared error, summed over the coefficients, for rows of X ~ N(0, I)"
    certificate_share = 0.9
    prior_note = (
        "This prior is hardest only for ridge rules. The lower bound holds for all rules, and "
        "does not come from it."
    )

    def __init__(self, problem: Regression) -> None:
        self.problem, self.ratio = problem, problem.radius / problem.noise
        self.domain = Box(0, problem.radius)
        self._values, self._counts = spectrum.density(problem.dim, problem.samples)
        self.penalty = problem.dim / self.ratio**2
        self.ridge_risk = self.mean_trace(self.penalty)
        self._van_trees = self.mean_trace(least_information(problem.dim) / self.ratio**2)
        self.least_gap = self.ridge_risk / self._van_trees - 1
        self.tolerance = max(TOLERANCE, math.ceil(101 * self.least_gap) / 100)

    def start(self, context: Context) -> Floats:
        return self.domain.high[None]

    def table(self, atoms: Floats) -> Table:
        seen = self._values * self._counts > 1e-200
        spread, scale = self._spreads(atoms), self.problem.noise**2
        target = spread / (1 + self._values * spread)
        mass = self._counts * self._values * (1 + self._values * spread)
        residual = scale * target @ self._counts
        return MeanTable(np.log(mass[:, seen]), target[:, seen, None], residual, scale=scale)

    def max_oracle(self, context: Context) -> MaxOracle:
        return GridSearch(3, refinements=0)  # the risk is straight in ‖θ‖²

    def known_rules(self) -> list[Rule]:
        return [self._best_ridge()]

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        value = self._van_trees * self.problem.noise**2
        error = _QUADRATURE * value
        return Bound(value - error, Method.QUADRATURE, error, note="van Trees's inequality")

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return self._linear_worst_case(rule, self.problem.radius)

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        """From X with y as a last column, to the coefficients."""
        problem, posterior = self.problem, self.posterior(rule, rng)

        def estimate(data: ArrayLike) -> Floats:
            x, y = data_sets(data, problem.samples, problem.dim)
            values, vectors = np.linalg.eigh(x.mT @ x)
            scores = (y[:, None] @ x @ vectors)[:, 0] / problem.noise
            found = vectors @ posterior(np.maximum(values, 0), scores)[:, :, None]
            return np.reshape(problem.noise * found, (*np.shape(data)[:-2], problem.dim))

        return estimate

    def posterior(self, rule: Rule, rng: np.random.Generator) -> Posterior:
        spreads = self._members(rule)

        def estimates(values: Floats, scores: Floats) -> Floats:
            drawn = [rng.choice(spreads, (len(values), 1))] if rule.randomised else list(spreads)
            return np.asarray(scores * sum(t / (1 + values * t) for t in drawn) / len(drawn))

        return estimates

    def baselines(self, context: Context) -> dict[str, Bound]:
        found = {
            name: Bound(risks[0], Method.CLOSED_FORM, maximum=Maximum.BOUNDED)
            for name, risks in self._least_squares(self.domain.high).items()
        }
        return found | {"ridge": self._linear_worst_case(self._best_ridge(), self.problem.radius)}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        half, twice = self.other_radii(rule, context)
        return [
            findings.root_mean_square(upper.value, self.problem.dim),
            findings.other_radii(
                self.problem.radius, min(half, upper.value), max(twice, upper.value)
            ),
            Finding(
                "design",
                {"kind": "random"},
                "The risk is a mean over designs with rows drawn from N(0, I), with no intercept. "
                "It bounds nothing for any one X: for your own, run with --data and --target.",
            ),
        ]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        lengths = np.linspace(0, self.problem.radius, 101)
        return self.beside_baselines(lengths, self._linear_risks(rule, lengths), "")

    def beside_baselines(self, lengths: Floats, risks: Floats, note: str) -> Listing:
        ridge = self._linear_risks(self._best_ridge(), lengths)
        return Listing.of(
            {self.parameter_names[0]: lengths},
            {RISK: risks},
            self._least_squares(lengths) | {"ridge": ridge},
            note=f"Each risk is a mean over designs, at any θ of that length. {note}".strip(),
        )

    def rule_table(self, rule: Rule) -> Listing:
        problem = self.problem
        rank, longer = sorted((problem.dim, problem.samples))
        values = np.where(np.arange(problem.dim) < rank, float(longer), 0)
        fits = np.linspace(0, 1.5 * self.ratio + 2 * math.sqrt(rank / longer), 101)
        scores = fits[:, None] * values / math.sqrt(rank)

        def lengths(each: Rule) -> Floats:
            posterior = self.posterior(each, np.random.default_rng(0))
            found = posterior(np.broadcast_to(values, scores.shape), scores)
            return np.asarray(problem.noise * np.linalg.norm(found, axis=1))

        return Listing.of(
            {"length of the least-squares estimate": problem.noise * fits},
            {ESTIMATE: lengths(rule)},
            {"ols": problem.noise * fits, "ridge": lengths(self._best_ridge())},
            quantity="length of the estimate",
            note=f"For one design, in which every eigenvalue of XᵀX that is not 0 is {longer:,}.",
        )

    def other_radii(self, rule: Rule, context: Context) -> tuple[float, float]:
        radius = self.problem.radius
        half, twice = (self._linear_worst_case(rule, radius * each).value for each in (0.5, 2))
        return half, twice

    def ridge_risks(self, lengths: Floats) -> Floats:
        """The best ridge rule's risk at some lengths of θ, at noise 1."""
        shares = self._counts / (self._values + self.penalty) ** 2
        return np.asarray(
            shares @ self._values + shares.sum() * self.penalty * (lengths / self.ratio) ** 2
        )

    def mean_trace(self, penalty: float, power: int = 1) -> float:
        """The mean trace of a power of (XᵀX + penalty)⁻¹."""
        return float(self._counts @ (self._values + penalty) ** -power)

    def _best_ridge(self) -> Rule:
        return ArrayRule(RIDGE, {"atoms": self.domain.high[None]}, {"weights": np.ones((1, 1))})

    def _spreads(self, lengths: Floats) -> Floats:
        return (lengths / self.problem.noise) ** 2 / self.problem.dim

    def _members(self, rule: Rule) -> Floats:
        return np.asarray(rule.members["weights"] @ self._spreads(rule.shared["atoms"])[:, 0])

    def _least_squares(self, lengths: Floats) -> dict[str, Floats]:
        """It has no finite risk for n within 1 of d. Below, it is the shortest fit."""
        dim, samples = self.problem.dim, self.problem.samples
        if (spare := abs(samples - dim) - 1) <= 0:
            return {}
        variance = min(dim, samples) / spare * self.problem.noise**2
        return {"ols": variance + max(1 - samples / dim, 0) * lengths**2}

    def _linear_risks(self, rule: Rule, lengths: Floats) -> Floats:
        spreads = self._members(rule)[:, None]
        missed = 1 / (1 + self._values * spreads)
        factors = spreads * missed
        if not rule.randomised:
            missed, factors = missed.mean(axis=0)[None], factors.mean(axis=0)[None]
        variance = (self._values * factors**2).mean(axis=0) @ self._counts
        bias = (missed**2).mean(axis=0) @ self._counts
        return np.asarray((variance + bias * self._spreads(lengths)) * self.problem.noise**2)

    def _linear_worst_case(self, rule: Rule, radius: float) -> Bound:
        value = float(self._linear_risks(rule, np.array(radius)))
        error = _QUADRATURE * value
        return Bound(value + error, Method.QUADRATURE, error, Maximum.BOUNDED, note="a ridge rule")
