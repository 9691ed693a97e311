"""The one Bayes oracle for every game whose sample space fits on nodes."""

import math
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.context import Context
from oracular.games.oracles import BayesOracle, Objective, Response
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables.finite import Equilibrium, FiniteProblem
from oracular.games.tables.table import Actions, Table
from oracular.numerics.blocks import in_blocks


class Tabulation(ABC):
    """A game's sample space on fixed nodes. Only `table` has no default.

    Attributes:
        exact: Whether the tables give Bayes rules, and not only the best of a smaller class.
        coarsest_tolerance: The game on atoms is always solved at least this finely.
    """

    exact: bool = True
    coarsest_tolerance: float = math.inf
    _latest_problem: tuple[Floats, FiniteProblem] | None = None

    @abstractmethod
    def table(self, atoms: Floats) -> Table:
        """Return the table of some (atoms, parameters), always on the same nodes."""

    def finite_problem(self, atoms: Floats) -> FiniteProblem:
        """Return the game on those atoms. Its first term must have one entry for each atom."""
        return FiniteProblem(self.table(atoms), len(atoms))

    def with_own_atoms(self, start: Prior) -> Prior:
        """Return the prior to solve from. Override it to add atoms that a search would not."""
        return start

    def solve(self, start: Prior, tolerance: float) -> Equilibrium:
        """Solve the game on the atoms of `start`, from its weights, to a relative duality gap."""
        return self.cached_problem(start.atoms).solve(start.weights, tolerance)

    def risk(self, actions: Actions) -> Objective:
        """Return the risk function of some actions. Override it to use structure or a gradient."""
        return lambda atoms: in_blocks(
            lambda block: self.table(block).risks(actions), atoms, actions.mean.size
        )

    def bayes_rule(self, prior: Prior) -> Rule:
        """Return the Bayes rule of a prior. Override it to note more in the rule."""
        return Rule.bayes(prior)

    def optimal_rule(self, prior: Prior, found: Equilibrium) -> Rule:
        """Return the rule that solved the game on atoms. Override it where ties matter."""
        return self.bayes_rule(prior)

    def reply_risk(self, rule: Rule) -> Objective:
        """Return the risk function of a rule from `bayes_rule` or `optimal_rule`."""
        assert isinstance(rule, BayesRule)
        return self.risk(
            self.cached_problem(rule.atoms).bayes_actions(rule.weights, rule.randomised)
        )

    def cached_problem(self, atoms: Floats) -> FiniteProblem:
        """Return `finite_problem(atoms)`, which is kept, since drivers ask for it repeatedly."""
        if self._latest_problem is None or not np.array_equal(self._latest_problem[0], atoms):
            self._latest_problem = None  # frees the old table before the new one is built
            self._latest_problem = (atoms.copy(), self.finite_problem(atoms))
        return self._latest_problem[1]


class _MayTabulate(Protocol):
    def tabulation(self, context: Context) -> Tabulation | None: ...


class TableOracle(BayesOracle):
    """The best rules on the tables of `game.tabulation(context)`."""

    finest_default = 0.0

    def __init__(self, game: _MayTabulate, context: Context) -> None:
        if (tabulation := game.tabulation(context)) is None:
            raise InputError("the table oracle needs a game with a table, and this one has none")
        self._tabulation, self.exact = tabulation, tabulation.exact

    def respond(self, prior: Prior) -> Response:
        problem = self._tabulation.cached_problem(prior.atoms)
        if problem.moments is not None:
            raise InputError("limits on the prior's moments need the exchange driver")
        risks = problem.risks(problem.bayes_actions(prior.weights[None]))
        return Response(prior, self._tabulation.bayes_rule(prior), risks[: len(prior.atoms)])

    def risk(self, rule: Rule) -> Objective:
        return self._tabulation.reply_risk(rule)

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        tolerance = min(tolerance, self._tabulation.coarsest_tolerance)
        start = self._tabulation.with_own_atoms(start)
        found = self._tabulation.solve(start, tolerance)
        prior = Prior(start.atoms, found.weights[: len(start.atoms)])
        rule = self._tabulation.optimal_rule(prior, found)
        return Response(prior, rule, found.risks[: len(start.atoms)])
