"""Each kind of problem has a package here with a module for each command that it serves."""

import importlib.util
import pkgutil
from collections.abc import Callable

from oracular import InputError

_PACKAGES = {
    "game": "oracular_cli.games",
    "fit": "oracular_cli.fits",
    "interval": "oracular_cli.intervals",
    "test": "oracular_cli.intervals",
    "size": "oracular_cli.intervals",
}


def handler(kind: str, command: str) -> Callable[..., None]:
    """The function that carries out a command for a kind of problem or result."""
    if kind not in _PACKAGES or not importlib.util.find_spec(f"{_PACKAGES[kind]}.{command}"):
        raise InputError(f"a saved {kind} has nothing to {command}: see `oracular report`")
    found: Callable[..., None] = pkgutil.resolve_name(f"{_PACKAGES[kind]}.{command}:{command}")
    return found
