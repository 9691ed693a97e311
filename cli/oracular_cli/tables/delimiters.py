"""Finds what separates the cells of a text file."""

import itertools
import re
import statistics

from oracular import InputError
from oracular.spelling import FOOTNOTE, is_number
from oracular_cli.tables.grid import refusal

_SAMPLE_CHARACTERS, _SAMPLE_LINES = 1_000_000, 200
_HEADING_WORDS = 3
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*"')
_COMMENT = re.compile(r"\s*(?:#|//|% |```)")


class OneOrTwoError(InputError):
    """Lines such as 3,5 are one column of decimals or two of integers."""


def find_delimiter(text: str, width: int | None) -> str:
    """One of `,;|`, a tab, a space for any run of white space, or "" for a single column."""
    every = _QUOTED.sub(_masked, text[:_SAMPLE_CHARACTERS]).split("\n")
    numbered = [(n, line) for n, line in enumerate(every, 1) if line.strip()]
    if len(text) > _SAMPLE_CHARACTERS:
        numbered = numbered[:-1] or numbered
    plain = [(n, x) for n, x in numbered if not (_COMMENT.match(x) or FOOTNOTE.match(x))]
    numbered = (plain or numbered)[:_SAMPLE_LINES]
    lines = [line for _, line in numbered]
    body = _likely_data(lines)
    if not body:
        return ""
    found = [mark for mark in "\t;|," if 2 * sum(mark in line for line in body) >= len(body)]
    if "\t" in found and all(re.search(r"[,;]\s*\t|\t[,;]|^[^\t]*\t*$", x) for x in body):
        found = found[1:] or found  # mere padding
    if "\t" in found and _is_aligned([line for line in lines if "\t" in line]):
        return " "
    if len(found) > 1 and "," in found and all(_commas_in_numbers(x, r"[\s;|]+") for x in body):
        found.remove(",")
    if len(found) > 1:
        return _most_consistent(found, lines, body)
    if found and found != [","]:
        return found[0]

    first = next(n for n, line in numbered if line is body[0])
    above = every[first - 2].strip() if first > 1 else ""
    if all(is_number(line) for line in body):
        return _within_numbers(body, above, first, width)
    if not found:
        # Under one word, "type 1" and "type 2" are symbols, not a name beside its value.
        stems = {line.rstrip("0123456789") for line in body}
        is_coded = len(above.split()) == 1 and len(stems) == 1 < len(body)
        is_coded &= not stems & {"Q ", "+1 "}  # the row names that R quotes
        return " " if _is_spaced(body) and not is_coded else ""
    if all(_commas_in_numbers(line, r"\s+") for line in body) and not re.search(r",\S", above):
        all_numbers = all(is_number(word) for word in body[0].split())
        if all_numbers or (above and "," not in above) or body[0].count(",") > 1:
            return " " if _is_spaced(body) else ","
    return ","


def _masked(quoted: re.Match[str]) -> str:
    """What is quoted says nothing of the delimiter, beyond being a number or not."""
    return "+1" if is_number(quoted[0][1:-1]) else "Q" + "\n" * quoted[0].count("\n")


def _likely_data(lines: list[str]) -> list[str]:
    """Titles and footnotes are prose, so the lines that hold numbers have the say."""
    in_cells = [line for line in lines if any(map(is_number, re.split(r"[,;|\t]", line[:2000])))]
    in_either = [line for line in lines if line in in_cells or _has_spaced_numbers(line)]
    body = in_cells if 2 * len(in_cells) >= len(in_either) else in_either
    return body if len(body) > 1 or 4 * len(body) >= len(lines) else lines


def _has_spaced_numbers(line: str) -> bool:
    found = [is_number(word) for word in line[:2000].split()]
    return bool(found) and (2 * sum(found) >= len(found) or (found[-1] and len(found) <= 3))


def _commas_in_numbers(line: str, between: str) -> bool:
    words = re.split(between, line, maxsplit=50)[:50]
    return all(is_number(word) for word in words if "," in word)


def _is_aligned(lines: list[str]) -> bool:
    """Whether runs of tabs only line up the columns: the fullest rows then differ in their gaps."""
    rows = [[bool(cell.strip()) for cell in line.split("\t")] for line in lines]
    most = max(map(sum, rows))
    fullest = {tuple(itertools.compress(itertools.count(), r)) for r in rows if sum(r) == most}
    # With as many tabs on every line, the gaps are missing values, unless a header has them too.
    has_spaced_header = re.search(r"\S\t\t+\S", lines[0]) and sum(rows[0]) == most
    has_spaced_header = has_spaced_header and not any(map(is_number, lines[0].split("\t")))
    return len(fullest) > 1 and bool(len(set(map(len, rows))) > 1 or has_spaced_header)


def _is_spaced(body: list[str]) -> bool:
    """Tells columns between spaces from one column of names that hold spaces."""
    rows = [line.split(maxsplit=50)[:50] for line in body]
    if statistics.median_high(map(len, rows)) < 2:
        return False
    if len(rows) == 1 or all(len(word) == 1 for row in rows for word in row):
        return True
    return 2 * sum(any(map(is_number, row)) for row in rows) >= len(rows)


def _most_consistent(found: list[str], lines: list[str], body: list[str]) -> str:
    """The mark that most lines have equally often or, of equals, that sets most numbers apart."""

    def merit(mark: str) -> tuple[int, int]:
        count = statistics.mode(line.count(mark) for line in body)
        cells = (cell for line in body[:20] for cell in line[:2000].split(mark))
        return sum(line.count(mark) == count > 0 for line in lines), sum(map(is_number, cells))

    return max(found, key=merit)


def _within_numbers(body: list[str], above: str, first: int, width: int | None) -> str:
    """Each line can be read as one number, as 3,5 and 1 200 can. Is that what it is?"""
    lines = [line.strip() for line in body]
    mark = " " if any(" " in line for line in lines) else ","
    counts = {line.count(mark) + 1 for line in lines}
    if lines[0] == ",0":  # pandas' header for a series and its index
        return ","
    if len(counts) > 1 or counts == {1} or any(re.search(r"[, ]0\d", line) for line in lines):
        has_names = re.search(r",\S", above) and not _COMMENT.match(above)
        return "," if has_names else ""
    (count,) = counts
    if re.search(r",\S", above) or width == count:
        return mark
    is_heading = above and mark not in above and not _COMMENT.match(above)
    may_be_title = lines[0] == "0,1" or len(above.split()) > _HEADING_WORDS
    if width in (1, len(lines)) or (is_heading and not may_be_title):
        return ""
    if count > 2 or mark == " " or "," in above:
        return mark
    why = "may be one number or two: add a header line with a short name for each column"
    raise OneOrTwoError(*refusal(first, lines[0], why).args)
