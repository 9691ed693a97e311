"""Parameter values and weighted draws that cover a model's parameter set, however wide it is."""

import numpy as np

from oracular.arrays import Floats
from oracular.models.grids import placement
from oracular.models.grids.draws import DataSource, WeightedDraws
from oracular.models.grids.survey import DRAWS, Survey

_TILE = 12  # standard deviations along a side
_MOST_PILOTS, _MOST_DRAWS = 5000, 150_000
_MOST_AREA = {1: 3000, 2: 120**2}


class Cover:
    """Lattices on a surveyed set. Distances are in standard deviations of the data.

    With two parameters, a lattice is made of lines, and a line has fewer points where the data say
    less. With more parameters, the survey's pilots stand in for every lattice.

    Attributes:
        source: What draws the data. By default it is the survey's.
        pilots: The (pilots, parameters) lattice at which data are drawn.

    Raises:
        InputError: The data tell apart too many parameter values.
    """

    def __init__(self, survey: Survey, source: DataSource | None = None) -> None:
        self._survey, space = survey, survey.space
        usual = space.source if isinstance(space, WeightedDraws) else DataSource(space.family)
        self.source = source or usual
        self._places = survey.places if survey.domain.dim <= 2 else []
        self._distances = []  # from each parameter's lower bound to its places
        self._shares = []  # of each line's length in the longest that its steps could have
        for places, steps in zip(self._places, survey.steps, strict=False):
            # Part of each step is even, since the loss may vary where the data do not.
            steps = steps + 2 * np.diff(places)[:, None] / np.ptp(places)
            self._distances.append(np.append(0, steps.max(axis=1).cumsum()))
            self._shares.append((steps / steps.max(axis=1, keepdims=True)).max(axis=0))
        self._lengths = np.array([each[-1] for each in self._distances])
        areas = list(self._lengths)
        if len(areas) == 2:
            areas = list(
                self._lengths * list(map(np.trapezoid, self._shares, self._distances[::-1]))
            )
        self._area, self._along = min(areas, default=0), int(np.argmin(areas or [0]))
        if self._area > _MOST_AREA.get(len(areas), 0):
            raise placement.too_wide()
        self.pilots = self.lattice(1, _MOST_PILOTS)

    def lattice(self, spacing: float, most: int) -> Floats:
        """Return (points, parameters) at that spacing, or wider if that makes over about `most`."""
        if not self._distances:
            return self._survey.pilots
        spacing = max(spacing, (self._area / most) ** (1 / len(self._distances)))

        def marks(axis: int, share: float = 1) -> Floats:
            length = self._lengths[axis]
            even = np.linspace(0, length, int(np.ceil(share * length / spacing)) + 1)
            return np.asarray(np.interp(even, self._distances[axis], self._places[axis]))

        if len(self._distances) == 1:
            points = marks(0)[:, None]
        else:
            lines = marks(1 - self._along)
            pairs = zip(lines, self._share_at(lines), strict=True)
            points = np.array([(x, at) for at, share in pairs for x in marks(self._along, share)])
            points = np.roll(points, self._along, axis=1)
        return np.unique(self._survey.domain.project(points), axis=0)

    def pilots_near(self, points: Floats, count: int) -> Floats:
        """Return the pilots that are among the `count` nearest to any of (points, parameters)."""
        if not self._distances:
            return self.pilots
        gaps = self._coordinates(points)[:, None] - self._coordinates(self.pilots)
        if len(self._distances) == 2:
            gaps[:, :, self._along] *= self._share_at(points[:, 1 - self._along])[:, None]
        return np.asarray(self.pilots[np.unique((gaps**2).sum(axis=2).argsort()[:, :count])])

    def draws(self, tolerance: float, rng: np.random.Generator) -> WeightedDraws:
        """Return enough weighted draws for risks whose error is well within the tolerance."""
        shares = self._coordinates(self.pilots) / self._lengths
        # Half of the data from an edge fall outside the set, where no other pilot draws.
        extra = 3 ** (abs(shares - 0.5) > 0.499999).sum(axis=1)
        count = max(
            8 * self._area / tolerance**0.5, (25 if self._distances else 100) / tolerance**2
        )
        counts = np.ceil(np.clip(count, DRAWS, _MOST_DRAWS) * extra / extra.sum()).astype(np.intp)
        cells = (shares.clip(max=0.999) * (self._lengths // _TILE).clip(1)).astype(int)
        regions = np.unique(cells @ 1000 ** np.arange(cells.shape[1]), return_inverse=True)[1]
        return WeightedDraws(self.source, self.pilots, counts, rng, regions)

    def _share_at(self, across: Floats) -> Floats:
        places, shares = self._places[1 - self._along], self._shares[self._along]
        return np.asarray(np.interp(across, places, shares))

    def _coordinates(self, points: Floats) -> Floats:
        """The (points, parameters) distances from the lower bounds, along the longest lines."""
        columns = list(map(np.interp, points.T, self._places, self._distances))
        return np.reshape(columns, (len(columns), len(points))).T
