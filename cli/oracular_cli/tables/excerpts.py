"""Cuts a large text into its two ends, and a middle whose rows of data are found as arrays."""

from collections.abc import Iterator
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Bools, Ints
from oracular.spelling import COMMENT_MARKS
from oracular_cli.tables import text
from oracular_cli.tables.grid import RawRows
from oracular_cli.tables.layout import Layout

# In characters: few enough rows to stay in the cache, and enough to pay for each column's upkeep.
_BLOCK, _MOST_PER_COLUMN, _BLOCK_PER_COLUMN = 3_000_000, 500_000, 12_000
_HEAD_LINES, _TAIL_LINES, _FEWEST_LINES, _END = 400, 200, 16, 100_000
_NEWLINE, _QUOTE = b'\n"'

Codes: TypeAlias = NDArray[np.uint8]


class IrregularError(Exception):
    """The middle of the file needs the same care as its ends."""


@attrs.frozen
class Excerpt:
    """A large text file, whose middle, `content[start:stop]`, is left for the bulk reader."""

    content: str
    start: int
    stop: int
    head: list[str]  # the first lines
    middle_lines: int

    @classmethod
    def of(cls, content: str, lines: int) -> "Excerpt":
        """`lines` is the number of line ends."""
        if "\n" not in content:
            content = content.replace("\r", "\n")
        start, stop, head, tail = 0, len(content), 0, 0
        while head < _FEWEST_LINES or (head < _HEAD_LINES and start < _END):
            start, head = content.find("\n", start) + 1, head + 1
        while tail < _FEWEST_LINES or (tail < _TAIL_LINES and len(content) - stop < _END):
            stop, tail = content.rfind("\n", 0, max(stop - 1, 0)) + 1, tail + 1
        # An odd number of quotation marks suggests a cut inside a cell of several lines.
        if content.count('"', 0, start) % 2:
            start = _outside_quotes(content, start)
        if content.count('"', stop) % 2:
            stop = _outside_quotes(content, stop)
        middle = lines - content.count("\n", 0, start) - content.count("\n", stop)
        if middle <= 0 or start >= stop:
            raise IrregularError
        return cls(content, start, stop, text.lines_of(content[:start])[:-1], middle)

    def ends(self, width: int | None) -> RawRows:
        """Return the lines before and after the middle, with their numbers in the whole file."""
        grid = text.split(self.content[: self.start] + self.content[self.stop :], width)
        text.rows_of(self.head, grid.delimiter)  # fails if the cut is inside a cell after all
        shift = self.middle_lines * (grid.lines > len(self.head))
        return attrs.evolve(grid, lines=grid.lines + shift)

    def blocks(self, layout: Layout) -> Iterator[tuple[bytes, Ints]]:
        """Parts of the middle in UTF-8, with only their rows of data, and the lines of those."""
        size = max(min(_BLOCK, _MOST_PER_COLUMN * layout.width), _BLOCK_PER_COLUMN * layout.width)
        header = self.head[layout.header_line - 1].encode() if layout.header_line else b""
        start, line = self.start, len(self.head) + 1
        while start < self.stop:
            end = self.content.find("\n", min(start + size, self.stop - 1)) + 1
            block = self.content[start:end].encode()
            quotes = _places(block, _QUOTE)
            if len(quotes) % 2 and (later := _outside_quotes(self.content, end)) <= self.stop:
                end, block = later, block + self.content[end:later].encode()
                quotes = _places(block, _QUOTE)
            codes, breaks = np.frombuffer(block, np.uint8), _places(block, _NEWLINE)
            last_lines = _last_lines(codes, breaks, quotes, layout.body.delimiter)
            stops = breaks[last_lines] + 1
            starts, lines = np.r_[0, stops[:-1]], line + np.r_[0, last_lines[:-1] + 1]
            kept = _are_data(codes, starts, stops, quotes, layout, header)
            if (dropped := ~kept & (stops - starts > 1)).any():
                block = _blanked(codes, starts[dropped], stops[dropped])
            yield block, lines[kept]
            start, line = end, line + len(breaks)


def _outside_quotes(content: str, at: int) -> int:
    """The start of the first line, if one is near, that follows an odd number of quotes."""
    end, count = at, 0
    for line in content[at : at + 10_000].split("\n")[:-1]:
        end, count = end + len(line) + 1, count + line.count('"')
        if count % 2:
            return end
    return at


def _places(block: bytes, code: int) -> Ints:
    if code not in block:
        return np.empty(0, np.intp)
    return np.flatnonzero(np.frombuffer(block, np.uint8) == code)


def _among(codes: Codes, characters: str) -> Bools:
    table = np.zeros(256, bool)
    table[list(characters.encode())] = True
    return table.take(codes)


def _last_lines(codes: Codes, breaks: Ints, quotes: Ints, delimiter: str) -> Ints:
    """Which lines end a row: those not in a quoted cell, or all if a quotation mark is stray."""
    every = np.arange(len(breaks))
    if len(quotes) % 2 or not len(quotes) or delimiter == " ":
        return every
    outside = np.searchsorted(quotes, breaks) & 1 == 0
    if outside.all():
        return every
    beside = np.r_[codes[quotes[::2] - 1], codes[quotes[1::2] + 1]]
    return every[outside] if _among(beside, f'"\r\n{delimiter}').all() else every


def _are_data(
    codes: Codes, starts: Ints, stops: Ints, quotes: Ints, layout: Layout, header: bytes
) -> Bools:
    """Which rows are not empty, comments or the header again. Only suspects are split."""
    delimiter = layout.body.delimiter
    filler = " \t\r" + (f'"{delimiter}' if delimiter else "")
    first, moving = starts.copy(), np.flatnonzero(_among(codes[starts], filler))
    for _ in range(4 * layout.width + 100):
        if not len(moving):
            break
        first[moving] += 1
        moving = moving[_among(codes[first[moving]], filler)]
    leads = codes[first]
    kept: Bools = leads != _NEWLINE
    suspect = _among(leads, COMMENT_MARKS + filler)
    if len(quotes):  # what looks empty may hold a quoted separator, or open a quotation
        suspect[~kept] = np.less(*np.searchsorted(quotes, [starts[~kept], stops[~kept]]))
    if not delimiter:
        suspect |= (leads == _QUOTE) & (stops - first <= len('""\r\n'))
    if header:
        alike = np.flatnonzero(abs(stops - starts - len(header) - 1) <= 1)  # with either line end
        for offset, code in enumerate(header[:12]):
            alike = alike[codes[np.minimum(starts[alike] + offset, len(codes) - 1)] == code]
        suspect[alike] = True
    if len(rows := np.flatnonzero(suspect)):
        spans = zip(starts[rows].tolist(), stops[rows].tolist(), strict=True)
        lines = [codes[a:b].tobytes().decode().rstrip("\r\n") for a, b in spans]
        if not delimiter and any(line.strip() == '""' for line in lines):
            raise IrregularError
        data = layout.data_among(RawRows.of(text.rows_of(lines, delimiter), rows, delimiter))
        kept[rows] = np.isin(rows, data.lines)
    return kept


def _blanked(codes: Codes, starts: Ints, stops: Ints) -> bytes:
    """With those spans turned into empty lines, which pandas skips."""
    lengths, blanked = stops - starts, codes.copy()
    blanked[np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())] = _NEWLINE
    return blanked.tobytes()
