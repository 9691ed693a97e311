"""Enclosures of a model's risk functions, for `BranchAndBound`."""

import contextlib
import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.branch_and_bound import MOST_REAL_PARAMETERS, Cover
from oracular.games.oracles import Objective
from oracular.models.certificates.chart_enclosures import ChartEnclosures, Piece, is_in
from oracular.models.certificates.charts import Chart, chart_of, logarithmic, triangulated
from oracular.models.certificates.smooth_parts import RoundedRule, SummedRule, regrets
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.spaces import ProductGrid
from oracular.models.statement.constraints import ConstrainedSet
from oracular.models.statement.log_scale import LogScale
from oracular.models.statement.payoff import Payoff

_MATCHED = 1e-9  # of the risk: pieces that fall short of it by more are not its pieces

Regions: TypeAlias = list[tuple[Payoff, list[Objective]]]
"""The payoff in each region of the parameters, with functions whose margins are all ≥ 0 there."""


class Enclosures:
    """Encloses the risks of a model that has `grids`, and whose steep bounds are on `scale`."""

    def __init__(self, grids: Discretisation, scale: LogScale) -> None:
        self._grids, self._scale, self._domain = grids, scale, grids.survey.domain

    def cover(
        self, risk: "ModelRisk", points: Floats, values: Floats, tolerance: float
    ) -> list[Cover] | None:
        """Return covers of a risk that takes `values` at `points`, or None if it is too costly."""
        if (plain := self._plain) is None:
            return None
        if not any(plain.chart.is_real):
            return [found] if (found := plain.at_every_value(risk)) else None
        payoff, rule = self._grids.payoff, risk.rule
        whole = Piece(rule, payoff, risk, [], points, values[:, None], float(values.max()))
        parts_under = self._parts_under(rule, points, 4 * tolerance * float(abs(values).max()))
        if len(regions := self._regions) > 1:
            with contextlib.suppress(InputError):  # a branch need not be defined beyond its region
                if covers := self._in_pieces(whole, parts_under or rule.risk, regions, tolerance):
                    return covers
        if parts_under:
            return self._in_pieces(whole, parts_under, [(payoff, [])], tolerance)
        return [found] if (found := self._cover_of(whole, tolerance)) else None

    def _parts_under(
        self, rule: SummedRule, points: Floats, error: float
    ) -> Callable[[Payoff], Objective] | None:
        """Return a map from a payoff to its smooth parts, if the loss gives the risk kinks."""
        payoff = self._grids.payoff
        if self._domain.dim == 1:  # along a line, halving follows any kink
            return None
        if payoff.offset_is_least_loss:
            return functools.partial(regrets, rule)
        rounded = RoundedRule.of(rule, payoff, points, error) if payoff.loss.kinked else None
        return rounded.risks if rounded else None

    def _in_pieces(
        self,
        whole: Piece,
        parts_under: Callable[[Payoff], Objective],
        regions: Regions,
        tolerance: float,
    ) -> list[Cover] | None:
        """Return a cover for each region, if their parts reach the risk at every point checked."""
        assert self._plain is not None
        more = self._plain.chart.onto(self._plain.checked)
        points = np.vstack([whole.points, more[self._domain.allows(more)]])
        reached, pieces = np.full(len(points), -np.inf), []
        for payoff, region in regions:
            inside = is_in(region, points)
            parts, share = parts_under(payoff), len(regions) ** -0.5
            # An empty region gets no point, but one evaluation shows how many parts there are.
            some = points[inside] if inside.any() else points[:1]
            values = parts(some).reshape(len(some), -1)[: inside.sum()]
            reached[inside] = np.maximum(reached[inside], values.max(axis=1))
            given = slice(inside[: len(whole.points)].sum())
            known = some[given], values[given]
            pieces.append(Piece(whole.rule, payoff, parts, region, *known, whole.floor, share))
        risks = whole.parts(points)
        if not (risks - reached).max() <= _MATCHED * abs(risks).max():
            return None
        covers = []
        for piece in pieces:
            if (found := self._cover_of(piece, tolerance)) is None:
                return None
            covers.append(found)
        return covers

    def _cover_of(self, piece: Piece, tolerance: float) -> Cover | None:
        def cover_on(first: ChartEnclosures, second: ChartEnclosures) -> Cover | None:
            return first.polynomial(piece) or second.interpolant(piece, tolerance)

        plain = self._plain
        assert plain is not None
        if plain.chart.limits is None:
            return cover_on(plain, self._stretched or plain)
        # These charts reach outside the constraints, where the model need not be defined.
        with contextlib.suppress(InputError):
            return cover_on(plain, self._stretched or plain)
        with contextlib.suppress(InputError):
            return cover_on(self._inside, self._inside) if self._inside else None
        return None

    @functools.cached_property
    def _regions(self) -> Regions:
        """One for each branch of the payoff and each way to meet the constraints."""
        domain, payoff = self._domain, self._grids.payoff
        if domain.dim == 1:  # the survey has found the kinks and the jumps already
            return []
        branches: Regions = [(each, [margins]) for each, margins in payoff.branches(domain.dim)]
        branches = branches if len(branches) > 1 else [(payoff, [])]
        ways = domain.alternatives() if isinstance(domain, ConstrainedSet) else [[]]
        return [(each, region + way) for each, region in branches for way in ways]

    @functools.cached_property
    def _plain(self) -> ChartEnclosures | None:
        return self._on(chart_of(self._domain))

    @functools.cached_property
    def _stretched(self) -> ChartEnclosures | None:
        """Along a line, halving reaches a steep bound soon enough. In a plane it does not."""
        if self._plain is None or not self._scale.is_steep or self._domain.dim == 1:
            return None
        return self._on(logarithmic(self._plain.chart, self._scale))

    @functools.cached_property
    def _inside(self) -> ChartEnclosures | None:
        return self._on(triangulated(self._domain))

    def _on(self, chart: Chart | None) -> ChartEnclosures | None:
        if chart is None or sum(chart.is_real) > MOST_REAL_PARAMETERS:
            return None
        return found if (found := ChartEnclosures(self._grids, chart)).is_affordable else None


class ModelRisk:
    """The risk of a rule that draws one of its (members, nodes, outputs). It is `Enclosable`."""

    def __init__(
        self,
        payoff: Payoff,
        space: ProductGrid,
        members: Floats,
        multipliers: Floats | None,
        enclosures: Enclosures,
    ) -> None:
        self.rule, self._enclosures = SummedRule(space, members, multipliers), enclosures
        self._function = self.rule.risk(payoff)

    def __call__(self, points: Floats, /) -> Floats:
        return self._function(points)

    def cover(self, points: Floats, values: Floats, tolerance: float) -> list[Cover] | None:
        """Return covers to a relative `tolerance`, or None if the risk is too rough or costly."""
        return self._enclosures.cover(self, points, values, tolerance)
