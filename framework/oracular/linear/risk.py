"""The penalised empirical risk of a linear model: mean loss + penalty ‖w‖²/2."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.linear.design import Design
from oracular.linear.losses import Loss
from oracular.subspace.objectives import Objective


@attrs.frozen(eq=False)
class EmpiricalRisk(Objective):
    """The weighted mean loss of a linear model, plus penalty ‖w‖²/2.

    A point is (columns + 1, outputs): the weights w, and in the last row the intercepts, which are
    not penalised.
    """

    design: Design
    targets: Floats
    loss: Loss
    penalty: float
    weights: Floats  # of the rows; they add up to 1
    order = 2

    def zero(self) -> Floats:
        """Return the point whose weights and intercepts are all zero."""
        return np.zeros((self.design.shape[1] + 1, self.targets.shape[1]))

    def scores(self, point: Floats) -> Floats:
        """Return the (rows, outputs) scores at a point."""
        return np.asarray(self.design.times(point[:-1]) + point[-1])

    def pull_back(self, slopes: Floats, point: Floats) -> Floats:
        """The gradient at a point, given the slopes of the rows' losses there."""
        weighted = slopes * self.weights[:, None]
        gradient = np.empty_like(point)
        gradient[:-1] = self.design.transposed_times(weighted) + self.penalty * point[:-1]
        gradient[-1] = weighted.sum(axis=0)
        return gradient

    def total(self, losses: Floats, point: Floats) -> float:
        """Return the objective at a point, given the (rows,) losses there."""
        return float(self.weights @ losses + self.penalty * np.vdot(point[:-1], point[:-1]) / 2)

    def value(self, point: Floats) -> float:
        return self.total(self.loss.values(self.scores(point), self.targets), point)

    def gradient(self, point: Floats) -> Floats:
        return self.pull_back(self.loss.local(self.scores(point), self.targets).slopes, point)
