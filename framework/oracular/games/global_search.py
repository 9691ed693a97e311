"""Max oracles that search the whole bounding box, one point at a time."""

from abc import abstractmethod
from collections.abc import Callable

import attrs
import numpy as np
import scipy.optimize

from oracular.arrays import Floats
from oracular.games.domains import Domain
from oracular.games.multistart import climb
from oracular.games.oracles import MaxOracle, Objective, Peaks

_MOST_PEAKS = 16


@attrs.frozen
class GlobalSearch(MaxOracle):
    """A global optimiser over the bounding box, followed by local ascent.

    Attributes:
        evaluations: About how many times the global optimiser evaluates the objective.
        polish: The most steps of gradient ascent from each of its best points.
    """

    evaluations: int = 400
    polish: int = 40

    @abstractmethod
    def explore(self, value: Callable[[Floats], float], dim: int, rng: np.random.Generator) -> None:
        """Calls `value` at points of the unit cube, in search of its maximum."""

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        points, values = ([], []) if hints is None else ([hints], [objective(hints)])

        def value(unit: Floats) -> float:
            points.append(domain.from_unit(np.array(unit, float, ndmin=2)))
            values.append(objective(points[-1]))
            return float(values[-1][0])

        self.explore(value, domain.dim, rng)
        seen = Peaks.among(np.concatenate(points), np.concatenate(values), domain, 0.02)
        tops = climb(objective, domain, seen.points[:_MOST_PEAKS], self.polish)
        return Peaks.among(*tops, domain, 1e-4)


class Direct(GlobalSearch):
    """SciPy's DIRECT in its original form, which is not biased towards the best peak so far."""

    def explore(self, value: Callable[[Floats], float], dim: int, rng: np.random.Generator) -> None:
        def cost(unit: Floats) -> float:
            return -value(unit)

        cube = scipy.optimize.Bounds(np.zeros(dim), np.ones(dim))
        scipy.optimize.direct(cost, cube, maxfun=self.evaluations, locally_biased=False, vol_tol=0)
