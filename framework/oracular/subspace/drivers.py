"""Training drivers as the registry knows them: by name, and all called alike."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import attrs
import numpy as np

from oracular import registry
from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.problems import number, option, whole_number
from oracular.subspace.components import DRIVER, SAMPLER, SOLVER
from oracular.subspace.newton import NewtonSolver
from oracular.subspace.objectives import Objective
from oracular.subspace.samplers import SubspaceSampler
from oracular.subspace.solvers import BlackBoxSolver, CallableSolver, ScipySolver
from oracular.subspace.walk import MOST_AT_ONCE, Iterate, tries_for, walk

MOST_STEPS = 10**7
_DEFAULT_STEPS = 20_000
_ENTRIES_AT_ONCE = 2**24  # in all the subspaces that are tried together
_WALK_TOLERANCE, _KINKED_TOLERANCE = 1e-7, 1e-6


@attrs.frozen(kw_only=True)
class Settings:
    """What a user may say to a driver. None leaves the choice to the driver."""

    k: int = option(default=10, check=whole_number(1, 10**9), help="Dimension of a subspace.")
    steps: int | None = option(default=None, check=whole_number(1, MOST_STEPS), help="Most steps.")
    rows: int | None = None  # mixtures that a multinomial driver learns
    tolerance: float | None = option(default=None, check=number(0, 1), help="Relative accuracy.")
    tries: int | None = option(default=None, check=whole_number(1, 10**6), help="Planes a step.")
    theta0: float | None = option(default=None, check=number(1e-4, 0.5), help="Sets `tries`.")
    sampler: str | SubspaceSampler[Floats] = "qr"
    solver: str | BlackBoxSolver | Callable[..., Any] | None = None

    def tolerance_for(self, objective: Objective, if_smooth: float) -> float:
        """For a driver that reaches the true minimum."""
        usual = if_smooth if objective.smoothed() is objective else _KINKED_TOLERANCE
        return usual if self.tolerance is None else self.tolerance

    def sampler_for(self, objective: Objective) -> SubspaceSampler[Floats]:
        """The subspace sampler that the settings give or name, adapted to `objective`."""
        if isinstance(self.sampler, SubspaceSampler):
            return objective.adapt(self.sampler)
        return objective.adapt(registry.installed().find(SAMPLER, self.sampler)(self.k))

    def solver_for(self, objective: Objective) -> BlackBoxSolver:
        """The given or named solver. The default is Newton's if there are Hessians, else BFGS."""
        if isinstance(self.solver, BlackBoxSolver):
            return self.solver
        if callable(self.solver):
            return CallableSolver(self.solver)
        name = self.solver or ("newton" if objective.order == 2 else "bfgs")
        named: BlackBoxSolver = registry.installed().find(SOLVER, name.lower())()
        return named

    def exact_solver_for(self, objective: Objective) -> BlackBoxSolver:
        """For a driver whose next direction is only as good as the last solve."""
        if self.solver is not None:
            return self.solver_for(objective)
        return NewtonSolver(1e-14) if objective.order else ScipySolver(tolerance=1e-10)


Driver: TypeAlias = Callable[
    [Objective, Floats, Settings, np.random.Generator], Iterator[Iterate[Floats]]
]
"""Takes an objective and a starting point. It raises InputError for an objective it cannot use."""


def find_driver(name: str) -> Driver:
    """The installed subspace driver of this name."""
    driver: Driver = registry.installed().find(DRIVER, name)
    return driver


def walk_driver(
    objective: Objective, start: Floats, settings: Settings, rng: np.random.Generator
) -> Iterator[Iterate[Floats]]:
    """Yield the iterates of the random walk through subspaces, from `start`, (d,)."""
    if settings.tries and settings.theta0:
        raise InputError("give tries or theta0, not both: theta0 sets tries")
    steps = settings.steps or _DEFAULT_STEPS
    entries = objective.direction_size(start) * min(settings.k, len(start))
    return walk(
        objective,
        start,
        settings.sampler_for(objective),
        settings.solver_for(objective),
        rng,
        steps=steps,
        tries=tries_for(settings.theta0, steps) if settings.theta0 else settings.tries or 1,
        tolerance=_WALK_TOLERANCE if settings.tolerance is None else settings.tolerance,
        # Long enough for every direction to have had several turns.
        patience=1 if settings.k >= len(start) else 8 * math.ceil(len(start) / settings.k),
        at_once=max(1, min(MOST_AT_ONCE, _ENTRIES_AT_ONCE // entries)),
    )
