from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracular
from oracular.reproductions import Request
from oracular_plugins.covariance import reproductions
from oracular_plugins.covariance.contradictions import refuse_contradiction

ROWS = np.random.default_rng(0).standard_normal((40, 3))


@pytest.fixture
def run(cli):
    def on(rows, *words):
        np.savetxt("data.csv", rows, delimiter=",", header="x,y,z"[: 2 * rows.shape[1] - 1])
        Path("data.csv").write_text(Path("data.csv").read_text().removeprefix("# "))
        return cli("run", "covariance", "--data", "data.csv", *words)

    return on


def test_data_are_centred_at_the_cost_of_one_row(run):
    limits = ("--condition", 4, "--radius", 2, "--json")
    found, moved = (run(ROWS[:6, :2] + shift, *limits).json for shift in (0, [100, -7]))
    assert found["lower"] <= 0.257811 <= found["upper"]
    assert np.shape(found["estimate"]) == (1, 2, 2)
    assert np.allclose(found["estimate"], moved["estimate"])


@pytest.mark.parametrize(
    ("rows", "words", "cause"),
    [
        (ROWS[:3], [], "Give --condition"),
        (ROWS, ["--dim", 2], "is for 40 rows of 2"),
        (ROWS + 5, ["--center", "zero"], "plainly has a mean other than zero"),
        (ROWS * [1, 0, 1], [], "column 'y' is constant"),
        (ROWS @ [[1, 0, 1], [0, 1, 1], [0, 0, 0]], [], "variable 3 is constant, or a linear"),
        (ROWS * [1, 1, np.nan], [], "column 'z'"),
        (ROWS * 3, ["--condition", 4, "--radius", 1], "they need one over"),
        (ROWS / 9, ["--condition", 4, "--radius", 1], "they need one under"),
        (ROWS * [1, 1, 30], ["--condition", 4], "contradict condition 4"),
        (ROWS, ["--condition", 0.5], "condition must be"),
        (ROWS, ["--condition", 4, "--radius", "big"], "a number or 'any'"),
    ],
)
def test_what_cannot_be_covered_is_refused_with_the_cause(run, rows, words, cause):
    done = run(rows, *words)
    assert done.status == 2
    assert cause in " ".join(done.err.split())


@given(st.integers(1, 12), st.integers(2, 60), st.sampled_from([2.0, "any"]), st.integers(0, 999))
def test_data_from_the_edge_of_the_limits_are_accepted(dim, samples, radius, seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((samples, dim)) * np.sqrt(rng.choice([1.0, 2.0], dim))
    for center in ("zero", "mean"):
        problem = oracular.problem(
            "covariance", dim=dim, samples=samples, condition=2, radius=radius, center=center
        )
        assert refuse_contradiction(problem.statement, rows, ["x"] * dim) is None


@pytest.mark.parametrize(
    ("data", "cause"),
    [(ROWS.T, "3 rows of 40 variables"), (ROWS[0], "shape"), (ROWS + np.inf, "finite")],
)
def test_bad_arrays_are_refused_with_the_cause(data, cause):
    solution = oracular.solve(oracular.problem("covariance", dim=3, samples=40))
    with pytest.raises(oracular.InputError, match=cause):
        solution.estimator(data)


def test_reproductions(cli, monkeypatch):
    # Both use one game, which need be solved only once.
    found = reproductions._solved(5, 10, Request(np.random.default_rng(0), quick=True))
    monkeypatch.setattr(reproductions, "_solved", lambda *_: found)
    table = cli("reproduce", "table-5.5", "--quick", "--json").json
    (ours,), (rivals,) = (each["rows"] for each in table["tables"])
    assert ours[2] < ours[3] < 0.75 * rivals[4]
    assert "needs a floor" in table["notes"][0]
    curves = cli("reproduce", "figure-5.2", "--quick", "--json").json["panels"][0]["curves"]
    assert max(curves[0]["y"]) < 1.1 * ours[3]
