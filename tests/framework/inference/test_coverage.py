"""Coverage by brute force over all outcomes, with nothing of the product's but `infer`.

Run as a script with two numbers, it checks the models of that range of seeds.
"""

import itertools
import sys

import numpy as np
import pytest
from scipy import stats

import oracular

TARGETS = [
    lambda p, q: q - p,
    lambda p, q: q / p,
    lambda p, q: q * (1 - p) / (p * (1 - q)),
    lambda p, q: p * q,
    lambda p, q: q,
    lambda p, q: np.abs(p - q),
    lambda p, q: 0.3 * p + 0.7 * q,
]


def random_model(rng):
    """Return the model's parts, and the chances of its counts as plain functions."""
    if rng.random() < 0.3:
        chances = [lambda p: [p], lambda p: [0.1 + 0.7 * p, p**2], lambda p: [1 - (1 - p) ** 5]]
        targets = [lambda p: p, lambda p: p * (1 - p), lambda p: np.log(p)]
        dim, constraints = 1, []
    else:
        chances = [lambda p, q: [p, q], lambda p, q: [p, q], lambda p, q: [p, p + (1 - p) * q]]
        targets, dim = TARGETS, 2
        constraints = [[], [], [], [lambda p, q: q - p], [lambda p, q: 1.2 - p - q]][
            rng.integers(5)
        ]
    chance, target = chances[rng.integers(3)], targets[rng.integers(len(targets))]
    trials = rng.integers(1, 5 if dim == 2 else 7, len(chance(*[0.5] * dim)))
    bounds = [(0, 1) if rng.random() < 0.7 else (0.05, rng.uniform(0.4, 0.9)) for _ in range(dim)]
    return chance, trials, bounds, target, constraints


def least_coverage_over_level(seed):
    rng = np.random.default_rng(seed)
    chance, trials, bounds, target, constraints = random_model(rng)
    level = rng.choice([0.7, 0.8, 0.9, 0.95])
    tails = rng.choice(["central", "central", "shortest", "less", "greater"])
    model = oracular.Model(
        [
            lambda p: list(map(stats.binom, trials, chance(p))),
            lambda p, q: list(map(stats.binom, trials, chance(p, q))),
        ][len(bounds) - 1],
        bounds,
        target=target,
        constraints=constraints,
    )
    outcomes = np.array(list(itertools.product(*(range(n + 1) for n in trials))))
    found = oracular.infer(model, outcomes if len(trials) > 1 else outcomes[:, 0], level, tails)

    shares = np.sin(np.linspace(1e-4, np.pi / 2 - 1e-4, 301 if len(bounds) == 2 else 20_001)) ** 2
    grid = np.array(np.meshgrid(*(low + (high - low) * shares for low, high in bounds)))
    grid = grid.reshape(len(bounds), -1)
    for constraint in constraints:
        grid = grid[:, constraint(*grid) >= 0]
    truth, covered = target(*grid), 0
    tables = [
        stats.binom.pmf(np.arange(n + 1)[:, None], n, p)
        for n, p in zip(trials, chance(*grid), strict=True)
    ]
    for outcome, low, high in zip(outcomes, found.low, found.high, strict=True):
        mass = np.prod([table[x] for table, x in zip(tables, outcome, strict=True)], axis=0)
        covered = covered + mass * ((low <= truth) & (truth <= high))
    return covered.min() - level


@pytest.mark.parametrize("seed", [0, 2, 3, 5, 22, 39])  # the last two have a vertex and a ridge
def test_no_parameter_is_covered_less_often_than_the_level(seed):
    assert least_coverage_over_level(seed) >= -1e-9


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        sys.stdout.write(f"{seed} {least_coverage_over_level(seed):+.2e}\n")
