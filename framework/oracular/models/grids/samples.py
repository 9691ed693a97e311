"""Many independent draws, simulated by their sufficient statistics at a cost that is free of n.

A sample from a discrete law is a multinomial count on its values. For a continuous law, a count on
the quadrature nodes of one draw is the product rule for the integral over all n draws. Either way,
the sufficient statistics are those counts times a fixed matrix.
"""

import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.domains import Domain
from oracular.games.tables.table import RowIndex
from oracular.models.grids import placement
from oracular.models.grids.axes import CellGrid, GaussGrid, Grid, ValueGrid
from oracular.models.grids.draws import DataSource, LogLikelihood, WeightedDraws, whole_rows
from oracular.models.grids.factored import MOST_FACTORED
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import DRAWS, Survey, check_spacing, survey
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws, Statistic
from oracular.models.reductions.sufficiency import FLOATS_AT_A_POLE, Sample, row_sums
from oracular.models.statement.rules import RowEstimator
from oracular.numerics.blocks import blocks

_MOST_NODES = 20_000
_MOST_MISSING = 1e-4  # of the probability of one draw, times √n
_LARGEST_ERROR = 1e-3  # in a log-likelihood, on average


class NodeSource(DataSource):
    """Its rows are whole samples whose draws lie on quadrature nodes, or on a count's values.

    Each law's density is then computed once at each node, and a likelihood is a sum of those.

    Attributes:
        axes: The nodes of one draw from each arm.
    """

    family: Sample

    def __init__(self, family: Sample, axes: Sequence[Grid]) -> None:
        super().__init__(family)
        self.axes, self.cost = axes, 1
        if counts := [len(each.nodes) for each in axes if not isinstance(each, ValueGrid)]:
            self.note = f"each of a sample's draws lay on {min(counts):,} quadrature nodes"

    def draws(self, atoms: Floats, counts: Ints, rng: np.random.Generator) -> Floats:
        atoms, counts, rows = atoms[counts > 0], counts[counts > 0], []
        for block in blocks(len(atoms), sum(len(each.nodes) for each in self.axes)):
            for count, *masses in zip(counts[block], *self._masses(atoms[block]), strict=True):
                rows.append(self._rows(masses, count, rng))
        return np.concatenate(rows)

    def log_likelihood(self, atoms: Floats) -> LogLikelihood:
        laws, nodes = self.family.one_draw.at(atoms), [each.nodes[:, 0] for each in self.axes]
        tables = list(map(laws.log_density, laws.family.statistics, nodes))

        def logs(which: RowIndex, rows: Floats) -> Floats:
            arms = zip(tables, nodes, self.family.columns, strict=True)
            sums = (row_sums(it[which].T, np.searchsorted(x, rows[:, at])) for it, x, at in arms)
            return np.asarray(sum(sums)).T

        return logs

    def refined(self, parts: int) -> DataSource:
        return type(self)(self.family, [each.refined(parts) for each in self.axes])

    def is_accurate(self, atoms: Floats) -> bool:
        """Return whether the nodes hold the laws at `atoms`."""
        arms = zip(self._masses(atoms), self.family.columns, strict=True)
        return all(
            abs(it.sum(axis=1) - 1).max() * len(at) ** 0.5 < _MOST_MISSING for it, at in arms
        )

    def _rows(self, masses: list[Floats], count: int, rng: np.random.Generator) -> Floats:
        rows = np.empty((count, self.width))
        for axis, each, at in zip(self.axes, masses, self.family.columns, strict=True):
            rows[:, at] = rng.choice(axis.nodes[:, 0], (count, len(at)), p=each / each.sum())
        return rows

    def _masses(self, atoms: Floats) -> list[Floats]:
        laws, statistics = self.family.one_draw.at(atoms), self.family.one_draw.statistics
        return [axis.masses(laws, each) for axis, each in zip(self.axes, statistics, strict=True)]


class SufficientSource(NodeSource):
    """Its rows are the sufficient statistics of such samples.

    Attributes:
        terms: For each arm, what a draw at each node adds to its statistics, (nodes, statistics).
    """

    def __init__(self, family: Sample, axes: Sequence[Grid]) -> None:
        super().__init__(family, axes)
        arms = zip(family.skeletons, axes, strict=True)
        self.terms = [np.ascontiguousarray(it.statistics_of(axis.nodes)[0]) for it, axis in arms]
        self.width = sum(each.shape[1] for each in self.terms)

    def log_likelihood(self, atoms: Floats) -> LogLikelihood:
        coefficients = self.family.coefficients(atoms)
        return lambda which, rows: coefficients[which] @ rows.T

    def paired(self, atoms: Floats, rows: Floats) -> Floats:
        return np.asarray(np.vecdot(self.family.coefficients(atoms), rows))

    def is_accurate(self, atoms: Floats) -> bool:
        """The statistics must give the densities at `atoms` too."""
        family, laws = self.family, self.family.one_draw.at(atoms)
        for k, masses in enumerate(self._masses(atoms)):
            statistic, points = family.skeletons[k].statistic, family.skeletons[k].points
            fitted = laws.log_density(statistic, points) @ self.terms[k].T
            exact = laws.log_density(statistic, self.axes[k].nodes[:, 0])
            errors = np.vecdot(masses, np.where(masses > 0, abs(fitted - exact), 0))
            is_cut_off = np.isneginf(exact[:, masses.max(axis=0) > 1e-9]).any()
            if is_cut_off or not errors.max() * len(family.columns[k]) < _LARGEST_ERROR:
                return False
        return super().is_accurate(atoms)

    def _rows(self, masses: list[Floats], count: int, rng: np.random.Generator) -> Floats:
        arms = zip(self.terms, masses, map(len, self.family.columns), strict=True)
        return np.hstack([_sums(*each, count, rng) for each in arms])


class ScoredSource(DataSource):
    """Draws whole samples, and keeps their sufficient statistics and then an estimator's values.

    That scores an estimator which reads more of the data, without storing or rereading them.
    """

    def __init__(self, source: SufficientSource, estimator: RowEstimator) -> None:
        super().__init__(source.family)
        # Short panels allow linear interpolation.
        axes = [
            attrs.evolve(each.refined(32), order=2) if isinstance(each, GaussGrid) else each
            for each in source.axes
        ]
        self._estimator, self._source = estimator, SufficientSource(source.family, axes)

    def draws(self, atoms: Floats, counts: Ints, rng: np.random.Generator) -> Floats:
        source, rows = self._source, []
        for atom, count in zip(atoms[counts > 0], counts[counts > 0], strict=True):
            for block in blocks(count, self.width):
                data, sums = self.family.draws(atom, block.stop - block.start, rng), []
                for axis, terms, at in zip(
                    source.axes, source.terms, source.family.columns, strict=True
                ):
                    nodes, shares = axis.read(data[:, at].reshape(-1, 1))
                    sums.append(row_sums(terms, nodes.reshape(len(data), -1), shares))
                rows.append(np.hstack([*sums, self._estimator(data)]))
        return np.concatenate(rows)

    def log_likelihood(self, atoms: Floats) -> LogLikelihood:
        logs = self._source.log_likelihood(atoms)
        return lambda which, rows: logs(which, rows[:, : self._source.width])

    def estimates(self, rows: Floats) -> Floats:
        """Return the (rows, outputs) values of the estimator."""
        return rows[:, self._source.width :]


def survey_of_sample(family: Family, domain: Domain) -> Survey | None:
    """Survey a sample through one draw of each arm, since n draws are √n times as far apart.

    Return None for any other data, for a sample whose outcomes are few enough to sum over, and for
    one whose density jumps where its support moves.
    """
    if not isinstance(family, Sample):
        return None
    sizes, rng = np.array(list(map(len, family.columns))), np.random.default_rng(0)
    fewer = np.clip(family.width / 64, 1, 16)  # which puts pilots at most 8 deviations apart
    found = survey(family.one_draw, domain, sizes / fewer, math.inf)
    if not isinstance(found.space, ProductGrid):
        return None
    laws = family.one_draw.at(np.vstack([family.corners, family.probes]))
    moves = any(len(np.unique(laws.support(it), axis=0)) > 1 for it in laws.family.statistics)
    axes = [
        _up_to_poles(axis, laws, each, size) if isinstance(axis, CellGrid) else axis
        for axis, each, size in zip(found.space.axes, laws.family.statistics, sizes, strict=True)
    ]
    most = placement.MOST_NODES if len(axes) == 1 else MOST_FACTORED
    is_discrete = all(isinstance(it, ValueGrid) for it in axes)
    if is_discrete and sizes @ np.log(found.space.sizes) <= np.log(most):
        return None
    tried = np.vstack([family.corners, found.domain.sample(64, rng)])
    source: DataSource | None = next(
        (it for it in _sources(family, axes) if it.is_accurate(tried)), None
    )
    if source is None and moves:
        return None
    source = source or whole_rows(family)
    if domain.dim > 2:
        check_spacing(family, found.pilots)
    return attrs.evolve(
        found,
        space=WeightedDraws(source, found.pilots, -(-DRAWS // len(found.pilots)), rng),
        length=fewer**0.5 * found.length,
        steps=[fewer**0.5 * each for each in found.steps],
    )


def _sources(family: Sample, axes: Sequence[Grid]) -> Iterator[NodeSource]:
    """The sources to try, from the fastest. A kink in the density takes finer nodes."""
    most = max(len(each.nodes) for each in axes)
    if family.skeletons and most <= _MOST_NODES:
        yield SufficientSource(family, axes)
    for parts in (1, 2, 4, 8):
        if parts * most <= _MOST_NODES / 2:
            whole_rows(family)  # refuses rows that are too long
            yield NodeSource(family, [each.refined(parts) for each in axes])


def _sums(terms: Floats, masses: Floats, size: int, count: int, rng: np.random.Generator) -> Floats:
    """`count` sums of `size` random rows of `terms`. Few rows are quicker to draw one by one."""
    # A multinomial stops once its trials are spent, so the likeliest nodes go first.
    order = np.argsort(-masses)
    chances, terms = masses[order] / masses.sum(), terms[order]

    def some(number: int) -> Floats:
        if size > len(chances) / 4:
            return np.asarray(rng.multinomial(size, chances, number).astype(float) @ terms)
        return row_sums(terms, rng.choice(len(chances), (number, size), p=chances))

    return np.concatenate([some(part.stop - part.start) for part in blocks(count, len(terms))])


def _up_to_poles(axis: CellGrid, laws: Laws, statistic: Statistic, draws: int) -> GaussGrid:
    """Gauss nodes for a density that is infinite at an end, on panels that narrow towards it.

    The panels stop narrowing once a sample of that many `draws` is unlikely to come closer. The
    narrowest run from one float to the next, where the nodes round to the trapezoid rule.
    """
    edges = [axis.points[1::3], axis.points[[0, -2, -1]]]  # a panel can be wider than a cell
    for (end, *others), inner in zip(laws.support(statistic).T, axis.points[[1, -2]], strict=True):
        if np.isfinite(end) and (np.array(others) == end).all():
            step = np.nextafter(end, inner) - end
            gaps = (inner - end) / 4.0 ** np.arange(1, 400)
            gaps = gaps[abs(gaps) > abs(FLOATS_AT_A_POLE * step)]
            gaps = np.append(gaps, step * np.arange((FLOATS_AT_A_POLE + 1) * (end != 0)))
            masses = np.exp(laws.log_density(statistic, end + gaps)).max(axis=0) * abs(gaps + step)
            edges.append(end + gaps[masses > _MOST_MISSING / draws / 10])
    return GaussGrid(np.unique(np.concatenate(edges)), axis.bulk, placement.ORDER)
