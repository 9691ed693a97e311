import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracular import InputError
from oracular.models.files import problem_from
from oracular_cli.options import find_problem
from oracular_cli.sweeps import table
from oracular_cli.sweeps.grid import axes_of, cells_of


def axes(problem):
    return {axis.name: axis for axis in axes_of(find_problem(problem))}


@pytest.mark.parametrize(
    ("problem", "name", "typed", "values"),
    [
        ("gaussian-sequence", "radius", ["1, 2", "-3e1"], [1.0, 2.0, -30.0]),
        ("gaussian-sequence", "center", ["1,2,3", "mean"], ["1,2,3", "mean"]),
        ("gaussian-sequence", "driver", ["exchange,ftpl"], ["exchange", "ftpl"]),
        ("logistic", "features", ["a,b", "a"], ["a,b", "a"]),
        ("logistic", "class_weight", ["yes=5,no=1"], ["yes=5,no=1"]),
        ("logistic", "target", ['"paid, late",y'], ["paid, late", "y"]),
        ("logistic", "data", ["a.csv,b.csv"], [Path("a.csv"), Path("b.csv")]),
    ],
)
def test_commas_part_values_unless_they_belong_to_one(problem, name, typed, values):
    assert axes(problem)[name].values(typed) == values


def test_a_file_may_have_a_comma_in_its_name(tmp_path):
    (path := tmp_path / "a,b.csv").touch()
    assert axes("logistic")["data"].values([str(path)]) == [path]


def test_a_switch_takes_yes_and_no():
    switch = axes_of(problem_from(lambda fair=True: None))[0]
    assert switch.values(["yes,False"]) == [True, False]


def test_a_builders_tuple_is_one_value():
    sizes, trials = axes_of(problem_from(lambda sizes=(1, 2), trials=3: None))[:2]
    assert (sizes.values(["4,5"]), trials.values(["4,5"])) == (["4,5"], ["4", "5"])


def test_no_output_of_run_can_be_swept():
    outputs = {"out", "flags", "cleaned", "estimates_out", "checkpoint", "resume", "as_json"}
    assert not outputs & {*axes("logistic"), *axes("gaussian-sequence")}


@given(st.text('0123456789.,"e- \n\0x', max_size=12), st.sampled_from(["dim", "radius", "data"]))
def test_any_text_gives_values_or_a_plain_error(text, name):
    axis = axes("gaussian-sequence")[name]
    try:
        values = axis.values([text])
    except InputError as error:
        assert axis.flag in str(error)
    else:
        assert values and all(isinstance(value, axis.kind) for value in values)


@given(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=4), min_size=3, max_size=3))
def test_each_combination_is_one_cell_in_any_order_of_options(lists):
    values = dict(zip(["seed", "dim", "radius"], lists, strict=True))
    known = axes("gaussian-sequence").values()
    cells = cells_of(known, values)
    assert len({str(cell) for cell in cells}) == len(cells) == math.prod(len({*v}) for v in lists)
    arrays = {name: np.array(values[name]) for name in reversed(values)}
    assert repr(cells_of(known, arrays)) == repr(cells)


def test_an_option_and_a_finding_of_one_name_both_have_a_column():
    cell = {"upper": 5, "error": 0.1, "seconds": 60}
    summary = {"parameters": {"upper": 5, "gap": [1, 2]}, "upper": 0.3, "gap": 0, "seconds": 2}
    row = table.row_of(cell, table.findings_in(summary | {"a": {"b": 1, "c": []}}, cell))
    assert row == {
        "upper": 5,
        "error": 0.1,
        "time_limit": 60,
        "parameters.gap": "1,2",
        "result.upper": 0.3,
        "gap": 0,
        "seconds": 2,
        "a.b": 1,
    }
    assert "result.error" in table.header_of(cell, [row])
