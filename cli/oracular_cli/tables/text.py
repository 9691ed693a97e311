"""Turns the bytes of a text file into rows."""

import csv
import re
from collections.abc import Iterator

import numpy as np

from oracular import InputError
from oracular.spelling import is_number
from oracular_cli.tables.delimiters import find_delimiter
from oracular_cli.tables.grid import SEPARATOR, RawRows, joined, refusal

_NARROW, _WIDE = (
    ["utf_8", "utf_16", "utf_32", "cp1252"],
    ["utf_16", "utf_32", "utf_16_le", "utf_16_be"],
)
_DECLARATION = re.compile(r'"?sep=([^\w\n"])"?[,;\t ]*', re.IGNORECASE)
_WORD = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|([^ \t]+)')
_COMMENT = re.compile(r"\s*#+\s")


def decode(content: bytes) -> str:
    """Return a file's bytes as text, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    import charset_normalizer

    # The library judges text as prose, which a table is not, so it may judge only the byte order.
    encodings, sample = (_WIDE, 512) if b"\0" in content[:4] else (_NARROW, 1)
    match = charset_normalizer.from_bytes(
        content, 1, sample, threshold=100, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)) or SEPARATOR in text:
        raise InputError("not a table: save it as CSV in UTF-8, as xlsx or as npy")
    return text.replace("\ufeff", "")  # files joined end to end each bring a byte-order mark


def lines_of(text: str) -> list[str]:
    """Return the lines of a text with Unix, Windows or old Mac line ends."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def split(text: str, width: int | None) -> RawRows:
    """Split a text into rows and cells. An expected `width` helps to find the separator."""
    lines = lines_of(text.rstrip("\x1a"))
    if declared := _DECLARATION.fullmatch(lines[0]):
        delimiter, lines[0] = declared[1], ""
    else:
        delimiter = find_delimiter("\n".join(lines), width)
    return RawRows.of(rows_of(lines, delimiter), np.arange(1, len(lines) + 1), delimiter)


def rows_of(lines: list[str], delimiter: str) -> list[str]:
    """One row for each line."""
    if delimiter == " ":
        return _split_at_spaces(lines)
    return list(_split_at(delimiter or SEPARATOR, lines if delimiter else _with_gaps_marked(lines)))


def _with_gaps_marked(lines: list[str]) -> list[str]:
    """Programs write "" for a missing number in a lone column, to tell it from an empty row."""
    return [
        "NA" if line == '""' and any(map(is_number, lines[max(at - 1, 0) : at + 2])) else line
        for at, line in enumerate(lines)
    ]


def _split_at(delimiter: str, lines: list[str]) -> Iterator[str]:
    """The further lines of a quoted cell become empty rows."""
    remaining = iter(lines)
    pending: list[str] = []
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended
        while (line := pending.pop() if pending else next(remaining, None)) is not None:
            yield line + "\n"
        ended = True

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=True)
    number = 0
    for line in remaining:
        number += 1
        if '"' not in line or _COMMENT.match(line):
            yield line.replace(delimiter, SEPARATOR)
            continue
        pending.append(line)
        before = reader.line_num
        try:
            cells = next(reader)
            further = reader.line_num - before - 1
            if further or ended:  # a stray quotation mark must not swallow the rows after it
                span = lines[number - 1 : number + further]
                list(csv.reader(span, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            why = "opens a quotation mark that is not closed, or a very long cell: correct it"
            raise refusal(number, line, why) from error
        yield joined(cells)
        yield from [""] * further
        number += further


def _split_at_spaces(lines: list[str]) -> list[str]:
    # In aligned columns, a name may hold single spaces.
    sample = [line.strip() for line in lines[:200] if re.search(r"\d\s*$", line)]
    gap = re.compile(r"\s{2,}|\t")
    aligned = [gap.split(line) for line in sample]
    top = [line for line in lines[:200] if line.strip()]
    if 2 * sum("\t" in line and '"' not in line for line in top) > len(top) or (
        len({len(cells) for cells in aligned}) == 1
        and len(aligned[0]) > 1
        and not any(re.search(r'\d [-+.\d]|"', cell) for cells in aligned for cell in cells)
        and any(" " in cell for cells in aligned for cell in cells)
    ):
        return [gap.sub(SEPARATOR, line.strip()) for line in lines]
    return [_words(line) for line in lines]


def _words(line: str) -> str:
    if comment := _COMMENT.match(line):
        return "# " + _words(line[comment.end() :].lstrip("# \t"))
    if '"' not in line and line.isascii():
        return joined(line.split())
    return joined(quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(line))
