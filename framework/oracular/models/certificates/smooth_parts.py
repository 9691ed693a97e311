"""Writes a risk of several parameters as the largest of some parts that have no kinks.

Regret has a kink where the best action changes, and absolute loss has one wherever the target meets
an estimate. Polynomials could not follow those across a plane, but they can follow each part.
"""

import attrs
import numpy as np
import scipy

from oracular.arrays import Floats
from oracular.games.oracles import Objective
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.tables import risk_on
from oracular.models.statement.payoff import Payoff
from oracular.numerics.blocks import in_blocks

_MOST_KNOTS, _MOST_ESTIMATES = 4000, 100_000
_PROBES = 200  # atoms, and estimates


@attrs.frozen(eq=False)
class SummedRule:
    """A rule on a sample space.

    Attributes:
        space: The nodes.
        members: (members, nodes, outputs) values, of which the rule draws one member.
        multipliers: Those of the model's limits on moments, if it has any.
    """

    space: ProductGrid
    members: Floats
    multipliers: Floats | None

    def risk(self, payoff: Payoff) -> Objective:
        """Return its risk function."""
        return risk_on(payoff, self.space, self.members, self.multipliers)


def regrets(rule: SummedRule, payoff: Payoff) -> Objective:
    """Return a map from atoms to the (atoms, actions) regrets of a choice against each action."""
    risk = rule.risk(payoff)

    def parts(atoms: Floats) -> Floats:
        losses = payoff.loss.of_target(payoff.targets(atoms, atoms[:0]))
        gross = risk(atoms) + payoff.offsets(atoms)
        return np.asarray(gross[:, None] - payoff.weights(atoms)[:, None] * losses)

    return parts


@attrs.frozen(eq=False)
class RoundedRule:
    """A rule under absolute or pinball loss, with each estimate moved at random to a nearby knot.

    The move keeps the mean, so by Jensen's inequality it lowers no risk. With the estimates above
    the first k knots counted as too high and the rest as too low, the expected loss is linear in
    the target. The true one is the largest of those lines, over k.

    Attributes:
        rule: The rule before it is rounded.
        slopes: The loss for each unit by which an estimate is too high, and too low.
        knots: Sorted values, which span the estimates.
        chances: The (nodes, knots) chances of the rounded estimate, as a sparse array.
    """

    rule: SummedRule
    slopes: tuple[float, float]
    knots: Floats
    chances: "scipy.sparse.csr_array"

    @classmethod
    def of(
        cls, rule: SummedRule, payoff: Payoff, atoms: Floats, error: float
    ) -> "RoundedRule | None":
        """Round so that the risk rises by under `error` at `atoms`, if the loss is of that form."""
        estimates, atoms = rule.members[:, :, 0], _some_of(atoms)
        if estimates.size > _MOST_ESTIMATES:
            return None
        if (slopes := _slopes(payoff, atoms, _some_of(np.unique(estimates)))) is None:
            return None
        knots = _knots(rule, atoms, payoff.weights(atoms) * sum(slopes) / 4, error)
        if knots is None:
            return None
        places = np.interp(estimates, knots, np.arange(len(knots)))
        nodes, up = np.indices(estimates.shape)[1].ravel(), (places % 1).ravel()
        chances = scipy.sparse.csr_array(
            (
                np.append(1 - up, up) / len(estimates),
                (np.tile(nodes, 2), np.append(np.floor(places), np.ceil(places)).astype(np.intp)),
            ),
            shape=(rule.space.size, len(knots)),
        )
        return cls(rule, slopes, knots, chances)

    def risks(self, payoff: Payoff) -> Objective:
        """Return a map from atoms to (atoms, knots + 1) parts, whose largest is the risk."""
        space, (over, under) = self.rule.space, self.slopes

        def parts(atoms: Floats) -> Floats:
            errors = self.knots - payoff.targets(atoms, atoms[:0])[:, 0]
            below = np.zeros((len(atoms), len(self.knots) + 1))
            np.cumsum(errors * (space.masses(atoms) @ self.chances), axis=1, out=below[:, 1:])
            losses = over * below[:, -1:] - (over + under) * below
            rest = payoff.net(atoms, np.zeros(len(atoms)), self.rule.multipliers)
            return np.asarray(payoff.weights(atoms)[:, None] * losses + rest[:, None])

        return lambda atoms: in_blocks(parts, atoms, space.size)


def _some_of(rows: Floats) -> Floats:
    return np.asarray(rows[np.unique(np.linspace(0, len(rows) - 1, _PROBES).astype(np.intp))])


def _slopes(payoff: Payoff, atoms: Floats, estimates: Floats) -> tuple[float, float] | None:
    """Return them if the loss is proportional to the error on each side of the target."""
    targets = payoff.targets(atoms, atoms[:0])
    losses, errors = payoff.loss.each(estimates[:, None], targets), estimates - targets[:, 0]
    over, under = (
        float(losses[side].sum() / (abs(errors[side]).sum() or 1))
        for side in (errors > 0, errors < 0)
    )
    miss = abs(np.maximum(over * errors, -under * errors) - losses).max()
    return (over, under) if min(over, under) > 0 and miss <= 1e-12 * losses.max() else None


def _knots(rule: SummedRule, atoms: Floats, costs: Floats, error: float) -> Floats | None:
    """Choose knots among the estimates, or return None if too many would be needed.

    Rounding adds at most an atom's cost, times the distance between the knots around its target,
    times the chance of an estimate strictly between those two.
    """
    estimates = rule.members.ravel()
    order, (values, counts) = np.argsort(estimates), np.unique(estimates, return_counts=True)

    def cumulative(some: Floats) -> Floats:
        masses = rule.space.masses(some)[:, order % rule.space.size] / len(rule.members)
        return np.asarray(masses.cumsum(axis=1)[:, counts.cumsum() - 1])

    totals = costs[:, None] * in_blocks(cumulative, atoms, len(estimates))
    kept = np.unique([0, len(values) - 1])
    while len(kept) <= _MOST_KNOTS:
        first, last = kept[:-1], kept[1:]
        between = (totals[:, last - 1] - totals[:, first]).max(axis=0)
        if not (is_wide := between * np.diff(values[kept]) > error).any():
            return np.asarray(values[kept])
        kept = np.union1d(kept, (first + last)[is_wide] // 2)
    return None
