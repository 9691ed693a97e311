"""Finds the vectors in a table, and refuses those that the stated ball cannot have produced."""

import math

import attrs
import numpy as np

from oracular import InputError
from oracular.arrays import Floats
from oracular.ellipsoids.plausibility import FALSE_ALARMS, log_chance, log_tail
from oracular.games.problem import Names, Observations
from oracular.sheets import Column, Sheet, loosely


def vectors(sheet: Sheet, column: str | None, dim: int | None, se: str | None) -> Observations:
    """A named or lone column is one vector, as is one beside `se`. Otherwise each row is one."""
    numeric, labels = sheet.measurements(), sheet.labels()
    if se is not None:
        return _beside_errors(sheet, column, dim, sheet.column(se))
    if column is not None:
        return _one_column(sheet, sheet.column(column), labels, dim)
    if not numeric:
        raise InputError(f"{sheet.source} has no column of numbers")
    if len(numeric) == 1:
        return _one_column(sheet, numeric[0], labels, dim)
    if dim not in (None, len(numeric)):
        hint = ": name one with --column" if sheet.rows == dim else f", but dim is {dim}"
        raise InputError(f"{sheet.source} has {len(numeric)} columns of numbers{hint}")
    names = tuple(each.name for each in numeric)
    shown = ", ".join(names if len(names) <= 6 else (*names[:3], "...", names[-1]))
    rows = "the one row" if sheet.rows == 1 else f"each of {sheet.rows:,} rows"
    reading = f"{rows} is a vector of {len(names):,} (columns {shown})"
    beside, kept = {each.name: each.cells for each in labels}, Names(sheet.names_of(numeric))
    return Observations(sheet.numbers(numeric), reading, names, beside, names=kept)


def errors(sheet: Sheet, column: Column) -> Floats:
    """A column of standard errors."""
    values = sheet.numbers([column])[:, 0]
    for row in np.flatnonzero(values <= 0):
        raise InputError(
            f"{sheet.source}, line {sheet.lines[row]}, column {column.name!r}: a standard error "
            f"must be above zero, not {values[row]:g}"
        )
    return values


def same_errors(sheet: Sheet, name: str | None, stated: tuple[float, ...]) -> str | None:
    """The table's column of standard errors, if it has one. They must be the stated ones."""
    for column in sheet.columns:
        if sheet.has_header and loosely(column.name) == loosely(name or "se"):
            found = errors(sheet, column)
            if len(found) != len(stated) or not np.allclose(found, stated, rtol=1e-9, atol=0):
                raise InputError(
                    f"column {column.name!r} does not hold the standard errors that this result "
                    "was solved for, in the same order, so its bound would not hold: run again"
                )
            return column.name
    return None


def first_coordinates(found: Observations, count: int) -> Observations:
    """The same observations, laid out for estimates of their first coordinates."""
    if count == found.values.shape[1]:
        return found
    reading = f"{found.reading}, estimated up to coordinate {count:,}"
    if len(found.headings) > 1:
        return attrs.evolve(found, reading=reading, headings=found.headings[:count])
    labels = {name: cells[:count] for name, cells in found.labels.items()}
    return attrs.evolve(found, reading=reading, labels=labels)


def _beside_errors(sheet: Sheet, column: str | None, dim: int | None, se: Column) -> Observations:
    others = [sheet.column(column)] if column else sheet.measurements()
    others = [each for each in others if each is not se]
    if len(others) != 1:
        raise InputError(
            f"{sheet.source} has {len(others)} columns of estimates beside {se.name!r}"
            + (": name one with --column" if others else "")
        )
    if dim not in (None, sheet.rows):
        raise InputError(f"column {others[0].name!r} has {sheet.rows} numbers, but dim is {dim}")
    found = _one_column(sheet, others[0], sheet.labels(), None)
    # Each row has its own error, so new data must keep this order.
    words = (tuple(each.cells) for each in sheet.labels() if not each.is_index)
    rows = next((cells for cells in words if len(set(cells)) == sheet.rows), ())
    return attrs.evolve(
        found,
        names=attrs.evolve(found.names, rows=rows),
        reading=f"{found.reading}, with standard errors in column {se.name!r}",
        labels={**found.labels, se.name if sheet.has_header else "se": se.values},
    )


def _one_column(
    sheet: Sheet, chosen: Column, labels: list[Column], dim: int | None
) -> Observations:
    values = sheet.numbers([chosen])
    if dim == 1:
        reading = f"each of the {sheet.rows:,} numbers in column {chosen.name!r} is an observation"
    elif dim in (None, sheet.rows):
        values, reading = values.T, f"column {chosen.name!r} is one vector of {sheet.rows:,}"
    else:
        raise InputError(f"column {chosen.name!r} has {sheet.rows} numbers, but dim is {dim}")
    shown = {each.name: each.cells for each in labels if each is not chosen}
    observed = chosen.name if sheet.has_header else "observed"
    beside, kept = shown | {observed: values.ravel()}, Names(sheet.names_of([chosen]))
    return Observations(values, reading, ("estimate",), beside, names=kept)


def refuse_contradiction(
    distances: Floats, dim: int, radius: float, noise: float, sheet: Sheet
) -> None:
    """Tests the farthest vector, and all of them pooled, each at half the rate of false alarms."""
    count, farthest, limit = len(distances), int(distances.argmax()), (radius / noise) ** 2
    pooled = float(distances @ distances)
    if log_tail(distances[farthest] ** 2, dim, limit) < math.log(FALSE_ALARMS / 2 / count):
        subject = f"line {sheet.lines[farthest]}" if count > 1 else "the vector"
        found = f"{subject} lies {distances[farthest] * noise:.4g} from the centre"
    elif log_tail(pooled, count * dim, count * limit) < math.log(FALSE_ALARMS / 2):
        typical = math.sqrt(np.mean(distances**2)) * noise
        found = f"the {count:,} vectors lie {typical:.4g} from the centre, as a root mean square"
    else:
        return
    raise InputError(
        f"{sheet.source} contradicts radius {radius:g} and noise {noise:g}: {found}, where at most "
        f"about {noise * math.sqrt(dim + limit):.4g} is expected. "
        "Check --radius, --noise and --center"
    )


def refuse_unequal_contradiction(
    rows: Floats, deviations: Floats, radius: float, sheet: Sheet
) -> None:
    """The same, for rows on axes that each have their own noise."""
    if log_chance(rows, deviations, radius) < math.log(FALSE_ALARMS):
        raise InputError(
            f"{sheet.source} contradicts radius {radius:g} and its standard errors: the data lie "
            f"up to {np.linalg.norm(rows, axis=1).max():.4g} from the centre, which those errors "
            "cannot explain. Check --radius, --se and --center"
        )
