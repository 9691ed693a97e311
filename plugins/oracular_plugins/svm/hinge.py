"""The hinge loss, and the smooth stand-ins through which it is minimised exactly."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.linear.losses import FewColumns, Local, Loss, RowMixture
from oracular_plugins.svm.patterns import exact_mixtures

_NARROWEST = 1e-4


class HingeLoss(Loss):
    """max(0, 1 − margin). With more than two classes, the sum for each against the rest."""

    link = "margin"
    knows_mixtures = True

    def local(self, scores: Floats, targets: Floats) -> Local:
        slopes = -targets * (scores * targets < 1)
        return Local(self.values(scores, targets), slopes, np.zeros_like(scores))

    def values(self, scores: Floats, targets: Floats) -> Floats:
        return np.asarray(np.maximum(1 - scores * targets, 0).sum(axis=-1))

    def smoothed(self, width: float = 1.0) -> Loss:
        return RoundedHinge(width)

    def least(self, small: FewColumns, start: Floats, tolerance: float) -> Floats:
        """Return the minimiser of `small`, solving each class against the rest separately."""
        from oracular_plugins.svm.interior import Margins
        from oracular_plugins.svm.pooling import least_hinge

        columns, shifts, targets, weights, ridge = small
        if not weights.all():
            kept = np.flatnonzero(weights)
            columns = columns.take(kept, axis=1)
            shifts, targets, weights = shifts[kept], targets[kept], weights[kept]
        found = [
            least_hinge(Margins(columns * signs, 1 - signs * shift, weights, ridge), z, tolerance)
            for signs, shift, z in zip(targets.T, shifts.T, start.T, strict=True)
        ]
        return np.array(found).T


@attrs.frozen(eq=False)
class RoundedHinge(Loss):
    """The largest a (1 − margin) − width (a − anchor)²/2 for a in [0, 1].

    Moving each anchor to its row's best a is the method of multipliers. It reaches the true
    minimum while the width is still above zero, so Newton's method never meets a kink.
    """

    link = "margin"
    width: float = 1.0
    anchors: Floats | float = 0.0

    def local(self, scores: Floats, targets: Floats) -> Local:
        shortfalls = 1 - scores * targets
        shares = self._shares(shortfalls)
        values = shares * shortfalls - self.width / 2 * (shares - self.anchors) ** 2
        curvatures = ((shares > 0) & (shares < 1)) / self.width
        return Local(values.sum(axis=-1), -targets * shares, curvatures)

    def tightened(self, scores: Floats, targets: Floats) -> tuple[Loss, Floats]:
        shortfalls = 1 - scores * targets
        shares = self._shares(shortfalls)
        gaps = np.maximum(shortfalls, 0) - shares * shortfalls
        return RoundedHinge(max(self.width / 4, _NARROWEST), shares), gaps.sum(axis=-1)

    def mixtures(self, scores: Floats, targets: Floats, weights: Floats) -> list[RowMixture]:
        shortfalls = 1 - scores * targets
        return exact_mixtures(shortfalls, self._shares(shortfalls), targets.argmax(axis=1), weights)

    def _shares(self, shortfalls: Floats) -> Floats:
        return np.minimum(np.maximum(self.anchors + shortfalls / self.width, 0), 1)
