"""The payoff of a model's game: weight(θ) · expected loss − offset(θ), and limits on the prior."""

import copy
import functools
from numbers import Real

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.tables import MomentLimits
from oracular.models.statement.branches import (
    Branch,
    BranchFunction,
    Formula,
    Symbols,
    branches_of,
    on_symbols,
)
from oracular.models.statement.functions import NumericFunction
from oracular.models.statement.losses import ActionLoss, BregmanLoss, ListedLoss, loss_of
from oracular.models.statement.model import Model

_MOST_BRANCHES = 48


class Payoff:
    """A model's target, loss and criterion. Every `atoms` is (atoms, parameters).

    Args:
        model: The statement.
        pilots: Parameter values that cover the set.
        data: Rows of possible data.

    Attributes:
        loss: The loss between an estimate and the target.
        uses_data: Whether the target depends on the observation.
        headings: A name for each output of a rule.
    """

    def __init__(self, model: Model, pilots: Floats, data: Floats) -> None:
        def wrapped(role: str) -> NumericFunction | None:
            function = getattr(model, role)
            return function and NumericFunction(
                role, function, pilots.shape[1], model.whole_parameters
            )

        self._criterion = model.criterion
        self._target, self._weight, self._oracle = map(wrapped, ("target", "weight", "oracle_risk"))
        self.uses_data = self._target is not None and self._target.takes_data
        targets = self.targets(pilots, data[:: max(len(data) // 50, 1)])
        weights = np.repeat(self.weights(pilots), targets.shape[1])
        self.loss = loss_of(model, targets.reshape(-1, targets.shape[2]), weights)
        if self.uses_data and not isinstance(self.loss, BregmanLoss):
            raise InputError("a target that depends on the data needs squared or log loss")
        single = targets.shape[2] == 1
        self.headings = (
            ("estimate",) if single else tuple(f"estimate {i + 1}" for i in range(targets.shape[2]))
        )
        if model.actions is not None:
            self.headings = tuple(f"chance of {action}" for action in model.actions)
        self._moments = _Moments(model, pilots)
        self._rounding = 1e-13 * abs(self.offsets(pilots)).max()

    @property
    def name(self) -> str:
        """The payoff in words, such as "expected squared error"."""
        risk = f"expected {'weighted ' if self._weight else ''}{self.loss.name}"
        if self._criterion != "risk":
            risk = (
                f"{'regret in' if self._criterion == 'regret' else 'ratio to the oracle of'} {risk}"
            )
        return risk + (", averaged over the worst allowed prior" if self.constrained else "")

    @property
    def target_is_parameter(self) -> bool:
        """Whether the parameters themselves are estimated."""
        return self._target is None

    @property
    def constrained(self) -> bool:
        """Whether the prior's moments are limited."""
        return bool(self._moments.rows)

    def targets(self, atoms: Floats, data: Floats) -> Floats:
        """Return (atoms, observations, components), with one observation unless `uses_data`."""
        if self._target is None:
            return atoms[:, None]
        if not self.uses_data:
            return self._target(atoms)[:, None]
        return self._target.on_pairs(atoms, data)

    def paired_targets(self, atoms: Floats, data: Floats) -> Floats:
        """Return the (atoms, components) target of each atom with its own row of `data`."""
        if self._target is None:
            return atoms
        return self._target(atoms, data if self.uses_data else None)

    def weighted(self, masses: Floats, atoms: Floats) -> tuple[Floats, float]:
        """Return log(masses · weights / unit) for (atoms, nodes) masses, and the largest weight.

        That weight is the unit, by which the risks of a table on those masses must be multiplied.
        """
        weights = self.weights(atoms)
        unit = float(weights.max()) or 1
        with np.errstate(divide="ignore"):
            return np.log(masses * (weights / unit)[:, None]), unit

    def weights(self, atoms: Floats) -> Floats:
        """Return (atoms,) factors on the loss, which for a ratio divide by the oracle's risk."""
        weights = np.ones(len(atoms))
        if self._weight is not None:
            weights = self._weight.scalars(atoms)
            if weights.min() < 0:
                raise self._weight.fault(atoms[weights.argmin()], "is negative")
        if self._criterion == "ratio" and self._oracle is not None:
            oracle = self._oracle.scalars(atoms)
            if oracle.min() <= 0:
                raise self._oracle.fault(
                    atoms[oracle.argmin()], "is not above zero, so the ratio is infinite,"
                )
            weights = weights / oracle
        return weights

    def offsets(self, atoms: Floats) -> Floats:
        """Return the (atoms,) risks of the oracle under regret, and otherwise zeros."""
        if self._criterion != "regret":
            return np.zeros(len(atoms))
        if self._oracle is not None:
            return self._oracle.scalars(atoms)
        if self.uses_data:
            return np.zeros(len(atoms))
        targets = self.targets(atoms, atoms[:0])
        if isinstance(self.loss, ActionLoss):
            return np.asarray(self.weights(atoms) * self.loss.of_target(targets).min(axis=1))
        return self.weights(atoms) * self.loss.at_target(targets[:, 0])

    @property
    def offset_is_least_loss(self) -> bool:
        """Whether this is the regret of a choice against the best action for the parameter."""
        is_choice = isinstance(self.loss, ActionLoss)
        return is_choice and self._criterion == "regret" and self._oracle is None

    def rounding(self, atoms: Floats, data: Floats) -> Floats:
        """Return an (atoms,) bound on the rounding error that cancellation causes in the payoff."""
        sizes = self.loss.cancelling(self.targets(atoms, data[:1])[:, 0])
        return np.asarray(1e-15 * (self.weights(atoms) * sizes + abs(self.offsets(atoms))))

    def terms(self, atoms: Floats, data: Floats, with_offsets: bool = True) -> Floats:
        """Return a row for each atom, of all that the payoff depends on apart from the law."""
        targets = self.targets(atoms, data)
        losses = [] if self.uses_data else [self.loss.of_target(targets[:, 0])]
        return np.column_stack(
            [
                targets.reshape(len(atoms), -1),
                *losses,
                self.weights(atoms),
                self.offsets(atoms) * with_offsets,
                self.constraints(atoms).values,
            ]
        )

    @property
    def broadcasts(self) -> bool:
        """Whether each of the user's functions takes many atoms in one call."""
        losses = self.loss.functions if isinstance(self.loss, ActionLoss) else []
        return all(
            it.broadcasts for it in (self._target, self._weight, self._oracle, *losses) if it
        )

    def branches(self, dim: int) -> list[tuple["Payoff", Formula]]:
        """Return the payoff on each branch of the user's functions, and the margins of its region.

        A function that does not take symbols is left whole, and so is one that reads the data.
        """

        def applied(function: NumericFunction | None, symbols: Symbols) -> Symbols:
            return on_symbols(function, symbols) if function else symbols

        def losses(symbols: Symbols) -> Symbols:
            assert isinstance(self.loss, ActionLoss)
            target = applied(self._target, symbols)
            return np.concatenate([on_symbols(each, target) for each in self.loss.functions])

        is_choice = isinstance(self.loss, ActionLoss)
        calls = {
            name: losses if is_listed else functools.partial(applied, getattr(self, name))
            for name in ("_target", "_weight", "_oracle")[self.uses_data :]
            if (is_listed := is_choice and name == "_target") or getattr(self, name)
        }

        def traced(*names: str) -> list[Branch] | None:
            return branches_of(lambda at: [calls[it](at) for it in names], dim, _MOST_BRANCHES)

        names, found = list(filter(traced, calls)), []
        for branch in traced(*names) or []:
            payoff = copy.copy(self)
            for name, formula in zip(names, branch.formulas, strict=True):
                setattr(payoff, name, BranchFunction(name[1:], formula, dim))
            if is_choice and "_target" in names:
                payoff.loss = ListedLoss()
            found.append((payoff, branch.margins))
        return found

    def constraints(self, atoms: Floats) -> MomentLimits:
        """Return the limits on the moments of a prior on these atoms."""
        return self._moments.at(atoms)

    def net(self, atoms: Floats, losses: Floats, multipliers: Floats | None) -> Floats:
        """Return payoffs from expected losses, less any `multipliers` times the moments."""
        payoff = self.weights(atoms) * losses - self.offsets(atoms)
        # Where a regret has vanished, its rounding would look like a field of peaks.
        payoff[abs(payoff) < self._rounding] = 0
        if multipliers is not None and self.constrained:
            payoff -= self.constraints(atoms).values @ multipliers
        return payoff


class _Moments:
    """Each limit as a function whose mean must be at most zero, or exactly zero."""

    def __init__(self, model: Model, pilots: Floats) -> None:
        self.rows: list[tuple[NumericFunction, float, float]] = []
        equal = []
        for moment in model.moments:
            if not (
                isinstance(moment, tuple | list)
                and len(moment) == 3
                and all(x is None or (isinstance(x, Real) and not np.isnan(x)) for x in moment[1:])
            ):
                raise InputError(
                    "each moment must be (function, lowest mean or None, highest mean or None)"
                )
            function = NumericFunction("moment", moment[0], pilots.shape[1], model.whole_parameters)
            low, high = moment[1:]
            for limit, sign in ((high, 1.0), (None if low == high else low, -1.0)):
                if limit is not None and abs(limit) != np.inf:
                    self.rows.append((function, limit, sign))
                    equal.append(low == high)
        self._equal = np.array(equal, bool)
        spreads = np.ptp(self._values(pilots), axis=0)
        self._spreads = np.where(spreads > 0, spreads, 1)

    def at(self, atoms: Floats) -> MomentLimits:
        return MomentLimits(self._values(atoms), self._equal, self._spreads)

    def _values(self, atoms: Floats) -> Floats:
        columns = [sign * (function.scalars(atoms) - limit) for function, limit, sign in self.rows]
        return np.array(columns).reshape(len(columns), len(atoms)).T
