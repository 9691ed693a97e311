import numpy as np
import pytest

from oracular import InputError
from oracular.sheets import Column, Sheet


def sheet_of(**columns):
    made = tuple(
        Column(name, np.array([float(cell or "nan") for cell in cells]), cells, is_numeric=True)
        for name, cells in columns.items()
    )
    return Sheet("a.csv", made, has_header=True, lines=np.array([2, 5]))


def test_an_exact_name_wins_over_a_loose_one():
    sheet = sheet_of(x=["1", "2"], X=["3", "4"], Mass=["5", "6"])
    assert sheet.column("X") is sheet.columns[1]
    assert sheet.column(" mass") is sheet.columns[2]
    with pytest.raises(InputError, match="2 columns named"):
        sheet.column("x ")
    with pytest.raises(InputError, match="did you mean 'Mass'"):
        sheet.column("Mas")


def test_numbers_has_a_row_for_each_row():
    sheet = sheet_of(x=["1", "2"], y=["3", "4"])
    assert sheet.numbers(sheet.columns).tolist() == [[1, 3], [2, 4]]
    assert sheet.numbers([]).shape == (2, 0)


@pytest.mark.parametrize(("cell", "why"), [("", "the value is missing"), ("inf", "'inf' is not")])
def test_numbers_names_the_first_bad_cell(cell, why):
    sheet = sheet_of(x=["1", "2"], y=["3", cell])
    with pytest.raises(InputError, match=f"a.csv, line 5, column 'y': {why}"):
        sheet.numbers(sheet.columns)


@pytest.mark.parametrize("mark", "#%")
def test_a_name_is_found_with_or_without_a_comment_mark(mark):
    sheet = sheet_of(**{f"{mark} fat": ["1", "2"], "visits": ["3", "4"]})
    assert [sheet.column("fat"), sheet.column(f"{mark} visits")] == list(sheet.columns)
