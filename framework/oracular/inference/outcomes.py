"""The outcomes of a model on a grid: every value of a count, and narrow cells of a measurement."""

import functools
import math
from collections.abc import Sequence

import attrs
import numpy as np
import scipy.interpolate
import scipy.special

from oracular.arrays import Floats, Ints
from oracular.inference.likelihood import Distributions, Likelihood, columns_of
from oracular.models.laws.adapters import DataType
from oracular.models.laws.laws import Statistic
from oracular.models.statement.parameter_sets import compositions
from oracular.numerics.blocks import blocks

MOST_OUTCOMES = 12_000_000
_MOST_FITTED = 30_000
_FEW = 700  # outcomes, for which a statistic is computed at each and never interpolated
_CELLS = {1: 3001, 2: 301}  # along each continuous axis, by the number of statistics
_SCORES = np.linspace(-7, 7, 57)


@attrs.frozen(eq=False)
class Axis:
    """The values of one statistic.

    Attributes:
        values: (values, width), in rising order.
        knots: The positions of enough of them to interpolate a smooth function from.
        is_complete: Whether no other value can occur.
        edges: The boundaries of the cells, if the statistic is continuous.
    """

    statistic: Statistic
    values: Floats
    knots: Ints
    is_complete: bool = False
    edges: Floats | None = None


class Outcomes:
    """The product of some axes. An outcome is named by its index in that product, flattened."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes, self.shape = axes, tuple(len(axis.values) for axis in axes)
        self.size = math.prod(self.shape)
        self.is_complete = all(axis.is_complete for axis in axes)
        self.continuous = [at for at, axis in enumerate(axes) if axis.edges is not None]
        # A lone statistic is cheap to fit everywhere, which is safe where its likelihood jumps.
        is_few = self.size <= (_FEW if len(axes) > 1 else 2 * _CELLS[1])
        self._knots = [
            np.arange(length) if is_few else axis.knots
            for axis, length in zip(axes, self.shape, strict=True)
        ]
        self.knot_count = math.prod(map(len, self._knots))

    @functools.cached_property
    def knots(self) -> Ints:
        """The outcomes from which a smooth function is interpolated to the others."""
        return np.ravel_multi_index(np.ix_(*self._knots), self.shape).ravel()

    @functools.cached_property
    def _splines(self) -> dict[int, list[Floats | None]]:
        """For each degree and axis, the (values, knots) matrix of interpolation, if it has gaps."""

        def matrix(knots: Ints, length: int, degree: int) -> Floats | None:
            if len(knots) == length:
                return None
            spline = scipy.interpolate.make_interp_spline(knots, np.eye(len(knots)), degree)
            return np.asarray(spline(np.arange(length)))

        pairs = list(zip(self._knots, self.shape, strict=True))
        return {degree: [matrix(*each, degree) for each in pairs] for degree in (1, 3)}

    def interpolate(self, at_knots: Floats, degree: int = 3) -> Floats:
        """Return the (size,) values of the cubic or linear spline through values at the `knots`."""
        values = at_knots.reshape([len(each) for each in self._knots])
        for spline in self._splines[degree]:
            moved = np.moveaxis(values, 0, -1)
            values = moved if spline is None else moved @ spline.T
        return values.flatten()

    def nearest_knots(self, outcomes: Ints) -> Ints:
        """Return the position among `knots` of the one nearest to each outcome."""
        places = [
            np.searchsorted((knots[1:] + knots[:-1]) / 2, each)
            for knots, each in zip(self._knots, np.unravel_index(outcomes, self.shape), strict=True)
        ]
        return np.asarray(np.ravel_multi_index(places, [len(each) for each in self._knots]))

    def data(self, outcomes: Ints) -> Floats:
        """Return the (outcomes, width) observations."""
        places = np.unravel_index(outcomes, self.shape)
        return np.hstack([axis.values[at] for axis, at in zip(self.axes, places, strict=True)])

    def index_of(self, observed: Floats) -> int | None:
        """Return the outcome that an observation is, or None if it is not on the grid."""
        columns = columns_of([axis.statistic for axis in self.axes])
        gaps = [
            abs(axis.values - observed[at]).max(axis=1)
            for axis, at in zip(self.axes, columns, strict=True)
        ]
        if max(each.min() for each in gaps) > 1e-9 * abs(observed).max():
            return None
        return int(np.ravel_multi_index([each.argmin() for each in gaps], self.shape))

    def log_masses(self, laws: Distributions) -> list[Floats]:
        """Return the (points, values) log probabilities along each axis."""
        return [
            laws.log_densities(axis.statistic, axis.values)
            if axis.edges is None
            else np.log(np.maximum(laws.cell_masses(axis.statistic, axis.edges), 1e-300))
            for axis in self.axes
        ]

    def summed(self, logs: Sequence[Floats], outcomes: Ints) -> Floats:
        """Return the (outcomes, points) log probabilities, from those along each axis."""
        places = np.unravel_index(outcomes, self.shape)
        parts = (np.ascontiguousarray(each.T)[at] for each, at in zip(logs, places, strict=True))
        return functools.reduce(np.ndarray.__iadd__, parts)

    def likeliest(self, logs: Sequence[Floats], outcomes: Ints) -> tuple[Ints, Floats]:
        """Return the point that makes each outcome most likely, and the log probability there."""
        points, values = np.empty(len(outcomes), np.intp), np.empty(len(outcomes))
        for block in blocks(len(outcomes), len(logs[0]), 2**18):
            table = self.summed(logs, outcomes[block])
            points[block] = table.argmax(axis=1)
            values[block] = table[np.arange(len(table)), points[block]]
        return points, values

    def expect(self, masses: Sequence[Floats], values: Floats) -> Floats:
        """Return the (points,) means of some (size,) values, one axis at a time."""
        means = []
        for block in blocks(len(masses[0]), self.size / self.shape[0]):
            partial = masses[0][block] @ values.reshape(self.shape[0], -1)
            for each in masses[1:]:
                partial = (each[block, None] @ partial.reshape(*each[block].shape, -1))[:, 0]
            means.append(partial[:, 0])
        return np.concatenate(means)

    def chance(self, masses: Sequence[Floats], shares: Floats) -> Floats:
        """Return the (points,) chances of a set of outcomes, counting all that are off the grid."""
        found = self.expect(masses, shares)
        if self.is_complete:
            return found
        on_grid: Floats = np.prod([each.sum(axis=1) for each in masses], axis=0)
        return np.asarray(found + (1 - on_grid).clip(0))


def outcomes_of(
    model: Likelihood, laws: Distributions, lost: float, observed: Floats | None = None
) -> Outcomes | None:
    """Return a grid that holds all but about `lost` of each law's mass, or None if none will do.

    Args:
        model: The model.
        laws: Its laws at the parameters that matter.
        lost: The mass that may lie off the grid.
        observed: An observation that the grid must hold.
    """
    statistics = model.statistics
    kinds = [each.kind for each in statistics]
    if len(statistics) > (2 if DataType.CONTINUOUS in kinds else 12) or DataType.JOINT in kinds:
        return None
    means, variances = laws.moments()
    axes = []
    for each, at in zip(statistics, columns_of(statistics), strict=True):
        seen = None if observed is None else observed[at]
        if each.kind is DataType.DISCRETE:
            spreads = np.sqrt(variances[:, at.start].clip(0))
            axis = _counts(model, laws, each, means[:, at.start], spreads, lost, seen)
        elif each.kind is DataType.CONTINUOUS:
            if seen is None or not (each.has_cdf and each.has_quantiles):
                return None
            if len(statistics) > 1 and not _is_regular(laws, each):
                return None
            axis = _cells(laws, each, _CELLS[len(statistics)], seen[0])
        else:
            axis = _tables(model, laws, each, at)
        if axis is None:
            return None
        axes.append(axis)
    found = Outcomes(axes)
    return found if found.size <= MOST_OUTCOMES and found.knot_count <= _MOST_FITTED else None


def _counts(
    model: Likelihood,
    laws: Distributions,
    statistic: Statistic,
    means: Floats,
    spreads: Floats,
    lost: float,
    seen: Floats | None,
) -> Axis | None:
    if (listed := laws.listed_values(statistic)) is not None:
        return Axis(statistic, listed[:, None], np.arange(len(listed)), True)
    support = laws.support(statistic)
    low, high = np.nanmin(support[:, 0]), np.nanmax(support[:, 1])
    if high - low <= 100:
        values = np.arange(low, high + 0.5)
        return Axis(
            statistic, values[:, None], _knots(len(values), 10 + len(values) // 6, True, True), True
        )
    known = np.isfinite(means + spreads)
    if not known.any():
        return None
    anchor = low if np.isfinite(low) else high if np.isfinite(high) else 0
    for reach in -scipy.special.ndtri(lost) * 1.5 ** np.arange(8):
        below, above = (
            np.where(known, means + each * (spreads + 1), np.nan) for each in (-reach, reach)
        )
        ends = [np.nanmin(below), np.nanmax(above), *([] if seen is None else seen)]
        first, last = max(min(ends), low), min(max(ends), high)
        if last - first > MOST_OUTCOMES / 4:
            return None
        values = (anchor + np.arange(np.floor(first - anchor), np.ceil(last - anchor) + 1))[:, None]
        widest = [
            np.nanargmin(below),
            np.nanargmax(above),
            np.nanargmax(np.where(known, spreads, 0)),
        ]
        logs = model.at_values(laws.parameters[widest]).log_densities(statistic, values)
        if (1 - np.exp(logs).sum(axis=1)).max() <= max(10 * lost, 2e-15 * (abs(values).max() * 50)):
            count = int(max(0.7 * len(values) / max(spreads[known].max(), 1), 13))
            at_ends = values[0, 0] <= low, values[-1, 0] >= high
            return Axis(statistic, values, _knots(len(values), count, *at_ends), all(at_ends))
    return None


def _knots(length: int, count: int, starts_at_bound: bool, ends_at_bound: bool) -> Ints:
    """Positions that crowd towards a bound of the support, where statistics change fastest."""
    spread = np.sin(np.linspace(0, np.pi / 2, count)) ** 2 * (length - 1)
    if not (starts_at_bound or ends_at_bound):
        spread = np.linspace(0, length - 1, count)
    near = np.unique(np.round(1.6 ** np.arange(30)))
    near = near[near < min(spread[4], length / 2) / 1.3]
    if starts_at_bound:
        spread = np.append(spread[(spread == 0) | (spread > near.max(initial=0))], near)
    if ends_at_bound:
        left = length - 1 - spread
        spread = np.append(spread[(left == 0) | (left > near.max(initial=0))], length - 1 - near)
    return np.unique(spread.round()).astype(np.intp)


def _is_regular(laws: Distributions, statistic: Statistic) -> bool:
    """Whether the support is fixed and the tails light, as interpolation between knots needs."""
    support = laws.support(statistic)
    ends = laws.quantiles(statistic, scipy.special.ndtr(np.array([-7.0, -1, 1, 7]))).T
    is_heavy = ends[3] - ends[0] > 50 * (ends[2] - ends[1])
    return bool((support == support[0]).all() and not is_heavy[0])


def _cells(laws: Distributions, statistic: Statistic, count: int, seen: float) -> Axis | None:
    """Cells that are narrow for every law, with the observed value at the centre of one."""
    quantiles = laws.quantiles(statistic, scipy.special.ndtr(_SCORES))
    quantiles = quantiles[np.isfinite(quantiles).all(axis=1)]
    if not len(quantiles):
        return None
    places = np.unique(np.append(quantiles, seen))
    # Each stretch gets the cells that the law which is narrowest there needs.
    steps = np.max([np.diff(np.interp(places, each, _SCORES)) for each in quantiles], axis=0)
    lengths = np.append(0, np.cumsum(steps + 1e-9))
    origin, step = np.interp(seen, places, lengths), lengths[-1] / count
    wanted = origin + step * np.arange(-(origin // step), (lengths[-1] - origin) // step + 1)
    values = np.unique(np.interp(wanted, lengths, places))
    values[at := abs(values - seen).argmin()] = seen
    edges = np.concatenate([places[:1], (values[1:] + values[:-1]) / 2, places[-1:]])
    edges[at : at + 2] = seen + np.array([-1, 1]) * abs(edges[at : at + 2] - seen).min()
    knots = np.linspace(0, len(values) - 1, int(np.clip(0.8 * lengths[-1], 24, 36))).round()
    return Axis(statistic, values[:, None], np.unique(knots).astype(np.intp), edges=edges)


def _tables(model: Likelihood, laws: Distributions, statistic: Statistic, at: slice) -> Axis | None:
    """Every vector of counts with the right total."""
    total = int(model.family.draws(laws.parameters[0], 1, np.random.default_rng(0))[0, at].sum())
    if math.comb(total + statistic.width - 1, total) > _MOST_FITTED:
        return None
    values = compositions(total, statistic.width)
    return Axis(statistic, values, np.arange(len(values)), True)
