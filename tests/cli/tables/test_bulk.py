"""The short cut for large files gives exactly what the usual way gives."""

import numpy as np
import pytest

from oracular import InputError
from oracular_cli.tables import bulk, cells, excerpts, text

VALUES = np.random.default_rng(0).normal(size=(600, 2)).tolist()
ROWS = [f"n{k % 7},{k:04},{x},{y}" for k, (x, y) in enumerate(VALUES)]


def table(middle=ROWS[400], end=""):
    return "\n".join(["Title", "name,id,x,y", *ROWS[:400], middle, *ROWS[401:], end])


@pytest.fixture
def both_ways(read, contents, monkeypatch):
    """Checks that the two ways agree, and says whether the short cut was taken."""

    def outcome(content):
        try:
            sheet = read(content)
        except InputError as error:
            return str(error)
        typed = [list(column.cells) for column in sheet.columns]
        return contents(sheet), typed, sheet.lines.tolist(), sheet.notes

    def compare(content):
        usual, sizes, split = outcome(content), [], text.split
        with monkeypatch.context() as patch:
            patch.setattr(bulk, "WORTHWHILE_CHARACTERS", 0)
            patch.setattr(excerpts, "_BLOCK", 3000)
            patch.setattr(excerpts, "_BLOCK_PER_COLUMN", 0)
            patch.setattr(excerpts, "_HEAD_LINES", 300)
            patch.setattr(excerpts, "_TAIL_LINES", 120)
            patch.setattr(text, "split", lambda t, w: sizes.append(t.count("\n")) or split(t, w))
            assert outcome(content) == usual
        return max(sizes) < 500

    return compare


@pytest.mark.parametrize(
    "content",
    [
        table(),
        table(end="Source: me\n"),
        table(end=f"Total,{sum(range(600))},,\n"),
        table().replace("\n", "\r\n"),
        table().replace("\n", ",\n"),
        table().replace(",", " "),
        table().replace(",", ";").replace(".", ","),
        table('"Lee, é",1,NA,'),
        table("NA,1,2,3"),
        table().replace("n3", "é").encode("cp1252"),
        table().encode("utf-8-sig"),
        table("上,1,2,3").encode("utf-16"),
        table("é,1,2,3").encode("cp1252"),
        table().replace("\n", "\r"),
        table().replace("\n", "\n\n"),
        table().replace("\n", "\r\n,,,\r\n"),
        table().replace("n3", '"two\n""lines"""').replace("\n", "\r\n"),
        table("# a,1,2,3,4,5"),
        table("name,id,x,y"),
        table('a,1,"1,200.5",−3'),
        table("a,1,oops,3"),
        table('5" nail,1,2,3'),
        "symbol\n" + "red fox\nowl\n\n#1\n" * 200,
        "0;1\n" + "3;0\n0;1\n5;2\n" * 200,
        "\n".join(str(x) for x, _ in VALUES),
    ],
    ids=len,
)
def test_regular_files_take_the_short_cut(both_ways, content):
    assert both_ways(content)


@pytest.mark.parametrize(
    "middle",
    [
        "",
        ",,,",
        "# a,1,2,3",
        "a remark",
        "name,id,x,y",
        "a,1,2",
        "a,1,2,3,4",
        "a,1,oops,3",
        'a,1,"1,200.5",−3',
        '"two\nlines",1,2,3',
        '"open,1,2,3',
        "a,1,2,3\rb,4,5,6",
        '"open,1,2,3\nb,1,2,3\n"again,1,2,3',
        '# a "remark',
        '"',
        '",",,,',
        "a,1,True,False",
        "NA,NA,NA,NA",
        "#N/A,1,2,3",
        "a," + "9" * 30 + ",2,3",
    ],
)
@pytest.mark.parametrize("separator", ", ")
def test_an_odd_row_in_the_middle_changes_nothing(both_ways, middle, separator):
    both_ways(table(middle).replace(",", separator))


def test_a_doubtful_number_in_the_middle_is_still_refused(both_ways):
    assert not both_ways("a;b\n" + "1;2\n" * 400 + "1.200;2\n" + "1;2\n" * 400)


def test_every_column_is_spelled_in_a_few_passes(read, monkeypatch):
    passes, split = [], cells._split
    sheet = read("\n".join(",".join(f"{k + row}.5" for k in range(500)) for row in range(3)))
    monkeypatch.setattr(cells, "_split", lambda *given: passes.append(1) or split(*given))
    assert [column.cells[0] for column in sheet.columns] == [f"{k}.5" for k in range(500)]
    assert len(passes) < 8
