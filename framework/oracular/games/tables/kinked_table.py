"""The table of a convex loss with kinks, such as absolute error, as a banded linear program."""

from typing import NamedTuple

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.games.tables.convex_table import ConvexTable, PairLoss, knots_between
from oracular.games.tables.linear_table import LinearTable
from oracular.games.tables.table import LEAST_WEIGHT, Actions
from oracular.numerics.linear_program import NEGLIGIBLE, Effects

_EVEN_KNOTS = 256
_NODES_IN_A_BAND = 96
_REACH = 5  # the intervals that are first freed on each side of an estimate


class _Band(NamedTuple):
    """Nodes with similar estimates, and the run of atoms (sorted by target) that can give them."""

    nodes: Ints
    atoms: slice
    mass: Floats  # (nodes, atoms)


class KinkedTable(LinearTable, ConvexTable):
    """A convex loss with kinks, taken as linear between knots. Arguments are as for `ConvexTable`.

    A variable says how much of one interval between knots lies below the estimate. Every atom's
    slopes rise, so filling the intervals in order is best for all atoms at once.
    """

    def __init__(self, log_mass: Floats, targets: Floats, loss: PairLoss) -> None:
        super().__init__(log_mass, targets, loss)
        self._order = np.argsort(targets)
        knots, ordered = np.unique(targets), self._targets[self._order]
        ends, middles = (loss(x, ordered) for x in (knots, (knots[1:] + knots[:-1]) / 2))
        if not np.allclose(2 * middles, ends[:, 1:] + ends[:, :-1], 1e-9, 1e-9 * abs(ends).max()):
            knots = np.union1d(knots, knots_between(knots[0], knots[-1], _EVEN_KNOTS))
            ends = loss(knots, ordered)
        self._knots, self._ends, self.extra = knots, ends, np.diff(ends)
        self._own_knots, self._bands = np.searchsorted(knots, ordered[:, 0]), []
        # With several statistics, neighbouring nodes need not have neighbouring estimates.
        ranked = np.argsort(targets @ self.mass / self.mass.sum(axis=0).clip(1e-300), kind="stable")
        for start in range(0, len(ranked), _NODES_IN_A_BAND):
            nodes = ranked[start : start + _NODES_IN_A_BAND]
            mass = self.mass[np.ix_(self._order, nodes)]
            mass[mass < NEGLIGIBLE] = 0
            atoms = _span(mass.T > 0) if mass.any() else slice(0, 1)
            self._bands.append(_Band(nodes, atoms, mass[atoms].T.copy()))

    def actions_of(self, rule: Floats) -> Actions:
        return Actions((self._knots[0] + rule @ np.diff(self._knots))[:, None])

    def bayes_variables(self, weights: Floats) -> Floats:
        weights = np.maximum(weights, LEAST_WEIGHT)[self._order]
        rule = np.zeros((self.mass.shape[1], self.extra.shape[1]))
        for nodes, atoms, mass in self._bands:
            low, high = self._own_knots[atoms][[0, -1]]
            rule[nodes, :low] = 1
            rule[nodes, low:high] = (mass * weights[atoms]) @ self.extra[atoms, low:high] < 0
        return rule

    def variables_of(self, actions: Actions) -> Floats:
        return np.asarray((actions.mean - self._knots[:-1]) / np.diff(self._knots)).clip(0, 1)

    def free_variables(self, weights: Floats, rule: Floats, before: Bools, tries: int) -> Bools:
        """Free the intervals near each estimate, and on a retry those up to the Bayes estimate."""
        estimates = rule.sum(axis=1, keepdims=True)
        wanted = self.bayes_variables(weights).sum(axis=1, keepdims=True) if tries else estimates
        places, reach = np.arange(rule.shape[1]) + 0.5, _REACH * 1.3**tries
        wanted = wanted.clip(estimates - 10 * reach, estimates + 10 * reach)
        low, high = np.minimum(estimates, wanted) - reach, np.maximum(estimates, wanted) + reach
        return np.asarray((low < places) & (places < high) | ((rule > 0.5) != (places < estimates)))

    def linear_risks(self, rule: Floats) -> Floats:
        risks = np.zeros(len(self.mass))
        for nodes, atoms, mass in self._bands:
            # Every node of the band has filled the intervals before `low`, and none after `high`.
            low = int(np.append(rule[nodes].min(axis=0) < 1, True).argmax())
            high = max(_span(rule[nodes] > 0).stop, low)
            losses = self._ends[atoms, low] + rule[nodes, low:high] @ self.extra[atoms, low:high].T
            risks[self._order[atoms]] += self.node_scale[nodes] @ (mass * losses)
        return risks

    def effects(self, free: Bools, scale: float) -> Effects:
        widths, parts, counts = np.diff(self._knots), [], free.sum(axis=1)
        starts = counts.cumsum() - counts
        for nodes, atoms, mass in self._bands:
            knots = _span(free[nodes])
            mask, rises = free[nodes, knots], self.extra[atoms, knots].T
            slopes = rises / widths[knots, None]
            noise = 1e-14 * abs(self._ends[atoms, knots]).max(initial=0)
            straight = widths[knots, None] * slopes[widths[knots].argmax()] if mask.size else rises
            bent = _span(abs(rises - straight) > noise + 1e-9 * abs(rises))
            variables = (starts[nodes, None] + mask.cumsum(axis=1) - 1)[mask]
            scaled = mass * (scale * self.node_scale[nodes, None])
            scaled[scaled * abs(self.extra[atoms]).max(initial=0) < 1e-20] = 0
            parts.append(_Part(variables, mask, widths[knots], atoms, scaled, slopes, bent))
        return _BandedEffects(parts, self._order)


class _Part(NamedTuple):
    """The free variables of one band. The effect of each is width × mass × slope."""

    variables: Ints  # their places among all the free variables
    mask: Bools  # (nodes, intervals)
    widths: Floats  # (intervals,)
    atoms: slice
    mass: Floats  # (nodes, atoms)
    slopes: Floats  # (intervals, atoms)
    bent: slice  # the other atoms have the same slope on all these intervals

    def spread(self, values: Floats) -> Floats:
        """Place the band's part of some (variables,) values on its (nodes, intervals)."""
        placed = np.zeros(self.mask.shape)
        placed[self.mask] = values[self.variables]
        return placed


class _BandedEffects:
    """The `Effects` of a `KinkedTable`, whose cost grows with the nodes and not the variables."""

    def __init__(self, parts: list[_Part], order: Ints) -> None:
        self._parts, self._order, self._ranks = parts, order, np.argsort(order)
        self.shape = (2, sum(len(part.variables) for part in parts))

    def values(self, shares: Floats) -> Floats:
        total = np.zeros(len(self._order))
        for part in self._parts:
            means = (part.spread(shares[1]) * part.widths).T @ part.mass
            total[part.atoms] += np.einsum("ka,ka->a", means, part.slopes)
        return total[self._ranks]

    def prices(self, weights: Floats) -> Floats:
        prices, weights = np.zeros(self.shape), weights[self._order]
        for part in self._parts:
            slopes = part.mass @ (part.slopes * weights[part.atoms]).T
            prices[1, part.variables] = (slopes * part.widths)[part.mask]
        return prices

    def curvature(self, ease: Floats) -> Floats:
        """Split each node's sum into the square of its mean slopes, and their scatter about it.

        The scatter is zero but for the few atoms whose loss bends near the estimate.
        """
        total, ease = np.zeros((len(self._order),) * 2), ease[0] * ease[1] / ease.sum(axis=0)
        for part in self._parts:
            weights, bent = part.spread(ease) * part.widths**2, part.bent
            sums = np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
            means, block = weights / sums @ part.slopes, total[part.atoms, part.atoms]
            root = np.sqrt(sums) * part.mass * means
            block += root.T @ root
            nodes, intervals = np.nonzero(part.mask)
            root = (part.slopes[intervals, bent] - means[nodes, bent]) * part.mass[nodes, bent]
            root *= np.sqrt(weights[part.mask])[:, None]
            block[bent, bent] += root.T @ root
        return total.take(self._ranks, axis=0).take(self._ranks, axis=1)


def _span(marked: Bools) -> slice:
    """The shortest slice of columns that holds every marked entry of a matrix."""
    places = np.flatnonzero(marked.any(axis=0))
    return slice(places[0], places[-1] + 1) if len(places) else slice(0, 0)
