"""Independent draws from one law, reduced to sufficient statistics that are found numerically.

As a matrix of parameter values by data values, log f(x | θ) has low numerical rank: exactly 3 for a
gamma law, and a dozen or so for a Weibull. So a few of its rows determine the rest, and the sums of
those rows over a sample are sufficient statistics. Every likelihood is then a matrix product.
"""

import copy
import functools
from typing import Any

import attrs
import numpy as np
import scipy

from oracular.arrays import Bools, Floats, Ints
from oracular.games.domains import Domain
from oracular.models.laws.adapters import Adapter, DataType
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws
from oracular.models.reductions.reduction import DataReduction
from oracular.models.statement.model import Model
from oracular.models.statement.parameter_sets import domain_of, spread_over
from oracular.models.statement.rules import ModelRule
from oracular.numerics.blocks import in_blocks

_FEWEST_DRAWS, _HIGHEST_RANK = 3, 96
_RANK_TOLERANCE = 1e-12
_LARGEST_ERROR = 1e-5  # in a log-likelihood, beyond rounding


class Sufficiency(DataReduction):
    """Applies to `samples=n`, and to a list of equal distributions of one number.

    It changes only how likelihoods are computed, so rules need no lifting.
    """

    def __init__(self, family: Family, domain: Domain) -> None:
        unit = np.random.default_rng(0).uniform(-0.1, 1.1, (400, domain.dim)).clip(0, 1)
        self._atoms = np.vstack([family.corners, domain.from_unit(unit)])

    @staticmethod
    def accepts(model: Model, family: Family) -> bool:
        if len(family.shapes) < _FEWEST_DRAWS or set(family.shapes) != {()}:
            return False
        if family.samples == len(family.shapes):
            return True
        rng, (first, *others) = np.random.default_rng(0), family.statistics
        data = np.concatenate([family.draws(atom, 1, rng)[0, :4] for atom in family.probes])

        def are_equal(atoms: Floats) -> bool:
            expected = (laws := family.at(atoms)).log_density(first, data)
            return all(np.array_equal(laws.log_density(each, data), expected) for each in others)

        # The laws may differ in a part of the set that holds none of the few probes.
        return are_equal(family.probes) and are_equal(spread_over(domain_of(model), 129))

    def apply(self, whole: Family) -> Family:
        return Sample(whole, self._atoms)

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
        checks: The log densities of the last two atoms at the points, (2, rank).
    """

    atoms: Floats
    points: Floats
    core: Floats
    checks: Floats


class Sample(Family):
    """Independent draws from the first of the equal distributions that a function gives."""

    def __init__(self, whole: Family, atoms: Floats) -> None:
        self.skeleton: _Skeleton | None = None
        super().__init__(whole.function, whole.probes, whole.corners)
        self.one_draw: Family = copy.copy(self)
        self._repeat(len(whole.shapes))
        self.skeleton = _fitted_skeleton(self.one_draw, atoms)
        self._latest: tuple[Floats, tuple[Floats, Bools]] | None = None
        if self.skeleton is not None:
            self.likelihood_size = 1

    def adapted(self, result: Any, atom: Floats) -> list[Adapter]:
        return super().adapted(result[0] if isinstance(result, list | tuple) else result, atom)

    def at(self, atoms: Floats) -> Laws:
        return _SampleLaws(family=self, atoms=atoms, groups=super().at(atoms).groups)

    def sufficient_statistics(self, data: Floats) -> tuple[Floats, Bools]:
        """Return (rows, rank) statistics for rows of any number of draws, and which are accurate.

        They are weights on the skeleton's points, whose weighted log densities then sum to the
        row's log-likelihood at any parameter.
        """
        skeleton, laws = self.skeleton, self._skeleton_laws
        assert skeleton is not None
        logs = in_blocks(
            lambda rows: laws.of_draws(rows.reshape(-1, 1)).reshape(-1, *rows.shape).sum(axis=2).T,
            data,
            len(laws.atoms) * data.shape[1],
        )
        finite = np.isfinite(logs).all(axis=1)
        sums, checked = np.split(np.where(finite, logs.T, 0), [-2])
        weights = np.linalg.solve(skeleton.core, sums)
        errors = abs(skeleton.checks @ weights - checked)
        return weights.T, finite & (errors <= _LARGEST_ERROR + 1e-10 * abs(checked)).all(axis=0)

    def latest_statistics(self, data: Floats) -> tuple[Floats, Bools]:
        """Return `sufficient_statistics(data)`, which is kept, since a search keeps its draws."""
        if self._latest is None or self._latest[0] is not data:
            self._latest = data, self.sufficient_statistics(data)
        return self._latest[1]

    def coefficients(self, atoms: Floats) -> Floats:
        """Return the (atoms, rank) factors on the statistics in each atom's log-likelihood."""
        assert self.skeleton is not None
        return self.at(atoms).of_draws(self.skeleton.points[:, None])

    @functools.cached_property
    def _skeleton_laws(self) -> Laws:
        assert self.skeleton is not None
        return self.at(self.skeleton.atoms)


@attrs.frozen(eq=False)
class _SampleLaws(Laws):
    family: Sample

    def of_draws(self, draws: Floats) -> Floats:
        values: Floats = draws[:, 0]
        index: slice | Ints = slice(None)
        if self.family.statistics[0].kind is DataType.DISCRETE:
            values, index = np.unique(values, return_inverse=True)
        logs = self.log_density(self.family.statistics[0], values)
        return super().of_draws(draws) if np.isnan(logs).any() else logs[:, index]

    def log_likelihood(self, data: Floats) -> Floats:
        """Use the sufficient statistics, except for rows so far out that they fail their check."""
        if self.family.skeleton is None:
            return super().log_likelihood(data)
        statistics, sound = self.family.latest_statistics(data)
        with np.errstate(invalid="ignore"):
            logs = self._coefficients @ statistics.T
        if not (sound := sound & np.isfinite(logs).all(axis=0)).all():
            logs[:, ~sound] = super().log_likelihood(data[~sound])
        return np.asarray(logs)

    @functools.cached_property
    def _coefficients(self) -> Floats:
        return self.family.coefficients(self.atoms)


def _fitted_skeleton(family: Family, atoms: Floats) -> _Skeleton | None:
    """Return None if the support moves with the parameter, or if the rank is high."""
    rng = np.random.default_rng(0)
    drawn = np.sort([family.draws(atom, 1024, rng).ravel() for atom in atoms[::10]])
    points = np.unique(drawn[:, np.r_[0, 1, 4, 16:1024:66, -5, -2, -1]])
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
    core, checks = np.split(logs[np.ix_(rows[: rank + 2], columns)], [rank])
    return _Skeleton(atoms[rows[: rank + 2]], points[columns], core, checks)
