"""Opens a saved solution, even if its problem's code is not at hand. It knows games and models."""

from typing import Any

import attrs
import numpy as np

from oracular import records, registry
from oracular.errors import InputError
from oracular.games.game import Game
from oracular.games.listings import Listing, Presentation
from oracular.games.migration import migrated
from oracular.games.problem import GameProblem, Names, Observations
from oracular.games.solution import Comparison, Outcome, Solution
from oracular.games.strategies import Rule
from oracular.models.statement.model import NAME
from oracular.models.statement.reading import read_rows
from oracular.models.statement.rules import ModelRule
from oracular.sheets import Sheet


@attrs.frozen(eq=False)
class MissingProblem(GameProblem, Presentation):
    """Stands in for a user's model or an uninstalled plugin. It is its own presentation.

    A `ModelRule` can still be listed and read tables. All else raises an error that names the code.
    """

    name: str  # type: ignore[misc]
    _record: dict[str, Any]
    _rule: Rule | None = None

    def game(self) -> Game:
        raise self._needs_code()

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        if not isinstance(rule := self._rule, ModelRule):
            raise self._needs_code()
        return read_rows(sheet, column, rule.width, rule.headings, rule.excludes)

    def rule_table(self, rule: Rule) -> Listing | None:
        if not isinstance(rule, ModelRule):
            raise self._needs_code()
        return rule.listing()

    def parameters(self) -> dict[str, Any]:
        return {key: it for key, it in self._record.items() if not isinstance(it, np.ndarray)}

    def to_record(self) -> dict[str, Any]:
        return self._record

    def _needs_code(self) -> InputError:
        if self.name == NAME:
            return InputError(
                "this needs the model's code: pass --model FILE.py:NAME, "
                "or in Python use load(path).with_model(model)"
            )
        return InputError(f"this needs the plugin that has the problem {self.name!r}: install it")


def solution_from(record: dict[str, Any]) -> Solution:
    """Return the solution whose `to_record` this is, in this format or an earlier one."""
    name, options, found = record["problem"], record["parameters"], registry.installed()
    problem: GameProblem = MissingProblem(name, options)
    if name in found.names(registry.PROBLEM):
        problem = found.find(registry.PROBLEM, name).from_options(options)
    outcome = records.structure(record["outcome"], Outcome)
    headings = tuple(record["comparison"].get("headings", ()))  # a model's, in format 1 or 2
    if headings or not isinstance(problem, MissingProblem):  # or else `with_model` migrates
        outcome = outcome.with_rules(lambda rule: migrated(rule, problem))
    if headings:
        from oracular.models.compile import migration

        outcome = outcome.with_rules(lambda rule: migration.migrated(rule, headings))
    solution = Solution(problem, outcome)
    if isinstance(problem, MissingProblem):
        solution.problem = solution.presentation = attrs.evolve(problem, rule=outcome.best.rule)
    solution.comparison = records.structure(record["comparison"], Comparison)
    solution.names = records.structure(record.get("names", {}), Names)
    return solution
