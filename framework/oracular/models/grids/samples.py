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
from oracular.models.grids.draws import DataSource, LogLikelihood, WeightedDraws
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import DRAWS, Survey, check_spacing, survey
from oracular.models.laws.family import Family
from oracular.models.reductions.sufficiency import Sample
from oracular.numerics.blocks import blocks

_MOST_NODES = 20_000
_MOST_MISSING = 1e-4  # of the probability of one draw, times √n
_LARGEST_ERROR = 1e-3  # in a log-likelihood, on average


class SufficientSource(DataSource):
    """Its rows are the sufficient statistics of a sample whose draws lie on the nodes of `axis`."""

    def __init__(self, family: Sample, axis: Grid) -> None:
        super().__init__(family)
        self._sample, self._axis = family, axis
        self._terms = family.sufficient_statistics(axis.nodes)[0]
        self.width = self._terms.shape[1]
        if not isinstance(axis, ValueGrid):
            self.note = f"each of a sample's draws lay on {len(axis.nodes):,} quadrature nodes"

    def draws(self, atoms: Floats, counts: Ints, rng: np.random.Generator) -> Floats:
        atoms, counts, size, rows = atoms[counts > 0], counts[counts > 0], self.family.samples, []
        for block in blocks(len(atoms), len(self._terms)):
            for masses, count in zip(self._masses(atoms[block]), counts[block], strict=True):
                # A multinomial stops once its trials are spent, so the likeliest nodes go first.
                order = np.argsort(-masses)
                chances, terms = masses[order] / masses.sum(), self._terms[order]
                for part in blocks(count, len(terms)):
                    rows.append(_sums(terms, chances, size, part.stop - part.start, rng))
        return np.concatenate(rows)

    def log_likelihood(self, atoms: Floats) -> LogLikelihood:
        coefficients = self._sample.coefficients(atoms)
        return lambda which, rows: coefficients[which] @ rows.T

    def paired(self, atoms: Floats, rows: Floats) -> Floats:
        return np.asarray(np.vecdot(self._sample.coefficients(atoms), rows))

    def refined(self, parts: int) -> DataSource:
        return SufficientSource(self._sample, self._axis.refined(parts))

    def is_accurate(self, atoms: Floats) -> bool:
        """Return whether the nodes hold the laws at `atoms`, and the statistics their densities."""
        masses, size = self._masses(atoms), self.family.samples
        exact = self.family.at(atoms).of_draws(self._axis.nodes)
        errors = (masses * abs(self.log_likelihood(atoms)(slice(None), self._terms) - exact)).sum(1)
        missing = abs(masses.sum(axis=1) - 1).max()
        return bool(missing * size**0.5 < _MOST_MISSING and errors.max() * size < _LARGEST_ERROR)

    def _masses(self, atoms: Floats) -> Floats:
        return self._axis.masses(self.family.at(atoms), self.family.statistics[0])


def survey_of_sample(family: Family, domain: Domain) -> Survey | None:
    """Survey a sample through one of its draws, since its distances are √n times those of one.

    Return None for any other data, for a sample whose outcomes are few enough to sum over, and for
    one that has no sufficient statistics or no accurate quadrature rule.
    """
    if not isinstance(family, Sample) or family.skeleton is None:
        return None
    size, rng = family.samples, np.random.default_rng(0)
    surveyed = max(min(size, 64), size / 16)  # which puts pilots at most 8 deviations apart
    found = survey(family.one_draw, domain, math.sqrt(surveyed))
    if not isinstance(found.space, ProductGrid):
        return None
    (axis,) = found.space.axes
    if isinstance(axis, ValueGrid) and len(axis.nodes) ** size <= placement.MOST_NODES:
        return None
    if isinstance(axis, CellGrid):
        axis = _up_to_poles(axis)
    if len(axis.nodes) > _MOST_NODES:
        return None
    source = SufficientSource(family, axis)
    if not source.is_accurate(np.vstack([family.corners, found.domain.sample(64, rng)])):
        return None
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
    nodes, starts = rng.choice(len(chances), count * size, p=chances), size * np.arange(count + 1)
    counts = scipy.sparse.csr_array((np.ones(len(nodes)), nodes, starts), (count, len(chances)))
    return np.asarray(counts @ terms)


def _up_to_poles(axis: CellGrid) -> GaussGrid:
    """Gauss nodes for a density that is infinite at an end, as close to it as floats can lie."""
    edges = axis.points
    ends, steps = edges[[0, -1]], 4.0 ** -np.arange(1, 13)[:, None]
    gaps = (edges[[1, -2]] - ends) * steps
    closer = (ends + gaps)[abs(gaps) > 64 * np.spacing(abs(ends))]
    return GaussGrid(np.union1d(edges, closer), axis.bulk, placement.ORDER)
