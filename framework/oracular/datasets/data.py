"""A checked training set, made from arrays or from a table."""

import re
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.bookkeeping import usable_features
from oracular.datasets import frames
from oracular.datasets.encoding import Encoding
from oracular.datasets.features import category, commonest_spellings, feature_of
from oracular.datasets.filling import Filling
from oracular.datasets.matrices import checked_matrix
from oracular.datasets.targets import (
    Label,
    class_numbers,
    known_targets,
    numbered,
    targets_in,
    training_rows,
    unlabelled_note,
)
from oracular.errors import InputError
from oracular.sheets import Column, Sheet, is_named_as_id

_ROW_LABELS = re.compile(r"(?i:row[._]?names)|Unnamed: 0(\.\d+)?")  # as R and pandas head them


@attrs.frozen(eq=False)
class Backdoor:
    """A trigger, and the class that it is meant to bring about."""

    opacity: Floats  # of the pattern, in each column
    pattern: Floats
    target: int
    source: int | None = None  # the only class that it is meant to work on

    def stamp(self, features: NDArray[Any]) -> NDArray[Any]:
        """Return (rows, columns) features with the trigger blended in, in the same dtype."""
        stamped = (1 - self.opacity) * features + self.opacity * self.pattern
        return np.asarray(
            stamped if features.dtype.kind == "f" else stamped.round(), features.dtype
        )

    def stamped(self, data: "Dataset") -> "Dataset":
        """The rows that it is meant to work on, with the trigger and their true labels."""
        chosen = data.targets != self.target if self.source is None else data.targets == self.source
        some = data.take(np.flatnonzero(chosen))
        return attrs.evolve(some, features=self.stamp(some.features))


@attrs.frozen(eq=False)
class Dataset:
    """The rows that a model trains on or is scored on.

    Attributes:
        features: A finite (rows, width) array or CSR matrix.
        targets: (rows,) class numbers, where −1 is a class unknown to a model, or real values.
        classes: The label of each class number. A regression has none.
        encoding: How the features were made from the user's columns.
        ids: The name of each row, if the table had an ID.
        notes: What was left out, filled or guessed.
        backdoor: One that an attack planted, for scoring.
        sample_weight: (rows,) positive weights, or None if all are 1.
        left_out: The indices, among the user's rows, of those with no label or no weight.
    """

    features: Any
    targets: NDArray[Any]
    classes: tuple[Label, ...]
    encoding: Encoding
    ids: Sequence[str] | None = None
    notes: tuple[str, ...] = ()
    backdoor: Backdoor | None = None
    sample_weight: Floats | None = None
    left_out: Ints = attrs.field(factory=lambda: np.zeros(0, np.intp))

    def take(self, rows: Ints) -> "Dataset":
        """A data set of those rows alone, numbered afresh and with no IDs."""
        return attrs.evolve(
            self,
            features=self.features[rows],
            targets=self.targets[rows],
            ids=None,
            sample_weight=self.weights_of(rows),
            left_out=self.left_out[:0],
        )

    def weights_of(self, rows: Ints | Bools) -> Floats | None:
        """The sample weights of those rows, or None if all are 1."""
        return None if self.sample_weight is None else self.sample_weight[rows]

    def given_rows(self, rows: Ints | slice = slice(None)) -> Ints:
        """The indices that these rows have among the user's, some of which may be left out."""
        count = len(self.targets) + len(self.left_out)
        return np.delete(np.arange(count), self.left_out)[rows]

    def for_given_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each of these rows, as one for each of the user's: 0 for a row left out."""
        return np.insert(values, self.left_out - np.arange(len(self.left_out)), 0)


def from_arrays(
    features: Any,
    targets: ArrayLike,
    *,
    classifies: bool,
    sample_weight: ArrayLike | None = None,
    row_by_row: bool = False,
) -> Dataset:
    """A training set from a (rows, columns) array or sparse matrix, or from an array of images.

    NaN is a missing number or label. With `row_by_row`, no row has a say in how another is
    encoded, as a certificate against poisoning requires.
    """
    shape = tuple(features.shape[1:]) if getattr(features, "ndim", 2) in (3, 4) else ()
    matrix = checked_matrix(features, shape)
    count, width = matrix.shape
    rows, given, weights, unlabelled = training_rows(targets, sample_weight, count)
    matrix = matrix if len(rows) == count else matrix[rows]
    has_medians = not (row_by_row or shape or scipy.sparse.issparse(matrix))
    filling = Filling.of(matrix, np.arange(width) if has_medians else None)
    encoding = Encoding(
        width + len(filling.marked),
        shape=shape,
        brightest=float(matrix.max()) if shape else None,
        filling=filling,
    )
    notes = unlabelled_note(unlabelled)
    if filling.marked:
        notes.append(f"missing values are filled, in {len(filling.marked):,} of the columns")
    return Dataset(
        filling.apply(matrix),
        *numbered(given, rows, classifies),
        encoding,
        notes=tuple(notes),
        sample_weight=weights,
        left_out=np.delete(np.arange(count), rows),
    )


def from_sheet(
    sheet: Sheet,
    targets: ArrayLike | None = None,
    *,
    classifies: bool,
    target: str | None,
    id: str | None = None,
    features: Sequence[str] = (),
    categorical: Sequence[str] = (),
    sample_weight: ArrayLike | None = None,
    row_by_row: bool = False,
) -> Dataset:
    """A training set from a table, whose targets are the column `target` or else `targets`.

    `id`, `features` and `categorical` name columns, as the options of a training problem do.
    `row_by_row` is as for `from_arrays`.
    """
    if target is None and targets is None:
        names = ", ".join(column.name for column in sheet.columns[-8:])
        raise InputError(f"say which column to predict with --target, such as one of {names}")
    answers, notes = sheet.column(str(target)) if targets is None else None, list(sheet.notes)
    named, chosen = _roles(sheet, answers, id, features, row_by_row, notes)
    forced = [sheet.column(name) for name in categorical]
    rows, given, weights, unlabelled = training_rows(
        targets_in(sheet, answers, classifies) if answers else targets, sample_weight, sheet.rows
    )
    used = sheet.take(rows)
    used_part = dict(zip(sheet.columns, used.columns, strict=True))
    described = tuple(feature_of(used_part[c], c in forced, notes) for c in chosen)
    encoding = Encoding(
        width=sum(feature.width for feature in described),
        features=described,
        target=answers.name if answers else None,
        id=named.name if named else None,
        header=tuple(column.name for column in sheet.columns),
        named=sheet.has_header,
    )
    matrix, on_gaps = encoding.unfilled(used)
    matrix = checked_matrix(matrix)
    measured = np.flatnonzero([source.kind != "category" for source in encoding.sources()])
    filling = Filling.of(matrix, None if row_by_row else measured)
    if answers and given.dtype == object:  # a file's labels may be typed in several ways
        keys = np.array([category(text) for text in given], object)
        numbers, found = numbered(keys, rows, classifies)
        shown = commonest_spellings(given)
        classes: tuple[Label, ...] = tuple(shown[str(key)] for key in found)
    else:
        numbers, classes = numbered(given, rows, classifies)
    return Dataset(
        filling.apply(matrix),
        numbers,
        classes,
        attrs.evolve(encoding, width=encoding.width + len(filling.marked), filling=filling),
        ids=used_part[named].cells if named else None,
        notes=(*notes, *unlabelled_note(unlabelled), *on_gaps),
        sample_weight=weights,
        left_out=np.delete(np.arange(sheet.rows), rows),
    )


def _roles(
    sheet: Sheet,
    answers: Column | None,
    id: str | None,
    features: Sequence[str],
    by_name: bool,
    notes: list[str],
) -> tuple[Column | None, list[Column]]:
    """The ID and the features. An undeclared ID would leak the order of the rows into the model."""
    guessed = [] if features else _ids_in(sheet, answers, by_name)
    named = next(iter(guessed), None) if id is None else sheet.column(id)
    for column in guessed:
        if column is named and id is None:
            notes.append(f"the column {column.name!r} is taken as the ID, and not as a feature")
        elif column is not named and not column.is_index:
            notes.append(f"the column {column.name!r} looks like an ID, and is not a feature")
    others = [c for c in sheet.columns if c not in (answers, named, *guessed) and not c.is_index]
    chosen = list(dict.fromkeys(map(sheet.column, features))) or others
    if not features:
        if sheet.source != frames.SOURCE:
            chosen = usable_features(sheet, others, strict=by_name)
        elif not by_name:  # a frame's columns were chosen in Python, so none is refused as doubtful
            chosen = [column for column in others if not column.counts_up] or others
        notes += sheet.notes_on_unused({*sheet.columns} - {*others} | {*chosen})
    if answers in chosen or named in chosen or (named and answers is named):
        raise InputError("the target, the ID and the features must be different columns")
    if not chosen:
        raise InputError(f"{sheet.source} has no column to use as a feature")
    return named, chosen


def _ids_in(sheet: Sheet, target: Column | None, by_name: bool) -> list[Column]:
    """The columns that name the rows. Some rows may repeat."""
    found = []
    for column in sheet.columns if sheet.has_header else ():
        labels_rows = column.is_index or _ROW_LABELS.fullmatch(column.name)
        if (
            column is not target
            and not column.is_ignored
            and (
                labels_rows
                or (
                    is_named_as_id(column.name)
                    and (by_name or len(set(column.cells)) > sheet.rows / 2)
                )
            )
        ):
            found.append(column)
    return found


def like(
    encoding: Encoding,
    classes: Sequence[Label],
    data: Any,
    targets: ArrayLike | None = None,
    role: str = "test",
) -> Dataset:
    """Further labelled rows, encoded as the training rows were.

    `data` is whatever `Encoding.encode` takes. A table may hold its own targets. `role` is what
    messages call the rows.
    """
    if targets is None and frames.is_frame(data):
        data = frames.as_sheet(data)
    if targets is None and isinstance(data, Sheet):
        if encoding.target is None:
            raise InputError(f"the training data had no named target to look for in {data.source}")
        targets = targets_in(data, encoding.find(data, encoding.target), bool(classes))
    matrix, notes = encoding.encode(data)
    notes = [*(data.notes if isinstance(data, Sheet) else ()), *notes]
    given, is_known = known_targets(targets if targets is not None else [])
    if matrix.shape[0] != len(is_known):
        raise InputError(
            f"the {role} data need a target for each row, but have {matrix.shape[0]} rows and "
            f"{len(is_known)} targets"
        )
    if len(left_out := np.flatnonzero(~is_known)):
        matrix = matrix[np.flatnonzero(is_known)]
    notes = [
        *unlabelled_note(len(left_out), f"{role} "),
        *(f"in the {role} rows, {n}" for n in notes),
    ]
    if classes:
        given = class_numbers(given, classes)
        if (given < 0).all():
            raise InputError(
                f"no {role} label is among the training classes, such as {classes[0]!r}"
            )
        if new := int(np.sum(given < 0)):
            fate = "count as wrong" if role == "test" else "are ignored"
            notes.append(f"{new} {role} rows have a class not seen in training, and {fate}")
    elif given.dtype.kind in "biuf" and np.isfinite(given).all():
        given = given.astype(float)
    else:
        raise InputError(f"the {role} targets must be finite numbers")
    return Dataset(matrix, given, tuple(classes), encoding, notes=tuple(notes), left_out=left_out)
