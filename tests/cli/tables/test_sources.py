"""Workbooks, arrays, standard input, and what cannot be read at all."""

import errno
import io
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from oracular import InputError
from oracular_cli.tables import limits, read_sheet


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_a_workbook_with_a_title_a_margin_and_notes(read, contents):
    rows = [["Title"], [], [None, "id", "x"], [None, "a", 1.234], [None, "b", "2.5"]]
    sheet = read(workbook(about=[["Read me"]], data=rows))
    assert contents(sheet) == {"id": ["a", "b"], "x": [1.234, 2.5]}
    assert sheet.lines.tolist() == [4, 5]


def test_a_workbook_of_two_tables_needs_a_name(read, contents):
    both = workbook(one=[["x"], [1]], two=[["y"], [2]])
    assert contents(read(both, named=["y"])) == {"y": [2]}
    with pytest.raises(InputError, match="'one' and 'two' both hold tables"):
        read(both)


def test_cells_that_are_only_formatted_do_not_make_a_sheet_too_large(read, contents):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in [["x"], *[[1.5]] * 2000]:
        book.active.append(row)
    book.active["XFD1"].number_format = book.active["A50000"].number_format = "0.00"
    book.save(stream)
    assert contents(read(stream.getvalue())) == {"x": [1.5] * 2000}


def test_a_number_in_a_workbook_is_never_reread_as_thousands(read, contents):
    assert contents(read(workbook(a=[["x"], [1.234], ["2,5"]]))) == {"x": [1.234, 2.5]}


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array([[0, 1], [2, 3]], dtype=">i2"), {"1": [0, 2], "2": [1, 3]}),
        (np.array([0.1, 0.2]), {"1": [0.1, 0.2]}),
        (np.array(["a", "b"]), {"1": ["a", "b"]}),
        (np.array([("a", 1.5)], dtype=[("id", "S1"), ("x", "f4")]), {"id": ["a"], "x": [1.5]}),
    ],
)
def test_arrays(read, contents, array, expected):
    assert contents(read(npy(array))) == expected


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}], dtype=object), "never loaded"),
        (np.zeros((2, 2, 2)), "not a table"),
        (np.zeros(2, dtype=complex), "complex"),
        (np.zeros((0, 3)), "no rows"),
    ],
)
def test_arrays_that_are_not_tables(read, array, message):
    with pytest.raises(InputError, match=message):
        read(npy(array))


@pytest.mark.parametrize(
    "content", [b"1.5\n2\n", npy([1.5, 2]), workbook(a=[[1.5], [2]])], ids=["csv", "npy", "xlsx"]
)
def test_standard_input(monkeypatch, contents, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert contents(read_sheet(Path("-"))) == {"1": [1.5, 2]}


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="cannot read"):
            read_sheet(path)


def test_sizes_past_the_limits(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as stream:
        stream.truncate(limits.TEXT_BYTES + 1)
    with pytest.raises(InputError, match="500,000,000 bytes"):
        read_sheet(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="10,000,000 rows"):
        read(b"1\n" * (limits.ROWS + 1))
    with pytest.raises(InputError, match="200,000 columns"):
        read(b"1," * limits.COLUMNS + b"1")
    with pytest.raises(InputError, match="200,000 columns"):
        limits.check_text("A title, of sorts\n" + ("1 " * 2 * limits.COLUMNS + "\n") * 3)
    with pytest.raises(InputError, match="30,000,000 cells"):
        read(workbook(a=[*[[1]] * 2000, {"XFD": 1}]))
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="once unpacked"):
        read(workbook(a=[[1]]))


def test_an_array_that_cannot_be_mapped(read, monkeypatch):
    def load(*given, **options):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(np, "load", load)
    with pytest.raises(InputError, match="too large for the memory"):
        read(npy([1.5]))


def test_an_svmlight_file_past_the_limit(cli):
    with Path("x.svm").open("wb") as stream:
        stream.truncate(2**32 + 1)
    assert "limit of 4 GiB" in cli("run", "logistic", "--data", "x.svm").err


def test_a_small_file_needs_no_heavy_import(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1,5;2\n")
    code = (
        "import sys, pathlib, oracular_cli.tables as t; t.read_sheet(pathlib.Path('a.csv'));"
        "sys.exit(bool({'pandas', 'openpyxl'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


PIECES = [*',,;;\t  \n\n\n\r"|#.-01', "1.5", "2,5", "1.200", "x", "NA", "Total", "é", "1e999", "\0"]


def fuzzed(rng):
    seeds = [b"Title\nid,x,y\na,1.5,2\nb,3,4\nTotal,4.5,6\n", b"0 1\n2 3\n", b"x;y\n1,5;2\n"]
    for _ in range(2000):
        yield "".join(rng.choices(PIECES, k=rng.randrange(30)))
    for seed in seeds * 300 + [npy(np.eye(2))] * 200 + [workbook(a=[[1, 2]])] * 30:
        changed = bytearray(seed)
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(changed))
            changed[at : at + 1] = rng.choice([rng.randbytes(1), rng.choice(PIECES).encode()])
        yield bytes(changed)


def test_any_content_gives_a_sound_sheet_or_an_input_error(read):
    rng, sheets = random.Random(0), 0
    for content in fuzzed(rng):
        try:
            sheet = read(
                content,
                width=rng.choice([None, 1, 2]),
                named=rng.choice([(), ["x"]]),
                transpose=rng.random() < 0.3,
            )
        except InputError:
            continue
        sheets += 1
        assert sheet.rows and sheet.columns, content
        assert all(len(c.values) == len(list(c.cells)) == sheet.rows for c in sheet.columns), (
            content
        )
    assert sheets > 500
