"""The numerical parts, each against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

from oracular_plugins.gaussian import plausibility, spheres
from oracular_plugins.gaussian.ellipsoid import budget, lower_bounds


def sphere_nodes(count=200):
    """Points of the unit sphere in three dimensions, with weights that sum to one."""
    heights, weights = np.polynomial.legendre.leggauss(count)
    z, angle = np.meshgrid(heights, np.arange(count) * 2 * np.pi / count, indexing="ij")
    ring = np.sqrt(1 - z**2)
    points = np.stack([ring * np.cos(angle), ring * np.sin(angle), z], axis=-1).reshape(-1, 3)
    return points, weights.repeat(count) / (2 * count)


POINTS, WEIGHTS = sphere_nodes()


@given(
    arrays(float, 3, elements=st.floats(0, 30)),
    arrays(float, 3, elements=st.floats(-20, 20)),
    st.floats(0.01, 3),
)
def test_the_posterior_on_a_sphere_is_the_integral_over_it(precisions, scores, radius):
    theta = radius * POINTS
    logs = theta @ scores - theta**2 @ precisions / 2 + np.log(WEIGHTS)
    evidence, means = spheres.posteriors(precisions, scores[None], np.array([radius]))
    assert evidence[0, 0] == pytest.approx(special.logsumexp(logs), abs=2e-4)
    assert means[0, 0] == pytest.approx(special.softmax(logs) @ theta, abs=2e-4 * radius)


@pytest.mark.parametrize("dim", [1, 2, 40, 600])
@pytest.mark.parametrize("length", [40.0, 300.0, 1e7])
def test_with_equal_precisions_the_mean_is_a_ratio_of_bessel_functions(dim, length):
    scores = np.full((1, dim), length / dim**0.5)
    found = spheres.posteriors(np.ones(dim), scores, np.array([0.0, 5.0]))[1]
    ratio = special.ive(dim / 2, 5 * length) / special.ive(dim / 2 - 1, 5 * length)
    assert np.linalg.norm(found[:, 0], axis=1) == pytest.approx([0, 5 * ratio], rel=1e-4)


@pytest.mark.parametrize("precisions", [[0, 0, 0], [1, 3, 40], [2, 2, 90]])
def test_draws_have_the_law_that_the_posterior_assumes(precisions):
    precisions = np.array(precisions, float)
    drawn = spheres.draw(precisions, 1.5, 100_000, np.random.default_rng(0))
    theta = 1.5 * POINTS
    law = special.softmax(np.log(WEIGHTS) - theta**2 @ precisions / 2)
    assert (drawn**2).mean(axis=0) == pytest.approx(law @ theta**2, rel=0.015)


@given(arrays(float, (3, 9), elements=st.floats(-5, 5)))
def test_the_budget_is_shared_out_in_the_worst_way(values):
    choices = [c for c in itertools.product(range(9), repeat=3) if sum(c) < 9]
    best = max(values[[0, 1, 2], choice].sum() for choice in choices)
    assert budget.highest_sum(list(values)) == pytest.approx(best)


@pytest.mark.parametrize("dim", [2, 4, 10, 200, 3000])
def test_least_information_comes_from_the_first_bessel_zero(dim):
    zero = special.jn_zeros(dim // 2 - 1, 1)[0]
    assert lower_bounds.least_information(dim) == pytest.approx(4 * zero**2 / dim)


def test_least_information_on_an_interval_is_pi_squared():
    assert lower_bounds.least_information(1) == pytest.approx(np.pi**2)


@pytest.mark.parametrize("axis", [0, 3])
def test_the_chance_of_data_is_never_understated(axis):
    deviations, radius = np.array([9, 3, 1, 0.1]), 4
    for sigmas in (3, 6, 9):
        row = np.eye(4)[axis] * (radius + sigmas * deviations[axis])
        found = plausibility.log_chance(row[None], deviations, radius)
        assert found >= stats.norm.logsf(sigmas)
    assert found < np.log(plausibility.FALSE_ALARMS)
