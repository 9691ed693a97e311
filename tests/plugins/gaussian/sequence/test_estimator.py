import functools

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import oracular


@functools.cache
def solve(dim, radius, **options):
    return oracular.solve(oracular.problem("gaussian-sequence", dim=dim, radius=radius, **options))


def posterior_length(prior, dim, r):
    """Proposition 5.2, corrected, in 30 digits."""
    with mpmath.workdps(30):
        evidence = moment = 0
        for b, weight in zip(map(mpmath.mpf, prior.atoms[:, 0]), prior.weights, strict=True):
            scale, argument = weight * mpmath.exp(-(b**2) / 2), (b * r) ** 2 / 4
            evidence += scale * mpmath.hyp0f1(dim / 2, argument, maxterms=10**5)
            moment += scale * b**2 * r / dim * mpmath.hyp0f1(dim / 2 + 1, argument, maxterms=10**5)
        return float(moment / evidence)


@pytest.mark.parametrize(("dim", "radius"), [(1, 4), (2, 3), (10, 6), (300, 30)])
@pytest.mark.parametrize("r", [1e-200, 1e-6, 0.7, 5, 17.5, 33, 60])
def test_it_is_the_posterior_mean_under_the_prior(dim, radius, r):
    solution = solve(dim, radius)
    data = np.zeros(dim)
    data[-1] = -r
    expected = posterior_length(solution.prior, dim, r)
    assert solution.estimator(data)[-1] == pytest.approx(-expected, rel=1e-9, abs=1e-12 * r)


@given(arrays(float, (4, 3), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_every_finite_input_gives_a_finite_point_of_the_ball(data):
    assert (np.linalg.norm(solve(3, 2).estimator(data), axis=1) <= 2 + 1e-12).all()
    assert np.isfinite(solve(3, 2e-3, noise=1e-3, center="mean").estimator(data)).all()


def test_the_centre_stays_and_a_far_point_goes_to_the_boundary():
    estimator = solve(2, 5, center=(1, 2)).estimator
    assert estimator([1, 2]).tolist() == [1, 2]
    assert estimator([-1.2e308, 1.6e308]) == pytest.approx([1 - 3, 2 + 4])


@given(st.integers(0, 1000))
def test_it_turns_with_the_data(seed):
    rotation = stats.ortho_group.rvs(5, random_state=seed)
    data = 3 * np.random.default_rng(seed).standard_normal((20, 5))
    estimator = solve(5, 4).estimator
    assert estimator(data @ rotation) == pytest.approx(estimator(data) @ rotation, abs=1e-12)


@given(st.floats(-1e6, 1e6))
def test_a_free_level_moves_with_the_data(shift):
    estimator, data = solve(4, 2, center="mean").estimator, np.array([0.3, -1, 2, 0.1])
    assert estimator(data + shift) == pytest.approx(estimator(data) + shift, abs=1e-8)
    assert estimator(data).mean() == pytest.approx(data.mean())


def test_the_shape_of_the_data_is_kept():
    assert solve(3, 2).estimator(np.ones((2, 5, 3))).shape == (2, 5, 3)
    assert solve(3, 2).estimator(np.ones((0, 3))).shape == (0, 3)
    assert solve(1, 1).estimator([0.5, -2]) == pytest.approx(np.tanh([0.5, -2]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [([1, 2], "must be 3 numbers"), ([1, np.nan, 2], "NaN"), (["a"] * 3, "numbers")],
)
def test_bad_data_are_named(data, cause):
    with pytest.raises(oracular.InputError, match=cause):
        solve(3, 2).estimator(data)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dim": 0}, "dim must be"),
        ({"dim": 2.5}, "dim must be"),
        ({"dim": 10**7}, "dim must be"),
        ({"radius": 0}, "radius must be"),
        ({"radius": -1}, "radius must be"),
        ({"radius": np.nan}, "radius must be"),
        ({"radius": 1e4}, "radius / noise"),
        ({"noise": np.inf}, "noise must be"),
        ({"level": 95}, "level must be"),
        ({"center": "median"}, "center must be"),
        ({"center": "nan"}, "center must be"),
        ({"center": [1, 2]}, "center has 2 numbers"),
        ({"center": "mean", "dim": 1}, "at least 2"),
        ({"radios": 1}, "did you mean 'radius'"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(oracular.InputError, match=cause):
        oracular.problem("gaussian-sequence", **{"dim": 3, "radius": 2} | options)
