"""What a fit needs to be resumed: its identity, and a note of each call of its black box."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.checkpoints import once
from oracular.datasets.data import Dataset
from oracular.poisoning.options import TrainingOptions
from oracular.subspace.drivers import Settings
from oracular.subspace.objectives import Objective
from oracular.subspace.solvers import BlackBoxSolver, Minimum


def identity(
    problem: TrainingOptions,
    data: Dataset,
    trusted: Dataset | None,
    rng: np.random.Generator,
    settings: Mapping[str, Any],
) -> list[Any]:
    """Everything that decides a fit. A user's own sampler or solver is known only by its type."""
    matrix, digest = data.features, hashlib.sha256()
    for each in filter(None, (data, trusted)):
        rows = each.features
        parts = (rows,) if isinstance(rows, np.ndarray) else (rows.data, rows.indices, rows.indptr)
        weights = () if each.sample_weight is None else (each.sample_weight,)
        for array in (each.targets, *weights, *parts):
            digest.update(np.ascontiguousarray(array).data)
    told = {
        n: v if isinstance(v, str | float | int) else type(v).__name__ for n, v in settings.items()
    }
    described = [list(matrix.shape), list(data.classes), attrs.asdict(data.encoding)]
    return [
        problem.name,
        problem.parameters(),
        told,
        rng.bit_generator.state,
        digest.hexdigest(),
        *described,
    ]


@attrs.frozen(kw_only=True)
class NotedSettings(Settings):
    """Gives a driver solvers whose answers go in the checkpoint: a few coordinates for each."""

    def solver_for(self, objective: Objective) -> BlackBoxSolver:
        return _noted(super().solver_for(objective))

    def exact_solver_for(self, objective: Objective) -> BlackBoxSolver:
        return _noted(super().exact_solver_for(objective))


@attrs.frozen
class _Noted(BlackBoxSolver):
    solver: BlackBoxSolver
    _rng: np.random.Generator = attrs.field(factory=lambda: np.random.default_rng(0))  # never used

    def solve(
        self, objective: Any, subspaces: Sequence[Any], starts: Sequence[Any]
    ) -> list[Minimum]:
        def work() -> list[tuple[Floats, Floats]]:
            found = self.solver.solve(objective, subspaces, starts)
            return [(np.array(z), np.array(value)) for z, value in found]

        found = once(work, list[tuple[Floats, Floats]], self._rng)
        return [Minimum(z.copy(), float(value)) for z, value in found]


class _NotedInexact(_Noted):
    monotone = False


def _noted(solver: BlackBoxSolver) -> BlackBoxSolver:
    if isinstance(solver, _Noted):
        return solver
    return _Noted(solver) if solver.monotone else _NotedInexact(solver)
