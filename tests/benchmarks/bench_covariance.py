"""Covariance: gaps, times, and an attack on each upper bound that shares no code with the solver.

Give sizes as `dim,samples,condition` to run only those, with `,any` for a free scale. `--long` adds
the sizes that need a network, which take several minutes.
"""

import argparse
import math
import time

import numpy as np

import oracular

# Each size, and its target.
CELLS = dict.fromkeys(["2,5,4", "2,5,100", "2,8,16", "2,60,8", "2,60,8,any"], "gap 0.1%")
LONG_CELLS = {"5,10,10": "gap 8%, 25% below James–Stein, 300 s"} | dict.fromkeys(
    ["10,20,10", "30,60,10"], "25% below James–Stein, 300 s"
)


def losses(solution, logs, draws, rng):
    """Stein's loss of the estimator on raw rows, from a matrix with axes at random."""
    dim, samples = solution.problem.dim, solution.problem.samples
    root = np.exp(logs / 2)[:, None] * np.linalg.qr(rng.standard_normal((dim, dim)))[0]
    rows = rng.standard_normal((draws, samples, dim)) @ root
    ratio = np.linalg.solve(root.T @ root, solution.estimator(rows))
    return np.trace(ratio, axis1=1, axis2=2) - np.linalg.slogdet(ratio)[1] - dim


def attack(solution, rng):
    """Breeds spectra from the riskiest, on ever more draws. Gives a risk and its standard error."""
    dim, span = solution.problem.dim, math.log(solution.problem.condition)
    shapes = np.exp(rng.uniform(-3, 2, (2, 512, 1)))
    spectra = np.vstack([rng.beta(*shapes, (512, dim)), np.tri(dim + 1, dim, -1)])
    draws = max(4000 // dim**2, 16)
    while len(spectra) > 1:
        seed = rng.integers(2**32)
        risks = [
            losses(solution, span * (each - 1), draws, np.random.default_rng(seed)).mean()
            for each in spectra
        ]
        best = spectra[np.argsort(risks)[::-1][: max(len(spectra) // 5, 1)]]
        children = np.clip(best + 0.08 * rng.standard_normal(best.shape), 0, 1)
        spectra, draws = np.vstack([best, children]) if len(best) > 1 else best, draws * 5 // 2
    final = losses(solution, span * (spectra[0] - 1), 2 * draws, rng)
    return final.mean(), final.std() / math.sqrt(len(final))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*")
    parser.add_argument("--long", action="store_true")
    given = parser.parse_args()
    cells = dict.fromkeys(given.sizes) or CELLS | (LONG_CELLS if given.long else {})
    for size, target in cells.items():
        values = [each if each == "any" else int(each) for each in size.split(",")]
        options = dict(zip(["dim", "samples", "condition", "radius"], values, strict=False))
        problem, started = oracular.problem("covariance", **options), time.process_time()
        solution = oracular.solve(problem)
        print(
            f"{options}: [{solution.lower:.6g}, {solution.upper:.6g}], gap "
            f"{solution.gap:.3%}, {time.process_time() - started:.2f} s (target: {target})"
        )
        for name, risk in solution.baselines.items():
            print(f"  {name} {risk:.5g}: ours is {1 - solution.upper / risk:.1%} below")
        risk, error = attack(solution, np.random.default_rng(1))
        print(f"  highest risk that an attack found: {risk:.5g} ± {error:.2g}", flush=True)


if __name__ == "__main__":
    main()
