"""The examples in docstrings run as printed, and each main entry point has one."""

import doctest
import importlib
from pathlib import Path

import pytest

import oracular

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT / source).with_suffix("").parts).removesuffix(".__init__")
    for source in ("framework", "plugins", "cli")
    for path in sorted((ROOT / source).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_a_modules_examples_run_as_printed(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(
        importlib.import_module(module), verbose=False, extraglobs={"oracular": oracular}
    )
    assert attempted and not failed


@pytest.mark.parametrize("name", ["Model", "problem", "load", "solve", "worst_case", "minimize"])
def test_a_main_entry_point_has_an_example(name):
    assert doctest.DocTestParser().get_examples(getattr(oracular, name).__doc__)
