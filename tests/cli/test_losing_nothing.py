"""No command harms its input, or drops its files because it could not print."""

import importlib.metadata
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import oracular

MODEL = """
import oracular
from scipy import stats

def law(p):
    print("a stray line")
    return stats.binom(6, p)

coin = oracular.Model(law, [(0, 1)])
other = oracular.Model(lambda p: stats.binom(6, p * p), [(0, 1)])
"""
ROWS = "a,b,y\n" + "".join(f"{i % 7},{i % 3}.5,{i % 7 > 3:d}\n" for i in range(60))
FIT = ["logistic", "--data", "rows.csv", "--target", "y"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "mine.py").write_text(MODEL)
    (tmp_path / "rows.csv").write_text(ROWS)
    (tmp_path / "count.csv").write_text("4\n")


@pytest.mark.parametrize(
    "words",
    [
        "run mine.py:coin --out mine.py",
        "run mine.py:coin --data count.csv --estimates ./mine.py",
        "run mine.py:coin --checkpoint mine.py --resume",
        "apply r.json count.csv --model mine.py:coin --out mine.py",
        "export r.json --model mine.py:coin --risk mine.py",
    ],
)
def test_a_models_file_is_an_input(cli, words):
    cli("run", "mine.py:coin", "--out", "r.json")
    outcome = cli(*words.split())
    assert outcome.status == 2
    assert "would overwrite" in outcome.err
    assert Path("mine.py").read_text() == MODEL


def command(folder, *words, **streams):
    call = [sys.executable, "-m", "oracular_cli", *words]
    return subprocess.run(call, cwd=folder, stderr=subprocess.PIPE, text=True, **streams)


def test_a_file_on_standard_input_is_an_input(tmp_path):
    words = ["run", "logistic", "--data", "-", "--target", "y", "--flags", "rows.csv"]
    with (tmp_path / "rows.csv").open() as rows:
        assert "would overwrite" in command(tmp_path, *words, stdin=rows).stderr
    assert (tmp_path / "rows.csv").read_text() == ROWS


class Full(io.StringIO):
    def write(self, text):
        if text:
            raise OSError(28, os.strerror(28))
        return super().write(text)


@pytest.mark.parametrize(
    "words",
    [
        ["run", "gaussian-sequence", "--dim", 2, "--radius", 1],
        ["run", *FIT, "--json"],
        ["audit", *FIT, "--runs", 1, "--defence", "none", "--attack", "flips"],
    ],
)
def test_a_result_is_saved_even_if_it_cannot_be_printed(cli, monkeypatch, words):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Full())
        outcome = cli(*words, "--out", "r.json")
    assert outcome.status == 2
    assert os.strerror(28) in outcome.err
    assert oracular.load("r.json").summary()["problem"] == words[1]


def test_a_closed_pipe_ends_quietly_and_costs_no_file(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    words = ["run", "gaussian-sequence", "--dim", "1", "--radius", "1", "--out", "r.json"]
    ended = command(tmp_path, *words, stdout=writer)
    os.close(writer)
    assert ended.stderr == ""
    assert oracular.load(tmp_path / "r.json").upper == pytest.approx(0.4496, abs=1e-4)


def test_what_a_model_prints_stays_out_of_the_json(cli):
    solved = cli("run", "mine.py:coin", "--out", "r.json", "--json")
    assert "a stray line" in solved.err
    assert solved.json["converged"]
    assert cli("verify", "r.json", "--model", "mine.py:coin", "--json").json["verified"]


def test_verify_suspects_the_wrong_model(cli):
    cli("run", "mine.py:coin", "--out", "r.json")
    outcome = cli("verify", "r.json", "--model", "mine.py:other")
    assert outcome.status == 1
    assert "solved for another one" in outcome.out


def test_running_out_of_memory_is_a_short_error(cli, monkeypatch):
    def exhaust(path):
        raise MemoryError

    monkeypatch.setattr(oracular.records, "read", exhaust)
    outcome = cli("verify", "r.json")
    assert (outcome.status, outcome.err[:20]) == (2, "Error: out of memory")


def test_the_version(cli):
    assert cli("--version").out == f"oracular {importlib.metadata.version('oracular')}\n"
