"""The best rule under a ceiling on its risk at every parameter, by an exchange method.

Each round solves the criterion with the ceiling imposed on some atoms, and adds the points where
the risk passes it. The ceiling is lowered by a margin on the atoms, so that the rounds end once
the risk between them is within that margin. Either solution is a Bayes rule: of the weight or the
least favourable prior, plus the ceiling's multipliers (Hodges and Lehmann, 1952).
"""

import functools
import math
from collections.abc import Iterator

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games import atoms as edit
from oracular.games.context import Context
from oracular.games.oracles import Objective, distances
from oracular.games.strategies import Prior
from oracular.games.tables import Actions, FiniteProblem, Term
from oracular.models.certificates.search import Searches
from oracular.models.grids.mean_rows import MeanRows
from oracular.models.grids.spaces import SampleSpace
from oracular.models.grids.tables import risk_on
from oracular.models.reductions.symmetry import Symmetry

MARGIN = 0.15
"""The share of the tolerance by which a ceiling is lowered on the atoms."""

MEAN_GAP = 1e-3
"""The duality gap of each round, relative to the mean risk."""

_MEAN_SHARE = 10.0  # at first, in multiples of the tolerance


@attrs.frozen(eq=False)
class Limit:
    """A ceiling that varies with the parameter: `by` times another estimator's `risk`.

    Attributes:
        floor: Added to it, so that it can be met strictly where that estimator makes no error.
    """

    risk: Objective
    by: float
    floor: float

    def __call__(self, atoms: Floats, margin: float = 0) -> Floats:
        """Return the (atoms,) ceilings, lowered by a relative `margin`."""
        return self.by * (1 - margin) * self.risk(atoms) + self.floor / (2 if margin else 1)


@attrs.frozen(eq=False)
class Solved:
    """One round's rule.

    Attributes:
        values: Its values on the nodes, (nodes, outputs).
        multipliers: The atoms, with the Lagrange multipliers of the ceiling as their weights.
        prior: The least favourable prior on those atoms, or the weight of the mean risk.
        value: The worst or the mean risk, whichever is minimised.
        dual: A lower bound on that, among all rules on the nodes that meet the ceiling.
        excess: How far the risk passes the lowered ceiling, in margins. Up to 1 is feasible.
    """

    values: Floats
    multipliers: Prior
    prior: Prior
    value: float
    dual: float
    excess: float = math.inf


@attrs.frozen(eq=False, slots=False)
class RestrictedSolver:
    """Solves criteria with ceilings for one model.

    Attributes:
        searches: The model, and how to search its parameter set.
        space: The nodes of the data.
        symmetry: The reduction of its tables, if it has one.
        most_atoms: Past this many, the idlest atoms are dropped.
        context: The run's settings.
    """

    searches: Searches
    space: SampleSpace
    symmetry: Symmetry | None
    most_atoms: int
    context: Context

    def risk(self, values: Floats) -> Objective:
        """Return the risk function of a rule with these (nodes, outputs) values."""
        return risk_on(self.searches.problem.payoff, self.space, values[None])

    def bayes(self, rows: MeanRows) -> Solved:
        """Return the rule of least mean risk, with no ceiling. Its `dual` is the rows' own risk."""
        table, unit = rows.table(rows.prior.atoms[:1])
        shares = np.append(0, rows.shares)
        actions = table.actions(shares[None])
        values, prior = self._values(actions), rows.prior
        mean = float(prior.weights @ self.risk(values)(prior.atoms))
        none = Prior(prior.atoms[:0], np.zeros(0))
        return Solved(values, none, prior, mean, unit * float(shares @ table.risks(actions)))

    def best_multiple(self, prior: Prior, ceilings: Floats, rows: MeanRows, free: Solved) -> Solved:
        """Return the Bayes rule of the weight plus that multiple of `prior` with the highest dual.

        Near the minimax risk, the multipliers are nearly a multiple of the least favourable prior.
        """
        problem, best = self._problem(prior.atoms, ceilings, rows, free), free
        for factor in np.geomspace(0.03, 3000, 11):
            weights = np.append(factor * prior.weights / problem.terms[0].weight, 1)
            actions = problem.bayes_actions(weights[None])
            risks, held = problem.risks(actions), Prior(prior.atoms, factor * prior.weights)
            if best is not free and weights @ risks <= best.dual:
                break
            best = Solved(actions.mean, held, rows.prior, risks[-1], float(weights @ risks))
        return attrs.evolve(best, values=self._values(Actions(best.values)))

    def least_mean_on(
        self,
        start: Prior,
        ceilings: Floats,
        rows: MeanRows,
        free: Solved,
        near: Floats | None = None,
        gap: float = MEAN_GAP,
    ) -> Solved:
        """Minimise the mean risk under (atoms,) ceilings. The rest is as for `least_mean`."""
        problem = self._problem(start.atoms, ceilings, rows, free)
        guess = None if near is None else Actions(near)
        found = problem.solve(start.weights / problem.terms[0].weight, gap, guess)
        dual = float(found.weights @ problem.risks(problem.bayes_actions(found.weights[None])))
        multipliers = Prior(start.atoms, found.weights[:-1] * problem.terms[0].weight)
        return Solved(self._values(found.actions), multipliers, rows.prior, found.risks[-1], dual)

    def least_mean(
        self,
        start: Prior,
        ceiling: Objective,
        margin: float,
        rows: MeanRows,
        free: Solved,
        limit: Limit | None = None,
        near: Floats | None = None,
        ripple: float = 0,
    ) -> Iterator[Solved]:
        """Yield rules of least mean risk, until one is nowhere above `ceiling` or `limit`.

        Args:
            start: Atoms, with first guesses of their multipliers as weights.
            ceiling: The most that the risk may be, as a function of (atoms, parameters).
            margin: How far below it to aim, in units of risk.
            rows: The mean risk.
            free: What `bayes(rows)` gave.
            limit: A second ceiling.
            near: The (nodes, outputs) values of a rule that meets the ceilings, to start from.
            ripple: How much lower to aim at first. Less is taken off as atoms are added, since
                on all of them so low a ceiling may be out of reach.
        """
        share, gap = MARGIN * self.context.tolerance / 4, MEAN_GAP
        while True:
            ceilings = ceiling(start.atoms) - margin - ripple
            if limit:
                ceilings = np.minimum(ceilings, limit(start.atoms, share))
            found = self.least_mean_on(start, ceilings, rows, free, near, gap)
            near, ripple = None if near is None else found.values, ripple / 4
            excess = functools.partial(
                _excess, self.risk(found.values), ceiling, margin, limit, share
            )
            if excess(start.atoms).max() > 0.5:  # no new atom could mend that
                gap = max(gap / 4, MEAN_GAP / 100)
            start, top = self._exchanged(found.multipliers, excess)
            yield attrs.evolve(found, excess=top)
            if top <= 1:
                return

    def least_worst_case(self, start: Prior, limit: Limit, rows: MeanRows) -> Iterator[Solved]:
        """Yield rules of least worst case, until one is nowhere above `limit`.

        A small share of the mean risk in `rows` is added, to settle the rule where no atom does.
        """
        domain, tolerance = self.searches.problem.domain, self.context.tolerance
        atoms, ceilings = start.atoms, limit(start.atoms)
        # Where the ceiling is near zero, its multiplier must outweigh the whole prior.
        weights, held = start.weights, np.sqrt(ceilings.max() / ceilings) / len(atoms)
        share, mean_share, dual = MARGIN * tolerance, _MEAN_SHARE * tolerance, -np.inf
        while True:
            order = np.argsort(-(ceilings := limit(atoms)))
            atoms, weights, held, ceilings = (x[order] for x in (atoms, weights, held, ceilings))
            # The prior needs no atom whose ceiling is below the least worst case.
            high, lowered = max(int((ceilings >= dual).sum()), 1), limit(atoms, share)
            found, weights, mean_cost = self._least_worst_on(
                Prior(atoms, held), weights[:high], lowered, rows, mean_share
            )
            held, weights = found.multipliers.weights, np.pad(weights, (0, len(atoms) - high))
            cost = float(held @ (ceilings - lowered))  # of lowering the limit
            margin, dual = 2 * MARGIN * tolerance * abs(found.value) or 1, found.dual - cost
            level = functools.partial(constant, found.value + margin)
            risk = self.risk(found.values)
            excess = functools.partial(_excess, risk, level, margin, limit, share)
            both, top = self._exchanged(Prior(atoms, weights + held), excess)
            yield attrs.evolve(found, dual=dual, excess=top)
            if top <= 1 and max(cost, 2 * mean_cost) <= margin:
                return
            share /= max(2 * cost / margin, 1)
            mean_share /= max(4 * mean_cost / margin, 1)
            nearest = distances(domain.to_unit(both.atoms), domain.to_unit(atoms)).argmin(axis=1)
            split = (weights / (weights + held))[nearest].clip(1e-9, 1 - 1e-6)
            atoms, weights, held = both.atoms, both.weights * split, both.weights * (1 - split)

    def _least_worst_on(
        self, start: Prior, weights: Floats, ceilings: Floats, rows: MeanRows, mean_share: float
    ) -> tuple[Solved, Floats, float]:
        """One such round: its rule, the prior's new `weights`, and what `mean_share` costs it.

        The weights of `start` are guesses of the multipliers. The prior is on its first atoms.
        """
        atoms, count, high = start.atoms, len(start.atoms), len(weights)
        (table, unit), offsets = rows.table(atoms), self.searches.problem.payoff.offsets(atoms)
        terms = [
            Term(slice(high), offsets=offsets[:high]),
            _ceiling(slice(count), ceilings, offsets),
            Term(slice(count, None), rows.shares, weight=mean_share),
        ]
        problem = FiniteProblem(table, count + len(rows.shares), terms, scale=unit)
        factors = np.append(np.ones(high), terms[1].weight)
        guess = np.append(weights / weights.sum(), start.weights) / factors
        found = problem.solve(guess, self.context.tolerance / 20)
        weights, held = np.split(found.weights[:-1] * factors, [high])
        worst, plain = float(found.risks[:high].max()), np.append(found.weights[:-1], 0)
        # At the optimum, an atom has either no weight or no room below the worst case.
        is_needed = 100 * weights * abs(worst) >= worst - found.risks[:high]
        prior = Prior(atoms[:high], weights).only(is_needed)
        dual = float(plain @ problem.risks(problem.bayes_actions(plain[None])))
        solved = Solved(self._values(found.actions), Prior(atoms, held), prior, worst, dual)
        return solved, weights, float(plain @ found.risks) - dual

    def moved_within(self, found: Solved, limit: Limit, safe: Floats) -> Solved:
        """Move a rule towards the (nodes, outputs) values `safe`, until it is within `limit`.

        Risks are convex, so that takes only a short way if those values are well within it.
        """
        domain, context = self.searches.problem.domain, self.context
        search, hints = self.searches.final(context), found.multipliers.atoms
        for share in np.geomspace(2.0**-12, 1, 13):
            values = found.values + share * (safe - found.values)
            excess = functools.partial(
                _excess, self.risk(values), functools.partial(constant, np.inf), 1, limit, 1
            )
            if excess(hints).max() <= 1:
                peaks = search.maximise(excess, domain, context.rng, hints)
                if peaks.values[0] <= 1:
                    return attrs.evolve(found, values=values, excess=peaks.values[0])
                hints = np.concatenate([hints, peaks.points])
        return found

    def _problem(
        self, atoms: Floats, ceilings: Floats, rows: MeanRows, free: Solved
    ) -> FiniteProblem:
        count, (table, unit) = len(atoms), rows.table(atoms)
        offsets = self.searches.problem.payoff.offsets(atoms)
        terms = [
            _ceiling(slice(count), ceilings, offsets),
            Term(slice(count, None), prior=rows.shares, offsets=free.dual - free.value),
        ]
        return FiniteProblem(table, count + len(rows.shares), terms, scale=unit)

    def _values(self, actions: Actions) -> Floats:
        values = self.searches.problem.payoff.loss.outward(actions.mean)
        return self.symmetry.invert(values) if self.symmetry else values

    def _exchanged(self, held: Prior, excess: Objective) -> tuple[Prior, float]:
        """Return the atoms for the next round with their weights, and the highest excess."""
        domain, context = self.searches.problem.domain, self.context
        peaks = self.searches.for_driver(context).maximise(excess, domain, context.rng, held.atoms)
        is_rough = domain.dim > 2 or self.searches.survey.is_factored  # it can miss a peak
        if peaks.values[0] <= 1 and is_rough:
            hints = np.concatenate([peaks.points, held.atoms])
            peaks = self.searches.final(context).maximise(excess, domain, context.rng, hints)
        total, resolution = held.weights.sum(), self.searches.survey.resolution
        prior, at_atoms = Prior(held.atoms, held.weights / total), excess(held.atoms)
        kept, rising = edit.making_room(prior, at_atoms, 0, peaks, self.most_atoms)
        # Near a steep end, atoms closer than the resolution can have very different ceilings.
        if not (
            self.searches.problem.payoff.loss.jumps or self.searches.problem.log_scale.is_steep
        ):
            kept = edit.without_light_atoms(kept, domain, resolution)
        centres = edit.isolated_centres(kept, domain, resolution)
        # A ridge above the ceiling has few peaks, so they alone would cover it a step at a time.
        pilots = self.searches.survey.pilots
        count = ((at_pilots := excess(pilots)) > max(1, peaks.values[0] / 5)).sum()
        ridges = pilots[np.argsort(-at_pilots)[: min(count, self.most_atoms // 8)]]
        grown = edit.with_atoms(kept, np.concatenate([rising, centres, ridges]), domain)
        return Prior(grown.atoms, total * grown.weights), max(peaks.values[0], at_atoms.max())


def _ceiling(rows: slice, ceilings: Floats, offsets: Floats) -> Term:
    """The multiplier of a ceiling near zero grows as its inverse root, so its row is scaled up."""
    scale = np.ones(len(ceilings)) if ceilings.min() <= 0 else np.sqrt(ceilings.max() / ceilings)
    return Term(rows, ceiling=scale * ceilings, offsets=scale * offsets, weight=scale)


def constant(value: float, atoms: Floats) -> Floats:
    """Return the same ceiling for each of some (atoms, parameters)."""
    return np.full(len(atoms), value)


def _excess(
    risk: Objective,
    ceiling: Objective,
    margin: float,
    limit: Limit | None,
    share: float,
    atoms: Floats,
) -> Floats:
    """How far the risk passes the lowered ceiling or limit, over what that was lowered by."""
    risks = risk(atoms)
    over = (risks - ceiling(atoms)) / margin
    if limit:
        theirs = limit.by * limit.risk(atoms)
        past = (risks - theirs - limit.floor) / (share * abs(theirs) + limit.floor / 2)
        over = np.maximum(over, past)
    return over + 1
