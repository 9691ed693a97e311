"""Options that list names with commas, where a name may hold a comma itself."""

from collections.abc import Sequence
from typing import Any


def joined_names(option: str, value: Any) -> str:
    """Return the names as one text. This is the check of such an option."""
    return value if isinstance(value, str) else ",".join(map(str, value))


def split_names(names: str | Sequence[str] | None, known: set[str]) -> Sequence[str]:
    """Split at commas, except those within a name that is known."""
    pieces, found = joined_names("names", names).split(",") if names else [], []
    while pieces:
        ends = (n for n in range(min(len(pieces), 8), 1, -1) if ",".join(pieces[:n]) in known)
        taken = next(ends, 1)
        found.append(",".join(pieces[:taken]).strip())
        pieces = pieces[taken:]
    return found
