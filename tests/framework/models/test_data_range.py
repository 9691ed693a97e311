"""Data that no parameter value can be expected to give, and data that are merely unusual."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular import Model

pytestmark = pytest.mark.filterwarnings("error")

# A distribution and its bounds, unusual data, and data that are all but impossible.
CASES = {
    "counts": ("lambda t: [binom(100, t)] * 2", (0, 1), ["30,70", "0,0", "0,20"], "0,100"),
    "normals": ("lambda t: [norm(t)] * 2", (-9, 9), ["-4,4", "14,12"], "-8,8"),
    "correlated": (
        "lambda t: multivariate_normal([t, t], [[1, 0.9], [0.9, 1]])",
        (-3, 3),
        ["1,3", "7,7"],
        "-3,3",
    ),
    "moving": ("lambda t: [uniform(t, 1)] * 2", (0, 3), ["1.2345,2.2344", "0,0"], "0.5,3"),
    "multinomial": (
        "lambda t: multinomial(100, [t * t, 2 * t * (1 - t), (1 - t) ** 2])",
        (0, 1),
        ["37,26,37", "100,0,0"],
        "50,0,50",
    ),
    "drawn": ("lambda t: [norm(t)] * 3", (-9, 9), ["-4,4,0", "12,12,12"], "-9,9,9"),
}


def written(name):
    distribution, bounds, *_ = CASES[name]
    Path("m.py").write_text(
        "from scipy.stats import *\nfrom oracular import Model\n"
        f"m = Model({distribution}, bounds=[{bounds}])"
    )


@pytest.mark.parametrize("name", CASES)
def test_the_command_refuses_only_what_is_all_but_impossible(cli, name):
    *_, unusual, impossible = CASES[name]
    written(name)
    unusual = [",".join("abc"[: impossible.count(",") + 1]), *unusual]
    Path("fine.csv").write_text("\n".join(unusual))
    Path("bad.csv").write_text("\n".join([*unusual, impossible]))
    assert not cli(
        "run", "m.py:m", "--data", "fine.csv", "--tolerance", 1, "--out", "r.json"
    ).status
    refusal = f"line {len(unusual) + 1}: the model cannot give {impossible.replace(',', ', ')}"
    assert refusal in cli("run", "m.py:m", "--data", "bad.csv").err
    code = ("--model", "m.py:m") * (name == "drawn")
    assert cli("apply", "r.json", "fine.csv", *code).status == 0
    assert refusal in cli("apply", "r.json", "bad.csv", *code).err


@pytest.fixture(scope="module")
def two_counts():
    model = Model(lambda t: [stats.binom(100, t)] * 2, bounds=[(0, 1)])
    return oracular.solve(model, tolerance=0.1)


def test_an_estimator_warns_and_still_answers(two_counts, tmp_path):
    two_counts.save(tmp_path / "r.json")
    outcomes = np.indices((101, 101)).reshape(2, -1).T
    for solution in (two_counts, oracular.load(tmp_path / "r.json")):
        with pytest.warns(UserWarning, match="cannot give") as caught:
            assert solution.estimator(outcomes)[100] == pytest.approx(0.5, abs=0.02)
        assert [each.filename for each in caught] == [__file__]


@given(st.floats(0, 1))
def test_the_excluded_outcomes_have_next_to_no_chance(two_counts, chance):
    outcomes = np.indices((101, 101)).reshape(2, -1).T
    excluded = two_counts.game.excludes(outcomes.astype(float))
    assert excluded.mean() > 0.2
    assert np.exp(stats.binom.logpmf(outcomes, 100, chance).sum(axis=1))[excluded].sum() < 1e-11


@pytest.mark.parametrize(
    ("distribution", "bounds"),
    [
        (lambda k: [stats.randint(np.round(k), np.round(k) + 3)] * 2, [(0, 150)]),
        (lambda s: [stats.cauchy(0, s)] * 2, [(0.01, 100)]),
        (lambda a, b, c: [stats.binom(40, a * b), stats.binom(40, a * b * c)], [(0, 1)] * 3),
        (lambda t: [stats.cauchy(t)] * 4, [(-30, 30)]),
        (lambda t: [stats.uniform(t, 1)] * 9, [(0, 3)]),
        (lambda t: stats.norm(t), [(-15, 15)] * 6),
    ],
    ids=["lattice", "scale", "three", "heavy tails", "moving", "sparse pilots"],
)
def test_the_models_own_draws_are_never_excluded(distribution, bounds):
    game, rng = Model(distribution, bounds=bounds).game(), np.random.default_rng(5)
    atoms = rng.uniform(*np.transpose(bounds), (150, len(bounds)))
    assert not game.excludes(np.concatenate([game.problem.draws(a, 20, rng) for a in atoms])).any()


def test_an_angle_may_be_given_on_any_turn(cli):
    solution = oracular.solve(Model(lambda m: stats.vonmises(2, loc=m), bounds=[(-1, 1)]))
    solution.save("r.json")
    Path("x.csv").write_text("angle\n6\n")
    expected = solution.estimator(6 - 2 * np.pi)
    assert expected < -0.1
    assert solution.estimator(6) == pytest.approx(expected)
    assert cli("apply", "r.json", "x.csv", "--json").json["estimate"] == pytest.approx([expected])
