"""Row numbers and dates are told from measurements, also from sorted ones."""

import hypothesis
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from oracular import InputError, bookkeeping
from oracular.sheets import Column, Sheet


def column(values, name="v"):
    return Column(name, np.array(values, float), list(map(str, values)), is_numeric=True)


WRITERS = {
    "yyyymmdd": lambda days: days.strftime("%Y%m%d").astype(int),
    "yyyymmddhhmm": lambda days: days.strftime("%Y%m%d%H%M").astype(int),
    "Excel": lambda days: (days - pd.Timestamp("1899-12-30")).days,
    "R": lambda days: (days - pd.Timestamp("1970-01-01")).days,
    "Stata": lambda days: (days - pd.Timestamp("1960-01-01")).days,
    "Unix": lambda days: days.as_unit("s").asi8,
    "Unix ms": lambda days: days.as_unit("ms").asi8,
    "Unix ns": lambda days: days.as_unit("ns").asi8,
}


@pytest.mark.parametrize("writer", WRITERS)
@hypothesis.given(
    st.integers(0, 9000),
    st.sampled_from(["D", "B", "W", "MS", "BME", "QE", "YS"]),
    st.integers(6, 20),
    st.sampled_from([1, -1]),
)
def test_dates_count_up_however_they_are_written(writer, offset, every, rows, direction):
    start = pd.Timestamp("1995-01-01") + pd.Timedelta(days=offset)
    values = WRITERS[writer](pd.date_range(start, periods=rows, freq=every))
    assert bookkeeping.counts_up(column(list(values)[::direction]))


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3, 4],
        [0, 1, 2, 3],
        [101, 102, 103, 104],
        [3, 4, 5, 7, 8, 9, 10, 14, 15, 16, 17],
        [2019, 2020],
        [1790, 1800, 1810, 1820],
        [2020, 2020.083, 2020.167, 2020.25],
        [202011, 202012, 202101],
        [20203, 20204, 20211, 20212],
        [202051, 202052, 202053, 202101],
        [20240102, 20240102, 20240315],
        [1704067213, 1704067950, 1704071002],
    ],
)
def test_other_ways_to_count(values):
    assert bookkeeping.counts_up(column(values))


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3],
        [4, 3, 2, 1],
        [21, 22, 23, 24],
        [0, 1, 2, 4, 7],
        [1, 1, 2, 2, 3, 3],
        [10, 20, 30, 40, 50],
        [1000, 1500, 2000],
        [0.5, 1.5, 2.5, 3.5],
        [185000, 192500, 199900, 204000],
        [1.2e9, 1.3e9, 1.4e9, 1.5e9],
        [1, 2, np.nan, 4],
    ],
)
def test_designs_and_short_runs_are_data(values):
    assert not bookkeeping.counts_up(column(values))


@pytest.mark.parametrize("typical", [5, 40, 2000, 45_000, 200_000, 2e7, 1.5e9])
def test_sorted_measurements_are_data(typical):
    rng = np.random.default_rng(0)
    for rows in [8, 30, 200] * 30:
        values = np.sort(rng.lognormal(np.log(typical), rng.uniform(0.1, 0.5), rows).round())
        assert not bookkeeping.counts_up(column(values)), values


def test_a_heading_settles_uneven_dates():
    visits = [44927, 44931, 44950, 45002]
    assert bookkeeping.counts_up(column(visits, "Visit date"))
    assert not bookkeeping.counts_up(column(visits, "salary"))


@pytest.mark.parametrize(
    "values",
    [
        [2003, 2001, 2001, 2002] * 3,
        [20240105, 20230101, 20240229] * 4,
        [1, 2, 3, 4] * 3,
        list(range(12)),
        np.arange(12) / 10,
        np.cumsum([44927, 4, 19, 2, 30, 9, 3, 11, 5, 22, 40, 6]),
    ],
)
def test_a_later_column_that_may_count_is_refused(values):
    columns = (column(np.random.default_rng(0).normal(size=12), "x"), column(values, "w"))
    sheet = Sheet("a.csv", columns, has_header=True, lines=np.arange(12))
    with pytest.raises(InputError, match=r"'w' of a\.csv .* --ignore w, or give --dim 2"):
        bookkeeping.refuse_doubtful(sheet, columns, "--dim")
