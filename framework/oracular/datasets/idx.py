"""Reads labelled images in the IDX format of MNIST and Fashion-MNIST."""

import glob
import gzip
import math
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oracular.errors import InputError

_UNSIGNED_BYTES, _GZIP = b"\x00\x00\x08", b"\x1f\x8b"
_LARGEST_FILE = 2**30


def read_images(folder: Path, part: str = "train") -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """A row of pixels and a label for each image, from files such as train-images-idx3-ubyte.gz."""
    images, labels = read_labelled(images_in(folder, part))
    if labels is None:
        raise InputError(f"{folder} has no file named like {part}-labels-idx-ubyte")
    return images.reshape(len(images), -1), labels


def images_in(folder: Path, part: str) -> Path:
    """Return the IDX file in `folder` that holds the images of `part`, such as "train"."""
    if not (found := _files(folder, f"{part}-images")):
        raise InputError(f"{folder} is not a folder with a file named like {part}-images-idx-ubyte")
    return found[0]


def read_labelled(path: Path) -> tuple[NDArray[np.uint8], NDArray[np.uint8] | None]:
    """The images in a file, and their labels if a file beside it has 'labels' for its 'images'."""
    stem, word, _ = path.name.rpartition("images")
    images, found = _read(path), _files(path.parent, f"{stem}labels") if word else []
    if images.ndim < 2:
        raise InputError(f"{path} holds labels: name the file of images")
    if (labels := _read(found[0]) if found else None) is not None and (
        labels.shape != images.shape[:1]
    ):
        raise InputError(f"{path.parent} has {len(images)} images but {labels.size} labels")
    return images, labels


def _files(folder: Path, stem: str) -> list[Path]:
    return sorted(path for path in folder.glob(f"{glob.escape(stem)}*") if path.is_file())


def _read(path: Path) -> NDArray[np.uint8]:
    try:
        with path.open("rb") as file:
            # By its content, since a browser may unpack a download and keep its name.
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
            start = stream.read(4)
            if len(start) < 4 or start[:3] != _UNSIGNED_BYTES or not start[3]:
                raise ValueError("it is not an IDX file of bytes")
            shape = [int.from_bytes(stream.read(4)) for _ in range(start[3])]
            if not 0 < (size := math.prod(shape)) <= _LARGEST_FILE:
                raise ValueError("it is empty, or past the limit of 1 GiB")
            content = stream.read(size)
            # Reading on to the end also makes gzip test its checksum.
            if len(content) < size or stream.read(1):
                fault = "is cut short of" if len(content) < size else "has more than"
                raise ValueError(f"it {fault} the {size:,} values that its header declares")
            return np.frombuffer(content, np.uint8).reshape(shape)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path} is too large for the memory that is free") from error
