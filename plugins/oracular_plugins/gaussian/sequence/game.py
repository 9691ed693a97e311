"""The Gaussian sequence game with equal noise."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context
from oracular.games.listings import ESTIMATE, RISK, Finding, Listable, Listing
from oracular.games.strategies import Estimator, Rule
from oracular_plugins.gaussian import findings
from oracular_plugins.gaussian.radial.certificate import RadialRule
from oracular_plugins.gaussian.radial.game import ON_SPHERES, BallGame
from oracular_plugins.gaussian.radial.shrinkage import Shrinkage
from oracular_plugins.gaussian.sequence.frame import Frame
from oracular_plugins.gaussian.sequence.problem import GaussianSequence

_NUMBERS_AT_ONCE = 2**17


class SequenceGame(BallGame, Listable):
    """Two variants reduce exactly to the plain game.

    With a free level, the data's mean is minimax for the level, at a constant risk of noise², and
    the spread about it is the same game in one dimension fewer.

    With the loss on the first k coordinates, nature can put θ at the centre on the others, and the
    statistician can ignore them. So both players' optima are those of the game in k dimensions.
    """

    prior_note = ON_SPHERES

    def __init__(self, problem: GaussianSequence) -> None:
        constant = problem.noise**2 * problem.free_level
        super().__init__(problem.bounded_dim, problem.radius, problem.noise, constant)
        self._problem, self.risk_name = problem, problem.risk_name

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        problem, lengths = self._problem, self.lengths(rule, rng)
        frame = Frame(problem, problem.scored)

        def estimate(data: ArrayLike) -> Floats:
            rows = frame.vectors(data)
            estimates = np.empty(rows.shape)
            step = max(_NUMBERS_AT_ONCE // rows.shape[1], 1)
            for start in range(0, len(rows), step):
                polar = frame.split(rows[start : start + step])
                estimates[start : start + step] = frame.join(polar, lengths(polar.distances))
            return frame.shaped_like(data, estimates)

        return estimate

    def baselines(self, context: Context) -> dict[str, Bound]:
        exact = {"standard": self.dim, "best-linear": self.dim * self._kept}
        return {
            name: Bound(self.in_units(risk), Method.CLOSED_FORM, maximum=Maximum.BOUNDED)
            for name, risk in exact.items()
        } | {name: self._on_scored(rule, context) for name, rule in self._curved().items()}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        problem, radial_rule = self._problem, self.radial_rule(rule)
        half, twice = (
            self.worst_case(radial_rule, self.ratio * factor, context).value for factor in (0.5, 2)
        )
        found = [
            findings.root_mean_square(upper.value, problem.scored),
            findings.other_radii(problem.radius, min(half, upper.value), twice),
        ]
        if problem.level is not None:
            from oracular_plugins.gaussian.sequence import coverage

            ours = coverage.ball_radius(
                self.dim, self.ratio, radial_rule.length, problem.level, problem.free_level
            )
            usual = coverage.usual_radius(problem.scored, problem.level)
            found.append(
                findings.confidence_ball(problem.level, ours * self.noise, usual * self.noise)
            )
        return found

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        problem, distances = self._problem, np.linspace(0, self._problem.radius, 401)
        kept, b = self._kept, distances / self.noise
        usual = {
            "standard": self.in_units(self.dim),
            "best-linear": self.in_units(kept**2 * self.dim + ((1 - kept) * b) ** 2),
        }
        for name, each in self._curved().items():
            usual[name] = self.risks(attrs.evolve(each, mix=(1.0, self.dim - each.dim)), distances)
        is_path = problem.scored < problem.dim
        note = "Each of these risks depends on θ only through that distance."
        if is_path:
            note = "θ moves out along a scored coordinate, and the others stay at the centre."
        ours = {RISK: self.risks(self.radial_rule(rule), distances)}
        place = {f"distance of θ from {self._origin}": distances}
        return Listing.of(place, ours, usual, note=note, is_path=is_path)

    def rule_table(self, rule: Rule) -> Listing:
        least, most = np.sqrt([self.dim, self.dim + self.ratio**2])
        r = np.linspace(max(least - 4, 0), most + 4, 401)
        r = r[r > 0]
        usual = {"standard": r, "best-linear": self._kept * r} | {
            name: each.length(r) for name, each in self._curved().items() if each.dim == self.dim
        }
        note = f"The estimate lies in the direction of the data from {self._origin}."
        if self._problem.scored < self._problem.dim:
            note += " Only the scored coordinates count."
        return Listing.of(
            {f"distance of the data from {self._origin}": self.noise * r},
            {ESTIMATE: self.noise * self.radial_rule(rule).length(r)},
            {name: self.noise * lengths for name, lengths in usual.items()},
            quantity=f"distance of the estimate from {self._origin}",
            note=note,
        )

    @property
    def _origin(self) -> str:
        return "the common level" if self._problem.free_level else "the centre"

    @property
    def _kept(self) -> float:
        """The best linear rule's factor."""
        return self.ratio**2 / (self.ratio**2 + self.dim)

    def _curved(self) -> dict[str, RadialRule]:
        """The rules that are not linear see the whole vector, whichever part is scored."""
        dim, radius = self._problem.dim - self._problem.free_level, self.ratio
        boundary = Shrinkage(dim, np.array([radius]), np.ones((1, 1)))
        rules = {
            "projection": RadialRule(dim, lambda r: np.minimum(r, radius), 0, np.array([radius])),
            "boundary-bayes": RadialRule(dim, boundary, radius, boundary.breaks),
        }
        if dim >= 3:
            kink = np.sqrt([dim - 2])
            rules["james-stein"] = RadialRule(
                dim, lambda r: np.maximum(r - (dim - 2) / r, 0), 0, kink
            )
        return rules

    def _on_scored(self, rule: RadialRule, context: Context) -> Bound:
        """At a given ‖θ‖ the risk is straight in the scored share of ‖θ‖²: all or none is worst."""
        if rule.dim == self.dim:
            return self.worst_case(rule, self.ratio, context)
        mixes = [(1.0, self.dim - rule.dim), (0.0, self.dim)]
        ends = [self.worst_case(attrs.evolve(rule, mix=mix), self.ratio, context) for mix in mixes]
        return max(ends, key=lambda bound: bound.value)
