"""Independent draws from one law, reduced to sufficient statistics that are found numerically.

As a matrix of parameter values by data values, log f(x | θ) has low numerical rank: exactly 3 for a
gamma law, and a dozen or so for a Weibull. So a few of its rows determine the rest, and the sums of
those rows over a sample are sufficient statistics. Every likelihood is then a matrix product.
"""

import functools
from typing import Any

import attrs
import numpy as np
import scipy

from oracular.arrays import Floats, Ints
from oracular.games.domains import Domain
from oracular.models.laws.adapters import Adapter, DataType
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws
from oracular.models.reductions.reduction import DataReduction
from oracular.models.statement.model import Model
from oracular.models.statement.rules import ModelRule

_FEWEST_DRAWS, _HIGHEST_RANK = 3, 24
_RANK_TOLERANCE = 1e-12
_LARGEST_ERROR = 1e-5  # in a log-likelihood, beyond rounding


class Sufficiency(DataReduction):
    """Applies to `samples=n`, and to a list of equal distributions of one number.

    It changes only how likelihoods are computed, so rules need no lifting.
    """

    def __init__(self, family: Family, domain: Domain) -> None:
        self._atoms = np.vstack([family.corners, domain.sample(160, np.random.default_rng(0))])

    @staticmethod
    def accepts(model: Model, family: Family) -> bool:
        if len(family.shapes) < _FEWEST_DRAWS or set(family.shapes) != {()}:
            return False
        if family.samples == len(family.shapes):
            return True
        rng, laws = np.random.default_rng(0), family.at(family.probes)
        data = np.concatenate([family.draws(atom, 1, rng)[0, :4] for atom in family.probes])
        first, *others = family.statistics
        expected = laws.log_density(first, data)
        return all(np.array_equal(laws.log_density(each, data), expected) for each in others)

    def apply(self, whole: Family) -> Family:
        return _Sample(whole, self._atoms)

    def invert(self, rule: ModelRule) -> ModelRule:
        return rule

    def reduced(self, rule: ModelRule) -> ModelRule:
        return rule


@attrs.frozen(eq=False)
class _Skeleton:
    """log f(x | θ) = log f(`points` | θ) `core`⁻¹ log f(x | `atoms`), for all x and θ.

    Attributes:
        atoms: The parameter values whose rows determine the rest, and then two more as a check.
        points: The data values whose columns do.
        core: The block where those rows and columns meet. It is too ill-conditioned to invert.
        checks: The coefficients, (2, rank), that should give the last two rows from the others.
    """

    atoms: Floats
    points: Floats
    core: Floats
    checks: Floats


class _Sample(Family):
    """Independent draws from the first of the equal distributions that a function gives."""

    def __init__(self, whole: Family, atoms: Floats) -> None:
        self.skeleton: _Skeleton | None = None
        super().__init__(whole.function, whole.probes, whole.corners, len(whole.shapes))
        self.skeleton = _fitted_skeleton(self, atoms)
        self._latest: tuple[Floats, Floats] | None = None
        if self.skeleton is not None:
            self.likelihood_size = 1

    def adapted(self, result: Any, atom: Floats) -> list[Adapter]:
        return super().adapted(result[0] if isinstance(result, list | tuple) else result, atom)

    def at(self, atoms: Floats) -> Laws:
        return _SampleLaws(family=self, atoms=atoms, groups=super().at(atoms).groups)

    def sufficient_statistics(self, data: Floats) -> Floats:
        """Return the (rank + 2, observations) log-likelihoods at the skeleton's atoms."""
        assert self.skeleton is not None
        if self._latest is None or self._latest[0] is not data:  # a search keeps its draws
            self._latest = (data, Laws.log_likelihood(self._skeleton_laws, data))
        return self._latest[1]

    @functools.cached_property
    def _skeleton_laws(self) -> Laws:
        assert self.skeleton is not None
        return self.at(self.skeleton.atoms)


@attrs.frozen(eq=False)
class _SampleLaws(Laws):
    family: _Sample

    def of_draws(self, draws: Floats) -> Floats:
        values: Floats = draws[:, 0]
        index: slice | Ints = slice(None)
        if self.family.statistics[0].kind is DataType.DISCRETE:
            values, index = np.unique(values, return_inverse=True)
        logs = self.log_density(self.family.statistics[0], values)
        return super().of_draws(draws) if np.isnan(logs).any() else logs[:, index]

    def log_likelihood(self, data: Floats) -> Floats:
        """Use the sufficient statistics, except for rows so far out that they fail their check."""
        if (skeleton := self.family.skeleton) is None:
            return super().log_likelihood(data)
        sums, checked = np.split(self.family.sufficient_statistics(data), [-2])
        with np.errstate(invalid="ignore"):
            errors = abs(skeleton.checks @ sums - checked)
            logs = self._coefficients @ sums
        sound = (errors <= _LARGEST_ERROR + 1e-10 * abs(checked)).all(axis=0)
        if not (sound := sound & np.isfinite(logs).all(axis=0)).all():
            logs[:, ~sound] = super().log_likelihood(data[~sound])
        return np.asarray(logs)

    @functools.cached_property
    def _coefficients(self) -> Floats:
        skeleton = self.family.skeleton
        assert skeleton is not None
        return np.asarray(
            np.linalg.solve(skeleton.core.T, self.of_draws(skeleton.points[:, None]).T).T
        )


def _fitted_skeleton(family: Family, atoms: Floats) -> _Skeleton | None:
    """Return None if the support moves with the parameter, or if the rank is high."""
    rng, count = np.random.default_rng(0), -(-32 // family.width)
    points = np.unique([family.draws(atom, count, rng).ravel()[:64] for atom in atoms[::4]])
    logs = family.at(atoms).of_draws(points[:, None])
    if not np.isfinite(logs).all():
        return None
    scaled = logs / np.linalg.norm(logs, axis=0).clip(1e-300)
    triangle, columns = scipy.linalg.qr(scaled, mode="r", pivoting=True)
    rank = int((abs(triangle.diagonal()) > _RANK_TOLERANCE).sum())
    if not 0 < rank <= _HIGHEST_RANK:
        return None
    columns = columns[:rank]
    rows = scipy.linalg.qr(np.linalg.qr(scaled[:, columns]).Q.T, mode="r", pivoting=True)[1]
    core, others = np.split(logs[np.ix_(rows[: rank + 2], columns)], [rank])
    checks = np.linalg.solve(core.T, others.T).T
    return _Skeleton(atoms[rows[: rank + 2]], points[columns], core, checks)
