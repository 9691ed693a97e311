"""What the games of a `Model` share, and the one for noise that is equal or nearly so."""

import functools
from abc import abstractmethod

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context
from oracular.games.listings import RISK, Finding, Listable, Listing
from oracular.games.strategies import ArrayRule, Estimator, Prior, Rule
from oracular.games.tabulated import TabulatedGame
from oracular_plugins.gaussian import findings
from oracular_plugins.gaussian.ellipsoid.linear import Pinsker
from oracular_plugins.gaussian.ellipsoid.model import Model, Shrink
from oracular_plugins.gaussian.radial.game import ON_SPHERES, BallGame

PINSKER = "pinsker"
_FARTHEST = 1e100  # standard deviations: every rule has long reached its limit there
_MOST_AXES_LISTED = 5
_PRECISE, _OVERSHRUNK = 0.1, 0.7  # of the radius, and of the data


def whitened_lengths(rows: Floats, deviations: Floats) -> Floats:
    """The length of each row, in standard deviations."""
    return np.asarray(np.linalg.norm((rows / deviations).clip(-_FARTHEST, _FARTHEST), axis=1))


class ReducedGame(TabulatedGame, Listable):
    """Returns Pinsker's rule wherever the driver's is no better."""

    def __init__(self, model: Model) -> None:
        self.model, self.risk_name = model, model.risk_name

    @abstractmethod
    def ceiling(self, rule: Rule, radius: float, context: Context) -> Bound:
        """The worst case of a driver's rule over a ball of any radius."""

    @abstractmethod
    def shrink(self, rule: Rule, rng: np.random.Generator) -> Shrink:
        """A driver's rule on the model's axes."""

    @abstractmethod
    def along_ray(self, rule: Rule, distances: Floats) -> tuple[Floats, Floats, str]:
        """A telling direction, a driver's rule's risks along it, and what it is in words."""

    @functools.cached_property
    def pinsker(self) -> Pinsker:
        return Pinsker(self.model)

    def known_rules(self) -> list[Rule]:
        return [ArrayRule(PINSKER)]

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return self._worst_case(rule, self.model.radius, context)

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        return self.model.estimator(
            self.pinsker if rule.family == PINSKER else self.shrink(rule, rng)
        )

    def baselines(self, context: Context) -> dict[str, Bound]:
        exact = self.model.baselines(self.pinsker.worst_case(self.model.radius))
        return {
            name: Bound(risk, Method.CLOSED_FORM, maximum=Maximum.BOUNDED)
            for name, risk in exact.items()
        }

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        radius = self.model.radius
        half, twice = (self._worst_case(rule, radius * each, context).value for each in (0.5, 2))
        return [
            findings.root_mean_square(upper.value, self.model.coordinates),
            findings.other_radii(radius, min(half, upper.value), twice),
            *self.model.findings(upper.value),
            *self._overshrinking(rule, context),
        ]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        distances = np.linspace(0, self.model.radius, 201)
        direction, risks = np.eye(1, len(self.model.deviations))[0], None
        note = "θ moves out from the centre along the axis with the largest standard error."
        if rule.family != PINSKER:
            direction, risks, note = self.along_ray(rule, distances)
        thetas = distances[:, None] * direction
        pinsker = self.pinsker.risks(thetas)
        return Listing.of(
            {"distance of θ from the centre": distances},
            {RISK: pinsker if risks is None else risks},
            self.model.baseline_risks(thetas, pinsker),
            note=note,
            is_path=len(direction) > 1,
        )

    def rule_table(self, rule: Rule) -> Listing:
        deviations, rng = self.model.deviations, np.random.default_rng(0)
        farthest = 2 * np.sqrt(1 + self.model.radius**2 / self.model.variances.sum())
        scores = np.linspace(0, farthest + 3 / np.sqrt(len(deviations)), 201)[1:]
        rows = scores[:, None] * deviations
        kept = (self.pinsker if rule.family == PINSKER else self.shrink(rule, rng))(rows)[0] / rows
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

    def _overshrinking(self, rule: Rule, context: Context) -> list[Finding]:
        """Where one noisy axis sets the worst case, shrinking the precise ones costs it nothing."""
        radius, deviations = self.model.radius, self.model.deviations
        if deviations[-1] > _PRECISE * radius:
            return []
        row = radius / 2 * np.eye(1, len(deviations), len(deviations) - 1)
        shrink = self.pinsker if rule.family == PINSKER else self.shrink(rule, context.rng)
        kept = float(shrink(row)[0][0, -1] / row[0, -1])
        if kept > _OVERSHRUNK or deviations[0] < 4 * deviations[-1]:
            return []
        return [findings.overshrinking(max(kept, 0), deviations[-1], deviations[0])]

    def _worst_case(self, rule: Rule, radius: float, context: Context) -> Bound:
        if rule.family != PINSKER:
            return self.ceiling(rule, radius, context)
        risk = self.pinsker.worst_case(radius)
        error = self.pinsker.rounding * risk
        return Bound(risk, Method.CLOSED_FORM, error, Maximum.BOUNDED, note="Pinsker's rule")


class RoundGame(ReducedGame, BallGame):
    """Solved as if every axis had the least of the deviations, which can only be easier.

    That rule, applied to whitened data, loses at most the factor `stretch` more.
    """

    prior_note = ON_SPHERES

    def __init__(self, model: Model) -> None:
        ReducedGame.__init__(self, model)
        dim, least = len(model.deviations), float(model.deviations[-1])
        weight = 1 + float(model.tilt[0]) ** 2 if dim == 1 else 1.0
        BallGame.__init__(self, dim, model.radius, least, model.constant, weight)
        self._stretch = self.stretch(model)
        excess = self._stretch - 1
        self.tolerance = float(f"{BallGame.tolerance + 3 * excess:.2g}")
        self.certificate_share = 0.2 + excess / self.tolerance

    @staticmethod
    def stretch(model: Model) -> float:
        if len(model.deviations) == 1:
            return 1.0
        return float(model.variances[0] / model.variances[-1] * (1 + model.tilt @ model.tilt))

    def ceiling(self, rule: Rule, radius: float, context: Context) -> Bound:
        bound = self.worst_case(self.radial_rule(rule), radius / self.noise, context)
        return attrs.evolve(bound, value=bound.value * self._stretch)

    def along_ray(self, rule: Rule, distances: Floats) -> tuple[Floats, Floats, str]:
        note = "θ moves out from the centre along the axis with the least standard error."
        if self._stretch > 1 + 1e-4:
            note += " The errors are taken as equal, so this estimator's curve is up to 1% low."
        direction = np.eye(1, self.dim, self.dim - 1)[0]
        return direction, self.risks(self.radial_rule(rule), distances), note

    def shrink(self, rule: Rule, rng: np.random.Generator) -> Shrink:
        lengths = self.lengths(rule, rng)

        def shrunk(rows: Floats) -> tuple[Floats, Floats]:
            r = np.maximum(whitened_lengths(rows, self.model.deviations), 1e-30)
            estimates = rows * (lengths(r) / r)[:, None]
            return estimates, estimates @ self.model.tilt

        return shrunk
