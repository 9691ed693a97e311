"""Models of several independent statistics, at the sizes of real studies. Run on one thread.

It times `solve` on each, and then the baselines and mean risks. Smaller models are then also solved
on a grid by CVXPY with Clarabel (`pip install cvxpy`), and plain NumPy scores both estimators.
"""

import resource
import time
import warnings

import numpy as np
from scipy import stats

import oracular


def difference(p, q):
    return p - q


def ratio(p, q):
    return p / q


def log_odds_ratio(p, q):
    return np.log(p / (1 - p) * (1 - q) / q)


def binomials(trials, target, bounds=(0, 1)):
    def laws(*chances):
        return [stats.binom(n, p) for n, p in zip(trials, chances, strict=True)]

    return oracular.Model(laws, [bounds] * len(trials), target=lambda *chances: target(*chances))


def poisson_arms(target):
    def laws(a, b):
        return [stats.poisson(100 * a), stats.poisson(80 * b)]

    return oracular.Model(laws, [(0.1, 2)] * 2, target=target)


def survey_with_a_test(prevalence, false_positives, sensitivity):
    """The sizes are those of the Santa Clara survey of 2020."""
    positive = prevalence * sensitivity + (1 - prevalence) * false_positives
    return [
        stats.binom(3330, positive),
        stats.binom(401, false_positives),
        stats.binom(122, sensitivity),
    ]


def prevalence():
    bounds = [(0, 0.05), (0, 0.03), (0.6, 1)]
    return oracular.Model(survey_with_a_test, bounds, target=lambda share, *_: share)


def double_difference(a, b, c, d):
    return a - b - c + d


CASES = [  # the name, the model, the tolerance, and the target in seconds
    ("p − q, 100 and 80", binomials([100, 80], difference), 1e-4, 1),
    ("p − q, 300 and 200", binomials([300, 200], difference), 1e-3, 1),
    ("p − q, 1,000 and 700", binomials([1000, 700], difference), 1e-2, 10),
    ("p / q, 100 and 80", binomials([100, 80], ratio, (0.1, 0.9)), 1e-4, 1),
    ("p / q, 300 and 200", binomials([300, 200], ratio, (0.1, 0.9)), 1e-3, 1),
    ("p / q, 1,000 and 700", binomials([1000, 700], ratio, (0.1, 0.9)), 1e-2, 10),
    ("log odds ratio, 100 and 80", binomials([100, 80], log_odds_ratio, (0.05, 0.95)), 1e-4, 1),
    ("log odds ratio, 300 and 200", binomials([300, 200], log_odds_ratio, (0.05, 0.95)), 1e-3, 1),
    (
        "log odds ratio, 1,000 and 700",
        binomials([1000, 700], log_odds_ratio, (0.05, 0.95)),
        1e-2,
        10,
    ),
    ("Poisson arms, difference", poisson_arms(difference), 1e-3, 1),
    ("Poisson arms, log ratio", poisson_arms(lambda a, b: np.log(a / b)), 1e-3, 1),
    ("difference in differences, 12", binomials([12] * 4, double_difference), 1e-2, 5),
    ("difference in differences, 40", binomials([40] * 4, double_difference), 5e-2, 60),
    ("prevalence", prevalence(), 3e-2, 30),
]


def highest_risk(estimator, trials, target, bounds, points):
    """Return the highest risk on a grid of independent binomials, without any of the solver."""
    chances = np.linspace(*bounds, points)
    counts = np.stack(np.meshgrid(*(np.arange(n + 1) for n in trials), indexing="ij"), axis=-1)
    estimates = estimator(counts if len(trials) > 1 else counts[:, 0])
    moments = np.stack([estimates, estimates**2])
    for n in trials:
        moments = np.tensordot(
            moments, stats.binom.pmf(np.arange(n + 1)[:, None], n, chances), (1, 0)
        )
    truth = target(*np.meshgrid(*[chances] * len(trials), indexing="ij"))
    return (moments[1] - 2 * truth * moments[0] + truth**2).max()


def by_cvxpy(trials, target, bounds, points):
    """Return the minimax rule for a grid of parameters, as an array over the counts."""
    import cvxpy

    chances, masses = np.linspace(*bounds, points), np.ones((1, 1))
    for n in trials:
        masses = np.kron(masses, stats.binom.pmf(np.arange(n + 1), n, chances[:, None]))
    masses[masses < 1e-12] = 0  # the sparser program is quicker
    truth = target(*np.meshgrid(*[chances] * len(trials), indexing="ij")).ravel()
    rule, worst = cvxpy.Variable(masses.shape[1]), cvxpy.Variable()
    risks = masses @ cvxpy.square(rule) - 2 * cvxpy.multiply(truth, masses @ rule) + truth**2
    cvxpy.Problem(cvxpy.Minimize(worst), [risks <= worst]).solve(solver="CLARABEL")
    return rule.value.reshape([n + 1 for n in trials])


def timed(work, *arguments, **named):
    started = time.process_time()
    return work(*arguments, **named), time.process_time() - started


def beside_cvxpy():
    """Refine the grid until its rule is as good as ours, or CVXPY takes 20 times as long."""
    by_cvxpy([3], np.positive, (0, 1), 5)
    for trials, target, bounds in [
        ([30], np.positive, (0, 0.3)),
        ([100], np.positive, (0, 0.3)),
        ([1000], np.positive, (0, 0.3)),
        ([30, 24], difference, (0, 1)),
        ([30, 24], log_odds_ratio, (0.05, 0.95)),
        ([50, 40], difference, (0, 1)),
    ]:
        ours, seconds = timed(oracular.solve, binomials(trials, target, bounds), slack=0)
        excess = highest_risk(ours.estimator, trials, target, bounds, 801) / ours.lower - 1
        print(f"{trials}, {target.__name__}: {seconds:.2f} s, {excess:.0e} above the lower bound")
        points, theirs, their_seconds = 11, np.inf, 0
        while theirs > max(excess, ours.outcome.tolerance) and their_seconds < 20 * seconds:
            table, their_seconds = timed(by_cvxpy, trials, target, bounds, points)
            theirs = (
                highest_risk(lambda _, t=table: t, trials, target, bounds, 801) / ours.lower - 1
            )
            print(f"  CVXPY on {points} points an axis: {their_seconds:.2f} s, {theirs:.0e} above")
            points = round(points * 2 ** (1 / len(trials))) | 1


def main():
    warnings.filterwarnings("ignore", "the model cannot give")
    oracular.solve(binomials([1, 1], difference))  # loads SciPy's parts
    for name, model, tolerance, target in CASES:
        found, seconds = timed(oracular.solve, model, tolerance=tolerance)
        _, beside = timed(found.summary)
        print(
            f"{name}: [{found.lower:.6g}, {found.upper:.6g}], a gap of {found.gap:.1e} "
            f"in {seconds:.1f} s (target {tolerance:g} in {target}), "
            f"{found.evidence['upper']['maximum']}; baselines and mean risks {beside:.1f} s"
        )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
    beside_cvxpy()


if __name__ == "__main__":
    main()
