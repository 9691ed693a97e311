"""The worst case of a rule by sums over a grid. The error is the change on finer nodes."""

from collections.abc import Callable

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound, Maximum
from oracular.games.context import Context
from oracular.games.oracles import Objective
from oracular.games.strategies import Prior
from oracular.models.certificates.search import Searches
from oracular.models.certificates.simulation import Assessment
from oracular.models.grids.adaptation import AdaptedGrid, adapted
from oracular.models.grids.axes import CellGrid, Grid
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey
from oracular.models.grids.table_rule import TableRule
from oracular.models.grids.tables import mean_loss, risk_on
from oracular.models.reductions.symmetry import folded
from oracular.models.statement.decision import UsersEstimator
from oracular.models.statement.rules import RowEstimator
from oracular.numerics.chebyshev import Piecewise

_ROUNDING = 1e-12
_DEGREE = 12
_MOST_KINKS = 400
_UNSETTLED = 0.04  # an error of this share of the risk cannot be trusted
_IF_SMOOTH = "by interpolation, so the risk must have no spike between its samples"


@attrs.frozen(eq=False)
class Sums:
    """Upper bounds for a model that has `grids`, from `searches` of its parameter set."""

    grids: Discretisation
    searches: Searches

    def upper_bound(self, rule: TableRule, prior: Prior, context: Context) -> Bound:
        """Bound the risk of a table, looking hardest at the atoms of `prior`."""
        grids, (table, space) = self.grids, self.grids.condensed(rule)
        finer = [
            axis if grids.is_exact(index, axis) else axis.refined(2 * context.effort)
            for index, axis in enumerate(space.axes)
        ]
        only_sorted = bool(grids.symmetry and all(map(grids.symmetry.is_respected_by, rule.values)))
        search = attrs.evolve(self, searches=attrs.evolve(self.searches, only_sorted=only_sorted))
        hints, fine = (folded(prior) if only_sorted else prior).atoms, space.with_axes(finer)
        return search._worst_case(space, fine, table.on, table.multipliers, hints, context).bound

    def risk_of(self, estimator: RowEstimator, context: Context) -> Objective | None:
        """Return any estimator's risk function, or None if no product grid can follow it."""
        if (found := self._adapted(estimator, context)) is None:
            return None
        return risk_on(self.grids.payoff, found.space, estimator(found.space.nodes)[None])

    def assess(self, estimator: RowEstimator, context: Context) -> Assessment | None:
        """Bound any estimator's risk, or return None if no product grid can follow it."""
        if (grid := self._adapted(estimator, context)) is None:
            return None
        space, pilots = grid.space, self.grids.survey.pilots

        def values(axes: tuple[Grid, ...]) -> Floats:
            return estimator(ProductGrid(space.family, axes).nodes)[None]

        fine = space.with_axes([axis.refined(2 * context.effort) for axis in space.axes])
        found = self._worst_case(space, fine, values, None, pilots, context)
        if found.bound.error > _UNSETTLED * abs(found.risk(pilots)).max() > 0:
            raise InputError("the estimator's risk is infinite, or too slow to settle")
        if not grid.spacing:
            return found
        scan = f"the estimator was scanned in steps of {grid.spacing:.0e}"
        if grid.is_complete:
            notes = [found.bound.note, f"{scan}, and must have no narrower spike"]
            bound = attrs.evolve(found.bound, note="; ".join(filter(None, notes)))
        else:
            note = f"{scan}, but a narrow feature of it could be missed"
            bound = attrs.evolve(found.bound, maximum=Maximum.SEARCHED, note=note)
        return attrs.evolve(found, bound=bound)

    def _adapted(self, estimator: RowEstimator, context: Context) -> AdaptedGrid | None:
        grids, space = self.grids, self.grids.coarse
        if grids.payoff.loss.kinked or any(isinstance(axis, CellGrid) for axis in space.axes):
            space = grids.space(context.tolerance)
        estimator(space.nodes[:: max(space.size // 64, 1)])  # shows whether it broadcasts
        broadcasts = not isinstance(estimator, UsersEstimator) or estimator.source.broadcasts
        return adapted(space, estimator, space.family.at(grids.survey.pilots), broadcasts)

    def _worst_case(
        self,
        space: ProductGrid,
        fine: ProductGrid,
        values: Callable[[tuple[Grid, ...]], Floats],
        multipliers: Floats | None,
        hints: Floats,
        context: Context,
    ) -> Assessment:
        """`values` gives a rule's members on any grids. Where `space` is exact, `fine` is it."""
        payoff, survey, members = self.grids.payoff, self.grids.survey, values(fine.axes)
        risk, domain = risk_on(payoff, fine, members, multipliers), survey.domain
        peaks = self.searches.final(context).maximise(risk, domain, context.rng, hints)

        checked = np.concatenate([peaks.points[:200], survey.pilots])
        risks = risk(checked)
        size = float(abs(risks).max())
        errors = _ROUNDING * size + 3 * self._from_the_tails(fine, members, checked, size)
        errors += payoff.rounding(checked, fine.nodes)
        if fine is not space:
            coarse = risk_on(payoff, space, values(space.axes), multipliers)
            errors += 2 * abs(risks - coarse(checked))
        top, error = float(max(peaks.values[0], risks.max())), float(errors.max())
        curve, seen = None, top
        if domain.dim == 1:
            places = survey.discontinuities.get(0, np.zeros(0))
            is_parameter = self.searches.problem.model.target is None
            if payoff.loss.kinked and is_parameter and members.size <= _MOST_KINKS:
                # The risk bends wherever the parameter meets an estimate.
                places = np.union1d(places, members.clip(domain.low, domain.high))
            curve, seen = _interpolated(survey, risk, places, size, context)
        margin = size * context.tolerance * 1e-3  # a search ends near a peak, and not on it
        bound = Bound(
            max(top, seen) + error + margin, fine.method, error + margin, Maximum.SEARCHED
        )
        if curve is not None:
            error += 2 * curve.tail
            top = max(top, curve.ceiling(margin))
            bound = Bound(
                top + error, fine.method, error + margin, Maximum.BOUNDED, note=_IF_SMOOTH
            )
        return Assessment(risk, bound, peaks.points[0])

    def _from_the_tails(
        self, space: ProductGrid, members: Floats, atoms: Floats, size: float
    ) -> Floats:
        """The risk that the outermost nodes bring, which stands for what lies beyond them."""
        if not space.rim.any():
            return np.zeros(len(atoms))
        losses = mean_loss(self.grids.payoff, space, members, space.rim.astype(float))(atoms)
        tails = np.multiply(self.grids.payoff.weights(atoms), np.abs(losses))
        if tails.max() > 0.01 * size:
            what = "gave tails in which the estimator's risk is infinite, or too slow to settle,"
            raise space.family.function.fault(atoms[tails.argmax()], what)
        return tails


class _Rough(Exception):
    """The risk curve takes too many points to resolve."""


def _interpolated(
    survey: Survey, risk: Objective, places: Floats, size: float, context: Context
) -> tuple[Piecewise | None, float]:
    """The risk over the whole interval, unless it is too rough to follow; and the highest seen."""
    domain, allowed = survey.domain, context.tolerance * 1e-2 / context.effort
    pieces = round(4 + survey.length / 1.5) * context.effort
    budget, highest = 20_000 + 100 * pieces + 30 * len(places), -np.inf

    def counted(points: Floats) -> Floats:
        nonlocal budget, highest
        if (budget := budget - len(points)) < 0:
            raise _Rough
        risks = risk(domain.project(points[:, None]))
        highest = max(highest, float(risks.max()))
        return risks

    breaks = np.union1d(domain.from_unit(np.linspace(0, 1, pieces + 1)[:, None]), places)
    try:
        curve = Piecewise.resolving(counted, breaks, _DEGREE, allowed, size)
    except _Rough:
        return None, highest
    resolved = curve.tail <= 2 * allowed * size and (np.diff(curve.breaks) > 0).all()
    return curve if resolved else None, highest
