"""Files as people save them give the right table, or a refusal that says why."""

import hypothesis
import pytest
from hypothesis import strategies as st

from oracular import InputError, spelling

XY = {"x": [1.5, -3, 1200.25], "y": [2, 4.5, 6]}
BARE = {"1": XY["x"], "2": XY["y"]}
ROWS = "1.5,2\n-3,4.5\n1200.25,6\n"
PLAIN = "x,y\n" + ROWS
NAMES = {"name": ["Ann Lee", "José", "Bo"], "x": [1.5, 2, 4]}
NAMED = "name,x\nAnn Lee,1.5\nJosé,2\nBo,4\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\n\n"),
        PLAIN.replace("\n", "\n,\n"),
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace(",", " , "),
        PLAIN.replace(",", ",\t"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "|"),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", ";"),
        PLAIN.replace("-", "−"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").replace(".", ","),
        PLAIN.replace(",", " ").replace(".", ","),
        "sep=;\nx;y\n1,5;2\n-3;4,5\n1.200,25;6\n",
        "x;y\n1,5;2\n-3;4,5\n1\u00a0200,25;6\n",
        '"x","y"\n"1.5","2"\n"-3","4.5"\n"1,200.25","6"\n',
        'x,y\n"1,5",2\n-3,"4,5"\n"1200,25",6\n',
        "x,y\n$1.50,200%\n-$3,450%\n$1200.25,600%\n",
        "Results\n" + PLAIN,
        "Results,\n,\n" + PLAIN,
        "Results, by site\n\n" + PLAIN,
        "Results of 2024\nExported,2024-01-02\n\n" + PLAIN,
        "Results of the trial\n" + PLAIN.replace(",", " "),
        '# a "remark, and more\nx,y\n1.5,2\n# another\n#9,9\n-3,4.5\n1200.25,6\n',
        "# x,y\n" + ROWS,
        "# x y\n" + ROWS.replace(",", " "),
        "Results\n\n# x,y\n" + ROWS,
        "x,y\n1.5,2\n\ufeffx,y\n-3,4.5\n1200.25,6\n",
        "x,y\n(kg),(m)\n" + ROWS,
        "x,y\n1.5,2\nx,y\n-3,4.5\n1200.25,6\n",
        PLAIN + "Source: a survey\n",
        PLAIN + "\nCollected in 2024, by post\n",
        PLAIN.replace(",", " ") + "Source: a survey of 2024\n",
        PLAIN + "\nSource: census, 2020\nand a survey\n",
        'A title\n"x" "y"\n"1.5" "2"\n"-3" "4.5"\n"1200.25" "6"\n',
        PLAIN + "Total,12.5\n",
        PLAIN + "\n1198.75,12.5\n",
        ",x,y\n0,1.5,2\n1,-3,4.5\n2,1200.25,6\n",
        "Unnamed: 0,x,y\n7,1.5,2\n1,-3,4.5\n2,1200.25,6\n",
        '"x" "y"\n"1" 1.5 2\n"2" -3 4.5\n"3" 1200.25 6\n',
        "x\ty\na\t1.5\t2\nb\t-3\t4.5\nc\t1200.25\t6\n",
        ",,\n,x,y\n,1.5,2\n,-3,4.5\n,1200.25,6\n",
        "| x | y |\n|---|---|\n| 1.5 | 2 |\n| -3 | 4.5 |\n| 1200.25 | 6 |\n",
        "```csv\n" + PLAIN + "```\n",
    ],
)
def test_every_way_of_saving_gives_the_same_table(read, contents, text):
    assert contents(read(text)) == XY


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "Results\n" + ROWS,
        "Results,\n" + ROWS,
        "Results for 2024, by site\n\n" + ROWS,
        "# made by a script\n" + ROWS,
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace(",", " ").replace(".", ","),
    ],
)
def test_a_file_without_a_header_keeps_its_first_row(read, contents, text):
    sheet = read(text)
    assert contents(sheet) == BARE
    assert not sheet.has_header


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings(read, contents, encoding):
    assert contents(read(NAMED.encode(encoding))) == NAMES


@pytest.mark.parametrize(
    "text",
    [
        NAMED + "Total,7.5\n",
        NAMED + "Sum,7.5\nMean,2.5\n",
        NAMED + ",7.5\n",
        NAMED + "Source: a survey,\n",
        "A title,\n" + NAMED,
        "Rows,3\nBy,me\n\n" + NAMED,
        "name     x\nAnn Lee  1.5\nJosé     2\nBo       4\n",
        'name x\n"Ann Lee" 1.5\nJosé 2\nBo 4\n',
    ],
)
def test_names_beside_numbers(read, contents, text):
    assert contents(read(text)) == NAMES


@pytest.mark.parametrize(
    ("text", "hints", "expected"),
    [
        ("7", {}, {"1": [7]}),
        ("1,2,3", {}, {"1": [1], "2": [2], "3": [3]}),
        ("100,200,300", {}, {"1": [100], "2": [200], "3": [300]}),
        ("1,5;2,5", {}, {"1": [1.5], "2": [2.5]}),
        ("1.5 2.5", {}, {"1": [1.5], "2": [2.5]}),
        ("1.5,,3", {}, {"1": [1.5], "2": [None], "3": [3]}),
        ("a,b\n1,2", {}, {"a": [1], "b": [2]}),
        ("1,2,3\n4,5,6", {}, {"1": [1, 4], "2": [2, 5], "3": [3, 6]}),
        ("x\n1,5\n2,5", {}, {"x": [1.5, 2.5]}),
        ("Weight, kg\n1,05\n2,5", {}, {"Weight, kg": [1.05, 2.5]}),
        ("1,5\n2\n3,25", {}, {"1": [1.5, 2, 3.25]}),
        ("1,5\n2,5\n3,5", {"width": 1}, {"1": [1.5, 2.5, 3.5]}),
        ("1,5\n2,5\n3,5", {"width": 3}, {"1": [1.5, 2.5, 3.5]}),
        ("1,5\n2,5\n3,5", {"width": 2}, {"1": [1, 2, 3], "2": [5, 5, 5]}),
        ("x\n1 200\n35", {}, {"x": [1200, 35]}),
        ("10 200\n30 400", {}, {"1": [10, 30], "2": [200, 400]}),
        ("A title\nWeek 1\n0,5\n2,5", {}, {"Week 1": [0.5, 2.5]}),
        ("body mass\n1.5\n2", {}, {"body mass": [1.5, 2]}),
        ('x\n1.5\n""\n2', {}, {"x": [1.5, None, 2]}),
        ('"x"\n"1" 1.5\n"2" 2', {}, {"x": [1.5, 2]}),
        ("0,1\n1.5,2.0\n3.0,4.5", {}, {"0": [1.5, 3], "1": [2, 4.5]}),
        (",0,1\n0,5,6\n1,7,8", {}, {"0": [5, 7], "1": [6, 8]}),
        ("0\n1.5\n2.0", {}, {"0": [1.5, 2]}),
        ("0\n1.5\n2.5", {"width": 3}, {"1": [0, 1.5, 2.5]}),
        ("0\n1\n1\n3", {"width": 1}, {"1": [0, 1, 1, 3]}),
        ("0,1,2\n3,0,0", {"width": 3}, {"1": [0, 3], "2": [1, 0], "3": [2, 0]}),
        ("0,1,y\n5,6,1\n7,8,0", {}, {"0": [5, 7], "1": [6, 8], "y": [1, 0]}),
        ("site,2020,2021\nA,1,2", {}, {"site": ["A"], "2020": [1], "2021": [2]}),
        ("2000,2010\n1.5,2", {}, {"2000": [1.5], "2010": [2]}),
        ("A,2020\nB,1.5", {"named": ["2020"]}, {"A": ["B"], "2020": [1.5]}),
        ("A,2020\nB,1987", {}, {"1": ["A", "B"], "2": [2020, 1987]}),
        ("about 1.5,2,3", {}, {"1": [None], "2": [2], "3": [3]}),
        ("nearly 1.5,2,3", {}, {"1": [None], "2": [2], "3": [3]}),
        ("12kg,2,3", {}, {"1": [None], "2": [2], "3": [3]}),
        ('"x"\n"1" 3\n"2" 0', {}, {"x": [3, 0]}),
        ('"x"\n"a" 3\n"b" 0', {}, {"1": ["a", "b"], "2": [3, 0]}),
        ('"x" "y"\n"9" 1.5 2\n"4" 3 4', {}, {"x": [1.5, 3], "y": [2, 4]}),
        ("1,two,3", {}, {"1": [1], "2": [None], "3": [3]}),
        ("School 1,2,3", {}, {"1": ["School 1"], "2": [2], "3": [3]}),
        ("about 1.5\n2\n3", {}, {"1": [None, 2, 3]}),
        ("x,y\n.5,.a\n-.25,.b\n.,3", {}, {"x": [0.5, -0.25, None], "y": [None, None, 3]}),
        ("word\nthe\nword\nis", {"named": ["word"]}, {"word": ["the", "word", "is"]}),
        ("[1.5,2,3]", {}, {"1": [None], "2": [2], "3": [None]}),
        ("A,1.5\nB,2.5", {}, {"1": ["A", "B"], "2": [1.5, 2.5]}),
        ("A,\nB,2.5\nC,1\nD,", {}, {"1": ["A", "B", "C", "D"], "2": [None, 2.5, 1, None]}),
        ("id,x\n#1,5\n#2,6", {}, {"id": ["#1", "#2"], "x": [5, 6]}),
        ("% fat,x\n1,5\n2,6", {}, {"% fat": [1, 2], "x": [5, 6]}),
        ("Homes\n\n# of rooms,x\n1,5\n2,6", {}, {"# of rooms": [1, 2], "x": [5, 6]}),
        (
            "k,x\nage,5\n% male,6\n% a remark\nn,7",
            {},
            {"k": ["age", "% male", "n"], "x": [5, 6, 7]},
        ),
        ("a\tb\n1,500e-03\t2", {}, {"a": [0.0015], "b": [2]}),
        ("a;b\n1.500e-03;2", {}, {"a": [0.0015], "b": [2]}),
        ("My data\n\n1.5 2 3\n4 5 6", {}, {"1": [1.5, 4], "2": [2, 5], "3": [3, 6]}),
        ("09:30,0\n10:15,1", {}, {"1": ["09:30", "10:15"], "2": [0, 1]}),
        ("#,x\n1,5\n2,6", {}, {"#": [1, 2], "x": [5, 6]}),
        ('n,x\n"1,200",5\n900,6', {}, {"n": [1200, 900], "x": [5, 6]}),
        ("a;b\n1,234;2,5", {}, {"a": [1.234], "b": [2.5]}),
        ("a;b\n1.234;2,5", {}, {"a": [1234], "b": [2.5]}),
        ("a;b\n1.234;2.5", {}, {"a": [1.234], "b": [2.5]}),
        ("who;x\nLee, A;1,5\nWu, B;2,5", {}, {"who": ["Lee, A", "Wu, B"], "x": [1.5, 2.5]}),
        ("Lee, A;1\nWu, B;2", {}, {"1": ["Lee, A", "Wu, B"], "2": [1, 2]}),
        ("tags,x\na;b,1\nc;d,2", {}, {"tags": ["a;b", "c;d"], "x": [1, 2]}),
        ("who,x\nSchool 1,28\nSchool 2,8", {}, {"who": ["School 1", "School 2"], "x": [28, 8]}),
        ('t,x\n"a\n""b""",1\n5" nail,2', {}, {"t": ['a\n"b"', '5" nail'], "x": [1, 2]}),
        ("x,y\n1,NA\n?,2\n3,4", {}, {"x": [1, None, 3], "y": [None, 2, 4]}),
        ("x\nabout 1.5\n2\n3", {}, {"x": [None, 2, 3]}),
        ("1.5kg\n2\n3", {}, {"1": [None, 2, 3]}),
        ("k,x\n1,1\n3+,2\n2,3\n3+,4", {}, {"k": ["1", "3+", "2", "3+"], "x": [1, 2, 3, 4]}),
        ("A\nB\nA", {}, {"1": ["A", "B", "A"]}),
        ("C\nB\nA\nB", {}, {"1": ["C", "B", "A", "B"]}),
        ("base\nA\nB\nA", {}, {"base": ["A", "B", "A"]}),
        ("pet\ncat\ndog\ncat", {"named": ["Pet"]}, {"pet": ["cat", "dog", "cat"]}),
        ("species\nred fox\nowl\nred fox", {}, {"species": ["red fox", "owl", "red fox"]}),
        ("class\ntype 1\ntype 2\ntype 1", {}, {"class": ["type 1", "type 2", "type 1"]}),
        ("a b a", {}, {"1": ["a"], "2": ["b"], "3": ["a"]}),
        ("hue,y\nred,yes\nblue,no", {}, {"hue": ["red", "blue"], "y": ["yes", "no"]}),
        ("x,y\n1,a\n2,b\n3,sum", {}, {"x": [1, 2, 3], "y": ["a", "b", "sum"]}),
        ("x,y\n1,all\n2,b\n3,all", {}, {"x": [1, 2, 3], "y": ["all", "b", "all"]}),
        ("x,y\n1,a\n2,b\n3,all", {}, {"x": [1, 2, 3], "y": ["a", "b", "all"]}),
    ],
)
def test_particular_files(read, contents, text, hints, expected):
    assert contents(read(text, **hints)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5\n2,5\n", "line 1: '1,5' may be one number or two: add a header"),
        ("Results of the trial\n1,5\n2,5\n", "line 2: '1,5' may be one number or two"),
        ("a;b\n1.200;3\n5;7\n", "line 2: '1.200' may have a decimal mark or a thousands"),
        ("0,1,2\n5,1,9\n4,4,4\n", "line 1: '0, 1, 2' may be a header or data"),
        ("1,2,3,4,5,6\n9,8,9,7,9,8\n", "line 1: .* may be a header or data"),
        ("city,2020\nA,1.5\nB,2.5\n", "line 1: 'city, 2020' may be a header or data"),
        ('name,x\n"A,1\nB,2\n"C,3\nD,4\n', "line 2: .* not closed"),
        ("pet\ncat\ndog\ncat\n", "line 1: 'pet' may be a header or data"),
        (PLAIN + "1,200.5,6\n", "line 5: '1, 200.5, 6' has 3 cells where the table has 2"),
        ("1 2 3\n4 5 6\n7 8\n", "line 3: .* has 2 cells where the table has 3"),
        ("x,y\n5.5,1,2\n3.5,4,5\n", "line 2: .* more cells than the header"),
        ('name,x\nA,1\n"B,2\nC,3\n', "line 3: .* not closed"),
        (NAMED + "Total,99\n", "line 5: .* is not the sum of the rows above"),
        ("x,y\n", "no rows of data"),
        ("", "no rows of data"),
        ("# only this\n", "no rows of data"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table"),
    ],
)
def test_refusals_name_the_line_and_the_value(read, text, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read(text)


def test_cells_and_lines_are_those_of_the_file(read):
    sheet = read('Title\n\nid,note\n007,"two\nlines"\n\n010,b\nSource: me\n')
    assert list(sheet.column("id").cells) == ["007", "010"]
    assert sheet.lines.tolist() == [4, 7]
    assert sheet.notes == ("left out line 1: 'Title'", "left out line 8: 'Source: me'")


def test_an_empty_column_is_noted(read):
    assert read("x,y,z\n1.5,,2\n3,,4\n").notes == ("the column 'y' is empty",)


def test_a_few_numbers_among_many_distinct_words(read):
    cells = ["12", *(f"user_{k}" for k in range(2000)), "12", "NA"]
    column = read("id,x\n" + "".join(f"{cell},1.5\n" for cell in cells)).column("id")
    assert not column.is_numeric
    assert [k for k, value in enumerate(column.values) if value == 12] == [0, 2001]


def test_an_index_is_not_data(read):
    index, x = read(",x\n0,1.5\n1,2.5\n").columns
    assert (index.is_index, index.is_numeric, list(index.cells)) == (True, False, ["0", "1"])
    assert (x.is_index, x.is_numeric) == (False, True)


def test_a_slip_is_reported_where_it_stands(read):
    sheet = read("x,y\n1,2\n3,4O\n5,6\n")
    with pytest.raises(InputError, match="line 3, column 'y': '4O' is not a finite number"):
        sheet.numbers([column for column in sheet.columns if column.is_numeric])


def test_one_very_wide_row(read):
    sheet = read(";".join(f"{k},5" for k in range(10_000)))
    assert sheet.numbers(sheet.columns).tolist() == [[k + 0.5 for k in range(10_000)]]


def test_utf_16_with_a_big_endian_mark(read, contents):
    assert contents(read(("\ufeff" + NAMED).encode("utf-16-be"))) == NAMES


@pytest.mark.parametrize("name", ["é", "µg/m³", "5 ±1 €", "“a” – b", "Œuvre", "°C"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_short_names_are_not_garbled(read, name, encoding):
    assert read(f"{name},x\n1.5,2\n".encode(encoding)).columns[0].name == name


PARTS = [*"015.,-+− \u00a0'$%e()[]~_aN", "inf", "NA", "none", "about", "#N/A", "1.5", "200", "５"]


@hypothesis.settings(max_examples=300)
@hypothesis.given(st.sets(st.lists(st.sampled_from(PARTS), max_size=4).map("".join), min_size=8))
def test_the_search_for_words_misses_no_other_cell(cells):
    others = {c for c in cells if not spelling.is_text(c) or spelling.is_slip(c)}
    assert others <= set(spelling.maybe_not_words(cells))
