"""Tries to beat `upper` on random models, by a search that shares no code with the solver.

The models have two to four parameters, with constraints, ratio targets and bounds near zero, and
two thirds of the runs are stopped early. The final estimator's risk is summed over every outcome.
It is then maximised from the enumerated vertices, the edges between them, and even and logarithmic
grids, by SciPy's SLSQP on both scales.

    python tests/benchmarks/bench_upper_bounds.py [FIRST_SEED [COUNT]]
"""

import collections
import functools
import itertools
import sys
import time
import warnings

import attrs
import numpy as np
from scipy import optimize, special, stats

import oracular
from oracular.games.exchange import Exchange


@attrs.frozen
class Case:
    """A model in plain terms. Functions take the parameters along the first axis."""

    kind: str  # of the set: "box", "ball" or "simplex"
    low: np.ndarray
    high: np.ndarray
    trials: np.ndarray
    target: object
    planes: list  # each (a, b) means a · x ≤ b
    curves: list  # each must be ≥ 0
    style: str  # how the model is given its constraints
    rounds: int | None

    def margins(self, x):
        """The constraints of the model, each ≥ 0 inside."""
        return [b - a @ x for a, b in self.planes] + [f(x) for f in self.curves]

    def all_margins(self, x):
        ball = [0.25 - ((x - 0.5) ** 2).sum(axis=0)] * (self.kind == "ball")
        return np.array([*self.margins(x), *ball, np.ones(x.shape[1:])])

    def model(self):
        constraints = {
            "numbers": [self.margins],
            "least": [lambda x: functools.reduce(np.minimum, self.margins(x))],
            "boolean": [lambda x: [each >= 0 for each in self.margins(x)]],
        }[self.style] * bool(self.planes or self.curves)

        def law(x):
            if self.kind == "simplex":
                return stats.multinomial(self.trials[0], x)
            return stats.binom(self.trials, x)

        bounds = {
            "box": list(zip(self.low, self.high, strict=True)),
            "ball": oracular.Ball(np.full(len(self.low), 0.5), 0.5),
            "simplex": oracular.Simplex(len(self.low)),
        }[self.kind]
        return oracular.Model(law, bounds, target=self.target, constraints=constraints)

    def solve(self, seed):
        driver = "exchange" if self.rounds is None else Exchange(most_rounds=self.rounds)
        return oracular.solve(self.model(), driver=driver, seed=seed)


def random_case(seed):
    rng = np.random.default_rng([seed, 12])
    kind = rng.choice(["box", "ball", "simplex"], p=[0.7, 0.12, 0.18])
    dim = int(rng.integers(3 if kind == "simplex" else 2, 5))
    low, high = np.zeros(dim), np.ones(dim)
    is_ratio = rng.random() < 0.5
    if kind == "box" and (is_ratio or rng.random() < 0.3):
        low = 10.0 ** -rng.integers(2, 10, dim if rng.random() < 0.5 else 1) * high
        high = rng.choice([0.3, 1, 1], dim)
    i, j = rng.choice(dim, 2, replace=False)
    tiny = 0 if low.any() else 10.0 ** -rng.integers(2, 8)
    mix = rng.normal(size=dim)
    ratios = [
        lambda x: x[i] / (x[i] + x[j] + tiny),
        lambda x: x[i] / (sum(x) + tiny) if kind == "box" else x[i] / (x[i] + 3 * x[j] + tiny),
        lambda x: np.log((x[i] + tiny) / (x[j] + tiny)),
        lambda x: x[i] * x[j] / (x[i] ** 2 + x[j] ** 2 + tiny**2),
    ]
    plain = [lambda x: x[i], lambda x: x[i] - x[j], lambda x: mix @ x]
    target = rng.choice(ratios if is_ratio else [*plain, lambda x: x[i] * x[j]])

    eye, planes, curves = np.eye(dim), [], []
    middle = np.full(dim, 1 / dim) if kind == "simplex" else np.full(dim, high.min() / 2)
    families = ["order", "planes", "band", "disc", "product", "hole"]
    for family in rng.choice(families, rng.integers(1 - is_ratio, 3), replace=False):
        if family == "order":
            planes += [(eye[k] - eye[k + 1], 0) for k in range(dim - 1)]
            planes += [(eye[-1] - eye[0], rng.uniform(0.1, 0.6))] * rng.integers(2)
        elif family == "planes":
            normals = rng.normal(size=(rng.integers(1, 4), dim))
            planes += [(a, a @ middle + rng.uniform(0.05, 0.4)) for a in normals]
        elif family == "band":
            width = rng.choice([0.005, 0.02, 0.1])
            planes += [(eye[0] - eye[1], width), (eye[1] - eye[0], width)]
        elif family == "disc":
            centre = middle + rng.uniform(-0.3, 0.3, dim)
            squared = ((centre - middle) ** 2).sum() + rng.uniform(0.05, 0.3)
            curves.append(lambda x, c=centre, s=squared: s - ((x.T - c).T ** 2).sum(axis=0))
        elif family == "product":
            most = middle[0] ** 2 * rng.uniform(1.1, 2)
            curves.append(lambda x, most=most: most - x[0] * x[-1])
        else:
            radius = middle[0] * rng.uniform(0.3, 1.2)
            curves.append(lambda x, r=radius: x[0] ** 2 + x[1] ** 2 - r**2)
    trials = rng.integers(2, {2: 25, 3: 9, 4: 5}[dim] + 4 * (kind == "simplex"), dim)
    style = rng.choice(["numbers", "least", "boolean"], p=[0.5, 0.2, 0.3])
    rounds = rng.choice([None, None, 1, 1, 2, 3])
    return Case(str(kind), low, high, trials, target, planes, curves, str(style), rounds)


def exact_risk(case, estimator):
    """The squared error of an estimator at each row of parameters, summed over all outcomes."""
    if case.kind == "simplex":
        n = case.trials[0]
        counts = np.indices([n + 1] * len(case.low)).reshape(len(case.low), -1).T
        counts = counts[counts.sum(axis=1) == n]
        ways = special.gammaln(n + 1) - special.gammaln(counts + 1).sum(axis=1)
        failures = 0 * counts
    else:
        counts = np.indices(case.trials + 1).reshape(len(case.low), -1).T
        ways, failures = np.log(special.comb(case.trials, counts)).sum(axis=1), case.trials - counts
    estimates = estimator(counts)

    def risk(points):
        logs = (
            np.log(points.clip(1e-300)) @ counts.T + np.log((1 - points).clip(1e-300)) @ failures.T
        )
        return (np.exp(logs + ways) * (estimates - case.target(points.T)[:, None]) ** 2).sum(axis=1)

    return risk


def vertices(case):
    """Every point where enough of the flat faces meet, feasible or not."""
    dim = len(case.low)
    faces = [*case.planes, *zip(np.eye(dim), case.low, strict=True)]
    faces += zip(np.eye(dim), case.high, strict=True)
    always = [(np.ones(dim), 1)] * (case.kind == "simplex")
    found = []
    for some in itertools.combinations(faces, dim - len(always)):
        a, b = map(np.array, zip(*some, *always, strict=True))
        if abs(np.linalg.det(a)) > 1e-9:
            found.append(np.linalg.solve(a, b))
    return np.array(found)


def highest_risk(case, risk, rng):
    """The highest risk found at a feasible point, and that point."""
    dim, low, high = len(case.low), case.low, case.high

    def feasible(points):
        points = points.clip(low, high)
        if case.kind == "simplex":
            points = points[points.sum(axis=1) > 0]
            points = points / points.sum(axis=1, keepdims=True)
        return points[(case.all_margins(points.T) >= -1e-15).all(axis=0)]

    corners = np.unique(feasible(vertices(case)), axis=0)
    shares = np.concatenate([np.linspace(0, 1, 21), np.geomspace(1e-9, 0.03, 12)])[:, None, None]
    edges = (corners + shares[..., None] * (corners[:, None] - corners)).reshape(-1, dim)
    steps = {2: 60, 3: 14, 4: 6}[dim]
    ladders = [
        np.concatenate([np.linspace(a, b, steps), np.geomspace(max(a, 1e-10), b, steps)])
        for a, b in zip(low, high, strict=True)
    ]
    grid = np.stack(np.meshgrid(*ladders), axis=-1).reshape(-1, dim)
    points = feasible(np.vstack([corners, edges, grid, rng.uniform(low, high, (10_000, dim))]))
    risks = np.concatenate([risk(part) for part in np.array_split(points, 20)])
    top, found = risks.max(), [points[risks.argmax()]]

    def climbed(start, inward, outward):
        constraints = [{"type": "ineq", "fun": lambda y: case.all_margins(outward(y)) - 1e-13}]
        if case.kind == "simplex":
            constraints.append({"type": "eq", "fun": lambda y: outward(y).sum() - 1})

        def cost(y):
            values = -risk(outward(y + 1e-8 * np.eye(dim + 1, dim, -1))) / top
            return values[0], (values[1:] - values[0]) / 1e-8

        result = optimize.minimize(
            cost,
            inward(start),
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds(inward(low), inward(high)),
            constraints=constraints,
            options={"ftol": 1e-12, "maxiter": 40},
        )
        return outward(result.x)

    scales = [(np.array, np.array, 0.08), (lambda x: np.log(x.clip(1e-13)), np.exp, 1.5)]
    for inward, outward, apart in scales:
        left = points[np.argsort(-risks)]
        for _ in range(12):
            if len(left):
                with warnings.catch_warnings(action="ignore"):
                    found.append(climbed(left[0], inward, outward))
                left = left[abs(inward(left) - inward(left[0])).max(axis=1) > apart]
    found = feasible(np.array(found))
    return risk(found).max(), found[risk(found).argmax()]


def attempt(seed):
    """The solution of a random model, and the highest risk found for it, with its place."""
    case = random_case(seed)
    solution = case.solve(seed)
    risk = exact_risk(case, solution.estimator)
    return case, solution, *highest_risk(case, risk, np.random.default_rng(seed))


def main(first=0, count=200):
    excesses, maxima, started = [], collections.Counter(), time.process_time()
    for seed in range(first, first + count):
        before = time.process_time()
        try:
            case, solution, highest, where = attempt(seed)
        except oracular.InputError as error:
            print(f"{seed}: refused: {error}")
            continue
        excesses.append(highest / solution.upper - 1)
        maximum = solution.evidence["upper"]["maximum"]
        maxima[len(where) - (case.kind == "simplex"), str(maximum)] += 1
        verdict = "BEATEN" if excesses[-1] > 0 else "holds"
        print(
            f"{seed}: {maximum}, {verdict} {excesses[-1]:+.1e}; {case.kind} of {len(where)}, "
            f"{len(case.planes)} flat and {len(case.curves)} curved as {case.style}, "
            f"rounds {case.rounds}, {solution.outcome.status}, gap {solution.gap:.0e}, "
            f"{time.process_time() - before:.1f} s, at {np.array2string(where, precision=3)}",
            flush=True,
        )
    beaten = sum(each > 0 for each in excesses)
    print(
        f"{beaten} of {len(excesses)} beaten; the highest risk / upper − 1 is {max(excesses):.1e}"
    )
    for (free, maximum), count in sorted(maxima.items()):
        print(f"{free} free parameters: {count} {maximum}")
    print(f"{time.process_time() - started:.0f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
