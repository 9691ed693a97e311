"""Times every problem and driver through the CLI and the API, at two sizes.

Each figure is from a process of its own, on one thread. With --peers, every other benchmark
follows, with its peers and without data sets. Words pick problems: `bench_all.py entropy svm`.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
GAME_DRIVERS = ("exchange", "ftpl")
# For each game, its usual options, and those that change at ten times the size.
GAMES = {
    "gaussian-sequence": ({"dim": 40, "radius": 9}, {"dim": 400, "radius": 28}),
    "regression": (
        {"dim": 4, "samples": 9, "radius": 1.5},
        {"dim": 40, "samples": 90, "radius": 4.7},
    ),
    "entropy": ({"symbols": 12, "samples": 12}, {"symbols": 120, "samples": 120}),
    "covariance": ({"dim": 2, "samples": 6, "condition": 8}, {"samples": 60}),
    "binomial": ({"trials": 60}, {"trials": 600}),
    "multinomial": ({"cells": 3, "trials": 5}, {"trials": 50}),
    "poisson": ({"high": 25}, {"high": 250}),
    "missing-mass": ({"cells": 3, "trials": 5}, {"trials": 50}),
    "treatment-choice": ({"reach": 6}, {"reach": 60}),
    "two-arms": ({"trials": 8}, {"trials": 80}),
    "combining": ({"correlation": 0.6}, {"correlation": 0.96}),
}
LINEAR_DRIVERS = ("direct", "walk", "grassmann", "multinomial")
FITS = {
    "least-squares": LINEAR_DRIVERS,
    "logistic": LINEAR_DRIVERS,
    "svm": LINEAR_DRIVERS,
    "mlp": ("direct", "walk"),
}
ROWS, COLUMNS, MOST_SECONDS = 2000, 30, 30
SIZES, STOPPED_SHORT = (1, 10), 3
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def measured(*words):
    """CPU seconds, peak megabytes, the exit status and the JSON of one process."""
    with tempfile.TemporaryFile() as out:
        process = subprocess.Popen(
            [sys.executable, *map(str, words)],
            stdout=out,
            stderr=subprocess.DEVNULL,
            env=ONE_THREAD,
        )
        _, status, usage = os.wait4(process.pid, 0)
        out.seek(0)
        return (
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss / 1024,
            os.waitstatus_to_exitcode(status),
            json.loads(out.read() or "null"),
        )


def timings(name, driver, options, data):
    """CLI seconds, API seconds and peak megabytes. A star marks a run that stopped short."""
    flags = [f"--{key}={value}" for key, value in options.items()]
    flags += [f"--data={data}", "--target=y"] if data else []
    words = ("run", name, *flags, f"--driver={driver}", f"--seconds={MOST_SECONDS}", "--json")
    seconds, megabytes, status, _ = measured("-m", "oracular_cli", *words)
    if status not in (0, STOPPED_SHORT):
        sys.exit(f"`oracular {' '.join(words)}` failed")
    inner = measured(__file__, "--child", json.dumps([name, driver, options, data and str(data)]))
    return [f"{seconds:.2f}", f"{inner[3]:.2f}{' *' * bool(status)}", f"{megabytes:.0f}"]


def options_of(name, driver, size):
    if name in FITS:  # the other drivers are compared on one fit, and not on a defence's many
        return {} if driver == "direct" else {"defence": "none"}
    usual, larger = GAMES[name]
    return usual | (larger if size > 1 else {})


def print_table(names, folder):
    print("| Problem | Driver | CLI | API | MB | CLI at 10× | API at 10× | MB at 10× |")
    print("|---|---" + "|--:" * 6 + "|")
    for name in names:
        files = {size: folder / f"{size}.csv" for size in SIZES if name in FITS}
        for size, path in files.items():
            write_rows(path, ROWS * size, name != "least-squares")
        for driver in FITS.get(name, GAME_DRIVERS):
            cells = [f"`{name}`", driver]
            for size in SIZES:
                cells += timings(name, driver, options_of(name, driver, size), files.get(size))
            print(f"| {' | '.join(cells)} |", flush=True)


def through_the_api(name, driver, options, data):
    import numpy as np

    import oracular
    from oracular.errors import NoResultInTime

    problem = oracular.problem(name, **options)
    table = np.loadtxt(data, delimiter=",", skiprows=1) if data else None

    def work(**how):
        if table is None:
            return oracular.solve(problem, driver=driver, **how)
        return problem.fit(table[:, :-1], table[:, -1], driver=driver, **how)

    with contextlib.suppress(NoResultInTime):
        work(seconds=1e-9)  # loads what the problem imports
    started = time.process_time()
    work(seconds=MOST_SECONDS)
    print(time.process_time() - started)


def write_rows(path, rows, classes):
    """In a child, since each child's peak memory starts at this process's own."""
    script = f"""
import numpy as np
rng = np.random.default_rng(7)
x = rng.normal(size=({rows}, {COLUMNS})) * rng.uniform(0.5, 3, {COLUMNS})
y = x @ rng.normal(size={COLUMNS}) / 4 + rng.normal(size={rows})
names = ",".join([*(f"x{{i}}" for i in range({COLUMNS})), "y"])
rows = np.c_[x, y > 0 if {classes} else y]
np.savetxt({str(path)!r}, rows, "%.6g", ",", header=names, comments="")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=[*GAMES, *FITS])
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        return through_the_api(*json.loads(given.child))
    with tempfile.TemporaryDirectory() as folder:
        print_table(given.problems, Path(folder))
    failed = []
    for script in sorted(HERE.glob("bench_*.py")) if given.peers else ():
        if script.name != Path(__file__).name:
            print(f"\n{script.name}", flush=True)
            if subprocess.run([sys.executable, script], env=ONE_THREAD, check=False).returncode:
                failed.append(script.name)
    return f"failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
