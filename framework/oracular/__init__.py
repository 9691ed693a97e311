"""Oracular solves hard problems by calling oracles for easy ones."""

import importlib
from typing import TYPE_CHECKING, Any

from oracular.errors import InputError, NoResultInTime, OracularError, ResultFileError
from oracular.hooks import Component, hookimpl
from oracular.problems import Problem, option
from oracular.registry import problem
from oracular.results import load

if TYPE_CHECKING:
    from oracular.games.domains import Ball, Simplex
    from oracular.games.oracles import BayesOracle, MaxOracle
    from oracular.games.solving import solve
    from oracular.inference.inferring import infer
    from oracular.inference.intervals import Interval, IntervalProblem
    from oracular.inference.power_game import best_test
    from oracular.inference.sample_sizes import sample_size
    from oracular.models.assessment import worst_case
    from oracular.models.statement.model import Model, ModelProblem
    from oracular.subspace.ask_and_tell import Minimizer
    from oracular.subspace.manifolds import Manifold
    from oracular.subspace.minimizing import minimize
    from oracular.subspace.samplers import SubspaceSampler
    from oracular.subspace.solvers import BlackBoxSolver

# These wait until they are used, so that listing problems stays quick.
_DEFERRED = {
    "BayesOracle": "games.oracles",
    "MaxOracle": "games.oracles",
    "Ball": "games.domains",
    "Simplex": "games.domains",
    "Model": "models.statement.model",
    "ModelProblem": "models.statement.model",
    "worst_case": "models.assessment",
    "solve": "games.solving",
    "best_test": "inference.power_game",
    "sample_size": "inference.sample_sizes",
    "infer": "inference.inferring",
    "Interval": "inference.intervals",
    "IntervalProblem": "inference.intervals",
    "Manifold": "subspace.manifolds",
    "minimize": "subspace.minimizing",
    "Minimizer": "subspace.ask_and_tell",
    "SubspaceSampler": "subspace.samplers",
    "BlackBoxSolver": "subspace.solvers",
}

__all__ = [
    "Ball",
    "BayesOracle",
    "BlackBoxSolver",
    "Component",
    "InputError",
    "Interval",
    "IntervalProblem",
    "Manifold",
    "MaxOracle",
    "Minimizer",
    "Model",
    "ModelProblem",
    "NoResultInTime",
    "OracularError",
    "Problem",
    "ResultFileError",
    "Simplex",
    "SubspaceSampler",
    "best_test",
    "hookimpl",
    "infer",
    "load",
    "minimize",
    "option",
    "problem",
    "sample_size",
    "solve",
    "worst_case",
]


def __getattr__(name: str) -> Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module 'oracular' has no attribute {name!r}")
    return getattr(importlib.import_module(f"oracular.{_DEFERRED[name]}"), name)
