"""`linear-effect` against a second solver, closed forms and simulation."""

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize, stats

import oracular
from oracular.games.solution import Certified, Solution
from oracular.games.verification import verify

DUAL = {1: np.inf, 2: 2, np.inf: 1}
SEEDS, NORMS = st.integers(0, 10**6), st.sampled_from(list(DUAL))


def random_design(seed, norm):
    rng = np.random.default_rng(seed)
    rows, frees, columns = rng.integers(4, 12), rng.integers(3), rng.integers(1, 14)
    root, bounded = rng.normal(size=(rows, rows + 2)), rng.normal(size=(rows, columns))
    bounded[:, -1] = bounded[:, 0]
    return {
        "effect": rng.normal(size=rows),
        "covariance": root @ root.T,
        "free": rng.normal(size=(rows, frees)),
        "bounded": bounded,
        "bound": np.exp(rng.uniform(-2, 2)),
        "norm": norm,
    }


def infer(design, y=None, **terms):
    y = np.arange(len(design["effect"])) if y is None else y
    return oracular.infer(oracular.problem("linear-effect", **design), y, **terms)


def sd_and_bias(design, weights):
    bias = design["bound"] * np.linalg.norm(weights @ design["bounded"], DUAL[design["norm"]])
    return np.sqrt(weights @ design["covariance"] @ weights), bias


def half_length(sd, bias, level=0.95):
    return sd * np.sqrt(stats.ncx2.ppf(level, 1, (bias / sd) ** 2))


def second_solver(design, cost):
    """The least cost(sd, bias), by SLSQP over the unbiased weights and limits on |Bᵀw|."""
    exact, bounded = np.column_stack([design["effect"], design["free"]]).T, design["bounded"]
    first, null = np.linalg.pinv(exact)[:, 0], linalg.null_space(exact)
    count, each = null.shape[1], np.eye(bounded.shape[1])
    if design["norm"] == 1:
        each = np.ones((bounded.shape[1], 1))

    def objective(point):
        sd, bias = sd_and_bias(design, first + null @ point[:count])
        return cost(sd, bias if design["norm"] == 2 else design["bound"] * point[count:].sum())

    rows = np.block([[bounded.T @ null, each], [-bounded.T @ null, each]])
    limits = optimize.LinearConstraint(rows, np.r_[-first @ bounded, first @ bounded])
    start = np.r_[np.zeros(count), np.full(each.shape[1], abs(first @ bounded).max())]
    found = optimize.minimize(objective, start, method="SLSQP", constraints=limits, tol=1e-12)
    return cost(*sd_and_bias(design, first + null @ found.x[:count]))


def worst_nuisance(design, weights):
    slopes = weights @ design["bounded"]
    largest = np.sign(slopes) * (np.arange(len(slopes)) == abs(slopes).argmax())
    u = {1: largest, 2: slopes, np.inf: np.sign(slopes)}[design["norm"]]
    return design["bound"] * u / (np.linalg.norm(u, design["norm"]) or 1)


@given(SEEDS, NORMS, st.sampled_from([0.9, 0.95]))
def test_a_second_solver_finds_no_shorter_interval(seed, norm, level):
    design = random_design(seed, norm)
    found = infer(design, level=level)
    assert found.weights @ design["effect"] == pytest.approx(1, abs=1e-12)
    assert found.weights @ design["free"] == pytest.approx(0, abs=1e-12)
    assert (found.se, found.bias) == pytest.approx(sd_and_bias(design, found.weights), abs=1e-11)
    half = (found.high - found.low) / 2
    assert half == pytest.approx(half_length(found.se, found.bias, level), rel=1e-9)
    other = second_solver(design, lambda sd, bias: half_length(sd, bias, level))
    assert other * (1 - 1e-3) <= half <= other * (1 + 1e-8)


@given(SEEDS, NORMS)
def test_a_one_sided_limit_has_the_least_excess_length(seed, norm):
    design, z = random_design(seed, norm), stats.norm.ppf([0.95, 0.8])
    found = infer(design, tails="greater")
    assert (found.low, found.high) == pytest.approx(
        (found.estimate - found.bias - z[0] * found.se, np.inf)
    )
    other = second_solver(design, lambda sd, bias: 2 * bias + z.sum() * sd)
    assert 2 * found.bias + z.sum() * found.se <= other * (1 + 1e-6)


@pytest.mark.parametrize("tails", ["central", "less", "greater"])
@pytest.mark.parametrize("norm", DUAL)
def test_coverage_at_the_least_favourable_parameter(norm, tails):
    design, rng = random_design(5, norm) | {"bound": 0.2}, np.random.default_rng(0)
    design["bounded"] = rng.normal(size=(len(design["effect"]), 20))
    found = infer(design, np.zeros(len(design["effect"])), tails=tails)
    u = worst_nuisance(design, found.weights) * (-1 if tails == "less" else 1)
    mean = 3 * design["effect"] + 50 * design["free"].sum(axis=1) + design["bounded"] @ u
    estimates = rng.multivariate_normal(mean, design["covariance"], 100_000) @ found.weights
    covered = (estimates + found.low <= 3) & (estimates + found.high >= 3)
    assert found.bias > 0.1 * found.se
    assert covered.mean() == pytest.approx(0.95, abs=0.003)
    end = found.high if tails == "less" else found.low
    assert (found.pvalue(end), found.evidence["coverage"]) == (pytest.approx(0.05), "exact")


@given(SEEDS, NORMS)
def test_length_never_falls_as_the_bound_grows(seed, norm):
    found = infer(random_design(seed, norm) | {"bound": [0, *np.logspace(-4, 4, 9)]})
    lengths = found.high - found.low
    assert (np.diff(lengths) >= -1e-9 * lengths[1:]).all()


@given(SEEDS, NORMS, st.sampled_from([1e-9, 1e12]))
def test_nothing_depends_on_the_units(seed, norm, unit):
    design = random_design(seed, norm)
    rows = unit ** np.linspace(0, 1, len(design["effect"]))
    scaled = design | {
        "effect": design["effect"] * rows / 1e5,
        "covariance": design["covariance"] * np.outer(rows, rows),
        "free": design["free"] * rows[:, None] * unit ** np.arange(design["free"].shape[1]),
        "bounded": design["bounded"] * rows[:, None] * unit,
        "bound": design["bound"] / unit,
    }
    plain, other = infer(design), infer(scaled, np.arange(len(rows)) * rows)
    assert [other.low / 1e5, other.high / 1e5] == pytest.approx([plain.low, plain.high], abs=1e-5)


@given(SEEDS, NORMS, st.sampled_from(["central", "greater"]))
def test_the_breakdown_value_is_where_the_interval_reaches_zero(seed, norm, tails):
    design = random_design(seed, norm)
    y = design["effect"] * 4 * infer(design | {"bound": 0}).se
    if (first := infer(design, y, tails=tails).breakdown) == np.inf:
        assert infer(design | {"bound": 1e3}, y, tails=tails).low > 0
        return
    low = infer(design | {"bound": [0.999 * first, 1.001 * first]}, y, tails=tails).low
    assert low[0] > 0 > low[1]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("norm", DUAL)
def test_solve_gives_the_best_linear_rule_within_a_quarter_of_every_rule(seed, norm):
    design = random_design(seed, norm)
    solution = oracular.solve(oracular.problem("linear-effect", **design))
    weights = solution.estimator(np.eye(len(design["effect"])))
    assert solution.upper == pytest.approx(np.sum(np.square(sd_and_bias(design, weights))))
    assert solution.upper <= second_solver(design, lambda s, b: s**2 + b**2) * (1 + 1e-8)
    assert solution.converged
    assert solution.upper / 1.25 <= solution.lower < solution.upper


def test_the_lower_bound_is_the_bounded_normal_means_where_that_is_the_problem():
    # The first row is θ + u with little noise, so θ is known to within 1. The second is N(θ, 1).
    design = {"effect": [1, 1], "covariance": [1e-10, 1], "bounded": [1, 0], "bound": 1}
    solution = oracular.solve(oracular.problem("linear-effect", **design))
    two_points = stats.norm(1).expect(lambda y: (np.tanh(y) - 1) ** 2)
    assert (solution.lower, solution.upper) == pytest.approx((two_points, 0.5), rel=1e-4)


def test_verify_fails_for_weights_that_the_free_terms_can_bias():
    solution = oracular.solve(oracular.problem("linear-effect", **random_design(0, 2)))
    rule, bound = solution.outcome.best.rule, solution.outcome.best.bound
    shrunk = Certified(attrs.evolve(rule, weights=0.99 * rule.weights), bound)
    altered = Solution(solution.problem, attrs.evolve(solution.outcome, best=shrunk))
    assert [each.holds for each in verify(altered)] == [True, False]


def test_a_bounded_term_that_cannot_bias_changes_nothing():
    design = {"effect": [1, 1, 0, 0], "covariance": 0.01, "free": [0.1] * 4, "bound": [0, 1e9]}
    found = infer(design | {"bounded": [[0.3, 1], [0.3, -1], [0.3, 1], [0.3, -1]]}, [1, 1, 0, 0])
    assert found.low == pytest.approx([1 - 0.1959964] * 2)
    assert found.breakdown is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"free": [2, 2]}, "cannot be identified"),
        ({"effect": [0, 0]}, "cannot be identified"),
        ({"covariance": [[1, 2], [2, 1]]}, "not positive semidefinite"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"covariance": [[1, 1], [1, 1]]}, "singular"),
        ({"covariance": [1, -1]}, "positive variances"),
        ({"covariance": [1, np.nan]}, "covariance: .*NaN"),
        ({"covariance": np.ones((2, 3))}, "must be 2 by 2"),
        ({"bounded": [1, 2, 3]}, "rows must agree"),
        ({"bound": -1}, "bound must be"),
        ({"norm": 3}, "1, 2 or inf"),
    ],
)
def test_bad_statements_are_refused(change, message):
    with pytest.raises(oracular.InputError, match=message):
        infer({"effect": [1, 1], "covariance": 1, "bounded": [0, 1], "bound": 1} | change)
