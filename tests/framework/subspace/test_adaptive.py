"""The default driver of `minimize`, on functions whose minima are known in closed form."""

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der

import oracular
from oracular.subspace.noise import estimate_noise
from oracular.subspace.samplers import AffineSampler
from oracular.subspace.search import Search

seeds = st.integers(0, 10**6)
sizes = st.sampled_from([1, 2, 6, 30])


def valley(size, rng, rank=None):
    """A rotated convex function that is no quadratic, is 1 at zero and has a minimum of 0."""
    rank = rank or size
    rows = np.linalg.qr(rng.standard_normal((size, rank))).Q.T
    best, weights = rng.uniform(0.5, 1.5, rank), np.geomspace(1, 30, rank)

    def unscaled(x):
        return weights @ (np.hypot(1, rows @ x - best) - 1)

    return lambda x: unscaled(x) / unscaled(np.zeros(size))


@settings(max_examples=12)
@given(seeds, sizes, st.integers(-8, 8), st.integers(-150, 150), st.booleans())
def test_it_converges_and_stops_at_any_scale(seed, size, x_power, f_power, is_shifted):
    true = valley(size, np.random.default_rng(seed))
    unit, shift = 10.0**x_power, 1e4 * is_shifted
    found = oracular.minimize(
        lambda x: 10.0**f_power * (true(x / unit - shift) + shift),
        np.full(size, unit * shift),
        seed=seed,
    )
    assert found.success
    assert true(found.x / unit - shift) < 1e-9
    assert found.nfev < 80 * size + 200


@pytest.mark.parametrize("kind", ["additive", "relative", "ripple", "float32", "failures"])
@settings(max_examples=4)
@given(seed=seeds, size=sizes)
def test_it_gets_near_the_noise_and_stops(kind, seed, size):
    rng = np.random.default_rng(seed)
    true = valley(size, rng)
    seen = {
        "additive": lambda x: true(x) + 1e-6 * rng.standard_normal(),
        "relative": lambda x: (1 + true(x)) * (1 + 1e-6 * rng.standard_normal()),
        "ripple": lambda x: true(x) + 1e-6 * np.sin(1e9 * x.sum()),
        "float32": lambda x: np.float32(5 + true(x.astype(np.float32))),
        "failures": lambda x: np.nan if x.any() and rng.random() < 0.05 else true(x),
    }[kind]
    found = oracular.minimize(seen, np.zeros(size), seed=seed)
    assert found.success
    assert true(found.x) < 2e-5
    assert found.nfev < 120 * size + 300


@pytest.mark.parametrize("noise", [0, 1e-8])
@settings(max_examples=3)
@given(seed=seeds, rank=st.integers(1, 5))
def test_few_directions_cost_less_than_one_gradient(noise, seed, rank):
    rng = np.random.default_rng(seed)
    true = valley(1000, rng, rank)
    found = oracular.minimize(lambda x: true(x) + noise * rng.normal(), np.zeros(1000), seed=seed)
    assert found.success
    assert true(found.x) < 1e-10 + 20 * noise
    assert found.nfev < 1000


@pytest.mark.parametrize("gentle", [1e-3, 1e-6])
def test_a_gentle_slope_across_steep_directions_is_not_missed(gentle):
    steep = np.random.default_rng(0).standard_normal((3, 40))
    found = oracular.minimize(
        lambda x: np.sum((steep @ (x - 1)) ** 2) + gentle * np.sum((x - 1) ** 2), np.zeros(40)
    )
    assert found.success
    assert found.x == pytest.approx(np.ones(40), abs=1e-3)


@pytest.mark.parametrize("has_jac", [False, True])
@settings(max_examples=6)
@given(seed=seeds, size=sizes)
def test_active_bounds_agree_with_bounded_least_squares(has_jac, seed, size):
    rng = np.random.default_rng(seed)
    matrix, target = rng.standard_normal((2 * size, size)), 3 * rng.standard_normal(2 * size)
    best = scipy.optimize.lsq_linear(matrix, target, (0, 0.5), "bvls", 1e-14)
    found = oracular.minimize(
        lambda x: np.sum((matrix @ x - target) ** 2) / 2,
        rng.choice([0, 0.2, 0.5], size),
        (lambda x: (matrix @ x - target) @ matrix) if has_jac else None,
        bounds=[(0, 0.5)] * size,
    )
    assert found.success
    assert found.fun == pytest.approx(best.cost, rel=1e-9)


@pytest.mark.parametrize("has_jac", [False, True])
def test_variables_in_unlike_units_cost_little_more(has_jac):
    units = np.geomspace(1e-3, 1e3, 24)
    counts = []
    for unit in (1, units):
        found = oracular.minimize(
            lambda x, unit: rosen(x / unit),
            0.8 * unit * np.ones(24),
            (lambda x, unit: rosen_der(x / unit) / unit) if has_jac else None,
            args=(unit,),
        )
        assert found.success
        assert found.fun < 1e-10
        counts.append(found.nfev)
    assert counts[1] < 4 * counts[0]


def test_with_a_gradient_it_keeps_up_with_l_bfgs_b():
    options = {"ftol": 0, "gtol": 1e-7}
    theirs = scipy.optimize.minimize(
        rosen, np.zeros(30), (), "L-BFGS-B", rosen_der, options=options
    )
    ours = oracular.minimize(rosen, np.zeros(30), rosen_der)
    assert ours.success
    assert ours.fun < 1e-14
    assert ours.nfev < 1.25 * theirs.nfev


@pytest.mark.parametrize("outside", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("size", [3, 30])
def test_it_backs_away_from_values_that_are_not_finite(outside, size):
    found = oracular.minimize(
        lambda x: np.sum(x - 0.01 * np.log(x)) if (x > 0).all() else outside, np.full(size, 5.0)
    )
    assert found.success
    assert found.x == pytest.approx(np.full(size, 0.01), rel=1e-4)


@pytest.mark.parametrize("jac", [None, lambda x: 4 * x * (x * x - 1)])
@pytest.mark.parametrize("size", [2, 25])
def test_a_maximum_is_left(jac, size):
    found = oracular.minimize(lambda x: np.sum((x * x - 1) ** 2), np.zeros(size), jac)
    assert found.success
    assert found.fun < 1e-10


def test_a_start_at_the_minimum_is_a_success():
    found = oracular.minimize(lambda x: 1 + x @ x, np.zeros(25))
    assert (found.success, found.fun) == (True, 1)


@pytest.mark.parametrize(
    ("fun", "status"),
    [
        (np.sum, 3),
        (lambda x: np.sum((x - np.arange(1, 5)) ** 2) if x.sum() < 1 else np.nan, 5),
        (lambda x: np.nan if x.any() else 1.0, 5),
    ],
)
def test_where_no_minimum_can_be_shown_there_is_no_success(fun, status):
    found = oracular.minimize(fun, np.zeros(4))
    assert (found.success, found.status) == (False, status)


def test_a_vast_first_value_does_not_loosen_the_tolerance():
    found = oracular.minimize(lambda x: np.sum(np.cosh(np.clip(x, -99, 99))), [40.0, 41.0])
    assert not found.success or found.fun == pytest.approx(2)
    assert found.fun < 1e3


def test_it_takes_a_users_sampler_and_solver():
    drawn, shown = [], set()

    class Sampler(oracular.SubspaceSampler):
        def sample(self, point, rng):
            drawn.append(point)
            return AffineSampler(2).sample(point, rng)

    def solver(fun, z):
        shown.add(len(z))
        return scipy.optimize.minimize(fun, z, options={"maxiter": 2})

    true = valley(20, np.random.default_rng(0))
    found = oracular.minimize(
        true, np.zeros(20), driver="adaptive", k=4, sampler=Sampler(), solver=solver
    )
    assert (found.success, shown) == (True, {4})
    assert found.fun < 1e-10
    assert len(drawn) >= found.nit


def test_the_trust_region_solver_lets_the_walk_through_noise():
    rng = np.random.default_rng(0)
    true = valley(8, rng)

    def noisy(x):
        return true(x) + 1e-6 * rng.standard_normal()

    ends = [
        true(oracular.minimize(noisy, np.zeros(8), k=4, steps=25, solver=name).x)
        for name in ("trust-region", "bfgs")
    ]
    assert ends[0] < 1e-3 < ends[1]


@settings(max_examples=10)
@given(seeds, st.integers(-9, -1), st.sampled_from([1e-3, 1, 1e3]))
def test_noise_is_estimated_whatever_the_stride(seed, power, length):
    rng = np.random.default_rng(seed)

    def values(points):
        return np.cosh(points / 3).sum(axis=1) + 10.0**power * rng.standard_normal(len(points))

    point = np.ones(4)
    estimates = [
        estimate_noise(values, point, values(point[None])[0], length * point, 0) for _ in range(9)
    ]
    assert 0.4 < np.median(estimates) / 10.0**power < 2.5


@pytest.mark.parametrize(("size", "has_jac"), [(8, True), (30, True), (14, False)])
def test_it_gets_round_a_wall_that_the_gradient_runs_into(size, has_jac):
    curvatures, best = np.geomspace(1, 100, size), np.ones(size)
    normal = curvatures - curvatures.mean()  # at right angles to the way from zero to `best`
    normal /= np.linalg.norm(normal)
    found = oracular.minimize(
        lambda x: curvatures @ (x - best) ** 2 if normal @ x < 0.1 else np.nan,
        np.zeros(size),
        (lambda x: 2 * curvatures * (x - best)) if has_jac else None,
    )
    assert found.success
    assert found.fun < 1e-10


def test_a_gradient_that_is_held_by_a_wall_is_no_success():
    found = oracular.minimize(
        lambda x: x @ x if x @ [1, 2] > 1 else np.nan, [5.0, -1.0], lambda x: 2 * x, maxfev=2000
    )
    assert not found.success


def test_a_fresh_start_that_ends_higher_is_no_success(monkeypatch):
    """Far from 0 this function oscillates so fast that its features pass for noise."""
    rng, abandoned, restart = np.random.default_rng(0), [np.inf], Search.restart

    def noting(search, stride):
        abandoned.append(search.value * search.unit)
        restart(search, stride)

    def noisy(x):
        true = np.sum(np.cos(x[:-1] ** 2 - x[1:] / 2))
        return true + 1e-3 * abs(true) * rng.standard_normal()

    monkeypatch.setattr(Search, "restart", noting)
    assert oracular.minimize(noisy, np.ones(100), maxfev=5000).fun < abandoned[-1] + 1


def test_a_run_that_stalls_returns_the_best_point_evaluated():
    rng, seen = np.random.default_rng(0), []

    def noisy(x):
        seen.append(np.sum((x - 1) ** 2) + 1e-3 * rng.standard_normal())
        return seen[-1]

    found = oracular.minimize(noisy, np.zeros(10), driver="grassmann")
    assert (found.status, found.fun) == (5, min(seen))
