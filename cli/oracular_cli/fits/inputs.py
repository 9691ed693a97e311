"""Reads training, test and new data: a table, images, a SciPy .npz matrix, or svmlight text."""

import io
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from oracular import InputError
from oracular.datasets import images
from oracular.datasets.data import Dataset, like
from oracular.datasets.encoding import Encoding
from oracular.datasets.images import Images
from oracular.datasets.matrices import MOST_COLUMNS
from oracular.poisoning.problems import TrainingProblem
from oracular.sheets import Sheet
from oracular_cli.table_files import TableFile

_SVMLIGHT = {".svm", ".svmlight", ".libsvm"}
_SVMLIGHT_BYTES = 2**32


@attrs.frozen(eq=False)
class Sparse:
    """A sparse file. Only svmlight keeps its targets apart from its columns."""

    matrix: Any
    targets: NDArray[Any] | None = None

    def split(self, target: str | None) -> tuple[Any, NDArray[Any]]:
        """Return the features and the targets. For an .npz, `target` numbers a column from 1."""
        if self.targets is not None:
            return self.matrix, self.targets
        width = self.matrix.shape[1]
        if target is None or not target.isdecimal() or not 1 <= int(target) <= width:
            raise InputError(f"--target must be a column's number, from 1 to {width}, for an .npz")
        is_target = np.arange(width) == int(target) - 1
        return self.matrix[:, ~is_target], self.matrix[:, is_target].toarray().ravel()

    def features(self, encoding: Encoding) -> Any:
        """Return the matrix with the columns that a trained model's `encoding` expects."""
        if self.targets is not None:
            # svmlight states no width, and columns that training never saw have no weight.
            matrix = self.matrix.copy()
            matrix.resize(matrix.shape[0], encoding.unmarked_width)
            return matrix
        has_target = self.matrix.shape[1] == encoding.unmarked_width + 1
        return self.split(encoding.target)[0] if has_target else self.matrix


Source: TypeAlias = Sheet | Sparse | Images


def files_of(problem: TrainingProblem, *given: Path | None) -> list[Path | None]:
    """Everything that a run may read, with the IDX files that a folder or a sibling brings."""
    found = [*given, *(Path(each) for each in [problem.parameters().get("backbone")] if each)]
    for path in filter(None, given):
        if path.suffix.lower() != ".npz" and images.holds_images(path):
            folder = path if path.is_dir() else path.parent
            found += [*folder.glob("*images*ubyte*"), *folder.glob("*labels*ubyte*")]
    return found


def read(
    file: TableFile,
    named: Sequence[str | None],
    observe: Callable[[Sheet], int],
    part: str = "train",
) -> Source:
    """Return a table, images or a sparse matrix, according to the kind of file.

    `named` and `observe` are as for `TableFile.read`, and `part` as for `images.read`.
    """
    path, suffix, are_images = file.path, file.path.suffix.lower(), images.holds_images(file.path)
    if not are_images and suffix != ".npz" and suffix not in _SVMLIGHT:
        return file.read(named, observe)
    if file.ignore or file.transpose:
        raise InputError(f"--ignore and --transpose are for tables, and {path} is not one")
    if are_images:
        return images.read(path, part)
    try:
        return _read_npz(path) if suffix == ".npz" else _read_svmlight(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: too large for the memory that is free") from error
    except images.FAULTS as error:
        raise InputError(f"{path} is not a sparse matrix that can be used: {error}") from error


def _read_npz(path: Path) -> Sparse:
    with zipfile.ZipFile(path) as archive:
        images.check_size(archive)
    stored: Any = scipy.sparse.load_npz(path)
    if max(stored.shape) > MOST_COLUMNS:
        raise ValueError(f"it has more than {MOST_COLUMNS:,} rows or columns")
    if hasattr(stored, "check_format"):
        stored.check_format()  # indices out of range would be followed blindly
    return Sparse(scipy.sparse.csr_array(stored))


def _read_svmlight(path: Path) -> Sparse:
    if path.stat().st_size > _SVMLIGHT_BYTES:
        raise ValueError("it is past the limit of 4 GiB")
    from sklearn.datasets import load_svmlight_file

    # A guess at where the numbering starts could differ between files; a spare column is harmless.
    matrix, targets = load_svmlight_file(path, zero_based=True)
    return Sparse(scipy.sparse.csr_array(matrix), targets)


def training_data(
    problem: TrainingProblem, path: Path | None, ignore: str | None = None, transpose: bool = False
) -> tuple[Dataset, Source]:
    """Return the encoded training rows in the file at `path`, and the file as it was read."""
    if path is None:
        raise InputError(f"{problem.name} needs --data, a file of training rows")

    def observe(sheet: Sheet) -> int:
        problem.dataset(sheet)
        return 1  # every row bears on the model

    source = read(TableFile(path, ignore, transpose), [problem.target, problem.id], observe)
    if isinstance(source, Sheet):
        return problem.dataset(source), source
    if isinstance(source, Images):
        return problem.dataset(*source.labelled()), source
    data = problem.dataset(*source.split(problem.target))
    return attrs.evolve(data, encoding=attrs.evolve(data.encoding, target=problem.target)), source


def read_for(encoding: Encoding, file: TableFile) -> Source:
    """Further rows for a model. The names that it knows help the reader to find the header."""
    named = [each.name for each in encoding.features[:1]] if encoding.named else []

    def observe(sheet: Sheet) -> int:
        if encoding.named and not sheet.has_header and encoding.header[:1] == ("0",):
            raise InputError("it starts with the header that the training data had")
        encoding.unfilled(_for_matching(sheet, encoding))
        return sheet.rows

    source = read(file, named, observe, "test")
    return _for_matching(source, encoding) if isinstance(source, Sheet) else source


def _for_matching(sheet: Sheet, encoding: Encoding) -> Sheet:
    """Where columns go by place, row labels and pandas' 0, 1, 2, ... have no say."""
    if encoding.named and (sheet.has_names or "0" in encoding.header):
        return sheet
    # An ignored column holds its place only if the training table had an unused one there.
    used = {encoding.target, *(feature.name for feature in encoding.features)}
    spare = {place for place, name in enumerate(encoding.header) if name not in used}
    columns = tuple(
        column
        for place, column in enumerate(sheet.columns)
        if not column.is_index and (place in spare or not column.is_ignored)
    )
    return attrs.evolve(sheet, columns=columns, has_header=False)


def test_data(
    training: Dataset, path: Path | None, transpose: bool = False, role: str = "test"
) -> Dataset | None:
    """Return the rows at `path`, if one is given, encoded as the training rows were."""
    if path is None:
        return None
    encoding, classes = training.encoding, training.classes
    source = read_for(encoding, TableFile(path, transpose=transpose))
    if isinstance(source, Sheet):
        return like(encoding, classes, source, role=role)
    if isinstance(source, Images):
        return like(encoding, classes, *source.labelled(), role)
    return like(
        encoding, classes, source.features(encoding), source.split(encoding.target)[1], role
    )


def svmlight_text(features: Any, targets: NDArray[Any]) -> bytes:
    """Return (rows, columns) features and (rows,) targets as the content of an svmlight file."""
    from sklearn import config_context
    from sklearn.datasets import dump_svmlight_file

    matrix = scipy.sparse.csr_matrix(features)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    with config_context(assume_finite=True):  # NaN, for a missing value, is kept as it came
        dump_svmlight_file(matrix, targets, text := io.BytesIO())
    return text.getvalue()
