"""The header that pandas writes for a frame without names is never taken for data unawares."""

import io
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oracular import InputError

TITLES = ["", "Results of the trial\n", "Results\n\n", "Exported on 2 May, by me\n\n"]
SEQUENCE = ["run", "gaussian-sequence", "--radius", 9, "--noise", 1, "--json", "--data", "x.csv"]


@pytest.mark.parametrize("index", [False, "counted", "shuffled", "named"])
@pytest.mark.parametrize("title", TITLES)
def test_it_is_read_as_a_header_or_refused(read, title, index):
    rng = np.random.default_rng(0)
    for width, rows, top, separator in itertools.product([1, 2, 3, 9], [2, 7], [2, 9], ",;\t"):
        frame = pd.DataFrame(rng.integers(top, size=(rows, width)))
        if index == "shuffled":
            frame.index = frame.index[::-1] + 3
        elif index == "named":
            frame.index = pd.Index([f"s{k}" for k in range(rows)], name="site")
        text = title + frame.to_csv(index=bool(index), sep=separator)
        try:
            sheet = read(text)
        except InputError as error:
            assert index in (False, "named") and "may be" in str(error), text
        else:
            assert sheet.numbers(sheet.measurements()).tolist() == frame.to_numpy().tolist(), text


def test_in_a_workbook_too(read):
    pd.DataFrame([1.5, 2, 4]).to_excel(stream := io.BytesIO(), index=False)
    with pytest.raises(InputError, match="may be a header or data"):
        read(stream.getvalue())


@pytest.mark.parametrize(
    "text",
    ["0\n1.5\n-2", "1;0\n0;1", "1,2,3\n0,1,2", "A,0\nB,3\nC,1", "0,1,a\n2,2,b\n0,0,a", "3\n0\n1"],
)
def test_a_first_row_that_pandas_did_not_write_is_data(read, text):
    assert read(text).rows == text.count("\n") + 1


def test_a_name_above_a_zero_is_the_header(read, contents):
    assert contents(read("count\n0\n3\n1")) == {"count": [0, 3, 1]}


def test_a_row_like_the_header_is_kept_and_the_index_takes_no_name(read, contents):
    assert read("0;1\n3;4\n0;1\n", named=["0"]).rows == 2
    assert read(",0,1\n0,5,6\n1,7,8").column("1").values.tolist() == [6, 8]


def test_the_options_settle_it(cli):
    Path("x.csv").write_text("0\n3\n1\n2\n")
    refused = cli(*SEQUENCE)
    assert refused.status == 2
    assert "line 1: '0' may be a header or data: delete it" in refused.err
    for words, observed in [("--dim 3", [3, 1, 2]), ("--dim 4", [0, 3, 1, 2])]:
        assert [*cli(*SEQUENCE, *words.split()).json["labels"].values()] == [observed]
    assert cli(*SEQUENCE, "--column", 0).json["parameters"]["dim"] == 3
    assert cli(*SEQUENCE, "--column", 1).json["parameters"]["dim"] == 4
    Path("x.csv").write_text("0,1,2\n3,1,2\n")
    assert (
        len(cli("run", "entropy", "--samples", 6, "--data", "x.csv", "--json").json["estimate"])
        == 1
    )


def test_observations_that_stand_alone_may_start_with_zero(cli):
    cli("run", "binomial", "--trials", 5, "--out", "r.json")
    Path("x.csv").write_text("0\n3\n1\n")
    found = cli("apply", "r.json", "x.csv", "--json").json
    assert len(found["estimate"]) == 3
    assert found["notes"] == ["line 1, '0', is read as data: if it is a header, delete it"]
    assert len(cli("apply", "r.json", "x.csv", "--column", 0, "--json").json["estimate"]) == 2
