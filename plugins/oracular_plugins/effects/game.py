"""The minimax linear estimator, and a lower bound from the hardest one-dimensional subfamily.

Along a line of parameters through 0, the problem is to estimate a bounded normal mean. No estimator
does better on the whole set than on that line, and on the hardest line the minimax risk is at least
four fifths of the linear estimator's worst case (Donoho, 1994). The driver plays on that line.
"""

import functools
import math
from typing import Any

import attrs
import numpy as np

import oracular
from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context, Game
from oracular.games.listings import RISK, Finding, Listing, Presentation
from oracular.games.oracles import BayesOracle, MaxOracle, Objective, Response
from oracular.games.problem import Experiment
from oracular.games.strategies import Estimator, Prior, Rule
from oracular_plugins.effects.designs import EffectDesign
from oracular_plugins.effects.rule import LinearRule

_PLAIN = "unadjusted"  # least squares with the bounded terms left out
_LINE_TOLERANCE = 1e-5
_LONGEST, _SHORTEST = 100, 1e-3  # in standard deviations; past these the risk gains under 0.1%


class EffectGame(Game):
    """Squared error for the effect in a `design`, whose nuisance has a norm of at most `bound`."""

    parameter_names = ("size of the effect",)
    risk_name = "expected squared error of the effect"
    tolerance = 0.25

    def __init__(self, design: EffectDesign, bound: float, *, is_estimated: bool) -> None:
        self.design, self.bound = design, bound
        if is_estimated:
            self.risk_name += ", for independent errors of the estimated variance"
        self.optimum = optimum = design.optimum(bound**2)
        # A shorter line or less noise only makes the problem easier, so the bound stays valid.
        reach = bound / optimum.nuisance if optimum.nuisance else math.inf
        radius = min(reach, _LONGEST / optimum.distance)
        noise = min(1 / optimum.distance, radius / _SHORTEST)
        self._line: Any = oracular.problem("gaussian-sequence", dim=1, radius=radius, noise=noise)
        self._game: Game = self._line.game()
        self.domain = self._game.domain

    @functools.cached_property
    def _prior(self) -> Prior:
        return oracular.solve(self._line, tolerance=10 * _LINE_TOLERANCE, slack=0).prior

    def start(self, context: Context) -> Floats:
        return self._prior.atoms

    def bayes_oracle(self, context: Context) -> BayesOracle:
        return _FineOracle(self._game.bayes_oracle(_fine(context)))

    def max_oracle(self, context: Context) -> MaxOracle:
        return self._game.max_oracle(context)

    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        found = self._game.lower_bound(prior, _fine(context))
        return found and attrs.evolve(found, note="the hardest one-dimensional subfamily")

    def standalone(self, rule: Rule) -> LinearRule:
        """A reply suits the line alone, so the linear estimator takes its place."""
        return rule if isinstance(rule, LinearRule) else LinearRule(self.optimum.weights)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        sd, bias = self.design.assess(self.standalone(rule).weights)
        risk = sd**2 + (self.bound * bias) ** 2 if math.isfinite(bias) else math.inf
        return Bound(risk * (1 + 1e-12), Method.CLOSED_FORM, 1e-12 * risk, Maximum.BOUNDED)

    def experiment(self) -> Experiment:
        """Return a simulation on the hardest line, where the mean of y is proportional to Σw."""
        root, best = self.design.root, self.optimum
        white = best.weights * root if root.ndim == 1 else best.weights @ root

        def losses(estimator: Estimator, atom: Floats, count: int, rng: Any) -> Floats:
            mean = atom[0] * white * best.distance / best.sd
            draws = rng.normal(mean, size=(count, len(mean)))
            errors: Floats = estimator(draws * root if root.ndim == 1 else draws @ root.T) - atom[0]
            return errors**2

        return Experiment(losses, len(root))


def _fine(context: Context) -> Context:
    return attrs.evolve(context, tolerance=_LINE_TOLERANCE)


@attrs.frozen
class _FineOracle(BayesOracle):
    """Solves the line's game closely, though the run's tolerance leaves room for linearity."""

    oracle: BayesOracle

    def respond(self, prior: Prior) -> Response:
        return self.oracle.respond(prior)

    def risk(self, rule: Rule) -> Objective:
        return self.oracle.risk(rule)

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        return self.oracle.solve_on_atoms(start, min(tolerance, _LINE_TOLERANCE))


@attrs.frozen
class EffectPresentation(Presentation):
    """The weights, their standard error and bias, and least squares beside them."""

    game: EffectGame
    prior_note = (
        "An atom stands for an effect of either sign, with the nuisance that best hides it."
    )

    def baselines(self, context: Context) -> dict[str, Bound]:
        rule = LinearRule(self.game.design.optimum(0).weights)
        worst = self.game.upper_bound(rule, Prior.uniform(self.game.domain.low[None]), context)
        return {_PLAIN: worst}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        sd, bias = self.game.design.assess(self.game.standalone(rule).weights)
        bias *= self.game.bound
        return [
            Finding("se", sd, f"The estimator is linear, with a standard error of {sd:.5g}."),
            Finding("bias", bias, f"Its bias is at most {bias:.5g}. `infer` gives an interval."),
        ]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        best, plain = self.game.optimum, self.game.design.optimum(0)
        effects = np.linspace(0, self.game.domain.high[0], 101)
        # Either estimate's covariance with the best one is its own variance, which gives its mean.
        ours, theirs = (
            sd**2 + (effects * (1 - sd**2 * best.distance / best.sd)) ** 2
            for sd in (best.sd, plain.sd)
        )
        inputs, note = (
            {"size of the effect": effects},
            "Along the hardest one-dimensional subfamily.",
        )
        return Listing.of(inputs, {RISK: ours}, {_PLAIN: theirs}, note=note, is_path=True)

    def rule_table(self, rule: Rule) -> Listing:
        weights = self.game.standalone(rule).weights
        rows, note = np.arange(1, len(weights) + 1), "The estimate is the weighted sum of the rows."
        return Listing.of({"row": rows}, {"weight": weights}, note=note)
