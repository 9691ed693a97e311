"""The minimax game on many outcomes, most of which no atom of the prior makes likely."""

import functools
import itertools

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Simplex
from oracular.games.strategies import Prior
from oracular.games.tables import Actions, Equilibrium, FiniteProblem, Term
from oracular.models.grids.mean_rows import MeanRows, is_pooled, mean_rows
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey
from oracular.models.statement.parameter_sets import (
    simplex_lattice,
    spread_over,
)
from oracular.models.statement.payoff import Payoff

_FEWEST_NODES = 2000
_REWEIGHTINGS, _MOST_LIKELY, _MOST_RISKIEST = 40, 300, 150
_SAFE_SHARE, _BOLD_SHARE = 0.3, 10.0  # of the mean risk, in multiples of the tolerance


def needs_penalty(found: Survey, payoff: Payoff) -> bool:
    """Return whether a prior may leave most outcomes unlikely, and a mean risk is cheap to add."""
    parameters = found.domain.dim - isinstance(found.domain, Simplex)
    is_large = parameters > 1 and found.space.size >= _FEWEST_NODES
    return found.is_factored or (is_large and is_pooled(payoff))


class PenalisedMinimax:
    """The minimax game of a model, to a tolerance.

    Its criterion is the worst case plus a small share of the mean risk over the whole set. That
    share settles the rule at data which no atom makes likely, so few atoms are needed.
    """

    def __init__(self, found: Survey, payoff: Payoff, space: ProductGrid, tolerance: float) -> None:
        self._survey, self._payoff, self._tolerance = found, payoff, tolerance
        most = 2**15 if found.is_factored else min(2**27 // space.size, 2**12)
        self._rows = mean_rows(found, Prior.uniform(self._inside(1.2, most)), payoff, space, None)
        self._gapless: Prior | None = None
        if found.is_factored and space.has_cells:
            # Where a support moves, the least favourable prior has no gaps, and takes more atoms
            # than Newton's method can. So the mean is under a prior that is already close to it.
            self._gapless = near = self._reweighted(2.2, _REWEIGHTINGS // 2, _SAFE_SHARE)
            mixed = Prior(near.atoms, 0.9 * near.weights + 0.1 / len(near.atoms))
            self._rows = mean_rows(found, mixed, payoff, space, None)

    def on(self, atoms: Floats) -> FiniteProblem:
        """Return the game on some (atoms, parameters)."""
        return _OnAtoms(self._rows, self._payoff, atoms, self._tolerance)

    @functools.cached_property
    def likely_atoms(self) -> Floats:
        """The points of a grid near which the least favourable prior should lie."""
        if self._payoff.loss.jumps:
            return self._riskiest()
        if near := self._gapless:  # a systematic sample keeps the prior's shape
            counts = np.floor(2 * _MOST_LIKELY * np.cumsum(near.weights))
            return np.asarray(near.atoms[np.diff(counts, prepend=0) > 0])
        near = self._reweighted(0.7, _REWEIGHTINGS, _BOLD_SHARE)
        heavy = (near.weights * len(near.atoms) > min(_BOLD_SHARE * self._tolerance, 0.1)).sum()
        return np.asarray(near.atoms[np.argsort(-near.weights)[: min(heavy, _MOST_LIKELY)]])

    def fills(self) -> bool:
        """Return whether that prior covers so much of a box that it needs a whole grid of atoms."""
        weights = self._reweighted(0.7, _REWEIGHTINGS, _BOLD_SHARE).weights
        return bool((weights * len(weights) > 0.1).sum() > _MOST_LIKELY / 2)

    def _riskiest(self) -> Floats:
        """Points at which the rule of least mean risk is near its worst, and a few others."""
        problem = self.on(grid := self._inside(2.5, 2**16))
        risks = problem.risks(problem.bayes_actions(np.append(np.zeros(len(grid)), 1)[None]))[:-1]
        # A level keeps any symmetry of the model, on which the ties of equal arms depend.
        high = grid[risks >= np.sort(risks)[-_MOST_RISKIEST:][0] - 1e-9 * np.ptp(risks)]
        high = high[:: 1 + len(high) // (2 * _MOST_RISKIEST)]
        return np.unique(np.vstack([high, spread_over(self._survey.domain, 25)]), axis=0)

    def _reweighted(self, density: float, count: int, share: float) -> Prior:
        """A prior on a grid after `count` multiplicative steps, with a share of the mean risk."""
        grid = self._inside(density, 2**14)
        even = np.full(len(grid), 1 / len(grid))
        problem = _OnAtoms(self._rows, self._payoff, grid, self._tolerance).with_share(share)
        steps = problem.reweighted(even, self._tolerance / 10 / len(grid))
        return Prior(grid, next(itertools.islice(steps, count - 1, None)).weights[:-1])

    def _inside(self, density: float, most: int) -> Floats:
        """A grid within the constraints. A thin set may hold none of it, so it gets pilots too."""
        found, domain, pilots = self._survey, self._survey.domain, self._survey.pilots
        if isinstance(domain, Simplex):
            return simplex_lattice(domain.dim, (4 + found.length) * density, most)
        grid = found.grid(density, most) if found.steps else spread_over(domain, most)
        allowed = domain.allows(grid)
        return (
            grid if allowed.all() else np.vstack([grid[allowed], pilots[:: 1 + len(pilots) // 200]])
        )


class _OnAtoms(FiniteProblem):
    """The worst case on some atoms, plus a share of the mean risk in the table's last rows.

    The share raises the rule's risk under the prior above the prior's Bayes risk. That cost is at
    most the share itself, and usually a hundredth of it. So `solve` first tries a bolder share.
    """

    def __init__(self, rows: MeanRows, payoff: Payoff, atoms: Floats, tolerance: float) -> None:
        count, (table, self._unit), self._tolerance = len(atoms), rows.table(atoms), tolerance
        worst = Term(slice(count), offsets=payoff.offsets(atoms))
        mean = Term(slice(count, None), rows.shares, weight=_SAFE_SHARE * tolerance)
        self._limits = payoff.constraints(atoms)
        super().__init__(table, count + len(rows.shares), [worst, mean], self._limits, self._unit)

    def solve(self, start: Floats, tolerance: float, near: Actions | None = None) -> Equilibrium:
        if self.table.suits_reweighting:  # so many atoms leave the share little to do
            return super().solve(start, tolerance)
        share, plain = _BOLD_SHARE, self.with_share(0)
        for _ in range(4):
            found = self.with_share(share).solve(start, tolerance)
            start = found.weights[:-1]
            least = float(start @ plain.risks(plain.bayes_actions(start[None]))[:-1])
            cost = float(start @ plain.risks(found.actions)[:-1]) - least
            if cost <= (most := _SAFE_SHARE * self._tolerance * abs(least)):
                break
            share *= min(0.7 * most / cost, 0.3)
        return found

    def with_share(self, share: float) -> FiniteProblem:
        """Return the problem in which the mean risk has `share` times the tolerance as weight."""
        worst, mean = self.terms
        terms = [worst, attrs.evolve(mean, weight=share * self._tolerance)]
        return FiniteProblem(self.table, self._size, terms, self._limits, self._unit)
