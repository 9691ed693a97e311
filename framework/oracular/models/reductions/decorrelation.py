"""A bivariate normal law as two independent statistics: x₁, and x₂ − slope · x₁."""

import math
from typing import Any

import attrs
import numpy as np
import scipy

from oracular.arrays import Bools, Floats
from oracular.errors import InputError
from oracular.games.domains import Domain
from oracular.games.listings import Listing
from oracular.models.laws.adapters import Adapter, DataType
from oracular.models.laws.family import Family
from oracular.models.reductions.reduction import DataReduction
from oracular.models.statement.model import Model
from oracular.models.statement.rules import ModelRule


@attrs.frozen(eq=False)
class DecorrelatedRule(ModelRule):
    """Applies the rule `inner` to (x₁, x₂ − `slope` · x₁)."""

    family = "decorrelated"

    inner: ModelRule
    slope: float

    @property
    def headings(self) -> tuple[str, ...]:  # type: ignore[override]
        """The column names of the inner rule's table."""
        return self.inner.headings

    @property
    def width(self) -> int:
        return 2

    def estimates(self, rows: Floats, rng: np.random.Generator) -> Floats:
        return self.inner.estimates(_sheared(rows, self.slope), rng)

    def excludes(self, rows: Floats) -> Bools:
        return self.inner.excludes(_sheared(rows, self.slope))

    def listing(self) -> Listing | None:
        plain = self.inner.listing()
        return plain and attrs.evolve(plain, rows=_sheared(plain.rows, -self.slope))


class Decorrelation(DataReduction):
    """Applies to SciPy's bivariate normal law, if no parameter changes the slope of x₂ on x₁."""

    def __init__(self, family: Family, domain: Domain) -> None:
        self._slope = _NormalPair(family.function.at(family.probes[0])).slope

    @staticmethod
    def accepts(model: Model, family: Family) -> bool:
        if [(each.kind, each.width) for each in family.statistics] != [(DataType.JOINT, 2)]:
            return False
        laws = [family.function.at(atom) for atom in family.probes]
        return _is_pair(laws[0]) and all(_is_pair(it, _NormalPair(laws[0]).slope) for it in laws)

    def apply(self, whole: Family) -> Family:
        return _DecorrelatedFamily(whole, self._slope)

    def invert(self, rule: ModelRule) -> ModelRule:
        return DecorrelatedRule(rule, self._slope)

    def reduced(self, rule: ModelRule) -> ModelRule | None:
        if not isinstance(rule, DecorrelatedRule):
            return None
        if not math.isclose(rule.slope, self._slope, rel_tol=1e-12):
            raise InputError("the rule was found for a model with another covariance")
        return rule.inner


class _DecorrelatedFamily(Family):
    def __init__(self, whole: Family, slope: float) -> None:
        self._slope = slope
        super().__init__(whole.function, whole.probes, whole.corners)

    def statistics_of(self, data: Floats) -> Floats:
        return _sheared(data, self._slope)

    def data_of(self, statistics: Floats) -> Floats:
        return _sheared(statistics, -self._slope)

    def adapted(self, result: Any, atom: Floats) -> list[Adapter]:
        if not _is_pair(result, self._slope):
            raise self.function.fault(atom, "gave a covariance unlike those elsewhere")
        return [_NormalPair(result)]


class _NormalPair(Adapter):
    """The law of the two independent statistics."""

    kind = DataType.CONTINUOUS

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        (first, cross), (_, second) = inner.cov
        self.slope = float(cross / first)
        self._means = np.array([inner.mean[0], inner.mean[1] - self.slope * inner.mean[0]])
        self._spreads = np.sqrt([first, second - self.slope * cross])

    def log_density(self, x: Floats) -> Floats:
        scores = (x - self._means) / self._spreads
        return np.asarray(-(scores**2) / 2 - np.log(np.sqrt(2 * np.pi) * self._spreads))

    def below(self, x: Floats) -> Floats:
        return np.asarray(scipy.special.ndtr((x - self._means) / self._spreads))

    def above(self, x: Floats) -> Floats:
        return np.asarray(scipy.special.ndtr((self._means - x) / self._spreads))

    def support(self) -> tuple[Floats, Floats]:
        return np.full(2, -np.inf), np.full(2, np.inf)

    def quantile(self, level: float | Floats) -> Floats:
        return np.asarray(self._means + self._spreads * scipy.special.ndtri(level))

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.normal(self._means, self._spreads, (count, 2))


def _is_pair(law: Any, slope: float | None = None) -> bool:
    """Whether it is a bivariate normal law that is far from singular, with that slope if given."""
    return bool(
        type(law).__name__ == "multivariate_normal_frozen"
        and law.dim == 2
        and np.linalg.det(law.cov) > 1e-6 * law.cov.diagonal().prod()
        and (slope is None or math.isclose(law.cov[0, 1] / law.cov[0, 0], slope, rel_tol=1e-14))
    )


def _sheared(rows: Floats, slope: float) -> Floats:
    """Subtract `slope` times the first column from the second."""
    rows = rows.copy()
    rows[:, 1] -= slope * rows[:, 0]
    return rows
