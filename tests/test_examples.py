"""Each program in `docs/examples` runs, and its results are right.

A test gets the program's variables and the numbers on each line that it printed.
"""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import oracular

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


@pytest.fixture
def example(request, tmp_path, monkeypatch, capsys):
    """Runs the example that the test is named after."""
    monkeypatch.chdir(tmp_path)
    path = EXAMPLES / f"{request.node.name.removeprefix('test_')}.py"
    names = runpy.run_path(str(path), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    return names, [list(map(float, re.findall(r"-?\d+\.?\d*(?:e[-+]\d+)?", s))) for s in lines]


def test_every_example_has_a_test():
    assert [p.name for p in EXAMPLES.glob("*.py") if f"test_{p.stem}" not in globals()] == []


def test_backdoor(example):
    (_, plain_accuracy, plain_success), (_, accuracy, success) = example[1]
    assert min(plain_accuracy, accuracy) >= 88
    assert plain_success >= 80
    assert success <= 10


def test_batting(example):
    (upper,), (raw,), (shrunk,) = example[1]
    assert (upper, raw, shrunk) == pytest.approx((0.0216, 0.0754, 0.0215), abs=1e-4)


def test_diabetes(example):
    names, ((upper,), *_) = example
    baselines = names["solution"].baselines
    assert baselines["ols"] == pytest.approx(
        54**2 * np.trace(np.linalg.inv(names["x"].T @ names["x"]))
    )
    assert upper == pytest.approx(260_000, rel=0.02)
    assert upper < baselines["pinsker"] < baselines["ridge"] < baselines["ols"]
    assert names["intercept"] == pytest.approx(names["y"].mean())


def test_eigenspace(example):
    names, ((_, found), _) = example
    assert found == pytest.approx(np.linalg.eigvalsh(names["matrix"])[-3:].sum(), abs=1e-7)


def test_embedding(example):
    names = example[0]
    game, step, context = names["game"], names["step"], names["context"]
    lower = game.lower_bound(step.prior, context).value
    upper = game.upper_bound(step.rule, step.prior, context).value
    assert 7.482 < lower <= 7.4835705 <= upper < 7.485


def test_poisoned_rows(example):
    (undefended, none_caught, _), (defended, caught, poisoned) = example[1]
    assert undefended < 60
    assert defended > 94  # the Bayes accuracy is 96.3%
    assert (none_caught, poisoned) == (0, 100)
    assert caught >= 95


def test_pooled_tests(example):
    names, ((lower, upper), (*_, at_twelve, _), (ratio, _), (from_file,), found) = example
    pools = stats.binomtest(12, 30).proportion_ci()
    assert found[-2:] == pytest.approx([1 - (1 - p) ** 0.1 for p in pools], abs=1e-4)
    counts, prevalences = np.arange(31), np.linspace(0, 0.2, 2001)[:, None]
    chances = stats.binom.pmf(counts, 30, 1 - (1 - prevalences) ** 10)

    def worst(estimator):
        return (chances * (estimator(counts) - prevalences) ** 2).sum(axis=1).max()

    assert (lower, upper) == pytest.approx([worst(oracular.load("pools.json").estimator)] * 2, 2e-4)
    assert ratio == pytest.approx(worst(names["maximum_likelihood"]) / upper, abs=0.006)
    assert from_file == at_twelve == pytest.approx(0.0683, abs=3e-4)


def test_schools(example):
    names, ((lower, upper), (raw,), estimates) = example
    assert raw == (names["errors"] ** 2).sum()
    assert 430 < lower <= upper < 445
    assert estimates == pytest.approx([12.9, 7.7, 5.3, 7.5, 5.4, 6.0, 10.2, 9.1], abs=0.5)


def test_simulator(example):
    solution = example[0]["solution"]
    heads, p = np.arange(10), np.linspace(0, 1, 1001)[:, None]
    worst = (stats.binom.pmf(heads, 9, p) * abs(solution.estimator(heads) - p)).sum(axis=1).max()
    assert worst <= solution.upper < 0.125  # the plain proportion's worst case is 0.137


def test_small_solver(example):
    names, ((start, end, _),) = example
    assert start == pytest.approx(9.44, abs=1e-3)
    assert end < 0.005
    assert abs(names["found"].x - names["best"]).max() < 0.05
