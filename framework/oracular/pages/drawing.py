"""Draws panels with matplotlib, on figures that pyplot knows nothing of."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oracular.pages.content import Curve, Level, Panel, Surface, printable

# Okabe and Ito's colours, which stay apart for colour-blind readers. Dashes do that in grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#555555")
_DASHES = ((5, 2), (2, 1.5), (6, 1.5, 1.5, 1.5), (9, 2), (1, 1.5), (4, 1.5, 1, 1.5, 1, 1.5), (3, 4))
_MARKERS = "osD^vPX*"
_WIDTH, _HEIGHT = 5.2, 4.1  # of a panel, in inches
_FEW_POINTS, _MANY_POINTS = 25, 3000
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
_FILE_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "oracular", "pdf.fonttype": 42}
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


class NotebookFigure(Figure):
    """Shows itself in a notebook, where a plain figure does so only once pyplot has drawn."""

    def _repr_svg_(self) -> str:
        return picture(self, "svg").decode()


def figure_of(panels: Sequence[Panel], title: str = "") -> Figure:
    """The panels in a grid."""
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    heading = _lines(title, 58 * columns, 4)
    height = _HEIGHT * rows + 0.22 * len(heading.splitlines())
    figure = NotebookFigure((_WIDTH * columns, height), layout="constrained")
    if heading:
        figure.suptitle(heading, fontsize=11, **_LITERAL)
    for index, panel in enumerate(panels, start=1):
        _draw(figure.add_subplot(rows, columns, index), panel)
    return figure


def picture(figure: Figure, form: str) -> bytes:
    """A png, svg or pdf file. The same figure always gives the same bytes."""
    with matplotlib.rc_context(_FILE_SETTINGS), warnings.catch_warnings():
        if form == "svg":  # its text is set by whatever shows it, in the fonts that it has
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file := io.BytesIO(), format=form, dpi=200, metadata=_UNDATED.get(form))
    return file.getvalue()


def _draw(axes: Axes, panel: Panel) -> None:
    axes.set_title(_lines(panel.title, 52, 2), loc="left", fontsize=11, **_LITERAL)
    axes.set_xlabel(_lines(panel.x_label, 62, 2), fontsize=9.5, **_LITERAL)
    axes.set_ylabel(_lines(panel.y_label, 33, 4), fontsize=9.5, **_LITERAL)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8.5, which="both")
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 6))
    if panel.surface:
        _surface(axes, panel.surface)
    else:
        axes.grid(axis="y", color="#e8e8e8", linewidth=0.7)
        axes.set_axisbelow(True)
    if panel.log_x:
        axes.set_xscale("log")
    if panel.log_y:
        axes.set_yscale("log")

    keys, count, dashes = [], 0, itertools.cycle(_DASHES)
    for curve in panel.curves:
        place = count if curve.label else 0
        count += bool(curve.label)
        pattern = (0, next(dashes)) if curve.baseline else "-"
        keys.append((_curve(axes, curve, place, pattern, bool(panel.surface)), curve.label))
    if panel.level:
        keys.append((_level(axes, panel.level), panel.level.label))
    axes.update_datalim([(x, 1) for x in panel.x_range], updatey=False)
    axes.autoscale_view()
    axes.set_ylim(*panel.y_limits)
    _x_ticks(axes, panel)
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and high < 300 * low:  # too narrow for powers of ten
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(ticker.NullFormatter())
    _legend(axes, [key for key in keys if key[1]])


def _curve(axes: Axes, curve: Curve, place: int, pattern: Any, on_colour: bool) -> Any:
    x, y, colour = np.array(curve.x), np.array(curve.y), _COLOURS[place % len(_COLOURS)]
    if curve.style == "stems":
        axes.vlines(x, 0, y, color=colour, linewidth=1.4 if len(x) <= _FEW_POINTS else 0.7)
        return axes.plot(x, y, "o", color=colour, markersize=5 if len(x) <= _FEW_POINTS else 2)[0]
    if curve.style == "dots":
        if curve.spread:
            axes.errorbar(x, y, curve.spread, fmt="none", color=colour, linewidth=1)
        plain = 30 if len(x) <= _FEW_POINTS else 9
        return axes.scatter(
            x,
            y,
            s=4 + 220 * np.array(curve.weights) / max(curve.weights) if curve.weights else plain,
            color="white" if on_colour else colour,
            edgecolors="black" if on_colour else "none",
            alpha=0.7 if curve.weights else 1,
            marker=_MARKERS[place % len(_MARKERS)],
            rasterized=len(x) > _MANY_POINTS,
            zorder=3,
        )
    if curve.spread:
        axes.fill_between(x, y - curve.spread, y + curve.spread, color=colour, alpha=0.12, lw=0)
    strength = curve.weights[0] if curve.weights else 1.0
    return axes.plot(
        x,
        y,
        color=colour,
        linestyle=pattern,
        linewidth=1.3 if curve.baseline else 0.6 + 1.6 * strength,
        alpha=0.15 + 0.85 * strength,
        marker="o" if len(x) <= _FEW_POINTS and not curve.baseline else "",
        markersize=3.5,
        zorder=3 if curve.baseline else 2,  # so that one shows where it lies on our own curve
    )[0]


def _level(axes: Axes, level: Level) -> Any:
    """The lines go over the curves, since a minimax rule's risk often lies right on them."""
    band = axes.axhspan(level.low, level.high, color="black", alpha=0.1, linewidth=0)
    lines = [axes.axhline(y, color="black", lw=0.7, zorder=4) for y in (level.low, level.high)]
    return lines[0] if level.low == level.high else (band, lines[0])


def _surface(axes: Axes, surface: Surface) -> None:
    (x, across), (y, up) = (np.unique(each, return_inverse=True) for each in (surface.x, surface.y))
    values = np.array(surface.values)
    drawn: Any
    # Rounding alone must not fill the colour scale.
    margin = max(0.02 * abs(values).max() - np.ptp(values) / 2, 0)
    scale: dict[str, Any] = {"vmin": values.min() - margin, "vmax": values.max() + margin}
    if len(x) * len(y) <= 3 * len(values) and min(len(x), len(y)) > 1:
        grid = np.full((len(y), len(x)), np.nan)
        grid[up, across] = values
        drawn = axes.pcolormesh(x, y, grid, shading="nearest", rasterized=True, **scale)
    else:
        drawn = axes.scatter(surface.x, surface.y, 80, values, marker="s", rasterized=True, **scale)
    bar = axes.figure.colorbar(drawn, ax=axes, pad=0.02)
    bar.set_label(_lines(surface.label, 36, 2), fontsize=9.5, **_LITERAL)
    bar.ax.tick_params(labelsize=8.5)


def _x_ticks(axes: Axes, panel: Panel) -> None:
    if names := [_lines(name, 24, 1) for name in panel.categories]:
        step = math.ceil(len(names) / 16)
        crowded = len(names[::step]) * max(map(len, names)) > 56
        slant = _SLANTED if crowded else {}
        axes.set_xticks(range(0, len(names), step), names[::step], **slant, **_LITERAL)
        axes.set_xlim(-0.5, len(names) - 0.5)
        if panel.curves[0].style == "dots":  # shows which dots belong to which name
            for place in range(1, len(names), 2):
                axes.axvspan(place - 0.5, place + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    elif not panel.log_x and not panel.surface:
        x = np.concatenate([curve.x for curve in panel.curves])
        if len(set(x)) > 1 and (x % 1 == 0).all() and not panel.x_range:
            axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5], integer=True))


def _legend(axes: Axes, keys: list[tuple[Any, str]]) -> None:
    """Under the axes, where it can hide nothing."""
    if not keys:
        return
    labels = [_lines(label, 38, 3) for _, label in keys]
    widths = sorted((max(map(len, label.split("\n"))) + 7 for label in labels), reverse=True)
    below = 4.4 + 1.3 * axes.get_xlabel().count("\n")
    legend = axes.legend(
        [handle for handle, _ in keys],
        ["-"] * len(keys),  # matplotlib would drop a label that begins with an underscore
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=below + 3 * bool(axes.get_xticklabels()[0].get_rotation()),
        ncols=max(int((np.cumsum(widths[:5]) <= 72).sum()), 1),
        fontsize=8.5,
        columnspacing=1.2,
        frameon=False,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **_LITERAL)


def _lines(text: str, width: int, most: int) -> str:
    shown = printable(text)
    lines = textwrap.wrap(shown, width, break_on_hyphens=False)
    return "\n".join(lines[:most]) + "…" * (len(lines) > most)
