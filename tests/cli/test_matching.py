"""New data are matched by name to those that a result was made from, or else refused."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)).round(3), columns=[*"abc"])
GAMES = {
    "covariance": [],
    "gaussian-sequence": ["--radius", 3, "--noise", 1, "--center", "1,0,-1"],
    "regression": ["--radius", 3, "--noise", 1, "--target", "c"],
}


def applied(cli, frame, **options):
    frame.to_csv("new.csv", **{"index": False} | options)
    return cli("apply", "r.json", "new.csv", "--json")


def solved(cli, frame, *words, **options):
    frame.to_csv("old.csv", index=False, **options)
    return cli("run", *words, "--data", "old.csv", "--out", "r.json", "--json").json


@pytest.mark.parametrize("game", GAMES)
def test_columns_are_found_by_name(cli, game):
    expected = solved(cli, FRAME, game, *GAMES[game])["estimate"]
    for frame in (FRAME[[*"cab"]], FRAME.rename(columns=str.upper).assign(d=2.5).iloc[:, ::-1]):
        np.testing.assert_allclose(applied(cli, frame).json["estimate"], expected)
    other = applied(cli, FRAME.rename(columns={"b": "z"}))
    assert other.status == 2
    assert "'b'" in other.err


def test_columns_without_names_go_by_place(cli):
    expected = solved(cli, FRAME, "covariance")["estimate"]
    assert applied(cli, FRAME, header=False).json["estimate"] == expected
    assert applied(cli, FRAME.set_axis(range(3), axis=1), index=True).json["estimate"] == expected


def test_a_model_finds_its_columns_by_name(cli):
    counts = pd.DataFrame({"left": [1, 4], "right": [3, 0]})
    expected = solved(cli, counts, "two-arms", "--trials", 4)["estimate"]
    assert applied(cli, counts[["right", "left"]]).json["estimate"] == expected


def test_a_model_tells_two_counts_from_one_decimal(cli):
    counts = pd.DataFrame({"left": [1, 4], "right": [3, 0]})
    expected = solved(cli, counts, "two-arms", "--trials", 4)["estimate"]
    assert applied(cli, counts, header=False).json["estimate"] == expected


@pytest.mark.parametrize("first", ["0,1", "4,2"])
def test_two_readings_that_both_fit_are_refused(cli, first):
    Path("x.csv").write_text(f"{first}\n5,3\n2,7\n8,4\n")
    outcome = cli("run", "covariance", "--data", "x.csv")
    assert outcome.status == 2
    assert "may be" in outcome.err


@pytest.mark.parametrize("words", [["covariance"], ["least-squares", "--target", "c"]])
def test_a_name_that_looks_like_a_comment_may_come_first(cli, words):
    frame = FRAME.rename(columns={"b": "# visits"})
    solved(cli, frame, *words)
    expected = applied(cli, frame).json["estimate"]
    assert applied(cli, frame.iloc[:, [1, 2, 0]]).json["estimate"] == expected


def test_rows_with_their_own_errors_keep_their_order(cli):
    sites = pd.DataFrame({"site": [*"ABC"], "effect": [1, -2, 0.5], "se": [1, 2, 3], "n": 9})
    words = ["gaussian-sequence", "--radius", 3, "--se", "se", "--column", "effect"]
    expected = solved(cli, sites, *words)["estimate"]
    assert applied(cli, sites).json["estimate"] == expected
    assert "sort them as 'A', 'B', 'C'" in applied(cli, sites[["site", "effect"]][::-1]).err


def test_row_labels_are_no_feature_of_a_model_without_names(cli):
    rows = FRAME.assign(c=(FRAME.a > 0).astype(int))
    solved(cli, rows, "logistic", "--target", 3, "--defence", "none", header=False)
    expected = applied(cli, rows, header=False).json["probabilities"]
    assert applied(cli, rows[["a", "b"]], index=True).json["probabilities"] == expected


def test_cleaned_rows_keep_their_values(cli):
    Path("x.csv").write_text("x;y\n1.200;1,5\n2,5;2\n007;3\n4;4,5\n")
    words = ["least-squares", "--data", "x.csv", "--target", "y", "--defence", "none"]
    assert cli("run", *words, "--cleaned", "c.csv").status == 0
    rows = list(csv.reader(Path("c.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["x", "1200.0", "2.5", "007", "4"]
