"""The default rule for unequal noise spends some slack on the precise estimates."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import oracular
from oracular.games.context import Context
from oracular.games.strategies import Prior, Rule
from oracular_plugins.gaussian.ellipsoid.empirical_bayes import EmpiricalBayes
from oracular_plugins.gaussian.ellipsoid.means import AboutMean
from oracular_plugins.gaussian.ellipsoid.relaxed import RelaxedRule

# The variances of the log risk ratios in 13 trials of the BCG vaccine (Colditz and others, JAMA
# 271, 1994), and the REML estimate of the variance between them.
BCG = (
    0.326,
    0.195,
    0.415,
    0.02,
    0.0512,
    0.00691,
    0.223,
    0.00396,
    0.0564,
    0.073,
    0.0124,
    0.533,
    0.0714,
)
BETWEEN = 0.313
CONTEXT = Context(np.random.default_rng(0), 0.1)


@functools.cache
def bcg(slack=None):
    radius = (12 * BETWEEN) ** 0.5
    problem = oracular.problem("gaussian-sequence", variance=BCG, radius=radius, center="mean")
    return oracular.solve(problem, slack=slack)


def random_effects(data, variances):
    """The usual estimates of a meta-analysis, with REML on a fine grid."""
    between = np.append(0, np.geomspace(1e-4, 100, 400))[:, None]
    weights = 1 / (np.array(variances) + between)
    totals = weights.sum(axis=1)
    deviances = data**2 @ weights.T - (data @ weights.T) ** 2 / totals
    best = (deviances + np.log(totals) - np.log(weights).sum(axis=1)).argmin(axis=1)
    means = ((data * weights[best]).sum(axis=1) / totals[best])[:, None]
    return means + between[best] * weights[best] * (data - means)


def linear_worst_case(estimator, se, radius, free):
    matrix = estimator(np.eye(len(se))).T
    bias = (matrix - np.eye(len(se))) @ (np.eye(len(se)) - free / len(se))
    return (matrix**2 @ np.square(se)).sum() + (radius * np.linalg.norm(bias, 2)) ** 2


def test_the_most_precise_bcg_trial_does_as_well_as_under_empirical_bayes():
    rng, precise = np.random.default_rng(0), np.argmin(BCG)
    theta = rng.normal(-0.7, BETWEEN**0.5, (10_000, 13))
    data = rng.normal(theta, np.sqrt(BCG))
    ours, strict, usual = (
        ((estimates - theta) ** 2).mean(axis=0)
        for estimates in (bcg().estimator(data), bcg(0).estimator(data), random_effects(data, BCG))
    )
    assert ours[precise] < 1.03 * usual[precise] < strict[precise] / 3
    assert ours.sum() < strict.sum()


@pytest.mark.parametrize(("slack", "allowed"), [(None, 0.01), (0, 0), (0.002, 0.002)])
def test_the_slack_is_spent_and_the_bound_is_the_true_worst_case(slack, allowed):
    solution = bcg(slack)
    assert solution.converged
    assert solution.upper == pytest.approx((1 + allowed) * solution.baselines["best-linear"], 1e-5)
    assert solution.summary().get("shrunk_less", {"rise": 0})["rise"] <= allowed
    true = linear_worst_case(solution.estimator, np.sqrt(BCG), solution.problem.radius, True)
    assert true <= solution.upper <= 1.002 * true


@settings(max_examples=25)
@given(st.integers(0, 9999), st.booleans())
def test_any_shares_keep_a_linear_rule_under_its_bound(seed, free):
    rng = np.random.default_rng(seed)
    se = np.exp(rng.normal(size=rng.integers(3, 9)))
    radius, center = np.linalg.norm(se) * rng.uniform(0.8, 3), "mean" if free else 0
    game = oracular.problem("gaussian-sequence", se=se, radius=radius, center=center).game()
    rule = RelaxedRule(game.known_rules()[0], radius, rng.uniform(-1, 1.3, len(se)).clip(0, 1))
    true = linear_worst_case(rule.estimator(rng), se, radius, free)
    assert true <= rule.worst_case(radius, CONTEXT).value


@settings(max_examples=8)
@given(st.integers(0, 9999), st.booleans())
def test_any_shares_add_at_most_their_cost_to_a_nonlinear_rule(seed, free):
    rng, se = np.random.default_rng(seed), np.array([0.1, 1, 1.7])
    center = "mean" if free else 0
    game = oracular.problem("gaussian-sequence", se=se, radius=3, center=center).game()
    minimax = game.standalone(Rule.bayes(Prior.uniform(game.domain.sample(3, rng))))
    rule = RelaxedRule(minimax, 3, rng.uniform(-0.5, 1.3, 3).clip(0, 1))
    z = np.array(list(itertools.product(np.linspace(-5.5, 5.5, 21), repeat=3)))
    weights = special.softmax(-(z**2).sum(axis=1) / 2)
    for theta in [np.zeros(3), *rng.normal(size=(3, 3)) * 2]:
        after, before = (
            weights @ ((each.estimator(rng)(theta + se * z) - theta) ** 2).sum(axis=1)
            for each in (rule, minimax)
        )
        assert after <= before + rule.cost * (1 + 1e-4)


def test_no_slack_is_spent_where_the_errors_are_alike():
    problem = oracular.problem("gaussian-sequence", se=[1, 1.1, 1.2], radius=1)
    assert "shrunk_less" not in oracular.solve(problem).summary()


@pytest.mark.parametrize("scale", [1, 1e10])
def test_a_barely_measured_slope_does_not_shrink_a_well_measured_one(scale):
    x = np.random.default_rng(2).standard_normal((20, 2)) * [scale, 1e-3]
    problem, data = oracular.problem("regression", design=x, radius=4), np.c_[x, 2 * x[:, 0]]
    ours, strict = oracular.solve(problem), oracular.solve(problem, slack=0)
    assert ours.estimator(data)[0] == pytest.approx(2, rel=0.03)
    assert strict.estimator(data)[0] < 1
    assert ours.upper <= 1.01 * strict.upper


@given(st.integers(0, 999))
def test_empirical_bayes_is_the_random_effects_estimate(seed):
    data = np.random.default_rng(seed).normal(3, np.sqrt(np.add(BCG, BETWEEN)), (1, 13))
    model = AboutMean(np.sqrt(BCG))
    ours = model.estimator(EmpiricalBayes(model))(data)
    assert ours == pytest.approx(random_effects(data, BCG), abs=0.01)


def test_the_worst_case_of_empirical_bayes_is_what_another_search_finds():
    noise = np.random.default_rng(1).standard_normal((1500, 13)) * np.sqrt(BCG)
    radius, order = bcg().problem.radius, np.argsort(BCG)

    def losses(angle):
        theta = np.zeros(13)
        theta[order[-2:]] = np.sin(angle), np.cos(angle)
        theta *= radius / np.linalg.norm(theta - theta.mean())
        return ((random_effects(theta + noise, BCG) - theta) ** 2).sum(axis=1)

    found = optimize.minimize_scalar(
        lambda x: -losses(x).mean(), bounds=(-1.5, 1.5), options={"maxiter": 8}
    )
    bound = bcg().comparison.baselines["empirical-bayes"]
    assert (bound.method, bound.maximum) == ("simulation", "searched")
    assert -found.fun - 4 * stats.sem(losses(found.x)) <= bound.value <= -1.15 * found.fun
