"""Adapters for the laws of sufficient statistics of n independent draws.

A parameter of a law is an array of shape (1,) or, for a batch of parameter values, (atoms, 1).
"""

import copy
import functools
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np
import scipy

from oracular.arrays import Floats, Ints
from oracular.models.laws.adapters import Adapter, DataType, distinct_rows
from oracular.numerics.chebyshev import Piecewise


class _StatisticLaw(Adapter):
    kind = DataType.CONTINUOUS
    _arguments: tuple[Any, ...] = ()  # all that differs within a batch, if the subclass says

    def distinct(self, shape: tuple[int, ...], column: int) -> tuple[Self, Ints, Ints] | None:
        if not self._arguments:
            return None
        fewer = copy.copy(self)
        first, index = distinct_rows(
            np.hstack([np.broadcast_to(a, shape) for a in self._arguments])
        )
        fewer._arguments = tuple(a[first] if np.ndim(a) == 2 else a for a in self._arguments)
        return fewer, first, index

    def shape(self) -> tuple[int, ...]:
        return ()

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        raise NotImplementedError  # a statistic is drawn by summarising draws of the data


class NamedLaw(_StatisticLaw):
    """The law `scipy.stats.<name>(*arguments)`. It is never frozen, since freezing is slow."""

    def __init__(self, name: str, *arguments: Floats | float) -> None:
        super().__init__(getattr(scipy.stats, name))
        self._arguments = arguments

    def log_density(self, x: Floats) -> Floats:
        return np.asarray(self._inner.logpdf(x, *self._arguments))

    def below(self, x: Floats) -> Floats:
        return np.asarray(self._inner.cdf(x, *self._arguments))

    def above(self, x: Floats) -> Floats:
        return np.asarray(self._inner.sf(x, *self._arguments))

    def support(self) -> tuple[Floats, Floats]:
        low, high = self._inner.support(*self._arguments)
        return low, high

    def quantile(self, level: float | Floats) -> Floats:
        return np.asarray(self._inner.ppf(level, *self._arguments))


class GammaLaw(NamedLaw):
    """A gamma law from `low` on. SciPy's density takes a logarithm for every atom at every `x`."""

    def __init__(self, shape: Floats | float, scale: Floats, low: Floats | float = 0) -> None:
        super().__init__("gamma", shape, low, scale)

    def log_density(self, x: Floats) -> Floats:
        shape, low, scale = self._arguments
        y, level = np.maximum(x - low, 1e-300), scipy.special.gammaln(shape) + shape * np.log(scale)
        return np.where(x >= low, (shape - 1) * np.log(y) - y / scale - level, -np.inf)


class EndLaw(_StatisticLaw):
    """The law of the draw nearest to `end`, where a density stops, for two families.

    Its distance d from there exceeds t with the chance (1 − t / (n `scale`))ⁿ for n = `count`
    uniform draws, and with the limit of that, exp(−t / `scale`), for exponential ones. A negative
    `scale` puts the draws below `end`. These formulas are ten times as fast as SciPy's.
    """

    def __init__(self, end: Floats, scale: Floats, count: float = np.inf) -> None:
        super().__init__(None)
        self._arguments, self._count, self._is_below = (end, scale), count, (scale < 0).any()

    def log_density(self, x: Floats) -> Floats:
        end, scale = self._arguments
        logs = self._log_farther(x) * (1 - 1 / self._count) - np.log(abs(scale))
        return np.where((x - end) / scale >= 0, logs, -np.inf)

    def below(self, x: Floats) -> Floats:
        logs = self._log_farther(x)
        return np.exp(logs) if self._is_below else abs(np.expm1(logs))

    def above(self, x: Floats) -> Floats:
        logs = self._log_farther(x)
        return abs(np.expm1(logs)) if self._is_below else np.exp(logs)

    def support(self) -> tuple[Floats, Floats]:
        end, scale = self._arguments
        other = end + self._count * scale
        return (other, end) if self._is_below else (end, other)

    def quantile(self, level: float | Floats) -> Floats:
        end, scale = self._arguments
        logs = np.log(level) if self._is_below else np.log1p(-level)
        logs = logs if np.isinf(self._count) else self._count * np.expm1(logs / self._count)
        return np.asarray(end - scale * logs)

    def _log_farther(self, x: Floats) -> Floats:
        (end, scale), count = self._arguments, self._count
        logs: Floats = ((end - x) / scale).clip(-count, 0)
        return logs if np.isinf(count) else count * np.log1p(logs / count)


class ExtremeLaw(_StatisticLaw):
    """The law of the largest or else the smallest of `count` draws from the law `one`."""

    def __init__(self, one: Adapter, count: int, is_largest: bool) -> None:
        super().__init__(one)
        self.kind, self._one, self._count, self._is_largest = one.kind, one, count, is_largest

    def log_density(self, x: Floats) -> Floats:
        one, count = self._one, self._count
        within = one.below(x) if self._is_largest else one.above(x - self._step)
        if self._step:
            share = np.minimum(np.exp(one.log_density(x)) / np.maximum(within, 1e-300), 1)
            return np.asarray(count * np.log(within) + np.log(-np.expm1(count * np.log1p(-share))))
        return np.asarray(np.log(count) + (count - 1) * np.log(within) + one.log_density(x))

    def below(self, x: Floats) -> Floats:
        if self._is_largest:
            return self._one.below(x) ** self._count
        return np.asarray(-np.expm1(self._count * np.log1p(-self._one.below(x))))

    def above(self, x: Floats) -> Floats:
        if self._is_largest:
            return np.asarray(-np.expm1(self._count * np.log1p(-self._one.above(x))))
        return self._one.above(x) ** self._count

    def support(self) -> tuple[Floats, Floats]:
        return self._one.support()

    def quantile(self, level: float | Floats) -> Floats:
        root = 1 / self._count
        return self._one.quantile(level**root if self._is_largest else 1 - (1 - level) ** root)

    @property
    def _step(self) -> int:
        return int(self.kind is DataType.DISCRETE)


@attrs.frozen(eq=False)
class BaseMeasure:
    """The factor g of the densities g(s) exp(η (s − s₀) + c), which no parameter changes.

    Attributes:
        log_density: Gives log g at any array of values within `support`.
        support: The lowest and the highest value.
        places: Rising values that lie well within a standard deviation of each other, at any η.
        kind: Whether g is a density, or gives the masses of whole numbers.
    """

    log_density: Callable[[Floats], Any]
    support: tuple[float, float]
    places: Floats
    kind: DataType = DataType.CONTINUOUS


class TiltedLaw(_StatisticLaw):
    """The density g(s) exp(`slope` (s − `origin`) + `level`), with g that of `base`."""

    has_cdf = False

    def __init__(self, base: BaseMeasure, slope: Floats, origin: Floats, level: Floats) -> None:
        super().__init__(base)
        self.kind, self._base = base.kind, base
        self._slope, self._origin, self._level = slope, origin, level

    def log_density(self, x: Floats) -> Floats:
        x = x[:1] if x.ndim == 2 and (x == x[:1]).all() else x  # g is the costly part
        inside = np.clip(x, *self._base.support)
        logs = self._base.log_density(inside) + self._slope * (inside - self._origin) + self._level
        return np.where(inside == x, logs, -np.inf)

    def support(self) -> tuple[Floats, Floats]:
        low, high = map(np.array, self._base.support)
        return low, high

    def quantile(self, level: float | Floats) -> Floats:
        """These are rough: they only say where to put nodes."""
        below = self._rough_cdf[..., None, :]
        first = (below >= np.asarray(level)[..., None]).argmax(axis=-1)
        return np.asarray(self._base.places[first])

    @functools.cached_property
    def _rough_cdf(self) -> Floats:
        places = self._base.places
        below = np.cumsum(np.exp(self.log_density(places)) * np.gradient(places), axis=-1)
        return np.asarray(below / below[..., -1:])


def gamma_spread_law(shape: Floats, count: int) -> TiltedLaw:
    """Return the law of n log(mean / geometric mean) for n = `count` gamma draws of any scale."""
    level = -_log_transform(shape, count)
    return TiltedLaw(_gamma_spread_measure(count), -shape, np.zeros(1), level)


@functools.lru_cache(8)
def _gamma_spread_measure(count: int) -> BaseMeasure:
    """Invert the Laplace transform along Talbot's contour, through its saddle point."""
    power, parts = (count - 1) / 2, 48 + 8 * int(np.sqrt(count))
    angles = (np.arange(parts) + 0.5) * np.pi / parts
    path = angles / np.tan(angles) + 1j * angles
    speed = 1 + 1j * (angles / np.sin(angles) ** 2 - 1 / np.tan(angles))
    shapes = np.geomspace(1e-5, 1e4, 400)
    digamma = scipy.special.digamma
    ratios = count * shapes * (digamma(count * shapes) - digamma(shapes) - np.log(count))

    def smooth_part(spreads: Floats) -> Floats:
        """log g(u) − (`power` − 1) log u. The saddle point is the shape under which u is mean."""
        u = np.maximum(spreads, 1e-14)
        saddle = np.interp(-u, -ratios / shapes, ratios) / u
        peak = _log_transform(saddle, count) + saddle * u
        contour = saddle[:, None] * path
        terms = np.exp(_log_transform(contour, count) + contour * u[:, None] - peak[:, None])
        integral = saddle * (terms * speed).real.mean(axis=1)
        return np.asarray(peak + np.log(integral) - (power - 1) * np.log(u))

    breaks = count * np.append(0, np.geomspace(0.01, 1e4, 24))
    table = Piecewise.through(smooth_part, breaks, 16)

    def log_density(u: Floats) -> Floats:
        beyond = np.log(np.maximum(u / breaks[-1], 1))  # there g(u) grows as u to the n − 2
        smooth = table(np.minimum(u, breaks[-1])) + power * beyond
        return np.asarray(smooth + scipy.special.xlogy(power - 1, u))

    places = count * np.geomspace(1e-8, 1e3, 200 + 100 * int(np.sqrt(count)))
    return BaseMeasure(log_density, (0, np.inf), places)


def _log_transform(shape: Any, count: int) -> Any:
    """The logarithm of nⁿᵏ Γ(k)ⁿ / Γ(nk), for a real or complex k, without its cancellation."""

    def stirling_error(k: Any) -> Any:
        direct = scipy.special.loggamma(k) - (k - 0.5) * np.log(k) + k - np.log(2 * np.pi) / 2
        series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * k**2)) / k**2) / k**2) / k
        return np.where((k.real > 20) | (abs(k.imag) > 20), series, direct)

    leading = (count - 1) / 2 * np.log(2 * np.pi / shape) + np.log(count) / 2
    return leading + count * stirling_error(shape) - stirling_error(count * shape)
