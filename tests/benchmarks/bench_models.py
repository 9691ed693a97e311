"""How long a user's own models take, from `Model` to bounds. Run on one thread."""

import time

import numpy as np
from scipy import stats

import oracular
from oracular import Model


def two_arms(trials):
    return oracular.problem("two-arms", trials=trials)


def mean_and_spread(mean, sd):
    return [stats.norm(mean, sd / 3), stats.chi2(8, scale=sd**2 / 8)]


def gamma_draws(count):
    return Model(
        lambda shape, mean: stats.gamma(shape, scale=mean / shape),
        [(0.5, 3), (20, 150)],
        samples=count,
        target=lambda shape, mean: np.log(mean),
    )


def blurred_counts(rates, rng):
    return rng.poisson(3 * (rates + 0.3 * np.roll(rates, 1, axis=0))).T


def unblurred(counts):
    return np.linalg.solve(3 * (np.eye(5) + 0.3 * np.roll(np.eye(5), 1, axis=0)), counts).clip(0, 2)


CASES = [
    ("binomial, 20 trials", 1, Model(lambda p: stats.binom(20, p), [(0, 1)])),
    ("normal mean within ±8", 1, Model(stats.norm, [(-8, 8)])),
    ("the same, not broadcasting", 1, Model(lambda t: stats.norm(float(t)), [(-8, 8)])),
    ("Cauchy location", 1, Model(stats.cauchy, [(-3, 3)])),
    (
        "normal mean, second moment limited",
        1,
        Model(stats.norm, [(-8, 8)], moments=[(np.square, None, 1)]),
    ),
    ("treatment choice", 1, oracular.problem("treatment-choice")),
    ("uniform(0, θ), θ from 0.001 to 1", 1, Model(lambda t: stats.uniform(0, t), [(1e-3, 1)])),
    ("normal mean, absolute loss", 1, Model(stats.norm, [(-2, 2)], loss="absolute")),
    ("exponential location, absolute loss", 1, Model(stats.expon, [(0, 3)], loss="absolute")),
    (
        "a population's size, rounded",
        1,
        Model(lambda n: stats.hypergeom(round(n), 40, 30), [(70, 900)], target=np.log),
    ),
    (
        "two correlated normal means",
        10,
        Model(lambda t: stats.multivariate_normal(t, [[1, 0.5], [0.5, 1]]), [(-1, 1)] * 2),
    ),
    (
        "normal mean and spread",
        10,
        Model(mean_and_spread, [(-1, 1), (0.5, 1.5)], target=lambda m, s: m),
    ),
    (
        "1,000 Weibull draws of known shape",
        1,
        Model(lambda s: stats.weibull_min(1.7, scale=s), [(1, 3)], samples=1000),
    ),
    ("24 gamma draws, two parameters", 10, gamma_draws(24)),
    ("the same, 1,000 draws", 60, gamma_draws(1000)),
    ("two arms of 100", 10, two_arms(100)),
    ("binomial, 10,000 trials", 10, Model(lambda p: stats.binom(10_000, p), [(0, 1)])),
]


def main():
    oracular.solve(two_arms(1))  # loads SciPy's parts
    for name, target, model in CASES:
        started = time.process_time()
        found = oracular.solve(model)
        seconds = time.process_time() - started
        print(f"{name}: {seconds:.2f} s (target {target}) for a gap of {found.gap:.0e}")
    started = time.process_time()
    model = Model(
        simulator=blurred_counts,
        bounds=[(0, 2)] * 5,
        batched=True,
        baselines={"plug-in": unblurred},
    )
    found = oracular.solve(model)
    seconds = time.process_time() - started
    print(f"five rates, simulated: {seconds:.0f} s for a worst case of {found.upper:.2f}")
    print(f"  the plug-in has {found.baselines['plug-in']:.2f}")


if __name__ == "__main__":
    main()
