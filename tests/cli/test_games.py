import csv
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import oracular

GAME = ("run", "gaussian-sequence", "--dim", 10, "--radius", 6)
BATTING = Path(__file__).parents[2] / "docs" / "examples" / "batting.csv"


def test_the_json_has_the_promised_keys(cli):
    outcome = cli(*GAME, "--json")
    promised = (
        "problem parameters driver lower upper gap converged evidence seconds prior baselines"
    )
    assert (outcome.status, outcome.err) == (0, "")
    assert set(promised.split()) <= set(outcome.json)
    assert outcome.json["evidence"]["upper"]["maximum"] == "bounded"
    assert outcome.json["rmse"]["vector"] == pytest.approx(outcome.json["upper"] ** 0.5)


def test_printed_bounds_are_rounded_outwards_and_labelled(cli):
    text, exact = cli(*GAME).out, cli(*GAME, "--json").json
    lower, upper = (float(text.split(f"{side} bound")[1].split()[0]) for side in ("lower", "upper"))
    assert lower <= exact["lower"] < exact["upper"] <= upper < lower * (1 + 2e-6)
    for phrase in ("Minimax risk", "root mean squared error", "voids the guarantee", "james-stein"):
        assert phrase in " ".join(text.split())


def test_run_apply_and_the_api_agree_and_keep_the_names(cli):
    options = ("--radius", 0.15, "--noise", 0.066, "--center", "mean", "--column", "first_45")
    ran = cli("run", "gaussian-sequence", "--data", BATTING, *options, "--out", "r.json", "--json")
    applied = cli("apply", "r.json", BATTING, "--column", "first_45", "--out", "e.csv", "--json")
    rows = list(csv.DictReader(Path("e.csv").read_text().splitlines()))
    direct = oracular.load("r.json").estimator([float(row["first_45"]) for row in rows])
    assert ran.json["estimate"] == applied.json["estimate"] == [direct.tolist()]
    assert (rows[0]["player"], float(rows[0]["estimate"])) == ("Roberto Clemente", direct[0])
    assert "Max Alvis" in cli("apply", "r.json", BATTING, "--column", "first_45").out
    assert cli("verify", "r.json", "--json").json["verified"]


def test_stopping_short_still_prints_and_saves(cli):
    outcome = cli(*GAME, "--seconds", 1e-9, "--out", "r.json")
    assert outcome.status == 3
    assert "Stopped short" in outcome.out
    assert cli("verify", "r.json").status == 0


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_a_long_run_shows_progress_and_ctrl_c_gives_a_result(tmp_path):
    words = [
        "--dim",
        "1",
        "--radius",
        "22",
        "--driver",
        "ftpl",
        "--tolerance",
        "1e-9",
        "--out",
        "r.json",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "oracular_cli", "run", "gaussian-sequence", *words],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell that starts the tests in the background has them ignore SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "upper" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=120)[0]
    saved = oracular.load(tmp_path / "r.json")
    assert process.returncode == 3
    assert saved.lower < 0.98463505 < saved.upper


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("run", "gausian-sequence"), "did you mean 'gaussian-sequence'"),
        (GAME[:4], "needs --radius"),
        ((*GAME[:5], "nan"), "radius must be"),
        ((*GAME, "--tolerance", 0), "tolerance must be"),
        ((*GAME, "--seconds", "nan"), "seconds must be"),
        ((*GAME, "--seconds", 0), "seconds must be"),
        ((*GAME, "--driver", "walk"), "no game driver"),
        ((*GAME, "--out", "absent/r.json"), "folder does not exist"),
        ((*GAME, "--noise", 1, "--data", "absent.csv"), "cannot read absent.csv"),
        (("verify", "absent.json"), "cannot read absent.json"),
    ],
)
def test_bad_input_gets_one_line(cli, words, cause):
    outcome = cli(*words)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert cause in outcome.err


def test_no_command_overwrites_its_input(cli):
    np.savetxt("x.csv", np.full((2, 10), 0.5), delimiter=",")
    before = Path("x.csv").read_text()
    assert cli(*GAME, "--noise", 1, "--data", "x.csv", "--out", "./x.csv").status == 2
    assert cli(*GAME, "--out", "r.json").status == 0
    assert cli("apply", "r.json", "x.csv", "--out", "x.csv").status == 2
    assert cli("apply", "r.json", "x.csv", "--out", "r.json").status == 2
    assert Path("x.csv").read_text() == before


def test_names_cannot_drive_the_terminal(cli):
    Path("x.csv").write_text("name,x\n[red]A\x1b[2J,0.5\nB,1.5\n")
    text = cli("run", "gaussian-sequence", "--radius", 2, "--noise", 1, "--data", "x.csv").out
    assert "[red]A\\x1b[2J" in text


def test_list_names_each_package(cli):
    listed = cli("list", "--json").json
    assert listed["faults"] == []
    assert {"exchange", "ftpl"} <= {entry["name"] for entry in listed["game_drivers"]}
    assert {entry["package"] for entry in listed["problems"]} == {"oracular"}


@pytest.mark.parametrize("words", ["list", "--help", "run --help", "run gaussian-sequence --help"])
def test_help_and_list_import_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", "-m", "oracular_cli", *words.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "scipy", "sklearn", "pandas", "matplotlib"}
    assert words.startswith("run") or "pydantic" not in imported


def test_list_shows_the_problems_by_job_and_the_rest_on_request(cli):
    estimating, training = cli("list").out.split("Train on data")
    assert "covariance" in estimating and "logistic" in training
    assert "ftpl" not in estimating + training
    assert "ftpl" in cli("list", "--all").out


def test_a_maximum_that_was_searched_for_is_not_called_a_bound(cli, monkeypatch):
    monkeypatch.setattr("oracular.models.certificates.enclosure.Enclosures.cover", lambda *_: None)
    ran = cli("run", "two-arms", "--trials", 2, "--out", "r.json").out
    cli("report", "r.json", "--out", "r.html")
    for text in (ran, cli("verify", "r.json").out, Path("r.html").read_text(encoding="utf-8")):
        assert "worst case found" in text
        assert "upper bound" not in text
