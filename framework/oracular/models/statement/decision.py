"""The part of a compiled model that every method needs: its parameter set, payoff and draws."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain
from oracular.games.simulation import Sampler
from oracular.models.statement.functions import NumericFunction, UserFunction
from oracular.models.statement.log_scale import LogScale
from oracular.models.statement.model import Function, Model
from oracular.models.statement.parameter_sets import spread_over
from oracular.models.statement.payoff import Payoff
from oracular.models.statement.rules import RowEstimator


@attrs.frozen(eq=False)
class UsersEstimator:
    """A user's estimator as a `RowEstimator` whose values are checked. `source` is their code."""

    checked: RowEstimator
    source: NumericFunction

    def __call__(self, rows: Floats) -> Floats:
        return self.checked(rows)


@attrs.define(eq=False)
class DecisionProblem:
    """A model whose functions have been checked, seen only through draws of its data.

    Attributes:
        model: The user's statement.
        source: Its distribution or simulator, which names the parameters.
        domain: The parameter set.
        payoff: The loss, with its weights and offsets.
        width: How many numbers make one observation.
        draws: `draws(atom, count, rng)` returns (count, width) data at one parameter value.
        log_scale: The scale on which to search near the bounds. By default it is fitted to the
            target and the weights.
    """

    model: Model
    source: UserFunction
    domain: Domain
    payoff: Payoff
    width: int
    draws: Callable[[Floats, int, np.random.Generator], Floats]
    log_scale: LogScale = attrs.field()

    @log_scale.default
    def _fitted_scale(self) -> LogScale:
        data = np.zeros((1, self.width))
        if self.payoff.uses_data:
            rng = np.random.default_rng(0)
            data = np.concatenate([self.draws(at, 2, rng) for at in self.domain.sample(4, rng)])
        return LogScale.fitted(self.domain, lambda atoms: self.payoff.terms(atoms, data))

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The names of the user's arguments, or else "parameter 1" and so on."""
        return self.source.names or tuple(f"parameter {i + 1}" for i in range(self.domain.dim))

    def fingerprint(self) -> str:
        """Return what each of the user's functions gives at a few parameters, to six digits."""
        rng, payoff = np.random.default_rng(0), self.payoff
        atoms = self.domain.sample(8, rng)
        data = np.concatenate([self.draws(atom, 50, rng) for atom in atoms])
        targets, even = payoff.targets(atoms, data[:1]), np.full(len(atoms), 1 / len(atoms))
        blind_risk = payoff.loss.least(np.zeros((len(atoms), 1)), targets, even)
        parts = [atoms, data, targets, blind_risk, payoff.weights(atoms), payoff.offsets(atoms)]
        parts.append(payoff.constraints(atoms).values)
        return " ".join(f"{number:.6g}" for part in parts for number in part.ravel())

    def sampler(self, estimator: RowEstimator, multipliers: Floats | None = None) -> Sampler:
        """Return a function that simulates the estimator's payoff at one parameter value."""

        def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            data = self.draws(atom, count, rng)
            losses = self.payoff.loss.each(estimator(data), self.payoff.targets(atom[None], data))
            return self.payoff.net(atom[None], losses[0], multipliers)

        return sample

    def users_estimator(self, function: Function, role: str = "estimator") -> UsersEstimator:
        """Wrap a function of one observation, which errors will call "the `role` function".

        In a choice, it may return an action in place of the probabilities of all the actions.
        """
        actions, outputs = self.model.actions, len(self.payoff.headings)
        source = NumericFunction(role, function, self.width)
        if actions is not None:

            def chances(result: Any) -> Any:
                taken = [np.array_equal(result, each) for each in actions]
                return result if np.ndim(result) and not any(taken) else taken

            source.convert = chances

        def estimate(rows: Floats) -> Floats:
            values = source(rows)
            if values.shape[1] != outputs:
                raise source.fault(rows[0], f"gave {values.shape[1]} numbers in place of {outputs}")
            if actions is not None:
                _check_chances(source, rows, values, "neither an action nor their probabilities")
            if self.model.loss == "log":
                self._check_log_loss(source, rows, values)
            return values

        return UsersEstimator(estimate, source)

    def _check_log_loss(self, source: NumericFunction, rows: Floats, values: Floats) -> None:
        """The tables put a floor under the logarithm, which would hide an infinite risk."""

        def complete(chances: Floats) -> Floats:
            return np.concatenate([chances, 1 - chances], -1) if chances.shape[-1] == 1 else chances

        values = complete(values)
        _check_chances(source, rows, values, "no probability, which log loss needs,")
        if len(sure := np.flatnonzero(values.min(axis=1) == 0)[:1000]):
            targets = complete(self.payoff.targets(spread_over(self.domain, 49), rows[sure]))
            if (bad := ((targets > 0) & (values[sure] == 0)).any(axis=(0, 2))).any():
                what = "rules out what can happen, so its log loss is infinite,"
                raise source.fault(rows[sure[bad.argmax()]], what)


def _check_chances(source: NumericFunction, rows: Floats, values: Floats, fault: str) -> None:
    if (bad := (abs(values.sum(axis=1) - 1) > 1e-9) | (values.min(axis=1) < 0)).any():
        raise source.fault(rows[bad.argmax()], f"gave {fault}")
