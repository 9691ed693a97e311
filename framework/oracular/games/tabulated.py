"""The short way to write a game: state its table, and its outcomes if they can be listed."""

from abc import abstractmethod

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats, finite_numbers
from oracular.errors import InputError
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context, Game
from oracular.games.grid_search import GridSearch
from oracular.games.multistart import MultiStart
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import BayesRule, Estimator, Prior, Rule, StandaloneRule
from oracular.games.tables import Actions, Table, TableOracle, Tabulation

__all__ = ["LookupRule", "TableOracle", "TabulatedGame"]

_ROUNDING = 1e-10  # relative


@attrs.frozen(eq=False)
class LookupRule(StandaloneRule):
    """An estimate for each of a list of outcomes.

    Attributes:
        outcomes: Every possible observation, (outcomes, statistics).
        estimates: The estimate at each, (outcomes, components).
    """

    family = "lookup"

    outcomes: Floats
    estimates: Floats

    def estimator(self, rng: np.random.Generator) -> Estimator:
        index = {tuple(row): place for place, row in enumerate(self.outcomes.tolist())}
        width, components = self.outcomes.shape[1], self.estimates.shape[1]

        def estimate(data: ArrayLike) -> Floats:
            values = finite_numbers(data, width)
            try:
                places = [index[tuple(row)] for row in values.reshape(-1, width).tolist()]
            except KeyError as error:
                raise InputError(f"{list(error.args[0])} is not a possible outcome") from None
            shape = values.shape[:-1] if width > 1 else values.shape
            return self.estimates[places].reshape(shape + (components,) * (components > 1))[()]

        return estimate


class TabulatedGame(Game, Tabulation):
    """A game that is its own `Tabulation`. A subclass gives `domain`, its names, and `table`.

    If the data have finitely many values, also give `outcomes`. Risks are then exact sums, and the
    bounds and the estimator need no more code. If the nodes are those of a quadrature rule, write
    `lower_bound`, `upper_bound` and `standalone` (or `estimator`), allowing for its error.

    Attributes:
        outcomes: Every possible observation, in the order of the table's nodes, as
            (outcomes,) or (outcomes, statistics).
    """

    outcomes: ArrayLike | None = None

    @abstractmethod
    def table(self, atoms: Floats) -> Table:
        """Return the table of some (atoms, parameters), always on the same nodes."""

    def tabulation(self, context: Context) -> Tabulation:
        return self

    def start(self, context: Context) -> Floats:
        return self.domain.sample(32 * self.domain.dim, context.rng)

    def max_oracle(self, context: Context) -> MaxOracle:
        if self.domain.dim > 2:
            return MultiStart(64 * context.effort)
        return GridSearch(context.effort * (1024 if self.domain.dim == 1 else 48) + 1)

    def standalone(self, rule: Rule) -> Rule:
        if self.outcomes is None or not isinstance(rule, BayesRule) or rule.randomised:
            return rule
        outcomes = np.array(self.outcomes, float)
        actions = self.table(rule.atoms).actions(rule.weights)
        return LookupRule(outcomes.reshape(len(outcomes), -1), actions.mean)

    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        risks = self._summed_risk(Rule.bayes(prior))(prior.atoms)
        error = _ROUNDING * abs(risks).max()
        return Bound(prior.weights @ risks - error, Method.EXACT_SUM, error)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        risk = self._summed_risk(rule)
        search = self.max_oracle(attrs.evolve(context, effort=2 * context.effort))
        peaks = search.maximise(risk, self.domain, context.rng, prior.atoms)
        top = max(peaks.values[0], risk(prior.atoms).max())
        # A search ends near the top of a peak, and not on it.
        error = abs(top) * (_ROUNDING + context.tolerance / 100)
        return Bound(top + error, Method.EXACT_SUM, error, Maximum.SEARCHED)

    def _summed_risk(self, rule: Rule) -> Objective:
        if self.outcomes is None:
            raise InputError(f"{type(self).__name__} must give its outcomes, or its own two bounds")
        if isinstance(rule, LookupRule):
            return self.risk(Actions(rule.estimates))
        return self.reply_risk(rule)
