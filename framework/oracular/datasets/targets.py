"""Checks the targets and weights of training rows, and finds the rows that have no label."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.datasets.features import NO_TEXT, Feature, category, spellings
from oracular.datasets.matrices import LARGEST_VALUE
from oracular.errors import InputError
from oracular.sheets import Column, Sheet

Label: TypeAlias = bool | int | float | str

MOST_CLASSES = 1000


def targets_in(sheet: Sheet, column: Column, classifies: bool) -> NDArray[Any]:
    """A column as (rows,) numbers or text, with NaN or None where a label is missing."""
    if column.is_numeric or not classifies:
        return Feature(column.name).numbers(sheet, column)
    return np.array([None if text in NO_TEXT else text for text in spellings(column)], object)


def known_targets(targets: ArrayLike) -> tuple[NDArray[Any], Bools]:
    """The targets that are not NaN, None or pandas' NA, and a mask of the rows that have them."""
    given = np.asarray(targets)
    if given.dtype.kind == "U" and not isinstance(targets, np.ndarray):
        cells = np.asarray(targets, object)  # among strings, NumPy has spelt NaN as "nan"
        given = given if all(isinstance(cell, str) for cell in cells.flat) else cells
    if given.ndim != 1 and given.shape[1:] != (1,):
        raise InputError(f"there must be one target for each row, not the shape {given.shape}")
    given = given.ravel()
    is_known = (
        np.array(list(map(_is_known, given)), bool) if given.dtype == object else given == given
    )
    if is_known.all():
        return given, is_known
    if not is_known.any():
        raise InputError("every target is missing (blank or NaN)")
    known = given[is_known]
    # Only the gaps made objects of booleans or numbers.
    return known if isinstance(known[0], str) else np.array(known.tolist()), is_known


def _is_known(label: Any) -> bool:
    if isinstance(label, str):
        return True
    return label is not None and isinstance(same := label == label, bool | np.bool_) and bool(same)


def training_rows(
    targets: Any, sample_weight: ArrayLike | None, count: int
) -> tuple[Ints, NDArray[Any], Floats | None, int]:
    """Picks, out of `count` rows, those that have a label and some weight.

    Returns their indices, their targets, their weights (None if all are 1), and the number of rows
    with no label.
    """
    known, is_known = known_targets(targets)
    if len(is_known) != count:
        raise InputError(f"there are {count} rows, but targets for {len(is_known)}")
    rows, unlabelled = np.flatnonzero(is_known), count - len(known)
    if sample_weight is None:
        return rows, known, None, unlabelled
    try:
        weights = np.asarray(sample_weight, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers: {error}") from error
    if weights.shape not in ((count,), ()):
        raise InputError(f"there are {count} rows, but sample_weight has the shape {weights.shape}")
    weights = np.broadcast_to(weights, count)[rows]
    if not ((weights >= 0) & (weights < LARGEST_VALUE)).all():
        raise InputError("sample_weight must be finite, and not negative")
    if not (used := weights > 0).any():
        raise InputError("sample_weight is zero for every row")
    return (
        rows[used],
        known[used],
        None if (weights[used] == 1).all() else weights[used],
        unlabelled,
    )


def unlabelled_note(count: int, which: str = "") -> list[str]:
    """A note on that many rows with no label, or no note if there are none."""
    rows = "row with no label is" if count == 1 else "rows with no label are"
    return [f"{count:,} {which}{rows} left out"] if count else []


def numbered(
    targets: NDArray[Any], rows: Ints, classifies: bool
) -> tuple[NDArray[Any], tuple[Label, ...]]:
    """Class numbers and the classes, or real values and no classes. `rows` serve a message."""
    try:
        given = targets if classifies else targets.astype(float)
        if (
            given.dtype.kind == "f"
            and not (fine := np.abs(given, dtype=float) < LARGEST_VALUE).all()
        ):
            raise ValueError(f"that of row {rows[fine.argmin()] + 1} is {given[fine.argmin()]}")
        if not classifies:
            return given, ()
        found, numbers = np.unique(given, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"the targets cannot be used: {error}") from error
    labels = found.tolist()
    if len(labels) < 2:
        raise InputError(f"the target has only one class, {labels[0]!r}: two are needed")
    if len(labels) > min(MOST_CLASSES, max(20, len(given) // 2)):
        raise InputError(
            f"the target has {len(labels):,} different values in {len(given):,} rows, which is too "
            f"many to be classes (the limit is {MOST_CLASSES:,}): for a quantity use least-squares"
        )
    return numbers, tuple(int(x) if isinstance(x, float) and x % 1 == 0 else x for x in labels)


def class_numbers(labels: NDArray[Any], classes: Sequence[Label]) -> Ints:
    """Each label's place among a model's classes, however it is spelt, or −1."""
    places = {category(_spelt(label)): at for at, label in enumerate(classes)}
    if set(classes) == {0, 1}:  # which is also true of False and True
        places |= {"false": 0, "true": 1, "0": 0, "1": 1}
    places |= {_spelt(label): at for at, label in enumerate(classes)}
    words = map(_spelt, labels.tolist())
    return np.array([places.get(word, places.get(category(word), -1)) for word in words])


def _spelt(label: Label) -> str:
    if isinstance(label, str | bool):
        return str(label)
    return str(int(label) if label % 1 == 0 else label)
