"""Finds the table in a file: its header, and where its rows begin and end."""

import itertools
import re
import statistics
from collections.abc import Sequence

import attrs
import numpy as np

from oracular import InputError
from oracular.spelling import FOOTNOTE, is_number, is_slip, is_text
from oracular_cli.tables import headers, limits
from oracular_cli.tables.comments import Comments, remark_above
from oracular_cli.tables.grid import SEPARATOR, RawRows, joined, refusal, shown
from oracular_cli.tables.headers import Unsure, holds_names

_PROBE_ROWS, _PROBE_CELLS, _MARGIN_ROWS = 200, 20_000, 100
_MOST_DETAILS, _MOST_LEVELS = 3, 6
_FIGURE = re.compile(r"(?<![\w.])\d")
_PHRASE = re.compile(r"\w+,? \w+,? \w")
_RULE = re.compile(r"[-–—=:_]*")


@attrs.frozen
class Layout:
    """Which rows of a file are its header and its data, with notes on those left out."""

    header: list[str] | None  # as wide as the table
    body: RawRows
    width: int
    numeric: list[int]  # the columns that seem, from a sample, to hold numbers
    notes: list[str]
    comments: Comments
    header_line: int | None  # if a later row that repeats it is the header again, and not data
    header_text: str | None
    doubt: Unsure | None  # the first row of the body may be the header

    @property
    def text(self) -> list[int]:
        """The indices of the columns that do not seem to hold numbers."""
        return sorted(set(range(self.width)) - set(self.numeric))

    def data_among(self, grid: RawRows) -> RawRows:
        """Further rows of this file, without its comments and its header."""
        return _without(grid.where(self.comments.others(grid)), self.header_text)

    def headed(self) -> "Layout":
        """The other side of the doubt."""
        title = [f"left out {shown(joined(self.header))}, as a title"] if self.header else []
        header, notes = self.body.cells(0, self.width), self.notes + title
        return attrs.evolve(self, header=header, body=self.body[1:], notes=notes, doubt=None)


def find_layout(whole: RawRows, named: Sequence[str]) -> Layout:
    """Find the header and the data among a file's rows. `named` are headings the user gave."""
    limits.check_shape(len(whole), int(whole.used.max(initial=0)))
    comments = Comments.of(whole, named)
    grid = whole.where(kept := comments.others(whole))
    if not grid:
        raise InputError("no rows of data")
    top = _Top.of(grid[: _start_of_notes(grid)])
    header_row, start, doubt = top.find_header(named)
    end = _end_of_rows(grid, top, start)
    header, header_rows = (None, []) if header_row is None else top.names(header_row, start)
    remark = remark_above(whole, int(np.flatnonzero(kept)[min(start, len(grid) - 1)]))
    is_open = header is None or len(header) == 1 < top.usual  # a lone cell may be a title
    if is_open and len(remark) == top.usual and all(map(is_text, remark)):
        header_rows, header, doubt = [], remark, None  # as numpy.savetxt writes it
    # Files joined end to end repeat their header. But 0,1,2 or a lone word may recur as data.
    line, text = None, None
    is_numbered = header and headers.are_labels(header) and all(map(is_number, header))
    if header_rows and not is_numbered and (top.numeric or top.usual > 1):
        line, text = int(grid.lines[header_rows[0]]), grid.rows[header_rows[0]]
    body = _without(grid[start:end], text)
    if not body:
        raise InputError("no rows of data")
    if header is not None:
        header = _fitted(header, body, top)
    size = len(header) if header else int(body.used.max())
    check_widths(body, size, top.usual, has_header=header is not None)
    skipped = [row for row in (*range(start), *range(end, len(grid))) if row not in header_rows]
    numeric = [index for index in top.numeric if index < size]
    return Layout(header, body, size, numeric, grid.left_out(skipped), comments, line, text, doubt)


def _without(grid: RawRows, row: str | None) -> RawRows:
    if row is None or row not in grid.rows:
        return grid
    return grid.where(np.array([each != row for each in grid.rows]))


@attrs.frozen
class _Top:
    """The first rows of a file, and what they say about the columns."""

    grid: RawRows
    rows: list[list[str]]
    usual: int  # how many cells a row of data has
    numeric: list[int]

    @classmethod
    def of(cls, grid: RawRows) -> "_Top":
        widest = int(grid.used[:_PROBE_ROWS].max())
        count = min(len(grid), _PROBE_ROWS, max(12, _PROBE_CELLS // widest))
        rows = [grid.cells(row, widest) for row in range(count)]
        counted = [row for row in range(count) if any(map(is_number, rows[row]))]
        counted = counted if 4 * len(counted) >= count or len(counted) > 1 else list(range(count))
        usual = max(statistics.multimode(grid.used[counted].tolist()))
        # The later rows are the least likely to be titles or headers.
        full = [rows[row] for row in counted if grid.used[row] >= usual]
        numeric = [i for i, cells in enumerate(zip(*full, strict=True)) if _mostly_numbers(cells)]
        return cls(grid, rows, usual, numeric)

    def count(self, cells: Sequence[str]) -> tuple[int, int]:
        """How many numbers and how many words a row has in the columns of numbers."""
        there = [cells[index] for index in self.numeric if index < len(cells)]
        words = [cell for cell in there if is_text(cell)]
        slips = sum(map(is_slip, words))
        return sum(map(is_number, there)) + slips, len(words) - slips

    def find_header(self, named: Sequence[str]) -> tuple[int | None, int, Unsure | None]:
        """The header's row, if there is one, the first row of data, and any doubt about that."""
        below_levels = next((r + 1 for r in range(2, _MOST_LEVELS + 1) if self._names_index(r)), 0)
        rows = range(below_levels or self._end_of_details(), len(self.rows))
        first = next((row for row in rows if self._is_data(row)), None)
        if first is None:
            first = int(np.argmax(self.grid.used[: len(self.rows)] >= self.usual))
            asked = [r for r, cells in enumerate(self.rows[:10]) if holds_names(cells, named)]
            if self.usual == 1 and len(self.rows) > 2 and " " in self.rows[0][0]:
                first = next((r for r in (1, 2) if self.grid.follows_gap(r)), 0)
            first = asked[0] if asked else first
            verdict = bool(asked) or headers.names_text(self.rows[first:], self.grid[first:], named)
            return _judged(first, verdict)
        headings = [row for row in range(first + 1) if row != below_levels - 1]
        asked = [row for row in headings if holds_names(self.rows[row], named)]
        above = [r for r in range(first) if r == below_levels - 2 or self._may_be_header(r)]
        if asked or above:
            row = max(asked or above, key=self._merit)
            start = max(row + 1, below_levels)
            while start < first and self._continues_header(start):
                start += 1
            if not asked and self._may_title_numbers(row, start):
                verdict = headers.numbers_columns(self.rows[start:], self.grid[start:])
                return _judged(start, verdict, row)
            return row, start, None
        start = 0
        while start < first and self._is_title(start):
            start += 1
        return _judged(start, headers.numbers_columns(self.rows[start:], self.grid[start:]))

    def names(self, row: int, start: int) -> tuple[list[str], list[int]]:
        """The names in the header's row, and the rows that gave them. The data begin at `start`.

        Where names repeat, the header's other rows tell them apart, as in "Close AAA".
        """
        names, used = self.grid.cells(row), [row]
        levels = [r for r in range(start) if r == row or self._is_level(r, row)]
        filled = [name for name in names if name]
        if len(levels) > 1 and (len(set(filled)) < len(filled) or not all(names[1:])):
            # A merged cell has its text in the first of its columns.
            spans = [itertools.accumulate(self.rows[r], _last_filled) for r in levels[:-1]]
            parts = zip(*spans, self.rows[levels[-1]], strict=True)
            long = [" ".join(filter(None, each)) for each in parts][: self.usual]
            if len(set(long)) > len(set(names)):
                names, used = long, levels
        if self._names_index(start - 1):
            labels = self.grid.cells(start - 1)
            names, used = labels + names[len(labels) :], [*used, start - 1]
        return names, used

    def _is_level(self, row: int, header: int) -> bool:
        """Whether a row is another level of the header, and not a title, units or a rule."""
        gaps = np.diff(self.grid.lines[min(row, header) : max(row, header) + 1]) > 1
        words = [self.rows[row][index] for index in self.numeric if self.rows[row][index]]
        is_named = any(word[0].isalnum() for word in words) and self.grid.used[row] > 1
        return is_named and not gaps.any() and self.grid.delimiter != " "

    def _names_index(self, row: int) -> bool:
        """Under a header of several rows, pandas gives the index a row such as "Date,,,"."""
        if not 2 <= row < len(self.rows) - 1 or 2 * self.grid.used[row] > self.usual:
            return False
        if not self.numeric or self.grid.used[row - 1] < self.usual or self.grid.used[row - 2] < 2:
            return False
        # Dates begin just below it, or the names two rows up repeat, as those of a level do.
        dated = [cells[0][:1].isdigit() for cells in self.rows[: row + 4]]
        level = self.rows[row - 2][1 : self.usual]
        repeats = all(map(is_text, level)) and len(set(level)) < len(level)
        is_edge = all(dated[row + 1 :]) and not any(dated[row - 2 : row + 1])
        return is_text(self.rows[row][0]) and not dated[row] and (is_edge or repeats)

    def _may_title_numbers(self, row: int, start: int) -> bool:
        """A title as wide as a narrow table may pass for its header, above pandas' 0, 1, 2, ..."""
        is_title = self._is_detached(row) or (self.usual == 1 and _PHRASE.match(self.rows[row][0]))
        cells = [cell for cell in self.rows[start] if cell]
        return bool(is_title) and cells == [str(index) for index in range(len(cells))]

    def _end_of_details(self) -> int:
        """Lines such as "Rows,3", with a gap and a header below them, only look like data."""
        pairs = 0
        for row, cells in enumerate(self.rows[: len(self.rows) // 2]):
            pairs += self._is_data(row)
            if pairs > _MOST_DETAILS or self.grid.used[row] > 2 or not is_text(cells[0]):
                break
            below = self.rows[row + 1][: self.usual]
            if self.grid.follows_gap(row + 1) and self.numeric and all(map(is_text, below)):
                return row + 1 if pairs and below != self.rows[0] else 0
        return 0

    def _is_data(self, row: int) -> bool:
        numbers, words = self.count(self.rows[row])
        if self.grid.used[row] != self.usual and (words or self.grid.used[row] < self.usual):
            return False
        return numbers > words and not (words and headers.are_labels(self.rows[row]))

    def _may_be_header(self, row: int) -> bool:
        used, cells = self.grid.used[row], self.rows[row]
        if not self.count(cells)[1] and not (used < self.usual and self._is_indexed(row)):
            return False
        if cells[0].count(" ") > 1 and self._is_detached(row):
            return False  # a title
        if used == 1 < self.usual:
            return self.usual == 2 and self._is_indexed(row)
        if self.grid.delimiter == " " and used != self.usual:  # a title's words are cells too
            names_rows = 0 not in self.numeric or self._is_indexed(row)
            if used > self.usual or (self._is_detached(row) and not names_rows):
                return False
        return bool(used >= self.usual - 1 or 2 * used > self.usual)

    def _is_detached(self, row: int) -> bool:
        """Whether a gap follows the row, in a file that is not double-spaced."""
        gaps = np.diff(self.grid.lines[row : row + 3]) > 1
        return gaps.tolist() in ([True], [True, False])

    def _is_indexed(self, row: int) -> bool:
        """Whether the row has no cell for a column that counts the rows below it."""
        below = [cells[0] for cells in self.rows[row + 1 :]]
        short = self.grid.rows[row].count(SEPARATOR) + 2 == self.usual
        return short and not is_number(self.rows[row][0]) and headers.counts_rows(below)

    def _merit(self, row: int) -> tuple[int, bool, int]:
        """The header has the most distinct names. Of equals it is the lowest, unless that one
        holds figures and comes straight after another, as data would."""
        names = {cell for cell in self.rows[row] if cell and cell[0] not in "(["}
        leads = row == 0 or self.grid.follows_gap(row) or not self._may_be_header(row - 1)
        return (
            min(len(names) + self._is_indexed(row), self.usual),
            leads or not self._has_figures(row),
            row,
        )

    def _has_figures(self, row: int) -> bool:
        """True of "about 5", and not of "Week 5"."""
        there = [self.rows[row][index] for index in self.numeric]
        return any(_FIGURE.search(cell) and not cell[0].isupper() for cell in there)

    def _continues_header(self, row: int) -> bool:
        """Whether the row holds units, more names, or a rule of dashes."""
        if self.usual > 1 and all(map(_RULE.fullmatch, self.rows[row])):
            return True
        return self.count(self.rows[row])[1] > 0 and not self._has_figures(row)

    def _is_title(self, row: int) -> bool:
        cells = self.rows[row]
        if not any(map(is_text, cells)):
            return False
        return self.stands_apart(row) and (self.count(cells)[0] == 0 or 0 in self.numeric)

    def stands_apart(self, row: int) -> bool:
        """Whether a row without numbers is more than a name whose values are missing."""
        cells = self.grid.cells(row)
        return bool(
            self.count(cells)[1]
            or (self.grid.delimiter and self.grid.rows[row].count(SEPARATOR) + 1 < self.usual)
            or _is_footnote(cells[0])
            or (len(cells) == 1 and row + 1 < len(self.grid) and self.grid.follows_gap(row + 1))
        )


def _judged(
    row: int, verdict: bool | Unsure, above: int | None = None
) -> tuple[int | None, int, Unsure | None]:
    if verdict is True:
        return row, row + 1, None
    return above, row, verdict or None


def _last_filled(earlier: str, cell: str) -> str:
    return cell or earlier


def _is_footnote(cell: str) -> bool:
    return cell.startswith(("*", "(")) or bool(FOOTNOTE.match(cell))


def _mostly_numbers(cells: Sequence[str]) -> bool:
    numbers = sum(map(is_number, cells))
    return numbers > 0 and (numbers == len(cells) or numbers >= sum(map(is_text, cells)))


def _start_of_notes(grid: RawRows) -> int:
    """After the last gap, a line such as "Source: census, 2020" ends the table."""
    last = range(len(grid) - 1, max(0, len(grid) - _MARGIN_ROWS), -1)
    row = next(filter(grid.follows_gap, last), 0)
    first = grid.cells(row)[0]
    return row if row and FOOTNOTE.match(first) and ":" in first else len(grid)


def _end_of_rows(grid: RawRows, top: _Top, start: int) -> int:
    """Where the footnotes begin, whatever their wording."""
    end = _start_of_notes(grid)
    for row in range(end - 1, max(start, len(grid) - _MARGIN_ROWS), -1):
        cells = grid.cells(row)
        numbers, words = top.count(cells)
        is_prose = " " in cells[0] or bool(_is_footnote(cells[0]))
        is_spaced_prose = grid.delimiter == " " and words > numbers
        if not is_text(next(filter(None, cells))) or (numbers and not is_spaced_prose):
            break
        is_remark = (words and is_prose) or is_spaced_prose or (is_prose and grid.follows_gap(row))
        if len(cells) >= top.usual and not (is_remark and (words or top.usual == 1)):
            break
        if grid.follows_gap(row) or (top.stands_apart(row) and (is_prose or words)):
            end = row
    return end


def _fitted(header: list[str], body: RawRows, top: _Top) -> list[str]:
    """The header, with empty cells for the columns that it does not name."""
    if len(header) == top.usual - 1 and all(header):
        firsts = [body.cells(row)[0] for row in range(min(len(body), len(top.rows)))]
        # R's write.table keeps the row numbers of a frame that was sorted or filtered.
        from_r = body.delimiter in (" ", "\t") and all(map(str.isdigit, firsts))
        named_rows = (from_r or 0 not in top.numeric) and len(set(firsts)) == len(firsts)
        if headers.counts_rows(firsts) or named_rows:
            return ["", *header]
        raise refusal(
            body.lines[0],
            body.rows[0],
            f"has more cells than the header {shown(joined(header))}: name every column",
        )
    return header


def check_widths(body: RawRows, size: int, usual: int, *, has_header: bool) -> None:
    """A row of another length may have its cells under the wrong names."""
    expected = size if has_header else usual
    wrong = body.used != expected if body.delimiter == " " else body.used > expected
    if not has_header and body.delimiter != " ":  # empty cells at the end still count
        wrong &= body.used > body.rows[0].count(SEPARATOR) + 1
    if wrong.any():
        row = int(wrong.argmax())
        raise refusal(
            body.lines[row],
            body.rows[row],
            f"has {body.used[row]} cells where the table has {expected}: "
            "correct the line, or put quotation marks around a cell that holds the separator",
        )
