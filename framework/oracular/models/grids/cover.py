"""Parameter values and weighted draws that cover a model's parameter set, however wide it is."""

import numpy as np

from oracular.arrays import Floats
from oracular.models.grids.draws import DataSource, WeightedDraws
from oracular.models.grids.survey import DRAWS, Survey

_TILE = 12  # standard deviations along a side
_MOST_PILOTS, _MOST_DRAWS = 3600, 2**17


class Cover:
    """Lattices on a surveyed set. Distances are in standard deviations of the data.

    With three or more parameters, the survey's pilots stand in for every lattice.

    Attributes:
        source: What draws the data.
        lengths: The length of the set along each parameter, if there are one or two.
        pilots: The (pilots, parameters) lattice at which data are drawn.
    """

    def __init__(self, survey: Survey) -> None:
        self._survey, space = survey, survey.space
        self.source = space.source if isinstance(space, WeightedDraws) else DataSource(space.family)
        # Part of each ruler is even, since the loss may vary where the data do not.
        self._rulers = [(x, at + 2 * (x - x[0]) / np.ptp(x)) for x, at in survey.rulers]
        self.lengths = np.array([at[-1] for _, at in self._rulers])
        self.pilots = self.lattice(1, _MOST_PILOTS)

    def lattice(self, spacing: float, most: int) -> Floats:
        """Return (points, parameters) at that spacing, or wider if that makes over `most`."""
        if not self._rulers:
            return self._survey.pilots
        counts = np.ceil(self.lengths / spacing) + 1
        counts = (counts * min(most / counts.prod(), 1) ** (1 / len(counts))).astype(int).clip(2)
        axes = [
            np.interp(np.linspace(0, at[-1], count), at, places)
            for (places, at), count in zip(self._rulers, counts, strict=True)
        ]
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
        return np.unique(self._survey.domain.project(points), axis=0)

    def coordinates(self, points: Floats) -> Floats:
        """Return the distances of (points, parameters) from the lower bounds, (points, rulers)."""
        columns = [np.interp(x, *ruler) for x, ruler in zip(points.T, self._rulers, strict=False)]
        return np.reshape(columns, (len(columns), len(points))).T

    def draws(self, tolerance: float, rng: np.random.Generator) -> WeightedDraws:
        """Return enough weighted draws for risks whose error is well within the tolerance."""
        shares = self.coordinates(self.pilots) / self.lengths
        # Half of the data from an edge fall outside the set, where no other pilot draws.
        extra = 3 ** (abs(shares - 0.5) > 0.499999).sum(axis=1)
        count = max(self.lengths.prod() * 5.5 / tolerance**0.5, (25 if self._rulers else 100) / tolerance**2)
        counts = np.ceil(np.clip(count, DRAWS, _MOST_DRAWS) * extra / extra.sum()).astype(np.intp)
        cells = (shares.clip(max=0.999) * (self.lengths // _TILE).clip(1)).astype(int)
        regions = np.unique(cells @ 1000 ** np.arange(cells.shape[1]), return_inverse=True)[1]
        return WeightedDraws(self.source, self.pilots, counts, rng, regions)
