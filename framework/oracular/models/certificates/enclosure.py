"""Enclosures of a model's risk functions, for `BranchAndBound`."""

import contextlib
import copy
import functools
import math

import attrs
import numpy as np
import scipy

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.branch_and_bound import MOST_REAL_PARAMETERS, Cover
from oracular.games.oracles import Objective
from oracular.models.certificates.charts import Chart, chart_of, logarithmic, product, triangulated
from oracular.models.certificates.polynomials import risk_degrees
from oracular.models.grids.axes import subdivided
from oracular.models.grids.discontinuities import probes
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import distances_between
from oracular.models.grids.tables import risk_on
from oracular.models.statement.log_scale import LogScale
from oracular.models.statement.payoff import Payoff
from oracular.numerics.enclosures import Enclosure
from oracular.numerics.interpolation import interpolated

_DEGREE = 12
_MOST_DEGREE = 1200
_WIDEST_BOX = 5.0  # in standard deviations of the data: its nodes are then 0.65 apart at most
_SCANNED = 150
_SCATTERED = 4000
_MATCHED = 1e-9  # of the risk: a polynomial that misses it by more is not the risk
_MOST_POINTS = 60_000
_MOST_KINKS = 2000
_MOST_PROBABILITIES = 50_000_000  # for whole numbers: their values, times the nodes of the data


class Enclosures:
    """Encloses the risks of a model that has `grids`, and whose steep bounds are on `scale`."""

    def __init__(self, grids: Discretisation, scale: LogScale) -> None:
        self._grids, self._scale = grids, scale

    def cover(
        self, risk: "ModelRisk", points: Floats, values: Floats, tolerance: float
    ) -> Cover | None:
        """Return a cover of a risk that takes `values` at `points`, or None if it is too costly."""
        if (plain := self._plain) is None:
            return None
        if not any(plain.chart.is_real):
            return plain.at_every_value(risk)
        payoff, is_interval = self._grids.payoff, self._grids.survey.domain.dim == 1
        if not is_interval and payoff.loss.kinked and not any(self._grids.stepped):
            return None  # the risk has a kink across the set for each outcome
        if is_interval or not payoff.offset_is_least_loss:
            return self._smooth_cover(plain, risk, points, values, tolerance)
        # Regret has a kink where the best action changes. It is the largest of the regrets
        # against each action, which have none.
        covers: list[Cover] = []
        for action in range(len(payoff.headings)):
            against = functools.partial(self._regret_against, action, risk)
            lower = against(points)
            finer = tolerance * abs(values).max() / (abs(lower).max() or 1)
            part = copy.copy(risk)
            part.function = against
            if (cover := self._smooth_cover(plain, part, points, lower, finer)) is None:
                return None
            covers.append(cover)
        if len({(each.onto, each.is_exact) for each in covers}) > 1:
            return None
        return attrs.evolve(covers[0], enclosure=Enclosure.joined([it.enclosure for it in covers]))

    def _regret_against(self, action: int, regret: Objective, points: Floats) -> Floats:
        payoff = self._grids.payoff
        losses = payoff.loss.of_target(payoff.targets(points, points[:0]))
        return regret(points) + payoff.offsets(points) - payoff.weights(points) * losses[:, action]

    def _smooth_cover(
        self, plain: "_OnChart", risk: "ModelRisk", points: Floats, values: Floats, tolerance: float
    ) -> Cover | None:
        def cover_on(first: _OnChart, second: _OnChart) -> Cover | None:
            exact = first.polynomial(risk, points, values)
            return exact or second.interpolant(risk, points, values, tolerance)

        if plain.chart.limits is None:
            return cover_on(plain, self._stretched or plain)
        # These charts reach outside the constraints, where the model need not be defined.
        with contextlib.suppress(InputError):
            return cover_on(plain, self._stretched or plain)
        with contextlib.suppress(InputError):
            return cover_on(self._inside, self._inside) if self._inside else None
        return None

    @functools.cached_property
    def _plain(self) -> "_OnChart | None":
        return self._on(chart_of(self._grids.survey.domain))

    @functools.cached_property
    def _stretched(self) -> "_OnChart | None":
        """Along a line, halving reaches a steep bound soon enough. In a plane it does not."""
        if self._plain is None or not self._scale.is_steep or self._scale.domain.dim == 1:
            return None
        return self._on(logarithmic(self._plain.chart, self._scale))

    @functools.cached_property
    def _inside(self) -> "_OnChart | None":
        return self._on(triangulated(self._grids.survey.domain))

    def _on(self, chart: Chart | None) -> "_OnChart | None":
        if chart is None or (real := sum(chart.is_real)) > MOST_REAL_PARAMETERS:
            return None
        found = _OnChart(self._grids, chart)
        return (
            None if real and len(found.low) * (_DEGREE + 1) ** real > found.most_points else found
        )


class _OnChart:
    """Encloses the risks of a model in the coordinates of one chart."""

    def __init__(self, grids: Discretisation, chart: Chart) -> None:
        self._survey, self._payoff, self._space = grids.survey, grids.payoff, grids.coarse
        self.chart, self._axes = chart, range(len(chart.edges))
        self.low, self._high = chart.boxes(chart.edges)
        self.most_points = _MOST_POINTS * (8 if grids.survey.is_factored else 1)
        limits = chart.limits
        self._margins = None if limits is None else lambda rows: limits(chart.onto(rows))

    def polynomial(self, risk: Objective, points: Floats, values: Floats) -> Cover | None:
        """Return an exact cover, if the risk is a polynomial and takes the known values."""
        if self._degrees is None:
            return None
        function = self._composed(risk)
        exact = Enclosure.of_polynomial(function, self.low, self._high, self._degrees)
        miss = abs(exact.misses(*self._known(function, points, values))[2]).max(initial=0)
        if not miss <= _MATCHED * abs(values).max():
            return None
        exact = attrs.evolve(exact, errors=exact.errors + 2 * miss)
        return Cover(exact, self.chart.onto, self._margins, is_exact=True)

    def interpolant(
        self, risk: "ModelRisk", points: Floats, values: Floats, tolerance: float
    ) -> Cover | None:
        """Return a cover by interpolation, unless that takes too many points."""
        chart, margins, function = self.chart, self._margins, self._composed(risk)
        edges, most_points = self._edges, self.most_points
        if self._survey.domain.dim == 1:
            most_points = 20_000 + 100 * len(edges[0]) + 30 * len(risk.bends)
            edges = [np.union1d(edges[0], risk.bends.clip(edges[0][0], edges[0][-1]))]
        enclosure = interpolated(
            function,
            *chart.boxes(edges),
            [_DEGREE * each for each in chart.is_real],
            tolerance=tolerance,
            most_points=most_points,
            known=self._known(function, points, values),
            margins=margins,
        )
        return None if enclosure is None else Cover(enclosure, chart.onto, margins)

    def at_every_value(self, risk: Objective) -> Cover | None:
        """Return a cover by single points, if all parameters are whole numbers, and not many."""
        points = self.low[self._survey.domain.allows(self.low)]
        if len(points) * (sum(self._space.sizes) + self._space.size / 100) > _MOST_PROBABILITIES:
            return None
        exact = Enclosure.of_polynomial(risk, points, points, [0] * len(self._axes))
        return Cover(exact, self.chart.onto, is_exact=True)

    def _composed(self, risk: Objective) -> Objective:
        return lambda rows: risk(self.chart.onto(rows))

    def _known(self, function: Objective, points: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return the rows of coordinates to check an enclosure at, and the risk at each."""
        rows = self._checked
        truths = function(rows) if len(rows) else np.zeros(0)
        if self.chart.back is None:
            return rows, truths
        return np.concatenate([rows, self.chart.back(points)]), np.append(truths, values)

    @functools.cached_property
    def _degrees(self) -> list[int] | None:
        """The degrees of the risks, if they are polynomials that are not too large."""
        if (degrees := risk_degrees(self._space, self._payoff, self.chart)) is None:
            return None
        points = len(self.low) * math.prod(each + 1 for each in degrees)
        return degrees if max(degrees) <= _MOST_DEGREE and points <= _MOST_POINTS else None

    @functools.cached_property
    def _checked(self) -> Floats:
        """Rows of coordinates at which to check an enclosure, since a spike is likeliest there.

        They are where the survey saw the model's functions jump or bend. It scans only an interval,
        so for any other set they are also the round numbers on two lines along each coordinate, and
        an even scatter.
        """
        chart = self.chart
        middle, aside = (
            np.array([_at_shares(chart, i, np.array(share + step * i % 0.7)) for i in self._axes])
            for share, step in ((0.5, 0), (0.283, 0.137))
        )
        rows = [_along(middle, axis, self._breaks(axis)) for axis in self._axes]
        is_interval, batches = self._survey.domain.dim == 1, self._space.family.batches
        for axis in np.flatnonzero(chart.is_real).tolist() if batches and not is_interval else []:
            places = probes(chart.edges[axis][0], chart.edges[axis][-1], _SCANNED)
            rows += [_along(middle, axis, places), _along(aside, axis, places)]
        if not is_interval:
            scatter = scipy.stats.qmc.Halton(len(self._axes), scramble=False)
            shares = scatter.random(_SCATTERED if batches else _SCATTERED // 4)
            rows.append(np.column_stack([_at_shares(chart, i, shares[:, i]) for i in self._axes]))
        found = np.concatenate(rows)
        if self._margins is None:
            return found
        return np.asarray(found[(self._margins(found) >= 0).all(axis=1)])

    def _breaks(self, axis: int) -> Floats:
        """Return the values of a coordinate at which the survey saw the model jump or bend."""
        places = self._survey.discontinuities.get(axis)
        if places is None or self.chart.back is None:
            return np.zeros(0)
        return self.chart.back(_along(self._survey.domain.low, axis, places))[:, axis]

    @functools.cached_property
    def _edges(self) -> list[Floats]:
        """The edges of the first boxes on which to interpolate, along each coordinate."""
        return [np.union1d(self._even_edges(axis), self._breaks(axis)) for axis in self._axes]

    def _even_edges(self, axis: int) -> Floats:
        """Return edges between which the law changes so little that no peak can hide."""
        survey, chart, ends = self._survey, self.chart, self.chart.edges[axis]
        if not chart.is_real[axis]:
            return ends
        if survey.domain.dim == 1:
            shares = np.linspace(0, 1, round(5 + survey.length / 1.5))
            return np.union1d(survey.domain.from_unit(shares[:, None]), ends)
        shares = np.linspace(0, 1, 3)
        bases = product(
            [ends[:1] if i == axis else _at_shares(chart, i, shares) for i in self._axes]
        )
        places = np.linspace(ends[0], ends[-1], 9)
        for _ in range(12):
            lines = np.stack([chart.onto(_along(base, axis, places)) for base in bases], axis=1)
            pairs = (each.reshape(-1, lines.shape[-1]) for each in (lines[:-1], lines[1:]))
            steps = distances_between(self._space, *pairs).reshape(-1, len(bases)).max(axis=1)
            if steps.max() <= _WIDEST_BOX / 2:
                # No box is wider than a piece of the chart, either.
                least = 0.999 * _WIDEST_BOX * np.diff(places) / (ends[1] - ends[0])
                lengths = np.append(0, np.cumsum(np.maximum(steps, least)))
                even = np.linspace(0, lengths[-1], math.ceil(lengths[-1] / _WIDEST_BOX) + 1)
                return np.asarray(np.interp(even, lengths, places))
            places = subdivided(places, 1 + (steps // (_WIDEST_BOX / 3)).astype(np.intp))
            if len(places) > 1000:
                break
        return places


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
        self.function, self.enclosures = risk_on(payoff, space, members, multipliers), enclosures
        # The risk bends wherever the parameter meets an estimate.
        has_kinks = payoff.loss.kinked and payoff.target_is_parameter
        self.bends = members.ravel() if has_kinks and members.size <= _MOST_KINKS else np.zeros(0)

    def __call__(self, points: Floats, /) -> Floats:
        return self.function(points)

    def cover(self, points: Floats, values: Floats, tolerance: float) -> Cover | None:
        """Return a cover to a relative `tolerance`, or None if the risk is too rough or costly."""
        return self.enclosures.cover(self, points, values, tolerance)


def _at_shares(chart: Chart, axis: int, shares: Floats) -> Floats:
    """Return the values of a coordinate that lie some shares of the way along it."""
    edges = chart.edges[axis]
    if chart.is_real[axis]:
        return np.asarray(edges[0] * (1 - shares) + edges[-1] * shares)
    return np.asarray(edges[np.round(shares * (len(edges) - 1)).astype(int)])


def _along(base: Floats, axis: int, places: Floats) -> Floats:
    """Return a row for each of some places on the line through `base` along an axis."""
    rows = np.tile(base, (len(places), 1))
    rows[:, axis] = places
    return rows
