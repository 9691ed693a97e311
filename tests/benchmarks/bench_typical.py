"""The default rule's mean risk, beside the least that CVXPY finds for the same worst case.

Needs `pip install cvxpy`. The convex program shares no code with the solver: it has a variable for
each outcome, and its ceiling is imposed on a grid, so its value is at most the true least.
The targets are a mean risk within 1%, and 1.5 times the time of `slack=0`. Run on one thread.
"""

import functools
import time

import cvxpy
import numpy as np
from scipy import special, stats

import oracular


def counts(top):
    return np.arange(top + 1.0)


def two(first, second):
    return lambda p, q: [stats.binom(first, p), stats.binom(second, q)]


# The model's distribution, bounds and other arguments, and the values of each statistic.
CASES = {
    "30 pools of 10": (lambda p: stats.binom(30, 1 - (1 - p) ** 10), [(0, 0.2)], {}, [counts(30)]),
    "Poisson up to 40": (stats.poisson, [(0, 40)], {}, [counts(95)]),
    "negative binomial": (lambda p: stats.nbinom(5, p), [(0.4, 0.9)], {}, [counts(70)]),
    "normal within ±5": (stats.norm, [(-5, 5)], {}, [np.linspace(-12, 12, 161)]),
    "log odds": (
        lambda p: stats.binom(40, p),
        [(0.05, 0.9)],
        {"target": lambda p: special.logit(p)},
        [counts(40)],
    ),
    "absolute loss": (lambda p: stats.binom(25, p), [(0, 0.3)], {"loss": "absolute"}, [counts(25)]),
    "log loss": (lambda p: stats.binom(15, p), [(0, 0.4)], {"loss": "log"}, [counts(15)]),
    "p − q": (two(13, 9), [(0, 1)] * 2, {"target": lambda p, q: p - q}, [counts(13), counts(9)]),
    "p · q": (two(8, 10), [(0, 1)] * 2, {"target": lambda p, q: p * q}, [counts(8), counts(10)]),
    "a binomial and a Poisson": (
        lambda p, m: [stats.binom(6, p), stats.poisson(m)],
        [(0, 1), (0, 3)],
        {"target": lambda p, m: p * m},
        [counts(6), counts(19)],
    ),
}


def mesh(axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def chances(law, values, points):
    laws = law(*points.T[:, :, None])
    total = np.ones((len(points), 1))
    for each, x in zip(laws if isinstance(laws, list) else [laws], values, strict=True):
        part = each.pmf(x) if hasattr(each, "pmf") else each.pdf(x) * (x[1] - x[0])
        total = (total[:, :, None] * part[:, None]).reshape(len(points), -1)
    return total


def losses(name, estimates, targets):
    if name == "log":
        return special.rel_entr(targets, estimates) + special.rel_entr(1 - targets, 1 - estimates)
    return abs(estimates - targets) ** (1 if name == "absolute" else 2)


def convex_risks(name, rule, mass, targets):
    if name == "absolute":
        return cvxpy.sum(cvxpy.multiply(mass, cvxpy.abs(rule[None] - targets[:, None])), axis=1)
    if name == "log":
        entropy = special.entr(targets) + special.entr(1 - targets)
        ones, zeros = mass * targets[:, None], mass * (1 - targets[:, None])
        return -ones @ cvxpy.log(rule) - zeros @ cvxpy.log(1 - rule) - entropy
    return mass @ cvxpy.square(rule) - 2 * (mass * targets[:, None]) @ rule + targets**2


def compare(solution, law, bounds, more, values):
    """Return the mean risk of the solution's rule, and the least under its worst case."""
    loss, target = more.get("loss", "squared"), more.get("target", lambda x: x)
    low, high = np.array(bounds, float).T
    nodes, weights = np.polynomial.legendre.leggauss(300 if loss == "absolute" else 40)
    typical = low + (high - low) * (mesh([nodes] * len(low)) + 1) / 2
    weights = functools.reduce(np.outer, [weights / 2] * len(low)).ravel()
    grid = low + (high - low) * mesh([np.linspace(0, 1, 4001 if len(low) == 1 else 201)] * len(low))
    mass, targets = chances(law, values, grid), target(*grid.T)
    usual, wanted = chances(law, values, typical), target(*typical.T)

    def risks(rule, mass=mass, targets=targets):
        return (mass * losses(loss, rule, targets[:, None])).sum(axis=1)

    ours = solution.estimator(mesh(values).squeeze())
    assert risks(ours).max() <= solution.upper * (1 + 3e-6)  # the trapezoid rule errs by less
    held, rule = np.arange(0, len(grid), len(grid) // 80), cvxpy.Variable(len(ours))
    mean = weights @ convex_risks(loss, rule, usual, wanted) / solution.upper
    for _ in range(12):
        worst = convex_risks(loss, rule, mass[held], targets[held]) / solution.upper
        program = cvxpy.Problem(cvxpy.Minimize(mean), [worst <= 1])
        program.solve("CLARABEL")
        over = np.flatnonzero(risks(rule.value) > solution.upper * (1 + 3e-6))
        if not len(over):
            break
        over = over[np.argsort(-risks(rule.value)[over])]
        held = np.union1d(held, np.append(over[:10], over[:: len(over) // 40 + 1]))
    return weights @ risks(ours, usual, wanted), program.value * solution.upper


def main():
    oracular.solve(oracular.problem("binomial", trials=2))  # loads SciPy's parts
    print("model: mean risk over the least possible; over that with slack 0; time over slack 0")
    for name, (law, bounds, more, values) in CASES.items():
        solutions, seconds = [], []
        for slack in (0, None):
            started = time.process_time()
            solutions.append(oracular.solve(oracular.Model(law, bounds, **more), slack=slack))
            seconds.append(time.process_time() - started)
        ours, least = compare(solutions[1], law, bounds, more, values)
        assert solutions[1].summary()["mean_lower"] <= least * (1 + 1e-3)
        gain = ours / solutions[0].mean_risk
        print(f"{name}: {ours / least:.4f}; {gain:.3f}; {seconds[1] / seconds[0]:.2f}", flush=True)


if __name__ == "__main__":
    main()
