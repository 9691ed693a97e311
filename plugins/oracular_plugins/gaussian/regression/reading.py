"""Finds X and y in a table. The whole table is one observation."""

from collections.abc import Sequence

from oracular import InputError
from oracular.arrays import Floats
from oracular.games.problem import Observations
from oracular.sheets import Column, Sheet, loosely


def columns(sheet: Sheet, target: str | None, features: Sequence[str] | None) -> list[Column]:
    """Return the columns of X, and then y. By default y is the column called y, or the last."""
    numeric = sheet.measurements()
    if target is not None:
        y = sheet.column(target)
    elif numeric:
        y = next((each for each in numeric if loosely(each.name) == "y"), numeric[-1])
    else:
        raise InputError(f"{sheet.source} has no column of numbers")
    x = [sheet.column(name) for name in features] if features else numeric
    # With nothing else to explain y, a first column of 1, 2, 3, ... is a dose or a time.
    first = [each for each in sheet.columns if each.counts_up]
    if not (x := [each for each in x if each is not y] or [c for c in first if c is not y]):
        raise InputError(f"{sheet.source} has no column of numbers beside {y.name!r}")
    return [*x, y]


def observations(
    sheet: Sheet, found: Sequence[Column], data: Floats, *, is_random: bool
) -> Observations:
    """Return the (samples, dim + 1) `data` from the columns `found`, as one observation."""
    terms = [each.name for each in found[:-1]]
    reading = f"column {found[-1].name!r} on {len(terms):,} others, over {len(data):,} rows"
    # Unused columns of numbers get a note of their own.
    if unused := [each.name for each in sheet.columns if not (each.is_numeric or each.is_index)]:
        reading += f" (not used: {', '.join(unused)})"
    if is_random:
        reading += ". The bound is a mean over random designs, and is no bound for this X"
    else:
        terms.append("(intercept)")
    return Observations(data[None], reading, ("estimate",), {"term": terms}, columns=found)
