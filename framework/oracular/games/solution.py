"""A solved game, as `oracular.solve` returns it. `oracular.saved_solutions` opens a saved one."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import attrs
import numpy as np

from oracular import records, registry
from oracular.deadlines import within
from oracular.errors import InputError
from oracular.games.bounds import Bound, relative_gap
from oracular.games.game import Context, Game
from oracular.games.listings import Finding, Listing, MeanRisks, Presentation
from oracular.games.migration import migrated
from oracular.games.problem import GameProblem, Names
from oracular.games.restriction import RiskLimit
from oracular.games.strategies import Estimator, Prior, Rule, StandaloneRule
from oracular.problems import one_of
from oracular.results import Result
from oracular.running import Status


@attrs.frozen(eq=False)
class Certified:
    """A rule with a bound on its worst case."""

    rule: Rule
    bound: Bound


@attrs.frozen(eq=False)
class Outcome:
    """What a run found, and how.

    Attributes:
        driver: The driver's name.
        tolerance: The relative gap that it aimed at.
        seed: The seed of all its random numbers.
        status: Why it stopped.
        seconds: The time that it took, with its certificate.
        prior: The least favourable prior found.
        lower: That prior's certified Bayes risk, or None if the game has no lower bound.
        best: The rule that is the answer.
        alternatives: Other rules that the driver found, by name.
        trace: The driver's uncertified figures by name, each with one entry for each round.
        slack: The share by which the worst case was allowed to rise, for a lower mean risk.
        restriction: The class of rules that both bounds are for, if it is not all of them.
    """

    driver: str
    tolerance: float
    seed: int
    status: Status
    seconds: float
    prior: Prior
    lower: Bound | None
    best: Certified
    alternatives: dict[str, Certified]
    trace: dict[str, np.ndarray]
    slack: float = 0.0
    restriction: RiskLimit | None = None

    def with_rules(self, change: Callable[[Rule], Rule]) -> Self:
        """Return the same outcome with `change` applied to each of its rules."""

        def changed(each: Certified) -> Certified:
            return Certified(change(each.rule), each.bound)

        others = {name: changed(each) for name, each in self.alternatives.items()}
        return attrs.evolve(self, best=changed(self.best), alternatives=others)


@attrs.frozen
class Comparison:
    """What is reported beside the bounds. It is computed when first asked for, and then saved.

    Attributes:
        risk_name: What the risk is, in words.
        parameter_names: A name for each coordinate of the prior's atoms, or one for them all.
        baselines: The worst cases of the usual estimators, by name.
        findings: What else a user should know about the rule.
        curve: The risk curve. It is stored only if the problem cannot be rebuilt from its name.
        mean_risks: The risks at typical values, if the game has a weight for those.
    """

    risk_name: str
    parameter_names: tuple[str, ...]
    baselines: dict[str, Bound]
    findings: list[Finding]
    curve: Listing | None = None
    mean_risks: MeanRisks | None = None


class Solution(Result):
    """A prior and an estimator: `lower` ≤ minimax risk ≤ the estimator's worst case ≤ `upper`.

    Risks are in the units of the problem's loss.

    Attributes:
        problem: The problem that was solved.
        outcome: The strategies, their bounds and the record of the run.
        names: The headings of the table that the problem was read from, if there was one.
        wishes: The arguments `typical` and `never_worse_than` of `solve`. They are not saved.
    """

    kind = "game"
    names = Names()
    wishes: Mapping[str, Any] = {}

    def __init__(self, problem: GameProblem, outcome: Outcome, game: Game | None = None) -> None:
        self.problem, self.outcome = problem, outcome
        if game is not None:
            self.game = game

    @functools.cached_property
    def game(self) -> Game:
        """The problem's game. For a loaded result, it is built when first needed."""
        return self.problem.game()

    @functools.cached_property
    def presentation(self) -> Presentation:
        """What computes the baselines, findings and curves."""
        return self.problem.presentation(self.game)

    @property
    def lower(self) -> float | None:
        """A value that no estimator's worst-case risk is below, or None if none is known."""
        return self.outcome.lower.value if self.outcome.lower else None

    @property
    def upper(self) -> float:
        """A value that the risk of `estimator` never exceeds, as far as `evidence` says."""
        return self.outcome.best.bound.value

    @property
    def gap(self) -> float | None:
        """The relative gap, upper / lower − 1, or None without a positive lower bound."""
        return None if self.lower is None else relative_gap(self.lower, self.upper)

    @property
    def converged(self) -> bool:
        """Whether upper ≤ (1 + slack)(1 + tolerance) · lower, or with no `lower`, play settled."""
        return self.outcome.status is Status.CONVERGED

    @property
    def seconds(self) -> float:
        """The time that solving and certifying took."""
        return self.outcome.seconds

    @property
    def prior(self) -> Prior:
        """The least favourable prior found, whose Bayes risk is `lower`."""
        return self.outcome.prior

    @property
    def evidence(self) -> dict[str, Any]:
        """How the "lower" and the "upper" bound were computed, and the error allowed for."""
        lower = self.outcome.lower
        return {"lower": lower and lower.evidence(), "upper": self.outcome.best.bound.evidence()}

    @functools.cached_property
    def estimator(self) -> Estimator:
        """A function from one observation, or many along the first axis, to their estimates."""
        return self._applied(self.outcome.best.rule, self.context().rng)

    def alternative(self, name: str, rng: np.random.Generator | None = None) -> Estimator:
        """Return one of `outcome.alternatives` as an estimator. A randomised one uses `rng`."""
        return self._applied(self.outcome.alternatives[name].rule, rng or self.context().rng)

    def _applied(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        if isinstance(rule, StandaloneRule):
            return rule.estimator(rng)
        return self.game.estimator(rule, rng)

    @functools.cached_property
    def comparison(self) -> Comparison:
        """The baselines and findings. Under a time limit, those that take too long are left out."""
        game, best = self.game, self.outcome.best
        findings = within(
            0.5, lambda: self.presentation.findings(best.rule, best.bound, self.context())
        )
        baselines = within(0.8, lambda: self.presentation.baselines(self.context()))
        means = within(
            0.8, lambda: [self.presentation.mean_risks(best.rule, best.bound, self.context())]
        )
        parts = {"findings": findings, "baselines": baselines, "mean risks": means}
        findings, baselines = findings or [], baselines or {}
        if restriction := self.outcome.restriction:
            text = f"Both bounds are only for estimators {restriction.describe()}."
            stated = {"estimator": restriction.reference, "by": restriction.by}
            findings = [Finding("never_worse_than", stated, text), *findings]
        if missing := [name for name, part in parts.items() if part is None]:
            text = f"The {' and '.join(missing)} are left out, because time ran out."
            findings = [*findings, Finding("left_out", missing, text)]
        names, mean_risks = game.parameter_names, means[0] if means else None
        return Comparison(game.risk_name, names, baselines, findings, mean_risks=mean_risks)

    @functools.cached_property
    def curve(self) -> Listing | None:
        """The risk of the estimator and of the baselines, if the game can list them."""
        if self.comparison.curve is not None:
            return self.comparison.curve
        return within(
            1, lambda: self.presentation.risk_curve(self.outcome.best.rule, self.context())
        )

    def stored_comparison(self) -> Comparison:
        """Return the comparison to save: with the curve, if no plugin could compute that later."""
        if self.problem.name in registry.installed().names(registry.PROBLEM):
            return self.comparison
        return attrs.evolve(self.comparison, curve=self.curve)

    def rule_table(self) -> Listing | None:
        """Return data beside their estimates, if the game can list them."""
        return self.presentation.rule_table(self.outcome.best.rule)

    def prior_view(self) -> Listing:
        """Return the prior in the form that is best to draw, with any note on it."""
        view = self.presentation.prior_view(self.prior) or self.listing("prior")
        return attrs.evolve(view, note=self.presentation.note_on(self.prior))

    def listing(self, name: str) -> Listing:
        """Return the "prior", the "rule" or the "risk" curve, as numbers under a header."""
        if one_of("prior", "rule", "risk")("listing", name) == "prior":
            names, atoms = self.comparison.parameter_names, self.prior.atoms
            if len(names) != atoms.shape[1]:
                names = tuple(f"{names[0]} {index + 1}" for index in range(atoms.shape[1]))
            rows = np.column_stack([atoms, self.prior.weights])
            return Listing((*names, "weight"), rows, len(names))
        found = self.rule_table() if name == "rule" else self.curve
        if found is None:
            raise InputError(f"the {name} of this result makes no finite table")
        return found

    def with_model(self, model: GameProblem) -> "Solution":
        """Return a loaded result joined to the model that it was solved for, as `verify` needs."""
        joined = Solution(model, self.outcome.with_rules(lambda rule: migrated(rule, model)))
        joined.comparison, joined.names = self.comparison, self.names
        if joined.game.domain.dim != self.prior.atoms.shape[1]:
            raise InputError("this result was not solved for that model: their parameters differ")
        return joined

    @property
    def baselines(self) -> dict[str, float]:
        """The worst cases of the usual estimators."""
        return {name: bound.value for name, bound in self.comparison.baselines.items()}

    @property
    def mean_risk(self) -> float | None:
        """The estimator's mean risk under the weight `typical`, if the problem has one."""
        return means.value if (means := self.comparison.mean_risks) else None

    def trade_off(self) -> Listing | None:
        """Return the least mean risk for each of some worst cases, if the problem can find it."""
        means = self.comparison.mean_risks
        if means is None or not (means.is_uniform or self.wishes):
            return None
        lower = self.upper if self.lower is None else self.lower
        return within(1, lambda: self.presentation.trade_off(self.prior, lower, self.context()))

    def context(self) -> Context:
        """Return the run's settings, with random numbers that the run did not use."""
        rng = np.random.default_rng([self.outcome.seed, 1])
        return Context(rng, self.outcome.tolerance, **self.wishes)

    def summary(self) -> dict[str, Any]:
        outcome, comparison = self.outcome, self.comparison
        baseline_evidence = {name: each.evidence() for name, each in comparison.baselines.items()}
        return {
            "problem": self.problem.name,
            "parameters": self.problem.parameters(),
            "driver": outcome.driver,
            "risk": comparison.risk_name,
            "lower": self.lower,
            "upper": self.upper,
            "gap": self.gap,
            "tolerance": outcome.tolerance,
            "slack": outcome.slack,
            "converged": self.converged,
            "status": str(outcome.status),
            "evidence": self.evidence,
            "seconds": self.seconds,
            "prior": {
                "parameters": list(comparison.parameter_names),
                "atoms": self.prior.atoms.tolist(),
                "weights": self.prior.weights.tolist(),
            },
            "baselines": self.baselines,
            "baseline_evidence": baseline_evidence,
            "alternatives": {name: each.bound.value for name, each in outcome.alternatives.items()},
            **(comparison.mean_risks.summary() if comparison.mean_risks else {}),
        } | {finding.key: finding.value for finding in comparison.findings}

    def to_record(self) -> dict[str, Any]:
        return {
            "problem": self.problem.name,
            "parameters": self.problem.to_record(),
            "outcome": records.unstructure(self.outcome),
            "comparison": records.unstructure(self.stored_comparison()),
            "names": records.unstructure(self.names),
        }

    def __repr__(self) -> str:
        return f"<Solution of {self.problem.name}: minimax risk in [{self.lower}, {self.upper}]>"
