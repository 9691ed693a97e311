import numpy as np
import pytest
from scipy import stats

import oracular

RUN = ("run", "gaussian-sequence", "--radius", 4, "--noise", 1, "--json", "--data")


def written(tmp_path, text):
    (tmp_path / "data.csv").write_text(text)
    return "data.csv"


def expected(data):
    problem = oracular.problem("gaussian-sequence", dim=len(data[0]), radius=4)
    return pytest.approx(oracular.solve(problem).estimator(data))


@pytest.mark.parametrize(
    ("text", "more", "vectors", "reading"),
    [
        ("1.5,2,-1\n0,0,0\n", [], [[1.5, 2, -1], [0, 0, 0]], "each of 2 rows"),
        ("Site ID;a;b\n901;1,5;2\n77;0;-1\n", [], [[1.5, 2], [0, -1]], "columns a, b"),
        ("SiteID,paid,b\n901,1.5,2\n77,0,-1\n", [], [[1.5, 2], [0, -1]], "columns paid, b"),
        ("name,x\nA,1.5\nB,2\nC,-1\n", [], [[1.5, 2, -1]], "column 'x' is one vector of 3"),
        ("school,x\n1,1.5\n2,2\n3,-1\n4,0\n", [], [[1.5, 2, -1, 0]], "one vector of 4"),
        ("name,x,n\nA,1.5,45\nB,2,45\n", ["--column", "X"], [[1.5, 2]], "one vector of 2"),
        ("x\n1.5\n2\n-1\n", ["--dim", 1], [[1.5], [2], [-1]], "each of the 3 numbers"),
    ],
)
def test_each_layout_is_read_and_named(cli, tmp_path, text, more, vectors, reading):
    found = cli(*RUN, written(tmp_path, text), *more).json
    assert np.array(found["estimate"]) == expected(vectors)
    assert reading in found["reading"]


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("a,b\n1,2\n3,\n", [], "line 3, column 'b': the value is missing"),
        ("a,b\n1,2\n3,1\n0,1\n", ["--dim", 3], "name one with --column"),
        ("a,b\n1,2\n3,1\n", ["--dim", 5], "dim is 5"),
        ("a,b\n1,2\n3,1\n", ["--column", "c"], "no column"),
        ("a,b\n1,2\n30,1\n", [], "line 3 lies 30.02 from the centre"),
        ("a,b\n1e308,-1e308\n", [], "contradicts radius 4"),
        ("a,b\n" + "4.5,4\n" * 50, [], "the 50 vectors lie"),
    ],
)
def test_what_does_not_fit_is_refused(cli, tmp_path, text, more, cause):
    outcome = cli(*RUN, written(tmp_path, text), *more)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


def test_data_need_a_stated_noise(cli, tmp_path):
    outcome = cli("run", "gaussian-sequence", "--radius", 4, "--data", written(tmp_path, "1.5,2.5"))
    assert outcome.status == 2
    assert "needs --noise" in outcome.err


@pytest.mark.parametrize("dim", [2, 50])
def test_refusals_begin_beyond_the_stated_false_alarm_rate(cli, tmp_path, dim):
    def status(chance):
        np.save(tmp_path / "x.npy", np.sqrt(stats.ncx2.isf(chance, dim, 16)) * np.eye(1, dim))
        return cli(*RUN, "x.npy").status

    assert (status(1e-9), status(1e-12)) == (0, 2)
