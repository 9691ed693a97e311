"""A solved game."""

import functools
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from oracular import records, registry
from oracular.deadlines import within
from oracular.errors import InputError
from oracular.games.bounds import Bound, relative_gap
from oracular.games.game import Context, Game
from oracular.games.listings import Finding, Listing, Presentation, Standalone
from oracular.games.migration import migrated
from oracular.games.problem import GameProblem, Names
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
    """What a run found, and how."""

    driver: str
    tolerance: float
    seed: int
    status: Status
    seconds: float
    prior: Prior
    lower: Bound | None
    best: Certified
    alternatives: dict[str, Certified]
    trace: dict[str, np.ndarray]  # the driver's working figures, round by round
    slack: float = 0.0

    def with_rules(self, change: Callable[[Rule], Rule]) -> Self:
        """Return the same outcome with `change` applied to each of its rules."""

        def changed(each: Certified) -> Certified:
            return Certified(change(each.rule), each.bound)

        others = {name: changed(each) for name, each in self.alternatives.items()}
        return attrs.evolve(self, best=changed(self.best), alternatives=others)


@attrs.frozen
class Comparison:
    """What is reported beside the bounds. It is worked out when first asked for."""

    risk_name: str
    parameter_names: tuple[str, ...]
    baselines: dict[str, Bound]
    findings: list[Finding]
    headings: tuple[str, ...] = ()
    curve: Listing | None = None  # stored only where the problem cannot be rebuilt by its name


class Solution(Result):
    """A prior and an estimator: `lower` ≤ minimax risk ≤ the estimator's worst case ≤ `upper`."""

    kind = "game"
    names = Names()  # in the table that it was made from

    def __init__(self, problem: GameProblem, outcome: Outcome, game: Game | None = None) -> None:
        self.problem, self.outcome = problem, outcome
        if game is not None:
            self.game = game

    @functools.cached_property
    def game(self) -> Game:
        return self.problem.game()

    @functools.cached_property
    def presentation(self) -> Presentation:
        return self.problem.presentation(self.game)

    @property
    def lower(self) -> float | None:
        return self.outcome.lower.value if self.outcome.lower else None

    @property
    def upper(self) -> float:
        return self.outcome.best.bound.value

    @property
    def gap(self) -> float | None:
        """upper / lower − 1."""
        return None if self.lower is None else relative_gap(self.lower, self.upper)

    @property
    def converged(self) -> bool:
        return self.outcome.status is Status.CONVERGED

    @property
    def seconds(self) -> float:
        return self.outcome.seconds

    @property
    def prior(self) -> Prior:
        return self.outcome.prior

    @property
    def evidence(self) -> dict[str, Any]:
        lower = self.outcome.lower
        return {"lower": lower and lower.evidence(), "upper": self.outcome.best.bound.evidence()}

    @functools.cached_property
    def estimator(self) -> Estimator:
        """A function from data to estimates, whose risk is never above `upper`."""
        if isinstance(self.problem, Standalone):
            return self.problem.estimator(self.context().rng)
        return self._applied(self.outcome.best.rule, self.context().rng)

    def alternative(self, name: str, rng: np.random.Generator | None = None) -> Estimator:
        """Another estimator that the driver found, by its name in `outcome.alternatives`."""
        return self._applied(self.outcome.alternatives[name].rule, rng or self.context().rng)

    def _applied(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        if isinstance(rule, StandaloneRule):
            return rule.estimator(rng)
        return self.game.estimator(rule, rng)

    @functools.cached_property
    def comparison(self) -> Comparison:
        game, best = self.game, self.outcome.best
        findings = within(
            0.5, lambda: self.presentation.findings(best.rule, best.bound, self.context())
        )
        baselines = within(0.8, lambda: self.presentation.baselines(self.context()))
        parts = {"findings": findings, "baselines": baselines}
        findings, baselines = findings or [], baselines or {}
        if missing := [name for name, part in parts.items() if part is None]:
            text = f"The {' and '.join(missing)} are left out, because time ran out."
            findings = [*findings, Finding("left_out", missing, text)]
        headings = self.presentation.headings
        return Comparison(game.risk_name, game.parameter_names, baselines, findings, headings)

    @functools.cached_property
    def curve(self) -> Listing | None:
        """The risk of the estimator and of the baselines, if the game can list them."""
        if self.comparison.curve is not None or isinstance(self.problem, Standalone):
            return self.comparison.curve
        return within(
            1, lambda: self.presentation.risk_curve(self.outcome.best.rule, self.context())
        )

    def stored_comparison(self) -> Comparison:
        """The comparison as it is saved: with the curve, if no plugin could compute that later."""
        if self.problem.name in registry.installed().names(registry.PROBLEM):
            return self.comparison
        return attrs.evolve(self.comparison, curve=self.curve)

    def rule_table(self) -> Listing | None:
        """Data beside their estimates, if the game can list them."""
        if isinstance(self.problem, Standalone):
            return self.problem.rule_table()
        return self.presentation.rule_table(self.outcome.best.rule)

    def prior_view(self) -> Listing:
        """The prior as it is best drawn, with what the game says about it."""
        if isinstance(self.problem, Standalone):
            return self.listing("prior")
        view = self.presentation.prior_view(self.prior) or self.listing("prior")
        return attrs.evolve(view, note=self.presentation.note_on(self.prior))

    def listing(self, name: str) -> Listing:
        """The "prior", the "rule" or the "risk" curve, as numbers under a header."""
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
        """A loaded result joined again with the model that it was solved for."""
        joined = Solution(model, self.outcome)
        joined.comparison, joined.names = self.comparison, self.names
        if joined.game.domain.dim != self.prior.atoms.shape[1]:
            raise InputError("this result was not solved for that model: their parameters differ")
        return joined

    @property
    def baselines(self) -> dict[str, float]:
        """The worst cases of the usual estimators."""
        return {name: bound.value for name, bound in self.comparison.baselines.items()}

    def context(self) -> Context:
        """The run's terms, with random numbers that the run did not use."""
        return Context(np.random.default_rng([self.outcome.seed, 1]), self.outcome.tolerance)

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
        } | {finding.key: finding.value for finding in comparison.findings}

    def to_record(self) -> dict[str, Any]:
        return {
            "problem": self.problem.name,
            "parameters": self.problem.to_record(),
            "outcome": records.unstructure(self.outcome),
            "comparison": records.unstructure(self.stored_comparison()),
            "names": records.unstructure(self.names),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        name, found = record["problem"], registry.installed()
        outcome = records.structure(record["outcome"], Outcome)
        comparison = records.structure(record["comparison"], Comparison)
        if name in found.names(registry.PROBLEM):
            problem = found.find(registry.PROBLEM, name).from_options(record["parameters"])
            outcome = outcome.with_rules(lambda rule: migrated(rule, problem))
        else:
            from oracular.models.stored import StoredProblem

            blank = StoredProblem(
                name, record["parameters"], outcome.best.rule, comparison.headings
            )
            outcome = outcome.with_rules(lambda rule: migrated(rule, blank))
            problem = attrs.evolve(blank, rule=outcome.best.rule)
        solution = cls(problem, outcome)
        solution.comparison = comparison
        solution.names = records.structure(record.get("names", {}), Names)
        return solution

    def __repr__(self) -> str:
        return f"<Solution of {self.problem.name}: minimax risk in [{self.lower}, {self.upper}]>"
