"""Monte Carlo tests, for data with too many outcomes to sum over, such as a raw sample.

Under the true parameter the observed statistic is exchangeable with those of simulated data, so its
rank gives a valid p-value for any number of draws (Barnard, 1963). That p-value is then maximised
over the nuisance (Dufour, 2006). The same random numbers serve every parameter value.
"""

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.inference.exact_tests import Region, Tail, Test
from oracular.inference.lattices import Lattice
from oracular.inference.orderings import Fits, Ordering, margins
from oracular.numerics.blocks import in_blocks

_NUMBERS_DRAWN = 60_000  # at each parameter value, if the limits on the number of draws allow
_MOST_NUMBERS_DRAWN = 20_000_000


class MonteCarloTest(Test):
    """Monte Carlo tests at a few parameter values across the region, for each null value."""

    tolerance = 2e-3

    def __init__(
        self, lattice: Lattice, ordering: Ordering, region: Region, size: float, seed: int
    ) -> None:
        super().__init__(lattice, ordering, region)
        self._region, self._seed, model = region, seed, self.model
        # A whole number of draws should lie in each tail, or the test would waste some of its size.
        each_tail = np.clip(_NUMBERS_DRAWN / model.width * size / 2, 25, 100)
        self.draws = int(2 * (int(each_tail) if model.family.batches else 5) / size + 1e-6) - 1
        if self.draws * model.width > _MOST_NUMBERS_DRAWN:
            raise InputError(f"a level of {1 - size:.10g} needs too many simulated data sets")
        self._levels = np.random.default_rng(seed).random((len(model.statistics), self.draws))
        self.evidence = {
            "method": "simulation",
            "ordering": ordering.name,
            "draws": self.draws,
            "seed": seed,
        }

    def tail(self, observed: Floats, null: float, is_one_sided: bool) -> Tail | None:
        model, lattice = self.model, self.lattice
        if not len(points := lattice.with_target(null)):
            return None
        logs = model.at(points).log_likelihood(observed)
        if not (likely := logs >= self._region.least).any():
            return None
        best = points[logs.argmax()]
        statistic = self.statistics(observed[None], best, null, is_one_sided)[0]
        best = Fits.of(lattice, observed[None], best[None], null).angles[0]
        others = _spread(lattice, best, points[likely], 2 * (model.dim - 1))
        return SimulatedTail(self, null, statistic, np.vstack([best, others]), is_one_sided)

    def simulate(self, point: Floats) -> Floats:
        """Return (draws, width) data from one parameter value, smooth in it where that can be."""
        model = self.model
        laws = model.at(point[None])
        if not all(each.has_quantiles for each in model.statistics):
            rng = np.random.default_rng(self._seed)
            return model.family.draws(laws.parameters[0], self.draws, rng)
        return laws.inverted(self._levels)

    def statistics(self, data: Floats, start: Floats, null: float, is_one_sided: bool) -> Floats:
        """Return the statistic of each row of `data`. The fits start from the point `start`."""
        lattice, ordering = self.lattice, self.ordering
        if not ordering.needs_fits:
            return ordering.given(data, null)
        if is_one_sided:
            null = float(np.clip(null, *lattice.inner_reach))

        def of_block(rows: Floats) -> Floats:
            starts = np.tile(start, (len(rows), 1))
            fits = Fits.of(lattice, rows, starts, null, precision=0.05)
            return ordering.from_fits(
                lattice,
                rows,
                null,
                fits,
                lambda: Fits.of(lattice, rows, fits.angles, precision=0.05),
            )

        return in_blocks(of_block, data, data.shape[1] * (1 + self.model.dim) ** 2)


class SimulatedTail(Tail):
    """The tail of the observed statistic at one null value, by a Monte Carlo test."""

    def __init__(
        self,
        test: MonteCarloTest,
        null: float,
        statistic: float,
        points: Floats,
        is_one_sided: bool,
    ) -> None:
        self._test, self.null, self.statistic = test, null, statistic
        self._points, self._is_one_sided = points, is_one_sided
        self._simulated: list[Floats] = []

    def chance(self, side: str, near: float | None = None) -> float:
        test, top = self._test, 0.0
        for at, point in enumerate(self._points):
            if at == len(self._simulated):
                data = test.simulate(point)
                self._simulated.append(test.statistics(data, point, self.null, self._is_one_sided))
            found = margins(self._simulated[at], self.statistic, side)
            top = max(top, _rank_pvalue(found, joined=near is not None))
            if near is not None and not near / 4 < top < 2 * near:
                break
        return top


def _rank_pvalue(margins: Floats, joined: bool) -> float:
    """(1 + the draws as extreme) / (1 + the draws), perhaps `joined` from step to step.

    A continuous p-value lets the search for an end take secant steps. It stays above the next step
    down, so at a size that is one of the steps it rejects exactly when the rank's p-value does.
    """
    reached = margins >= 0
    count = int(reached.sum())
    share = 0.0
    if joined and 0 < count < len(margins):
        above, below = margins[reached].min(), margins[~reached].max()
        share = 1 - max(above / (above - below), 1e-9)
    return (1 + count - share) / (1 + len(margins))


def _spread(lattice: Lattice, first: Floats, points: Floats, count: int) -> Floats:
    """Some of the points, each as far as it can be from `first` and from those before it."""
    positions = lattice.positions(points)
    distances = np.linalg.norm(positions - lattice.positions(first[None]), axis=1)
    chosen = []
    for _ in range(count):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(positions - positions[chosen[-1]], axis=1))
    return points[sorted(set(chosen))]
