"""Independent draws from a few laws, reduced to sufficient statistics that are found numerically.

As a matrix of parameter values by data values, log f(x | θ) has low numerical rank: exactly 3 for a
gamma law, and a dozen or so for a Weibull. So a few of its rows determine the rest, and the sums of
those rows over a sample are sufficient statistics. Every likelihood is then a matrix product.
"""

import functools
from typing import Any

import attrs
import numpy as np
import scipy

from oracular.arrays import Bools, Floats, Ints
from oracular.games.domains import Domain
from oracular.models.laws.adapters import Adapter, DataType
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws, Statistic
from oracular.models.reductions.reduction import DataReduction
from oracular.models.statement.model import Model
from oracular.models.statement.parameter_sets import domain_of, spread_over
from oracular.models.statement.rules import ModelRule
from oracular.numerics.blocks import in_blocks

FLOATS_AT_A_POLE = 16
"""So many floats beside an infinite density each stand for all the values that round to them."""

_FEWEST_DRAWS, _MOST_ARMS, _HIGHEST_RANK = 3, 8, 96
_RANK_TOLERANCE = 1e-12
_RARE = 1e-4  # a sample's chance of rounding onto a pole, below which that adds nothing to the rank
_LARGEST_ERROR = 1e-5  # in a log-likelihood, beyond rounding


def arms_of(family: Family, domain: Domain) -> list[Ints]:
    """Group the columns of the data that are draws from one law, judging by their densities.

    There are no groups unless each column is one number, and some law gives at least three.
    """
    if set(family.shapes) != {()} or family.width < _FEWEST_DRAWS:
        return []
    listed = family.statistics[: family.width // family.samples]
    rng, labels = np.random.default_rng(0), np.zeros(len(listed), np.intp)
    # The laws may differ in a part of the set that holds none of the few probes.
    for atoms in (family.probes, spread_over(domain, 129)) if len(listed) > 1 else ():
        x = np.unique([family.draws(atom, 1, rng)[0] for atom in family.probes])
        laws, known, groups = family.at(atoms), dict[Any, bytes](), dict[Any, int]()
        for each in listed:
            if (key := tuple(group[each.part] for group in laws.groups)) not in known:
                known[key] = laws.log_density(each, x[:: len(x) // 50 + 1]).tobytes()
            labels[each.part] = groups.setdefault((labels[each.part], known[key]), len(groups))
        if np.bincount(labels).max() * family.samples < _FEWEST_DRAWS:
            return []
    labels = np.tile(labels, family.samples)
    return [np.flatnonzero(labels == each) for each in range(labels.max() + 1)]


class Sufficiency(DataReduction):
    """Applies to `samples=n`, and to a list in which a few distributions of one number repeat.

    It changes only how likelihoods are computed, so rules need no lifting.
    """

    def __init__(self, family: Family, domain: Domain) -> None:
        unit = np.random.default_rng(0).uniform(-0.1, 1.1, (400, domain.dim)).clip(0, 1)
        self._atoms = np.vstack([family.corners, domain.from_unit(unit)])
        self._columns = arms_of(family, domain)

    @staticmethod
    def accepts(model: Model, family: Family) -> bool:
        return 0 < len(arms_of(family, domain_of(model))) <= _MOST_ARMS

    def apply(self, whole: Family) -> Family:
        return Sample(whole, self._columns, self._atoms)

    def invert(self, rule: ModelRule) -> ModelRule:
        return rule

    def reduced(self, rule: ModelRule) -> ModelRule:
        return rule


@attrs.frozen(eq=False)
class Skeleton:
    """log f(x | θ) = log f(`points` | θ) `core`⁻¹ log f(x | `laws`), for all x and θ.

    Attributes:
        statistic: The draw whose density is f.
        laws: Those whose rows determine the rest, and then two more as a check.
        points: The data values whose columns do.
        core: The block where those rows and columns meet. It is too ill-conditioned to invert.
        checks: The log densities of the last two laws at the points, (2, rank).
    """

    statistic: Statistic
    laws: Laws
    points: Floats
    core: Floats
    checks: Floats

    def statistics_of(self, draws: Floats) -> tuple[Floats, Bools]:
        """Return (rows, rank) statistics for rows of any number of draws, and which are accurate.

        They are weights on the points, whose weighted log densities then sum to the row's
        log-likelihood at any parameter.
        """
        logs = _log_likelihood(self.laws, self.statistic, draws)
        finite = np.isfinite(logs).all(axis=0)
        sums, checked = np.split(np.where(finite, logs, 0), [-2])
        weights = np.linalg.solve(self.core, sums)
        errors = abs(self.checks @ weights - checked)
        return weights.T, finite & (errors <= _LARGEST_ERROR + 1e-10 * abs(checked)).all(axis=0)


class Sample(Family):
    """The family `whole`, whose data are arms: sets of independent draws from one law.

    Attributes:
        columns: The columns of each arm.
        one_draw: The laws of one draw from each arm.
        skeletons: One for each arm, or none if some support moves or some rank is high.
    """

    def __init__(self, whole: Family, columns: list[Ints], atoms: Floats) -> None:
        vars(self).update(vars(whole))
        self.columns, self.one_draw = columns, _OneOfEach(whole, [each[0] for each in columns])
        arms = zip(self.one_draw.statistics, columns, strict=True)
        found = [_skeleton(self.one_draw, each, atoms, len(at)) for each, at in arms]
        self.skeletons = list(filter(None, found)) if all(found) else []
        self._latest: tuple[Floats, tuple[Floats, Bools]] | None = None
        if self.skeletons:
            self.likelihood_size = 1

    def at(self, atoms: Floats) -> Laws:
        return _SampleLaws(family=self, atoms=atoms, groups=super().at(atoms).groups)

    def draws(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        data, (parts,) = np.empty((count, self.width)), self.one_draw.at(atom[None]).groups
        with self.blaming(atom[None]):
            for part, columns in zip(parts, self.columns, strict=True):
                data[:, columns] = part.draws(count * len(columns), rng).reshape(count, -1)
        return data

    def paired(self, atoms: Floats, data: Floats) -> Floats:
        """Return the (atoms,) log-likelihood of each atom at its own row of the data."""
        laws, arms = (
            self.one_draw.at(atoms),
            zip(self.one_draw.statistics, self.columns, strict=True),
        )
        return np.asarray(sum(laws.log_density(it, data[:, at]).sum(axis=1) for it, at in arms))

    def sufficient_statistics(self, data: Floats) -> tuple[Floats, Bools]:
        """Return the skeletons' statistics side by side, and which rows of them are accurate.

        The latest result is kept, since a search keeps its draws.
        """
        if self._latest is None or self._latest[0] is not data:
            arms = zip(self.skeletons, self.columns, strict=True)
            weights, sound = zip(*(it.statistics_of(data[:, at]) for it, at in arms), strict=True)
            self._latest = data, (np.hstack(weights), np.all(sound, axis=0))
        return self._latest[1]

    def coefficients(self, atoms: Floats) -> Floats:
        """Return the (atoms, statistics) factors on those in each atom's log-likelihood."""
        laws = self.one_draw.at(atoms)
        return np.hstack([laws.log_density(it.statistic, it.points) for it in self.skeletons])


class _OneOfEach(Family):
    """Some `parts` of the list of distributions that the user's function gives."""

    def __init__(self, whole: Family, parts: list[int]) -> None:
        self._kept = parts
        super().__init__(whole.function, whole.probes, whole.corners)

    def adapted(self, result: Any, atom: Floats) -> list[Adapter]:
        is_list = isinstance(result, list | tuple)
        return super().adapted([result[k] for k in self._kept] if is_list else result, atom)

    def at(self, atoms: Floats) -> Laws:
        return _RoundedLaws(self, atoms, super().at(atoms).groups)


class _RoundedLaws(Laws):
    """Laws of draws as floats hold them, which matters beside an infinite density away from zero.

    A draw of beta(1, 0.2) is exactly 1 once in two thousand times. The density of a float so near
    the end is taken as the mean over the values that round to it, under a power law.
    """

    def log_density(self, statistic: Statistic, x: Floats) -> Floats:
        logs, count = super().log_density(statistic, x), FLOATS_AT_A_POLE
        if statistic.kind is DataType.DISCRETE:
            return logs
        for end, inwards in zip(self.support(statistic)[0], (np.inf, -np.inf), strict=True):
            if not 0 < abs(end) < np.inf:
                continue
            step = np.nextafter(end, inwards) - end
            if (near := abs(x - end) < abs(count * step)).any():
                places = np.where(near, (x - end) / step, -1)
                outer = super().log_density(statistic, end + step * np.array([count, 2 * count]))
                with np.errstate(all="ignore"):
                    power = 1 + np.diff(outer) / np.log(2)
                    low, high = (places - 0.5).clip(0), places + 0.5
                    ratios = (high**power - low**power) / (power * (high - low))
                    means = outer[:, :1] + (1 - power) * np.log(count) + np.log(ratios)
                logs = np.where((places >= 0) & np.isfinite(means), means, logs)
        return logs


@attrs.frozen(eq=False)
class _SampleLaws(Laws):
    family: Sample

    def log_likelihood(self, data: Floats) -> Floats:
        """Use the sufficient statistics, except for rows so far out that they fail their check."""
        if not self.family.skeletons:
            return self._draw_by_draw(data)
        statistics, sound = self.family.sufficient_statistics(data)
        with np.errstate(invalid="ignore"):
            logs = self._coefficients @ statistics.T
        if not (sound := sound & np.isfinite(logs).all(axis=0)).all():
            logs[:, ~sound] = self._draw_by_draw(data[~sound])
        return np.asarray(logs)

    def _draw_by_draw(self, data: Floats) -> Floats:
        family, laws = self.family, self._one_draw
        arms = zip(family.one_draw.statistics, family.columns, strict=True)
        logs = np.asarray(sum(_log_likelihood(laws, it, data[:, at]) for it, at in arms))
        if (faulty := np.isnan(logs).any(axis=1)).any():
            raise family.function.fault(self.atoms[faulty.argmax()], "gave a density of NaN")
        return logs

    @functools.cached_property
    def _one_draw(self) -> Laws:
        return self.family.one_draw.at(self.atoms)

    @functools.cached_property
    def _coefficients(self) -> Floats:
        return self.family.coefficients(self.atoms)


def row_sums(terms: Floats, index: Ints, weights: Floats | None = None) -> Floats:
    """For each row of `index`, return the sum of those rows of `terms`, with any `weights`."""
    starts, shape = np.arange(0, index.size + 1, index.shape[1]), (len(index), len(terms))
    weights = np.ones(index.size) if weights is None else weights.ravel()
    return np.asarray(scipy.sparse.csr_array((weights, index.ravel(), starts), shape) @ terms)


def _log_likelihood(laws: Laws, statistic: Statistic, draws: Floats) -> Floats:
    """The (atoms, rows) log-likelihoods of rows of draws of one statistic."""

    def of_block(rows: Floats) -> Floats:
        logs = laws.log_density(statistic, rows.ravel())
        return np.asarray(logs.reshape(len(logs), *rows.shape).sum(axis=2).T)

    if statistic.kind is DataType.DISCRETE:
        values, index = np.unique(draws, return_inverse=True)
        return row_sums(laws.log_density(statistic, values).T, index.reshape(draws.shape)).T
    return in_blocks(of_block, draws, len(laws.atoms) * draws.shape[1]).T


def _skeleton(family: Family, statistic: Statistic, atoms: Floats, draws: int) -> Skeleton | None:
    """Return None if the support moves with the parameter, or if the rank is high."""
    rng = np.random.default_rng(0)
    drawn = np.sort([family.draws(atom, 1024, rng)[:, statistic.part] for atom in atoms[::10]])
    points = np.unique(drawn[:, np.r_[0, 1, 4, 16:1024:66, -5, -2, -1]])
    laws = family.at(atoms)
    ends = laws.support(statistic)[0]
    if statistic.kind is DataType.CONTINUOUS:  # few draws reach the floats beside a pole
        poles = ends[np.isfinite(ends) & (ends != 0)]
        poles = poles[(Laws.log_density(laws, statistic, poles) == np.inf).any(axis=0)]
        inwards = np.nextafter(poles, points[len(points) // 2]) - poles
        beside = poles + inwards * np.arange(FLOATS_AT_A_POLE)[:, None]
        chances = np.exp(laws.log_density(statistic, poles)).max(axis=0) * abs(inwards)
        points = np.union1d(points, beside[:, draws * chances > _RARE])
    if not np.isfinite(logs := laws.log_density(statistic, points)).all():
        return None
    scaled = logs / np.linalg.norm(logs, axis=0).clip(1e-300)
    triangle, columns = scipy.linalg.qr(scaled, mode="r", pivoting=True)
    rank = int((abs(triangle.diagonal()) > _RANK_TOLERANCE).sum())
    if not 0 < rank <= _HIGHEST_RANK:
        return None
    columns = columns[:rank]
    rows = scipy.linalg.qr(np.linalg.qr(scaled[:, columns]).Q.T, mode="r", pivoting=True)[1]
    core, checks = np.split(logs[np.ix_(rows[: rank + 2], columns)], [rank])
    return Skeleton(statistic, family.at(atoms[rows[: rank + 2]]), points[columns], core, checks)
