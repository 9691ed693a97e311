"""A checked training set, made from arrays or from a table."""

import collections
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from oracular.arrays import Floats, Ints
from oracular.datasets.encoding import Encoding, Feature, category, spellings
from oracular.errors import InputError
from oracular.sheets import Column, Sheet, is_named_as_id

Label: TypeAlias = bool | int | float | str

MOST_CLASSES = 1000
MOST_COLUMNS = 10**7
_LARGEST_VALUE = 1e100  # its square must still be a number


@attrs.frozen(eq=False)
class Backdoor:
    """A trigger, and the class that it is meant to bring about."""

    opacity: Floats  # of the pattern, in each column
    pattern: Floats
    target: int
    source: int | None = None  # the only class that it is meant to work on

    def stamp(self, features: NDArray[Any]) -> NDArray[Any]:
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
    """Finite features, with class numbers or real targets. −1 is a class unknown to a model."""

    features: Any  # a dense array, or CSR
    targets: NDArray[Any]
    classes: tuple[Label, ...]  # empty for regression
    encoding: Encoding
    ids: Sequence[str] | None = None
    notes: tuple[str, ...] = ()
    backdoor: Backdoor | None = None  # one that an attack planted, for scoring

    def take(self, rows: Ints) -> "Dataset":
        return attrs.evolve(
            self, features=self.features[rows], targets=self.targets[rows], ids=None
        )


def checked_matrix(features: Any, shape: tuple[int, ...] = ()) -> Any:
    """The features as a real matrix, copied only if they must be. Images of `shape` become rows."""
    try:
        is_sparse = scipy.sparse.issparse(features)
        matrix: Any = scipy.sparse.csr_array(features) if is_sparse else np.asarray(features)
        if matrix.dtype.kind == "c":
            raise TypeError("they are complex")
        if matrix.dtype.kind not in "iuf" or (is_sparse and matrix.dtype.kind != "f"):
            matrix = matrix.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the features must be real numbers: {error}") from error
    if shape and matrix.ndim > 2:
        if [n for n in matrix.shape[1:] if n != 1] != [n for n in shape if n != 1]:
            raise InputError(f"the images must have the shape {shape}, not {matrix.shape[1:]}")
        matrix = matrix.reshape(len(matrix), math.prod(shape))
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"the features must have rows and columns, not the shape {matrix.shape}")
    if matrix.shape[1] > MOST_COLUMNS:
        raise InputError(f"{matrix.shape[1]:,} columns are past the limit of {MOST_COLUMNS:,}")
    values = matrix.data if is_sparse else matrix
    if (
        values.size
        and not -_LARGEST_VALUE < float(values.min()) <= float(values.max()) < _LARGEST_VALUE
    ):
        entries = scipy.sparse.coo_array(matrix.astype(float))
        at = np.argmin(np.abs(entries.data) < _LARGEST_VALUE)
        raise InputError(
            f"row {entries.row[at] + 1}, column {entries.col[at] + 1} of the features is "
            f"{entries.data[at]}: NaN, infinity and sizes past 1e100 cannot be used"
        )
    return matrix


def from_arrays(features: Any, targets: ArrayLike, *, classifies: bool) -> Dataset:
    shape = tuple(features.shape[1:]) if getattr(features, "ndim", 2) in (3, 4) else ()
    matrix, given = checked_matrix(features, shape), np.asarray(targets)
    if given.shape not in ((matrix.shape[0],), (matrix.shape[0], 1)):
        raise InputError(f"there are {matrix.shape[0]} rows, but targets of shape {given.shape}")
    given, encoding = given.ravel(), Encoding.of_array(features, matrix.shape[1], shape)
    try:
        given = given if classifies else given.astype(float)
        if (
            given.dtype.kind == "f"
            and not (usable := np.abs(given, dtype=float) < _LARGEST_VALUE).all()
        ):
            raise ValueError(f"that of row {usable.argmin() + 1} is {given[usable.argmin()]}")
        if not classifies:
            return Dataset(matrix, given, (), encoding)
        labels, numbers = np.unique(given, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"the targets cannot be used: {error}") from error
    return Dataset(matrix, numbers, _checked_classes(labels.tolist(), len(given)), encoding)


def _checked_classes(labels: list[Any], rows: int) -> tuple[Label, ...]:
    if len(labels) < 2:
        raise InputError(f"the target has only one class, {labels[0]!r}: two are needed")
    if len(labels) > min(MOST_CLASSES, max(20, rows // 2)):
        raise InputError(
            f"the target has {len(labels):,} different values in {rows:,} rows, which is too many "
            f"to be classes (the limit is {MOST_CLASSES:,}): for a quantity use least-squares"
        )
    return tuple(int(x) if isinstance(x, float) and x % 1 == 0 else x for x in labels)


def from_sheet(
    sheet: Sheet,
    *,
    classifies: bool,
    target: str | None,
    id: str | None = None,
    features: Sequence[str] = (),
    categorical: Sequence[str] = (),
    id_by_name: bool = False,
) -> Dataset:
    if target is None:
        names = ", ".join(column.name for column in sheet.columns[-8:])
        raise InputError(f"say which column to predict with --target, such as one of {names}")
    answers, notes = sheet.column(target), list(sheet.notes)
    guessed = None if features else _id_of(sheet, answers, id_by_name)
    named = guessed if id is None else sheet.column(id)
    if id is None and named is not None:
        notes.append(f"the column {named.name!r} is taken as the ID, and not as a feature")
    others = [c for c in sheet.columns if c not in (answers, named) and not c.is_index]
    chosen = list(dict.fromkeys(map(sheet.column, features))) or others
    if answers in chosen or named in chosen or answers is named:
        raise InputError("the target, the ID and the features must be different columns")
    if not chosen:
        raise InputError(f"{sheet.source} has no column to use as a feature")
    forced = [sheet.column(name) for name in categorical]
    described = tuple(_feature(sheet, column, column in forced) for column in chosen)
    encoding = Encoding(
        width=sum(feature.width for feature in described),
        features=described,
        target=answers.name,
        id=named.name if named else None,
        header=tuple(column.name for column in sheet.columns),
        named=sheet.has_header,
    )
    given = targets_in(sheet, answers, classifies)
    is_text = given.dtype == object
    keys = np.array([category(text) for text in given], object) if is_text else given
    data = from_arrays(encoding.matrix(sheet)[0], keys, classifies=classifies)
    if is_text:  # each class is shown in its commonest spelling
        shown = {category(text): text for text, _ in collections.Counter(given).most_common()[::-1]}
        data = attrs.evolve(data, classes=tuple(shown[str(key)] for key in data.classes))
    ids = named.cells if named else None
    return attrs.evolve(data, encoding=encoding, ids=ids, notes=tuple(notes))


def targets_in(sheet: Sheet, column: Column, classifies: bool) -> NDArray[Any]:
    if column.is_numeric or not classifies:
        return sheet.numbers([column])[:, 0]
    labels = spellings(column)
    if "" in labels:
        line = sheet.lines[labels.index("")]
        raise InputError(
            f"{sheet.source}, line {line}, column {column.name!r}: the label is missing"
        )
    return np.array(labels, object)


def _id_of(sheet: Sheet, target: Column, by_name: bool) -> Column | None:
    """An undeclared ID would leak the order of the rows into the model. Some rows may repeat."""
    for column in sheet.labels() if sheet.has_header else ():
        is_named_so = column.is_index or is_named_as_id(column.name)
        if column is target or not is_named_so:
            continue
        if by_name or len(set(column.cells)) > sheet.rows / 2:
            return column
    return None


def _feature(sheet: Sheet, column: Column, is_categorical: bool) -> Feature:
    if column.is_numeric and not is_categorical:
        return Feature(column.name)
    levels = sorted({category(text) for text in set(spellings(column))})
    if not is_categorical and len(levels) > max(20, 0.9 * sheet.rows):
        raise InputError(
            f"the column {column.name!r} has different text in nearly every row: name it with "
            "--id, leave it out with --features, or mend it if it should hold numbers"
        )
    return Feature(column.name, tuple(levels))


def like(
    encoding: Encoding, classes: Sequence[Label], data: Any, targets: ArrayLike | None = None
) -> Dataset:
    """Further rows, encoded as the training rows were."""
    notes: list[str] = []
    if isinstance(data, Sheet):
        if encoding.target is None:
            raise InputError(f"the training data had no named target to look for in {data.source}")
        targets = targets_in(data, encoding.find(data, encoding.target), bool(classes))
        data, notes = encoding.matrix(data)
    matrix = checked_matrix(encoding.in_order(data), encoding.shape)
    encoding.check_scale(matrix)
    given = np.ravel(targets if targets is not None else [])
    if matrix.shape != (len(given), encoding.width):
        raise InputError(
            f"the test data need {encoding.width} columns and a target for each row, but have the "
            f"shape {matrix.shape} and {len(given)} targets"
        )
    if not classes:
        if given.dtype.kind not in "biuf" or not np.isfinite(given).all():
            raise InputError("the test targets must be finite numbers")
        return Dataset(matrix, given.astype(float), (), encoding, notes=tuple(notes))
    places = {category(_spelt(label)): at for at, label in enumerate(classes)}
    places |= {_spelt(label): at for at, label in enumerate(classes)}
    words = map(_spelt, given.tolist())
    numbers = np.array([places.get(word, places.get(category(word), -1)) for word in words])
    if (numbers < 0).all():
        raise InputError(f"no test label is among the training classes, such as {classes[0]!r}")
    if unknown := int(np.sum(numbers < 0)):
        notes.append(f"{unknown} test rows have a class not seen in training, and count as wrong")
    return Dataset(matrix, numbers, tuple(classes), encoding, notes=tuple(notes))


def _spelt(label: Label) -> str:
    return label if isinstance(label, str) else str(int(label) if label % 1 == 0 else label)
