"""Conformance checks for plugin authors. Each runs alone when called, or under pytest:

@pytest.mark.parametrize("check", oracular.testing.problem_checks(MyProblem), ids=str)
def test_conformance(check):
    if reason := check():
        pytest.skip(reason)
"""

from oracular.testing.checking import Check, CheckFailed, CheckSkipped
from oracular.testing.manifolds import manifold_checks
from oracular.testing.oracles import bayes_oracle_checks, max_oracle_checks
from oracular.testing.problems import problem_checks
from oracular.testing.subspaces import sampler_checks, solver_checks

__all__ = [
    "Check",
    "CheckFailed",
    "CheckSkipped",
    "bayes_oracle_checks",
    "manifold_checks",
    "max_oracle_checks",
    "problem_checks",
    "sampler_checks",
    "solver_checks",
]
