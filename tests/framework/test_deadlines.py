"""Time limits, on a clock that only the model's own function moves."""

import concurrent.futures
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, gamma

import oracular
from oracular import Model, NoResultInTime, deadlines
from oracular.linear.design import Design
from oracular.models.compile.likelihood_game import LikelihoodGame
from oracular.running import Status, run_steps

MINIMAX = 1 / (4 * (np.sqrt(10) + 1) ** 2)  # for a proportion, from ten trials


@pytest.fixture(autouse=True)
def ample_time_to_finish():
    """These tests are of the real allowance."""


@pytest.fixture(scope="module", autouse=True)
def clock():
    fake = types.SimpleNamespace(seconds=0.0)
    fake.monotonic = lambda: fake.seconds
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deadlines, "time", fake)
        yield fake


def slowed(function, clock, cost):
    def slow(*arguments, **named):
        clock.seconds += cost
        return function(*arguments, **named)

    return slow


def endless(clock):
    def work(*_):
        while True:
            clock.seconds += 0.1
            deadlines.check_time()

    return work


def proportion(clock, cost):
    return Model(slowed(lambda p: binom(10, p), clock, cost), bounds=[(0, 1)])


def assert_true_bracket(solution):
    counts, p = np.arange(11), np.linspace(0, 1, 2001)[:, None]
    risks = (binom.pmf(counts, 10, p) * (solution.estimator(counts) - p) ** 2).sum(axis=1)
    assert (solution.lower or 0) <= MINIMAX <= risks.max() <= solution.upper


@given(st.floats(0.01, 20), st.floats(0.02, 0.5))
def test_a_run_ends_in_time_with_a_true_bracket_or_none(clock, seconds, cost):
    started = clock.seconds
    try:
        solution = oracular.solve(proportion(clock, cost), seconds=seconds, tolerance=1e-7)
    except NoResultInTime:
        solution = None
    assert clock.seconds - started <= 1.5 * seconds + 5
    if solution:
        assert_true_bracket(solution)


def test_the_limit_covers_the_set_up_and_holds_in_any_thread(clock):
    draws = slowed(lambda k, s: [gamma(k, scale=s)] * 24, clock, 0.5)
    model, started = Model(draws, bounds=[(1, 5), (0.5, 3)]), clock.seconds
    with concurrent.futures.ThreadPoolExecutor() as pool:
        error = pool.submit(oracular.solve, model, seconds=5).exception()
    assert isinstance(error, NoResultInTime)
    assert "no result yet" in str(error)
    assert clock.seconds - started <= 12.5


def test_a_first_round_that_never_ends_still_leaves_a_true_bracket(clock):
    search = types.SimpleNamespace(maximise=endless(clock))
    solution = oracular.solve(proportion(clock, 0), seconds=2, max_oracle=search)
    assert solution.outcome.status is Status.OUT_OF_TIME
    assert solution.gap < 0.2
    assert_true_bracket(solution)


def test_play_stops_early_enough_for_a_costly_certificate(clock, monkeypatch):
    def costing(seconds, work):
        def costly(*arguments):
            for _ in range(seconds):
                clock.seconds += 1
                deadlines.check_time()
            return work(*arguments)

        return costly

    model = Model(lambda u: binom(40, u), bounds=[(0.1, 0.6)])
    grid = oracular.registry.installed().find("max oracle", "grid")()
    search = types.SimpleNamespace(maximise=costing(20, grid.maximise))
    monkeypatch.setattr(LikelihoodGame, "upper_bound", costing(80, LikelihoodGame.upper_bound))
    assert oracular.solve(model, seconds=100, tolerance=1e-12, max_oracle=search).gap < 0.01


def test_an_upper_bound_is_kept_when_time_runs_out_for_the_lower(clock, monkeypatch):
    monkeypatch.setattr(LikelihoodGame, "lower_bound", endless(clock))
    solution = oracular.solve(proportion(clock, 0), seconds=2)
    assert (solution.lower, solution.outcome.status) == (None, Status.OUT_OF_TIME)
    assert_true_bracket(solution)


def test_a_known_rule_stands_in_for_one_that_takes_too_long(clock, monkeypatch, cli):
    problem = oracular.problem("covariance", dim=2, samples=10, condition=10, radius=1)
    game = problem.game()
    oracle = type(game.bayes_oracle(oracular.games.game.Context(np.random.default_rng(0), 0.1)))
    monkeypatch.setattr(oracle, "solve_on_atoms", endless(clock))
    solution = oracular.solve(problem, seconds=2)
    assert solution.lower < solution.upper == solution.baselines["james-stein"]
    solution.save("r.json")
    assert cli("report", "r.json", "--out", "r.html").status == 0


def test_the_command_leaves_out_what_there_is_no_time_for(clock, monkeypatch, cli, tmp_path):
    (tmp_path / "m.py").write_text(
        "from scipy.stats import binom\nfrom oracular import Model\n"
        "m = Model(lambda p: binom(10, p), bounds=[(0, 1)], baselines={'mle': lambda x: x / 10})"
    )
    monkeypatch.setattr(LikelihoodGame, "assess", endless(clock))
    monkeypatch.setattr(LikelihoodGame, "risk_of", endless(clock))
    started = clock.seconds
    found = cli("run", "m.py:m", "--seconds", 2, "--json", "--out", "r.json").json
    assert clock.seconds - started <= 7
    assert (found["converged"], found["baselines"], found["left_out"]) == (
        True,
        {},
        ["baselines", "mean risks"],
    )
    assert cli("report", "r.json", "--out", "r.html").status == 0


def test_the_command_says_when_there_is_no_result_yet(clock, monkeypatch, cli):
    monkeypatch.setattr(LikelihoodGame, "upper_bound", endless(clock))
    outcome = cli("run", "binomial", "--trials", 10, "--seconds", 1)
    assert (outcome.status, outcome.out) == (3, "")
    assert "no result yet" in outcome.err


def test_the_command_counts_the_time_taken_to_load_the_model(clock, monkeypatch, cli, tmp_path):
    (tmp_path / "m.py").write_text(
        "from scipy.stats import binom\nfrom oracular import Model, deadlines\n"
        "deadlines.time.seconds += 3\nm = Model(lambda p: binom(10, p), bounds=[(0, 1)])"
    )
    monkeypatch.setattr(LikelihoodGame, "lower_bound", endless(clock))
    started = clock.seconds
    assert cli("run", "m.py:m", "--seconds", 2, "--json").json["lower"] is None
    assert clock.seconds - started <= 8


def test_a_fit_ends_in_time(clock, monkeypatch):
    monkeypatch.setattr(Design, "times", slowed(Design.times, clock, 1))
    features = np.random.default_rng(0).normal(size=(300, 4))
    problem, started = oracular.problem("logistic", defence="tuned-l2"), clock.seconds
    with pytest.raises(NoResultInTime):
        problem.fit(features, features[:, 0] > 0, seconds=0.1)
    assert clock.seconds - started <= 5.15


def test_a_step_is_abandoned_only_by_the_run_whose_time_is_up(clock):
    def steps():
        yield types.SimpleNamespace(converged=False, figures=dict)
        endless(clock)()

    assert run_steps(steps(), seconds=1).status is Status.OUT_OF_TIME
    assert deadlines.time_left() == np.inf
    with pytest.raises(NoResultInTime), deadlines.time_limit(1):
        run_steps(steps(), seconds=100)


def test_simulation_draws_less_when_time_is_short(clock):
    from oracular.games.game import Context
    from oracular.games.simulation import simulated_maximum

    def sample(atom, count, rng):
        clock.seconds += count / 10_000
        return rng.exponential(1, count)

    context = Context(np.random.default_rng(0), 0.1)
    with deadlines.time_limit(1):
        bound = simulated_maximum(
            sample, np.zeros((1, 1)), context, precision=1e-4, most_draws=10**7
        )
    assert 1 < bound.value < 1.1


def test_ctrl_c_is_acknowledged_before_the_certificate(clock, monkeypatch, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    def upper_bound(*arguments, real=LikelihoodGame.upper_bound):
        assert "Interrupted" in caplog.text
        return real(*arguments)

    monkeypatch.setattr(LikelihoodGame, "upper_bound", upper_bound)
    assert_true_bracket(oracular.solve(proportion(clock, 0), watch=interrupt))
