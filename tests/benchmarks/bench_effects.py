"""Effects: reference values, times beside the peers, large sizes, and coverage by simulation.

Give some of `peers`, `sizes` and `coverage` to run only those. The peers are PyPI's `honestdid`
and `rdhonest`, which also holds the elections of Lee (2008). Times are CPU seconds. The exit
status is 1 if a target is missed.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import oracular

MEDICAID = Path(__file__).parents[2] / "docs" / "examples" / "medicaid.csv"
# Estimate, standard error, bias and interval, from the tests of R's RDHonest.
LEE = [5.8864375, 1.4472117, 0.80247208, 2.6646087, 9.1082664]
MOST_SECONDS = 10


def timed(work, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        found = work()
        times.append(time.process_time() - started)
    return found, min(times)


def infer(name, table, **options):
    return oracular.infer(oracular.problem(name, **options), table)


def peers():
    import honestdid
    import rdhonest

    events = pd.read_csv(MEDICAID)
    beta, sigma = events.estimate.to_numpy(), events.iloc[:, 2:].to_numpy()
    ours, fast = timed(lambda: infer("event-study", events, bound=0.01), 3)
    theirs, slow = timed(lambda: honestdid.find_optimal_flci(beta, sigma, 0.01, 5, 2), 3)
    print(f"{ours} in {fast:.4f} s; honestdid {np.ravel(theirs['FLCI'])} in {slow:.2f} s")
    yield slow >= 10 * fast

    lee = pd.read_csv(Path(rdhonest.__file__).parent / "data" / "lee08.csv")
    options = {"target": "voteshare", "running": "margin", "curvature": 0.04}
    known = {"smoothness": "taylor", "noise": [10.79067279, 12.58183132]}
    found = infer("discontinuity", lee, **options, **known)
    error = abs(np.subtract([found.estimate, found.se, found.bias, found.low, found.high], LEE))
    print(f"Lee's reference values are met to {error.max():.1e}")
    yield error.max() < 1e-5
    y, x = lee.voteshare.to_numpy(), lee.margin.to_numpy()
    for name in "holder", "taylor":
        terms = {"M": 0.04, "opt_criterion": "FLCI", "sclass": name[0].upper()}
        ours, fast = timed(lambda n=name: infer("discontinuity", lee, smoothness=n, **options), 3)
        theirs, slow = timed(lambda terms=terms: rdhonest.rd_honest(y, x, **terms), 3)
        print(f"{name}: {ours} in {fast:.3f} s; rdhonest in {slow:.3f} s\n{theirs}")
        yield slow >= 2 * fast


def large_cases(rng):
    times = np.delete(np.arange(-180, 21), 179)
    covariance = 0.9 ** abs(times[:, None] - times) + np.cov(rng.normal(size=(200, 400)))
    events = pd.DataFrame(np.column_stack([times, 9.0 * (times >= 0), covariance]))
    events = events.set_axis(["time", "estimate", *(f"cov{each}" for each in times)], axis=1)
    yield "200 periods", "event-study", events, {"bound": 0.01}
    x = rng.uniform(-1, 1, 10**6)
    rows = pd.DataFrame({"x": x, "y": (x >= 0) + x**2 / 4 + rng.normal(size=len(x))}).round(7)
    for name in "holder", "taylor":
        options = {"target": "y", "running": "x", "curvature": 0.5, "smoothness": name}
        yield f"a million rows, {name}", "discontinuity", rows, options
    for count in 1000, 3000:
        controls = rng.normal(size=(count, 2000)) + rng.normal(size=(count, 1)) / 2
        d = controls[:, :5].sum(axis=1) / 3 + rng.normal(size=count)
        table = pd.DataFrame(controls).add_prefix("x")
        table = table.assign(d=d, y=d + controls[:, 0] / 3 + rng.normal(size=count)).round(4)
        for norm in 2, 1:
            options = {"target": "y", "of": "d", "bound": 1, "norm": norm}
            yield f"2,000 controls, {count:,} rows, norm {norm}", "coefficient", table, options


def sizes():
    """The command also starts Python, reads the file and finds the breakdown value."""
    for title, name, table, options in large_cases(np.random.default_rng(0)):
        _, seconds = timed(lambda n=name, t=table, o=options: infer(n, t, **o))
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder) / "table.csv", index=False)
            words = [f"--{key}={value}" for key, value in (options | {"data": path}).items()]
            command = [sys.executable, "-m", "oracular_cli", "infer", name, *words]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            whole = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"{title}: {seconds:.2f} s in Python, {whole:.2f} s for the command", flush=True)
        yield max(seconds, whole) < MOST_SECONDS


def coverage():
    """With estimated noise of unequal variance, at the nuisance that is worst for the weights."""
    rng, cases = np.random.default_rng(0), []
    for columns, clusters in (5, 0), (60, 0), (150, 0), (5, 10), (60, 10):
        groups = np.arange(100) % (clusters or 100)
        controls = stats.zscore(rng.normal(size=(100, columns)))
        d = controls[:, 0] + rng.normal(size=100) + rng.normal(size=100)[groups]
        table = pd.DataFrame(controls).add_prefix("x").assign(d=d, y=rng.normal(size=100))
        more = {"data": table.assign(g=groups), "cluster": "g"} if clusters else {"data": table}
        problem = oracular.problem("coefficient", target="y", of="d", bound=0.5, **more)
        slopes = oracular.infer(problem, table.y).weights @ controls
        mean = d + controls @ slopes * 0.5 / np.linalg.norm(slopes)
        title = f"100 rows, {columns} controls, {clusters} clusters"
        cases.append((title, problem, mean, 0.5 + abs(controls[:, 1]), groups))
    for clusters in 0, 20:
        x, groups = rng.uniform(-1, 1, 300), np.arange(300) % (clusters or 300)
        table = pd.DataFrame({"x": x, "y": x, "g": groups})
        options = {
            "target": "y",
            "running": "x",
            "curvature": 8,
            "cluster": "g" if clusters else None,
        }
        problem = oracular.problem("discontinuity", data=table, **options)
        title, mean = f"discontinuity, 300 rows, {clusters} clusters", (x >= 0) + 4 * x * abs(x)
        cases.append((title, problem, mean, 1.5 - abs(x), groups))
    for title, problem, mean, sds, groups in cases:
        hits, count, draws = 0, len(mean), 2000 if problem.name == "coefficient" else 400
        for _ in range(draws):
            shared = rng.normal(size=count)[groups]
            found = oracular.infer(problem, mean + sds * rng.normal(size=count) + shared / 2)
            hits += found.low <= 1 <= found.high
        print(f"{title}: {hits / draws:.1%} of {draws:,}", flush=True)
        yield hits >= stats.binom.ppf(0.001, draws, 0.95)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {each.__name__: each for each in (peers, sizes, coverage)}
    met = [each for name in sys.argv[1:] or parts for each in parts[name]()]
    print(f"{sum(met)} of {len(met)} targets met")
    sys.exit(not all(met))
