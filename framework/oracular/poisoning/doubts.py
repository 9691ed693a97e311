"""A doubt: a group of training rows that may be poison, or may be nature."""

from typing import Any, Literal, TypeAlias

import attrs

from oracular.arrays import Ints

Verdict: TypeAlias = Literal["confirmed", "cleared", "undecided"]


@attrs.frozen(eq=False)
class Doubt:
    """A group whose targets the other rows do not predict. It is trained on unless `dropped`.

    Attributes:
        name: What the `drop` option calls it, such as "Home=zz".
        description: A sentence in the user's terms.
        rows: The indices of its training rows, from 0.
        verdict: What the trusted rows make of it, or None if none were given.
        trusted_rows: How many trusted rows bear on it.
        dropped: Whether it was left out, by name or because it was confirmed.
    """

    name: str
    description: str
    rows: Ints
    verdict: Verdict | None = None
    trusted_rows: int = 0
    dropped: bool = False

    @property
    def outcome(self) -> str:
        """What the trusted rows said, and whether the group was trained on."""
        outcome = "dropped" if self.dropped else "trained on"
        if self.verdict and not self.trusted_rows:
            outcome = f"undecided, as no trusted row is in the group; {outcome}"
        elif self.verdict:
            joint = "on" if self.verdict == "undecided" else "by"
            rows = f"{self.trusted_rows:,} trusted row{'s' * (self.trusted_rows > 1)}"
            outcome = f"{self.verdict} {joint} {rows}; {outcome}"
        return outcome

    def __str__(self) -> str:
        return f"{self.description} ({self.outcome})"

    def __repr__(self) -> str:
        return f"<Doubt {self.name!r}: {self}>"

    def summary(self) -> dict[str, Any]:
        """Return its fields for JSON, with the rows counted from 1."""
        return attrs.asdict(self) | {"rows": (self.rows + 1).tolist()}
