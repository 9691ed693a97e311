"""`oracular.minimize` beside SciPy's Powell, L-BFGS-B and COBYQA, and `cma`, from values alone.

    python tests/benchmarks/bench_minimize.py [--cache FILE] [--only PART]

A run has solved a problem once it has evaluated a point where the true excess over the minimum is a
given share of the excess at the start. It gets 100 d evaluations, and a cap on its CPU time. The
peers' runs are kept in the cache, if one is named. Set OMP_NUM_THREADS=1.
"""

import argparse
import contextlib
import functools
import importlib.util
import json
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.optimize
from standard_problems import FEW_DIRECTIONS, HELD_OUT, PROBLEMS, embedded, log_cosh

import oracular

BUDGET = 100  # evaluations for each variable
SHARES = (1e-3, 1e-6)
SETTINGS = ("exact", "additive noise", "relative noise", "float32")
FEW_SETTINGS = ("exact", "faint noise")
SECONDS, USUAL_SECONDS = {"COBYQA": 3.0}, 10.0
COBYQA_LARGEST = 100  # variables: past this it does not finish its first model in that time


def ours(fun, start, budget):
    oracular.minimize(fun, start, maxfev=budget)


def scipys(method, limit, **options):
    def run(fun, start, budget):
        scipy.optimize.minimize(fun, start, method=method, options={limit: budget} | options)

    return run


def cma_es(fun, start, budget):
    import cma

    # A full covariance matrix costs milliseconds an evaluation at d = 1,000.
    options = {"verbose": -9, "seed": 1, "tolfun": 0, "CMA_diagonal": len(start) > 300}
    strategy = cma.CMAEvolutionStrategy(start, 0.3 * (np.abs(start).max() or 1), options)
    while not strategy.stop():
        points = strategy.ask()
        strategy.tell(points, [fun(x) for x in points])


# The peers' tolerances are set so that none stops early for being content.
SOLVERS = {
    "Oracular": ours,
    "L-BFGS-B": scipys("L-BFGS-B", "maxfun", ftol=0, gtol=0),
    "Powell": scipys("Powell", "maxfev", ftol=1e-14),
    "cma": cma_es,
    "COBYQA": scipys("COBYQA", "maxfev", final_tr_radius=1e-10),
}


class Finished(Exception):
    pass


@functools.cache
def least_value(name):
    """The known minimum, or else what L-BFGS-B reaches with central differences and no budget."""
    problem = next(each for each in PROBLEMS + FEW_DIRECTIONS if each.name == name)
    if problem.least is not None:
        return problem.least
    options = {"maxfun": 10**7, "ftol": 1e-14, "gtol": 0}
    return scipy.optimize.minimize(
        problem.fun, problem.start, method="L-BFGS-B", jac="3-point", options=options
    ).fun


def observer(problem, setting):
    """Returns a function of x that gives the true value and the value that a solver sees."""
    rng, excess = np.random.default_rng(0), problem.fun(problem.start) - least_value(problem.name)

    def observe(x):
        true = float(problem.fun(x))
        if setting == "float32":
            return true, float(np.float32(problem.fun(x.astype(np.float32).astype(float))))
        if setting == "exact":
            return true, true
        deviation = {
            "additive noise": 1e-4 * excess,
            "faint noise": 1e-8 * excess,
            "relative noise": 1e-3 * abs(true),
        }[setting]
        return true, true + deviation * rng.standard_normal()

    return observe


def race(solver, problem, setting):
    """The evaluations that it took to reach each share, and whether the CPU cap ended the run."""
    if solver == "COBYQA" and len(problem.start) > COBYQA_LARGEST:
        return {"reached": [], "capped": True, "evaluations": 0}
    least, budget = least_value(problem.name), BUDGET * len(problem.start)
    shares = SHARES if setting in FEW_SETTINGS else SHARES[:1]
    goals = [least + share * (problem.fun(problem.start) - least) for share in shares]
    observe, count, reached = observer(problem, setting), 0, []
    deadline = time.process_time() + SECONDS.get(solver, USUAL_SECONDS)

    def fun(x):
        nonlocal count
        count += 1
        true, seen = observe(x)
        reached.extend(count for goal in goals[len(reached) :] if true <= goal)
        if len(reached) == len(goals) or count == budget or time.process_time() > deadline:
            raise Finished
        return seen

    with contextlib.suppress(Finished), warnings.catch_warnings(action="ignore"):
        SOLVERS[solver](fun, problem.start.copy(), budget)
    return {"reached": reached, "capped": time.process_time() > deadline, "evaluations": count}


class Results:
    """Runs each race once. The peers' results are also kept in a file."""

    def __init__(self, path):
        self.path, self.own = path, {}
        self.peers = json.loads(path.read_text()) if path and path.exists() else {}

    def of(self, solver, problem, setting):
        known = self.own if solver == "Oracular" else self.peers
        key = f"{solver} | {problem.name} | {setting}"
        if key not in known:
            known[key] = race(solver, problem, setting)
            if self.path and known is self.peers:
                self.path.write_text(json.dumps(known))
        return known[key]

    def cost(self, solver, problem, setting, share=SHARES[0]):
        """Evaluations to reach the share: infinite if it was not reached."""
        return [*self.of(solver, problem, setting)["reached"], np.inf, np.inf][SHARES.index(share)]


def profile(results, solver, setting, budgets, problems=PROBLEMS, share=SHARES[0]):
    """The number of problems solved within each budget, in evaluations for each variable."""
    costs = [results.cost(solver, each, setting, share) / len(each.start) for each in problems]
    return [sum(cost <= budget for cost in costs) for budget in budgets]


def solvers_for(setting):
    """COBYQA's cap ends it within 10 d evaluations, so one setting is enough to show that."""
    return [name for name in SOLVERS if name != "COBYQA" or setting == "exact"]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_profiles(results):
    print_row("Setting", "Solver", "5 d", "10 d", "25 d", "50 d", "100 d", "Held out", "Capped")
    cases = [(each, SHARES[0]) for each in SETTINGS] + [("exact", SHARES[1])]
    for setting, share in cases:
        for solver in solvers_for(setting):
            counts = profile(results, solver, setting, (5, 10, 25, 50, BUDGET), share=share)
            held_out = profile(results, solver, setting, [BUDGET], HELD_OUT, share)
            capped = sum(
                results.of(solver, each, setting)["capped"]
                and results.cost(solver, each, setting, share) == np.inf
                for each in PROBLEMS
            )
            print_row(f"{setting}, {share:g}", solver, *counts, *held_out, capped)
    print("\nWhere a peer needs under half of our evaluations (for each variable):")
    for setting in SETTINGS:
        for each in PROBLEMS:
            size, names = len(each.start), solvers_for(setting)
            costs = {name: results.cost(name, each, setting) / size for name in names}
            if costs[best := min(costs, key=costs.get)] < costs["Oracular"] / 2:
                print_row(
                    setting, each.name, f"{costs['Oracular']:.1f}", best, f"{costs[best]:.1f}"
                )


def print_few(results):
    cases = [(setting, share) for setting in FEW_SETTINGS for share in SHARES]
    print_row("Function", *(f"{setting}, {share:g}" for setting, share in cases))
    for problem in FEW_DIRECTIONS:
        cells = []
        for setting, share in cases:
            costs = {name: results.cost(name, problem, setting, share) for name in SOLVERS}
            own, best = costs.pop("Oracular"), min(costs, key=costs.get)
            cells.append(f"{own}; {best} {costs[best]:,} ({costs[best] / own:.1f}×)")
        print_row(problem.name, *cells)


def print_endings(_):
    """Whole runs on the problems of up to 100 variables: what they claim, and what is true."""
    print_row("Setting", "Successes", "Evaluations, median", "Successes with over 1e-3 left")
    for setting in SETTINGS:
        counts, wrong = [], []
        for problem in (each for each in PROBLEMS if len(each.start) <= 100):
            observe, least = observer(problem, setting), least_value(problem.name)
            with warnings.catch_warnings(action="ignore"):
                found = oracular.minimize(
                    lambda x, observe=observe: observe(x)[1],
                    problem.start,
                    maxfev=BUDGET * len(problem.start),
                )
            left = (problem.fun(found.x) - least) / (problem.fun(problem.start) - least)
            if found.success:
                counts.append(found.nfev / len(problem.start))
                wrong += [f"{problem.name} {left:.0e}"] if left > SHARES[0] else []
        print_row(setting, len(counts), f"{np.median(counts):.0f} d", ", ".join(wrong))


def print_overhead(_):
    """CPU time outside the function, for each evaluation, in both stages and with a gradient."""
    print_row("d", "Five directions, ms", "All directions, ms", "With jac, ms")
    for size in (100, 1000, 10_000):
        few = embedded("", log_cosh, np.linspace(1, 2, 5), size).fun
        scales = np.geomspace(1, 1e4, size)

        def whole(x, scales=scales):
            return scales @ (x - 1) ** 2 + np.sum(np.diff(x) ** 4)

        def both(x, scales=scales):
            return scales @ (x - 1) ** 2, 2 * scales * (x - 1)

        cases = [(few, {}), (whole, {"maxfev": 5 * size}), (both, {"jac": True, "maxfev": 200})]
        print_row(size, *(f"{1e3 * overhead(fun, size, **how):.3f}" for fun, how in cases))


def overhead(fun, size, **options):
    inside = 0.0

    def timed(x):
        nonlocal inside
        started = time.process_time()
        value = fun(x)
        inside += time.process_time() - started
        return value

    oracular.minimize(fun, np.zeros(size), **options | {"maxfev": 2})  # loads the modules
    started = time.process_time()
    found = oracular.minimize(timed, np.zeros(size), **options)
    return (time.process_time() - started - inside) / found.nfev


PARTS = {
    "profiles": print_profiles,
    "few": print_few,
    "endings": print_endings,
    "overhead": print_overhead,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--only", choices=PARTS)
    given = parser.parse_args()
    if importlib.util.find_spec("cma") is None:
        print("cma is not installed, and is left out")
        del SOLVERS["cma"]
    results = Results(given.cache)
    for name in [given.only] if given.only else PARTS:
        print(f"\n{name}")
        PARTS[name](results)


if __name__ == "__main__":
    main()
