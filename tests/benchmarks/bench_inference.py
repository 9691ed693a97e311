"""Exact intervals beside R's exact2x2 and SciPy, in CPU seconds. Run on one thread.

`--rscript PATH` names an Rscript that has exact2x2. `--lengths 13,9` prints the mean length of the
intervals over all outcomes instead.
"""

import argparse
import subprocess
import time

import numpy as np
from scipy import stats

import oracular

EXACT2X2 = """suppressMessages(library(exact2x2))
cat(system.time(uncondExact2x2({}, {}, {}, {}, parmtype = "difference", method = "score",
    conf.int = TRUE))[["user.self"]])"""


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def arms(first, second):
    return oracular.problem("two-proportions", trials=first, treated_trials=second)


def speeds(rscript):
    def row(name, work, repeats=1, peer=None):
        ours = seconds(work, repeats)
        beside = f"  peer {peer:.3g} s, {peer / ours:.1f} times ours" if peer else ""
        print(f"{name:44} {ours:.3g} s{beside}", flush=True)

    one = oracular.problem("binomial", trials=50)
    row("one proportion", lambda: oracular.infer(one, 12).low, 5)
    for x, m, y, n in [(9, 30, 12, 20), (62, 200, 63, 150)]:
        code = EXACT2X2.format(x, m, y, n)
        peer = rscript and float(subprocess.check_output([rscript, "-e", code]))

        def interval(problem=arms(m, n), data=(x, y)):  # noqa: B008
            return oracular.infer(problem, data).low

        row(f"an interval at {m} and {n}, beside exact2x2", interval, 3 if m < 99 else 1, peer)
    row(
        "a p-value at 500 and 500, beside SciPy",
        lambda: oracular.infer(arms(500, 500), [162, 190]).pvalue(0),
        peer=seconds(lambda: stats.barnard_exact([[162, 190], [338, 310]])),
    )
    normal = oracular.Model(lambda mean: stats.norm(mean, 1), [(-5, 5)])
    row("a best test", lambda: oracular.best_test(normal, lambda mean: -mean, 2, size=0.1))
    survey = oracular.problem("prevalence", trials=3330, known_negatives=401, known_positives=122)
    row("a prevalence from three binomials", lambda: oracular.infer(survey, [50, 2, 103]).low)


def lengths(first, second):
    # Swapping successes and failures mirrors the interval, so half of the outcomes will do.
    outcomes = np.indices([first + 1, second + 1]).reshape(2, -1).T
    half = outcomes[: (len(outcomes) + 1) // 2]
    for tails in ("central", "shortest"):
        found = oracular.infer(arms(first, second), half, tails=tails)
        each = found.high - found.low
        print(tails, f"{np.append(each, each[: len(outcomes) // 2]).mean():.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript")
    parser.add_argument("--lengths")
    given = parser.parse_args()
    if given.lengths:
        lengths(*map(int, given.lengths.split(",")))
    else:
        speeds(given.rscript)
