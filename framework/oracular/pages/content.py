"""Tables and panels as plain data. They say what to show, and nothing of how."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

Cell: TypeAlias = str | int | float | None
"""None stands for a value that is not known."""


def printable(text: str) -> str:
    """Return a user's text with control characters escaped, so that no terminal acts on them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@attrs.frozen
class Table:
    """Rows under a header. `digits` is how many significant figures a person is shown."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    digits: int = 5

    def shown(self, cell: Cell) -> str:
        """Return a cell as text, with a float rounded to `digits` and None as a dash."""
        if cell is None:
            return "-"
        return f"{cell:#.{self.digits}g}".rstrip(".") if isinstance(cell, float) else str(cell)


def _floats(values: Any) -> list[float]:
    return [float(value) for value in np.asarray(values, float)]


@attrs.frozen
class Curve:
    """Points, each ± `spread` if that is given. A `baseline` is drawn dashed.

    `weights` are shares of a whole. They set the area of each dot, or the strength of a line.
    """

    label: str
    x: list[float] = attrs.field(converter=_floats)
    y: list[float] = attrs.field(converter=_floats)
    spread: list[float] = attrs.field(default=(), converter=_floats)
    baseline: bool = False
    style: Literal["line", "dots", "stems"] = "line"
    weights: list[float] = attrs.field(default=(), converter=_floats)


@attrs.frozen
class Level:
    """A range of heights to read the curves against. It is a line where its ends meet."""

    label: str
    low: float
    high: float


@attrs.frozen
class Surface:
    """A value at each of some points of the plane, shown as colour."""

    label: str
    x: list[float] = attrs.field(converter=_floats)
    y: list[float] = attrs.field(converter=_floats)
    values: list[float] = attrs.field(converter=_floats)


@attrs.frozen
class Panel:
    """One pair of axes in a figure."""

    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    log_y: bool = False
    log_x: bool = False
    level: Level | None = None
    surface: Surface | None = None
    categories: Sequence[str] = ()  # names for x = 0, 1, 2 and so on
    x_range: Sequence[float] = ()  # values that the x axis must reach
    y_limits: tuple[float | None, float | None] = (None, None)
    caption: str = ""


@attrs.frozen
class Content:
    """All that a page holds.

    Attributes:
        title: The heading.
        statements: The main findings, each a paragraph at the top.
        panels: The pictures, by name.
        tables: The tables, in order.
        notes: What else a reader should know.
    """

    title: str
    statements: Sequence[str] = ()
    panels: Mapping[str, Panel] = attrs.Factory(dict)
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
