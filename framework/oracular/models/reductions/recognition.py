"""Finds the sufficient statistics of n draws from one law, and their laws, from its density alone.

A form is tried on a fine grid of the data at a few dozen parameter values. After that, each law
that is ever used is fitted to the user's density at 64 values of the data, and must match it there.
"""

from collections.abc import Callable, Iterator

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.models.laws.adapters import Adapter, DataType
from oracular.models.laws.convolution import NaturalFamily, convolved
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws, Statistic
from oracular.models.laws.statistic_laws import (
    GammaLaw,
    NamedLaw,
    TiltedLaw,
    gamma_spread_law,
)
from oracular.models.reductions.arms import CHECKED, NEGLIGIBLE, UNDERFLOW, Arm, agree
from oracular.models.reductions.moving_supports import moving_support_arms
from oracular.models.reductions.summaries import Summary, Support
from oracular.numerics.chebyshev import Piecewise
from oracular.numerics.quadrature import gauss_legendre

_MOST_VALUES = 30_000


def recognised(family: Family, atoms: Floats, columns: tuple[int, ...]) -> Arm | None:
    """Return the arm of some `columns` of one law, or None if no form matches it at the `atoms`."""
    laws, statistic = family.at(atoms), family.statistics[columns[0]]
    ends = laws.support(statistic)
    if np.isnan(ends).any() or statistic.is_angle or laws.listed_values(statistic) is not None:
        return None
    is_whole = statistic.kind is DataType.DISCRETE
    if is_whole and (ends != ends.round()).any():
        return None
    reach = float(ends[:, 0].min()), float(ends[:, 1].max())
    # An end that is stated as loc + a · scale varies by rounding, so the nodes keep clear of it.
    jitter = np.where((ends == ends[0]).all(axis=0), 0, np.ptp(ends, axis=0))
    moves = jitter > 1e-14 * abs(ends[np.isfinite(ends)]).max(initial=0)
    support = Support(*(reach + 4 * jitter * [1, -1] * ~moves).tolist())
    summary = Summary("sum", columns, support, reach, is_whole)
    if moves.any():
        if not (statistic.has_cdf or moves.all()):  # a uniform law needs none
            return None
        widest = family.at(atoms[[ends[:, 1].argmax() if moves[1] else ends[:, 0].argmin()]])
        arms = moving_support_arms(widest.groups[0][statistic.part], summary, moves)
        with family.blaming(atoms):
            matching = (
                it for it in arms if all(it.laws_of(g[statistic.part]) for g in laws.groups)
            )
            return next(matching, None)
    if (breaks := _breaks(laws, statistic, support)) is None:
        return None
    draw = _Draw(laws, statistic, summary, breaks)
    return next(filter(None, draw.arms()), None) if 1 < len(draw.x) <= _MOST_VALUES else None


def _breaks(laws: Laws, statistic: Statistic, support: Support) -> Floats | None:
    """Edges of panels that hold any likely draw: in the coordinate u, or in x on a lattice."""
    marks = laws.landmarks(statistic).ravel().clip(support.low, support.high)
    steps = np.geomspace(1e-3, 1e4, 320)
    if statistic.kind is DataType.DISCRETE:
        steps = np.ceil(10 * steps)
        at = np.r_[marks.min() - steps, marks, marks.max() + steps].clip(support.low, support.high)
        logs = laws.log_density(statistic, at := np.unique(at))
    else:
        each = support.stretched(marks).reshape(len(laws.atoms), -1)
        narrowest = each[np.ptp(each, axis=1).argmin()]  # its tails need panels of their own
        tails = narrowest.mean() + np.outer([-1, 1], np.ptp(narrowest) * 2.0 ** np.arange(6))
        marks = np.append(each, tails.clip(each.min(), each.max()))
        steps *= np.ptp(marks)
        at = np.unique(np.r_[marks.min() - steps, marks, marks.max() + steps])
        logs = laws.log_density(statistic, support.restored(at))
        logs += np.minimum(support.log_slope(at), 709)  # beyond that, x is the largest float
    logs = np.where(logs < np.inf, logs, -np.inf).max(axis=0) + np.log(20 * np.gradient(at))
    first, last = np.flatnonzero(logs > NEGLIGIBLE)[[0, -1]]
    at = at[max(first - 1, 0) : last + 2]
    return np.unique(np.r_[at[::4], at[-1], marks]) if len(at) > 1 else None


class _Draw:
    """One draw's log densities `logs` at some parameter values, on quadrature nodes `x`."""

    def __init__(self, laws: Laws, statistic: Statistic, summary: Summary, breaks: Floats) -> None:
        self._laws, self._statistic, self._breaks = laws, statistic, breaks
        self._count, support = len(summary.columns), summary.support
        if summary.is_whole:
            self.x = np.arange(breaks[0], min(breaks[-1], breaks[0] + _MOST_VALUES) + 1)
            self._log_weights, reach = 0 * self.x, self.x[[0, -1]]
        else:
            self._place(breaks, support)
            reach = support.restored(breaks[[0, -1]])
        # Data that were rounded to an end of the support, such as a waiting time of 0, are kept.
        ends = np.array(summary.reach)
        low, high = np.where(abs(reach - ends) < 1e-3 * np.ptp(reach), ends, reach).tolist()
        self._summary = attrs.evolve(summary, reach=(low, high))

    def _place(self, breaks: Floats, support: Support) -> None:
        u, weights = gauss_legendre(breaks, 12)
        self.x, self._log_weights = support.restored(u), np.log(weights) + support.log_slope(u)

    def arms(self) -> Iterator[Arm | None]:
        """Try each form, from the simplest."""
        logs, summary = self._logs(self.x), self._summary
        widest = int(np.nan_to_num(logs, nan=-np.inf).min(axis=1).argmax())
        yield self._summed(summary, widest)
        if summary.is_whole:
            return
        if transformed := self._transformed(logs, widest):
            yield self._summed(transformed, widest)
        for form in ("normal", "gamma", "inverse gamma", "inverse Gaussian"):
            yield self._paired(attrs.evolve(summary, form=form))

    def _logs(self, x: Floats) -> Floats:
        return self._laws.log_density(self._statistic, x)

    def _checked(self) -> Floats:
        """Values at which to check each law: the ends, their neighbours, and an even spread."""
        places = np.linspace(1, len(self.x) - 2, CHECKED - 2).round().astype(int)
        return np.unique(self.x[np.r_[0, places, -1]])

    def _transformed(self, logs: Floats, widest: int) -> Summary | None:
        """Tabulate t as the log ratio of two densities, and put the nodes between its kinks."""
        support, ratios = self._summary.support, logs - logs[widest]
        is_exact = np.isfinite(logs).all() or logs.min(axis=1) > UNDERFLOW
        other = int(np.where(is_exact, np.ptp(ratios, axis=1), 0).argmax())
        if _tilts(logs, logs[widest], ratios[other]) is None:
            return None
        masses = np.exp(logs[widest] + self._log_weights)
        centred = ratios[other] - masses @ ratios[other]
        sign = np.copysign(1, masses @ centred**3)  # a gamma law is skewed to the right

        def ratio(u: Floats) -> Floats:
            """Near an end of the support x is rounded, so go on from it along a secant."""
            near = support.stretched(x := support.restored(u))
            x = np.append(x, support.restored(near - np.copysign(1, u)))
            logs, far = self._logs(x), support.stretched(x[len(u) :])
            here, there = sign * (logs[other] - logs[widest]).reshape(2, -1)
            rest = (there - here) * (u - near) / (far - near)
            return np.asarray(here + np.where(abs(u - near) > 1e-13, rest, 0))

        first = np.linspace(self._breaks[0], self._breaks[-1], 9)
        table = Piecewise.resolving(ratio, first, 16, 1e-13, 1 + np.sqrt(masses @ centred**2))
        self._place(
            np.union1d(self._breaks, table.breaks[:: len(table.breaks) // 300 + 1]), support
        )
        return attrs.evolve(self._summary, form="transformed", transform=table)

    def _summed(self, summary: Summary, widest: int) -> Arm | None:
        """Try log f(x | θ) = h(x) + η(θ) t(x) + c(θ), where h is the log density at `widest`."""
        logs, t, count, x = self._logs(self.x), summary.terms(self.x), self._count, self._checked()
        if (found := _tilts(logs, logs[widest], t)) is None:
            return None
        one = NaturalFamily(t, logs[widest] + self._log_weights)
        slopes = np.array([found[0].min(), found[0].max()])
        # Between the parameter values tried, η may go a little further.
        limits = slopes + np.divide([-1, 1], [one.tilted(it)[2] * count**0.5 for it in slopes])
        moderate = found[0][abs(found[0]) < 1e15]  # a law on one value has an infinite slope
        slopes = slopes.clip(moderate.min() - 30, moderate.max() + 30)
        law_of_sum = None if summary.is_whole else _closed_form(one, count, slopes)
        if law_of_sum is None:
            if not abs(np.exp(logs + self._log_weights).sum(axis=1) - 1).max() < 1e-10:
                return None  # the nodes do not resolve the density
            lattice = (summary.support.low, summary.support.high) if summary.is_whole else None
            if (base := convolved(one, count, slopes, lattice)) is None:
                return None

            def law_of_sum(slope: Floats, origin: Floats, level: Floats) -> Adapter | None:
                return TiltedLaw(base, slope, count * origin, count * level)

        fixed, terms = self._logs(x)[widest], summary.terms(x)

        def laws_of(law: Adapter) -> list[Adapter] | None:
            tilts = _tilts(law.log_density(x), fixed, terms)
            if tilts is None or (tilts[0] < limits[0]).any() or (tilts[0] > limits[1]).any():
                return None
            return [summed] if (summed := law_of_sum(*tilts)) else None

        return Arm(summary, laws_of)

    def _paired(self, summary: Summary) -> Arm | None:
        """Try a form with two statistics."""
        x, support = self._checked(), summary.support

        def laws_at(at: Floats, values: Floats) -> list[Adapter] | None:
            u = support.stretched(at)
            return _pair_laws(summary.form, u, values + support.log_slope(u), self._count)

        if laws_at(self.x[::2], self._logs(self.x[::2])) is None:
            return None
        return Arm(summary, lambda law: laws_at(x, law.log_density(x)))


def _weighted(logs: Floats) -> tuple[Floats, Floats]:
    """Return finite log densities, and weights for fitting them that follow their rounding."""
    is_lost = np.isneginf(logs) | ((logs < UNDERFLOW) & (logs > -800))
    return (logs := np.where(is_lost, -1e30, logs)), 1 / (10 + abs(logs))


def _tilts(logs: Floats, fixed: Floats, t: Floats) -> tuple[Floats, Floats, Floats] | None:
    """Fit (..., points) `logs` as `fixed` + slope (`t` − origin) + level, or return None."""
    finite, weights = _weighted(logs)
    best = finite.argmax(axis=-1)[..., None]
    origin, level = t[best], np.take_along_axis(finite - fixed, best, -1)
    along, rise = weights * (t - origin), weights * (finite - fixed - level)
    slope = (np.vecdot(along, rise) / np.vecdot(along, along))[..., None]
    sizes = abs(fixed) + abs(level) + abs(slope) * (abs(t) + abs(origin))
    fits = agree(logs, fixed + slope * (t - origin) + level, sizes)
    return (slope, origin, level) if fits else None


def _closed_form(
    one: NaturalFamily, count: int, slopes: Floats
) -> Callable[[Floats, Floats, Floats], Adapter | None] | None:
    """If t(X) has the characteristic function of a normal or gamma law, so has the sum."""
    masses, mean, spread, log_total = one.tilted(0)
    scores, waves = (one.values - mean) / spread, 1j * np.arange(0, 48, 0.4)
    skew = masses @ scores**3
    is_normal, shape, scale = skew < 1e-6, 4 / skew**2, spread * skew / 2
    _, narrow_mean, narrow_spread, _ = one.tilted(slopes[0])
    low = narrow_mean - np.sqrt(shape) * narrow_spread  # the narrowest law shows the end best

    def cumulants(slope: Floats) -> Floats:
        """The logarithm of the mean of exp(`slope` (t − `mean`))."""
        if is_normal:
            return (slope * spread) ** 2 / 2
        return np.asarray(-shape * np.log1p(-scale * slope) + (low - mean) * slope)

    def law_of_sum(slope: Floats, origin: Floats, level: Floats) -> Adapter | None:
        total = cumulants(slope) + slope * (mean - origin) + level + log_total
        if not (abs(total) <= 1e-9 + 1e-12 * abs(slope) * (abs(mean) + abs(origin) + spread)).all():
            return None
        if is_normal:
            return NamedLaw("norm", count * (mean + slope * spread**2), np.sqrt(count) * spread)
        return GammaLaw(count * shape, scale / (1 - scale * slope), count * low)

    misses = np.exp(np.outer(waves, scores)) @ masses - np.exp(cumulants(waves / spread))
    unresolved = (np.outer(abs(waves), abs(np.gradient(scores))) > 1) @ masses
    return law_of_sum if (abs(misses) < 1e-10 + 10 * unresolved).all() else None


def _pair_laws(form: str, u: Floats, logs: Floats, count: int) -> list[Adapter] | None:
    """Fit a form to the (..., points) log densities of u, and return its statistics' laws."""
    u, middle, half = -u if form == "inverse gamma" else u, np.median(u), (count - 1) / 2
    finite, weights = _weighted(logs)

    def coefficients(first: Floats, second: Floats, known: Floats | float = 0) -> Floats:
        """Weighted least squares with an intercept, by modified Gram–Schmidt."""
        columns = [weights * each for each in (1, first, second, finite - known)]
        shares = np.zeros((3, 4, *logs.shape[:-1], 1))
        for i in range(3):
            size = np.vecdot(columns[i], columns[i])
            for j in range(i + 1, 4):
                shares[i, j] = (np.vecdot(columns[i], columns[j]) / size)[..., None]
                columns[j] -= shares[i, j] * columns[i]
        return np.array([shares[1, 3] - shares[1, 2] * shares[2, 3], shares[2, 3]])

    y = np.exp(u)
    if form == "normal":
        slope, bend = coefficients(u - middle, -((u - middle) ** 2) / 2)
        mean, spread = middle + slope / bend, bend**-0.5
        fitted, sizes = NamedLaw("norm", mean, spread).log_density(u), bend * np.ptp(u) ** 2
        means = NamedLaw("norm", mean, spread / np.sqrt(count))
        spreads: Adapter = GammaLaw(half, 2 / bend)
    elif form == "inverse Gaussian":
        rate, shape = coefficients(-y / 2, -0.5 / y, -u / 2)
        mean, sizes = np.sqrt(shape / rate), rate * y + shape / y
        fitted = NamedLaw("invgauss", mean / shape, 0, shape).log_density(y) + u
        means = NamedLaw("invgauss", mean / shape / count, 0, shape * count)
        spreads = GammaLaw(half, 2 / shape)
    else:
        shape, rate = coefficients(u, -y)
        fitted = GammaLaw(shape, 1 / rate).log_density(y) + u
        sizes = shape * abs(u) + rate * y
        means = GammaLaw(count * shape, 1 / rate / count)
        if not (shape > 0.01).all():
            return None
        spreads = gamma_spread_law(shape, count)
    return [means, spreads] if agree(logs, fitted, sizes) else None
