"""A linear model within a span that turns. The scores of its basis are kept, and turned with it."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.linear.curvature import Preconditioner
from oracular.linear.design import Design
from oracular.linear.losses import Local
from oracular.linear.risk import EmpiricalRisk
from oracular.subspace.objectives import Derivatives, Restriction
from oracular.subspace.spaces import check_basis_size
from oracular.subspace.spans import Span, replace_along


class ScoredSpan(Span):
    """A span of whole models, intercepts included, that caches each basis vector's scores.

    So a point in it has k coordinates, whatever the number of classes.
    """

    def __init__(self, design: Design, shape: tuple[int, ...], width: int) -> None:
        check_basis_size(design.shape[0] * shape[1], width)
        super().__init__(shape, width)
        self.design, self.preconditioner = design, Preconditioner()
        self._scores = np.zeros((width, design.shape[0] * shape[1]))

    @property
    def basis_scores(self) -> Floats:
        """A row for each member of the basis, with its scores flattened."""
        return self._scores[: self.rank]

    def scores(self, z: Floats) -> Floats:
        """Return the (rows, outputs) scores of the model with the (rank,) coordinates `z`."""
        return np.reshape(z @ self.basis_scores, (-1, self.shape[1]))

    def _turn(self, axes: Floats, fresh: Floats) -> None:
        super()._turn(axes, fresh)
        side_by_side = np.hstack(list(fresh.reshape(-1, *self.shape)))
        scores = self.design.times(side_by_side[:-1]) + side_by_side[-1]
        apart = scores.reshape(len(scores), len(fresh), -1).swapaxes(0, 1)
        replace_along(self.basis_scores, axes, apart.reshape(len(fresh), -1))


@attrs.frozen(eq=False)
class WithinSpan(Restriction):
    """The objective in one span. It needs no pass over the data."""

    whole: EmpiricalRisk
    span: ScoredSpan

    def values(self, z: Floats) -> Floats:
        losses = self.whole.loss.values(self.span.scores(z[0]), self.whole.targets)
        return np.array([self.whole.total(losses, self.span.lift(z[0]))])

    def gradients(self, z: Floats) -> tuple[Floats, Floats]:
        return self._first_order(self._local(z[0]), z[0])

    def derivatives(self, z: Floats) -> Derivatives:
        local, scores = self._local(z[0]), self.span.basis_scores
        bent = local.bend(scores.reshape(len(scores), *local.slopes.shape))
        bent *= self.whole.weights[:, None]
        penalised = self.span.basis[: -self.span.shape[1]]
        hessian = bent.reshape(scores.shape) @ scores.T
        hessian += self.whole.penalty * (penalised.T @ penalised)
        return *self._first_order(local, z[0]), hessian[None]

    def _local(self, z: Floats) -> Local:
        return self.whole.loss.local(self.span.scores(z), self.whole.targets)

    def _first_order(self, local: Local, z: Floats) -> tuple[Floats, Floats]:
        point = self.span.lift(z)
        value = self.whole.total(local.values, point)
        point[-1] = 0
        pulled = self.span.basis_scores @ (local.slopes * self.whole.weights[:, None]).ravel()
        return np.array([value]), (pulled + self.whole.penalty * self.span.project(point))[None]
