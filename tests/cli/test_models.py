import csv
from pathlib import Path

import numpy as np
import pytest

from oracular import InputError
from oracular.models.files import problem_in_file

SOURCE = """
import pathlib, oracular
from scipy import stats

pathlib.Path("ran").touch()
print("a stray line")

def build(n=20, high: float = 1.0):
    return oracular.Model(lambda p: stats.binom(n, p), bounds=[(0, high)])

coin = build(9)

def arms(sizes=(1, 2), **others):
    return build(sum(sizes))

def clash(model=3):
    return coin
"""


@pytest.fixture(autouse=True)
def model_file(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)


def table(path):
    header, *rows = csv.reader(Path(path).read_text(encoding="utf-8-sig").splitlines())
    return header, np.array(rows, float)


@pytest.mark.parametrize(
    "words",
    [
        ["mine.py:coin"],
        ["mine.py"],
        ["mine.py:build", "--n", 9],
        ["mine.py:arms", "--sizes", "4,5"],
    ],
)
def test_a_model_or_its_builder_runs_from_a_file(cli, words):
    assert cli("run", *words, "--json").json["upper"] == pytest.approx(1 / 64, rel=1e-4)


def test_an_argument_cannot_take_the_name_of_a_method(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="cannot be called 'model'"):
        problem_in_file("mine.py:clash")


def test_a_saved_result_applies_and_exports_without_the_code(cli):
    cli("run", "mine.py:build", "--n", 9, "--tolerance", 1e-8, "--out", "r.json")
    Path("mine.py").unlink()
    Path("ran").unlink()
    Path("x.csv").write_text("site,heads\nA,0\nB,9\n")
    rule = (np.arange(10) + 1.5) / 12
    assert cli("apply", "r.json", "x.csv", "--json").json["estimate"] == pytest.approx(
        rule[[0, 9]], abs=1e-4
    )
    assert (
        cli("export", "r.json", "--prior", "p.csv", "--rule", "e.csv", "--risk", "k.csv").status
        == 0
    )
    assert table("e.csv")[1][:, 1] == pytest.approx(rule, abs=1e-4)
    assert table("k.csv")[1][:, 1] == pytest.approx(1 / 64, rel=1e-3)
    assert (table("p.csv")[0], table("p.csv")[1][:, 1].sum()) == (["p", "weight"], pytest.approx(1))
    assert not Path("ran").exists()

    Path("x.csv").write_text("site,heads\nA,0\nB,10\n")
    assert "line 3: the model cannot give 10" in cli("apply", "r.json", "x.csv").err


def test_verify_needs_the_model_and_notices_another(cli):
    cli("run", "mine.py:build", "--high", 0.3, "--out", "r.json")
    assert "--model FILE.py:NAME" in cli("verify", "r.json").err
    assert cli("verify", "r.json", "--model", "mine.py:build").status == 0
    Path("mine.py").write_text(SOURCE.replace("(0, high)", "(0, 2 * high)"))
    assert cli("verify", "r.json", "--model", "mine.py:build").status == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.py:coin"], "no such file"),
        (["mine.py:con"], "did you mean 'coin'"),
        (["mine.py:stats"], "neither a Model nor a function"),
        (["broken.py:model"], "broken.py, line 2, raised NameError"),
    ],
)
def test_a_bad_reference_is_named(cli, words, cause):
    Path("broken.py").write_text("\nmodel = Model()\n")
    outcome = cli("run", *words)
    assert outcome.status == 2
    assert cause in outcome.err


@pytest.mark.parametrize("text", ["a,b\n0,3", "Treated,control\n3,0", "drug,placebo\n3,0"])
def test_two_arms_are_told_apart_by_their_headings(cli, text):
    Path("x.csv").write_text(text)
    found = cli("run", "two-arms", "--trials", 3, "--data", "x.csv", "--json").json
    assert found["estimate"] == [pytest.approx([0, 1])]


def test_a_count_that_contradicts_the_bounds_is_refused(cli):
    Path("x.csv").write_text("heads\n20\n100\n")
    refusal = cli("run", "binomial", "--trials", 100, "--high", 0.1, "--data", "x.csv").err
    assert "line 3: the model cannot give 100" in refusal
