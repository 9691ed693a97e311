"""A model in a user's own file, named as `FILE.py:NAME`. This is the only code that runs one."""

import ast
import contextlib
import inspect
import runpy
import sys
import traceback
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from oracular.errors import InputError, unknown
from oracular.models.statement.model import NAME, Model, ModelProblem
from oracular.problems import Problem, option

_files: weakref.WeakKeyDictionary[type[Problem], Path] = weakref.WeakKeyDictionary()


def is_model_file(name: str) -> bool:
    """Return whether a problem's name has the form `FILE.py` or `FILE.py:NAME`."""
    return name.endswith(".py") or name.rpartition(":")[0].endswith(".py")


def file_and_name(reference: str) -> tuple[Path, str]:
    """Split `FILE.py:NAME` into its path and its name, which is empty if it was left out."""
    path, _, name = (reference + ":" if reference.endswith(".py") else reference).rpartition(":")
    return Path(path), name


def file_behind(problem_type: type[Problem]) -> Path | None:
    """Return the file that `problem_in_file` took this problem from, if it did."""
    return _files.get(problem_type)


def problem_in_file(reference: str) -> type[ModelProblem]:
    """Run the file, and return the problem that NAME states.

    NAME is a `Model`, or a function that builds one, whose arguments become the options.
    """
    path, name = file_and_name(reference)
    names = _run(path)
    models = [key for key, value in names.items() if isinstance(value, Model)]
    if not name and len(models) != 1:
        raise InputError(f"say which model of {path} is meant, as in {path}:NAME")
    if (name := name or models[0]) not in names:
        functions = [key for key, value in names.items() if inspect.isfunction(value)]
        raise unknown(f"model in {path}", name, models + functions)
    found = names[name]
    if not (isinstance(found, Model) or callable(found)):
        raise InputError(f"{name} in {path} is neither a Model nor a function that builds one")
    problem_type = problem_from((lambda: found) if isinstance(found, Model) else found)
    _files[problem_type] = path
    return problem_type


def problem_from(build: Callable[..., Model]) -> type[ModelProblem]:
    """Return a problem whose options are the arguments of `build`."""
    fields = {}
    kinds: dict[str, type] = {}
    for key, argument in inspect.signature(build).parameters.items():
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            continue
        if hasattr(ModelProblem, key) or key == "name":
            raise InputError(f"an option cannot be called {key!r}: rename that argument")
        default = attrs.NOTHING if argument.default is argument.empty else argument.default
        stated = getattr(argument.annotation, "__name__", argument.annotation)
        plain = {kind.__name__: kind for kind in (int, float, bool, str)}
        # Written `n=20`, an argument may be a count or not, so its text is read as it comes.
        kinds[key] = plain.get(stated, bool if isinstance(default, bool) else str)
        if stated in ("tuple", "list") or isinstance(default, tuple | list):
            kinds[key] = tuple  # so that a sweep reads `1,3` as one value, as `run` does
        as_given = stated in plain or isinstance(default, str)
        fields[key] = option(help="", default=default, check=None if as_given else _number)

    def model(self: ModelProblem) -> Model:
        try:
            built = build(**self.parameters())
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"building the model raised {type(error).__name__} ({error})"
            ) from error
        if not isinstance(built, Model):
            raise InputError(f"the function gave a {type(built).__name__}, and no Model")
        return built

    body = {
        "name": NAME,
        "model": model,
        "__doc__": build.__doc__ or "A model from a file.",
        "__annotations__": kinds,
    }
    return attrs.frozen(kw_only=True)(type("FileProblem", (ModelProblem,), body | fields))


def _number(name: str, value: Any) -> Any:
    """Read text as a number, or as a tuple of them such as `1,3`, if it is one."""
    for kind in (int, float, ast.literal_eval) if isinstance(value, str) else ():
        with contextlib.suppress(ValueError, SyntaxError):
            return kind(value)
    return value


def _run(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    try:
        with contextlib.redirect_stdout(sys.stderr):  # stdout is for the result
            return runpy.run_path(str(path))
    except InputError:
        raise
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f", line {lines[-1]}," if lines else ""
        raise InputError(f"{path}{where} raised {type(error).__name__} ({error})") from error
