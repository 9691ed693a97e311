"""The baselines, findings and curves for unequal standard errors, and for the user's own X."""

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context, Game
from oracular.games.listings import RISK, Finding, Listing, Presentation
from oracular.games.strategies import Rule
from oracular_plugins.gaussian.ellipsoid.design import GivenDesign
from oracular_plugins.gaussian.ellipsoid.empirical_bayes import EmpiricalBayes
from oracular_plugins.gaussian.ellipsoid.linear import PinskerRule, ridge_risks
from oracular_plugins.gaussian.ellipsoid.means import AboutMean
from oracular_plugins.gaussian.ellipsoid.relaxed import RelaxedRule
from oracular_plugins.gaussian.ellipsoid.rule import AxisRule
from oracular_plugins.gaussian.findings import ON_SPHERES, error_findings
from oracular_plugins.gaussian.radial.game import RadialGame

_MOST_AXES_LISTED = 5
_ON_GROUPS = (
    "This prior is hardest only for rules that shrink each group of axes by a factor of its "
    "own. The lower bound holds for all rules, and comes from another prior."
)


class AxisPresentation(Presentation):
    """Compares the rule with linear rules and empirical Bayes. `game` is from `game_of`."""

    def __init__(self, game: Game) -> None:
        [pinsker] = game.known_rules()
        assert isinstance(pinsker, PinskerRule)
        self._pinsker, self._model, self._radius = pinsker, pinsker.model, pinsker.radius
        self.prior_note = ON_SPHERES if isinstance(game, RadialGame) else _ON_GROUPS

    def baselines(self, context: Context) -> dict[str, Bound]:
        farthest = self._radius * np.eye(1, len(self._model.deviations))
        pinsker = self._pinsker.worst_case(self._radius, context).value
        return {
            name: Bound(np.max(risk), Method.CLOSED_FORM, maximum=Maximum.BOUNDED)
            for name, risk in self._linear_risks(farthest, pinsker).items()
        } | {"empirical-bayes": EmpiricalBayes(self._model).worst_case(self._radius, context)}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        assert isinstance(rule, AxisRule)
        model, rank = self._model, len(self._model.deviations)
        half, twice = (rule.worst_case(self._radius * each, context).value for each in (0.5, 2))
        count = rank + isinstance(model, AboutMean)
        found = error_findings(upper.value, count, self._radius, half, twice)
        if isinstance(model, GivenDesign):
            text = (
                "The bound is for this X and the slopes. The intercept is free, and is not scored."
            )
            if rank < (dim := model.directions.shape[1]):
                text += (
                    f" X has rank {rank} of {dim} once centred, so the data say nothing about the "
                    "rest of the slopes. That part is estimated as zero and is not scored: with "
                    f"it, every estimator's worst case is at least {self._radius**2:.5g}."
                )
            found.append(Finding("design", {"kind": "given", "rank": rank}, text))
        if isinstance(rule, RelaxedRule):
            rise, moved = rule.cost / (upper.value - rule.cost), int((rule.shares > 0).sum())
            kind = "directions" if isinstance(model, GivenDesign) else "estimates"
            text = (
                f"Precise {kind} ({moved:,} of {count:,}) are shrunk less than in the strictly "
                f"minimax rule, which adds {rise:.2%} to the bound. --slack 0 gives that rule."
            )
            found.append(Finding("shrunk_less", {"count": moved, "rise": rise}, text))
        return found

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        assert isinstance(rule, AxisRule)
        distances = np.linspace(0, self._radius, 201)
        direction, risks, note = rule.along_ray(distances)
        thetas = distances[:, None] * direction
        empirical = EmpiricalBayes(self._model).rough_risks(thetas, context.rng)
        return Listing.of(
            {"distance of θ from the centre": distances},
            {RISK: risks},
            self._linear_risks(thetas, self._pinsker.risks(thetas))
            | {"empirical-bayes": empirical},
            note=f"{note} The risk of empirical Bayes is simulated on few draws.",
            is_path=len(direction) > 1,
        )

    def rule_table(self, rule: Rule) -> Listing:
        assert isinstance(rule, AxisRule)
        deviations = self._model.deviations
        farthest = 2 * np.sqrt(1 + self._radius**2 / self._model.variances.sum())
        scores = np.linspace(0, farthest + 3 / np.sqrt(len(deviations)), 201)[1:]
        rows = scores[:, None] * deviations
        kept = rule.shrink(np.random.default_rng(0))(rows)[0] / rows
        # Axes that are shrunk alike share a column.
        changes = np.flatnonzero(abs(np.diff(kept)).max(axis=0, initial=0) > 1e-9) + 1
        runs, columns = np.split(np.arange(len(deviations)), changes), {}
        for at in np.linspace(0, len(runs) - 1, _MOST_AXES_LISTED).round().astype(int):
            ends = dict.fromkeys(f"{each:.3g}" for each in deviations[runs[at][[-1, 0]]])
            columns[f"standard error {' to '.join(ends)}"] = kept[:, runs[at][0]]
        return Listing.of(
            {"standard errors from the centre, on every axis": scores},
            columns,
            quantity="share of the data's distance that the estimate keeps",
            note="The axes are the directions in which the errors are independent. The data are "
            "equally many standard errors out on all of them.",
        )

    def _linear_risks(self, thetas: Floats, pinsker: Floats | float) -> dict[str, Floats | float]:
        """Return the linear baselines' risks under the names that this problem's users know."""
        if not isinstance(self._model, GivenDesign):
            return {"standard": self._model.unbiased_risk, "best-linear": pinsker}
        ridge = ridge_risks(self._model, self._radius, thetas)
        return {"ols": self._model.unbiased_risk, "ridge": ridge, "pinsker": pinsker}
