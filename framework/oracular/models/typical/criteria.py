"""Least mean risk for a given worst case, and least worst case beside another estimator."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import while_time_allows
from oracular.errors import OracularError
from oracular.games.bounds import Bound, Method
from oracular.games.oracles import Objective
from oracular.games.restriction import RiskLimit
from oracular.games.strategies import Prior, Rule
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.draws import WeightedDraws
from oracular.models.grids.mean_rows import MeanRows, is_pooled, mean_rows
from oracular.models.grids.placement import MOST_ENTRIES
from oracular.models.grids.posterior import PosteriorRule
from oracular.models.grids.table_rule import TableRule
from oracular.models.statement.log_scale import LogScale
from oracular.models.statement.rules import RowEstimator
from oracular.models.typical.restricted import (
    MARGIN,
    MEAN_GAP,
    Limit,
    RestrictedSolver,
    Solved,
    constant,
)
from oracular.models.typical.weights import typical_prior

_MOST_ROUNDS, _PATIENCE = 40, 3
# The minimax rule stays unless its mean risk can fall by this share. It is larger where rules jump,
# since linear programs cost more than Newton's method.
_LEAST_GAIN = {False: 1e-3, True: 5e-3}
_FLOOR = 1e-9  # of the reference's worst case
_SLACKS = (0.003, 0.01, 0.03, 0.1, 0.3)


class Criteria:
    """The criteria that look beyond the worst case, for one model and one run.

    Args:
        solver: The model's nodes and searches.
        grids: Its grids, or None if the nodes are draws.
        start: (atoms, parameters) about a standard deviation apart, all over the set.
    """

    def __init__(self, solver: RestrictedSolver, grids: Discretisation | None, start: Floats):
        self._solver, self._grids, self._start = solver, grids, start
        self._problem, self._context = solver.searches.problem, solver.context

    def weight(self, fineness: int = 1) -> Prior:
        """Return the weight of the mean risk, on more nodes as `fineness` grows."""
        survey, payoff, space = (
            self._solver.searches.survey,
            self._problem.payoff,
            self._solver.space,
        )
        dim, length = self._problem.domain.dim, survey.length
        if dim == 1:
            count = 64 + 6 * length if payoff.loss.jumps else 16 + 2.5 * length
        else:
            count = min(8 + 2 * length, 128) ** 2 if dim == 2 else 1024
        if survey.is_factored and dim > 2:
            count = math.prod(survey.counts(1.2, 2**16))
        elif self._grids is None:  # each atom adds to the cost of every simulated estimate
            count = 8 + length if dim == 1 else max(64, len(self._start) * (dim == 2))
        elif not is_pooled(payoff):
            count = min(count, 2000 if dim == 1 else 256, MOST_ENTRIES / 2 / space.size)
        return typical_prior(survey, self._context.typical, fineness * max(count, 8))

    def least_mean(
        self, minimax: Rule, prior: Prior, upper: float, ceiling: float, limit: Limit | None
    ) -> Rule | None:
        """Return the rule of least mean risk below `ceiling`, or None if `minimax` is as good.

        Args:
            minimax: A `TableRule` on this run's nodes, or a `PosteriorRule`.
            prior: The least favourable prior.
            upper: The worst case of `minimax`.
            ceiling: The most that the new rule's certified worst case may be.
            limit: A further ceiling, which `minimax` meets.
        """
        if limit and self._grids and self._grids.is_penalised and not self._context.slack:
            return None  # its criterion had a share of the mean risk already
        solver, payoff, scale = self._limited(limit), self._problem.payoff, abs(upper)
        values, multipliers = self._values(minimax)
        risk, (rows, free) = solver.risk(values), self._rows
        mean = float(rows.prior.weights @ risk(rows.prior.atoms))
        enough = mean - _LEAST_GAIN[payoff.loss.jumps] * abs(mean)
        # The certificate will add its own error, which is a larger share if it simulates.
        top = ceiling - (0.06 if self._grids else 0.3) * self._context.tolerance * scale
        room = top - upper
        if room <= 0 or free.value >= enough:
            return None

        def ceilings(atoms: Floats) -> Floats:
            """With limits on moments, the bound is on the risk less their Lagrange terms."""
            return top + payoff.constraints(atoms).values @ multipliers

        highest = ceilings(prior.atoms)
        if limit:  # the multipliers of a limit near zero dwarf the prior itself
            highest = np.minimum(highest, limit(prior.atoms))
            prior = Prior(
                prior.atoms, prior.weights / (prior.weights[highest > top / 2].sum() or 1)
            )
        if (first := solver.best_multiple(prior, highest, rows, free)).dual >= enough:
            return None
        start = self._with_spread(first.multipliers)
        # A wider margin takes fewer rounds, and adds the multipliers times itself to the mean risk.
        spare = MEAN_GAP / 2 * abs(mean)
        margin = MARGIN * min(room, math.sqrt(room * self._context.tolerance * scale))
        margin = max(margin, min(room / 2, spare / start.weights.sum()))
        near, ripple = None, 0.0
        if self._grids and self._grids.has_dense_prior:
            # The new rule's risk will rise between the atoms by about as much as this one's does.
            near, ripple = values, max(upper - risk(prior.atoms).max(), 0)
            margin = min(3 * margin, room / 2)
        # Risks are convex, so a share of a minimax table removes any excess that is left.
        can_mix = isinstance(minimax, TableRule) and limit is None

        def share(found: Solved) -> float:
            over = max(found.excess - 1, 0) * margin
            return over / (over + room)

        def rounds() -> Iterator[Solved]:
            for each in solver.least_mean(start, ceilings, margin, rows, free, limit, near, ripple):
                if each.dual >= enough:
                    return
                yield each
                if can_mix and share(each) * (mean - each.value) <= spare:
                    return

        found = _best(rounds())
        if found is None or found.value >= enough:
            return None
        if found.excess > 1 and not can_mix:
            return None
        if isinstance(minimax, TableRule):
            mixed = found.values + share(found) * (values - found.values)
            return attrs.evolve(minimax, values=mixed[None], data_range=None)
        both = _added(rows.prior, found.multipliers)
        both = both.only(both.weights > rows.prior.weights.min() / 100)
        return PosteriorRule(both.atoms, both.weights[None], multipliers)

    def limit(self, reference: Objective) -> Limit:
        """Return the ceiling of the run's `by` times a reference estimator's risk."""
        floor = _FLOOR * abs(reference(self._start)).max()
        return Limit(reference, max(self._context.by, 1 + self._context.tolerance), floor)

    def least_worst_case(
        self, prior: Prior, limit: Limit, name: str, reference: RowEstimator
    ) -> tuple[Rule, Prior, RiskLimit]:
        """Return the minimax rule among those within `limit`, its prior, and its multipliers.

        If the rounds end short of the limit, a share of the `reference` itself brings them within.
        """
        assert self._grids is not None
        solver, start = self._limited(limit), self._with_spread(prior)
        found = _best(solver.least_worst_case(start, limit, self._rows[0]), 2 * _MOST_ROUNDS)
        if found is not None and found.excess > 1:
            found = solver.moved_within(found, limit, reference(solver.space.nodes))
        if found is None or found.excess > 1:
            raise OracularError(
                f"no rule was found whose risk is nowhere above {limit.by:g} times that of {name}: "
                "raise `by` or the tolerance"
            )
        axes = self._grids.space(self._context.tolerance).axes
        rule = TableRule(axes, found.values[None], np.zeros(0), self._problem.payoff.headings)
        held = found.multipliers
        return rule, found.prior, RiskLimit(name, limit.by, held, limit(held.atoms))

    def mean_lower_bound(
        self, risk: Objective, upper: Bound, bayes_risk: Callable[[Prior], Bound | None]
    ) -> Bound | None:
        """Bound the mean risk of every rule whose worst case is at most `upper`, from below.

        Args:
            risk: The risk function of one such rule, whose peaks show where the ceiling binds.
            upper: Its worst case.
            bayes_risk: Certifies the Bayes risk of a prior.
        """
        solver, context, (rows, free) = self._solver, self._context, self._rows
        search = solver.searches.for_driver(context)
        peaks = search.maximise(risk, self._problem.domain, context.rng).points
        first = self._with_spread(Prior.uniform(peaks[: solver.most_atoms]))
        found = solver.least_mean_on(first, np.full(len(first.atoms), upper.value), rows, free)
        held, value = found.multipliers, found.dual
        if self._problem.payoff.constrained or not value > free.value:
            held, value = free.multipliers, free.value
        if self._grids and is_pooled(self._problem.payoff) and not any(self._grids.stepped):
            error = (1 + held.weights.sum()) * 1e-8 * abs(upper.value)
            bound: Bound | None = Bound(value - error, Method.QUADRATURE, error)
        else:  # the table holds fewer rules than there are
            dual = RiskLimit("", 1, held, np.full(len(held.atoms), upper.value))
            bound = dual.lower_bound(bayes_risk(dual.mixture(rows.prior)))
        if bound is None:
            return None
        coarse, fine = (each.weights @ risk(each.atoms) for each in (rows.prior, self.weight(2)))
        error = 2 * abs(fine - coarse)
        method = bound.method if bound.method is Method.SIMULATION else Method.QUADRATURE
        return attrs.evolve(
            bound, value=bound.value - error, error=bound.error + error, method=method
        )

    def trade_off(self, prior: Prior, minimax: float) -> Floats:
        """Return (worst, mean) risks of the rules of least mean risk, from tight ceilings to none.

        They are a few rounds' working figures, and not certified.
        """
        solver, (rows, free), points = self._solver, self._rows, []
        search, scale = solver.searches.for_driver(self._context), abs(minimax)
        worst = search.maximise(solver.risk(free.values), self._problem.domain, self._context.rng)
        start = self._with_spread(prior)
        for top in minimax + scale * np.array(_SLACKS):
            if top < worst.values[0]:
                margin = (top - minimax) / 20
                ceiling = functools.partial(constant, top)
                *_, found = itertools.islice(
                    solver.least_mean(start, ceiling, margin, rows, free), 4
                )
                start = found.multipliers
                points.append((top + (found.excess - 1) * margin, found.value))
        return np.array(sorted([*points, (worst.values[0], free.value)]))

    @functools.cached_property
    def _rows(self) -> tuple[MeanRows, Solved]:
        solver = self._solver
        survey, payoff = solver.searches.survey, self._problem.payoff
        # A limit's multipliers differ too much in size for a factored table's rough Hessian.
        kind = MeanRows if self._context.never_worse_than else functools.partial(mean_rows, survey)
        rows = kind(self.weight(), payoff, solver.space, solver.symmetry)
        return rows, solver.bayes(rows)

    def _values(self, rule: Rule) -> tuple[Floats, Floats]:
        """The rule's values on the solver's nodes, and its multipliers for the moments."""
        if isinstance(rule, TableRule):
            return rule.values[0], rule.multipliers
        assert isinstance(rule, PosteriorRule)
        space = self._solver.space
        assert isinstance(space, WeightedDraws)
        estimator = rule.on_rows(space.source, self._problem.payoff, self._context.rng)
        return estimator(space.nodes), np.zeros(0) if rule.multipliers is None else rule.multipliers

    def _with_spread(self, held: Prior, weight: float = 0.1) -> Prior:
        """Add atoms all over the set, with that much weight in all."""
        return _added(
            held, Prior(self._start, np.full(len(self._start), weight / len(self._start)))
        )

    def _limited(self, limit: Limit | None) -> RestrictedSolver:
        """Where a limit falls towards zero at a bound, the search needs a logarithmic scale."""
        if limit is None or (ends := limit(self._start)).min() > 1e-2 * ends.max():
            return self._solver
        problem = attrs.evolve(self._problem, log_scale=LogScale.deepest(self._problem.domain))
        return attrs.evolve(
            self._solver, searches=attrs.evolve(self._solver.searches, problem=problem)
        )


def _added(some: Prior, others: Prior) -> Prior:
    """The sum of two measures, with each distinct atom once."""
    atoms, index = np.unique(np.vstack([some.atoms, others.atoms]), return_inverse=True, axis=0)
    weights = np.bincount(index.ravel(), np.append(some.weights, others.weights))
    return Prior(atoms, weights.astype(float))


def _best(rounds: Iterator[Solved], most: int = _MOST_ROUNDS) -> Solved | None:
    """The round of least excess, of at most `most` and of those that leave time for a certificate.

    The rounds also end once the atoms are at their limit and several have gained nothing.
    """
    best, idle, atoms = None, 0, 0
    for _, each in zip(while_time_allows(range(most)), rounds, strict=False):
        if best is None or each.excess <= max(best.excess, 1):
            best, idle = each, 0
        elif len(each.multipliers.atoms) < 1.01 * atoms and (idle := idle + 1) == _PATIENCE:
            break
        atoms = max(atoms, len(each.multipliers.atoms))
    return best
