"""Finds the vectors in a table, and refuses those that the stated ball cannot have produced."""

import math
import re
from collections.abc import Sequence

import attrs
import numpy as np

from oracular import InputError
from oracular.arrays import Floats
from oracular.bookkeeping import refuse_doubtful
from oracular.games.problem import Names, Observations
from oracular.sheets import Column, Sheet, loosely
from oracular_plugins.gaussian.plausibility import FALSE_ALARMS, log_chance, log_tail

_VARIANCE_WORDS = {"vi", "var", "variance", "variances"}
_VARIANCE_SYMBOLS = {"v", "v_i", "v.i", "s2", "s^2", "se2", "se^2", "sigma2", "sigma^2"}
_ERROR_WORDS = {"se", "sei", "sem", "sd", "std", "stderr", "stdev", "err", "error", "sigma"}
_RARE = 1e-3


def vectors(
    sheet: Sheet,
    column: str | None,
    dim: int | None,
    se: str | None,
    *,
    are_variances: bool = False,
) -> Observations:
    """Return the vectors in a table.

    A named `column` is one vector, as is a lone column of numbers, or the one beside the column of
    errors named `se`. Otherwise each row is a vector. `dim` is their length, if it is known.
    """
    numeric, labels = sheet.measurements(dim), sheet.labels(dim)
    if se is not None:
        return _beside_errors(
            sheet,
            column,
            dim,
            sheet.column(se),
            "variances" if are_variances else "standard errors",
        )
    if column is not None:
        return _one_column(sheet, sheet.column(column), labels, dim)
    if not numeric:
        raise InputError(f"{sheet.source} has no column of numbers")
    if len(numeric) == 1:
        return _one_column(sheet, numeric[0], labels, dim)
    if dim not in (None, len(numeric)):
        hint = ": name one with --column" if sheet.rows == dim else f", but dim is {dim}"
        raise InputError(f"{sheet.source} has {len(numeric)} columns of numbers{hint}")
    if dim is None:
        refuse_doubtful(sheet, numeric, "--dim")
    names = tuple(each.name for each in numeric)
    shown = ", ".join(names if len(names) <= 6 else (*names[:3], "...", names[-1]))
    rows = "the one row" if sheet.rows == 1 else f"each of {sheet.rows:,} rows"
    reading = f"{rows} is a vector of {len(names):,} (columns {shown})"
    beside, kept = {each.name: each.cells for each in labels}, Names(sheet.names_of(numeric))
    return Observations(sheet.numbers(numeric), reading, names, beside, names=kept, columns=numeric)


def _words(column: Column) -> set[str]:
    """Return the words of a heading, which may be joined as in std_err or samplingVar."""
    return set(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", column.name).casefold()))


def _says_variance(column: Column) -> bool:
    return bool(_words(column) & _VARIANCE_WORDS) and "sqrt" not in _words(column)


def _is_square_of(column: Column, other: Column) -> bool:
    """Compare to within rounding. Values that are all near 1 cannot be told from their squares."""
    with np.errstate(all="ignore"):
        is_square = np.allclose(column.values, other.values**2, rtol=0.02, atol=0)
        return bool(is_square and (other.values > 0).all() and np.ptp(np.log(other.values)) > 0.2)


def stated_errors(sheet: Sheet, column: Column, option: str) -> Floats:
    """Return the column that `option`, "se" or "variance", names, unless it holds the other."""
    others = [each for each in sheet.measurements() if each is not column]
    if option == "se":
        is_other = _says_variance(column) or loosely(column.name) in _VARIANCE_SYMBOLS
        is_other |= any(_is_square_of(column, each) for each in others)
    else:
        is_other = bool(_words(column) & {"se", "sei", "sem", "sd", "stderr", "std"})
        is_other &= not (_says_variance(column) or _words(column) & {"2", "sq", "squared"})
    if is_other:
        kind, flag = ("variances", "variance") if option == "se" else ("standard errors", "se")
        raise InputError(
            f"column {column.name!r} of {sheet.source} seems to hold {kind}: give it with "
            f"--{flag} in place of --{option}, or rename it if it does not"
        )
    return errors(sheet, column, "a standard error" if option == "se" else "a variance")


def refuse_errors_as_data(sheet: Sheet, columns: Sequence[Column], noise: float) -> None:
    """Raise InputError if one of a vector's `columns` seems to hold the errors of another.

    Its heading may say so. Or it is positive beside estimates of both signs, and varies much less
    than data with this `noise` would.
    """
    from scipy import special

    beside_signed = len(columns) == 2 and any(c.values.min() < 0 < c.values.max() for c in columns)
    named = [each for each in columns if _words(each) & (_ERROR_WORDS | _VARIANCE_WORDS)]
    named *= len(named) < len(columns)  # var_a and var_b are variables
    for column in (each for each in columns if each.values.min() > 0):
        is_steady = beside_signed and sheet.rows > 3 and column.values.max() < 1e100
        if is_steady:
            squares = sheet.rows * np.var(column.values) / noise**2
            is_steady = special.chdtr(sheet.rows - 1, squares) < _RARE
        if is_steady or column in named:
            flag = "--variance" if _says_variance(column) else "--se"
            raise InputError(
                f"column {column.name!r} of {sheet.source} seems to say how precise the estimates "
                f"are: give it with {flag} in place of --noise, leave it out with --ignore, or "
                f"give --dim {len(columns)} to read it as data"
            )


def errors(sheet: Sheet, column: Column, kind: str = "an error") -> Floats:
    """Return a column of standard errors or variances, (rows,), which must be positive."""
    values = sheet.numbers([column])[:, 0]
    for row in np.flatnonzero(values <= 0):
        raise InputError(
            f"{sheet.source}, line {sheet.lines[row]}, column {column.name!r}: {kind} "
            f"must be above zero, not {values[row]:g}"
        )
    return values


def same_errors(sheet: Sheet, name: str, stated: tuple[float, ...]) -> str | None:
    """Return the heading of the column of errors, if there is one. It must hold `stated`."""
    for column in sheet.columns:
        if sheet.has_header and loosely(column.name) == loosely(name):
            found = errors(sheet, column)
            if len(found) != len(stated) or not np.allclose(found, stated, rtol=1e-9, atol=0):
                raise InputError(
                    f"column {column.name!r} does not hold the standard errors that this result "
                    "was solved for, in the same order, so its bound would not hold: run again"
                )
            return column.name
    return None


def first_coordinates(found: Observations, count: int) -> Observations:
    """Return the observations, laid out for estimates of their first `count` coordinates."""
    if count == found.values.shape[1]:
        return found
    reading = f"{found.reading}, estimated up to coordinate {count:,}"
    if len(found.headings) > 1:
        return attrs.evolve(found, reading=reading, headings=found.headings[:count])
    labels = {name: cells[:count] for name, cells in found.labels.items()}
    return attrs.evolve(found, reading=reading, labels=labels)


def _beside_errors(
    sheet: Sheet, column: str | None, dim: int | None, se: Column, kind: str
) -> Observations:
    others = [sheet.column(column)] if column else sheet.measurements()
    others = [each for each in others if each is not se]
    others = others or [each for each in sheet.columns if each.counts_up and each is not se]
    if len(others) != 1:
        raise InputError(
            f"{sheet.source} has {len(others)} columns of estimates beside {se.name!r}"
            + (": name one with --column" if others else "")
        )
    if dim not in (None, sheet.rows):
        raise InputError(f"column {others[0].name!r} has {sheet.rows} numbers, but dim is {dim}")
    found = _one_column(sheet, others[0], [c for c in sheet.labels() if c is not se], None)
    # Each row has its own error, so new data must keep this order.
    words = (tuple(each.cells) for each in sheet.labels() if not each.is_index)
    rows = next((cells for cells in words if len(set(cells)) == sheet.rows), ())
    return attrs.evolve(
        found,
        names=attrs.evolve(found.names, rows=rows),
        reading=f"{found.reading}, with {kind} in column {se.name!r}",
        columns=[others[0], se],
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
    return Observations(values, reading, ("estimate",), beside, names=kept, columns=[chosen])


def refuse_contradiction(
    distances: Floats, dim: int, radius: float, noise: float, sheet: Sheet
) -> None:
    """Raise InputError if the (vectors,) `distances`, in standard deviations, are too large.

    It tests the farthest vector, and all of them pooled, each at half the rate of false alarms.
    """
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
    """Raise InputError if (rows, axes) data lie too far out for their (axes,) deviations."""
    if log_chance(rows, deviations, radius) < math.log(FALSE_ALARMS):
        raise InputError(
            f"{sheet.source} contradicts radius {radius:g} and its standard errors: the data lie "
            f"up to {np.linalg.norm(rows, axis=1).max():.4g} from the centre, which those errors "
            "cannot explain. Check --radius, --se and --center"
        )
