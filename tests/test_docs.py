"""The Python blocks of the README and of each page run as printed.

A page's blocks run in order, as one program, in an empty folder with a copy of `docs/examples`.
A `text` block that directly follows one shows its output, and the numbers in it must match to 1%.
"""

import re
import shutil
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"^(?P<indent> *)```py(?:thon)?\n(?P<code>.*?)^ *```\n(?:\s*```text\n(?P<output>.*?)^ *```)?",
    re.MULTILINE | re.DOTALL,
)


def numbers_in(text):
    return [float(each) for each in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", text)]


def run_page(page, capsys):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # The blank lines make a traceback give the line of the page.
        above = "\n" * text.count("\n", 0, block.start("code"))
        code = textwrap.dedent(block["code"]) if block["indent"] else block["code"]
        exec(compile(above + code, str(page), "exec"), names)
        printed = capsys.readouterr().out
        if block["output"]:
            assert numbers_in(printed) == pytest.approx(numbers_in(block["output"]), rel=0.01)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_a_pages_python_runs_as_printed(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)
    run_page(page, capsys)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```python\nx = 1\n```\n\n- A list:\n  ```python\n  x + y\n  ```\n", NameError),
        ("```python\nprint(0.5)\n```\n\n```text\n0.6\n```\n", AssertionError),
    ],
)
def test_a_faulty_page_is_caught(text, fault, tmp_path, capsys):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(fault):
        run_page(tmp_path / "page.md", capsys)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
