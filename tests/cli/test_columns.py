"""Columns that are not data never reach an estimate, whichever command reads the table."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RNG = np.random.default_rng(0)
RETURNS = pd.DataFrame(RNG.normal(size=(12, 2)).round(3), columns=["a", "b"])
CLASSES = pd.DataFrame({"x": RNG.normal(size=40).round(3), "y": ["p"] * 20 + ["q"] * 20})
LOGISTIC = ["logistic", "--defence", "none"]
SEQUENCE = ["gaussian-sequence", "--radius", 300, "--tolerance", 0.5]
STUDIES = "study,yi,vi\n1,-0.2,0.09\n2,0.3,0.04\n3,0.1,0.25\n4,0.5,0.01\n"


@pytest.fixture
def run(cli):
    def on(table, *words, **saving):
        is_text = isinstance(table, str)
        Path("x.csv").write_text(table if is_text else table.to_csv(**{"index": False} | saving))
        return cli("run", *words, "--data", "x.csv", "--out", "r.json", "--json")

    return on


def with_first(frame, name, values):
    return pd.concat([pd.DataFrame({name: values}), frame], axis=1)


@pytest.mark.parametrize("saving", [{}, {"index": True}, {"header": False}])
@pytest.mark.parametrize("first", [0, 2001, 202001, 45292])
def test_a_first_column_that_counts_up_is_left_out_with_a_note(cli, run, first, saving):
    expected = run(RETURNS, "covariance").json["estimate"]
    found = run(with_first(RETURNS, "t", first + np.arange(12)), "covariance", **saving).json
    assert found["estimate"] == expected
    (note,) = found["notes"]
    assert "counts up" in note
    assert note in cli("run", "covariance", "--data", "x.csv").out
    applied = cli("apply", "r.json", "x.csv", "--json").json
    assert (applied["estimate"], applied["notes"]) == (expected, [note])


def test_a_first_column_that_is_needed_is_kept(cli, run):
    counted = RETURNS.assign(a=range(1, 13))
    for table, words, dim in [
        (counted, ["--column", "a"], 1),
        (counted[["a"]], [], 1),
        (counted, ["--dim", 2], 2),
        (RETURNS.sort_values("a"), [], 2),
    ]:
        found = run(table, "covariance", *words).json
        assert (found["parameters"]["dim"], found["notes"]) == (dim, [])
    counted.to_csv("new.csv", index=False)
    assert cli("apply", "r.json", "new.csv", "--json").json["notes"] == []
    arms = run("left,right\n0,3\n1,3\n2,1\n3,0\n", "two-arms", "--trials", 3).json
    assert (len(arms["estimate"]), arms["notes"]) == (4, [])


def test_a_lone_dose_explains_the_response(run):
    doses = RETURNS.assign(a=range(1, 13))
    found = run(doses, "regression", "--target", "b", "--radius", 1, "--noise", 1).json
    assert (found["labels"]["term"], found["notes"]) == (["a", "(intercept)"], [])
    assert run(doses, "least-squares", "--target", "b", "--defence", "none").json["notes"] == []


@pytest.mark.parametrize(
    "table",
    [
        RETURNS.assign(w=range(2001, 2013)),
        with_first(RETURNS, "w", [2020, 2021] * 6),
        RETURNS.set_axis(["x1", "x2"], axis=1).assign(x3=RETURNS.a**2, w=[3, 1, 1] * 4),
    ],
)
def test_other_doubtful_columns_are_refused_until_the_user_decides(cli, run, table):
    width = table.shape[1]
    assert f"--ignore w, or give --dim {width}" in run(table, "covariance").err
    assert run(table, "covariance", "--dim", width).json["parameters"]["dim"] == width
    found = run(table, "covariance", "--ignore", "w").json
    assert found["parameters"]["dim"] == width - 1
    for words in ([], ["--ignore", "w"]):
        applied = cli("apply", "r.json", "x.csv", "--json", *words).json
        assert applied["estimate"] == found["estimate"]
        assert "'w'" in applied["notes"][0]


def test_a_row_with_no_numbers_is_skipped_with_a_note(run):
    dated = RETURNS.set_axis(pd.date_range("2024-01-01", periods=12, name="Date")).diff()
    found = run(dated, "covariance", index=True).json
    assert found["notes"] == ["left out line 2, which has no numbers"]
    assert found["estimate"] == run(dated.dropna(), "covariance").json["estimate"]


@pytest.mark.parametrize("header", [True, False])
def test_row_numbers_are_no_feature(cli, run, header):
    run(CLASSES, *LOGISTIC, "--target", "y")
    expected = cli("apply", "r.json", "x.csv", "--json").json["probabilities"]
    numbered = with_first(CLASSES, "case", range(1, 41))
    found = run(numbered, *LOGISTIC, "--target", "y" if header else 3, header=header).json
    assert "counts up" in found["notes"][0]
    for table in (numbered, numbered[["case", "x"]]):
        table.to_csv("new.csv", index=False, header=header)
        assert cli("apply", "r.json", "new.csv", "--json").json["probabilities"] == expected


def test_row_numbers_that_a_model_must_not_guess_about(run):
    numbered = with_first(CLASSES, "case", range(1, 41))
    assert "--ignore case" in run(numbered[["x", "case", "y"]], *LOGISTIC, "--target", "y").err
    # One poisoned row could turn the column into a feature, and so void the certificate.
    assert (
        "--ignore case" in run(numbered, "logistic", "--target", "y", "--defence", "partition").err
    )
    assert run(numbered, *LOGISTIC, "--target", "y", "--features", "case,x").json["notes"] == []


@pytest.mark.parametrize("header", [True, False])
def test_a_model_ignores_columns_and_its_cleaned_rows_keep_them(cli, run, header):
    run(CLASSES, *LOGISTIC, "--target", "y")
    expected = cli("apply", "r.json", "x.csv", "--json").json["probabilities"]
    leaky = with_first(CLASSES, "leak", (CLASSES.y == "p") + 0.5)
    target, ignore = ("y", "leak") if header else (3, 1)
    words = ["--target", target, "--ignore", ignore, "--cleaned", "c.csv", "--test", "x.csv"]
    assert run(leaky, *LOGISTIC, *words, header=header).status == 0
    assert pd.read_csv("c.csv").shape[1] == 3
    for table in (leaky, leaky[["leak", "x"]]):
        table.to_csv("new.csv", index=False, header=header)
        for more in ([], ["--ignore", ignore]):
            assert (
                cli("apply", "r.json", "new.csv", "--json", *more).json["probabilities"] == expected
            )


def test_every_command_takes_both_options(cli, run):
    flags = ["--transpose", "--ignore", "junk,more"]
    for table, problem in [(RETURNS, ["covariance"]), (CLASSES, [*LOGISTIC, "--target", "y"])]:
        run(table, *problem)
        expected = cli("apply", "r.json", "x.csv", "--json").json["estimate"]
        turned = table.assign(junk=1.5, more=2.5).T
        assert run(turned, *problem, *flags, index=True, header=False).status == 0
        assert cli("apply", "r.json", "x.csv", "--json", *flags).json["estimate"] == expected
    words = [*problem, "--data", "x.csv", *flags]
    audit = cli("audit", *words, "--attack", "flips", "--runs", 1, "--json").json
    assert "ignored, as asked: 'junk', 'more'" in audit["notes"]
    assert cli("sweep", *words, "--out", "cells").status == 0
    (row,) = csv.DictReader(Path("cells/results.csv").read_text().splitlines())
    assert row["notes"] == "ignored, as asked: 'junk', 'more'"
    assert "need --data" in cli("run", "covariance", "--dim", 2, "--samples", 5, *flags).err


@pytest.mark.parametrize("name", ["vi", "v_i", "var", "Var(y)", "sampling_var", "effectVariance"])
def test_variances_are_not_taken_for_standard_errors(run, name):
    assert "with --variance" in run(STUDIES.replace("vi", name), *SEQUENCE, "--se", name).err


def test_variances_are_known_by_their_roots_and_errors_by_their_heading(run):
    table = "y,v,s\n0.1,0.09,0.3\n0.5,0.04,0.2\n-1,0.25,0.5\n"
    assert "with --variance" in run(table, *SEQUENCE, "--column", "y", "--se", "v").err
    assert "with --se" in run(STUDIES.replace("vi", "sei"), *SEQUENCE, "--variance", "sei").err


def test_variance_is_the_square_of_se(cli, run):
    expected = run(STUDIES, *SEQUENCE, "--column", "yi", "--se", "0.3,0.2,0.5,0.1").json
    found = run(STUDIES, *SEQUENCE, "--variance", "vi").json
    assert found["upper"] == pytest.approx(expected["upper"])
    np.testing.assert_allclose(found["estimate"], expected["estimate"])
    assert cli("apply", "r.json", "x.csv", "--json").json["estimate"] == found["estimate"]
    Path("x.csv").write_text(STUDIES.replace("0.25", "0.5"))
    assert "would not hold" in cli("apply", "r.json", "x.csv").err
    assert "not both" in cli("run", *SEQUENCE, "--se", "1,2", "--variance", "1,2").err
    assert "positive" in cli("run", *SEQUENCE, "--variance", "1,-2").err


@pytest.mark.parametrize(
    ("table", "flag"),
    [
        ("effect,se\n0.8,0.4\n-0.3,0.9\n", "--se"),
        ('"","Estimate","Std. Error"\n"a",0.8,0.4\n"b",-0.3,0.9\n', "--se"),
        ("0.8,0.41\n-0.3,0.45\n1.1,0.38\n0.2,0.44\n-1,0.4\n", "--se"),
        (STUDIES, "--variance"),
    ],
)
def test_standard_errors_are_not_taken_for_data(run, table, flag):
    assert f"with {flag} in place of --noise" in run(table, *SEQUENCE, "--noise", 1).err
    assert run(table, *SEQUENCE, "--noise", 1, "--dim", 2).status == 0
