"""The loss on all the rows of a model trained on a few mixtures of them: chapter 4 of the thesis.

A point has a matrix of mixtures for each class, or one for a regression, whose targets are mixed
with their rows. Its last part is the logarithms of the mixed rows' weights.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.errors import InputError
from oracular.linear.design import Design
from oracular.linear.losses import Loss, for_each_class
from oracular.linear.objective import LinearObjective, WithIntercept
from oracular.subspace.manifolds import Euclidean, Multinomial, Product
from oracular.subspace.newton import newton_step
from oracular.subspace.solvers import BlackBoxSolver
from oracular.subspace.spaces import Plane
from oracular.subspace.tangents import Factored

_MOST_ENTRIES = 10**8
_MOST_UNKNOWNS = 5000
_WIDEST_LOG_WEIGHT = 60.0


class MixingGroup(NamedTuple):
    """Rows that may be mixed, and the mixed rows that are made of them."""

    rows: Ints
    mixed: slice
    design: Design

    @property
    def size(self) -> int:
        """The number of mixed rows that are made from this group."""
        return int(self.mixed.stop - self.mixed.start)


class Trained(NamedTuple):
    """The problem on the mixed rows, and its minimiser, which lies in their span."""

    point: Sequence[Floats]
    small: LinearObjective
    span: WithIntercept
    model: Floats


class MixtureCost:
    """The loss on all the rows of the model that is trained on mixed rows (the thesis's Eq 4.1).

    A point holds a (rows, mixed rows) matrix of shares for each group, and last the mixed rows' log
    weights. The loss must be smooth. `solver` sees only the `count` mixed rows, under `small_loss`.
    """

    def __init__(
        self, whole: LinearObjective, count: int, solver: BlackBoxSolver, small_loss: Loss
    ) -> None:
        self.whole, self.solver, self.small_loss = whole, solver, small_loss
        self.guess = whole.zero()  # where the next training starts
        self.mixes_targets = whole.loss.link == "identity"
        self.groups = _groups(whole, count)
        mixtures = [Multinomial(len(group.rows), group.size) for group in self.groups]
        self.manifold = Product([*mixtures, Euclidean(count)])
        self._last: Trained | None = None

    def __call__(self, point: Sequence[Floats]) -> tuple[float, list[Any]]:
        if not np.abs(point[-1]).max() < _WIDEST_LOG_WEIGHT:
            return np.inf, []
        whole, trained = self.whole, self.train(point)
        small, model = trained.small, trained.model
        scores = whole.scores(model)
        on_all = whole.loss.local(scores, whole.targets)
        # The small problem's gradient stays zero, so its minimiser moves by −H⁻¹ times the change.
        pull = _minus_inverse_hessian(trained, whole.pull_back(on_all.slopes, model))
        local, answers = small.loss.local(small.scores(model), small.targets), small.scores(pull)
        value = whole.total(on_all.values, model)
        left = np.hstack([whole.scores(pull), scores - self.mixes_targets * whole.targets])
        right = np.hstack([local.slopes, local.bend(answers)]) * small.weights[:, None]
        slopes = [Factored(left[group.rows], right[group.mixed]) for group in self.groups]
        return value, [*slopes, small.weights * np.vecdot(local.slopes, answers)]

    def train(self, point: Sequence[Floats]) -> Trained:
        """Return the model that is trained on the mixed rows of `point`. The last is cached."""
        if self._last is None or not all(map(np.array_equal, self._last.point, point)):
            small = self.condensed(point)
            span, self.guess = trained_on(small, self.solver, self.guess)
            self._last = Trained(point, small, span, self.guess)
        return self._last

    def condensed(self, point: Sequence[Floats]) -> LinearObjective:
        """The same model's problem on the mixed rows."""
        rows, targets = [], []
        for group, shares in zip(self.groups, point, strict=False):
            rows.append(group.design.transposed_times(shares).T)
            own = self.whole.targets[group.rows]
            targets.append(shares.T @ own if self.mixes_targets else own[[0] * group.size])
        return attrs.evolve(
            self.whole,
            design=Design(np.vstack(rows)),
            targets=np.vstack(targets),
            loss=self.small_loss,
            weights=np.exp(point[-1]),
        )


def trained_on(
    small: LinearObjective, solver: BlackBoxSolver, guess: Floats
) -> tuple[WithIntercept, Floats]:
    """The span of a few rows, and the minimiser, which lies in it."""
    span = WithIntercept(Plane(np.linalg.qr(small.design.matrix.T).Q))
    return span, span.lift(solver.solve(small, [span], [span.project(guess)])[0].coordinates)


def _minus_inverse_hessian(trained: Trained, right: Floats) -> Floats:
    """Outside the span of the mixed rows, the penalty is all the curvature that there is."""
    _, small, span, model = trained
    hessian = small.restrict([span]).derivatives(span.project(model).reshape(1, -1))[2][0]
    within = span.project(right)
    answer = span.lift(newton_step(hessian, within.ravel()).reshape(within.shape))
    if len(within) < len(right):
        answer -= (right - span.lift(within)) / small.penalty
    return answer


def check_sizes(whole: LinearObjective, count: int) -> None:
    """Raise `InputError` if `count` mixed rows are too few without a penalty, or too many."""
    (rows, columns), outputs = whole.design.shape, whole.targets.shape[1]
    if not whole.penalty and (count <= columns or whole.loss.link != "identity"):
        raise InputError(f"{count} mixed rows do not settle the weights: give a penalty above 0")
    if count * max(rows, columns) > _MOST_ENTRIES or min(count, columns) * outputs > _MOST_UNKNOWNS:
        raise InputError(
            f"{count:,} mixed rows are too many for this data: times its rows or columns they may "
            f"come to {_MOST_ENTRIES:,}, and times its classes to {_MOST_UNKNOWNS:,}"
        )


def _groups(whole: LinearObjective, count: int) -> list[MixingGroup]:
    """Rows that a defence has dropped have no weight, and go into no mixture."""
    kept = np.flatnonzero(whole.weights)
    members = [kept]
    if whole.loss.link != "identity":
        labels = for_each_class(whole.targets[kept]).argmax(axis=1)
        members = [kept[labels == label] for label in np.unique(labels)]
    if count < len(members):
        raise InputError(f"rows must be at least {len(members)}: each class needs a mixed row")
    ends = [count * at // len(members) for at in range(len(members) + 1)]
    return [
        MixingGroup(rows, slice(first, last), whole.design.take(rows))
        for rows, first, last in zip(members, ends, ends[1:], strict=False)
    ]
