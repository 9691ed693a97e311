"""Finds the installed plugins, and what each has registered."""

import contextlib
import functools
import importlib.metadata
import inspect
import sys
from collections.abc import Iterable
from typing import Any

import attrs
import pluggy

from oracular import hooks
from oracular.errors import unknown
from oracular.problems import Problem

PROBLEM = "problem"


@attrs.frozen
class Entry:
    """One registered thing, and the package that it came from."""

    role: str
    name: str
    summary: str
    package: str
    source: type[Problem] | hooks.Component


@attrs.frozen
class Fault:
    """A plugin, or a part of one, that was left out."""

    plugin: str
    package: str
    reason: str


class Registry:
    """The problems and components that some plugins offer.

    A plugin that fails to load is listed in `faults`, and does not affect the others.
    """

    def __init__(self, plugins: Iterable[importlib.metadata.EntryPoint]) -> None:
        self.entries: dict[tuple[str, str], Entry] = {}
        self.faults: list[Fault] = []
        # Ours go first, so that no other package can take a built-in name.
        for plugin in sorted(
            plugins, key=lambda p: (_package(p) != "oracular", _package(p), p.name)
        ):
            try:
                with contextlib.redirect_stdout(sys.stderr):  # stdout is for the caller's results
                    offered = _offered_by(plugin)
            except (Exception, SystemExit) as error:
                self._note(plugin, f"failed to load: {type(error).__name__}: {error}")
                continue
            for entry in offered:
                first = self.entries.setdefault((entry.role, entry.name), entry)
                if first is not entry:
                    self._note(plugin, f"the {entry.role} {entry.name!r} is {first.package}'s")

    def names(self, role: str) -> list[str]:
        """Return the names that are registered under a role, such as "max oracle"."""
        return [entry.name for entry in self.entries.values() if entry.role == role]

    def find(self, role: str, name: str) -> Any:
        """The class or function registered under a role and a name."""
        if (role, name) not in self.entries:
            raise unknown(role, name, self.names(role))
        source = self.entries[role, name].source
        return source.load() if isinstance(source, hooks.Component) else source

    def _note(self, plugin: importlib.metadata.EntryPoint, reason: str) -> None:
        self.faults.append(Fault(plugin.name, _package(plugin), reason))


@functools.cache
def installed() -> Registry:
    """The registry of every installed plugin."""
    return Registry(importlib.metadata.entry_points(group="oracular"))


def problem(name: str, /, **options: Any) -> Any:
    """Return an installed problem with the given options.

    Args:
        name: A name from `oracular list`.
        **options: The problem's options, named as on the command line but with underscores.

    Raises:
        InputError: If the name is unknown, or an option is missing, unknown or out of range.

    Example:
        >>> import oracular
        >>> oracular.problem("gaussian-sequence", dim=10, radius=6).parameters()["dim"]
        10
    """
    return installed().find(PROBLEM, name).from_options(options)


def _package(plugin: importlib.metadata.EntryPoint) -> str:
    return plugin.dist.name if plugin.dist else plugin.module


def _offered_by(plugin: importlib.metadata.EntryPoint) -> list[Entry]:
    # A manager for each plugin, so that a hook which raises can be laid at one door.
    manager = pluggy.PluginManager("oracular")
    manager.add_hookspecs(hooks)
    manager.register(plugin.load())
    manager.check_pending()
    package = _package(plugin)
    problems = [
        Entry(PROBLEM, each.name, (inspect.getdoc(each) or "").partition("\n")[0], package, each)
        for offered in manager.hook.oracular_problems()
        for each in offered
    ]
    components = [
        Entry(each.role, each.name, each.summary, package, each)
        for offered in manager.hook.oracular_components()
        for each in offered
    ]
    return problems + components
