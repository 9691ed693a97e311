"""What `minimize` promises of its calls, with any driver: their number, place and repeatability."""

import concurrent.futures
import gc
import threading
import time

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der

import oracular

START = np.linspace(-0.5, 0.5, 25)
WAYS = [
    {},
    {"jac": rosen_der},
    {"k": 25},
    {"driver": "walk"},
    {"driver": "grassmann"},
    {"solver": lambda fun, z: scipy.optimize.minimize(fun, z, method="Powell")},
]


class Recorder:
    def __init__(self, fun=rosen, crash_at=None, error=RuntimeError):
        self.fun, self.points, self.crash_at, self.error = fun, [], crash_at, error

    def __call__(self, x):
        if len(self.points) == self.crash_at:
            raise self.error
        self.points.append(x.copy())
        return self.fun(x)


def same(one, other):
    assert one.keys() == other.keys()
    for key in one:
        np.testing.assert_array_equal(one[key], other[key])


@pytest.mark.parametrize("how", WAYS)
@settings(max_examples=5)
@given(most=st.integers(1, 60), seed=st.integers(0, 99))
def test_maxfev_and_bounds_hold(how, most, seed):
    rng, fun = np.random.default_rng(seed), Recorder()
    low = rng.normal(size=25) - 1
    high = low + rng.choice([0, 1e-9, 0.3, 2, np.inf], 25)
    bounds = scipy.optimize.Bounds(low, high)
    found = oracular.minimize(fun, START, bounds=bounds, maxfev=most, **how)
    assert found.nfev == len(fun.points) <= most
    assert all(((low <= x) & (x <= high)).all() for x in [*fun.points, found.x])
    assert found.fun == rosen(found.x) <= rosen(fun.points[0])
    assert found.success or (found.status, found.nfev) == (1, most)


@pytest.mark.parametrize(
    "bounds",
    [[(None, 1)] * 3, (-np.inf, 1), np.array([[-9, 1]] * 3), scipy.optimize.Bounds(ub=1)],
)
def test_bounds_are_taken_in_scipys_forms(bounds):
    found = oracular.minimize(lambda x: np.sum((x - [0, 2, 3]) ** 2), [5, 0, 0], bounds=bounds)
    assert found.x == pytest.approx([0, 1, 1], abs=1e-5)
    assert found.success


def test_workers_change_nothing():
    def fun(x):  # only cloudpickle can send it to a process
        return np.sum(np.cosh(x - 1) * (2 + START))

    alone = oracular.minimize(fun, START, maxfev=160)
    same(alone, oracular.minimize(fun, START, maxfev=160, workers=2))
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        same(alone, oracular.minimize(fun, START, maxfev=160, workers=pool.map))


@pytest.mark.parametrize("how", WAYS[:4])
def test_a_resumed_run_repeats_no_call_and_ends_the_same(how, tmp_path):
    options = {"checkpoint": tmp_path / "run.json", **how}
    first, second, third = Recorder(crash_at=37), Recorder(), Recorder()
    with pytest.raises(RuntimeError):
        oracular.minimize(first, START, maxfev=70, **options)
    oracular.minimize(second, START, maxfev=70, resume=True, **options)
    found = oracular.minimize(third, START, maxfev=120, resume=True, **options)
    same(found, oracular.minimize(rosen, START, maxfev=120, **how))
    assert [len(each.points) for each in (first, second, third)] == [37, 33, 50]


def test_a_checkpoint_keeps_nan_and_serves_only_its_own_run(tmp_path):
    def fun(x):
        return rosen(x) if x[0] <= START[0] else np.nan

    path = tmp_path / "run.json"
    first = oracular.minimize(fun, START, maxfev=90, checkpoint=path)
    same(first, oracular.minimize(None, START, maxfev=90, checkpoint=path, resume=True))
    for other in ({"seed": 1}, {"bounds": [(-2, 2)]}, {"x0": START + 1}):
        with pytest.raises(oracular.InputError, match="no checkpoint of this run"):
            oracular.minimize(fun, **{"x0": START} | other, checkpoint=path, resume=True)


def test_ctrl_c_and_the_clock_end_a_step_with_the_best_point():
    fun = Recorder(crash_at=20, error=KeyboardInterrupt)
    found = oracular.minimize(fun, START)
    assert (found.status, found.fun) == (99, min(map(rosen, fun.points)))
    found = oracular.minimize(lambda x: time.sleep(0.02) or rosen(x), START, seconds=0.01)
    assert (found.status, found.nfev) == (2, 1)


@pytest.mark.parametrize("how", [{}, {"bounds": [(-1, 0.3)]}, {"driver": "walk"}, {"jac": True}])
def test_ask_and_tell_is_the_same_run(how):
    fun = (lambda x: (rosen(x), rosen_der(x))) if "jac" in how else rosen
    direct, asked = Recorder(fun), []
    search = oracular.Minimizer(START, maxfev=150, **how)
    while not search.done:
        search.ask()[:] = np.nan
        asked.extend(points := search.ask())
        search.tell([fun(x) for x in points])
    same(search.result, oracular.minimize(direct, START, maxfev=150, **how))
    np.testing.assert_array_equal(asked, direct.points)
    assert search.ask().shape == (0, 25)


def test_ask_and_tell_goes_on_from_a_checkpoint(tmp_path):
    while True:
        with oracular.Minimizer(START, maxfev=30, checkpoint=tmp_path / "c", resume=True) as search:
            search.tell([rosen(x) for x in search.ask()])
            if search.done:
                break
        assert search.result.status == 99
    same(search.result, oracular.minimize(rosen, START, maxfev=30))


def test_a_wrong_tell_is_refused_and_loses_nothing():
    threads = threading.active_count()
    search = oracular.Minimizer(START)
    for values, cause in [([1, 2], "2 values were told"), (["a"], "a number"), (3.0, "a list")]:
        with pytest.raises(oracular.InputError, match=cause):
            search.tell(values)
    with pytest.raises(oracular.InputError, match="not ended"):
        _ = search.result
    search.tell([1.0])
    assert not search.done
    del search
    gc.collect()
    assert threading.active_count() <= threads
    for options in ({"k": 0}, {"workers": 2}):
        with pytest.raises(oracular.InputError):
            oracular.Minimizer(START, **options)
