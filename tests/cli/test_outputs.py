"""Outputs are tried before the work, and nothing that was solved is lost in writing it."""

import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracular
from oracular import checkpoints, records
from oracular.reproductions import Request

GAME = "run gaussian-sequence --dim 1 --radius 1"
FIT = "logistic --data rows.csv --target y"
ROWS = "a,b,y\n" + "".join(f"{i % 7},{i % 3}.5,{i % 7 > 3:d}\n" for i in range(60))
MODEL = """
import math
import oracular
from scipy import stats

def build(cap=math.inf, limits=(-math.inf, 1), law=stats.binom):
    return oracular.Model(lambda p: law(4, p), [(max(limits[0], 0), min(cap, limits[1]))])
"""
OUTPUTS = [
    f"{GAME} --out",
    f"{GAME} --checkpoint",
    f"{GAME} --noise 1 --data rows.csv --column a --estimates",
    *(f"run {FIT} {flag}" for flag in ("--out", "--checkpoint", "--flags", "--cleaned")),
    f"run {FIT} --rows 4 --condensed",
    f"audit {FIT} --out",
    "apply r.json rows.csv --out",
    *(f"export r.json {flag}" for flag in ("--prior", "--rule", "--risk")),
    "report r.json --out",
    "reproduce figure-2.1 --quick --out",
]


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    (tmp_path / "mine.py").write_text(MODEL)
    (tmp_path / "locked.svg").write_text("precious")
    (tmp_path / "locked.svg").chmod(0o444)
    (tmp_path / "astray.svg").symlink_to("absent/file.svg")
    (tmp_path / "loop.svg").symlink_to("loop.svg")


def fail(*arguments, **keywords):
    pytest.fail("the work began")


@pytest.mark.parametrize("words", OUTPUTS)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(cli, monkeypatch, words):
    for first_step in (
        "oracular.games.solving.solve",
        "oracular_cli.fits.inputs.training_data",
        "oracular.records.read",
    ):
        monkeypatch.setattr(first_step, fail)
    monkeypatch.setattr(Request, "__init__", fail)
    before = set(Path().iterdir())
    causes = {
        "locked.svg": "it is read-only",
        "-": "cannot be -",
        "absent/new.svg": "its folder does not exist",
        "astray.svg": "cannot write astray.svg",
        "loop.svg": "cannot write loop.svg",
        "n" * 300 + ".svg": "cannot write nnn",
        ".": "it is a folder",
    }
    for name, cause in causes.items():
        outcome = cli(*words.split(), name)
        assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert set(Path().iterdir()) == before
    assert Path("locked.svg").read_text() == "precious"


def full_disk(descriptor):
    raise OSError(28, os.strerror(28))


def test_a_full_disk_is_found_before_solving(cli, monkeypatch):
    monkeypatch.setattr("oracular.games.solving.solve", fail)
    monkeypatch.setattr(os, "fsync", full_disk)
    assert os.strerror(28) in cli(*GAME.split(), "--out", "r.json").err


def test_a_sweep_makes_no_folder_named_dash(cli):
    assert "cannot be -" in cli("sweep", *GAME.split()[1:], "--out", "-").err
    assert not Path("-").exists()


def test_python_refuses_a_read_only_file(tmp_path):
    problem, locked = (
        oracular.problem("gaussian-sequence", dim=1, radius=1),
        tmp_path / "locked.svg",
    )
    with pytest.raises(oracular.InputError, match="read-only"):
        oracular.solve(problem, checkpoint=locked, resume=True, watch=fail)
    with pytest.raises(oracular.InputError, match="read-only"):
        oracular.solve(problem).save(locked)
    assert locked.read_text() == "precious"


@pytest.mark.parametrize("words", [GAME, f"run {FIT} --driver walk --steps 3"])
def test_a_failed_checkpoint_write_does_not_cost_the_result(cli, monkeypatch, words):
    write, written = records.write_atomically, []

    def filling(path, content):
        with monkeypatch.context() as patch:
            if path.name == "notes.json" and written:
                patch.setattr(os, "fsync", full_disk)
            write(path, content)
        written.append(path)

    monkeypatch.setattr(records, "write_atomically", filling)
    monkeypatch.setattr(checkpoints, "_SECONDS_BETWEEN_WRITES", 0)
    outcome = cli(*words.split(), "--checkpoint", "notes.json", "--out", "r.json")
    assert outcome.status == 0
    cause = f"cannot write notes.json: {os.strerror(28)}"
    assert outcome.err.count(f"Warning: the checkpoint is not up to date: {cause}\n") == 1
    assert oracular.load("r.json").summary()["problem"] == words.split()[1]
    assert cli(*words.split(), "--checkpoint", "notes.json", "--resume").status == 0


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_options_that_json_lacks_are_printed_and_saved(cli):
    solved = cli("run", "mine.py:build", "--out", "r.json", "--checkpoint", "c.json", "--json")
    assert strict(solved.out)["parameters"] == {"cap": "inf", "limits": ["-inf", 1]}
    assert strict(Path("r.json").read_text())["kind"] == "game"
    assert oracular.load("r.json").problem.parameters()["cap"] == math.inf
    assert cli("verify", "r.json", "--model", "mine.py:build").status == 0
    assert cli("report", "r.json", "--out", "r.html").status == 0


@given(st.lists(st.floats()), st.floats(width=32))
def test_any_float_survives_a_record(tmp_path_factory, numbers, single):
    path = tmp_path_factory.mktemp("records") / "r.json"
    record = {"list": numbers, "array": np.array(numbers), "nested": {"x": np.float32(single)}}
    records.write(path, "test", record)
    strict(path.read_text())
    np.testing.assert_equal(records.read(path)[1], record)
