"""`combining`, against sums and simulation that use only its estimator."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular.games.verification import verify
from oracular_plugins.classical.combining.oracle import ORACLE_ERROR, oracle_risk


@functools.cache
def solved(driver="exchange", **options):
    return oracular.solve(oracular.problem("combining", **options), driver=driver)


@functools.cache
def bounded_normal_mean(bound):
    return oracular.solve(oracular.problem("gaussian-sequence", dim=1, radius=bound)).lower


@pytest.mark.parametrize("bound", [0.25, 1, 2, 4.5, 9])
def test_the_oracle_is_the_bounded_normal_mean(bound):
    assert oracle_risk(np.array(bound)) == pytest.approx(bounded_normal_mean(bound), ORACLE_ERROR)


@pytest.mark.parametrize("bound", [0.06, 0.7, 1.3, 3.3, 11, 16, 30])
def test_the_oracle_is_close_between_and_beyond_the_bounds_that_are_solved(bound):
    assert oracle_risk(np.array(bound)) == pytest.approx(bounded_normal_mean(bound), 5e-4)


@pytest.mark.parametrize("driver", ["exchange", "ftpl"])
@pytest.mark.parametrize("correlation", [0.05, 0.77, 0.9999])
def test_the_bound_holds_at_any_bias(correlation, driver):
    solution, share = solved(driver, correlation=correlation), correlation**2
    biases = np.concatenate([[0], np.geomspace(1e-3, 60, 400), -np.geomspace(1, 1e9, 20)])[:, None]
    # Every bias takes its nodes from one lattice, so that most estimates are shared.
    nodes = (np.round(40 * biases) + np.arange(-360, 361)) / 40
    distinct, places = np.unique(nodes, return_inverse=True)
    errors = solution.estimator(distinct)[places].reshape(nodes.shape) - biases
    risks = (errors**2 * stats.norm.pdf(nodes - biases)).sum(axis=1) / 40
    ratios = (share * risks + 1 - share) / (share * oracle_risk(abs(biases[:, 0])) + 1 - share)
    assert solution.converged
    assert solution.lower <= ratios.max() <= solution.upper
    assert all(check.holds for check in verify(solution))


@given(st.floats(-1e6, 1e6), st.floats(40, 1e9), st.sampled_from([-1, 1]))
def test_a_plainly_biased_estimate_is_ignored(unbiased, distance, sign):
    estimator = solved(unbiased_se=2, biased_se=0.5).estimator
    assert estimator([unbiased, unbiased + 2 * sign * distance]) == pytest.approx(
        unbiased, abs=1e-9
    )


@pytest.mark.parametrize("covariance", [None, 0.1, -0.5])
def test_the_combined_estimate_keeps_its_bound_in_simulation(covariance):
    solution = solved(unbiased_se=2, biased_se=0.8, covariance=covariance)
    shared = 0.64 if covariance is None else covariance
    rows = np.random.default_rng(0).multivariate_normal(
        [5, 5], [[4, shared], [shared, 0.64]], 10**5
    )
    best_if_unbiased = 4 - (4 - shared) ** 2 / (4.64 - 2 * shared)
    ratios = (solution.estimator(rows) - 5) ** 2 / best_if_unbiased
    assert ratios.mean() == pytest.approx(solution.upper, abs=4 * stats.sem(ratios))


def test_the_command_takes_the_estimates_as_options_or_from_a_table(cli, tmp_path):
    errors = ["--unbiased-se", 0.14, "--biased-se", 0.09]
    ran = cli(
        "run",
        "combining",
        *errors,
        "--unbiased",
        0.43,
        "--biased",
        0.26,
        "--json",
        "--out",
        "r.json",
    )
    assert 0.26 < ran.json["combined"] < 0.43
    (tmp_path / "t.csv").write_text("Biased,Unbiased\n0.26,0.43\n50.5,0.25\n")
    estimates = cli("apply", "r.json", "t.csv", "--json").json["estimate"]
    assert np.ravel(estimates) == pytest.approx([ran.json["combined"], 0.25])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs --unbiased-se"),
        ({"unbiased_se": 1, "biased_se": 2}, "no more precise"),
        ({"unbiased_se": 1, "biased_se": 0.5, "covariance": 0.6}, "product of the errors"),
        ({"unbiased_se": 1, "biased_se": 0.5, "biased": 3}, "both --unbiased and --biased"),
        ({"unbiased_se": 1, "correlation": 0.5}, "not both"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(oracular.InputError, match=cause):
        oracular.problem("combining", **options)
