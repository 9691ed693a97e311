"""Many independent draws, simulated by their sufficient statistics at a cost that is free of n.

A sample from a discrete law is a multinomial count on its values. For a continuous law, a count on
the quadrature nodes of one draw is the product rule for the integral over all n draws. Either way,
the sufficient statistics are those counts times a fixed matrix.
"""

import math

import attrs
import numpy as np
import scipy

from oracular.arrays import Floats, Ints
from oracular.games.domains import Domain
from oracular.models.grids import placement
from oracular.models.grids.axes import CellGrid, GaussGrid, Grid, ValueGrid
from oracular.models.grids.draws import DataSource, LogLikelihood, WeightedDraws, whole_rows
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import DRAWS, Survey, check_spacing, survey
from oracular.models.laws.family import Family
from oracular.models.reductions.sufficiency import Sample
from oracular.models.statement.rules import RowEstimator
from oracular.numerics.blocks import blocks

_MOST_NODES = 20_000
_MOST_MISSING = 1e-4  # of the probability of one draw, times √n
_LARGEST_ERROR = 1e-3  # in a log-likelihood, on average


class SufficientSource(DataSource):
    """Its rows are the sufficient statistics of a sample whose draws lie on quadrature nodes.

    Attributes:
        axis: The nodes of one draw.
        terms: What a draw at each node adds to the statistics, (nodes, statistics).
    """

    family: Sample

    def __init__(self, family: Sample, axis: Grid) -> None:
        super().__init__(family)
        self.axis = axis
        self.terms = np.ascontiguousarray(family.sufficient_statistics(axis.nodes)[0])
        self.width = self.terms.shape[1]
        if not isinstance(axis, ValueGrid):
            self.note = f"each of a sample's draws lay on {len(axis.nodes):,} quadrature nodes"

    def draws(self, atoms: Floats, counts: Ints, rng: np.random.Generator) -> Floats:
        atoms, counts, size, rows = atoms[counts > 0], counts[counts > 0], self.family.samples, []
        for block in blocks(len(atoms), len(self.terms)):
            for masses, count in zip(self._masses(atoms[block]), counts[block], strict=True):
                # A multinomial stops once its trials are spent, so the likeliest nodes go first.
                order = np.argsort(-masses)
                chances, terms = masses[order] / masses.sum(), self.terms[order]
                for part in blocks(count, len(terms)):
                    rows.append(_sums(terms, chances, size, part.stop - part.start, rng))
        return np.concatenate(rows)

    def log_likelihood(self, atoms: Floats) -> LogLikelihood:
        coefficients = self.family.coefficients(atoms)
        return lambda which, rows: coefficients[which] @ rows.T

    def paired(self, atoms: Floats, rows: Floats) -> Floats:
        return np.asarray(np.vecdot(self.family.coefficients(atoms), rows))

    def refined(self, parts: int) -> DataSource:
        return SufficientSource(self.family, self.axis.refined(parts))

    def is_accurate(self, atoms: Floats) -> bool:
        """Return whether the nodes hold the laws at `atoms`, and the statistics their densities."""
        masses, size = self._masses(atoms), self.family.samples
        exact = self.family.at(atoms).of_draws(self.axis.nodes)
        errors = (masses * abs(self.log_likelihood(atoms)(slice(None), self.terms) - exact)).sum(1)
        missing = abs(masses.sum(axis=1) - 1).max()
        return bool(missing * size**0.5 < _MOST_MISSING and errors.max() * size < _LARGEST_ERROR)

    def _masses(self, atoms: Floats) -> Floats:
        return self.axis.masses(self.family.at(atoms), self.family.statistics[0])


class ScoredSource(DataSource):
    """Draws whole samples, and keeps their sufficient statistics and then an estimator's values.

    That scores an estimator which reads more of the data, without storing or rereading them.
    """

    def __init__(self, source: SufficientSource, estimator: RowEstimator) -> None:
        super().__init__(source.family)
        self._estimator, self._axis = estimator, source.axis
        if isinstance(self._axis, GaussGrid):  # short panels allow linear interpolation
            self._axis = attrs.evolve(self._axis.refined(32), order=2)
        self._source = SufficientSource(source.family, self._axis)

    def draws(self, atoms: Floats, counts: Ints, rng: np.random.Generator) -> Floats:
        rows = []
        for atom, count in zip(atoms[counts > 0], counts[counts > 0], strict=True):
            for block in blocks(count, self.width):
                data = self.family.draws(atom, block.stop - block.start, rng)
                nodes, shares = self._axis.read(data.reshape(-1, 1))
                sums = _weighted_sums(self._source.terms, nodes.reshape(len(data), -1), shares)
                rows.append(np.hstack([sums, self._estimator(data)]))
        return np.concatenate(rows)

    def log_likelihood(self, atoms: Floats) -> LogLikelihood:
        logs = self._source.log_likelihood(atoms)
        return lambda which, rows: logs(which, rows[:, : self._source.width])

    def estimates(self, rows: Floats) -> Floats:
        """Return the (rows, outputs) values of the estimator."""
        return rows[:, self._source.width :]


def survey_of_sample(family: Family, domain: Domain) -> Survey | None:
    """Survey a sample through one of its draws, since its distances are √n times those of one.

    Return None for any other data, for a sample whose outcomes are few enough to sum over, and for
    one whose support moves with the parameter.
    """
    if not isinstance(family, Sample):
        return None
    if len(np.unique(family.at(family.probes).support(family.statistics[0]), axis=0)) > 1:
        return None
    size, rng = family.samples, np.random.default_rng(0)
    surveyed = max(min(size, 64), size / 16)  # which puts pilots at most 8 deviations apart
    found = survey(family.one_draw, domain, math.sqrt(surveyed))
    if not isinstance(found.space, ProductGrid):
        return None
    (axis,) = found.space.axes
    if isinstance(axis, ValueGrid) and len(axis.nodes) ** min(size, 64) <= placement.MOST_NODES:
        return None
    axis = _up_to_poles(axis) if isinstance(axis, CellGrid) else axis
    source: DataSource | None = None
    if family.skeleton is not None and len(axis.nodes) <= _MOST_NODES:
        source = sufficient = SufficientSource(family, axis)
        if not sufficient.is_accurate(np.vstack([family.corners, found.domain.sample(64, rng)])):
            source = None
    source = source or whole_rows(family)
    if domain.dim > 2:
        check_spacing(family, found.pilots)
    scale = math.sqrt(size / surveyed)
    return attrs.evolve(
        found,
        space=WeightedDraws(source, found.pilots, -(-DRAWS // len(found.pilots)), rng),
        length=scale * found.length,
        rulers=[(places, scale * distances) for places, distances in found.rulers],
        steps=[scale * each for each in found.steps],
    )


def _sums(
    terms: Floats, chances: Floats, size: int, count: int, rng: np.random.Generator
) -> Floats:
    """`count` sums of `size` random rows of `terms`. Few rows are quicker to draw one by one."""
    if size > len(chances) / 4:
        return np.asarray(rng.multinomial(size, chances, count).astype(float) @ terms)
    nodes = rng.choice(len(chances), (count, size), p=chances)
    return _weighted_sums(terms, nodes, np.ones(nodes.size))


def _weighted_sums(terms: Floats, nodes: Ints, weights: Floats) -> Floats:
    """For each row of `nodes`, the sum of those rows of `terms`, each with its own weight."""
    starts, shape = np.arange(0, nodes.size + 1, nodes.shape[1]), (len(nodes), len(terms))
    return np.asarray(
        scipy.sparse.csr_array((weights.ravel(), nodes.ravel(), starts), shape) @ terms
    )


def _up_to_poles(axis: CellGrid) -> GaussGrid:
    """Gauss nodes for a density that is infinite at an end, as close to it as floats can lie."""
    edges = axis.points
    ends, steps = edges[[0, -1]], 4.0 ** -np.arange(1, 13)[:, None]
    gaps = (edges[[1, -2]] - ends) * steps
    closer = (ends + gaps)[abs(gaps) > 64 * np.spacing(abs(ends))]
    return GaussGrid(np.union1d(edges, closer), axis.bulk, placement.ORDER)
