"""The worst case of a rule by sums over a grid. The error is the change on finer nodes."""

from collections.abc import Callable

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound, Maximum
from oracular.games.branch_and_bound import BranchAndBound, Ceiling
from oracular.games.context import Context
from oracular.games.oracles import Objective
from oracular.games.strategies import Prior
from oracular.models.certificates.enclosure import Enclosures, ModelRisk
from oracular.models.certificates.search import Searches
from oracular.models.certificates.simulation import Assessment
from oracular.models.grids.adaptation import AdaptedGrid, adapted
from oracular.models.grids.axes import CellGrid, Grid
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.placement import MOST_NODES
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.table_rule import TableRule
from oracular.models.grids.tables import mean_loss, risk_on
from oracular.models.reductions.symmetry import folded
from oracular.models.statement.decision import UsersEstimator
from oracular.models.statement.rules import RowEstimator

_ROUNDING = 1e-12
_UNSETTLED = 0.04  # an error of this share of the risk cannot be trusted


@attrs.frozen(eq=False)
class Sums:
    """Upper bounds for a model that has `grids`: from `enclosures`, or failing that `searches`."""

    grids: Discretisation
    searches: Searches
    enclosures: Enclosures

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
        found = search._worst_case(space, fine, table.on, table.multipliers, hints, context)
        return found.bound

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
        if space.size > MOST_NODES * (4 if broadcasts else 1):
            return None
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
        risk = ModelRisk(payoff, fine, members, multipliers, self.enclosures)
        points, risks, ceiling = self._highest(risk, hints, context)

        order = np.argsort(-risks, kind="stable")
        checked = np.concatenate([points[order[:200]], survey.pilots])
        size, risks = float(abs(risks).max()), risk(checked)
        errors = _ROUNDING * size + 3 * self._from_the_tails(fine, members, checked, size)
        errors += payoff.rounding(checked, fine.nodes)
        if fine is not space:
            coarse = risk_on(payoff, space, values(space.axes), multipliers)
            errors += 2 * abs(risks - coarse(checked))
        # A search ends near a peak and not on it, and may pass over one that is nearly as high.
        top, error = risks[0], errors.max() + size * context.tolerance * (1e-3 if ceiling else 1e-2)
        context.peaks.append(checked[: 1 if ceiling else 16])
        bound = Bound(top + error, fine.method, error, Maximum.SEARCHED)
        if ceiling is not None:
            error += max(ceiling.value - top, 0)
            bound = Bound(top + error, fine.method, error, Maximum.BOUNDED, note=_note(ceiling))
        return Assessment(risk, bound, checked[0])

    def _highest(
        self, risk: ModelRisk, hints: Floats, context: Context
    ) -> tuple[Floats, Floats, Ceiling | None]:
        """Return points among which is the highest found, their risks, and a tight bound if any."""
        domain, tolerance = self.grids.survey.domain, context.tolerance * 1e-2 / context.effort
        points = np.concatenate([hints, self.grids.survey.pilots])
        risks = risk(points)
        ceiling = BranchAndBound(tolerance=tolerance).ceiling(risk, domain, points, risks)
        if ceiling is not None:
            points = np.concatenate([points, ceiling.peak.points])
            risks = np.append(risks, ceiling.peak.values)

        def is_tight() -> bool:
            excess, size = (ceiling.value if ceiling else np.inf) - risks.max(), abs(risks).max()
            return bool(-1e-3 * tolerance * size <= excess <= 5 * tolerance * size)

        if not is_tight() or context.second_search is not None:
            peaks = self.searches.thorough(context).maximise(risk, domain, context.rng, hints)
            points, risks = np.concatenate([points, peaks.points]), np.append(risks, peaks.values)
        return points, risks, ceiling if is_tight() else None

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


def _note(ceiling: Ceiling) -> str:
    """Say what a bounded maximum rests on."""
    cover = ceiling.cover
    if not cover.is_exact:
        return "by interpolation, so the risk must have no spike between its samples"
    if (cover.enclosure.low == cover.enclosure.high).all():
        return "the risk was computed at every parameter value"
    proof = "proved by Bernstein coefficients, as the model's functions match polynomials"
    return proof + ("; the boundaries were interpolated" if cover.margins else "")
