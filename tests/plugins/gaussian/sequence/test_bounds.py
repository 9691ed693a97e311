"""The bounds, against published values and against routes that share no code with the solver."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import oracular


def solve(dim, radius, *, tolerance=None, driver="exchange", **options):
    problem = oracular.problem("gaussian-sequence", dim=dim, radius=radius, **options)
    return oracular.solve(problem, tolerance=tolerance, driver=driver)


def simulated_risk(estimator, theta, noise=1.0, draws=40_000):
    """The mean loss and its standard error."""
    data = theta + noise * np.random.default_rng(5).standard_normal((draws, len(theta)))
    losses = ((estimator(data) - theta) ** 2).sum(axis=1)
    return losses.mean(), losses.std() / math.sqrt(draws)


ONE_DIMENSION = {
    0.5: "0.19898643",
    1: "0.44959951",
    2: "0.64480087",
    3: "0.75062544",
    4: "0.81508876",
    5: "0.85730097",
    8: "0.92313453",
    10: "0.94450592",
    22: "0.98463505",
}
TABLE_5_1 = [
    (dim, factor * math.sqrt(dim), value)
    for factor, values in {
        1: ["4.9191969", "9.9178031", "14.9173948"],
        1.5: ["6.6663574", "13.5766706", "20.4973601"],
        2: ["7.6456592", "15.5967433", "23.5752753"],
    }.items()
    for dim, value in zip((10, 20, 30), values, strict=True)
]
KNOWN = [(1, b, value) for b, value in ONE_DIMENSION.items()] + TABLE_5_1 + [(100, 25, "85.643821")]


def holds(solution, printed):
    rounding = 0.5 * 10.0 ** -len(printed.partition(".")[2])
    return solution.lower - rounding <= float(printed) <= solution.upper + rounding


@pytest.mark.parametrize("tolerance", [None, 1e-8])
@pytest.mark.parametrize(("dim", "radius", "value"), KNOWN)
def test_known_values_lie_in_the_bracket(dim, radius, value, tolerance):
    solution = solve(dim, radius, tolerance=tolerance)
    assert holds(solution, value)
    assert solution.converged
    assert solution.gap <= (tolerance or 1e-6)


@pytest.mark.parametrize(("dim", "radius", "value"), TABLE_5_1)
def test_ftpl_closes_the_gap_on_the_table_of_the_thesis(dim, radius, value):
    solution = solve(dim, radius, driver="ftpl")
    assert holds(solution, value)
    assert solution.gap < 0.003


def test_the_prior_is_the_published_one():
    prior = solve(1, 4, tolerance=1e-8).prior
    assert prior.atoms[:, 0] == pytest.approx([0.59847, 2.12641, 4], abs=5e-4)
    assert prior.weights == pytest.approx([0.366994, 0.399429, 0.233578], abs=2e-4)


@pytest.mark.parametrize(
    ("dim", "radius", "shells"),
    [(1, 1.05, 1), (1, 1.07, 2), (1, 1.95, 2), (1, 2.95, 3), (10, 3.57, 1), (10, 3.6, 2)],
)
def test_the_prior_gains_shells_where_it_is_known_to(dim, radius, shells):
    assert len(solve(dim, radius).prior.weights) == shells


def test_baselines_have_their_known_worst_cases():
    wide, narrow = solve(10, 2 * math.sqrt(10)).baselines, solve(10, math.sqrt(10)).baselines
    assert (wide["standard"], wide["best-linear"]) == pytest.approx((10, 8))
    assert (wide["james-stein"], wide["boundary-bayes"]) == pytest.approx(
        (8.6172, 24.5467), abs=5e-5
    )
    assert (narrow["james-stein"], narrow["projection"]) == pytest.approx(
        (6.1093, 8.2453), abs=5e-5
    )


@pytest.mark.parametrize(("dim", "radius"), [(10_000, 150), (1, 100), (1, 1e-3), (10**6, 900)])
def test_extreme_sizes_solve(dim, radius):
    solution = solve(dim, radius)
    linear = dim * radius**2 / (dim + radius**2)
    assert solution.converged
    # The best linear rule is never more than a quarter worse than the best of all.
    assert linear / 1.25 < solution.lower <= linear


def adaptive_risk(estimator, theta):
    def loss(x):
        return (estimator(x) - theta) ** 2 * stats.norm.pdf(x - theta)

    return integrate.quad_vec(loss, -18, 18, epsabs=1e-13, epsrel=1e-13)[0]


@pytest.mark.parametrize(
    ("driver", "tolerance"), [("exchange", 1e-2), ("exchange", 1e-8), ("ftpl", 0.05)]
)
def test_the_upper_bound_is_the_top_of_the_whole_risk_curve(driver, tolerance):
    solution = solve(1, 3.3, tolerance=tolerance, driver=driver)
    highest = adaptive_risk(solution.estimator, np.linspace(0, 3.3, 3001)).max()
    assert highest <= solution.upper <= highest * (1 + 1e-7)


def test_the_lower_bound_is_the_bayes_risk_of_the_prior():
    solution = solve(1, 3.3, tolerance=1e-2)
    atoms = np.concatenate([solution.prior.atoms[:, 0], -solution.prior.atoms[:, 0]])
    weights = np.tile(solution.prior.weights, 2) / 2

    def posterior_mean(x):
        joint = weights * stats.norm.pdf(x - atoms)
        return joint @ atoms / joint.sum()

    bayes_risk = weights @ adaptive_risk(posterior_mean, atoms)
    assert bayes_risk * (1 - 1e-9) <= solution.lower <= bayes_risk


def test_other_radii_report_the_true_worst_case():
    solution = solve(1, 2.5)
    found = solution.summary()["if_radius_were"]
    for name, radius in (("half", 1.25), ("twice", 5)):
        highest = adaptive_risk(solution.estimator, np.linspace(0, radius, 1001)).max()
        assert highest <= found[name] <= highest * (1 + 1e-6)


@given(st.integers(1, 60), st.floats(0.01, 15), st.floats(1.05, 2))
def test_the_bracket_is_ordered_and_rises_with_the_radius(dim, radius, factor):
    small, large = solve(dim, radius), solve(dim, radius * factor)
    assert small.lower <= small.upper < large.lower <= large.upper
    assert small.lower <= min(small.baselines.values())


@given(st.integers(1, 30), st.floats(0.1, 10), st.sampled_from([1e-60, 1e-3, 7.0, 1e60]))
def test_risk_scales_with_the_square_of_the_noise(dim, ratio, noise):
    scaled, standard = solve(dim, ratio * noise, noise=noise), solve(dim, ratio)
    assert scaled.upper / noise**2 == pytest.approx(standard.upper, rel=1e-6)
    data = np.linspace(-1, 2, dim)
    assert scaled.estimator(data * noise) / noise == pytest.approx(
        standard.estimator(data), abs=5e-3
    )


@given(st.integers(2, 12), st.floats(0.2, 8), st.sampled_from([0, 0.5, 0.8, 1]), st.booleans())
def test_the_saved_estimator_keeps_under_its_bound(tmp_path_factory, dim, ratio, share, free):
    path = tmp_path_factory.mktemp("saved") / "result.json"
    solve(dim, 3 * ratio, noise=3, center="mean" if free else -40).save(path)
    saved = oracular.load(path)
    theta = np.full(dim, -40.0)
    theta[:2] += np.array([1, -1]) * 3 * ratio * share / math.sqrt(2)
    risk, error = simulated_risk(saved.estimator, theta, noise=3)
    assert risk <= saved.upper + 4 * error
    if share == 1:  # the boundary is always least favourable
        assert risk >= saved.lower - 4 * error


@pytest.mark.parametrize(("dim", "radius"), [(1, 40), (10, 30), (3, 100)])
def test_ftpl_reaches_its_default_on_a_wide_ball(dim, radius):
    found, exact = solve(dim, radius, driver="ftpl"), solve(dim, radius)
    assert found.converged
    assert found.lower <= exact.upper and exact.lower <= found.upper


def test_every_output_of_ftpl_has_its_own_true_bound():
    solution = solve(3, 4, driver="ftpl", tolerance=0.5)
    bounds = solution.summary()["alternatives"]
    assert bounds["randomised"] > solution.upper
    for name, bound in bounds.items():
        estimator = solution.alternative(name)
        risks = [simulated_risk(estimator, np.array([b, 0, 0])) for b in np.linspace(0, 4, 9)]
        highest, error = max(risks)
        assert highest == pytest.approx(bound, abs=4 * error + 0.01 * bound)


@pytest.mark.parametrize(
    ("dim", "radius", "center", "level"),
    [(1, 3, 0, 0.95), (2, 1e-3, 0, 0.9), (10, 6, 0, 0.95), (3, 25, 0, 0.5), (4, 2.5, "mean", 0.99)],
)
def test_the_confidence_ball_covers_everywhere_and_is_not_wasteful(dim, radius, center, level):
    solution = solve(dim, 2 * radius, noise=2, center=center, level=level)
    ball = solution.summary()["confidence_ball"]["radius"]
    direction = np.eye(dim)[0] - (center == "mean") / dim
    noise = 2 * np.random.default_rng(3).standard_normal((40_000, dim))
    quantiles = []
    for distance in np.linspace(0, 2 * radius, 26):
        theta = distance * direction / np.linalg.norm(direction)
        errors = np.linalg.norm(solution.estimator(theta + noise) - theta, axis=1)
        assert (errors <= ball).mean() >= level - 3 * math.sqrt(level * (1 - level) / len(noise))
        quantiles.append(np.quantile(errors, level))
    assert ball <= 1.08 * max(quantiles)
