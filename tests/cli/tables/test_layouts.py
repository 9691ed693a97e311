"""Aligned tabs, headers of several rows, rows with no numbers, and transposed tables."""

import io

import hypothesis
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from oracular import InputError
from oracular_cli.games.inputs import without_blank_rows

TRIALS = {"trial": ["Alpha", "Beta", "Mu"], "events": [6, 8, 3], "n": [310, 210, 212]}


@pytest.mark.parametrize(
    "text",
    [
        "trial\t\tevents\tn\nAlpha\t6\t\t\t310\nBeta\t8\t\t\t210\nMu\t3\t\t\t212\n",
        "trial\t\tevents\tn\nAlpha\t6\t\t310\nBeta\t8\t\t210\nMu\t3\t\t212\n",
        "trial\tevents\tn\nAlpha\t\t6\t310\nBeta\t\t8\t210\nMu\t\t3\t212\n",
        "Trials of 2024\n\ntrial\tevents\tn\nAlpha\t6\t310\nBeta\t8\t210\nMu\t\t3\t212\n",
        "trial\t\tevents\t\tn\nAlpha\t\t6\t\t310\nBeta\t\t8\t\t210\nMu\t\t3\t\t212\n",
    ],
)
def test_runs_of_tabs_that_align_the_columns(read, contents, text):
    assert contents(read(text)) == TRIALS


def test_aligned_names_keep_their_spaces(read, contents):
    sheet = read("total events\tsite name\n6\t\tSan Juan\n8\t\tLima\n")
    assert contents(sheet) == {"total events": [6, 8], "site name": ["San Juan", "Lima"]}


def test_a_gap_among_aligned_tabs_is_refused(read):
    with pytest.raises(InputError, match=r"line 3: .* has 2 cells where the table has 3"):
        read("trial\t\tevents\tn\nAlpha\t6\t\t310\nBeta\t\t\t210\nMu\t3\t\t212\n")


@pytest.mark.parametrize("index", [False, True])
@hypothesis.settings(suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture])
@hypothesis.given(gaps=st.permutations([0, 1, 2, 0, 1, 2]))
def test_empty_cells_between_tabs_stay_missing_values(read, index, gaps):
    values = np.arange(18.0).reshape(6, 3) * 1.5 + 0.25
    values[range(6), gaps] = np.nan
    sheet = read(pd.DataFrame(values, columns=[*"abc"]).to_csv(sep="\t", index=index))
    np.testing.assert_array_equal([sheet.column(name).values for name in "abc"], values.T)


def prices(fields, tickers):
    columns = pd.MultiIndex.from_product([fields, tickers], names=["Price", "Ticker"])
    values = np.random.default_rng(0).normal(size=(5, len(columns))).round(3)
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=5, name="Date"), columns)


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("fields", "tickers", "names"),
    [
        (["Close"], ["AAA", "BBB", "CCC"], ["AAA", "BBB", "CCC"]),
        (["Close"], ["7203", "6758"], ["7203", "6758"]),
        (["Close", "Open"], ["AAA"], ["Close", "Open"]),
        (["Close", "Open"], ["A", "B"], ["Close A", "Close B", "Open A", "Open B"]),
    ],
)
def test_the_header_that_pandas_writes_for_two_levels(read, form, fields, tickers, names):
    frame, stream = prices(fields, tickers), io.BytesIO()
    frame.to_csv(stream) if form == "csv" else frame.to_excel(stream)
    sheet = read(stream.getvalue(), named=["Date"])
    assert [column.name for column in sheet.columns] == ["Date", *names]
    assert sheet.numbers(sheet.measurements()).tolist() == frame.to_numpy().tolist()


def test_merged_cells_above_repeated_names(read):
    sheet = read("Results\n,Treated,,Control,\nsite,mean,sd,mean,sd\nA,1.5,2,3,4\nB,2.5,1,1,2\n")
    names = ["site", "Treated mean", "Treated sd", "Control mean", "Control sd"]
    assert [column.name for column in sheet.columns] == names
    assert sheet.notes == ("left out line 1: 'Results'",)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Date,a,b\n2024-01-01,,\n2024-01-02,1.5,2\n2024-01-03,3,4\n", [3, 4]),
        ('"","a","b"\n"1",NA,NA\n"2",1.5,2\n"3",NA,NA\n"4",3,4\n', [3, 5]),
        ("Date,a\n2024-01-01,\n2024-01-02,1.5\n2024-01-03,3\n", [3, 4]),
        ("Date,a,b\n20240101,,\n20240102,1.5,2\n20240103,3,4\n", [3, 4]),
        ("site,a\nA,\nB,1.5\nC,3\n", [2, 3, 4]),
        ("a,b\n1.5,2\n,3\n2,4\n", [2, 3, 4]),
        ("a,b\n1.5,2.5\n1.5kg,2.5kg\n2,4\n", [2, 3, 4]),
    ],
)
def test_only_rows_with_no_numbers_are_skipped(read, text, lines):
    whole = read(text)
    sheet = without_blank_rows(whole)
    assert sheet.lines.tolist() == lines
    assert all(len(list(column.cells)) == len(lines) for column in sheet.columns)
    assert any("no numbers" in note for note in sheet.notes) == (sheet.rows < whole.rows)


@pytest.mark.parametrize(
    "text",
    [
        "# Constructed from biom file\n#OTU ID\tgut\tskin\nx\t6.0\t0.0\ny\t3.0\t4.0\n",
        "#OTU ID\tgut\tskin\ttaxonomy\nx\t6\t0\tk__A; p__B\ny\t3\t4\tk__A; p__C\n",
        '"","gut","skin"\n"x",6,0\n"y",3,4\n',
        '"gut" "skin"\n"x" 6 0\n"y" 3 4\n',
        "Counts\n\ntaxon;gut;skin\nx;6;0\ny;3,0;4\nSource: a survey\n",
        "taxon,gut,skin,Total\nx,6,0,6\ny,3,4,7\n",
        "# taxon gut skin\nx 6 0\ny 3 4\n",
    ],
)
def test_transposed_tables(read, text):
    sheet = read(text, transpose=True)
    assert [column.name for column in sheet.measurements()] == ["x", "y"]
    assert sheet.numbers(sheet.measurements()).tolist() == [[6, 3], [0, 4]]
    assert list(sheet.columns[0].cells) == ["gut", "skin"]


def test_a_transposed_table_may_mix_text_and_numbers(read, contents):
    sheet = read("class,a,b,a\nx,1.5,2,3\n", transpose=True)
    assert contents(sheet) == {"class": ["a", "b", "a"], "x": [1.5, 2, 3]}


@hypothesis.settings(suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture])
@hypothesis.given(st.integers(1, 6), st.integers(1, 6), st.booleans())
def test_a_transposed_matrix(read, rows, columns, as_npy):
    values, stream = np.random.default_rng(rows).normal(size=(rows, columns)), io.BytesIO()
    (np.save if as_npy else np.savetxt)(stream, values)
    sheet = read(stream.getvalue(), transpose=True)
    assert sheet.numbers(sheet.columns).tolist() == values.T.tolist()


def test_a_transposed_table_ignores_rows_or_columns_by_name(read, contents):
    text = "gene,gut,blank,skin,note\n7157,6,0,1,a\n672,3,1,4,b\n15,2,2,9,c\n"
    sheet = read(text, transpose=True, ignore="blank,note,672")
    assert sheet.numbers(sheet.measurements()).tolist() == [[6, 2], [1, 9]]
    assert "ignored, as asked: 'blank', 'note', '672'" in sheet.notes


def test_ignored_columns(read):
    text = 'a,"b, c",d\n1.5,2,3\n'
    assert [c.name for c in read(text, ignore="A, d").measurements()] == ["b, c"]
    assert [c.name for c in read(text, ignore="b, c").measurements()] == ["a", "d"]
    with pytest.raises(InputError, match="'e'"):
        read(text, ignore="e")
    with pytest.raises(InputError, match="'a' is needed"):
        read(text, ignore="a", named=["a"])
