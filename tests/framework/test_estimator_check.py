"""The check that tries the final estimator on simulated data, and checks that cannot run."""

import numpy as np
import pytest
from scipy import stats

import oracular
from oracular import registry, testing
from oracular.games.problem import GameProblem
from oracular.games.solution import Solution

NAME = "simulated_estimator_keeps_its_bound"
DESIGN = np.random.default_rng(0).normal(size=(12, 2)) * [1, 3]
PROBLEMS = [
    ("gaussian-sequence", {"dim": 1, "radius": 2, "noise": 3, "center": 5}),
    ("gaussian-sequence", {"dim": 4, "radius": 2, "center": "mean"}),
    ("gaussian-sequence", {"dim": 3, "radius": 2, "coordinates": 2, "center": (1, 2, 3)}),
    ("gaussian-sequence", {"se": (1, 2, 0.5), "radius": 2, "center": "mean"}),
    ("regression", {"dim": 3, "samples": 30, "radius": 1, "noise": 2}),
    ("regression", {"design": DESIGN[:, [0, 1, 1]], "radius": 1}),
    ("covariance", {"dim": 2, "samples": 5, "center": "mean", "radius": "any"}),
    ("covariance", {"dim": 1, "samples": 5, "condition": 4, "radius": 9}),
    ("entropy", {"symbols": 3, "samples": 5, "units": "bits"}),
    ("binomial", {"trials": 5}),
]


def estimator_check(problem):
    (check,) = [each for each in testing.problem_checks(problem) if each.name == NAME]
    return check


def with_estimator(monkeypatch, solution, change):
    """Makes the checks see this solution, with its estimates changed."""
    altered = Solution(solution.problem, solution.outcome, solution.game)
    altered.estimator = lambda data: change(solution.estimator(data))
    monkeypatch.setattr(oracular, "solve", lambda problem: altered)


@pytest.mark.parametrize(("name", "options"), PROBLEMS)
def test_a_built_in_estimator_passes_and_a_wrong_one_fails(name, options, monkeypatch):
    problem = oracular.problem(name, **options)
    solution, rng = oracular.solve(problem), np.random.default_rng(1)
    with_estimator(monkeypatch, solution, lambda estimates: estimates)
    assert estimator_check(problem)() is None

    # The simulated risk also comes close to the bound, so the losses are on the right scale.
    atoms = [*solution.prior.atoms[:8], *solution.game.domain.sample(4, rng)]
    risks = [problem.experiment().losses(solution.estimator, at, 2000, rng).mean() for at in atoms]
    assert 0.85 < max(risks) / solution.upper < 1.15

    def once_wild(estimates):
        return np.concatenate([1e6 * (1 + abs(estimates[:1])), estimates[1:]])

    for change in (lambda estimates: np.full_like(estimates, 1e6), once_wild):
        with_estimator(monkeypatch, solution, change)
        with pytest.raises(testing.CheckFailed, match=r"a risk of|not finite"):
            estimator_check(problem)()


def test_every_built_in_game_has_an_experiment():
    found = registry.installed()
    kinds = [found.find("problem", name) for name in found.names("problem")]
    games = [kind for kind in kinds if issubclass(kind, GameProblem)]
    assert games
    assert [kind.name for kind in games if kind.experiment is GameProblem.experiment] == []


def test_under_limits_on_the_prior_the_mean_risk_is_checked(monkeypatch):
    model = oracular.Model(lambda p: stats.binom(5, p), [(0, 1)], moments=[(lambda p: p, 0, 0.1)])
    solution = oracular.solve(model)
    assert estimator_check(model)() is None
    with_estimator(monkeypatch, solution, lambda estimates: estimates + 0.2)
    with pytest.raises(testing.CheckFailed, match="under the least favourable prior"):
        estimator_check(model)()


def test_a_check_that_cannot_run_is_reported_as_skipped(cli, monkeypatch):
    binomial = registry.installed().find("problem", "binomial")
    monkeypatch.setattr(binomial, "experiment", GameProblem.experiment)
    with pytest.warns(testing.CheckSkipped, match=f"{NAME} was skipped"):
        assert "no `experiment`" in estimator_check(binomial)()

    printed = cli("check", "binomial")
    assert (printed.status, printed.err) == (0, "")
    assert f"skipped {NAME}: the problem has no `experiment`" in printed.out
    checks = {each["name"]: each for each in cli("check", "binomial", "--json").json["checks"]}
    assert checks[NAME]["passed"] is None
    assert "no `experiment`" in checks[NAME]["skipped"]
    assert (checks["is_documented"]["passed"], checks["is_documented"]["skipped"]) == (True, None)


def test_data_sets_too_large_to_simulate_are_skipped():
    problem = oracular.problem("covariance", dim=50, samples=10**6)
    with pytest.warns(testing.CheckSkipped, match="too large"):
        estimator_check(problem)()
