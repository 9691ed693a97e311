import math
from pathlib import Path

import numpy as np
import pytest

import oracular
from oracular_cli.tables import read_sheet
from oracular_plugins.entropy.problem import Entropy

QUICK = ("run", "entropy", "--tolerance", 0.05, "--data", "data.csv")


@pytest.fixture(scope="module")
def solution():
    return oracular.solve(oracular.problem("entropy", symbols=4, samples=6))


@pytest.fixture
def apply(cli, solution):
    def run(text, *words):
        solution.save("result.json")
        Path("data.csv").write_text(text)
        return cli("apply", "result.json", "data.csv", *words)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c,d\n3,0,2,1\n",
        "site;a;b;c\nnorth;1;2;3\n",
        "species,count\noak,3\nash,2\nelm,1\n",
        "species,seen\noak,3\nash,2\nelm,1\nyew,0\n",
        "symbol\nx\ny\nx\nz\nx\ny\n",
        "roll\n4\n4\n2\n4.0\n1\n2\n",
        "site,a,b,c,Total\nnorth,3,2,1,6\n",
        "year,n,a,b,c\n2001,6,3,2,1\n",
        "symbol,count\n0,3\n1,2\n2,1\n",
        "trial,outcome\n0,2\n1,1\n2,2\n3,3\n4,2\n5,1\n",
        "y,n,maybe\n3,2,1\n",
    ],
)
def test_counts_and_symbols_give_one_estimate(apply, solution, text):
    found = apply(text, "--json").json
    assert found["estimate"] == [solution.estimator([3, 2, 1])]
    assert found["units"] == "nats"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n3,2,1\n3,2,2\n", "row 2 sum to 7, but this estimator is for 6"),
        ("a,b,c,d,e\n2,1,1,1,1\n", "there are 5 symbols, but symbols is 4"),
        ("symbol\na\nb\nc\nd\ne\na\n", "there are 5 symbols, but symbols is 4"),
        ("a,b,c\n8,-2,0\n", "line 2, column 'b': the count -2 is negative"),
        ("a,b,c\n3.5,2.5,0\n", "not a whole number"),
        ("a,b,c\n3,2,1\n3,NaN,3\n", "line 3, column 'b'"),
        ("symbol\na\nb\nNA\na\na\na\n", "line 4: the symbol is missing"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(apply, text, cause):
    done = apply(text)
    assert done.status == 2
    assert cause in " ".join(done.err.split())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([3, np.nan, 3], "not finite"),
        ([7, -1], "negative"),
        (np.ones((1, 2, 3)), "shape"),
        (6, "shape"),
        ([[3, 3], [6]], "rows of one length"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(solution, data, cause):
    with pytest.raises(oracular.InputError, match=cause):
        solution.estimator(data)


def test_each_row_total_is_solved_once_and_rows_keep_their_order(cli):
    Path("data.csv").write_text("a,b,c\n5,0,0\n1,1,1\n2,2,1\n")
    found = cli(*QUICK, "--units", "bits", "--json").json
    assert [game["parameters"]["samples"] for game in found["games"]] == [3, 5]
    first, *others = found["estimate"]
    assert first < 1 < min(others) <= max(others) <= math.log2(3)
    assert "entropy (bits)" in cli(*QUICK, "--units", "bits").out


def test_numbers_that_could_be_counts_or_symbols_are_not_guessed_at(cli):
    Path("data.csv").write_text("x\n3\n1\n3\n")
    assert "head it 'count' or 'symbol'" in " ".join(cli(*QUICK, "--symbols", 4).err.split())
    for samples, reading in ((7, "counts of 3 symbols"), (3, "3 draws")):
        assert reading in cli(*QUICK, "--symbols", 4, "--samples", samples).out


@pytest.mark.parametrize(
    ("text", "symbols", "samples"),
    [
        ("site,a,b,c,Total\nx,2,1,1,4\ny,0,1,3,4\n", 3, 4),
        ("year,a,b\n2001,3,1\n2002,2,2\n", 2, 4),
        ("symbol,count\n0,2\n1,1\n2,1\n", 3, 4),
        ("heads,tails\n1,3\n2,2\n3,1\n4,0\n", 2, 4),
    ],
)
def test_names_and_totals_are_told_from_counts(text, symbols, samples, tmp_path):
    (tmp_path / "data.csv").write_text(text)
    [(problem, _)] = Entropy.for_data({}, read_sheet(tmp_path / "data.csv"), None)
    assert (problem.symbols, problem.samples) == (symbols, samples)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,count,percent\na,5,50\nb,3,30\nc,2,20\n", "one sample, in column 'count'"),
        ("a,b,Total\n3,2,5\n1,1,3\n", "'Total' of data.csv is not the sum of the others"),
        ("heads,total\n3,5\n1,5\n", "'total' of data.csv is not the sum of the others"),
        ("a,b,reads\n3,2,5\n1,1,2\n0,4,4\n2,2,4\n", "'reads' of data.csv is the sum of the"),
    ],
)
def test_columns_that_may_not_be_symbols_are_not_guessed_at(cli, text, cause):
    Path("data.csv").write_text(text)
    assert cause in " ".join(cli(*QUICK).err.split())


MOTHUR = "label,Group,numOtus,Otu1,Otu2,Otu3\n0.03,A,3,4,0,2\n0.03,B,3,1,2,3\n"


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (MOTHUR, "numOtus"),
        ("sp_a,sp_b,sp_c,depth\n3,0,2,15\n1,1,4,30\n", "depth"),
        ("numASVs,ASV1,ASV2\n2,5,3\n2,1,9\n", "numASVs"),
        ("quadrat,oak,ash\n1,5,3\n2,1,9\n3,0,4\n", "quadrat"),
        ("k,oak,ash,elm\n3,4,0,2\n3,1,2,9\n", "k"),
        ("oak,reads,ash,elm\n9,20,5,6\n1,14,4,9\n", "reads"),
        ("S,oak,ash,elm,yew\n3,4,0,2,1\n1,0,0,9,0\n4,1,1,2,7\n", "S"),
        ("oak,ash,area\n4,0,25\n0,3,25\n1,1,25\n2,7,25\n", "area"),
        ("oak,ash,when\n4,0,2019\n0,3,2021\n1,1,2019\n", "when"),
    ],
)
def test_bookkeeping_among_counts_is_refused_by_name(cli, text, column):
    Path("data.csv").write_text(text)
    assert f"--ignore {column}," in cli(*QUICK).err


def test_a_result_remembers_what_was_ignored(cli):
    Path("data.csv").write_text(MOTHUR)
    found = cli(*QUICK, "--ignore", "numOtus", "--out", "r.json", "--json").json
    assert (found["parameters"]["symbols"], found["parameters"]["samples"]) == (3, 6)
    assert found["notes"] == ["ignored, as asked: 'numOtus'", "not used: 'label'"]
    assert cli("apply", "r.json", "data.csv", "--json").json["estimate"] == found["estimate"]


@pytest.mark.parametrize(
    ("corner", "samples", "symbols"),
    [
        ("#OTU ID", "gut,skin", ["4479", "312", "17", "9021"]),
        ("species", "north,south", ["oak", "ash", "elm", "yew"]),
        ("", "north,south", ["ASV1", "ASV2", "ASV3", "ASV4"]),
        ("", "Sample1,Sample2", ["oak", "ash", "elm", "yew"]),
        ("", "gut1,skin1", ["t1", "t2", "t3", "t4"]),
        ("", "north,south", ["Quercus alba", "Acer rubrum", "Poa annua", "Carex sp"]),
        ("index", "north,south", [f"d__Bacteria;p__{name}" for name in "ABCD"]),
    ],
)
def test_samples_as_columns_need_transposing(cli, corner, samples, symbols):
    rows = map(",".join, zip(symbols, ["3,1", "2,0", "1,1", "0,2"], strict=True))
    Path("data.csv").write_text("\n".join([f"{corner},{samples}", *rows]))
    assert "give --transpose" in cli(*QUICK).err
    sheet = read_sheet(Path("data.csv"), transpose=True)
    cases = Entropy.for_data({}, sheet, None)
    assert [found.values.tolist() for _, found in cases] == [[[1, 0, 1, 2]], [[3, 2, 1, 0]]]


def test_equal_column_totals_show_that_the_samples_are_columns(cli):
    Path("data.csv").write_text("a,b,c\n5,1,2\n0,3,1\n1,2,3\n0,0,0\n")
    assert "every column sums to 6" in cli(*QUICK).err


@pytest.mark.parametrize(
    "text",
    [
        ",oak,ash,elm\nlake1,4,0,2\nlake2,1,2,9\n",
        "sample,Otu1,Otu2,Otu3\nS1,4,0,2\nS2,1,2,9\n",
        "Otu1,Otu2,Otu3\n1,0,2\n2,2,9\n3,1,1\n4,5,0\n",
        "class,good,fair,poor\n4a,4,0,2\n4b,1,2,9\n",
        "a,b,c\n1987,2010,2003\n1999,1990,2011\n2005,2001,1994\n",
    ],
)
def test_ordinary_tables_of_counts_are_read_whole(text, tmp_path):
    (tmp_path / "data.csv").write_text(text)
    cases = Entropy.for_data({}, read_sheet(tmp_path / "data.csv"), None)
    assert {problem.symbols for problem, _ in cases} == {3}


@pytest.mark.parametrize(("name", "rows"), [("table-5.6", 2), ("figure-5.3", 11)])
def test_reproductions(cli, name, rows):
    table = cli("reproduce", name, "--quick", "--json").json["tables"][0]
    assert len(table["rows"]) == rows
    if name == "table-5.6":
        assert all(row[2] < row[3] < row[4] < row[5] for row in table["rows"])
    else:
        assert max(row[1] for row in table["rows"]) < 0.13
