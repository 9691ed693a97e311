"""Why `minimize` ended, and a check that a driver which stopped has reached a minimum."""

import enum
import math

from oracular.arrays import Floats
from oracular.subspace.box import BoundConstraints
from oracular.subspace.differences import Differences
from oracular.subspace.objectives import FunctionObjective
from oracular.subspace.quasi_newton import Accuracy, QuasiNewton
from oracular.subspace.search import BOTTOMLESS, Search
from oracular.subspace.walk import NEGLIGIBLE, Iterate

_CHECKING_STEPS = 3


class Ending(enum.Enum):
    """The `status` and the `message` of a result."""

    CONVERGED = 0, "Converged: no step was found that gains more than the tolerance or the noise."
    OUT_OF_STEPS = 1, "The steps ran out before it converged."
    OUT_OF_EVALUATIONS = 1, "The evaluations ran out before it converged."
    OUT_OF_TIME = 2, "Time ran out before it converged."
    BOTTOMLESS = 3, "The value fell without end: the function has no minimum."
    WRONG_GRADIENT = 4, "jac is not finite, or the function falls where jac says it rises."
    STALLED = 5, "The value stopped falling at a point that could not be shown to be a minimum."
    INTERRUPTED = 99, "Stopped by the callback or by Ctrl-C."

    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


def judge(
    objective: FunctionObjective, end: Iterate[Floats], tolerance: float | None, is_checked: bool
) -> Ending:
    """Says why a driver stopped by itself at `end`.

    Most drivers know only that the value stopped falling, as it also does when noise, a region of
    NaN or a wrong gradient defeats their solver. `is_checked` is for one that rules those out.
    For any other, a few steps that allow for noise must find little to gain.
    """
    first = objective.first_value(end.point)
    if end.value < -BOTTOMLESS / 2 * (abs(first) or 1):
        return Ending.BOTTOMLESS
    if end.converged and is_checked:
        return Ending.CONVERGED
    box = objective.box or BoundConstraints.from_bounds(None, len(end.point))
    search = Search(objective.values, box, end.point, end.value, 0.0)
    if not search.sizes.any():  # the bounds fix every variable
        return Ending.CONVERGED
    search.stride = 1e-3 * search.stride
    search.measure_noise()
    newton = QuasiNewton(search, Differences(search), objective)
    if newton.is_misled():
        return Ending.WRONG_GRADIENT
    if not end.converged:
        return Ending.STALLED
    size = min(abs(first - end.value), max(abs(end.value), NEGLIGIBLE * abs(first)))
    allowed = max(math.sqrt(tolerance or 1e-7) * size / search.unit, 10 * search.noise)
    newton.accuracy, gained = max(newton.accuracy, Accuracy.CENTRAL), 0.0
    for _ in range(_CHECKING_STEPS):
        gain, expected = newton.step()
        gained += gain
        if gained > allowed or not gain:
            break
    # A given gradient comes with no curvature, so its first steps can expect anything.
    is_minimum = gained <= allowed and (objective.jac or expected <= allowed)
    return Ending.CONVERGED if is_minimum else Ending.STALLED
