"""The rules for a covariance matrix with no limits, checked on raw rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.utils.estimator_checks import check_estimator

import oracular
from oracular_plugins.covariance import stein
from oracular_plugins.covariance.baselines import LinearInverseRule
from oracular_plugins.covariance.estimator import MinimaxCovariance
from oracular_plugins.covariance.rules import JamesSteinRule
from oracular_plugins.covariance.statement import Sampling


def solved(dim, samples, slack=None, **options):
    problem = oracular.problem("covariance", dim=dim, samples=samples, **options)
    return oracular.solve(problem, slack=slack)


def losses(rule, deviations, draws):
    """At a diagonal matrix, on the same noise for every rule."""
    shape = (draws, rule.sampling.samples, len(deviations))
    estimates = rule.estimator(None)(np.random.default_rng(0).normal(size=shape) * deviations)
    ratios = np.linalg.eigvalsh(estimates / np.outer(deviations, deviations))
    return (ratios - np.log(ratios) - 1).sum(axis=1)


@pytest.mark.parametrize("driver", ["exchange", "ftpl"])
def test_the_default_spends_at_most_one_per_cent(driver):
    solution = oracular.solve(oracular.problem("covariance", dim=5, samples=10), driver=driver)
    assert solution.converged
    assert solution.summary()["estimator"] == "smoothed-stein"
    assert solution.lower == pytest.approx(1.6550, abs=1e-4)
    assert solution.lower <= solution.upper <= 1.01 * solution.lower
    assert solution.baselines["empirical"] == pytest.approx(1.8701, abs=1e-4)
    assert solution.baselines["ledoit-wolf-nonlinear"] > solution.upper


def test_a_smaller_slack_is_kept_to():
    solution = solved(4, 1000, slack=0.002)
    assert solution.outcome.best.rule.share > 0
    assert solution.lower < solution.upper < 1.002 * solution.lower


def test_james_stein_is_offered_by_name():
    solution = solved(5, 10, estimator="james-stein")
    assert solution.lower == solution.upper
    each = losses(solution.outcome.best.rule, np.array([1, 1e4, 3, 1, 1e-3]), 8000)
    assert each.mean() == pytest.approx(solution.upper, abs=4 * stats.sem(each))
    with pytest.raises(oracular.InputError, match="James–Stein needs"):
        solved(5, 3, estimator="james-stein", condition=4)


@pytest.mark.parametrize(("dim", "samples"), [(2, 2), (3, 60), (5, 6), (30, 40)])
@pytest.mark.parametrize("slack", [0, None])
def test_the_bound_holds_and_is_nearly_reached(dim, samples, slack):
    solution = solved(dim, samples, slack)
    assert slack is None or solution.upper == solution.lower
    rule, risks = solution.outcome.best.rule, []
    for spacing in (0, 2, 5, 10):
        logs = -np.cumsum(spacing * np.sqrt(2 / (samples - np.arange(dim))))
        deviations = np.exp(logs * min(1, 50 / (1e-9 - logs[-1])) / 2)
        ours, theirs = (
            losses(each, deviations, 1 + 20_000 // dim**2 + 40)
            for each in (rule, JamesSteinRule(rule.sampling))
        )
        risks.append(solution.lower + (ours - theirs).mean())
        assert risks[-1] - 4 * stats.sem(ours - theirs) <= solution.upper
    assert max(risks) > 0.97 * solution.upper


def test_simulating_groups_gives_the_risk_at_a_spectrum_that_is_cut(monkeypatch):
    monkeypatch.setattr(stein, "_LARGEST_GROUP", 4)
    rule, rng = stein.SteinRule(Sampling(7, 9, False), 1.0), np.random.default_rng(0)
    logs = -np.cumsum(np.sqrt(2 / (9.5 - np.arange(7))) + np.array([0, 14, 0, 0, 14, 0, 0]))
    raw = [losses(each, np.exp(logs / 2), 8000) for each in (rule, JamesSteinRule(rule.sampling))]
    # Each draw is of one group of three, and is scaled up for all six pairs and not only four.
    grouped = stein._excess(rule.smoothing, rule.sampling, 1, 8000, rng) * 4 / 6
    error = np.hypot(stats.sem(raw[0] - raw[1]), stats.sem(grouped))
    assert grouped.mean() == pytest.approx((raw[0] - raw[1]).mean(), abs=4 * error)
    assert abs(grouped.mean()) > 20 * error


@pytest.mark.parametrize(("dim", "samples"), [(5, 6), (5, 60), (20, 300)])
@pytest.mark.parametrize("correlation", [0, 0.3, 0.9])
def test_typical_losses_match_nonlinear_shrinkage(dim, samples, correlation):
    lags, sampling = abs(np.arange(dim)[:, None] - np.arange(dim)), Sampling(dim, samples, False)
    deviations = np.sqrt(np.linalg.eigvalsh(correlation**lags))
    ours, theirs = (
        losses(each, deviations, 20_000 // dim**2).mean()
        for each in (stein.SteinRule(sampling, 1.0), LinearInverseRule(sampling))
    )
    assert ours < 1.05 * theirs


def test_the_nonlinear_baselines_limit_is_its_risk_far_apart():
    rule = LinearInverseRule(Sampling(3, 12, False))
    each = losses(rule, np.array([1e3, 30, 1]), 10_000)
    assert each.mean() == pytest.approx(rule.risk_apart(), abs=4 * stats.sem(each))


@given(st.integers(1, 30), st.integers(0, 5), st.sampled_from([0, 0.4, 1]), st.integers(0, 999))
def test_the_order_of_the_columns_does_not_matter_at_any_scales(dim, more, share, seed):
    rng = np.random.default_rng(seed)
    scales, order = 10 ** rng.uniform(-4, 4, dim), rng.permutation(dim)
    rows = rng.normal(size=(dim + 1 + more, dim)) * scales
    estimator = stein.SteinRule(Sampling(dim, len(rows), True), share).estimator(rng)
    found, moved = estimator(rows), estimator(rows[:, order])[np.ix_(*[order.argsort()] * 2)]
    assert np.linalg.eigvalsh(found / np.outer(scales, scales))[0] > 0
    assert abs((found - moved) / np.outer(scales, scales)).max() < 1e-6


@pytest.mark.parametrize("share", [0, 1])
def test_tied_eigenvalues_get_one_estimate(share):
    found = stein.SteinRule(Sampling(3, 6, False), share).estimator(None)(
        np.tile(np.eye(3), (2, 1))
    )
    assert found == pytest.approx(found[0, 0] * np.eye(3))


@given(st.integers(1, 12), st.integers(0, 999))
def test_pooling_is_isotonic_regression(size, seed):
    values, weights = np.random.default_rng(seed).lognormal(size=(2, 4, size))
    expected = [
        optimize.isotonic_regression(y, weights=w).x
        for y, w in zip(values - 1, weights, strict=True)
    ]
    assert stein._isotonic((values - 1) * weights, weights) == pytest.approx(np.array(expected))


def test_the_scikit_learn_estimator_keeps_its_conventions():
    results = check_estimator(MinimaxCovariance(slack=0), on_fail=None, on_skip=None)
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


def test_the_scikit_learn_estimator_is_the_solvers():
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(5, [1e-5, 1, 1e5], (9, 3)), columns=[*"abc"]
    )
    fitted, solution = MinimaxCovariance().fit(frame), solved(3, 9, center="mean")
    assert np.array_equal(fitted.covariance_, solution.estimator(frame))
    assert (fitted.minimax_lower_bound_, fitted.worst_risk_) == (solution.lower, solution.upper)
    assert fitted.mahalanobis(frame).mean() == pytest.approx(3, rel=0.3)
    with pytest.raises(ValueError, match="contradict condition"):
        MinimaxCovariance(condition=4).fit(frame)
