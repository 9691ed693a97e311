"""`oracular new-plugin`."""

import importlib.resources
import re
import string
from pathlib import Path
from typing import Annotated

import typer

from oracular import InputError, registry
from oracular.models.statement.model import NAME as RESERVED
from oracular_cli.options import Json
from oracular_cli.output import print_json


def command(
    name: Annotated[str, typer.Argument(help="The name of the problem, such as event-rate.")],
    as_json: Json = False,
) -> None:
    """Write the package oracular-NAME, with a working problem and a test."""
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise InputError(f"a name is lower-case words joined by hyphens, not {name!r}")
    if name in (RESERVED, "cli", "plugins", *registry.installed().names(registry.PROBLEM)):
        raise InputError(f"the name {name!r} is taken")
    folder, module = Path(f"oracular-{name}"), f"oracular_{name.replace('-', '_')}"
    words = {"name": name, "module": module, "title": re.sub("[-_]", "", name.title()) + "Problem"}
    files = {
        "pyproject.toml": "pyproject.toml",
        "module.py": f"{module}.py",
        "test.py": f"test_{module}.py",
    }
    templates = importlib.resources.files("oracular_cli") / "plugin_template"
    try:
        folder.mkdir()
        for source, target in files.items():
            template = string.Template((templates / f"{source}.in").read_text("utf-8"))
            (folder / target).write_text(template.substitute(words), "utf-8")
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from error
    if as_json:
        print_json({"folder": str(folder), "problem": name, "files": list(files.values())})
    else:
        steps = [f"pip install -e ./{folder}", f"oracular check {name}", f"oracular run {name}"]
        typer.echo("\n  ".join([f"Wrote {folder}. Next:", *steps]))
