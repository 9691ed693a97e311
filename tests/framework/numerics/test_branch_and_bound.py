"""Bounds on maxima, against closed forms, exact fractions and brute force."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from oracular.numerics.branch_and_bound import maximum
from oracular.numerics.enclosures import Enclosure
from oracular.numerics.interpolation import interpolated


def bernstein(weights):
    def polynomial(points):
        values = np.broadcast_to(weights, (len(points), *weights.shape))
        for column, size in zip(points.T, weights.shape, strict=True):
            basis = stats.binom.pmf(np.arange(size), size - 1, column[:, None].clip(0, 1))
            values = np.einsum("nk...,nk->n...", values, basis)
        return values

    return polynomial


def smooth(function, low, high, **more):
    options = {"tolerance": 1e-7, "most_points": 300_000} | more
    return interpolated(function, low, high, [12] * len(low), **options)


@settings(max_examples=30)
@given(st.integers(0, 10_000), st.integers(1, 3), st.booleans())
def test_the_ceiling_of_a_polynomial_is_just_above_its_maximum(seed, dim, constrained):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=rng.integers(2, [40, 14, 7][dim - 1], dim))
    function, centre, normal = bernstein(weights), rng.random(dim), rng.normal(size=dim)

    def margins(x):
        both = [0.2 - ((x - centre) ** 2).sum(axis=1), (x - centre) @ normal + 0.1]
        return np.column_stack(both) if constrained else np.ones((len(x), 1))

    enclosure = Enclosure.of_polynomial(
        function, [0] * dim, [1] * dim, np.subtract(weights.shape, 1)
    )
    found = maximum(enclosure, 1e-5, margins=margins if constrained else None)
    points = rng.uniform(-0.1, 1.1, (3000, dim)).clip(0, 1)
    points = points[(margins(points) >= 0).all(axis=1)]
    climbed = optimize.minimize(
        lambda x: -function(x[None])[0],
        points[function(points).argmax()],
        bounds=[(0, 1)] * dim,
        constraints={"type": "ineq", "fun": lambda x: margins(x[None])[0] - 1e-9},
        tol=1e-12,
    ).x[None]
    points = np.vstack([points, climbed[(margins(climbed) >= 0).all(axis=1)]])
    assert function(points).max() <= found.ceiling <= function(found.point[None])[0] + 2e-5
    assert (margins(found.point[None]) >= 0).all()


@pytest.mark.parametrize(("n", "k"), [(7, 0), (50, 17), (600, 1), (600, 599)])
def test_one_binomial_term_against_exact_fractions(n, k):
    exact = math.comb(n, k) * Fraction(k, n) ** k * Fraction(n - k, n) ** (n - k)
    enclosure = Enclosure.of_polynomial(lambda p: stats.binom.pmf(k, n, p[:, 0]), [0], [1], [n])
    assert 0 <= Fraction(maximum(enclosure, 1e-9).ceiling) - exact <= 2e-9


def test_the_ceiling_holds_when_the_work_runs_out():
    function = bernstein(np.random.default_rng(0).normal(size=(20, 20)))
    enclosure = Enclosure.of_polynomial(function, [0, 0], [1, 1], [19, 19])
    assert maximum(enclosure, 1e-9, most_boxes=1).ceiling > maximum(enclosure, 1e-9).ceiling


def test_a_peak_within_a_millionth_of_a_corner():
    def function(x):
        return x[:, 0] * x[:, 1] / (x**2).sum(axis=1) * (1 - x.sum(axis=1))

    found = maximum(smooth(function, [1e-7, 1e-7], [1, 1], tolerance=1e-5), 1e-6)
    assert 0 <= found.ceiling - (1 - 2e-7) / 2 < 1e-5


def test_a_known_point_reveals_a_peak_between_the_nodes():
    def function(x):
        return np.exp(-(((x - 0.3123) / 1e-3) ** 2).sum(axis=1)) + 0.1

    point = np.array([[0.3135, 0.3117]])
    found = maximum(smooth(function, [0, 0], [1, 1], known=(point, function(point))), 1e-7)
    assert 0 <= found.ceiling - 1.1 < 1e-6


@pytest.mark.parametrize(
    "rough", [lambda x: 1.0 * (x[:, 0] > x[:, 1]), lambda x: np.where(x[:, 0] > 0, 1, np.inf)]
)
def test_a_rough_function_has_no_enclosure(rough):
    assert smooth(rough, [0, 0], [1, 1], most_points=20_000) is None


def test_a_constraint_that_is_true_or_false_never_hides_a_peak():
    def margins(x):
        return np.where((x[:, :1] < 0.2) | (abs(x[:, :1] - 0.91234) < 1e-6), 1.0, -1.0)

    enclosure = Enclosure.of_polynomial(lambda x: x[:, 0], [0, 0], [1, 1], [1, 0])
    assert maximum(enclosure, 1e-6, margins=margins, most_boxes=2000).ceiling > 0.91234


def test_sides_of_no_length_hold_whole_numbers():
    counts = np.arange(1.0, 6)
    low, high = np.column_stack([counts, 0 * counts]), np.column_stack([counts, 0 * counts + 1])
    enclosure = Enclosure.of_polynomial(
        lambda x: x[:, 1] * (1 - x[:, 1]) * x[:, 0] * (6.5 - x[:, 0]), low, high, [0, 2]
    )
    found = maximum(enclosure, 1e-9)
    assert found.point[0] == 3
    assert 0 <= found.ceiling - 10.5 / 4 < 2e-9


def test_the_largest_of_several_parts_is_bounded():
    def parts(x):
        centres = np.array([[0.2, 0.3], [0.7, 0.6], [0.4, 0.9]])
        return [1, 1.2, 1.1] * np.exp(-30 * ((x[:, None] - centres) ** 2).sum(axis=2))

    found = maximum(smooth(parts, [0, 0], [1, 1]), 1e-8)
    assert 0 <= found.ceiling - 1.2 < 1e-6
    assert found.point == pytest.approx([0.7, 0.6], abs=1e-3)


@settings(max_examples=40)
@given(st.floats(0.02, 0.98), st.sampled_from([3e-2, 1e-2, 1e-3]))
def test_the_error_allows_for_a_ridge_between_the_nodes(place, tolerance):
    def ridge(x):
        return 1 - abs(x[:, 0] - place)

    assert maximum(smooth(ridge, [0], [1], tolerance=tolerance), 1e-9).ceiling >= 1


def test_a_peak_where_three_constraints_meet_takes_few_boxes():
    def margins(x):
        return x[:, [1, 2, 2]] - x[:, [0, 1, 0]]

    def function(x):
        return 3 * x[:, 0] - x[:, 1] - 2 * x[:, 2] - (x.mean(axis=1) - 0.37) ** 2

    enclosure = Enclosure.of_polynomial(function, [0] * 3, [1] * 3, [2] * 3)
    assert 0 <= maximum(enclosure, 1e-7, margins=margins, most_boxes=20_000).ceiling < 1e-6
