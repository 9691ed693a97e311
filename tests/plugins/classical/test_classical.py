import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular


def solve(name, **options):
    return oracular.solve(oracular.problem(name, **options))


@pytest.mark.parametrize(
    ("name", "options", "value", "rounding"),
    [
        ("binomial", {"trials": 20}, 1 / (4 * (1 + math.sqrt(20)) ** 2), 0),
        ("multinomial", {"cells": 3, "trials": 10}, (2 / 3) / (1 + math.sqrt(10)) ** 2, 0),
        ("multinomial", {"cells": 4, "trials": 4}, 0.75 / 9, 0),
        ("multinomial", {"cells": 8, "trials": 4}, 0.875 / 9, 0),
        ("treatment-choice", {"reach": 100}, 0.1699712, 5e-8),
        ("treatment-choice", {}, 0.1699712, 5e-8),
        ("treatment-choice", {"noise": 1000}, 169.9712, 5e-5),
        ("treatment-choice", {"criterion": "squared-regret"}, 0.119879, 5e-7),
        ("two-arms", {"trials": 1}, 0.125, 0),
        ("two-arms", {"trials": 10}, 0.0382091, 5e-8),
        ("two-arms", {"trials": 100}, 0.0120253, 5e-8),
        ("combining", {"correlation": 0.77}, 1.441, 2e-3),  # read from a look-up table
    ],
)
def test_published_values(name, options, value, rounding):
    solution = solve(name, **options)
    assert solution.converged
    assert solution.lower - rounding <= value <= solution.upper + rounding
    assert solution.lower <= min(solution.baselines.values())


@pytest.mark.parametrize(
    ("criterion", "effect"), [("regret", 0.751792), ("squared-regret", 1.228141)]
)
def test_the_least_favourable_effects(criterion, effect):
    prior = solve("treatment-choice", criterion=criterion).prior
    assert prior.atoms[prior.weights > 0.01, 0] == pytest.approx([-effect, effect], abs=0.01)


@given(st.integers(1, 40), st.floats(0, 0.6), st.floats(0.01, 0.4))
def test_limits_on_a_proportion_hold_the_estimate_and_lower_the_risk(trials, low, width):
    solution = solve("binomial", trials=trials, low=low, high=low + width)
    counts, p = np.arange(trials + 1), np.linspace(low, low + width, 501)[:, None]
    estimates = solution.estimator(counts)
    highest = (stats.binom.pmf(counts, trials, p) * (estimates - p) ** 2).sum(axis=1).max()
    assert low - 1e-12 <= estimates.min() <= estimates.max() <= low + width + 1e-12
    assert (
        solution.lower
        <= highest
        <= solution.upper
        < 1 / (4 * (1 + math.sqrt(trials)) ** 2) * 1.0001
    )


@given(st.floats(0.05, 30))
def test_the_poisson_bound_holds_by_direct_summation(high):
    solution, counts, mean = (
        solve("poisson", high=high),
        np.arange(200),
        np.linspace(0, high, 501)[:, None],
    )
    risks = (stats.poisson.pmf(counts, mean) * (solution.estimator(counts) - mean) ** 2).sum(axis=1)
    assert solution.lower <= risks.max() <= solution.upper


def test_the_missing_mass_bound_holds_by_brute_force():
    solution = solve("missing-mass", cells=3, trials=3)
    samples = np.array(list(itertools.product(range(3), repeat=3)))
    counts = np.eye(3)[samples].sum(axis=1)
    p = np.array([(a, b, 120 - a - b) for a in range(121) for b in range(121 - a)]) / 120
    errors = solution.estimator(counts) - p @ (counts == 0).T
    highest = (p[:, samples].prod(axis=2) * errors**2).sum(axis=1).max()
    assert solution.lower * 0.9999 <= highest <= solution.upper


@pytest.mark.parametrize("trials", [8, 12])
def test_ties_between_arms_do_not_stall_the_solver(trials):
    assert solve("two-arms", trials=trials).converged


def test_ftpl_reaches_its_default_on_two_arms():
    assert oracular.solve(oracular.problem("two-arms", trials=30), driver="ftpl").converged


def test_both_bounds_on_two_arms_hold_by_brute_force():
    solution, x = solve("two-arms", trials=17), np.arange(18)
    treated = solution.estimator(np.stack(np.meshgrid(x, x, indexing="ij"), -1))[..., 1]
    p = np.linspace(0, 1, 801)
    chances, effect = stats.binom.pmf(x, 17, p[:, None]), p - p[:, None]
    regrets = np.maximum(effect, 0) - effect * (chances @ treated @ chances.T)
    assert solution.lower * 0.9999 <= regrets.max() <= solution.upper
    atoms, weights = solution.prior.atoms, solution.prior.weights
    first, second = (stats.binom.pmf(x, 17, each[:, None]) for each in atoms.T)
    gains = weights * (atoms[:, 1] - atoms[:, 0])
    bayes = np.maximum(gains, 0).sum() - np.maximum((first.T * gains) @ second, 0).sum()
    assert solution.lower <= bayes


def test_the_largest_binomial_is_not_refused_under_absolute_loss():
    assert oracular.problem("binomial", trials=20_000, loss="absolute").game().tolerance == 1e-2


@pytest.mark.parametrize(("cells", "trials"), [(3, 10), (5, 4)])
def test_the_multinomial_prior_has_the_lower_bound_as_its_bayes_risk(cells, trials):
    solution = solve("multinomial", cells=cells, trials=trials)
    atoms = solution.prior.atoms
    draws = itertools.combinations_with_replacement(range(cells), trials)
    counts = np.array([np.bincount(each, minlength=cells) for each in draws])
    joint = stats.multinomial.pmf(counts[:, None], trials, atoms) * solution.prior.weights
    explained = ((joint @ atoms) ** 2).sum(axis=1) / joint.sum(axis=1)
    bayes = joint.sum(axis=0) @ (atoms**2).sum(axis=1) - explained.sum()
    assert solution.lower <= bayes <= solution.lower * (1 + 1e-6)


def test_the_multinomial_bound_holds_where_only_two_cells_are_possible():
    solution = solve("multinomial", cells=6, trials=6)
    x, p = np.arange(7), np.linspace(0, 1, 2001)[:, None]
    estimates = solution.estimator(np.pad(np.column_stack([x, 6 - x]), [(0, 0), (0, 4)]))
    errors = estimates - np.pad(np.hstack([p, 1 - p]), [(0, 0), (0, 4)])[:, None]
    assert (stats.binom.pmf(x, 6, p) * (errors**2).sum(axis=2)).sum(axis=1).max() <= solution.upper
