"""A file of data, together with the options that say how to read it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

if TYPE_CHECKING:
    from oracular.sheets import Sheet


@attrs.frozen
class TableFile:
    """What `--data`, `--ignore` and `--transpose` say. The path `-` is standard input."""

    path: Path
    ignore: str | None = None
    transpose: bool = False

    def read(
        self,
        named: Sequence[str | None],
        observe: "Callable[[Sheet], int]",
        width: int | None = None,
    ) -> "Sheet":
        """Return the table. The arguments are those of `read_sheet`, and None names no column."""
        from oracular_cli.tables import read_sheet  # commands that read no table start faster

        return read_sheet(
            self.path,
            width=width,
            named=[name for name in named if name],
            observe=observe,
            ignore=self.ignore,
            transpose=self.transpose,
        )
