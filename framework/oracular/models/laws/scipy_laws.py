"""Adapters for SciPy's distributions: frozen ones, and those of its newer interface."""

import copy
import functools
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy

from oracular.arrays import Floats, Ints
from oracular.models.laws.adapters import Adapter, DataType, distinct_rows, nearest, same_value
from oracular.models.laws.inversion import inverse_cdf


def from_scipy(candidate: Any) -> Adapter | None:
    """Return the adapter, or None for an object that is not a SciPy distribution."""
    if "scipy.stats" not in sys.modules or not (
        hasattr(candidate, "logpdf") or hasattr(candidate, "logpmf")
    ):
        return None
    if not hasattr(candidate, "support"):
        return _Multivariate(candidate)
    family = getattr(candidate, "dist", candidate)
    if isinstance(family, scipy.stats.rv_discrete):
        return _Discrete(candidate)
    if isinstance(family, type(scipy.stats.vonmises)):
        return _VonMises(candidate)
    return _Univariate(candidate)


class _Univariate(Adapter):
    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self._modern = hasattr(inner, "icdf")
        self._family = getattr(inner, "dist", inner)
        ancestry = " ".join(each.__name__.lower() for each in type(self._family).__mro__)
        self.kind = DataType.DISCRETE if "discrete" in ancestry else DataType.CONTINUOUS
        # A subclass that states only a density gets a cdf by slow numerical integration.
        generic = sys.modules["scipy.stats"].rv_continuous._cdf
        self.has_cdf = self.has_quantiles = getattr(type(self._family), "_cdf", None) is not generic

    def log_density(self, x: Floats) -> Floats:
        inner = self._inner
        return np.asarray(
            (inner.logpmf if self.kind is DataType.DISCRETE else inner.logpdf)(x), float
        )

    def below(self, x: Floats) -> Floats:
        return np.asarray(self._inner.cdf(x))

    def above(self, x: Floats) -> Floats:
        return np.asarray((self._inner.ccdf if self._modern else self._inner.sf)(x))

    def support(self) -> tuple[Floats, Floats]:
        low, high = np.broadcast_arrays(*self._inner.support())
        return low.astype(float), high.astype(float)

    def moments(self) -> tuple[Floats, Floats]:
        inner = self._inner
        mean, variance = (inner.mean(), inner.variance()) if self._modern else inner.stats("mv")
        return np.asarray(mean, float), np.asarray(variance, float)

    def distinct(self, shape: tuple[int, ...], column: int) -> tuple[Self, Ints, Ints] | None:
        if self._stock_name in (None, "poisson_binom"):  # whose argument has an axis of its own
            return None
        inner = copy.copy(self._inner)
        arrays = [np.broadcast_to(each, shape) for each in (*inner.args, *inner.kwds.values())]
        numbers = [each.reshape(shape[0], -1)[:, column] for each in (np.zeros(shape), *arrays)]
        first, index = distinct_rows(np.column_stack(numbers))
        kept = iter(each[first] for each in arrays)
        inner.args = tuple(next(kept) for _ in inner.args)
        inner.kwds = {name: next(kept) for name in inner.kwds}
        return type(self)(inner), first, index

    @property
    def _stock_name(self) -> str | None:
        """The name of one of SciPy's own families, if this is one with its arguments frozen.

        A user's subclass, a table of values or a histogram may hold parameters of its own.
        """
        name = str(getattr(self._family, "name", None))
        is_stock = type(getattr(scipy.stats, name, None)) is type(self._family)
        return name if is_stock and self._family is not self._inner else None

    def quantile(self, level: float | Floats) -> Floats:
        return np.asarray((self._inner.icdf if self._modern else self._inner.ppf)(level), float)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        if self._modern:
            return np.asarray(self._inner.sample(count, rng=rng), float)
        if self._inverse_cdf:
            return self._inverse_cdf(rng.random(count))
        return np.asarray(self._inner.rvs(size=(count, *self.shape()), random_state=rng), float)

    @functools.cached_property
    def _inverse_cdf(self) -> Callable[[Floats], Floats] | None:
        """A tabulated one, for a single law of a subclass that says nothing of how to draw."""
        is_whole, inner, kind = self.kind is DataType.DISCRETE, self._inner, type(self._family)
        base = scipy.stats.rv_discrete if is_whole else scipy.stats.rv_continuous
        is_bare = all(getattr(kind, name, None) is getattr(base, name) for name in ("_rvs", "_ppf"))
        if not is_bare or np.ndim(support := self.support()) > 1:
            return None
        centres = [*getattr(inner, "args", ()), *getattr(inner, "kwds", {}).values()]
        return inverse_cdf(self.log_density, np.array(support), np.ravel(centres), is_whole)


class _Discrete(_Univariate):
    """Applies `loc` itself. With a fractional one, SciPy misses values and truncates draws."""

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        given, count = getattr(inner, "args", ()), self._family.numargs
        self._shapes, self._named = given[:count], dict(getattr(inner, "kwds", {}))
        self._shift = np.asarray(
            given[count] if given[count:] else self._named.pop("loc", 0), float
        )
        self._table = getattr(self._family, "xk", None)

    def log_density(self, x: Floats) -> Floats:
        if self._table is None and not self._shift.any():
            faster, shapes = _FASTER.get(self._stock_name), map(np.asarray, self._shapes)
            named = {name: np.asarray(value) for name, value in self._named.items()}
            logs = faster(x, *shapes, **named) if faster else None
            return super().log_density(x) if logs is None else logs
        plain = x - self._shift
        plain = np.round(plain) if self._table is None else self._table[nearest(self._table, plain)]
        logs = self._family.logpmf(plain, *self._shapes, **self._named)
        return np.where(same_value(plain + self._shift, x), logs, -np.inf)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        if self._inverse_cdf:
            return super().draws(count, rng)
        size = (count, *self.shape())
        plain = self._family.rvs(*self._shapes, **self._named, size=size, random_state=rng)
        return np.asarray(plain + self._shift)

    def listed_values(self) -> Floats | None:
        return None if self._table is None else np.add.outer(self._table, self._shift).ravel()


def _binomial_logs(x: Floats, n: Floats, p: Floats) -> Floats | None:
    if not (np.all((p >= 0) & (p <= 1)) and _are_counts(n) and _are_counts(x) and np.all(x <= n)):
        return None
    n = np.ravel(n)[0] if np.ptp(n) == 0 and np.shape(n) in ((), np.shape(p)) else n
    gammaln = scipy.special.gammaln
    with np.errstate(divide="ignore"):
        logs = x * np.log(p).clip(_LOG_ZERO) + (
            gammaln(n + 1) - gammaln(x + 1) - gammaln(n - x + 1)
        )
        logs += (n - x) * np.log1p(-p).clip(_LOG_ZERO)
    return _with_zeros(logs) if np.any((p == 0) | (p == 1)) else np.asarray(logs)


def _poisson_logs(x: Floats, mu: Floats) -> Floats | None:
    if not (np.all((mu >= 0) & (mu < np.inf)) and _are_counts(x)):
        return None
    with np.errstate(divide="ignore"):
        return _with_zeros(x * np.log(mu).clip(_LOG_ZERO) - scipy.special.gammaln(x + 1) - mu)


def _are_counts(x: Floats) -> bool:
    return bool(np.all((x >= 0) & (x < 2**53) & (np.floor(x) == x)))


def _with_zeros(logs: Floats) -> Floats:
    return np.where(logs < _LOG_ZERO / 2, -np.inf, logs)


_LOG_ZERO = -1e200  # finite, so that a count of zero times it is zero
_FASTER: dict[str | None, Callable[..., Floats | None]] = {
    "binom": _binomial_logs,
    "poisson": _poisson_logs,
}
"""SciPy takes every logarithm again for each pair of a count and a law, at ten times the cost.

These return None for any argument that is out of the ordinary, and leave it to SciPy.
"""


class _VonMises(_Univariate):
    """`vonmises` has a periodic density on the whole line, and `vonmises_line` one period of it."""

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self.is_angle = bool(np.isinf(self._family.b))
        self.has_cdf = False  # SciPy's is only a normal approximation for a large concentration

    def support(self) -> tuple[Floats, Floats]:
        low, high = super().support()
        return (np.maximum(low, -np.pi), np.minimum(high, np.pi)) if self.is_angle else (low, high)

    def quantile(self, level: float | Floats) -> Floats:
        return Adapter.quantile(self, level)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        # Both wrap their draws to ±π, which can lie outside the support of `vonmises_line`.
        owner = type(self._family) if self.is_angle else scipy.stats.rv_continuous
        given, named, size = self._inner.args, self._inner.kwds, (count, *self.shape())
        return np.asarray(owner.rvs(self._family, *given, **named, size=size, random_state=rng))


class _Multivariate(Adapter):
    has_cdf = False

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self._name = type(inner).__name__.removesuffix("_frozen")
        self.kind = {
            "multinomial": DataType.COUNTS,
            "multivariate_hypergeom": DataType.OTHER_COUNTS,
            "dirichlet_multinomial": DataType.OTHER_COUNTS,
        }.get(self._name, DataType.JOINT)

    def log_density(self, x: Floats) -> Floats:
        inner = self._inner
        if self.kind is DataType.OTHER_COUNTS:  # these raise for anything but an array of counts
            counts = np.maximum(x, 0).astype(np.intp)
            return np.where((counts == x).all(axis=-1), inner.logpmf(counts), -np.inf)
        if self._name == "dirichlet":
            return np.asarray(inner.logpdf(x.T))
        if self._name == "normal_inverse_gamma":
            return np.asarray(inner.logpdf(*x.T))
        return np.asarray((inner.logpdf if hasattr(inner, "logpdf") else inner.logpmf)(x), float)

    def support(self) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        inner = self._inner
        if self._name == "dirichlet_multinomial":  # it has no `rvs`
            return rng.multinomial(inner.n, rng.dirichlet(inner.alpha, count)).astype(float)
        drawn = inner.rvs(size=(count,), random_state=rng)
        return np.asarray(np.column_stack(drawn) if isinstance(drawn, tuple) else drawn, float)

    def counts(self) -> tuple[Floats, Floats]:
        return np.asarray(self._inner.n, float), np.asarray(self._inner.p, float)
