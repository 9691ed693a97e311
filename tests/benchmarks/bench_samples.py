"""Times models of independent draws, and checks their bounds by code that shares nothing with them.

    python tests/benchmarks/bench_samples.py [--check] [FAMILY:DRAWS ...]

With --check, raw samples are drawn at a grid of parameters that includes the edges and corners, and
given to the final estimator. The highest risks are then simulated again, at length. The prior's
Bayes risk is simulated too, with SciPy's own densities. The exit status is 1 if a target is missed,
or if a check passes its bound by three standard errors.
"""

import itertools
import resource
import sys
import time

import numpy as np
from scipy import special, stats

import oracular


def weibull(shape, scale):
    return stats.weibull_min(shape, scale=scale)


def negative_binomial(mean, size):
    return stats.nbinom(size, size / (size + mean))


# For each family: the law of one draw, the bounds and the target.
FAMILIES = {
    "negative-binomial": (negative_binomial, [(1, 10), (0.5, 5)], lambda m, k: np.log(m)),
    "weibull-scale": (weibull, [(0.8, 3), (1, 4)], lambda k, s: np.log(s)),
    "weibull-shape": (weibull, [(0.8, 3), (1, 4)], lambda k, s: np.log(k)),
    "beta": (lambda a, b: stats.beta(a, b), [(0.5, 5), (0.5, 5)], lambda a, b: a / (a + b)),
    "student": (lambda m, s: stats.t(4, m, s), [(-1, 1), (0.5, 2)], lambda m, s: m),
    "logistic": (lambda m, s: stats.logistic(m, s), [(0, 3), (0.7, 2)], lambda m, s: m + 2 * s),
    "gumbel": (lambda m, s: stats.gumbel_r(m, s), [(20, 40), (5, 12)], lambda m, s: m + 4.6 * s),
    "narrow-weibull": (weibull, [(1, 2), (2, 4)], lambda k, s: np.log(s)),
}
USUAL = [f"{name}:{n}" for n in (20, 1000) for name in FAMILIES if name != "narrow-weibull"]
MOST_MEGABYTES = 2000


def log_densities(law, data):
    return law.logpdf(data) if hasattr(law.dist, "logpdf") else law.logpmf(data)


def risk(estimator, family, point, size, count, rng):
    """The mean loss and its standard error. Nearby likelihood ratios are the control variates."""
    law, bounds, target = family
    data = law(*point).rvs((count, size), random_state=rng)
    losses = (estimator(data) - target(*point)) ** 2
    steps = np.array(list(itertools.product((0, 1, -1), repeat=2))) * np.ptp(bounds, axis=1)
    nearby = point + steps * 0.003 / size**0.5
    logs = np.array([log_densities(law(*each), data).sum(axis=1) for each in nearby])
    design = np.column_stack([np.ones(count), *np.expm1(logs[1:] - logs[0])])
    fitted = np.linalg.lstsq(design, losses, rcond=1e-7)[0]
    return fitted[0], stats.sem(losses - design @ fitted)


def highest_risk(solution, family, size, rng):
    count, (low, high) = int(np.clip(1e5 / size, 300, 4000)), np.transpose(family[1])
    shares = np.array([0, 0.3 / size**0.5, 0.25, 0.5, 0.75, 1 - 0.6 / size**0.5, 1])
    points = low + (high - low) * np.array(list(itertools.product(shares, repeat=2)))
    rough = [risk(solution.estimator, family, at, size, count, rng)[0] for at in points]
    highest = points[np.argsort(rough)[-4:]]
    return max(risk(solution.estimator, family, at, size, 10 * count, rng) for at in highest)


def bayes_risk(prior, family, size, rng):
    """The mean posterior variance. A row's quantiles pick the atoms that are worth summing over."""
    law, _, target = family
    targets, variances = target(*prior.atoms.T), []
    for atom in rng.choice(prior.atoms, int(np.clip(1e5 / size, 300, 4000)), p=prior.weights):
        row = np.sort(law(*atom).rvs(size, random_state=rng))
        some = row[size // 50 :: max(size // 25, 1)]
        near = np.argsort(log_densities(law(*prior.atoms.T[:, :, None]), some).sum(axis=1))[-400:]
        logs = log_densities(law(*prior.atoms[near].T[:, :, None]), row).sum(axis=1)
        posterior = special.softmax(logs + np.log(prior.weights[near]))
        variances.append(posterior @ (targets[near] - posterior @ targets[near]) ** 2)
    return np.mean(variances), stats.sem(variances)


def main(words):
    passed, rng = True, np.random.default_rng(7)
    for case in [each for each in words if each != "--check"] or [*USUAL, "narrow-weibull:10000"]:
        name, size = case.split(":")
        family, size = FAMILIES[name], int(size)
        tolerance, most_seconds = (0.05, 10) if size < 100 else (0.1, 60)
        started = time.process_time()
        model = oracular.Model(family[0], family[1], target=family[2], samples=size)
        found = oracular.solve(model, tolerance=tolerance)
        seconds, usual = time.process_time() - started, found.baselines["maximum-likelihood"]
        extras = time.process_time() - started - seconds
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        passed &= found.converged and seconds <= most_seconds and megabytes <= MOST_MEGABYTES
        print(
            f"{case}: [{found.lower:.4g}, {found.upper:.4g}], a gap of {found.gap:.1%} in "
            f"{seconds:.1f} s, and {extras:.1f} s for the mean risks. Maximum likelihood: "
            f"{usual:.4g}. Peak memory so far: {megabytes:.0f} MB",
            flush=True,
        )
        if "--check" in words:
            top, error = highest_risk(found, family, size, rng)
            least, spread = bayes_risk(found.prior, family, size, rng)
            passed &= top - 3 * error <= found.upper and found.lower <= least + 3 * spread
            print(
                f"  highest risk / upper: {top / found.upper:.3f} ± {error / found.upper:.3f}; "
                f"Bayes risk / lower: {least / found.lower:.3f} ± {spread / found.lower:.3f}",
                flush=True,
            )
    return not passed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
