"""Stands in for a problem whose code is not at hand, so that its saved result still opens."""

from typing import Any

import attrs
import numpy as np

from oracular.errors import InputError
from oracular.games.game import Game
from oracular.games.listings import Listing, Standalone
from oracular.games.neural.interface import Kind
from oracular.games.problem import GameProblem, Observations
from oracular.games.strategies import Estimator, Rule
from oracular.models.model import NAME
from oracular.models.reading import refuse, rows_of
from oracular.models.sheared import SHEARED, ShearedRule
from oracular.models.simulated import network_estimator
from oracular.models.table_rule import TABLE, TableRule
from oracular.sheets import Sheet


@attrs.frozen(eq=False)
class StoredProblem(GameProblem, Standalone):
    """A rule that is a table, or a plain network, can be applied as it is."""

    name: str  # type: ignore[misc]
    _record: dict[str, Any]
    _rule: Rule
    _headings: tuple[str, ...]  # empty unless the rule takes the data as they are

    def game(self) -> Game:
        if self.name == NAME:
            raise InputError(
                "this needs the model's code: pass --model FILE.py:NAME, "
                "or in Python use load(path).with_model(model)"
            )
        raise InputError(f"this needs the plugin that has the problem {self.name!r}: install it")

    def estimator(self, rng: np.random.Generator) -> Estimator:
        if self._headings and self._table:
            return self._table.estimator(rng)
        if self._headings and getattr(self._rule, "kind", None) is Kind.PLAIN:
            return network_estimator(self._rule, rng)
        return self.game().estimator(self._rule, rng)

    def rule_table(self) -> Listing | None:
        return self._table.listing(self._headings) if self._table else None

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        self.estimator(np.random.default_rng(0))  # fails first if the code is needed
        if (table := self._table) is None:
            return rows_of(
                sheet, column, self._rule.scales["feature scale"].shape[1], self._headings
            )
        found = rows_of(sheet, column, table.width, self._headings)
        refuse(table.excludes, found, sheet)
        return found

    @property
    def _table(self) -> TableRule | ShearedRule | None:
        if self._rule.family == SHEARED:
            return ShearedRule.of(self._rule)
        return TableRule.of(self._rule) if self._rule.family == TABLE else None

    def parameters(self) -> dict[str, Any]:
        return {
            key: value for key, value in self._record.items() if not isinstance(value, np.ndarray)
        }

    def to_record(self) -> dict[str, Any]:
        return self._record
