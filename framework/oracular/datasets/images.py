"""Arrays of images: their layout, and reading them from .npz or IDX files."""

import io
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.datasets import idx
from oracular.errors import InputError

_LARGEST_ARCHIVE = 2**32  # unpacked
_IMAGES, _LABELS = ("images", "x", "data", "arr_0"), ("labels", "y", "targets", "target", "arr_1")
_CHANNELS = (1, 3, 4)
FAULTS = (  # what NumPy and SciPy raise for a damaged archive
    *(OSError, ValueError, TypeError, KeyError, AttributeError, OverflowError, EOFError),
    *(MemoryError, RuntimeError, SyntaxError, zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


@attrs.frozen(eq=False)
class Images:
    """An image, or a row of features, at each index. New images need no labels."""

    source: Path
    pixels: NDArray[Any]
    labels: NDArray[Any] | None

    def labelled(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the pixels and the labels, or raise `InputError` if there are no labels."""
        if self.labels is None:
            raise InputError(
                f"{self.source} has no labels: they go in an .npz as the array 'labels', or beside "
                "an IDX file with 'labels' for 'images' in its name"
            )
        return self.pixels, self.labels

    def as_npz(self) -> bytes:
        """Return the content of an .npz file with the arrays `images` and `labels`."""
        pixels, labels = self.labelled()
        np.savez(packed := io.BytesIO(), images=pixels, labels=labels)
        return packed.getvalue()


def channels_first(rows: Any, shape: tuple[int, ...]) -> Any:
    """A view of flat rows, in NumPy or torch, as (images, channels, height, width)."""
    images = rows.reshape(-1, *shape)
    if len(shape) == 2:
        return images[:, None]
    if shape[2] in _CHANNELS:
        return images.swapaxes(2, 3).swapaxes(1, 2)
    return images


def mirror_images(rows: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Return flat rows of images of that `shape`, each flipped from left to right."""
    mirrored = np.empty(rows.shape, rows.dtype)
    channels_first(mirrored, shape)[:] = channels_first(rows, shape)[..., ::-1]
    return mirrored


def holds_images(path: Path) -> bool:
    """Return whether `path` is a folder, an IDX file, or an .npz that is no sparse matrix."""
    if path.suffix.lower() != ".npz":
        return path.is_dir() or path.name.lower().removesuffix(".gz").endswith(("ubyte", ".idx"))
    try:
        with zipfile.ZipFile(path) as archive:
            return "format.npy" not in archive.namelist()
    except FAULTS:
        return False


def read(path: Path, part: str = "train") -> Images:
    """Return the images at `path`. `part`, "train" or "test", chooses where it holds both."""
    if path.suffix.lower() == ".npz":
        return _read_npz(path, part)
    file = idx.images_in(path, "t10k" if part == "test" else part) if path.is_dir() else path
    return Images(file, *idx.read_labelled(file))


def check_size(archive: zipfile.ZipFile) -> None:
    """Raise ValueError if an .npz archive would unpack to more than 4 GiB."""
    if sum(each.file_size for each in archive.infolist()) > _LARGEST_ARCHIVE:
        raise ValueError("unpacked, it is past the limit of 4 GiB")


def _read_npz(path: Path, part: str) -> Images:
    try:
        with np.load(path, allow_pickle=False) as archive:
            check_size(archive.zip)
            names = {name.lower(): name for name in archive.files}
            images, labels = (_name(names, words, part) for words in (_IMAGES, _LABELS))
            if (images := images or (archive.files[0] if len(names) == 1 else None)) is None:
                raise ValueError(f"it has no array named 'images' or 'x', only {archive.files}")
            pixels = np.asarray(archive[images])
            if pixels.ndim < 2:
                raise ValueError(f"the array {images!r} has the shape {pixels.shape}")
            given = np.asarray(archive[labels]) if labels else None
            is_bytes = given is not None and given.dtype.kind == "S"
            return Images(path, pixels, np.asarray(given, str) if is_bytes else given)
    except FAULTS as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _name(names: dict[str, str], words: tuple[str, ...], part: str) -> str | None:
    forms = [form for word in words for form in (f"{word}_{part}", f"{part}_{word}", word)]
    return next((names[form] for form in forms if form in names), None)
