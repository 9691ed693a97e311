import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from oracular.games.domains import Ball, Box, Simplex
from oracular.numerics.chebyshev import Piecewise
from oracular_plugins.gaussian.bessel import sphere_average


@pytest.mark.parametrize("dim", [1, 2, 3, 10, 61, 62, 63, 10_000])
def test_sphere_averages_match_high_precision(dim):
    z = np.array([0, 1e-200, 1e-5, 0.3, 5, 29.9, 30.1, 300, 4000])
    logs, means = sphere_average(dim, z)
    with mpmath.workdps(30):
        for x, log, mean in zip(map(mpmath.mpf, z), logs, means, strict=True):
            average = mpmath.hyp0f1(dim / 2, x**2 / 4, maxterms=10**5)
            following = mpmath.hyp0f1(dim / 2 + 1, x**2 / 4, maxterms=10**5)
            assert log == pytest.approx(float(mpmath.log(average) - x), abs=5e-15 * dim + 1e-14)
            assert mean == pytest.approx(float(x / dim * following / average), rel=2e-15, abs=0)


@given(st.integers(0, 1000))
def test_the_ceiling_of_a_curve_is_just_above_its_true_maximum(seed):
    series = np.random.default_rng(seed).standard_normal((3, 15))
    tops = []
    for polynomial in map(np.polynomial.Chebyshev, series):
        turns = polynomial.deriv().roots().real.clip(-1, 1)
        tops.append(polynomial(np.append(turns, [-1, 1])).max())
    assert 0 <= Piecewise(np.arange(4.0), series).ceiling(1e-9) - max(tops) <= 2e-9


def test_interpolation_finds_a_sharp_step():
    def step(x):
        return np.tanh(300 * (x - 0.377))

    x = np.linspace(0, 5, 10_001)
    curve = Piecewise.resolving(step, np.array([0.0, 5]), 16, 1e-12, 1)
    assert curve(x) == pytest.approx(step(x), abs=1e-11)


DOMAINS = [
    (Box([0, -1, 5], [1, 1, 7]), []),
    (Ball([1, 2, 3], 2), [{"type": "ineq", "fun": lambda x: 4 - np.sum((x - [1, 2, 3]) ** 2)}]),
    (Ball([0, 0, 0], 2, positive=True), [{"type": "ineq", "fun": lambda x: 4 - x @ x}]),
    (Simplex(3), [{"type": "eq", "fun": lambda x: x.sum() - 1}]),
]


@pytest.mark.filterwarnings("ignore:Values in x were outside")  # from the reference solver
@pytest.mark.parametrize(("domain", "constraints"), DOMAINS)
@given(st.integers(0, 1000))
def test_projection_finds_the_nearest_point_of_the_set(domain, constraints, seed):
    rng = np.random.default_rng(seed)
    inside, point = domain.sample(5, rng), 2 * rng.standard_normal(3)
    nearest = optimize.minimize(
        lambda x: np.sum((x - point) ** 2),
        inside[0],
        bounds=optimize.Bounds(domain.low, domain.high),
        constraints=constraints,
        tol=1e-12,
    )
    assert domain.project(point[None])[0] == pytest.approx(nearest.x, abs=1e-4)
    assert domain.project(inside) == pytest.approx(inside)
