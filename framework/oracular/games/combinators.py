"""Max oracles that are built from others: a search through a map, and refined searches."""

import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain
from oracular.games.oracles import MaxOracle, Objective, Peaks

_FLAT = 1e-9  # refinement ends when a step's values agree to this share of the highest peak


@attrs.frozen(eq=False)
class Mapped(MaxOracle):
    """Runs a search in other coordinates.

    Args:
        search: The oracle to run.
        onto: Takes rows of the set `within` to rows of the domain.
        within: The set that `search` explores. By default it is the domain itself.
        back: Takes hints from the domain into `within`. Without it, hints are not passed on.
    """

    search: MaxOracle
    onto: Callable[[Floats], Floats]
    within: Domain | None = None
    back: Callable[[Floats], Floats] | None = None

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        found = self.search.maximise(
            lambda points: objective(self.onto(points)),
            self.within or domain,
            rng,
            None if hints is None or self.back is None else self.back(hints),
        )
        return Peaks(self.onto(found.points), found.values)


@attrs.frozen(eq=False)
class Refined(MaxOracle):
    """Pools the peaks of some searches, and raises the highest without using derivatives.

    A peak may therefore sit on a jump, on a kink, or on an edge of the domain.

    Args:
        searches: The oracles whose peaks are pooled.
        peaks: How many of the highest peaks to refine. With none, they are only pooled.
        reach: The length of the first step, in the domain's unit cube.
        steps: The most steps from each peak.
        apart: Peaks closer than this in the unit cube count as one.
    """

    searches: Sequence[MaxOracle]
    peaks: int = 6
    reach: float = 0.01
    steps: int = 60
    apart: float = 1e-9

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        found = [each.maximise(objective, domain, rng, hints) for each in self.searches]
        points = np.concatenate([each.points for each in found])
        values = np.concatenate([each.values for each in found])
        pooled = Peaks.among(points, values, domain, self.apart)
        if not self.peaks or not len(values):
            return pooled
        points, values = pooled.points.copy(), pooled.values.copy()
        refine = self._zoom if domain.dim == 1 else self._evolve
        refine(objective, domain, points[: self.peaks], values[: self.peaks], rng)
        return Peaks.among(points, values, domain, self.apart)

    def _zoom(
        self, objective: Objective, domain: Domain, points: Floats, values: Floats, _: object
    ) -> None:
        """Raises peaks on an interval, in place, on ever finer grids about each."""
        live, reach = np.arange(len(points)), self.reach
        for _ in range(min(self.steps, math.ceil(math.log(self.reach / 1e-10, 7)))):
            moves = reach * np.linspace(-1, 1, 16)[:, None]
            _, probed = _step(objective, domain, points, values, live, moves)
            live, reach = live[np.ptp(probed, axis=1) > _FLAT * abs(values[0])], reach / 7
            if not len(live):
                break

    def _evolve(
        self,
        objective: Objective,
        domain: Domain,
        points: Floats,
        values: Floats,
        rng: np.random.Generator,
    ) -> None:
        """Raises peaks in place, by an elitist evolution strategy with covariance adaptation.

        Each peak draws its moves from a normal law that is fitted to its best recent moves, as
        they were after projection. The law therefore stretches along a ridge or an edge.
        """
        dim, live = domain.dim, np.arange(len(points))
        pairs = min(4 * dim, 16)
        rate = min(0.5, pairs / (2 * dim))  # few moves say little of a large covariance
        covariances = np.tile(self.reach**2 * np.eye(dim), (len(points), 1, 1))
        for _ in range(self.steps):
            variances, axes = np.linalg.eigh(covariances[live])
            noise = rng.standard_normal((len(live), pairs, dim))
            moves = noise * np.sqrt(abs(variances))[:, None] @ axes.mT
            before = values[live]
            made, probed = _step(
                objective, domain, points, values, live, np.hstack([moves, -moves])
            )
            best = np.argsort(-probed, axis=1)[:, : pairs // 2, None]
            elite = np.take_along_axis(made, best, axis=1)
            covariances[live] += rate * (elite.mT @ elite / elite.shape[1] - covariances[live])
            covariances[live] *= np.where(values[live] > before, 1.3, 0.3)[:, None, None]
            # A peak is left once it is flat, or too far below the highest to catch up.
            least = np.maximum(_FLAT * abs(values.max()), (values.max() - values[live]) / 50)
            live = live[np.ptp(probed, axis=1) > least]
            if not len(live):
                break


def _step(
    objective: Objective,
    domain: Domain,
    points: Floats,
    values: Floats,
    live: np.ndarray,
    moves: Floats,
) -> tuple[Floats, Floats]:
    """Tries (live, tries, dim) moves in the unit cube, and keeps each point's best, in place.

    Returns the moves as they were after projection, and the (live, tries) values that they gave.
    """
    origins = domain.to_unit(points[live])[:, None]
    unit = origins + moves
    probes = domain.from_unit(unit.reshape(-1, domain.dim))
    probed = objective(probes).reshape(unit.shape[:2])
    risen = probed.max(axis=1) > values[live]
    best = probed[risen].argmax(axis=1)
    points[live[risen]] = probes.reshape(unit.shape)[risen, best]
    values[live[risen]] = probed[risen, best]
    return domain.to_unit(probes).reshape(unit.shape) - origins, probed
