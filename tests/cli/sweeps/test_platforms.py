"""What a sweep needs in order to work on Windows, or from there on a Linux cluster."""

import contextlib
import pickle
import pickletools
import subprocess
import sys
import types
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest

from oracular_cli.sweeps.jobs import Job, versions_behind
from oracular_cli.sweeps.sweeping import sweep
from oracular_cli.sweeps.workshop import Workshop

# As on Windows, where a process's parent keeps its number after it has died.
DYING_PARENT = """
import os
from oracular_cli.sweeps import workshop

serve = workshop._serve

def serve_as_on_windows(*arguments):
    parent = os.getppid()
    os.getppid = lambda: parent
    serve(*arguments)

workshop._serve = serve_as_on_windows
shop = workshop.Workshop({}, ".")
process = shop._new_process()
print(process.submit(os.getpid).result(), flush=True)
os._exit(0)
"""


def test_a_worker_ends_with_its_parent_without_asking_for_its_number(tmp_path):
    # This returns only when the worker, which shares the parent's stderr, has gone too.
    done = subprocess.run(
        [sys.executable, "-c", DYING_PARENT], cwd=tmp_path, capture_output=True, timeout=120
    )
    assert done.stdout.strip().isdigit(), done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_cluster_is_sent_only_paths_that_any_system_can_unpickle(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    sent = []

    def stop(function, jobs, **how):
        sent.extend(jobs)
        raise KeyboardInterrupt

    client = types.SimpleNamespace(submit=lambda _, luggage, **how: sent.append(luggage), map=stop)
    monkeypatch.setattr(
        "oracular_cli.sweeps.cluster._connect", lambda address: contextlib.nullcontext(client)
    )
    monkeypatch.chdir(tmp_path)
    Path("x.csv").write_text("1\n")
    Path("mine.py").write_text("def build(): ...")
    sweep("mine.py:build", {"data": "x.csv"}, "out", scheduler="unused")
    names = {argument for _, argument, _ in pickletools.genops(pickle.dumps(sent))}
    assert names & {"PurePosixPath", "PureWindowsPath"}
    assert not names & {"PosixPath", "WindowsPath"}


def test_a_worker_reads_the_files_of_a_client_on_another_system():
    pure = PurePosixPath if sys.platform == "win32" else PureWindowsPath
    path = pure("C:/my data/x.csv")
    with contextlib.closing(Workshop({path: {"x.csv": b"x\n0.5\n"}})) as workshop:
        cell = {"radius": 1.0, "noise": 1.0, "data": path}
        name = "gaussian-sequence"
        outcome = workshop.carry_out(Job("key", name, None, cell, versions_behind(name)))
    assert outcome.summary["upper"] == pytest.approx(0.4496, abs=1e-4)
