"""How often the maximum is bounded on random models of two or three arms, and whether it holds.

The arms are binomial or Poisson counts, whose parameters may be ordered. The target is a contrast,
a ratio, a maximum, a distance or a range, under squared, absolute or pinball loss; or else an arm
is chosen. The final estimator's risk is summed over every outcome, and maximised by a grid and then
by random steps that shrink. That search shares no code with the solver.

    python tests/benchmarks/bench_bounded_maxima.py [FIRST_SEED [COUNT]]
"""

import collections
import functools
import itertools
import math
import sys
import time

import attrs
import numpy as np
from scipy import stats

import oracular
from oracular.games.context import Context

TARGETS = {
    "contrast": lambda x: x[0] - sum(x[1:]) / (len(x) - 1),
    "ratio": lambda x: x[0] / sum(x),
    "largest": max,
    "largest, by NumPy": lambda x: np.max(x, axis=0),
    "largest, by math": lambda x: math.sqrt(max(x)),
    "distance": lambda x: abs(x[0] - x[-1]),
    "range": lambda x: np.max(x, axis=0) - np.min(x, axis=0),
    "gain, if any": lambda x: np.where(x[1] > x[0], x[1] - x[0], 0),
}
LOSSES = {
    "squared": lambda estimate, target: (estimate - target) ** 2,
    "absolute": lambda estimate, target: abs(estimate - target),
    "pinball": lambda estimate, target: np.maximum(3 * (estimate - target), target - estimate),
}
CHOICES = {
    "regret": lambda arm, x: np.max(x, axis=0) - x[arm],
    "wrong arm": lambda arm, x: 1.0 * (x[arm] < np.max(x, axis=0) - 0.15),
}


@attrs.frozen
class Case:
    """A model in plain terms. `sizes` are numbers of trials, or the exposures of Poisson counts."""

    is_poisson: bool
    sizes: tuple[int, ...]
    low: float
    is_ordered: bool
    loss: str
    target: str | None

    def laws(self, x):
        law = (lambda n, p: stats.poisson(n * p)) if self.is_poisson else stats.binom
        return [law(n, p) for n, p in zip(self.sizes, x, strict=True)]

    def model(self):
        arms = range(len(self.sizes))
        if self.loss == "regret":
            options = {"actions": arms, "loss": lambda arm, x: -x[arm], "criterion": "regret"}
        elif self.loss in CHOICES:
            options = {"actions": arms, "loss": CHOICES[self.loss]}
        else:
            loss = LOSSES[self.loss] if self.loss == "pinball" else self.loss
            options = {"target": TARGETS[self.target], "loss": loss}
        ordered = [lambda x: all(a <= b for a, b in itertools.pairwise(x))] * self.is_ordered
        bounds = [(self.low, 1)] * len(arms)
        return oracular.Model(self.laws, bounds, constraints=ordered, **options)

    def highest_risk(self, estimator, rng):
        """The highest risk that a search finds for an estimator of (rows, arms) counts."""
        dim = len(self.sizes)
        tops = [int(stats.poisson.isf(1e-11, n)) if self.is_poisson else n for n in self.sizes]
        counts = np.indices(np.add(tops, 1)).reshape(dim, -1).T
        estimates = estimator(counts)

        def risk(points):
            pairs = zip(self.laws(points.T[:, :, None]), tops, strict=True)
            chances = functools.reduce(
                lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(points), -1),
                [law.pmf(np.arange(top + 1)) for law, top in pairs],
            )
            if self.loss in CHOICES:
                losses = np.array([CHOICES[self.loss](arm, points.T) for arm in range(dim)]).T
                return ((chances @ estimates) * losses).sum(axis=1)
            targets = np.array([TARGETS[self.target](each) for each in points], float)
            return (chances * LOSSES[self.loss](estimates, targets[:, None])).sum(axis=1)

        def inside(points):
            points = points.clip(self.low, 1)
            return np.sort(points, axis=1) if self.is_ordered else points

        line = np.linspace(self.low, 1, {2: 61, 3: 17}[dim])
        points = np.unique(inside(np.array(list(itertools.product(line, repeat=dim)))), axis=0)
        risks = np.concatenate([risk(part) for part in np.array_split(points, 20)])
        best = np.argsort(-risks)[np.unique(np.geomspace(1, len(risks) / 2, 90).astype(int)) - 1]
        points, risks = points[best], risks[best]
        for step in np.append(np.geomspace(0.1, 1e-3, 120), np.geomspace(1e-3, 1e-8, 60)):
            # Equal steps in some coordinates follow a ridge such as p = q.
            moves = rng.normal(size=(len(points), 1)) * rng.integers(2, size=points.shape)
            moves += rng.normal(size=points.shape) * rng.choice([0, 0.1, 1], (len(points), 1))
            trials = inside(points + step * moves)
            is_higher = (tried := risk(trials)) > risks
            points[is_higher], risks[is_higher] = trials[is_higher], tried[is_higher]
        return risks.max()


def random_case(seed):
    rng = np.random.default_rng([seed, 16])
    dim, is_poisson = int(rng.integers(2, 4)), bool(rng.random() < 0.3)
    loss = str(rng.choice([*LOSSES, *CHOICES], p=[0.45, 0.25, 0.1, 0.1, 0.1]))
    target = None if loss in CHOICES else str(rng.choice(list(TARGETS)))
    most = {2: 21, 3: 11 if loss == "squared" else 6}[dim] // (3 if is_poisson else 1)
    sizes = tuple(rng.integers(1 + most // 3, most + 1, dim).tolist())
    low = float(rng.choice([0.001, 0.05])) if target == "ratio" or is_poisson else 0.0
    return Case(is_poisson, sizes, low, bool(target and rng.random() < 0.25), loss, target)


def main(first=0, count=60):
    tally, excesses, shares = collections.Counter(), [], []
    for seed in range(first, first + count):
        case, rng, started = random_case(seed), np.random.default_rng(seed), time.process_time()
        solution = oracular.solve(case.model(), seconds=20)
        solved, game = time.process_time(), case.model().game()
        compiled = time.process_time()
        game.upper_bound(solution.outcome.best.rule, solution.prior, Context(rng, game.tolerance))
        seconds = time.process_time() - compiled
        shares.append(seconds / (solved - started))
        excesses.append(case.highest_risk(solution.estimator, rng) / solution.upper - 1)
        maximum = str(solution.evidence["upper"]["maximum"])
        tally[len(case.sizes), maximum] += 1
        print(
            f"{seed}: {maximum}, {'BEATEN' if excesses[-1] > 0 else 'holds'} {excesses[-1]:+.1e}; "
            f"{seconds:.2f} s to certify, {solved - started:.1f} s in all; {attrs.astuple(case)}",
            flush=True,
        )
    print(f"{sum(each > 0 for each in excesses)} of {count} beaten")
    print(f"one upper bound takes a median of {np.median(shares):.0%} of a solve's time")
    for (arms, maximum), each in sorted(tally.items()):
        print(f"{arms} arms: {each} {maximum}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
