"""What a plugin can register. A plugin is a module named in the `oracular` entry-point group."""

import pkgutil
from collections.abc import Iterable
from typing import Any

import attrs
import pluggy

from oracular.errors import InputError
from oracular.problems import Problem

hookspec = pluggy.HookspecMarker("oracular")
hookimpl = pluggy.HookimplMarker("oracular")


@attrs.frozen
class Component:
    """A driver, oracle, solver or rule that a plugin offers. It is imported only when used.

    Attributes:
        role: What it is, such as "max oracle" or "game driver".
        name: The name by which users choose it.
        path: Where its class or function is, as "module:attribute".
        summary: One line for `oracular list --all`.
    """

    role: str
    name: str
    path: str  # module:attribute
    summary: str

    def load(self) -> Any:
        """Import and return the class or function. A missing package is an `InputError`."""
        try:
            return pkgutil.resolve_name(self.path)
        except ModuleNotFoundError as error:
            raise InputError(
                f"the {self.role} {self.name!r} needs the package {error.name!r}: install it first"
            ) from error


@hookspec
def oracular_problems() -> Iterable[type[Problem]]:  # type: ignore[empty-body]
    """The plugin's problem classes."""


@hookspec
def oracular_components() -> Iterable[Component]:  # type: ignore[empty-body]
    """The plugin's drivers, oracles, solvers and samplers."""
