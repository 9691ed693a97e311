"""Mean loss + penalty ‖w‖²/2 for a linear model, in full and within subspaces."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.linear.losses import FewColumns, Local, Loss, loss_hessian
from oracular.linear.risk import EmpiricalRisk
from oracular.linear.spans import ScoredSpan, WithinSpan
from oracular.subspace.objectives import Derivatives, Restriction
from oracular.subspace.samplers import PlaneSampler, SubspaceSampler
from oracular.subspace.spaces import Plane, Subspace, check_basis_size, check_hessian_size
from oracular.subspace.spans import Span


@attrs.frozen(eq=False)
class LinearObjective(EmpiricalRisk):
    """The empirical risk, with fast restrictions to the subspaces that the drivers use."""

    def direction_size(self, point: Floats) -> int:
        return max(self.design.shape)

    def adapt(self, sampler: SubspaceSampler[Floats]) -> SubspaceSampler[Floats]:
        if isinstance(sampler, PlaneSampler):  # refuse before the first draw, which may be slow
            (rows, columns), outputs = self.design.shape, self.targets.shape[1]
            width = min(sampler.k, columns)
            check_basis_size(max(rows, columns), width)
            check_hessian_size(width * outputs)
        return _InterceptSampler(sampler)

    def span(self, shape: tuple[int, ...], width: int) -> ScoredSpan:
        return ScoredSpan(self.design, shape, width)

    def fixtures(self) -> list[Floats]:
        """Return the intercept's direction, to be kept in every subspace.

        While the intercept is free, columns that are not centred do not slow the descent.
        """
        intercept = self.zero()
        intercept[-1] = 1
        return [intercept] if intercept.shape[1] == 1 else []

    def directions(self, span: Span, z: Floats) -> list[Floats]:
        """Beside the gradient, a guess at Newton's direction: one pass over the data takes both."""
        assert isinstance(span, ScoredSpan)
        local = self.loss.local(span.scores(z), self.targets)
        gradient = self.pull_back(local.slopes, span.lift(z))
        return [gradient, *span.preconditioner.guesses(self, local, gradient)]

    def smoothed(self) -> Self:
        smooth = self.loss.smoothed()
        return self if smooth is self.loss else attrs.evolve(self, loss=smooth)

    def tightened(self, point: Floats) -> tuple[Self, float] | None:
        closer = self.loss.tightened(self.scores(point), self.targets)
        return closer and (attrs.evolve(self, loss=closer[0]), float(self.weights @ closer[1]))

    def restrict(self, subspaces: Sequence[Any]) -> Restriction:
        if isinstance(subspaces[0], ScoredSpan):
            return WithinSpan(self, *subspaces)
        return self._project([each.plane for each in subspaces])

    def _project(self, planes: Sequence[Plane]) -> "ProjectedData":
        """Projects the data on all the planes in one pass."""
        rows, width = len(self.targets), planes[0].basis.shape[1]
        offsets = [plane.offset for plane in planes if plane.offset is not None]
        product = self.design.times(np.hstack([plane.basis for plane in planes] + offsets))
        ends = len(planes) * width
        columns = np.ones((len(planes), width + 1, rows))
        columns[:, :-1] = product[:, :ends].T.reshape(len(planes), width, rows)
        ridge = np.full((width + 1, self.targets.shape[1]), self.penalty)
        ridge[-1] = 0
        if not offsets:
            return ProjectedData(self, self.loss, columns, ridge.ravel())
        shifts = product[:, ends:].reshape(rows, len(planes), -1).swapaxes(0, 1)
        paid = self.penalty * np.array([np.vdot(offset, offset) for offset in offsets]) / 2
        return ProjectedData(self, self.loss, columns, ridge.ravel(), shifts, paid)


@attrs.frozen(eq=False)
class WithIntercept(Subspace[Floats]):
    """Weights within a plane, and any intercept."""

    plane: Plane

    def lift(self, coordinates: Floats) -> Floats:
        return np.concatenate([self.plane.lift(coordinates[:-1]), coordinates[-1:]])

    def project(self, point: Floats) -> Floats:
        return np.concatenate([self.plane.project(point[:-1]), point[-1:]])


@attrs.frozen
class _InterceptSampler(SubspaceSampler[Floats]):
    of_weights: SubspaceSampler[Floats]

    def sample(self, point: Floats, rng: np.random.Generator) -> WithIntercept:
        plane = self.of_weights.sample(point[:-1], rng)
        if not isinstance(plane, Plane):
            raise TypeError(f"a linear model needs a sampler of planes, not of {type(plane)}")
        return WithIntercept(plane)


@attrs.frozen(eq=False)
class ProjectedData(Restriction):
    """The same model on a few columns for each subspace, the last of them all ones."""

    whole: LinearObjective
    loss: Loss
    columns: Floats  # (subspaces, k + 1, rows)
    ridge: Floats  # the penalty on each coordinate
    shifts: Floats | None = None  # the scores of the planes' offsets
    paid: Floats | float = 0.0  # and their penalty

    def values(self, z: Floats) -> Floats:
        return self._totals(self.loss.values(self._scores(z), self.whole.targets), z)

    def gradients(self, z: Floats) -> tuple[Floats, Floats]:
        return self._first_order(self.loss.local(self._scores(z), self.whole.targets), z)

    def derivatives(self, z: Floats) -> Derivatives:
        local = self.loss.local(self._scores(z), self.whole.targets)
        hessians = loss_hessian(self.columns, local, self.whole.weights)
        hessians.reshape(len(z), -1)[:, :: z.shape[1] + 1] += self.ridge
        return *self._first_order(local, z), hessians

    def shortcut(self, z: Floats, tolerance: float) -> Floats | None:
        targets, found = self.whole.targets, np.empty_like(z)
        outputs = targets.shape[1]
        for at, columns in enumerate(self.columns):
            shifts = np.zeros_like(targets) if self.shifts is None else self.shifts[at]
            small = FewColumns(columns, shifts, targets, self.whole.weights, self.ridge[::outputs])
            if (least := self.loss.least(small, z[at].reshape(-1, outputs), tolerance)) is None:
                return None
            found[at] = least.ravel()
        return found

    def smoothed(self) -> Self:
        smooth = self.loss.smoothed()
        return self if smooth is self.loss else attrs.evolve(self, loss=smooth)

    def tightened(self, point: Floats) -> tuple[Self, Floats] | None:
        closer = self.loss.tightened(self._scores(point), self.whole.targets)
        return closer and (attrs.evolve(self, loss=closer[0]), closer[1] @ self.whole.weights)

    def _scores(self, z: Floats) -> Floats:
        scores = self.columns.mT @ z.reshape(*self.columns.shape[:2], -1)
        return scores if self.shifts is None else scores + self.shifts

    def _totals(self, losses: Floats, z: Floats) -> Floats:
        return losses @ self.whole.weights + (z * z) @ self.ridge / 2 + self.paid

    def _first_order(self, local: Local, z: Floats) -> tuple[Floats, Floats]:
        pulled = self.columns @ (local.slopes * self.whole.weights[:, None])
        return self._totals(local.values, z), pulled.reshape(z.shape) + self.ridge * z
