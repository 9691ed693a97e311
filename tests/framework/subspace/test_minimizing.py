import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import rosen, rosen_der, rosen_hess, rosen_hess_prod

import oracular
from oracular.subspace.solvers import ScipySolver

BEST = np.arange(12.0)
DRIVERS = ["adaptive", "walk", "grassmann"]


def bowl(x, shift=0):
    return np.sum((x - BEST) ** 2) + shift


def slope(x, shift=0):
    return 2 * (x - BEST)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"driver": "walk"},
        {"solver": "trust-region", "steps": 25},
        {"driver": "adaptive", "solver": "powell", "sampler": "coordinate"},
        {"jac": slope},
        {"jac": slope, "solver": "newton", "sampler": "qr"},
        {"jac": slope, "solver": "L-BFGS-B", "sampler": "svd", "tries": 2},
        {"jac": slope, "solver": "newton", "theta0": 0.45, "steps": 20},
        {"solver": "powell", "sampler": "coordinate", "steps": 30},
        {"solver": lambda fun, z: scipy.optimize.minimize(fun, z).x},
    ],
)
def test_it_finds_the_minimum(how):
    found = oracular.minimize(bowl, np.zeros(12), k=5, **how)
    assert np.allclose(found.x, BEST, atol=1e-2)
    assert found.fun == pytest.approx(bowl(found.x))
    assert found.nit == len(found.trace) < found.nfev


@pytest.mark.parametrize("second", [{"hess": rosen_hess}, {"hessp": rosen_hess_prod}])
def test_newton_copes_with_a_function_that_is_not_convex(second):
    found = oracular.minimize(rosen, [0, 1, 0.5], rosen_der, k=3, **second)
    assert np.allclose(found.x, 1, atol=1e-5)
    assert found.success


def test_it_is_a_method_for_scipy():
    seen = []
    found = scipy.optimize.minimize(
        lambda x, shift: (bowl(x, shift), slope(x)),
        np.zeros(12),
        args=(3,),
        jac=True,
        method=oracular.minimize,
        tol=1e-9,
        callback=seen.append,
        options={"k": 4, "maxiter": 500},
    )
    assert found.success
    assert found.fun == pytest.approx(3)
    assert len(seen) == found.nit < 500


def test_a_callback_can_stop_it():
    def stop(intermediate_result):
        if intermediate_result.fun < 100:
            raise StopIteration

    found = oracular.minimize(bowl, np.zeros(12), slope, "walk", k=2, callback=stop)
    assert found.status == 99
    assert found.fun < 100 <= found.trace[-2]


def test_one_seed_gives_one_walk():
    ends = [oracular.minimize(bowl, np.zeros(12), None, "walk", 2, 3, s).fun for s in (1, 1, 2)]
    assert ends[0] == ends[1] != ends[2]


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"x0": [np.nan]}, "finite"),
        ({"fun": lambda x: np.nan}, "nan at x0"),
        ({"fun": lambda x: x}, "one number"),
        ({"jac": lambda x: x[:2]}, "jac returned 2"),
        ({"bounds": [(0, 1)] * 11}, "each of the 12 variables"),
        ({"bounds": [(0, 1, 2)] * 12}, "each of the 12 variables"),
        ({"bounds": [(0, 1)] * 11 + [(2, 1)]}, r"bounds\[11\] is \(2.0, 1.0\)"),
        ({"bounds": [(0, np.nan)]}, "holds no number"),
        ({"constraints": [{"type": "eq"}]}, "no other constraints"),
        ({"maxfev": 0}, "maxfev must"),
        ({"maxiter": 2.5}, "steps must"),
        ({"max_fev": 9}, "did you mean 'maxfev'"),
        ({"workers": 0}, "workers must"),
        ({"seconds": 0}, "seconds must"),
        ({"resume": True}, "checkpoint"),
        ({"jac": True}, "its value and its gradient"),
        ({"driver": "adaptive", "tries": 2}, "for the walk"),
        ({"k": 0}, "k must"),
        ({"steps": 0}, "steps must"),
        ({"solver": "newton"}, "gradient"),
        ({"solver": lambda fun, z: z[:1]}, "solver returned 1"),
        ({"driver": "direct"}, "only linear"),
        ({"driver": "wlak"}, "did you mean 'walk'"),
        ({"sampeler": "qr"}, "did you mean 'sampler'"),
        ({"tries": 2, "theta0": 0.1}, "not both"),
    ],
)
def test_bad_input_names_its_cause(how, cause):
    with pytest.raises(oracular.InputError, match=cause):
        oracular.minimize(**({"fun": bowl, "x0": np.zeros(12)} | how))


def test_scipys_keyword_callback_and_disp_are_taken():
    seen = []
    found = scipy.optimize.minimize(
        bowl,
        np.zeros(12),
        method=oracular.minimize,
        callback=lambda *, intermediate_result: seen.append(intermediate_result.fun),
        options={"maxiter": 3, "disp": False},
    )
    assert seen == found.trace.tolist()


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_wrong_gradient_is_no_success(driver):
    assert oracular.minimize(bowl, np.zeros(12), lambda x: -slope(x), driver).status == 4
    assert oracular.minimize(bowl, BEST, slope, driver).success


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("driver", ["adaptive", "walk"])
def test_no_minimum_and_no_gradient_are_no_success(driver):
    assert oracular.minimize(np.sum, np.zeros(20), np.ones_like, driver).status == 3
    assert oracular.minimize(bowl, np.zeros(12), lambda x: x * np.nan, driver).status == 4


def test_a_walk_to_a_minimum_of_zero_succeeds():
    found = oracular.minimize(
        lambda x: np.sum((x - np.arange(20)) ** 2), np.zeros(20), driver="walk"
    )
    assert found.success
    assert found.fun < 1e-12


def test_a_function_that_returns_nothing_is_refused():
    with pytest.raises(oracular.InputError, match="not None"):
        oracular.minimize(lambda x: None, np.zeros(3))


def scribbling(function):
    """The same function, but it ruins its arguments and returns each answer in the same array."""
    kept = {}

    def scribble(*arrays):
        answer = np.asarray(function(*arrays), float)
        for array in arrays:
            array[:] = 1e3
        kept.setdefault("answer", answer.copy())[...] = answer
        return kept["answer"]

    return scribble


@pytest.mark.parametrize("driver", [*DRIVERS, "grassmann-plain"])
@pytest.mark.parametrize(
    "derivatives",
    [
        {},
        {"jac": rosen_der},
        {"jac": rosen_der, "hess": rosen_hess},
        {"jac": rosen_der, "hessp": rosen_hess_prod},
    ],
)
def test_functions_that_change_their_arrays_change_nothing(driver, derivatives):
    start, options = np.linspace(0, 1, 5), {"driver": driver, "k": 3, "steps": 3}
    clean = oracular.minimize(rosen, start, **derivatives, **options)
    dirty = {name: scribbling(each) for name, each in derivatives.items()}
    found = oracular.minimize(
        scribbling(rosen), start, callback=scribbling(np.sum), **dirty, **options
    )
    assert (found.x.tolist(), found.fun) == (clean.x.tolist(), clean.fun)
    assert found.fun == pytest.approx(rosen(found.x))
    assert start.tolist() == np.linspace(0, 1, 5).tolist()


def barrier(x):
    return np.sum(x - np.log(x)) - len(x) if (x > 0).all() else np.nan


def spoiled(kind):
    """A function whose least value is 0, what a solver sees of it, and a start."""
    rng = np.random.default_rng(0)
    return {
        "barrier": (barrier, barrier, np.full(12, 5.0)),
        "noise": (bowl, lambda x: bowl(x) + 1e-4 * rng.standard_normal(), np.zeros(12)),
        "float32": (bowl, lambda x: np.float32(bowl(x.astype(np.float32), 1)), np.full(12, 0.5)),
    }[kind]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("kind", ["barrier", "noise", "float32"])
def test_a_solver_that_is_defeated_claims_no_success(driver, kind):
    true, seen, start = spoiled(kind)
    found = oracular.minimize(seen, start, driver=driver)
    assert not found.success or true(found.x) < 1e-2
    assert found.success or driver != "adaptive"


def test_a_solver_that_never_moves_has_stalled():
    found = oracular.minimize(bowl, np.zeros(12), solver=lambda fun, z: z)
    assert (found.success, found.status) == (False, 5)


@pytest.mark.parametrize(
    "method", ["Newton-CG", "dogleg", "trust-ncg", "trust-krylov", "trust-exact"]
)
@pytest.mark.parametrize(
    "derivatives", [{}, {"jac": slope}, {"jac": slope, "hess": lambda x: 2 * np.eye(12)}]
)
def test_scipys_methods_that_need_a_hessian_get_one(method, derivatives):
    solver = ScipySolver(method, 1e-5)
    found = oracular.minimize(bowl, np.zeros(12), k=8, steps=12, solver=solver, **derivatives)
    assert found.fun < 1e-3 * bowl(np.zeros(12))


def test_counts_may_be_written_as_floats():
    assert oracular.minimize(bowl, np.zeros(12), maxiter=1e3, k=5.0).success
    assert oracular.minimize(rosen, np.zeros(12), maxiter=3.0).nit == 3
    assert oracular.minimize(rosen, np.zeros(12), maxfev=1e2).nfev == 100
