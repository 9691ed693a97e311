"""Errors whose message is meant for the user, as it stands."""

import difflib
from collections.abc import Iterable


class OracularError(Exception):
    """The base of every error that Oracular raises on purpose."""


class InputError(OracularError, ValueError):
    """An option or a data set that cannot be used."""


class ResultFileError(InputError):
    """A result file that cannot be opened."""


class NoResultInTime(OracularError):
    """A time limit that ran out before there was anything to report."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one or else the choices."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return InputError(f"no {what} named {name!r}: did you mean {close[0]!r}?")
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    return InputError(f"no {what} named {name!r}: choose from {listed}")
