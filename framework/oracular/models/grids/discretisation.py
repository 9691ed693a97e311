"""The product grids of one model, as fine as each tolerance needs, and the oracle's view of one."""

import functools
import math

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Box
from oracular.games.oracles import Objective
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import Equilibrium, FiniteProblem, Table, Tabulation
from oracular.models.grids import placement
from oracular.models.grids.axes import CellGrid, GaussGrid, Grid
from oracular.models.grids.data_range import data_range
from oracular.models.grids.filling import with_more_lines
from oracular.models.grids.penalised import PenalisedMinimax, needs_penalty
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey
from oracular.models.grids.table_rule import DataRange, TableRule
from oracular.models.grids.tables import minimax_on, risk_on
from oracular.models.reductions.symmetry import Symmetry
from oracular.models.statement.parameter_sets import lattice_of
from oracular.models.statement.payoff import Payoff

_MOST_MEMBERS = 32
_FEW_ATOMS = 30  # with these and four for each standard deviation, no first guess is needed
_FEW_OUTCOMES = 200  # a prior needs about one atom for each, which exchanges soon find
_MOST_CELLS = {1: 60_000, 2: 40_000}  # by the number of statistics that are cut into cells


@attrs.frozen(eq=False)
class GridBayesRule(BayesRule):
    """Bayes rules on the grid for `tolerance`. A result holds their `TableRule` instead."""

    family = "bayes-on-grid"

    tolerance: float


class Discretisation:
    """The grids of a model whose statistics are independent and few enough to sum over.

    Attributes:
        survey: The first look at the model.
        payoff: Its loss.
        symmetry: The reduction of its tables, if it has one.
        coarse: The survey's own grid, which suits smooth rules.
        is_penalised: Whether its minimax game has a share of the mean risk added.
        stepped: For each statistic, whether rules are step functions of it, on cells.
        has_dense_prior: Whether a kinked loss calls for atoms all along an interval.
        support_moves: Whether the support of a continuous statistic depends on the parameter.
    """

    def __init__(self, survey: Survey, payoff: Payoff, symmetry: Symmetry | None) -> None:
        assert isinstance(survey.space, ProductGrid)
        self.survey, self.payoff, self.symmetry = survey, payoff, symmetry
        self.coarse, self._family = survey.space, survey.space.family
        self._spaces: dict[float, ProductGrid] = {}
        self.penalised = functools.lru_cache(1)(self._penalised)
        self.is_penalised = not symmetry and needs_penalty(survey, payoff)
        self.stepped = [
            isinstance(axis, CellGrid) or (isinstance(axis, GaussGrid) and payoff.loss.jumps)
            for axis in self.coarse.axes
        ]
        self.has_dense_prior = (
            payoff.loss.kinked
            and survey.domain.dim == 1
            and not payoff.constrained
            and (any(self.stepped) or self.coarse.size > _FEW_OUTCOMES)
        )
        self.support_moves = any(
            len(np.unique(self._family.at(survey.pilots).support(statistic), axis=0)) > 1
            for axis, statistic in zip(self.coarse.axes, self._family.statistics, strict=True)
            if isinstance(axis, CellGrid)
        )

    @functools.cached_property
    def data_range(self) -> DataRange:
        """The values of the statistics that some parameter can give."""
        return data_range(self.survey)

    def space(self, tolerance: float) -> ProductGrid:
        """Return the grid on which a rule can come within `tolerance` of the minimax risk."""
        if tolerance not in self._spaces:
            self._spaces[tolerance] = self._finer(tolerance)
        return self._spaces[tolerance]

    def minimax_on(self, atoms: Floats, tolerance: float) -> FiniteProblem:
        """Return the game on some (atoms, parameters), on the grid for `tolerance`."""
        if self.is_penalised:
            return self.penalised(tolerance).on(atoms)
        return minimax_on(self.payoff, atoms, self.space(tolerance), self.symmetry)

    @functools.cached_property
    def prior_fills(self) -> bool:
        """Whether the least favourable prior is sought on a grid over the whole box.

        With fewer targets than parameters, it gathers along a curve or a surface instead.
        """
        payoff, domain = self.payoff, self.survey.domain
        is_box = self.survey.is_factored and isinstance(domain, Box) and not lattice_of(domain)
        is_smooth = not (payoff.loss.jumps or payoff.constrained or self.coarse.has_cells)
        has_all = len(payoff.headings) >= domain.dim
        return is_box and is_smooth and has_all and self._penalised(1e-4).fills()

    def _penalised(self, tolerance: float) -> PenalisedMinimax:
        return PenalisedMinimax(self.survey, self.payoff, self.space(tolerance), tolerance)

    def values_of(self, actions: Floats) -> Floats:
        """Return a rule's (nodes, outputs) values, given the mean actions on a table."""
        values = self.payoff.loss.outward(actions)
        return self.symmetry.invert(values) if self.symmetry else values

    def table_rule(self, reply: Rule) -> TableRule:
        """Return a reply as a table. Of a randomised one, it keeps 32 evenly spaced members."""
        if isinstance(reply, TableRule):
            return reply
        assert isinstance(reply, GridBayesRule)
        space, weights = self.space(reply.tolerance), reply.weights
        step = -(-len(weights) // _MOST_MEMBERS)
        groups = weights[::step, None] if reply.randomised else weights[None]
        problem = self.minimax_on(reply.atoms, reply.tolerance)
        values = np.array([self.values_of(problem.bayes_actions(group).mean) for group in groups])
        return TableRule(space.axes, values, np.zeros(0), self.payoff.headings)

    def is_exact(self, index: int, axis: Grid) -> bool:
        """Return whether refining this grid of statistic `index` leaves a table's risk the same."""
        has_cdf = self._family.statistics[index].has_cdf
        return isinstance(axis, CellGrid) and has_cdf and not self.payoff.uses_data

    def condensed(self, rule: TableRule) -> tuple[TableRule, ProductGrid]:
        """Return the same rule with each long run of equal cells merged, and its sample space."""
        axes = list(rule.axes)
        values = rule.values.reshape(len(rule.values), *(len(each.nodes) for each in axes), -1)
        for index, axis in enumerate(axes):
            if self.is_exact(index, axis):
                rows = np.moveaxis(values, index + 1, 0).reshape(len(axis.nodes), -1)
                changes = (rows[1:] != rows[:-1]).any(axis=1) | np.diff(axis.rim)
                if changes.mean() < 0.25:
                    starts = np.flatnonzero(np.append(True, changes))
                    axes[index] = CellGrid(axis.points[np.append(starts, -1)], axis.bulk)
                    values = values.take(starts, index + 1)
        # The driver's space has cached the laws at the points that its searches return to.
        known = (it for it in self._spaces.values() if all(map(Grid.matches, it.axes, axes)))
        space = next(known, None) or ProductGrid(self._family, axes)
        values = values.reshape(len(values), -1, values.shape[-1])
        return attrs.evolve(rule, axes=space.axes, values=values), space

    def _finer(self, tolerance: float) -> ProductGrid:
        """Cells of width h add about h² / 12 to the risk. Polynomials need far fewer nodes."""
        family, axes = self._family, self.coarse.axes
        if not any(self.stepped):
            higher = [attrs.evolve(a, order=12) if isinstance(a, GaussGrid) else a for a in axes]
            return self.coarse if tolerance >= 1e-5 else ProductGrid(family, higher)
        laws, width = family.at(self.survey.pilots), math.sqrt(tolerance / sum(self.stepped))
        while True:
            cut = [
                placement.in_cells(axis, laws, statistic, width) if cells else axis
                for axis, statistic, cells in zip(
                    axes, family.statistics, self.stepped, strict=True
                )
            ]
            space = ProductGrid(family, cut)
            most = placement.MOST_NODES if self.survey.is_factored else 0
            if space.size <= max(most, _MOST_CELLS[sum(self.stepped)]) or width > 1:
                return space
            width *= 1.3


class GridTabulation(Tabulation):
    """What the table oracle sees of a model: its tables on the grid for one tolerance."""

    def __init__(self, grids: Discretisation, tolerance: float) -> None:
        self._grids, self._tolerance, self._space = grids, tolerance, grids.space(tolerance)

    def table(self, atoms: Floats) -> Table:
        return self.finite_problem(atoms).table

    def finite_problem(self, atoms: Floats) -> FiniteProblem:
        return self._grids.minimax_on(atoms, self._tolerance)

    def with_own_atoms(self, start: Prior) -> Prior:
        if not self._grids.prior_fills:
            return start
        return with_more_lines(start, self.finite_problem, self._tolerance)

    def solve(self, start: Prior, tolerance: float) -> Equilibrium:
        """Under a kinked loss, start from the rule that is optimal on a third of the atoms."""
        near, count = None, len(start.atoms)
        if self._grids.has_dense_prior and count > _FEW_ATOMS + 4 * self._grids.survey.length:
            kept = np.linspace(0, count - 1, count // 3).round().astype(np.intp)
            some = Prior.uniform(np.sort(start.atoms, axis=0)[kept])
            near = self.solve(some, 4 * tolerance).actions
        return self.cached_problem(start.atoms).solve(start.weights, tolerance, near)

    def bayes_rule(self, prior: Prior) -> Rule:
        return GridBayesRule(prior.atoms, prior.weights[None], self._tolerance)

    def optimal_rule(self, prior: Prior, found: Equilibrium) -> Rule:
        values = self._grids.values_of(found.actions.mean)[None]
        return TableRule(self._space.axes, values, found.multipliers, self._grids.payoff.headings)

    def reply_risk(self, rule: Rule) -> Objective:
        table, space = self._grids.condensed(self._grids.table_rule(rule))
        return risk_on(self._grids.payoff, space, table.values, table.multipliers)
