"""Encloses the smooth parts of a model's risk in the coordinates of one chart."""

import functools
import math

import attrs
import numpy as np
import scipy

from oracular.arrays import Bools, Floats, cartesian_product
from oracular.games.branch_and_bound import Cover
from oracular.games.oracles import Objective
from oracular.models.certificates.charts import Chart
from oracular.models.certificates.polynomials import risk_degrees
from oracular.models.certificates.smooth_parts import SummedRule
from oracular.models.grids.axes import subdivided
from oracular.models.grids.discontinuities import probes
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.survey import distances_between
from oracular.models.statement.payoff import Payoff
from oracular.numerics.enclosures import Enclosure, nodes_in
from oracular.numerics.interpolation import interpolated

_DEGREE = 12
_MOST_DEGREE = 1200
_WIDEST_BOX = 5.0  # in standard deviations of the data: its nodes are then 0.65 apart at most
_SCANNED = 150
_SCATTERED = 4000
_MATCHED = 1e-9  # of the risk: a polynomial that misses it by more is not the risk
_POINTS = 60_000  # at which a risk may be evaluated, however costly it is
_MOST_WORK = 3e9  # multiplications or their like, which allow a cheap risk more points
_MOST_VALUES = 2**24  # points times parts
_MOST_KINKS = 2000
_MOST_PROBABILITIES = 50_000_000  # for whole numbers: their values, times the nodes of the data


@attrs.frozen(eq=False)
class Piece:
    """A rule's risk on one region, as the largest of some parts that are smooth beyond it too.

    Attributes:
        rule: The rule.
        payoff: The model's payoff in that region.
        parts: Maps rows of parameters to (rows, parts), or to (rows,) if there is one.
        region: Functions from such rows to margins, which are all ≥ 0 in the region.
        points: Some (points, parameters) of the region.
        values: The (points, parts) values there.
        floor: A value that the risk reaches, perhaps in another region.
        share: Its share of the work that is allowed.
    """

    rule: SummedRule
    payoff: Payoff
    parts: Objective
    region: list[Objective]
    points: Floats
    values: Floats
    floor: float
    share: float = 1


class ChartEnclosures:
    """Encloses the risks of a model that has `grids`, in the coordinates of `chart`."""

    def __init__(self, grids: Discretisation, chart: Chart) -> None:
        self._survey, self._space = grids.survey, grids.coarse
        self.chart, self._axes = chart, range(len(chart.edges))
        self._low, self._high = chart.boxes(chart.edges)
        self._degrees = functools.cache(self._degrees_under)
        self._points = _POINTS * (8 if grids.survey.is_factored else 1)

    @property
    def is_affordable(self) -> bool:
        """Whether a box for each combination of the whole numbers is within the limit."""
        sides = zip(self.chart.edges, self.chart.is_real, strict=True)
        points = math.prod(_DEGREE + 1 if is_real else len(each) for each, is_real in sides)
        return points <= self._points or not any(self.chart.is_real)

    def polynomial(self, piece: Piece) -> Cover | None:
        """Return an exact cover, if the parts are polynomials and take the known values."""
        if (degrees := self._degrees(piece.payoff)) is None:
            return None
        points = len(self._low) * math.prod(each + 1 for each in degrees)
        if points > min(_POINTS, _MOST_VALUES / piece.values.shape[1]):
            return None
        function, (rows, truths) = self._composed(piece.parts), self._known(piece)
        exact = Enclosure.of_polynomial(function, self._low, self._high, degrees)
        miss = abs(exact.misses(rows, truths)[2]).max(initial=0)
        if not miss <= _MATCHED * abs(piece.values).max(initial=abs(piece.floor)):
            return None
        exact = attrs.evolve(exact, errors=exact.errors + 2 * miss)
        return Cover(exact, self.chart.onto, self._margins(piece), is_exact=True)

    def interpolant(self, piece: Piece, tolerance: float) -> Cover | None:
        """Return a cover by interpolation, unless that takes too many points."""
        chart, margins, edges = self.chart, self._margins(piece), self._edges
        degrees = [_DEGREE * each for each in chart.is_real]
        if self._survey.domain.dim == 1:
            # The risk bends wherever the parameter meets an estimate.
            bends = piece.rule.members.ravel().clip(edges[0][0], edges[0][-1])
            has_kinks = piece.payoff.loss.kinked and piece.payoff.target_is_parameter
            bends = bends if has_kinks and len(bends) <= _MOST_KINKS else bends[:0]
            most_points = 20_000 + 100 * len(edges[0]) + 30 * len(bends)
            edges = [np.union1d(edges[0], bends)]
        else:
            most_points = self._most_points(piece, degrees)
        enclosure = interpolated(
            self._composed(piece.parts),
            *chart.boxes(edges),
            degrees,
            tolerance=tolerance,
            most_points=most_points,
            known=self._known(piece),
            margins=margins,
            floor=piece.floor,
        )
        return None if enclosure is None else Cover(enclosure, chart.onto, margins)

    def at_every_value(self, risk: Objective) -> Cover | None:
        """Return a cover by single points, if all parameters are whole numbers, and not many."""
        points = self._low[self._survey.domain.allows(self._low)]
        if len(points) * (sum(self._space.sizes) + self._space.size / 100) > _MOST_PROBABILITIES:
            return None
        exact = Enclosure.of_polynomial(risk, points, points, [0] * len(self._axes))
        return Cover(exact, self.chart.onto, is_exact=True)

    def _most_points(self, piece: Piece, degrees: list[int]) -> int:
        """Return how many points are affordable, from the work on those of one box."""
        space, payoff, parts = piece.rule.space, piece.payoff, piece.values.shape[1]
        # A call of the user's code for one point costs as much as 50,000 multiplications.
        work = 500.0 + 50 * parts + 50_000 * (not (space.family.batches and payoff.broadcasts))
        shared = 0.0
        if space.family.batches:
            middle = [len(self._low) // 2]
            nodes = nodes_in(self._low[middle], self._high[middle], degrees)
            laws = space.laws(atoms := self.chart.onto(nodes.reshape(-1, len(degrees))))
            shared = (40 * sum(each.size for each in laws.factors) + laws.cost) / len(atoms)
        is_dense = payoff.uses_data or payoff.loss.separated(piece.rule.members[0, :1]) is None
        work += shared + 10 * space.size * len(piece.rule.members) * is_dense
        least = 0 if payoff.loss.kinked else self._points
        return int(min(max(piece.share * _MOST_WORK / work, least), _MOST_VALUES / parts))

    def _composed(self, function: Objective) -> Objective:
        return lambda rows: function(self.chart.onto(rows))

    def _margins(self, piece: Piece) -> Objective | None:
        if not (limits := [each for each in (self.chart.limits, *piece.region) if each]):
            return None
        return self._composed(lambda points: np.hstack([each(points) for each in limits]))

    def _known(self, piece: Piece) -> tuple[Floats, Floats]:
        """Return the rows of coordinates to check an enclosure at, and the parts at each."""
        rows, truths = self.checked, piece.values[:0]
        if piece.region:
            rows = rows[is_in(piece.region, self.chart.onto(rows))]
        if len(rows):
            truths = piece.parts(self.chart.onto(rows)).reshape(len(rows), -1)
        if self.chart.back is None:
            return rows, truths
        return np.vstack([rows, self.chart.back(piece.points)]), np.vstack([truths, piece.values])

    def _degrees_under(self, payoff: Payoff) -> list[int] | None:
        """Return the degrees of the risks, if they are polynomials of no great degree."""
        degrees = risk_degrees(self._space, payoff, self.chart)
        return degrees if degrees and max(degrees) <= _MOST_DEGREE else None

    @functools.cached_property
    def checked(self) -> Floats:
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
        if chart.limits is None:
            return found
        return np.asarray(found[(chart.limits(chart.onto(found)) >= 0).all(axis=1)])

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
        bases = cartesian_product(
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


def is_in(region: list[Objective], points: Floats) -> Bools:
    """Return at which points no margin of a region is negative, beyond rounding."""
    margins = np.hstack([points[:, :0], *(each(points) for each in region)])
    return np.asarray(~(margins < -1e-14).any(axis=1))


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
