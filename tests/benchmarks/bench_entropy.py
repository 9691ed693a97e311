"""Entropy: gaps, times, and an attack on each upper bound that shares no code with the solver.

Give sizes as `symbols,samples` to run only those. `--long` adds the largest sizes, and makes the
attacks exact up to 40 draws and far larger, which takes several minutes.
"""

import argparse
import math
import time

import numpy as np
from scipy import sparse, special

import oracular
from oracular_plugins.entropy.levels import Levels
from oracular_plugins.entropy.search import LevelSearch

# Symbols, samples, largest gap, most seconds.
CELLS = [
    *[(d, n, 1e-3, 10) for d, n in [(10, 10), (10, 20), (20, 20), (40, 10), (40, 20), (80, 20)]],
    *[(d, 40, 1e-2, 120) for d in (20, 40, 80)],
    (80, 80, 0.1, None),
    (120, 120, None, None),
    (1000, 1000, None, 60),
]
LONG_CELLS = [(100, 5000, None, 60), (5000, 5000, None, 60), (100_000, 3000, None, 60)]


def partitions(total, largest, most):
    if total == 0:
        yield ()
    for part in range(min(total, largest) if most else 0, 0, -1):
        for rest in partitions(total - part, part, most - 1):
            yield (part, *rest)


class AnyDistribution:
    """An estimator's exact risk, and its gradient, on the whole simplex: a symbol at a time."""

    def __init__(self, estimator, symbols, samples):
        states = [p for t in range(samples + 1) for p in partitions(t, t, symbols)]
        place, entries = {state: i for i, state in enumerate(states)}, []
        for i, state in enumerate(states):
            entries.append((1, i, i))
            for part in set(state):
                at = state.index(part)
                entries.append((1 / math.factorial(part), i, place[state[:at] + state[at + 1 :]]))
        values, rows, columns = zip(*entries, strict=True)
        self.step = sparse.csr_array((values, (rows, columns)))
        self.back, self.samples = self.step.T.tocsr(), samples
        self.totals = np.array([sum(state) for state in states])
        self.whole = self.totals == samples
        width = min(symbols, samples)
        counts = [(*s, *[0] * (width - len(s))) for s in states if sum(s) == samples]
        self.estimates = estimator(counts)[:, None]

    def __call__(self, points):
        order = np.argsort(points, axis=1)
        rising = np.maximum(np.take_along_axis(points, order, 1), 1e-9)
        ratios = np.column_stack([np.ones(len(points)), rising[:, :-1] / rising[:, 1:]]).T
        powers = ratios[:, None] ** np.arange(self.samples + 1)[:, None]
        state, before = np.eye(len(self.totals), 1) * np.ones(len(points)), []
        for each in powers:
            before.append(state * each[self.totals])
            state = self.step @ before[-1]
        unit = float(math.factorial(self.samples)) * rising[:, -1] ** self.samples
        errors = self.estimates - special.entr(points).sum(axis=1)
        adjoint, slopes = np.zeros_like(state), np.empty_like(points)
        adjoint[self.whole] = errors**2 * unit
        risks, after = (adjoint * state).sum(axis=0), self.totals @ (adjoint * state)
        for j in reversed(range(points.shape[1])):
            adjoint = self.back @ adjoint
            earlier = self.totals @ (adjoint * before[j])
            slopes[:, j], after = (after - earlier) / rising[:, j], earlier
            adjoint *= powers[j][self.totals]
        slopes += 2 * ((state[self.whole] * errors).sum(axis=0) * unit)[:, None] * np.log(rising)
        return risks, np.take_along_axis(slopes, order.argsort(axis=1), 1)


def distributions(symbols, count, rng):
    """Dirichlet, geometric and power laws on supports of all sizes, with a few heavy symbols."""
    points = np.zeros((count, symbols))
    for point in points:
        size = rng.choice([symbols, rng.integers(2, symbols + 1), round(symbols ** rng.random())])
        ranks = np.arange(1, size + 1)
        shapes = [
            rng.gamma(np.exp(rng.uniform(-1.5, 5)), size=size) + 1e-12,
            ranks ** -rng.uniform(0, 2),
            np.exp(-rng.uniform(0, 8) * ranks / size),
        ]
        point[:size] = shapes[rng.choice(3, p=[0.7, 0.15, 0.15])]
        for heavy in range(min(rng.integers(4), size)):
            point[heavy] += point.sum() * rng.exponential(1 / (1 + heavy))
    return points / points.sum(axis=1, keepdims=True)


def exact_attack(solution, symbols, samples, starts, rng):
    """Multiplicative ascent, in which the worse half of the climbers drops out now and then."""
    risk = AnyDistribution(solution.estimator, symbols, samples)

    def at(points):
        blocks = [risk(points[i : i + 16]) for i in range(0, len(points), 16)]
        return [np.concatenate(each) for each in zip(*blocks, strict=True)]

    points = distributions(symbols, starts, rng)
    values, slopes = at(points)
    rates = np.full(starts, 0.5 / solution.upper)
    for step in range(40):
        if step in (0, 4, 9, 15, 25):
            kept = np.argsort(-values)[: len(values) // 2 + 1]
            points, values, slopes, rates = points[kept], values[kept], slopes[kept], rates[kept]
        excess = slopes - (points * slopes).sum(axis=1, keepdims=True)
        trials = points * np.exp(np.clip(rates[:, None] * excess, -1, 1))
        trials /= trials.sum(axis=1, keepdims=True)
        tried, tried_slopes = at(trials)
        rose = tried > values
        points[rose], values[rose], slopes[rose] = trials[rose], tried[rose], tried_slopes[rose]
        rates *= np.where(rose, 1.7, 0.3)
    return values.max()


def tenfold_search(solution, symbols, rng):
    """The solver's own last search with ten times its 288 climbers."""
    risk = solution.game.risk(solution.outcome.best.rule, solution.context())
    search = LevelSearch(2880, 48, pairs=True, corner=True, scouts=48)
    peaks = search.maximise(risk, Levels(symbols, 8), rng, solution.prior.atoms)
    return peaks.values[0]


def simulated_attack(solution, symbols, samples, rng):
    """The worst of many distributions, by ever more draws. Gives its risk and standard error."""
    heaviest = solution.prior.atoms[np.argsort(-solution.prior.weights)[:10]]
    sizes, masses = heaviest[:, 0::2].astype(int), heaviest[:, 1::2]
    own = [np.repeat(m / np.maximum(s, 1), s) for s, m in zip(sizes, masses, strict=True)]
    points, draws = [*own, *distributions(symbols, 246, rng)], max(400_000 // (symbols + 100), 8)

    def losses(p):
        return (solution.estimator(rng.multinomial(samples, p, draws)) - special.entr(p).sum()) ** 2

    while len(points) > 1:
        kept = np.argsort([-losses(p).mean() for p in points])[: len(points) // 4]
        points, draws = [points[i] for i in kept], 3 * draws
    fresh = np.concatenate([losses(points[0]) for _ in range(12)])
    return fresh.mean(), fresh.std() / math.sqrt(len(fresh))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*")
    parser.add_argument("--long", action="store_true")
    given, rng = parser.parse_args(), np.random.default_rng(1)
    asked = [(*map(int, each.split(",")), None, None) for each in given.sizes]
    for symbols, samples, gap, seconds in asked or CELLS + LONG_CELLS * given.long:
        started = time.process_time()
        solution = oracular.solve(oracular.problem("entropy", symbols=symbols, samples=samples))
        spent = time.process_time() - started
        print(
            f"d={symbols} n={samples}: [{solution.lower:.6g}, {solution.upper:.6g}], "
            f"gap {solution.gap:.3%} (target {gap}), {spent:.1f} s (target {seconds})"
        )
        rivals = ", ".join(f"{name} {risk:.4g}" for name, risk in solution.baselines.items())
        print(f"  {rivals}; {time.process_time() - started:.1f} s with these", flush=True)
        if samples <= 20:
            starts = 3000 if given.long else 150
            found = f"{exact_attack(solution, symbols, samples, starts, rng):.6g} exactly"
        elif samples <= 40 and given.long:
            found = f"{exact_attack(solution, symbols, samples, 96, rng):.6g} exactly"
        else:
            found = "{:.4g} ± {:.2g}".format(*simulated_attack(solution, symbols, samples, rng))
        print(f"  highest risk that an attack found: {found}", flush=True)
        if 30 < samples <= 20_000 and given.long:
            print(f"  with ten times the starts: {tenfold_search(solution, symbols, rng):.6g}")


if __name__ == "__main__":
    main()
