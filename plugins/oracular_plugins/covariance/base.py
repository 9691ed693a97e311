"""What the covariance game is however it is solved: its rivals, and how a rule meets data."""

import math
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context, Game
from oracular.games.listings import RISK, SIMULATED, Finding, Listable, Listing
from oracular.games.neural.ascent import GradientAscent
from oracular.games.oracles import Objective
from oracular.games.simulation import SimulatedRisk, simulated_maximum
from oracular.games.strategies import ArrayRule, Estimator, Prior, Rule
from oracular_plugins.covariance import usual
from oracular_plugins.covariance.data import centred
from oracular_plugins.covariance.problem import Covariance
from oracular_plugins.covariance.spectra import Spectra

JAMES_STEIN = ArrayRule("james-stein")
_SIMULATED_NUMBERS = 10**8
_LARGEST_SIMULATED = 10**5  # numbers in a data set
_PATH_POINTS = 40


def constant(risk: float) -> Objective:
    """The risk function of a rule that does alike at every matrix."""
    return lambda atoms: np.full(len(atoms), risk)


class CovarianceGame(Game, Listable):
    """An atom is a spectrum, and stands for the matrices that have it, with axes at random."""

    domain: Spectra
    risk_name = "expected Stein's loss"
    perturbs_linearly = False
    prior_note = "An atom stands for the matrices that have its eigenvalues, with axes at random."

    def __init__(self, problem: Covariance) -> None:
        self.problem, self.dim, self.freedom = problem, problem.dim, problem.freedom
        self.domain = Spectra(problem.dim, math.log(problem.top), problem.span)
        self.parameter_names = tuple(f"log eigenvalue {i + 1}" for i in range(problem.dim))

    @abstractmethod
    def eigenvalues(self, rule: Rule, scatter: Floats, rng: np.random.Generator) -> Floats:
        """A rule's eigenvalues, from the scatter matrix's: the largest first, and zeros kept."""

    @abstractmethod
    def worst_case(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        """Of a rule that keeps the scatter matrix's eigenvectors."""

    @abstractmethod
    def rule_risk(self, rule: Rule, context: Context) -> Objective:
        """The risk function of such a rule, for a picture."""

    def known_rules(self) -> list[Rule]:
        return [JAMES_STEIN] if self.problem.has_james_stein else []

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        if rule.family == JAMES_STEIN.family:
            return self.constant_risks()["james-stein"]
        return self.worst_case(rule, prior, context)

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        def estimate(data: ArrayLike) -> Floats:
            rows = centred(self.problem, data)
            if rule.family == JAMES_STEIN.family:
                matrices = usual.james_stein(rows, self.freedom)
            else:
                scatter, axes = np.linalg.eigh(rows.swapaxes(1, 2) @ rows)
                scatter, axes = np.maximum(scatter[:, ::-1], 0), axes[:, :, ::-1]
                scatter[:, self.freedom :] = 0
                values = self.eigenvalues(rule, scatter, rng)
                matrices = axes * values[:, None] @ axes.swapaxes(1, 2)
            symmetric = (matrices + matrices.swapaxes(1, 2)) / 2
            return symmetric.reshape(*np.shape(data)[:-2], self.dim, self.dim)

        return estimate

    def constant_risks(self) -> dict[str, Bound]:
        risks = usual.constant_risks(self.dim, self.freedom) if self.problem.has_james_stein else {}
        return {
            name: Bound(risk, Method.CLOSED_FORM, maximum=Maximum.BOUNDED)
            for name, risk in risks.items()
        }

    def baselines(self, context: Context) -> dict[str, Bound]:
        """Those whose worst case is infinite are left out."""
        found = self.constant_risks()
        if budget := self._ledoit_wolf_budget():
            found["ledoit-wolf"] = self._ledoit_wolf(budget, context)
        return found

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        # Every corner is met, or for many variables, evenly spaced ones.
        parts = max(_PATH_POINTS // self.dim, 1)
        raised = np.unique(np.linspace(0, self.dim * parts, _PATH_POINTS + 1).round()) / parts
        atoms = self.domain.from_unit(np.clip(raised[:, None] - np.arange(self.dim), 0, 1))
        risks: dict[str, Objective] = {
            name: constant(bound.value) for name, bound in self.constant_risks().items()
        }
        if budget := self._ledoit_wolf_budget():
            risks["ledoit-wolf"] = self._ledoit_wolf_risk(min(budget, 10**5), context)
        is_stein = rule.family == JAMES_STEIN.family
        ours = risks["james-stein"] if is_stein else self.rule_risk(rule, context)
        low, high = np.exp([self.domain.low[0], self.domain.high[0]])
        note = (
            f"The eigenvalues start at {low:.4g}, and one after another they rise to {high:.4g}, "
            "evenly in their logarithm."
        )
        simulated = budget or isinstance(ours, SimulatedRisk)
        return Listing.of(
            {"eigenvalues raised from the floor to the ceiling": raised},
            {RISK: ours(atoms)},
            {name: each(atoms) for name, each in risks.items()},
            note=f"{note} {SIMULATED}" if simulated else note,
            is_path=self.dim > 1,
        )

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        problem = self.problem
        if problem.condition is None or rule.family == JAMES_STEIN.family:
            return [
                Finding("estimator", JAMES_STEIN.family, self.why_james_stein()),
                Finding("eigenvalues", None, "Its risk is the same at every covariance matrix."),
            ]
        floor = problem.top / problem.condition
        limits = (
            f"within a factor {problem.condition:g} of each other"
            if problem.scale_free
            else f"from {floor:g} to {problem.top:g}"
        )
        method = "The estimator keeps the sample's eigenvectors and changes its eigenvalues."
        if not problem.has_james_stein:
            method += " The empirical matrix is singular here, and James–Stein does not exist."
        return [
            Finding("estimator", str(getattr(rule, "kind", rule.family)), method),
            Finding(
                "eigenvalues",
                None if problem.scale_free else [floor, problem.top],
                f"The guarantee is for normal data whose covariance has eigenvalues {limits}. "
                "Limits chosen from the same data void it.",
            ),
        ]

    def why_james_stein(self) -> str:
        return "The estimator is James–Stein: no rule that was found has a lower worst case."

    def _ledoit_wolf_budget(self) -> int:
        """How many data sets may be drawn for it. Zero where it is no baseline."""
        problem = self.problem
        size = max(problem.samples, self.dim) * self.dim
        covered = problem.condition is not None and math.log(problem.condition) <= problem.span
        if covered and self.dim > 1 and self.freedom > 2 and size <= _LARGEST_SIMULATED:
            return _SIMULATED_NUMBERS // (size + 200)
        return 0

    def _ledoit_wolf_risk(self, budget: int, context: Context) -> SimulatedRisk:
        def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            return usual.ledoit_wolf_losses(self.problem, atom, count, rng)

        return SimulatedRisk(sample, self.domain, context, draws=max(budget // 100, 16))

    def _ledoit_wolf(self, budget: int, context: Context) -> Bound:
        risk = self._ledoit_wolf_risk(budget, context)
        search = GradientAscent(climbers=4, steps=4 if budget > 10**4 else 0)
        peaks = search.maximise(risk, self.domain, context.rng, self.domain.corners())
        return simulated_maximum(
            risk.sample,
            peaks.points,
            context,
            precision=0.01,
            most_draws=budget // 2,
            first_draws=int(np.clip(budget // 16, 64, 2048)),
        )
