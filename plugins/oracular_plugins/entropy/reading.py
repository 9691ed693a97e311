"""Finds counts in a table, or makes them from a column of symbols."""

import collections
import itertools
import re

import numpy as np

from oracular import InputError
from oracular.arrays import Floats
from oracular.bookkeeping import ambiguous, odd_ones_out, refuse_doubtful, stem
from oracular.games.problem import Observations
from oracular.sheets import Column, Sheet, loosely

_COUNTS = re.compile(r"(.*[ _.-])?(counts?|freq(uency|uencies)?|abundances?|tally|times)|n")
_SYMBOLS = re.compile(r"(symbol|outcome|category|class|label|token|word|letter|state|draw|code)s?")
_NAMES = re.compile(
    r"(year|month|week|day|date|time|site|plot|station|sample|subject|patient|group|batch|run|"
    r"trial|replicate|rank)([ _.-]?(no\.?|number))?"
)
_TOTALS = re.compile(r"(.*[ _.-])?(totals?|sum)|totals?[ _.-].*")
_TAXA = re.compile(
    r"#? ?(z?otu|asv|(.*[ _])?sequence|taxon|taxa|taxonomy|species"
    r"|feature|gene|allele|symbol|word)s?([ _.-]?(id|name))?"
)
# A lineage, a sequence, a sequence's MD5 digest, or a Latin name.
_TAXON = re.compile(
    r".*\b[a-z]__.*|[ACGT]{20,}|[0-9a-f]{32}"
    r"|[A-Z][a-z]+[ _][a-z]{2,}(a|ae|i|is|us|um|ens|ans|or|ur)"
)
_NAMES_READ = 200
_NARROW = 4  # columns: in a wider table, 'n' or 'times' may well be a symbol
_MISSING = {"", "NA", "N/A", "NaN", "nan"}


def counts(
    sheet: Sheet, column: str | None, units: str, symbols: int | None, samples: int | None
) -> Observations:
    """Each row of a wide table is a sample. A named or lone column is one: counts, or symbols."""
    headings = (f"entropy ({units})",)
    numeric = _data_columns(sheet, symbols, samples) if column is None else [sheet.column(column)]
    if len(numeric) > 1:
        values = _whole(sheet, numeric)
        if not (filled := values.any(axis=1)).all():
            raise InputError(
                f"{sheet.source}, line {sheet.lines[filled.argmin()]}: every count is 0. Each row "
                "is read as a sample: if the samples are columns, give --transpose"
            )
        rows = "the one row" if sheet.rows == 1 else f"each of {sheet.rows:,} rows"
        reading = f"{rows} holds the counts of {len(numeric):,} symbols"
        used = set(numeric)
        labels = {each.name: each.cells for each in sheet.columns if each not in used}
        return Observations(values, reading, headings, labels, columns=numeric)
    chosen = _chosen(sheet, numeric)
    if _holds_counts(sheet, chosen, symbols, samples):
        reading = f"column {chosen.name!r} holds the counts of {sheet.rows:,} symbols"
        return Observations(_whole(sheet, [chosen]).T, reading, headings, columns=[chosen])
    if symbols is None:
        raise InputError("a column of symbols needs --symbols: how many are possible, seen or not")
    tally = _tally(sheet, chosen)
    reading = f"column {chosen.name!r} holds {sheet.rows:,} draws, of {len(tally):,} symbols"
    return Observations(tally[None], reading, headings, columns=[chosen])


def _data_columns(sheet: Sheet, symbols: int | None, samples: int | None) -> list[Column]:
    """The columns of numbers, less those that name a row or total it."""
    numeric = sheet.measurements()
    if not numeric or (_sums(numeric) == samples).all():
        return numeric
    for first in (each for each in sheet.columns if each.counts_up and not _is_name(each)):
        # Counts of 1, 2, 3, ... pass for row numbers, but those would not even out the totals.
        if first not in numeric and np.ptp(_sums([first, *numeric])) == 0:
            return [first, *numeric]
    if len(numeric) == 1:
        words = [each.cells for each in _words(sheet)]
        numbers_draws = numeric[0].counts_up and any(len(set(w)) < sheet.rows for w in words)
        return [] if numbers_draws and not _headed(_COUNTS, numeric[0]) else numeric
    if not sheet.is_transposed and (reason := _sign_of_symbols_as_rows(sheet, numeric, samples)):
        raise InputError(
            f"{sheet.source} seems to have a sample in each column, since {reason}: give "
            "--transpose, or name one sample with --column. If each row is a sample, label the "
            "rows in a first column headed 'sample'"
        )
    numeric = _without_total(sheet, [*itertools.dropwhile(_is_name, numeric[:-1]), numeric[-1]])
    counted = [each for each in numeric if _headed(_COUNTS, each)]
    if len(counted) == 1 < len(numeric) <= _NARROW:
        raise InputError(
            f"{sheet.source} could hold one sample, in column {counted[0].name!r}, or a sample in "
            "each row: give --column for the first, or rename that column for the second"
        )
    if len(numeric) > 1 and not (_sums(numeric) == samples).all():
        _refuse_bookkeeping(sheet, numeric, symbols)
    return numeric


def _without_total(sheet: Sheet, numeric: list[Column]) -> list[Column]:
    for end in (numeric[-1], numeric[0]) if len(numeric) > 1 else ():
        others = [each for each in numeric if each is not end]
        is_sum = len(others) > 1 and np.array_equal(end.values, _sums(others))
        is_total = _headed(_TOTALS, end)
        if is_sum and (is_total or _headed(_COUNTS, end)):
            return others
        if is_total:
            _whole(sheet, numeric)  # a bad cell is the likelier cause
            raise ambiguous(sheet, [end], "is not the sum of the others", "rename it")
    return numeric


def _refuse_bookkeeping(sheet: Sheet, numeric: list[Column], symbols: int | None) -> None:
    """Refuses columns that describe a sample, such as its depth or its number of species."""
    if odd := odd_ones_out(numeric, least=2):
        why = "may not count a symbol, since the other headings form a series"
        raise ambiguous(sheet, odd, why, "use a heading of that series")
    if symbols == len(numeric):
        return
    values, remedy = sheet.numbers(numeric), f"give --symbols {len(numeric)}"
    totals, seen = values.sum(axis=1, keepdims=True), np.count_nonzero(values, axis=1)[:, None]
    is_constant = (np.ptp(values, axis=0) == 0) & (values[0] > 0)
    later = np.arange(len(numeric))[::-1]
    # Each sign needs enough rows that counts would hardly show it by chance.
    signs = {
        "is the sum of the others": (2 * values == totals).all(axis=0)
        & (sheet.rows >= 4 or (sheet.rows >= 2 and totals.min() >= 20))
        & (len(numeric) > 2 and not is_constant.all() and np.ptp(totals) > 0),
        "is the number of columns after it": is_constant
        & (values[0] == later)
        & (sheet.rows >= 2 and later >= 3),
        "is the number of symbols seen": (values == seen - 1).all(axis=0)
        & (sheet.rows >= 3 and np.ptp(seen) > 0 and seen.max() > 3),
        "is the same in every row": is_constant
        & (values[0] > 1)
        & (sheet.rows >= 4 and 2 * is_constant.sum() < len(numeric)),
    }
    for why, marks in signs.items():
        if marks.any():
            raise ambiguous(sheet, [numeric[marks.argmax()]], why, remedy)
    if np.ptp(totals) > 0:  # bookkeeping would not even out the totals
        refuse_doubtful(sheet, numeric, "--symbols")


def _sign_of_symbols_as_rows(sheet: Sheet, numeric: list[Column], samples: int | None) -> str:
    """Why the table seems to be turned, as QIIME and phyloseq write it, or "" if it does not."""
    labels = sheet.labels()
    if any(_headed(_NAMES, each) for each in [*labels, numeric[0]]):
        return ""
    for each in labels:
        if _headed(_TAXA, each) and (each is not labels[0] or len(set(each.cells)) == sheet.rows):
            return f"it has a column {each.name!r}"
    names = list(labels[0].cells[:_NAMES_READ]) if labels else []
    row_stems, stems = set(map(stem, names)), {stem(each.name) for each in numeric}
    if row_stems and all(map(_NAMES.fullmatch, row_stems)):
        return ""
    is_series = len(row_stems) == 1 < sheet.rows and "" not in row_stems
    are_taxa = 2 * sum(bool(_TAXON.fullmatch(name)) for name in names) > len(names) > 1
    if are_taxa or (is_series and all(map(_TAXA.fullmatch, row_stems))):
        return f"its rows have names such as {names[0][:40]!r}"
    # Symbols are numbered in one series, and samples by group, as in gut1, gut2 and skin1.
    are_groups = is_series and len(stems) > 1 and all(s and not _TAXA.fullmatch(s) for s in stems)
    if are_groups or all(map(_NAMES.fullmatch, stems)):
        return f"its columns have names such as {numeric[0].name!r}"
    totals = {each.values.sum() for each in numeric}
    is_telling = len(numeric) > 2 or max(totals) >= 100 or totals == {samples}
    if len(totals) == 1 and is_telling and np.ptp(_sums(numeric)) > 0:
        return f"every column sums to {max(totals):,.0f}"
    return ""


def _words(sheet: Sheet) -> list[Column]:
    return [each for each in sheet.labels() if not each.is_numeric and not each.is_index]


def _sums(columns: list[Column]) -> Floats:
    return np.asarray(np.sum([each.values for each in columns], axis=0))


def _headed(pattern: re.Pattern[str], column: Column) -> bool:
    return bool(pattern.fullmatch(loosely(column.name)))


def _is_name(column: Column) -> bool:
    return _headed(_NAMES, column) or _headed(_SYMBOLS, column)


def _chosen(sheet: Sheet, numeric: list[Column]) -> Column:
    if len(found := numeric or _words(sheet)) != 1:
        raise InputError(f"{sheet.source} has no one column of counts or symbols: give --column")
    return found[0]


def _holds_counts(sheet: Sheet, chosen: Column, symbols: int | None, samples: int | None) -> bool:
    """Whole numbers could be either, and the wrong reading would give a plausible wrong answer."""
    if _headed(_COUNTS, chosen):
        return True
    if not chosen.is_numeric or _headed(_SYMBOLS, chosen):
        return False
    total = _whole(sheet, [chosen]).sum()
    if samples is not None and (total == samples) != (sheet.rows == samples):
        return bool(total == samples)
    if symbols is not None and sheet.rows > symbols >= chosen.values.max():
        return False
    if any(len(set(each.cells)) == sheet.rows for each in _words(sheet)):
        return True
    if samples not in (None, total):
        raise InputError(
            f"column {chosen.name!r} has {sheet.rows:,} numbers that sum to {total:,.0f}, "
            f"but samples is {samples:,}"
        )
    raise InputError(
        f"column {chosen.name!r} of {sheet.source} could hold counts of {total:,.0f} draws, or "
        f"{sheet.rows:,} drawn symbols: head it 'count' or 'symbol', or give --samples"
    )


def _whole(sheet: Sheet, columns: list[Column]) -> Floats:
    values = sheet.numbers(columns)
    for fault, bad in (("negative", values < 0), ("not a whole number", values % 1 != 0)):
        if bad.any():
            row, index = np.argwhere(bad)[0]
            raise InputError(
                f"{sheet.source}, line {sheet.lines[row]}, column {columns[index].name!r}: "
                f"the count {values[row, index]:g} is {fault}"
            )
    return values


def _tally(sheet: Sheet, column: Column) -> Floats:
    cells = [cell.strip() for cell in column.cells]
    if missing := [row for row, cell in enumerate(cells) if cell in _MISSING]:
        raise InputError(
            f"{sheet.source}, line {sheet.lines[missing[0]]}: the symbol is missing "
            f"({cells[missing[0]]!r}). Delete the row, or rename the symbol"
        )
    # 1 and 1.0 are one symbol, but long codes would merge as floats.
    as_numbers = (abs(column.values) < 2**53).all()
    tally = collections.Counter(column.values.tolist() if as_numbers else cells)
    return np.array(list(tally.values()), float)
