import functools
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, optimize
from sklearn.datasets import load_diabetes

import oracular

RUN = ("run", "regression", "--radius", 4, "--noise", 1, "--data", "x.csv")


def solve(design, radius, noise=1.0, driver="exchange", slack=None):
    problem = oracular.problem("regression", design=design, radius=radius, noise=noise)
    return oracular.solve(problem, driver=driver, slack=slack)


def responses(x, theta, count, noise=1.0):
    y = 50 + x @ theta + noise * np.random.default_rng(4).standard_normal((count, len(x)))
    return np.dstack([np.broadcast_to(x, (count, *x.shape)), y])


@functools.cache
def small():
    x = np.random.default_rng(1).standard_normal((12, 2)) * [1, 0.2] + [3, -8]
    return responses(x, np.array([1.0, 2.0]), 1)[0], solve(x, 4)


def write(data, header="a,b,y"):
    np.savetxt(Path("x.csv"), data, delimiter=",", header=header, comments="")


@pytest.mark.parametrize("digits", [17, 5])
def test_a_centred_orthogonal_design_is_the_gaussian_sequence(digits):
    x = (3 * linalg.helmert(25)[:10].T).round(digits)
    solution = solve(x, 2 * math.sqrt(10), noise=3)
    assert solution.converged
    assert solution.lower - 5e-8 <= 7.6456592 <= solution.upper + 5e-8
    assert solution.gap <= (1e-6 if digits == 17 else 1e-4)


@pytest.mark.parametrize("driver", ["exchange", "ftpl"])
def test_the_diabetes_data_get_a_bracket_within_a_tenth(driver):
    x = load_diabetes().data
    solution, total = solve(x, 1000, 54, driver, slack=0), 54**2 * np.trace(np.linalg.inv(x.T @ x))
    assert solution.gap < 0.1
    assert solution.baselines["ols"] == pytest.approx(total)
    assert solution.baselines["pinsker"] == pytest.approx(1 / (1 / total + 1e-6))
    assert solution.upper < 0.91 * solution.baselines["pinsker"]


@settings(max_examples=6)
@given(st.integers(0, 999), st.integers(3, 9), st.booleans())
def test_the_saved_estimator_keeps_under_its_bound(tmp_path_factory, seed, rows, repeated):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("saved") / "result.json"
    x = rng.standard_normal((rows, 4)) * np.exp(rng.normal(size=4)) + 1e3
    x[:, 3] = x[:, 0] if repeated else x[:, 3]
    solve(x, 3).save(path)
    saved, seen = oracular.load(path), linalg.orth((x - x.mean(axis=0)).T, 1e-9)
    assert saved.summary()["design"]["rank"] == min(rows - 1, 4 - repeated)
    assert (
        saved.upper / 1.01 <= saved.baselines["pinsker"] <= saved.baselines["ridge"] * (1 + 1e-12)
    )
    for theta in [*(3 * seen.T), np.zeros(4), np.full(4, 1.5)]:
        slopes = saved.estimator(responses(x, theta, 8000))[:, :-1]
        losses = ((slopes - seen @ seen.T @ theta) ** 2).sum(axis=1)
        assert losses.mean() <= saved.upper + 4 * losses.std() / math.sqrt(len(losses))


def test_ridge_is_the_best_ridge():
    data, solution = small()
    gram = np.cov(data[:, :2].T) * 11

    def worst_case(log_penalty):
        inverse = np.linalg.inv(gram + math.exp(log_penalty) * np.eye(2))
        bias = math.exp(log_penalty) * np.linalg.norm(inverse, 2) * 4
        return np.trace(inverse @ gram @ inverse) + bias**2

    best = optimize.minimize_scalar(worst_case, bounds=(-9, 9)).fun
    assert solution.baselines["ridge"] == pytest.approx(best)


@given(st.floats(-1e6, 1e6), st.permutations(range(12)))
def test_the_intercept_is_free_and_the_order_of_rows_is_nothing(shift, order):
    data, solution = small()
    estimate = solution.estimator(data)
    moved = solution.estimator(data[order] + [0, 0, shift])
    assert moved == pytest.approx(estimate + np.array([0, 0, shift]), abs=1e-7)
    assert data[:, 2].mean() == pytest.approx(data[:, :2].mean(axis=0) @ estimate[:2] + estimate[2])


def test_run_apply_and_the_api_agree_and_another_design_is_refused(cli):
    data, solution = small()
    write(data)
    ran = cli(*RUN, "--target", "y", "--out", "r.json", "--json").json
    assert ran["labels"]["term"] == ["a", "b", "(intercept)"]
    assert ran["estimate"][0] == pytest.approx(solution.estimator(data))
    write(data[::-1, ::-1], "y,b,a")
    applied = cli("apply", "r.json", "x.csv", "--json").json
    assert applied["estimate"][0] == pytest.approx(ran["estimate"][0])
    for changed, cause in ((data * [1, 1.001, 1], "would not hold"), (data[1:], "has 11 rows")):
        write(changed)
        assert cause in cli("apply", "r.json", "x.csv").err


def test_a_huge_column_does_not_hide_a_small_one():
    x = np.random.default_rng(2).standard_normal((20, 3)) * [1e-3, 1e13, 1]
    theta = np.array([2000, 1e-13, -1])
    solution = solve(x, 4000, noise=1e-3)
    assert solution.summary()["design"]["rank"] == 3
    assert solution.estimator(responses(x, theta, 1, 1e-3))[0, :3] == pytest.approx(theta, rel=1e-2)


def test_a_lone_column_that_counts_the_rows_is_a_regressor(cli):
    write(np.column_stack([np.arange(1, 9), np.arange(8) * 2.0]), "dose,y")
    assert cli(*RUN, "--target", "y", "--json").json["labels"]["term"] == ["dose", "(intercept)"]


def test_a_design_of_higher_rank_is_refused():
    x = np.array([[1, 0], [-1, 0], [0, 0.0]])
    with pytest.raises(oracular.InputError, match="would not hold"):
        solve(x, 2).estimator([[1, 1, 0], [-1, 1, 0], [0, -2, 0]])


@pytest.mark.parametrize(
    ("change", "more", "cause"),
    [
        (lambda data: data, [], "needs --target"),
        (lambda data: data, ["--target", "z"], "no column"),
        (lambda data: data, ["--target", "y", "--dim", 5], "dim is 5"),
        (
            lambda data: data * [1, np.nan, 1] ** (np.arange(12) == 4)[:, None],
            ["--target", "y"],
            "line 6",
        ),
        (lambda data: data * [0, 0, 1], ["--target", "y"], "every column of X is constant"),
        (lambda data: data * [1, 1, 40], ["--target", "y"], "contradicts noise 1"),
        (lambda data: data + 30 * data[:, :1] * [0, 0, 1], ["--target", "y"], "contradicts radius"),
    ],
)
def test_what_does_not_fit_is_refused(cli, change, more, cause):
    write(change(small()[0]))
    outcome = cli(*RUN, *more)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


@pytest.mark.parametrize(
    ("data", "cause"), [(np.ones((12, 2)), "12 rows of 3"), (np.full((12, 3), np.nan), "NaN")]
)
def test_bad_data_are_named(data, cause):
    with pytest.raises(oracular.InputError, match=cause):
        small()[1].estimator(data)
