"""A published table or figure, computed afresh.

A plugin registers a `Component` with the role "reproduction", whose path names a function from a
`Request` to a `Reproduction`. The function only computes: printing and drawing are the caller's.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import attrs
import numpy as np

from oracular.pages.content import Cell, Curve, Panel, Table
from oracular.pages.report import Report
from oracular.running import Watcher

__all__ = ["ROLE", "Cell", "Curve", "Panel", "Reproducer", "Reproduction", "Request", "Table"]

ROLE = "reproduction"


@attrs.frozen
class Request:
    """What the user asked for."""

    rng: np.random.Generator
    data: Path | None = None  # their own copy of a data set
    quick: bool = False  # a smaller version, for a first look
    watch: Watcher = lambda step, figures: None


@attrs.frozen
class Reproduction:
    """Tables, the panels of one figure, and notes on how they differ from what was printed."""

    title: str
    tables: Sequence[Table] = ()
    panels: Sequence[Panel] = ()
    notes: Sequence[str] = ()

    def report(self) -> Report:
        """The same, to save as a page or a figure. Its panels are named 1, 2 and so on."""
        panels = {str(number): panel for number, panel in enumerate(self.panels, start=1)}
        return Report(self.title, (), panels, self.tables, self.notes)


Reproducer: TypeAlias = Callable[[Request], Reproduction]
