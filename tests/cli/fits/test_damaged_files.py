"""IDX and .npz files that are damaged or too large get a message that names the cause."""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from oracular.datasets import images

PIXELS = np.random.default_rng(0).integers(256, size=(6, 2, 2), dtype=np.uint8)
LABELS = np.arange(6, dtype=np.uint8) % 2


def idx(array, shape=None):
    shape = shape or array.shape
    return bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes() + array.tobytes()


def saved(save, *arrays, **named):
    save(stream := io.BytesIO(), *arrays, **named)
    return stream.getvalue()


def declaring(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("x.npy", saved(np.lib.format.write_array_header_1_0, header))
    return stream.getvalue()


def refusal(cli, name, content):
    Path(name).write_bytes(content)
    outcome = cli("run", "logistic", "--data", name, *(["--target", 1] * name.startswith("s")))
    assert outcome.status == 2
    return outcome.err


@pytest.mark.parametrize("name", ["images-ubyte", "images-ubyte.gz", "images-ubyte.GZ"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_gzip_is_told_by_content(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(idx(PIXELS)))
    assert images.read(tmp_path / name).pixels.tolist() == PIXELS.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (idx(PIXELS)[:-1], "cut short"),
        (idx(PIXELS)[:6], "empty"),
        (idx(PIXELS, (6, 2, 1)), "has more than the 12 values"),
        (gzip.compress(idx(PIXELS))[:-12], "ended before"),
        (gzip.compress(idx(PIXELS))[:-8] + bytes(8), "CRC"),
        (b"\0\0\x0d" + idx(PIXELS)[3:], "not an IDX file"),
        (idx(PIXELS[:5]), "5 images but 6 labels"),
        (idx(PIXELS, (2**32 - 1,) * 3), "limit of 1 GiB"),
        (idx(PIXELS, (2**10,) * 3), "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_idx(cli, content, message):
    Path("labels-ubyte").write_bytes(idx(LABELS))
    assert message in refusal(cli, "images-ubyte", content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(np.savez, x=PIXELS, y=LABELS)[:-30], "not a zip file"),
        (saved(np.save, PIXELS), "not a zip file"),
        (b"", "not a zip file"),
        (saved(np.savez, x=PIXELS, y=LABELS[:5]), "6 rows, but targets"),
        (saved(np.savez, x=PIXELS, y=LABELS.astype(object)), "Object arrays"),
        (saved(np.savez, x=PIXELS.astype(complex), y=LABELS), "complex"),
        (declaring((10**8, 10**8)), "cannot read"),
        (declaring((10**30, 2)), "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_npz(cli, content, message):
    assert message in refusal(cli, "x.npz", content)


def test_a_sparse_archive(cli, monkeypatch):
    whole = saved(scipy.sparse.save_npz, scipy.sparse.csr_array(np.eye(40)))
    assert "not a sparse matrix" in refusal(cli, "s.npz", whole[:70] + bytes(9) + whole[79:])
    monkeypatch.setattr(images, "_LARGEST_ARCHIVE", 100)
    assert "past the limit" in refusal(cli, "s.npz", whole)
