"""The kinds of loss that a model may have."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.tables import DenseTable, MeanTable
from oracular.games.tables.action_table import ActionTable
from oracular.games.tables.convex_table import ConvexTable, PairLoss, knots_between
from oracular.games.tables.divergences import BINARY_LOG, LOG, SQUARED, Divergence
from oracular.games.tables.kinked_table import KinkedTable
from oracular.models.statement.functions import NumericFunction
from oracular.models.statement.model import Model

_NEGLIGIBLE_LOG = 60  # an atom that is this much less likely than another adds only rounding


class ModelLoss(ABC):
    """A loss between a rule's values and the target.

    `values` is (nodes, outputs). `targets` is (atoms, nodes, components), in which either of the
    first two may be 1, except where a method says that it takes rows: (rows, components).

    Attributes:
        name: The loss in words.
        jumps: Whether Bayes rules are step functions of the data.
        kinked: Whether the loss has a kink, so that a prior can have several Bayes rules.
    """

    name: str
    jumps = False
    kinked = False

    @abstractmethod
    def each(self, values: Floats, targets: Floats) -> Floats:
        """Return the (atoms, nodes) losses."""

    @abstractmethod
    def table(self, log_mass: Floats, targets: Floats) -> DenseTable:
        """Return the table for (atoms, nodes) log probabilities."""

    def outward(self, actions: Floats) -> Floats:
        """Return a rule's values, given the mean actions on such a table, which may be rescaled."""
        return actions

    def at_target(self, targets: Floats) -> Floats:
        """Return the (rows,) losses of an estimate that equals each row of `targets`."""
        return np.zeros(len(targets))

    def of_target(self, targets: Floats) -> Floats:
        """Return (rows, answers) losses of a few fixed answers, if the loss is a user's code."""
        return np.zeros((len(targets), 0))

    def cancelling(self, targets: Floats) -> Floats:
        """Return the (rows,) sizes of the terms that cancel in a risk, which bound its rounding."""
        return np.zeros(len(targets))

    def separated(self, values: Floats) -> tuple[Floats, Callable[[Floats], Floats]] | None:
        """Write the loss as an inner product, if it is one, so that a risk needs only some means.

        Return (nodes, k) features of the values, and a map from targets to (atoms, 1, k) weights.
        """
        return None

    def least(self, log_mass: Floats, targets: Floats, weights: Floats) -> Floats:
        """Return a lower bound on each node's part of the Bayes risk of prior `weights`."""
        table = self.table(log_mass, targets)
        values = self.outward(table.actions(weights[None]).mean)
        joint = table.joint(weights) * table.node_scale
        return np.asarray((joint * self.each(values, targets)).sum(axis=0))


class BregmanLoss(ModelLoss):
    """Squared error or log loss, whose Bayes rule is the posterior mean.

    It works on (target − centre) / spread, so that little cancels and no scale is special.
    """

    def __init__(
        self, name: str, divergence: Divergence, centre: Floats | float = 0, spread: float = 1
    ) -> None:
        self.name, self.divergence, self._centre, self.spread = name, divergence, centre, spread

    def each(self, values: Floats, targets: Floats) -> Floats:
        if self.divergence is SQUARED:
            errors = targets - values
            return np.asarray(np.einsum("mnk,mnk->mn", errors, errors))
        features, weights = self.separated(values)
        return np.asarray(
            np.einsum(
                "nk,mnk->mn",
                features,
                np.broadcast_to(weights(targets), (len(targets), *features.shape)),
            )
        )

    def table(self, log_mass: Floats, targets: Floats) -> DenseTable:
        standard = self.inward(targets)
        return MeanTable(log_mass, standard, divergence=self.divergence, scale=self.spread**2)

    def inward(self, values: Floats) -> Floats:
        """Return targets or estimates on the scale of the tables. This undoes `outward`."""
        return (values - self._centre) / self.spread

    def outward(self, actions: Floats) -> Floats:
        return self._centre + self.spread * actions

    def cancelling(self, targets: Floats) -> Floats:
        if self.divergence is SQUARED:
            return np.asarray(4 * ((targets - self._centre) ** 2).sum(axis=1))
        return np.full(len(targets), 4.0)

    def separated(self, values: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        tangent = self.divergence.tangent(self.inward(values))

        def weights(targets: Floats) -> Floats:
            standard = self.inward(targets)
            height = self.divergence.potential(standard).sum(axis=-1, keepdims=True)
            return self.spread**2 * np.concatenate([height, -np.ones_like(height), -standard], -1)

        return np.column_stack([np.ones(len(values)), tangent]), weights


class ConvexLoss(ModelLoss):
    """A convex function of a scalar estimate, which is least where the estimate is the target.

    Both properties are checked on a grid that spans `targets`, a sample of the possible ones.
    """

    def __init__(self, name: str, function: PairLoss, targets: Floats) -> None:
        self.name, self._function = name, function
        low, high = targets.min(), targets.max()
        self._ends = np.array([low, high])
        some = np.unique(np.quantile(targets, np.linspace(0, 1, 9), method="nearest"))[:, None]
        step = np.minimum((high - low) / 64, some if low > 0 else np.inf)
        curves = function(np.linspace(low, high, 65), some)
        least = function(some, some)
        noise = 1e-9 * abs(curves).max()
        if (faulty := (np.diff(curves, 2) < -noise).any(axis=1)).any():
            raise InputError(
                f"the loss is not convex in the estimate at the target {some[faulty.argmax(), 0]:g}"
            )
        near, far = (
            function((some + s * np.array([-1, 1])).clip(low, high), some) - least
            for s in (step / 1e3, step / 1e2)
        )
        if (faulty := (np.hstack([curves - least, near]) < -noise).any(axis=1)).any():
            raise InputError(
                f"the loss must be least at the target, and is not at {some[faulty.argmax(), 0]:g}"
            )
        # A tenth of the step leaves a tenth of the bend at a kink, and elsewhere a hundredth.
        at_target = (near > far / 50 + noise).any()
        sharpest, finer = (
            np.diff(function(knots_between(low, high, n), some), 2).max(initial=0)
            for n in (257, 2571)
        )
        self.kinked = bool(at_target or finer > sharpest / 40 + noise)
        # Where a loss is straight, as Huber's is, a small change in the data moves the rule far.
        straight = (abs(np.diff(curves, 2)) < 1e-4 * noise).sum(axis=1).max() > 2
        self.jumps = self.kinked or bool(straight)

    def each(self, values: Floats, targets: Floats) -> Floats:
        return self._function(values.T, targets[:, :, 0])

    def at_target(self, targets: Floats) -> Floats:
        return self._function(targets, targets)[:, 0]

    def of_target(self, targets: Floats) -> Floats:
        return self._function(self._ends, targets)

    def table(self, log_mass: Floats, targets: Floats) -> ConvexTable:
        kind = KinkedTable if self.kinked else ConvexTable
        return kind(log_mass, targets[:, 0, 0], self._function)

    def least(self, log_mass: Floats, targets: Floats, weights: Floats) -> Floats:
        rows = (log_mass > log_mass.max(axis=0) - _NEGLIGIBLE_LOG).any(axis=1)
        if len(np.unique(targets[rows])) < 2:
            rows[:] = True
        return ConvexTable(log_mass[rows], targets[rows, 0, 0], self._function).least(weights[rows])


class ActionLoss(ModelLoss):
    """The loss of a choice among finitely many actions. A rule's values are their probabilities."""

    name, jumps = "loss", True

    def __init__(self, function: Callable[..., Any], actions: Sequence[Any], width: int) -> None:
        self.functions = [
            NumericFunction(f"loss (for action {a!r})", functools.partial(function, a), width)
            for a in actions
        ]

    def of_target(self, targets: Floats) -> Floats:
        """Return the (rows, actions) losses."""
        return np.column_stack(
            [each.scalars(targets.reshape(len(targets), -1)) for each in self.functions]
        )

    def each(self, values: Floats, targets: Floats) -> Floats:
        return self.of_target(targets) @ values.T

    def table(self, log_mass: Floats, targets: Floats) -> DenseTable:
        return ActionTable(log_mass, self.of_target(targets))

    def separated(self, values: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        return values, lambda targets: self.of_target(targets)[:, None]


class ListedLoss(ActionLoss):
    """The loss of a choice, where the target itself lists the loss of each action."""

    def __init__(self) -> None:
        self.functions = []

    def of_target(self, targets: Floats) -> Floats:
        return targets.reshape(len(targets), -1)


def loss_of(model: Model, targets: Floats, weights: Floats) -> ModelLoss:
    """Return the model's loss, given (rows, components) targets that span it and their weights."""
    if model.loss == "squared":
        low, high = targets.min(axis=0), targets.max(axis=0)
        # A weight multiplies what cancels too, so the centre goes where the weight is.
        centre = np.average(targets, 0, weights + 1e-300).clip(low, high)
        return BregmanLoss("squared error", SQUARED, centre, float((high - low).max()) or 1)
    if model.loss == "log":
        scalar = targets.shape[1] == 1
        if (
            targets.min() < 0
            or targets.max() > 1
            or not (scalar or np.allclose(targets.sum(axis=1), 1))
        ):
            raise InputError(
                "log loss needs a target that is a probability, or a vector that sums to one"
            )
        return BregmanLoss("Kullback–Leibler loss, in nats", BINARY_LOG if scalar else LOG)
    if model.actions is not None and callable(model.loss):
        return ActionLoss(model.loss, model.actions, targets.shape[1])
    if targets.shape[1] != 1:
        raise InputError(f"this loss needs a target of one number, not {targets.shape[1]}")
    if not callable(model.loss):
        return ConvexLoss(
            "absolute error", lambda estimate, target: abs(estimate - target), targets
        )
    numbers = NumericFunction("loss", model.loss, 2)

    def pairwise(estimate: Floats, target: Floats) -> Floats:
        pairs = np.stack(np.broadcast_arrays(estimate, target), axis=-1)
        return numbers.scalars(pairs.reshape(-1, 2)).reshape(pairs.shape[:-1])

    return ConvexLoss("loss", pairwise, targets)
