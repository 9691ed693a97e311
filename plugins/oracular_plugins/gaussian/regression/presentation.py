"""The baselines, findings and curves of regression on a random design."""

import math

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context, Game
from oracular.games.listings import ESTIMATE, RISK, SIMULATED, Finding, Listing, Presentation
from oracular.games.strategies import Rule
from oracular_plugins.gaussian.findings import ON_SPHERES, error_findings
from oracular_plugins.gaussian.regression.games import RidgeGame, SphereGame
from oracular_plugins.gaussian.regression.pooling import Mixture
from oracular_plugins.gaussian.regression.ridge import RidgeRule
from oracular_plugins.gaussian.regression.sphere_rule import SphereRule, atom_count, spread_lengths

_ON_RIDGE = (
    "This prior is hardest only for ridge rules. The lower bound holds for all rules, and does not "
    "come from it."
)
_ON_DESIGN = (
    "The risk is a mean over designs with rows drawn from N(0, I), with no intercept. It bounds "
    "nothing for any one X: for your own, run with --data and --target."
)


class RandomDesignPresentation(Presentation):
    """Compares the rule with least squares and ridge. `game` is one that `game_of` returned."""

    def __init__(self, game: Game) -> None:
        assert isinstance(game, RidgeGame | SphereGame)
        self._ridge, self._model, self._radius = game.ridge, game.ridge.model, game.ridge.radius
        self.prior_note = _ON_RIDGE if isinstance(game, RidgeGame) else ON_SPHERES

    def baselines(self, context: Context) -> dict[str, Bound]:
        return {
            name: Bound(risk, Method.CLOSED_FORM, maximum=Maximum.BOUNDED)
            for name, risk in self._least_squares(np.array(self._radius)).items()
        } | {"ridge": self._ridge.rule.worst_case(self._radius, context)}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        inner = atom_count(self._ridge) // 2 + 3 if isinstance(rule, SphereRule) else 2
        shares = np.append(np.linspace(0, 0.5, inner), [1.5, 2])
        risks = self._risks(rule, self._radius * shares, context)
        half, twice = float(risks[:-2].max()), float(risks[-2:].max())
        found = error_findings(upper.value, self._model.dim, self._radius, half, twice)
        return [*found, Finding("design", {"kind": "random"}, _ON_DESIGN)]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        lengths = np.linspace(0, self._radius, 101)
        note = "Each risk is a mean over designs, at any θ of that length."
        if isinstance(rule, SphereRule):
            lengths, note = spread_lengths(self._radius, 26), f"{note} {SIMULATED}"
        ours, ridge = (self._risks(each, lengths, context) for each in (rule, self._ridge.rule))
        baselines = self._least_squares(lengths) | {"ridge": ridge}
        return Listing.of({"length of θ": lengths}, {RISK: ours}, baselines, note=note)

    def rule_table(self, rule: Rule) -> Listing:
        assert isinstance(rule, RidgeRule | SphereRule)
        model, rng = self._model, np.random.default_rng(0)
        rank, longer = sorted((model.dim, model.samples))
        fits = np.linspace(0, 1.5 * self._ridge.ratio + 2 * math.sqrt(rank / longer), 101)
        values = np.tile(float(longer) * (np.arange(model.dim) < rank), (len(fits), 1))
        scores = fits[:, None] * values / math.sqrt(rank)
        ours, ridge = (
            model.noise * np.linalg.norm(each.posterior(rng)(values, scores), axis=1)
            for each in (rule, self._ridge.rule)
        )
        return Listing.of(
            {"length of the least-squares estimate": model.noise * fits},
            {ESTIMATE: ours},
            {"ols": model.noise * fits, "ridge": ridge},
            quantity="length of the estimate",
            note=f"For one design, in which every eigenvalue of XᵀX that is not 0 is {longer:,}.",
        )

    def _risks(self, rule: Rule, lengths: Floats, context: Context) -> Floats:
        """Return a rule's risks at some lengths of θ. They are simulated unless it is linear."""
        noise = self._model.noise
        if isinstance(rule, RidgeRule):
            return noise**2 * rule.reduced_risks(lengths / noise)
        assert isinstance(rule, SphereRule)
        mixture = Mixture.leaning_outwards(self._ridge, lengths / noise)
        return noise**2 * mixture.estimates(rule.priors, context.rng)[0]

    def _least_squares(self, lengths: Floats) -> dict[str, Floats]:
        """It has no finite risk for n within 1 of d. For smaller n, it is the shortest fit."""
        dim, samples = self._model.dim, self._model.samples
        if (spare := abs(samples - dim) - 1) <= 0:
            return {}
        variance = min(dim, samples) / spare * self._model.noise**2
        return {"ols": variance + max(1 - samples / dim, 0) * lengths**2}
