"""A max oracle for a parameter set in which some parameters are whole numbers."""

import attrs
import numpy as np

from oracular.arrays import Floats, cartesian_product
from oracular.games.domains import Domain
from oracular.games.grid_search import local_maxima
from oracular.games.oracles import MaxOracle, Objective, Peaks
from oracular.models.statement.lattice import MixedBox

_MOST_PEAKS = 600
_MOST_MOVES = 12


@attrs.frozen(eq=False)
class LatticeSearch(MaxOracle):
    """Tries every point if they are few, and otherwise climbs by whole steps from some peaks.

    Args:
        box: The parameter set before its constraints.
        search: Finds those peaks. It sees a step function, so it ends near a top and not on it.
        most_points: The most points to try one by one.
    """

    box: MixedBox
    search: MaxOracle
    most_points: float

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        box = self.box
        if box.strides.all() and box.count <= self.most_points:
            axes = [box.values(axis) for axis in range(box.dim)]
            points = cartesian_product(axes)
            values, allowed = np.full(len(points), -np.inf), domain.allows(points)
            values[allowed] = objective(points[allowed])
            found = local_maxima(values.reshape([len(each) for each in axes]))
            found = found[np.argsort(-values[found])[:_MOST_PEAKS]]
            return Peaks(points[found], values[found])
        peaks = self.search.maximise(objective, domain, rng, hints)
        points, values = peaks.points[:_MOST_PEAKS].copy(), peaks.values[:_MOST_PEAKS].copy()
        lengths = 4.0 ** np.arange(1 + np.log(max(box.count / 64, 1)) // np.log(4))
        moves = np.kron(
            np.append(lengths, -lengths)[:, None], np.diag(box.strides)[box.strides > 0]
        )
        live = np.arange(len(points))
        for _ in range(_MOST_MOVES):
            trials = domain.project((points[live, None] + moves).reshape(-1, box.dim))
            tried = objective(trials).reshape(len(live), -1)
            best, rose = tried.argmax(axis=1), tried.max(axis=1) > values[live]
            points[live[rose]] = trials.reshape(len(live), -1, box.dim)[rose, best[rose]]
            values[live[rose]] = tried[rose, best[rose]]
            if not len(live := live[rose]):
                break
        return Peaks.among(points, values, domain, 1e-12)
