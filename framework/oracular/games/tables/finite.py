"""The one solver for a game on fixed atoms, under any criterion that is a list of terms."""

import itertools
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.tables.linear_table import LinearTable
from oracular.games.tables.moments import MomentLimits
from oracular.games.tables.table import Actions, Table
from oracular.numerics.linear_program import Effects, LinearProgram
from oracular.numerics.newton import maximise_concave
from oracular.numerics.reweighting import reweighted
from oracular.numerics.simplices import Simplices

_MOST_MULTIPLIER_UPDATES = 14
_MOST_PROGRAMS = 8
_FINEST_PROGRAM = 1e-9
_MOST_REWEIGHTINGS = 1500


@attrs.frozen(eq=False)
class Term:
    """One part of a criterion: the risk on some rows of a table, at its worst or under a prior.

    A row of a table is a parameter value together with a loss, so the rows also say which loss the
    term uses. Terms without a ceiling are added up and minimised; the others are constraints.

    Minimax is `[Term()]`. Restricted Bayes is `[Term(ceiling=c), Term(prior=w)]`. A most powerful
    test is `[Term(null, ceiling=size), Term(alternative)]`, on a table whose rows hold the loss of
    rejecting under the null and the loss of accepting under the alternative.

    Attributes:
        rows: The rows of the table on which the term applies.
        prior: Weights on those rows. The term is then one mean risk, and not the worst risk.
        ceiling: The most that the risk may be: a number, or one for each row.
        offsets: Subtracted from the risk, as for regret: a number, or one for each row.
        weight: A factor on the risk, before the offsets: a number, or one for each row.
    """

    rows: slice = attrs.field(default=slice(None))
    prior: Floats | None = None
    ceiling: Floats | float | None = None
    offsets: Floats | float = 0.0
    weight: Floats | float = 1.0


@attrs.frozen(eq=False)
class Equilibrium:
    """The solution of a `FiniteProblem`.

    `weights` and `risks` list the terms in order, with one entry for each row of a term, or a
    single entry for a term with a prior. `weights @ risks` is a lower bound on the criterion.

    Attributes:
        weights: For a term without a ceiling, the least favourable prior. For one with a ceiling,
            the Lagrange multipliers.
        actions: The optimal rule, which is a Bayes rule of those weights.
        risks: Its risks, less the offsets, the ceilings, and the multipliers times the moments.
        multipliers: The Lagrange multipliers of the limits on moments, (limits,).
    """

    weights: Floats
    actions: Actions
    risks: Floats
    multipliers: Floats


class FiniteProblem:
    """A criterion to minimise over the rules on a table.

    Args:
        table: The laws and the losses.
        size: The number of its rows.
        terms: The criterion, of which at least one term has no ceiling. By default, minimax.
        moments: Limits on the least favourable prior of the first term.
        scale: A factor on all of the table's risks, which keeps the table's own numbers moderate.
    """

    def __init__(
        self,
        table: Table,
        size: int,
        terms: Sequence[Term] = (Term(),),
        moments: MomentLimits | None = None,
        scale: float = 1.0,
    ) -> None:
        self.table, self.terms, self._size, self._scale = table, terms, size, scale
        counts = [len(range(size)[term.rows]) if term.prior is None else 1 for term in terms]
        ends = list(itertools.accumulate(counts, initial=0))
        self._places = list(itertools.starmap(slice, itertools.pairwise(ends)))
        self._offsets, self._even = np.empty((2, ends[-1]))
        for term, place, count in zip(terms, self._places, counts, strict=True):
            self._offsets[place] = term.offsets + (0 if term.ceiling is None else term.ceiling)
            self._even[place] = 1 / count
        groups = [at for term, at in zip(terms, self._places, strict=True) if term.ceiling is None]
        self._feasible = Simplices(ends[-1], groups)
        self.moments = moments if moments is not None and len(moments.equal) else None
        if self.moments is not None:
            padded = np.pad(self.moments.values, [(0, ends[-1] - counts[0]), (0, 0)])
            self.moments = attrs.evolve(self.moments, values=padded)

    def row_weights(self, weights: Floats) -> Floats:
        """Return the (..., rows) weights on the table that (..., entries) weights amount to.

        Entries are as in `Equilibrium`. Terms at the end that are left out get even weights.
        """
        total = np.zeros((*weights.shape[:-1], self._size))
        for term, place in zip(self.terms, self._places, strict=True):
            part = weights[..., place] if place.start < weights.shape[-1] else self._even[place]
            total[..., term.rows] += term.weight * (
                part if term.prior is None else part * term.prior
            )
        return total

    def bayes_actions(self, weights: Floats, randomised: bool = False) -> Actions:
        """Return the mean of the Bayes rules of some (priors, entries) weights."""
        return self.table.actions(self.row_weights(weights), randomised)

    def risks(self, actions: Actions) -> Floats:
        """Return the risks of `actions`, less the offsets and ceilings, as in `Equilibrium`."""
        return self._by_term(self.table.risks(actions)) * self._scale - self._offsets

    def solve(self, start: Floats, tolerance: float, near: Actions | None = None) -> Equilibrium:
        """Solve by a linear program if the table is linear, and otherwise by Newton's method.

        A table with too many rows for a Hessian is solved by multiplicative weights.

        Args:
            start: Positive weights to start from, for the first term or terms.
            tolerance: The duality gap to stop at, relative to the criterion.
            near: A rule that is nearly optimal, for a linear program to start from. Where Bayes
                rules are not unique, the weights alone say little about that rule.
        """
        start = np.append(start, self._even[len(start) :])
        if isinstance(self.table, LinearTable):
            rule = None if near is None else self.table.variables_of(near)
            return self._by_linear_programs(self.table, start, tolerance, rule)
        if self.moments is not None:
            return self._by_augmented_lagrangian(self.moments, start, tolerance)
        if self.table.suits_reweighting:
            return self._by_reweighting(start, tolerance)
        weights, risks, actions = maximise_concave(
            self._evaluate, self._curvature, start, self._feasible, tolerance
        )
        return Equilibrium(weights, actions, risks, np.zeros(0))

    def reweighted(self, start: Floats, least: float) -> Iterator[Equilibrium]:
        """Yield the steps of multiplicative weights from `start`. No weight falls below `least`."""
        start = np.append(start, self._even[len(start) :])
        for weights, risks, actions in reweighted(
            self._evaluate, self._offsets, start, self._feasible, least
        ):
            yield Equilibrium(weights, actions, risks, np.zeros(0))

    def _by_reweighting(self, start: Floats, tolerance: float) -> Equilibrium:
        """The gap falls about as the inverse square of the number of steps."""
        steps, least_gap = self.reweighted(start, tolerance / 20 / len(start)), np.inf
        best = next(steps)
        for found in itertools.islice(steps, round(min(8 / tolerance**0.5, _MOST_REWEIGHTINGS))):
            value = float(found.weights @ found.risks)
            if (gap := self._feasible.objective(found.risks, found.weights) - value) < least_gap:
                least_gap, best = gap, found
            if gap <= tolerance * abs(value):
                break
        return best

    def _by_term(self, values: Floats) -> Floats:
        """Map (..., rows) values to (..., entries): the transpose of `row_weights`."""
        parts = []
        for term in self.terms:
            part = values[..., term.rows]
            part = part if term.prior is None else (part @ term.prior)[..., None]
            parts.append(part if np.all(term.weight == 1) else term.weight * part)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def _evaluate(self, weights: Floats) -> tuple[Floats, Actions]:
        # The Bayes risk is concave in the weights, and its gradient is the Bayes rule's risks.
        actions = self.bayes_actions(weights[None])
        return self.risks(actions), actions

    def _curvature(self, weights: Floats, actions: Actions) -> Floats:
        on_rows = self.table.curvature(self.row_weights(weights), actions)
        return self._by_term(self._by_term(on_rows).T).T * self._scale

    def _by_augmented_lagrangian(
        self, limits: MomentLimits, weights: Floats, tolerance: float
    ) -> Equilibrium:
        """Repeat Newton's method with better multipliers, until the moments meet their limits."""
        size = abs(weights @ (self._evaluate(weights)[0] + self._offsets))
        # The first penalty is mild, since the start may be far from any allowed prior.
        penalty = 10 * size / limits.spreads**2
        multipliers = violation = np.zeros(len(limits.equal))

        def evaluate(weights: Floats) -> tuple[Floats, tuple[Actions, Floats]]:
            risks, actions = self._evaluate(weights)
            updated = limits.allowed(multipliers + penalty * (weights @ limits.values))
            return risks - limits.values @ updated, (actions, updated)

        def curvature(weights: Floats, state: tuple[Actions, Floats]) -> Floats:
            active = limits.values * penalty * (limits.equal | (state[1] > 0))
            return self._curvature(weights, state[0]) + active @ limits.values.T

        for _ in range(_MOST_MULTIPLIER_UPDATES):
            weights, risks, (actions, updated) = maximise_concave(
                evaluate, curvature, weights, self._feasible, tolerance
            )
            before, violation = violation, abs(updated - multipliers) / np.maximum(penalty, 1e-300)
            multipliers = updated
            cost = violation @ (abs(multipliers) + size / limits.spreads)
            if cost <= tolerance * abs(weights @ risks) / 4:
                break
            penalty = np.where(violation > before / 30, 10 * penalty, penalty)
        return Equilibrium(weights, actions, risks, multipliers)

    def _by_linear_programs(
        self, table: LinearTable, start: Floats, tolerance: float, rule: Floats | None
    ) -> Equilibrium:
        """Optimise the variables near a tie, and free more until the duality gap closes."""

        def risks_of(rule: Floats) -> Floats:
            return self._by_term(table.linear_risks(rule)) * self._scale - self._offsets

        limits = self.moments or MomentLimits(
            np.zeros((len(start), 0)), np.zeros(0, bool), np.ones(0)
        )
        rule = table.bayes_variables(self.row_weights(start)) if rule is None else rule
        tolerance = max(tolerance, _FINEST_PROGRAM)
        unit = float(abs(risks_of(rule)).max() or self._scale * abs(table.extra).max() or 1)
        weights, free = start, np.zeros(rule.shape, bool)
        for tries in range(_MOST_PROGRAMS):
            free = table.free_variables(self.row_weights(weights), rule, free, tries)
            rule = np.where(free, 0, rule)
            found = LinearProgram(
                _EffectsOnTerms(self, table.effects(free, self._scale / unit)),
                risks_of(rule) / unit,
                self._feasible,
                limits.values / limits.spreads,
                limits.equal,
            ).solve(start, tolerance / 10)
            rule[free] = found.shares[1:].T.ravel()
            weights = self._feasible.normalised(found.weights)
            multipliers = found.multipliers * unit / limits.spreads
            charges = limits.values @ multipliers
            lower = weights @ (risks_of(table.bayes_variables(self.row_weights(weights))) - charges)
            enough = lower + tolerance * abs(lower) + 1e-12 * unit
            if self._feasible.objective(risks_of(rule) - charges, weights) <= enough:
                break
        rounded = table.rounded(self.row_weights(weights), rule)
        is_as_good = self._feasible.objective(risks_of(rounded) - charges, weights) <= enough
        actions = table.actions_of(rounded if is_as_good else rule)
        return Equilibrium(weights, actions, self.risks(actions) - charges, multipliers)


class _EffectsOnTerms:
    """The effects on a table's rows, as effects on the entries of a problem's terms."""

    def __init__(self, problem: FiniteProblem, on_rows: Effects) -> None:
        self._problem, self._on_rows, self.shape = problem, on_rows, on_rows.shape

    def values(self, shares: Floats) -> Floats:
        return self._problem._by_term(self._on_rows.values(shares))

    def prices(self, weights: Floats) -> Floats:
        return self._on_rows.prices(self._problem.row_weights(weights))

    def curvature(self, ease: Floats) -> Floats:
        by_term = self._problem._by_term
        return by_term(by_term(self._on_rows.curvature(ease)).T).T
