"""The loss of one row, as a function of the model's scores for it."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from oracular.arrays import Floats, Ints

_WIDE = 64  # columns, from which a symmetric product is the faster

Link: TypeAlias = Literal["identity", "logit", "margin"]
"""What a score is: the prediction itself, a log-odds, or only a ranking of classes."""


class Local(NamedTuple):
    """Losses and their derivatives. A row's Hessian is diag(curvatures) − coupling couplingᵀ."""

    values: Floats
    slopes: Floats
    curvatures: Floats
    coupling: Floats | None = None

    def bend(self, change: Floats) -> Floats:
        """Return each row's Hessian times a `change` in its scores, (..., rows, outputs)."""
        bent = self.curvatures * change
        if self.coupling is not None:
            bent -= self.coupling * np.vecdot(self.coupling, change)[..., None]
        return bent


class FewColumns(NamedTuple):
    """`weights @ losses + Σ ridge z²/2`, where the scores are `columns.T @ z + shifts`."""

    columns: Floats
    shifts: Floats
    targets: Floats
    weights: Floats
    ridge: Floats


class RowMixture(NamedTuple):
    """Amounts of some rows of one class. Their mean stands for them, with their total weight."""

    rows: Ints
    amounts: Floats


class Loss(ABC):
    """A convex loss. Scores have the shape (..., rows, outputs), and targets (rows, outputs).

    A class is coded by `signs`. Two classes need one output, and more need one each.
    """

    link: ClassVar[Link]
    knows_mixtures: ClassVar[bool] = False  # its stand-ins have `mixtures`, for several outputs

    @abstractmethod
    def local(self, scores: Floats, targets: Floats) -> Local:
        """Return each row's loss, with its first and second derivatives in the scores."""

    def values(self, scores: Floats, targets: Floats) -> Floats:
        """Return each row's loss, (..., rows)."""
        return self.local(scores, targets).values

    def smoothed(self, width: float = 1.0) -> "Loss":
        """Return a smooth approximation, in which each kink is rounded over `width` in score."""
        return self

    def least(self, small: FewColumns, start: Floats, tolerance: float) -> Floats | None:
        """Return the minimiser of `small`, or None to leave it to Newton's method on `smoothed`."""
        return None

    def mixtures(self, scores: Floats, targets: Floats, weights: Floats) -> list[RowMixture]:
        """Return mixtures of rows on which the true loss has the same minimiser as on all rows.

        It is called on a close smooth approximation, with the `scores` at its minimiser.
        """
        raise NotImplementedError

    def tightened(self, scores: Floats, targets: Floats) -> "tuple[Loss, Floats] | None":
        """Return a closer smooth approximation, and each row's part of the duality gap.

        `scores` are those at this approximation's minimiser. The true loss returns None.
        """
        return None


def signs(labels: Ints, classes: int) -> Floats:
    """Return (rows, outputs) targets of +1 for each row's class and −1 for the others.

    Two classes have a single output, which is +1 for the second.
    """
    shown = np.arange(classes) if classes > 2 else np.array([1])
    return np.where(labels[:, None] == shown, 1.0, -1.0)


def for_each_class(scores: Floats) -> Floats:
    """Return (..., classes) scores. A single output s, for two classes, becomes (−s/2, s/2)."""
    return np.concatenate([-scores, scores], axis=-1) / 2 if scores.shape[-1] == 1 else scores


def loss_hessian(columns: Floats, local: Local, weights: Floats) -> Floats:
    """The Hessian of the weighted losses, for columns of the shape (..., width, rows)."""
    *batch, width, rows = columns.shape
    outputs = local.curvatures.shape[-1]
    curvatures = local.curvatures.mT * weights
    if outputs == 1:
        if width < _WIDE:
            return (columns * curvatures) @ columns.mT
        root = columns * np.sqrt(curvatures)
        return root @ root.mT
    hessian = np.zeros((*batch, width * outputs, width * outputs))
    for output in range(outputs):
        bent = columns * curvatures[..., output, None, :]
        hessian[..., output::outputs, output::outputs] = bent @ columns.mT
    if local.coupling is not None:
        coupling = local.coupling.mT * np.sqrt(weights)
        factor = (columns[..., None, :] * coupling[..., None, :, :]).reshape(*batch, -1, rows)
        hessian -= factor @ factor.mT
    return hessian
