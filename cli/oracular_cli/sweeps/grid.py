"""What a sweep can vary, how its values are typed, and the cells that they make."""

import contextlib
import csv
import inspect
import itertools
import math
import re
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import attrs

from oracular import InputError, Problem
from oracular.errors import unknown
from oracular_cli import kinds
from oracular_cli.options import parameters_of

MOST_CELLS = 100_000
INPUT_FILES = ("data", "test")  # any other file that `run` takes is one that it writes

Cell: TypeAlias = dict[str, Any]
"""One value for each option that was given."""

_NOT_FOR_A_CELL = ("as_json", "resume")
_COLLECTION = re.compile(r"\b(tuple|list|dict|Sequence|Mapping)\b")
_TRUTHS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_EXPECTED = {int: "a whole number", float: "a number", bool: "yes or no"}


@attrs.frozen
class SweptOption:
    """An option of `oracular run`."""

    name: str
    kind: type
    help: str
    default: Any  # None for a problem's own option, since the data may supply that
    holds_commas: bool

    @property
    def flag(self) -> str:
        """The option as it is typed, such as `--class-weight`."""
        return "--" + self.name.replace("_", "-")

    def values(self, typed: Iterable[str]) -> list[Any]:
        """The values in what followed each use of this option."""
        return [self._value(piece) for text in typed for piece in self._pieces(text)]

    def _pieces(self, text: str) -> list[str]:
        with contextlib.suppress(OSError):  # too long for the name of a file
            if self.holds_commas or (self.kind is Path and Path(text).exists()):
                return [text]
        try:
            pieces = next(csv.reader([text], skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise InputError(f"{self.flag} is no list of values: {error}") from error
        if not pieces or not all(piece.strip() for piece in pieces):
            raise InputError(f"{self.flag} has an empty value")
        return pieces

    def _value(self, text: str) -> Any:
        try:
            return _TRUTHS[text.strip().lower()] if self.kind is bool else self.kind(text.strip())
        except (KeyError, ValueError) as error:
            raise InputError(f"{self.flag} takes {_EXPECTED[self.kind]}, not {text!r}") from error


def axes_of(problem_type: type[Problem]) -> list[SweptOption]:
    """Every option of `oracular run` but those that say where its output goes."""
    stated = {field.name: str(field.type) for field in problem_type.options()}
    axes = []
    for each in parameters_of(problem_type, kinds.handler(problem_type.kind, "run")):
        name, kind = each.name, _plain_type(each)
        is_output = name in _NOT_FOR_A_CELL or (kind is Path and name not in INPUT_FILES)
        if name in stated or not is_output:
            is_list = bool(_COLLECTION.search(stated.get(name, ""))) or name == "ignore"
            described = each.annotation.__metadata__[0].help or ""
            described = re.sub(r",( or)? - for stdin", "", described)
            axes.append(SweptOption(name, kind, described, each.default, is_list and kind is str))
    return axes


def _plain_type(parameter: inspect.Parameter) -> type:
    stated = typing.get_args(parameter.annotation)[0]
    choices = typing.get_args(stated) or (stated,)
    return next((kind for kind in (bool, int, float, Path) if kind in choices), str)


def cells_of(axes: Iterable[SweptOption], values: Mapping[str, Any]) -> list[Cell]:
    """Every combination, with the last axis changing fastest. A repeated value counts once."""
    known = {axis.name: axis for axis in axes}
    if strange := [name for name in values if name not in known]:
        raise unknown("option to sweep", strange[0], known)
    given = {name: _distinct(axis, values[name]) for name, axis in known.items() if name in values}
    if (count := math.prod(map(len, given.values()))) > MOST_CELLS:
        raise InputError(f"these values make {count:,} cells, and the limit is {MOST_CELLS:,}")
    return [dict(zip(given, each, strict=True)) for each in itertools.product(*given.values())]


def _distinct(axis: SweptOption, values: Any) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        values = [values]
    plain = [_plain(axis, value) for value in itertools.islice(values, MOST_CELLS + 1)]
    if not 1 <= len(plain) <= MOST_CELLS:
        raise InputError(f"{axis.flag} takes from 1 to {MOST_CELLS:,} values")
    return list({repr(value): value for value in plain}.values())


def _plain(axis: SweptOption, value: Any) -> Any:
    """As the command line would give it, so that both find the same cell."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    is_converted = axis.kind is Path or (axis.kind is float and isinstance(plain, int))
    return axis.kind(plain) if is_converted and plain is not None else plain
