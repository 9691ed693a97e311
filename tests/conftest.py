import json
import os

# Tests run on several workers, and small matrices gain nothing from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import attrs
import hypothesis
import pytest

from oracular import deadlines
from oracular_cli.app import main

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=20,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("quick")


@attrs.frozen
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def ample_time_to_finish(monkeypatch):
    """On a busy machine, a run that `seconds` cuts short must still get its certificate."""
    monkeypatch.setattr(deadlines, "_GRACE_SECONDS", 600)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `oracular` with the given words, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
