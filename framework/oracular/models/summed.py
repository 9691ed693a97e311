"""Models whose risks are sums: over every value of the data, or over quadrature nodes."""

import functools
import math

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.domains import Simplex
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch
from oracular.games.listings import Listing
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import Estimator, Prior, Rule
from oracular.games.tables import Equilibrium
from oracular.models import certificate, placing
from oracular.models.axes import Axis, Cells, Gauss, Listed
from oracular.models.data_range import DataRange
from oracular.models.game import Assessment, Rows, UsersEstimator
from oracular.models.likelihood import TOLERANCE, LikelihoodGame
from oracular.models.model import Model
from oracular.models.payoff import Payoff
from oracular.models.resolving import Resolved, resolving
from oracular.models.spaces import Product
from oracular.models.survey import Survey
from oracular.models.table_rule import TABLE, TableRule

_MOST_MEMBERS = 32
_UNSETTLED = 0.04  # a share of the risk: no error this large can be trusted
# The longest intervals, in standard deviations, on which the default is 1e-4 and 1e-3.
_LONGEST = {"moving": (12, 120), "kinked": (4.5, 70), "kinked on counts": (10, 20)}
_MOST_OUTCOMES = (400, 1400)  # with so few, any interval has those defaults
_LONGEST_KINKED = 450
_MOST_CELLS = {1: 60_000, 2: 40_000}  # by the number of axes in cells


class SummedGame(LikelihoodGame):
    certificate_share = 0.4

    def __init__(self, model: Model, found: Survey, payoff: Payoff) -> None:
        super().__init__(model, found, payoff)
        assert isinstance(found.space, Product)
        self.surveyed, self._spaces = found.space, dict[float, Product]()
        axes = found.space.axes
        self._stepped = [
            isinstance(a, Cells) or (isinstance(a, Gauss) and payoff.loss.jumps) for a in axes
        ]
        self.method = (
            Method.EXACT_SUM if all(isinstance(a, Listed) for a in axes) else Method.QUADRATURE
        )
        parameters = self.domain.dim - isinstance(self.domain, Simplex)
        # These converge slowly, since their least favourable priors have no gaps between atoms.
        self._moving = any(
            np.unique(self.family.at(found.pilots).support(statistic), axis=0).shape[0] > 1
            for axis, statistic in zip(axes, self.family.statistics, strict=True)
            if isinstance(axis, Cells)
        )
        if payoff.loss.kinked and found.length > _LONGEST_KINKED:
            raise InputError(
                f"the data tell apart {found.length:,.0f} standard deviations across the bounds, "
                f"and under a loss with a kink the limit is {_LONGEST_KINKED}: narrow the bounds"
            )
        gapless = self._moving or payoff.loss.kinked
        if self._moving or (payoff.loss.kinked and any(self._stepped)):
            self.tidying_rounds = 0
        if parameters > 2 or sum(self._stepped) > 1 or (parameters > 1 and gapless):
            self.tolerance = 1e-2
        elif gapless:
            self.tolerance = self._gapless_tolerance()

    def _gapless_tolerance(self) -> float:
        """The atoms needed grow as length / √tolerance, and the work as their square or cube."""
        length = self.survey.length
        if any(self._stepped):
            kind = "kinked" if self.payoff.loss.kinked else "moving"
            coarser = np.searchsorted(_LONGEST[kind], length)
        else:
            coarser = min(
                np.searchsorted(_LONGEST["kinked on counts"], length),
                np.searchsorted(_MOST_OUTCOMES, self.surveyed.size),
            )
        return (1e-4, 1e-3, 1e-2)[coarser]

    def along_interval(self, context: Context) -> MaxOracle:
        if self._moving:
            # The risk has a ripple between each pair of atoms, and they must be this close.
            points = 41 + self.survey.length * 0.6 / math.sqrt(context.tolerance)
            return GridSearch(round(min(points * context.effort, 10_000)), refinements=3)
        return super().along_interval(context)

    def space(self, tolerance: float) -> Product:
        if tolerance not in self._spaces:
            self._spaces[tolerance] = self._finer(tolerance)
        return self._spaces[tolerance]

    def rule_of(self, prior: Prior, found: Equilibrium, tolerance: float) -> Rule:
        values = self.values_of(found.actions.mean)[None]
        rule = TableRule(self.space(tolerance).axes, values, found.multipliers).to_rule()
        return attrs.evolve(rule, shared=rule.shared | {TOLERANCE: np.array([tolerance])})

    def working_risk(self, rule: Rule) -> Objective:
        table, space = self._condensed(rule)
        return self.risk_on(space, table.values, table.multipliers)

    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        return certificate.bayes_risk(self, self.space(context.tolerance), prior, context)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        table, space = self._condensed(rule)
        fine = space.with_axes(
            [
                axis if self._is_exact(index, axis) else axis.refined(2 * context.effort)
                for index, axis in enumerate(space.axes)
            ]
        )
        return certificate.worst_case(
            self, space, fine, table.on, table.multipliers, prior.atoms, context
        ).bound

    def assess(
        self,
        estimator: Rows,
        context: Context,
        hints: Floats | None = None,
        multipliers: Floats | None = None,
    ) -> Assessment:
        if (resolved := self._resolving(estimator, context)) is None:
            return super().assess(estimator, context, hints, multipliers)
        space = resolved.space

        def values(axes: tuple[Axis, ...]) -> Floats:
            return estimator(Product(self.family, axes).nodes)[None]

        fine = space.with_axes([axis.refined(2 * context.effort) for axis in space.axes])
        found = certificate.worst_case(
            self, space, fine, values, multipliers, self.survey.pilots, context
        )
        if found.bound.error > _UNSETTLED * abs(found.risk(self.survey.pilots)).max() > 0:
            raise InputError("the estimator's risk is infinite, or too slow to settle")
        if not resolved.spacing:
            return found
        scan = f"the estimator was scanned in steps of {resolved.spacing:.0e}"
        if resolved.is_complete:
            notes = [found.bound.note, f"{scan}, and must have no narrower spike"]
            bound = attrs.evolve(found.bound, note="; ".join(filter(None, notes)))
        else:
            note = f"{scan}, but a narrow feature of it could be missed"
            bound = attrs.evolve(found.bound, maximum=Maximum.SEARCHED, note=note)
        return attrs.evolve(found, bound=bound)

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        return self.with_range(rule).estimator(rng)

    def standalone(self, rule: Rule) -> Rule:
        return self.with_range(rule).to_rule()

    def with_range(self, rule: Rule) -> TableRule:
        """The rule as a table that knows which data the model can give."""
        return attrs.evolve(self.tabled(rule), data_range=self._data_range)

    def excludes(self, rows: Floats) -> Bools:
        """Which rows of data are all but impossible at every parameter value."""
        return self._data_range.excludes(rows)

    @functools.cached_property
    def _data_range(self) -> DataRange:
        return DataRange.of(self.survey)

    def rule_table(self, rule: Rule) -> Listing:
        return self.tabled(rule).listing(self.payoff.headings)

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        table, space = self._condensed(rule)
        return self.curves(self.risk_on(space, table.values, None), context)

    def risk_of(self, estimator: Rows, context: Context) -> Objective:
        if (resolved := self._resolving(estimator, context)) is None:
            return super().risk_of(estimator, context)
        return self.risk_on(resolved.space, estimator(resolved.space.nodes)[None], None)

    def _resolving(self, estimator: Rows, context: Context) -> Resolved | None:
        in_cells = self.payoff.loss.kinked or any(isinstance(a, Cells) for a in self.surveyed.axes)
        space = self.space(context.tolerance) if in_cells else self.surveyed
        estimator(space.nodes[:: max(space.size // 64, 1)])  # shows whether it broadcasts
        broadcasts = not isinstance(estimator, UsersEstimator) or estimator.source.broadcasts
        return resolving(space, estimator, self.family.at(self.survey.pilots), broadcasts)

    def _is_exact(self, index: int, axis: Axis) -> bool:
        """Whether a rule that is a table on this axis has the same risk on any finer one."""
        has_cdf = self.family.statistics[index].has_cdf
        return isinstance(axis, Cells) and has_cdf and not self.payoff.uses_data

    def _condensed(self, rule: Rule) -> tuple[TableRule, Product]:
        """The same rule and its space, with a long run of cells that act alike as one cell."""
        table = self.tabled(rule)
        axes = list(table.axes)
        values = table.values.reshape(len(table.values), *(len(each.nodes) for each in axes), -1)
        for index, axis in enumerate(axes):
            if self._is_exact(index, axis):
                rows = np.moveaxis(values, index + 1, 0).reshape(len(axis.nodes), -1)
                changes = (rows[1:] != rows[:-1]).any(axis=1) | np.diff(axis.rim)
                if changes.mean() < 0.25:
                    starts = np.flatnonzero(np.append(True, changes))
                    axes[index] = Cells(axis.points[np.append(starts, -1)], axis.bulk)
                    values = values.take(starts, index + 1)
        table = TableRule(
            tuple(axes), values.reshape(len(values), -1, values.shape[-1]), table.multipliers
        )
        # The driver's space remembers the laws at the points that its searches return to.
        for space in self._spaces.values():
            if all(map(Axis.matches, space.axes, axes)):
                return attrs.evolve(table, axes=space.axes), space
        return table, Product(self.family, axes)

    def tabled(self, rule: Rule) -> TableRule:
        """A randomised rule keeps evenly spaced members, and is certified as what it then is."""
        if rule.family == TABLE:
            return TableRule.of(rule)
        space, weights = self.space(float(rule.shared[TOLERANCE][0])), rule.members["weights"]
        step = -(-len(weights) // _MOST_MEMBERS)
        groups = weights[::step, None] if rule.randomised else weights[None]
        masses = space.masses(rule.shared["atoms"])
        values = np.array([self.bayes_values(rule, masses, space.nodes, group) for group in groups])
        return TableRule(space.axes, values, np.zeros(0))

    def _finer(self, tolerance: float) -> Product:
        """Cells of width h cost about h² / 12 of the risk. Polynomials need far less."""
        laws, axes = self.family.at(self.survey.pilots), list(self.surveyed.axes)
        if not any(self._stepped):
            higher = [attrs.evolve(a, order=12) if isinstance(a, Gauss) else a for a in axes]
            return self.surveyed if tolerance >= 1e-5 else Product(self.family, higher)
        width = math.sqrt(tolerance / sum(self._stepped))
        while True:
            cut = [
                placing.in_cells(axis, laws, statistic, width) if stepped else axis
                for axis, statistic, stepped in zip(
                    axes, self.family.statistics, self._stepped, strict=True
                )
            ]
            space = Product(self.family, cut)
            if space.size <= _MOST_CELLS[sum(self._stepped)] or width > 1:
                return space
            width *= 1.3
