"""How one cell is spelled: numbers in either convention, missing values, and guarded text."""

import math
import re
import string
from collections.abc import Iterable

_MISSING = frozenset(
    {"", "-", "--", "–", "—", ".", "..", "?", "na", "n/a", "n.a.", "nan", "-nan", "null", "none"}
    | {"<na>", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "\\n", "missing"}
    | {f".{letter}" for letter in string.ascii_lowercase}  # Stata's
)
_PLAIN = str.maketrans("−–－\u00a0\u202f\u2009’'０１２３４５６７８９．，", "---     0123456789.,")
_SLIP = re.compile(
    r"[-+<>~≈(\s]*+\d++[.,]\d++[^\d\0]*|\(\d+\)|\d++-|\[++[-+\d.e]+\]*|[-+\d.e]++\]+"
    r"|(?i:about|approx(?:\.|imately)?|around|roughly|circa|ca\.?)[. ][-+]?\d[\d.,]*+[^\d\0]*"
)
# Every number, missing value and slip matches this, between the NULs that join many cells.
_NOT_A_WORD = re.compile(
    r"\0(?![A-Za-z]++[0-9_]|[0-9]++[A-DF-Za-df-z])(\s*+(?:"
    r"[-+−–－$€£¥\s'’]*+(?:(?i:inf(?:inity)?)|[\d\s.,'’．，]*+(?:[eE][-+−–－]?\d+)?)[\s'’%$€£¥]*+"
    rf"|{_SLIP.pattern}|(?i:{'|'.join(map(re.escape, sorted(_MISSING)))}))\s*+)(?=\0)"
)

FOOTNOTE = re.compile(r"(?:sources?|notes?|generated|exported|end of)\b", re.IGNORECASE)
COMMENT_MARKS = "#/%`"
COMMENT = re.compile(r"[ \t]*(?:(?:#+|//|%)[ \t]+(?=\S)|```)")


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} ]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    decimals = r"\d*" if mark == "." else r"\d+"  # "2." is a number, and "2," is prose
    fraction = rf"(?:[{mark}]{decimals})?"
    # With an exponent there are no thousands, so 1,234e-05 is in no doubt.
    digits = rf"(?:{grouped}){fraction}|(?:\d+{fraction}|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"(?:[$€£¥] ?)?([-+]?)[$€£¥]?({digits}|(?i:inf|infinity)) ?([%$€£¥]?)", re.A)


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_OTHER_MARK = {".": ",", ",": "."}

# A spreadsheet runs text that starts with one of =+-@, and this reader skips comments.
_NEEDS_GUARD = re.compile(r"'*\s*(?:[=+\-@#]|// |% |```)")
_START = re.compile(r"\W*+(?:\d|(?i:inf))")
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.A)


def read_with(cell: str, mark: str) -> float:
    """The cell's value if `mark` is its decimal mark, or else NaN."""
    if not (match := _PATTERNS[mark].fullmatch(cell.strip().translate(_PLAIN))):
        return math.nan
    sign, digits, unit = match.groups()
    value = float(sign + digits.replace(_OTHER_MARK[mark], "").replace(" ", "").replace(mark, "."))
    return value / 100 if unit == "%" else value


def number(cell: str, mark: str = ".") -> float:
    """The cell's value, or NaN. `mark` decides only where both readings are possible."""
    if not _START.match(cell):
        return math.nan
    if _PLAIN_NUMBER.fullmatch(cell) and (mark == "." or "." not in cell):
        return float(cell)
    value = read_with(cell, mark)
    return read_with(cell, _OTHER_MARK[mark]) if math.isnan(value) else value


def is_number(cell: str) -> bool:
    """Return whether a cell is a number, with either decimal mark."""
    return bool(_PLAIN_NUMBER.fullmatch(cell)) or not math.isnan(number(cell))


def is_missing(cell: str) -> bool:
    """Return whether a cell is blank, or a mark of a missing value such as NA or #DIV/0!."""
    return cell.strip().casefold() in _MISSING


def is_text(cell: str) -> bool:
    """Return whether a cell is neither a number nor a missing value."""
    return not is_missing(cell) and not is_number(cell)


def is_slip(cell: str) -> bool:
    """Return whether a cell that is not a number was meant as one, such as 1.5kg or (2)."""
    return bool(_SLIP.fullmatch(cell.strip()))


def maybe_not_words(cells: Iterable[str]) -> list[str]:
    """Return the cells that may be numbers, missing values or mistyped numbers.

    One search over all the cells is much faster than parsing each cell of a column of names.
    """
    return _NOT_A_WORD.findall("\0" + "\0".join(cells) + "\0")


def guarded(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet might run it."""
    risky = _NEEDS_GUARD.match(text) and not _PLAIN_NUMBER.fullmatch(text)
    return f"'{text}" if risky else text


def unguarded(cell: str) -> str:
    """Return a cell without outer spaces, and without the apostrophe that `guarded` adds."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell) else cell
