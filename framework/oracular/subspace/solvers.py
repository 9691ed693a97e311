"""Black boxes that minimise within a subspace."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.subspace.objectives import Objective, Restriction
from oracular.subspace.spaces import Subspace

_WITHOUT_GRADIENTS = {"nelder-mead", "powell", "cobyla", "cobyqa"}
_WITH_HESSIANS = {"newton-cg", "dogleg", "trust-ncg", "trust-krylov", "trust-exact"}


class Minimum(NamedTuple):
    """What a solver found in one subspace."""

    coordinates: Any
    value: float


class BlackBoxSolver(ABC):
    """Minimises within subspaces, exactly or not. Only the solver looks inside the objective."""

    monotone: ClassVar[bool] = True
    """It never ends above its start. A few epochs of stochastic descent would say False."""

    @abstractmethod
    def solve(
        self, objective: Any, subspaces: Sequence[Subspace[Any]], starts: Sequence[Any]
    ) -> Sequence[Minimum]:
        """A minimum for each subspace, searched for from the given coordinates."""


class OneAtATime(BlackBoxSolver):
    """A solver that takes the subspaces in turn, and keeps its start if it finds nothing lower."""

    def solve(
        self, objective: Objective, subspaces: Sequence[Subspace[Any]], starts: Sequence[Floats]
    ) -> list[Minimum]:
        found = []
        for subspace, start in zip(subspaces, starts, strict=True):
            small = objective.restrict([subspace])
            answer = self._minimize(small, start.flatten(), objective.order)
            end = np.asarray(getattr(answer, "x", answer), float)
            if end.size != start.size:
                raise InputError(f"the solver returned {end.size} numbers, not {start.size}")
            before, after = _value(small, start), _value(small, end)
            better = after <= before
            found.append(
                Minimum(*((end.reshape(start.shape), after) if better else (start, before)))
            )
        return found

    @abstractmethod
    def _minimize(self, small: Restriction, start: Floats, order: int) -> Any: ...


@attrs.frozen
class ScipySolver(OneAtATime):
    """A method of `scipy.optimize.minimize`, given gradients if there are any and it takes them.

    A method that needs a Hessian is given one, from differences where the objective has none.
    """

    method: str = "BFGS"
    tolerance: float = 1e-8
    options: Mapping[str, Any] = attrs.field(factory=dict)

    def _minimize(self, small: Restriction, start: Floats, order: int) -> Any:
        import scipy.optimize

        sloped = order > 0 and self.method.lower() not in _WITHOUT_GRADIENTS
        fun = functools.partial(_value_and_gradient if sloped else _value, small)
        derivatives: dict[str, Any] = {"jac": sloped}
        if self.method.lower() in _WITH_HESSIANS and sloped:
            derivatives["hess"] = lambda z: small.smoothed().derivatives(z[None])[2][0]
        elif self.method.lower() in _WITH_HESSIANS:
            jac = functools.partial(_differences, fun)
            derivatives = {"jac": jac, "hess": functools.partial(_differences, jac)}
        minimize: Callable[..., Any] = scipy.optimize.minimize
        return minimize(
            fun, start, method=self.method, tol=self.tolerance, options=self.options, **derivatives
        )


@attrs.frozen
class CallableSolver(OneAtATime):
    """Any `solve(fun, z0)` that returns a minimiser, or something with one as its `x`."""

    function: Callable[[Callable[[Floats], float], Floats], Any]

    def _minimize(self, small: Restriction, start: Floats, order: int) -> Any:
        return self.function(functools.partial(_value, small), start)


def _value(small: Restriction, z: Floats) -> float:
    return float(small.values(np.reshape(z, (1, -1)))[0])


def _differences(fun: Callable[[Floats], Any], z: Floats) -> Floats:
    """Central differences, over an interval that is wide enough to be taken twice over."""
    nudge = 1e-5 * max(float(np.abs(z).max()), 1)
    steps = nudge * np.eye(len(z))
    return np.array([(fun(z + step) - fun(z - step)) / (2 * nudge) for step in steps])


def _value_and_gradient(small: Restriction, z: Floats) -> tuple[float, Floats]:
    values, gradients = small.gradients(z[None])
    return float(values[0]), gradients[0]


bfgs = functools.partial(ScipySolver, "BFGS")
l_bfgs_b = functools.partial(ScipySolver, "L-BFGS-B")
nelder_mead = functools.partial(ScipySolver, "Nelder-Mead")
powell = functools.partial(ScipySolver, "Powell")
