"""Times the table reader beside pandas.read_csv.

The arguments are the files' size in MB, and a word that chooses some of them by name.
"""

import csv
import functools
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from oracular_cli.tables import read_sheet

GERMAN = {"sep": ";", "decimal": ","}


def samples():
    """Each kind of file: its top, rows to repeat, and the options that pandas needs for it."""
    rng, count = np.random.default_rng(0), 100_000

    def saved(frame, **options):
        top, rows = frame.to_csv(index=False, **options).split("\n", 1)
        return top + "\n", rows

    normal = pd.DataFrame(rng.normal(size=(2000, 20))).add_prefix("x")
    short, narrow = normal.round(4), (100 * normal.iloc[:, :3]).round(4)
    pixels = pd.DataFrame(rng.integers(256, size=(200, 785))).add_prefix("p")
    wide = pd.DataFrame(rng.normal(size=(10, 10_000))).round(6).add_prefix("x")
    labelled = short.mask(rng.random(short.shape) < 0.01).assign(y=rng.choice(["yes", "no"], 2000))
    people = pd.DataFrame(
        {
            "id": [f"user_{k:07}" for k in rng.permutation(count)],
            "key": [rng.bytes(8).hex() for _ in range(count)],
            "city": rng.choice(["São Paulo", "Lyon", "Portland, OR", "Oslo"], count),
            "x": rng.normal(size=count).round(4),
            "y": rng.integers(100, size=count),
        }
    )
    remarks = narrow.assign(remark=rng.choice(['said "no"', "two\nlines", "fine, thanks"], 2000))

    yield "20 columns of 17 digits", *saved(normal), {}
    yield "20 columns of 4 decimals", *saved(short), {}
    yield "3 columns of 4 decimals", *saved(narrow), {}
    yield "785 columns of pixels", *saved(pixels), {}
    yield "10,000 columns", *saved(wide), {}
    yield "decimal commas", *saved(short, **GERMAN), GERMAN
    yield "labels and missing values", *saved(labelled), {}
    yield "UTF-16", *saved(short, sep="\t"), {"sep": "\t", "encoding": "utf-16"}
    yield "Windows-1252", *saved(labelled.replace("no", "né")), {"encoding": "cp1252"}
    top, rows = saved(short)
    yield "a title", "Results of the trial\n\n" + top, rows, {"skiprows": 2}
    yield "every other row empty", top, rows.replace("\n", "\n\n"), {}
    yield "trailing separators", top, rows.replace("\n", ",\n"), {"index_col": False}
    yield "comments", top, rows + "# the next batch\n", {"comment": "#"}
    yield "every cell quoted", *saved(labelled, quoting=csv.QUOTE_ALL), {}
    yield "quoted text of two lines", *saved(remarks), {}
    yield "3 columns of text, 2 unique", *saved(people), {}
    yield "only text", *saved(people[["city"]].set_axis(["symbol"], axis=1) * 2), {}
    top, rows = saved(labelled, lineterminator=";\r\n", **GERMAN)
    gap = ";" * 21 + "\r\n"
    options = GERMAN | {"skiprows": 2, "encoding": "utf-16"}
    yield "six oddities at once", f"Results{gap}{gap}{top}", rows + gap, options


def seconds(read):
    started = time.process_time()
    read()
    return time.process_time() - started


def megabytes(read):
    tracemalloc.start()
    read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    size = float(sys.argv[1] if len(sys.argv) > 1 else 100) * 1e6
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, top, rows, options in samples():
            if len(sys.argv) > 2 and sys.argv[2] not in name:
                continue
            encoding = options.get("encoding", "utf-8")
            path.write_bytes(
                (top + rows * round(size / len(rows.encode(encoding)))).encode(encoding)
            )
            readers = (
                functools.partial(read_sheet, path),
                functools.partial(pd.read_csv, path, **options),
            )
            ours, theirs = np.min([list(map(seconds, readers)) for _ in range(3)], axis=0)
            print(
                f"{name:28} {ours:.2f} s, pandas {theirs:.2f} s: {ours / theirs:.1f} times "
                "(target 2). Peak {:.0f} MB, pandas {:.0f} MB".format(*map(megabytes, readers))
            )


if __name__ == "__main__":
    main()
