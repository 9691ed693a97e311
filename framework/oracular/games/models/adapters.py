"""One face for SciPy's two kinds of distribution and for torch's.

The object inside may be for one parameter value or for many, and arguments broadcast against it.
"""

import enum
import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy

from oracular.arrays import Floats


class Kind(enum.Enum):
    CONTINUOUS = enum.auto()  # independent numbers with densities
    DISCRETE = enum.auto()  # independent numbers with probabilities
    COUNTS = enum.auto()  # a multinomial vector
    JOINT = enum.auto()  # any other vector with a density


class Adapter(ABC):
    kind: Kind
    has_cdf = True

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    @abstractmethod
    def log_density(self, x: Floats) -> Floats:
        """Minus infinity outside the support."""

    def below(self, x: Floats) -> Floats:
        """The chance of falling below, for a law that `has_cdf`."""
        raise NotImplementedError

    def above(self, x: Floats) -> Floats:
        raise NotImplementedError

    @abstractmethod
    def support(self) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def quantile(self, level: float) -> Floats:
        """It may be rough: it only shows where to look."""

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> Floats: ...

    def counts(self) -> tuple[Floats, Floats]:
        """A multinomial's number of trials and its probabilities."""
        raise NotImplementedError

    def listed_values(self) -> Floats | None:
        """All the values, for a discrete law that is not on a lattice."""
        return None

    def shape(self) -> tuple[int, ...]:
        """The shape of one draw."""
        if self.kind in (Kind.COUNTS, Kind.JOINT):
            return self.draws(2, np.random.default_rng(0)).shape[1:]
        return np.shape(self.quantile(0.5)) if self.has_cdf else np.shape(self.support()[0])


class _Scipy(Adapter):
    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        self._modern = hasattr(inner, "icdf")
        self._family = getattr(inner, "dist", inner)
        ancestry = " ".join(each.__name__.lower() for each in type(self._family).__mro__)
        if hasattr(inner, "support"):
            self.kind = Kind.DISCRETE if "discrete" in ancestry else Kind.CONTINUOUS
        else:
            self.kind = Kind.COUNTS if ancestry.startswith("multinomial") else Kind.JOINT
        # A subclass that states only a density gets a cdf by slow numerical integration.
        generic = sys.modules["scipy.stats"].rv_continuous._cdf
        self.has_cdf = getattr(type(self._family), "_cdf", None) is not generic

    def log_density(self, x: Floats) -> Floats:
        if self.kind is Kind.JOINT and type(self._inner).__name__ == "dirichlet_frozen":
            x = x.T  # alone among SciPy's, it wants the components first
        discrete = self.kind is Kind.DISCRETE or not hasattr(self._inner, "logpdf")
        return np.asarray((self._inner.logpmf if discrete else self._inner.logpdf)(x), float)

    def below(self, x: Floats) -> Floats:
        return np.asarray(self._inner.cdf(x))

    def above(self, x: Floats) -> Floats:
        return np.asarray((self._inner.ccdf if self._modern else self._inner.sf)(x))

    def support(self) -> tuple[Floats, Floats]:
        low, high = np.broadcast_arrays(*self._inner.support())
        return low.astype(float), high.astype(float)

    def quantile(self, level: float) -> Floats:
        return np.asarray((self._inner.icdf if self._modern else self._inner.ppf)(level), float)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        if self._modern:
            return np.asarray(self._inner.sample(count, rng=rng), float)
        shape = self.shape() if self.kind in (Kind.CONTINUOUS, Kind.DISCRETE) else ()
        return np.asarray(self._inner.rvs(size=(count, *shape), random_state=rng), float)

    def counts(self) -> tuple[Floats, Floats]:
        return np.asarray(self._inner.n, float), np.asarray(self._inner.p, float)

    def listed_values(self) -> Floats | None:
        values = getattr(self._family, "xk", None)
        return None if values is None else np.asarray(values, float)


class _Torch(Adapter):
    def __init__(self, inner: Any) -> None:
        self._torch = torch = sys.modules["torch"]
        super().__init__(
            inner.base_dist if isinstance(inner, torch.distributions.Independent) else inner
        )
        if isinstance(self._inner, torch.distributions.Multinomial):
            self.kind = Kind.COUNTS
        elif self._inner.event_shape:
            self.kind = Kind.JOINT
        else:
            self.kind = Kind.DISCRETE if self._inner.support.is_discrete else Kind.CONTINUOUS
        # Its cdfs are few, and lose the upper tail.
        self.has_cdf = False

    def log_density(self, x: Floats) -> Floats:
        values = self._torch.tensor(x)
        inside = self._inner.support.check(values)
        # torch raises outside the support, so a value from inside stands in there.
        mask = inside.reshape(inside.shape + (1,) * len(self._inner.event_shape))
        stand_in = self._torch.tensor(self.draws(1, np.random.default_rng(0))[0])
        logs = self._inner.log_prob(self._torch.where(mask, values, stand_in))
        return np.where(inside.numpy(), logs.detach().numpy(), -np.inf)

    def support(self) -> tuple[Floats, Floats]:
        support, zeros = self._inner.support, np.zeros(self._inner.batch_shape)
        if support is self._torch.distributions.constraints.boolean:
            return zeros, zeros + 1
        low, high = (
            getattr(support, "lower_bound", -np.inf),
            getattr(support, "upper_bound", np.inf),
        )
        return zeros + np.asarray(low), zeros + np.asarray(high)

    def quantile(self, level: float) -> Floats:
        return np.asarray(
            np.quantile(self.draws(1024, np.random.default_rng(0)), level, 0, method="nearest")
        )

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        # torch.distributions draws only from the global generator, which belongs to the user.
        with self._torch.random.fork_rng(devices=[]):
            self._torch.default_generator.manual_seed(int(rng.integers(2**63)))
            return np.asarray(self._inner.sample((count,)).numpy(), float)

    def counts(self) -> tuple[Floats, Floats]:
        return np.asarray(self._inner.total_count, float), self._inner.probs.detach().numpy()


class NormalPair(Adapter):
    """SciPy's bivariate normal law, as that of x₁ and x₂ − slope · x₁, which are independent."""

    kind = Kind.CONTINUOUS

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        (first, cross), (_, second) = inner.cov
        self.slope = float(cross / first)
        self._means = np.array([inner.mean[0], inner.mean[1] - self.slope * inner.mean[0]])
        self._spreads = np.sqrt([first, second - self.slope * cross])

    @staticmethod
    def suits(candidate: Any) -> bool:
        return bool(
            type(candidate).__name__ == "multivariate_normal_frozen"
            and candidate.dim == 2
            and np.linalg.det(candidate.cov) > 1e-6 * candidate.cov.diagonal().prod()
        )

    def log_density(self, x: Floats) -> Floats:
        scores = (x - self._means) / self._spreads
        return np.asarray(-(scores**2) / 2 - np.log(np.sqrt(2 * np.pi) * self._spreads))

    def below(self, x: Floats) -> Floats:
        return np.asarray(scipy.special.ndtr((x - self._means) / self._spreads))

    def above(self, x: Floats) -> Floats:
        return np.asarray(scipy.special.ndtr((self._means - x) / self._spreads))

    def support(self) -> tuple[Floats, Floats]:
        return np.full(2, -np.inf), np.full(2, np.inf)

    def quantile(self, level: float) -> Floats:
        return np.asarray(self._means + self._spreads * scipy.special.ndtri(level))

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.normal(self._means, self._spreads, (count, 2))


def is_torch(candidate: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(candidate, torch.distributions.Distribution)


def adapted(candidate: Any) -> Adapter | None:
    """None for an object that is no distribution."""
    if is_torch(candidate):
        return _Torch(candidate)
    if "scipy.stats" in sys.modules and (
        hasattr(candidate, "logpdf") or hasattr(candidate, "logpmf")
    ):
        return _Scipy(candidate)
    return None
