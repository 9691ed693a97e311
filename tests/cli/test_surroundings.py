"""The command among narrow encodings, careless plugins and an early Ctrl-C."""

import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from oracular import registry
from oracular_cli.app import main

QUICK_COMMAND = "run gaussian-sequence --dim 10 --radius 6"
PLUGIN = '''
import attrs, oracular

@attrs.frozen
class Careless(oracular.ModelProblem):
    """A careless problem."""
    name = "careless"
    {line}

    def model(self): ...

@oracular.hookimpl
def oracular_problems():
    return [Careless]
'''


def install(folder, source):
    (folder / "careless.py").write_text(source)
    (info := folder / "careless-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: careless\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[oracular]\ncareless = careless\n")


@pytest.fixture
def with_plugin(tmp_path, monkeypatch):
    def add(line):
        install(tmp_path, PLUGIN.format(line=line))
        monkeypatch.syspath_prepend(tmp_path)
        registry.installed.cache_clear()

    yield add
    sys.modules.pop("careless", None)
    registry.installed.cache_clear()


def command(folder, words):
    """Runs in a new process, which imports first from `folder` and does not ignore Ctrl-C."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.run(
            [sys.executable, "-m", "oracular_cli", *words.split()],
            cwd=folder,
            capture_output=True,
            text=True,
        )
    finally:
        signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("encoding", ["cp1252", "cp932"])
def test_every_output_survives_a_narrow_encoding(encoding, tmp_path, monkeypatch):
    def printed(words):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
            main(words.split())
        assert not stop.value.code, words
        return stream.buffer.getvalue().decode(encoding)

    monkeypatch.chdir(tmp_path)
    assert "7.48357" in printed(QUICK_COMMAND)
    for words in ["list", "--help", *(f"{c} --help" for c in ("run", "sweep", "audit", "check"))]:
        assert printed(words)
    for name in registry.installed().names(registry.PROBLEM):
        assert "--seed" in printed(f"run {name} --help")
    Path("x.csv").write_text("place,x\nŁódź,1.5\n서울,2.5\n", "utf-8")
    with_data = "run gaussian-sequence --data x.csv --column x --noise 1 --radius 4"
    assert r"\uc11c\uc6b8" in printed(with_data)
    assert json.loads(printed(f"{with_data} --json"))["labels"]["place"] == ["Łódź", "서울"]


@pytest.mark.parametrize("name", ["seed", "out", "json", "estimates", "help"])
def test_a_clashing_option_is_refused_and_spoils_no_other_problem(cli, with_plugin, name):
    with_plugin(f"{name}: int = oracular.option(help='Mine.', default=1)")
    for word in ("run", "sweep", "check"):
        listed = cli(word, "--help")
        assert (listed.status, "binomial" in listed.out) == (0, True)
    for word in ("run", "check"):
        refused = cli(word, "careless")
        assert (refused.status, f"--{name} is already an option" in refused.err) == (2, True)


@pytest.mark.parametrize("line", ["kind = 'strange'", "size: 'Undefined' = 1"])
def test_help_survives_other_faults_of_a_problem(cli, with_plugin, line):
    with_plugin(line)
    assert [cli(word, "--help").status for word in ("run", "sweep", "check", "audit")] == [0] * 4


def test_what_a_plugin_prints_on_import_stays_out_of_the_json(tmp_path):
    install(tmp_path, "import os\nprint('from Python')\nos.write(1, b'from C')")
    done = command(tmp_path, f"{QUICK_COMMAND} --json")
    assert json.loads(done.stdout)["converged"]
    assert "from Python" in done.stderr
    assert "from C" in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="raises SIGINT in a child process")
@pytest.mark.parametrize("library", ["numpy", "careless", "scipy"])
def test_ctrl_c_while_a_library_loads_gives_no_traceback(tmp_path, library):
    """NumPy loads with the framework, then come the plugins, and SciPy loads as the run begins."""
    install(tmp_path, "")
    (tmp_path / f"{library}.py").write_text(
        "import signal\n"
        "try:\n"
        "    signal.raise_signal(signal.SIGINT)\n"
        "except KeyboardInterrupt:\n"
        "    raise ImportError('as a compiled module does') from None\n"
    )
    done = command(tmp_path, "run binomial --trials 5")
    assert (done.returncode, done.stdout, done.stderr.strip()) == (130, "", "")
