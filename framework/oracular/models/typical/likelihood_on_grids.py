"""Maximum likelihood at every node of a grid that has too many nodes to climb from each."""

import numpy as np

from oracular.arrays import Floats, Ints
from oracular.games.domains import Domain
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey
from oracular.models.typical.likelihood import MaximumLikelihood
from oracular.numerics.enclosures import along

MOST_CLIMBS = 8000
_CHECKED = 300


def by_statistic(method: MaximumLikelihood, space: ProductGrid, domain: Domain) -> Floats | None:
    """Return the (nodes, parameters) maximisers, if each parameter's depends on one statistic.

    Only one line of nodes along each statistic is then climbed, and a sample as a check.
    """
    index, rng = np.arange(space.size).reshape(space.sizes), np.random.default_rng(0)
    middle = [size // 2 for size in space.sizes]
    lines = [np.moveaxis(index, k, -1)[*np.delete(middle, k)] for k in range(len(middle))]
    sample = rng.integers(space.size, size=_CHECKED)
    climbed = method.parameters(space.nodes[np.concatenate([*lines, sample])])
    *on_lines, checks = np.split(climbed, np.cumsum(space.sizes))
    found = np.empty((*space.sizes, domain.dim))
    for column, k in enumerate(np.argmax([np.ptp(each, axis=0) for each in on_lines], axis=0)):
        np.moveaxis(found[..., column], k, -1)[:] = on_lines[k][:, column]
    found, rows = found.reshape(space.size, -1), space.nodes[sample]
    if not domain.allows(found).all():
        return None
    shortfall = method.log_likelihoods(checks, rows) - method.log_likelihoods(found[sample], rows)
    return found if shortfall.max() < 1e-7 else None


def interpolated(method: MaximumLikelihood, space: ProductGrid, survey: Survey) -> Floats:
    """Return (nodes, parameters) maximisers that are linear between those on a subgrid."""
    kept = _subgrid(space, survey)
    index = np.arange(space.size).reshape(space.sizes)[np.ix_(*kept)]
    found = method.parameters(space.nodes[index.ravel()]).reshape(*index.shape, -1)
    for k, (axis, some) in enumerate(zip(space.axes, kept, strict=True)):
        if len(some) < len(x := axis.nodes[:, 0]):
            shares = [np.interp(x, x[some], each) for each in np.eye(len(some))]
            found = along(k, np.transpose(shares), found)
    return survey.domain.project(found.reshape(space.size, -1))


def _subgrid(space: ProductGrid, survey: Survey) -> list[Ints]:
    """Return nodes of each statistic that are even in standard deviations. A vector keeps all."""
    marks = [each.max(axis=0) for each in space.factors(survey.pilots)]
    marks = [np.cumsum(each + each.mean() / 4) for each in marks]
    for spacing in np.geomspace(0.01, 10, 60):
        kept = [
            np.unique([0, *np.searchsorted(at, np.arange(0, at[-1], spacing)), len(at) - 1])
            if axis.nodes.shape[1] == 1
            else np.arange(len(at))
            for axis, at in zip(space.axes, marks, strict=True)
        ]
        if np.prod(list(map(len, kept))) <= MOST_CLIMBS:
            break
    return kept
