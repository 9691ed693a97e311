"""The baselines, findings and curves of `gaussian-sequence` with equal noise."""

import attrs
import numpy as np

from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.context import Context
from oracular.games.listings import ESTIMATE, RISK, Finding, Listing, Presentation
from oracular.games.strategies import Rule
from oracular_plugins.gaussian.findings import ON_SPHERES, error_findings
from oracular_plugins.gaussian.radial.certificate import RadialProfile
from oracular_plugins.gaussian.radial.shrinkage import RadialShrinkage
from oracular_plugins.gaussian.sequence.rule import EqualNoise, RadialRule


class SequencePresentation(Presentation):
    """Compares the rule with the data themselves, James–Stein, and three rules that use the radius.

    Args:
        model: The law of the data.
        radius: The radius of the ball, in the user's units.
        level: The coverage of the confidence ball to report, or None for no ball.
    """

    prior_note = ON_SPHERES

    def __init__(self, model: EqualNoise, radius: float, level: float | None) -> None:
        self._model, self._units, self._radius, self._level = model, model.units, radius, level
        self._ratio, self._is_free = radius / model.noise, model.center is None
        self._linear_factor = self._ratio**2 / (self._ratio**2 + self._units.dim)
        self._origin = "the common level" if self._is_free else "the centre"

    def baselines(self, context: Context) -> dict[str, Bound]:
        exact = {"standard": self._units.dim, "best-linear": self._units.dim * self._linear_factor}
        return {
            name: Bound(self._units.risk(risk), Method.CLOSED_FORM, maximum=Maximum.BOUNDED)
            for name, risk in exact.items()
        } | {name: self._on_scored(each, context) for name, each in self._nonlinear().items()}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        assert isinstance(rule, RadialRule)
        model, level = self._model, self._level
        half, twice = (rule.worst_case(self._radius * each, context).value for each in (0.5, 2))
        found = error_findings(upper.value, model.scored, self._radius, half, twice)
        if level is None:
            return found
        from oracular_plugins.gaussian.radial.coverage import ball_radius, usual_radius

        ours = ball_radius(self._units.dim, self._ratio, rule.shrinkage, level, self._is_free)
        ours, usual = model.noise * ours, model.noise * usual_radius(model.scored, level)
        text = (
            f"{100 * level:.10g}% confidence ball: θ lies within {ours:.4g} of the estimate "
            "with at least that probability, wherever it is in the parameter set. The usual ball, "
            f"about the data, has radius {usual:.4g}."
        )
        ball = {"level": level, "radius": ours, "usual_radius": usual}
        return [*found, Finding("confidence_ball", ball, text)]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        assert isinstance(rule, RadialRule)
        units, distances = self._units, np.linspace(0, self._radius, 401)
        kept, b = self._linear_factor, distances / units.noise
        linear = kept**2 * units.dim + ((1 - kept) * b) ** 2
        usual = {"standard": np.full_like(b, units.dim), "best-linear": linear}
        for name, each in self._nonlinear().items():
            usual[name] = attrs.evolve(each, loss_weights=(1.0, units.dim - each.dim)).risks(b)
        note = "Each of these risks depends on θ only through that distance."
        if is_path := self._model.scored < self._model.dim:
            note = "θ moves out along a scored coordinate, and the others stay at the centre."
        return Listing.of(
            {f"distance of θ from {self._origin}": distances},
            {RISK: units.risk(rule.shrinkage.profile.risks(b))},
            {name: units.risk(risks) for name, risks in usual.items()},
            note=note,
            is_path=is_path,
        )

    def rule_table(self, rule: Rule) -> Listing:
        assert isinstance(rule, RadialRule)
        dim, noise = self._units.dim, self._units.noise
        least, most = np.sqrt([dim, dim + self._ratio**2])
        r = np.linspace(max(least - 4, 0), most + 4, 401)
        r = r[r > 0]
        usual = {"standard": r, "best-linear": self._linear_factor * r} | {
            name: each.length(r) for name, each in self._nonlinear().items() if each.dim == dim
        }
        note = f"The estimate lies in the direction of the data from {self._origin}."
        if self._model.scored < self._model.dim:
            note += " Only the scored coordinates count."
        return Listing.of(
            {f"distance of the data from {self._origin}": noise * r},
            {ESTIMATE: noise * rule.shrinkage(r)},
            {name: noise * lengths for name, lengths in usual.items()},
            quantity=f"distance of the estimate from {self._origin}",
            note=note,
        )

    def _nonlinear(self) -> dict[str, RadialProfile]:
        """These baselines use the whole vector, whichever part of it is scored."""
        dim, radii = self._model.dim - self._is_free, np.array([self._ratio])
        rules = {
            "projection": RadialProfile(dim, lambda r: np.minimum(r, radii), 0, radii),
            "boundary-bayes": RadialShrinkage(dim, radii, np.ones((1, 1)), False).profile,
        }
        if dim >= 3:
            rules["james-stein"] = RadialProfile(
                dim, lambda r: np.maximum(r - (dim - 2) / r, 0), 0, np.sqrt([dim - 2])
            )
        return rules

    def _on_scored(self, rule: RadialProfile, context: Context) -> Bound:
        """At a given ‖θ‖ the risk is linear in the scored share of ‖θ‖², so 1 or 0 is worst."""
        dim = self._units.dim
        ends = [(1.0, dim - rule.dim), (0.0, dim)][: 1 if rule.dim == dim else 2]
        profiles = [attrs.evolve(rule, loss_weights=each) for each in ends]
        bounds = [self._units.worst_case(each, self._radius, context.effort) for each in profiles]
        return max(bounds, key=lambda bound: bound.value)
