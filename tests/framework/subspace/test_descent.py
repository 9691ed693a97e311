import collections
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der
from scipy.special import softmax

from oracular import InputError, OracularError
from oracular.subspace import tangents
from oracular.subspace.descent import descend
from oracular.subspace.manifolds import Euclidean, Grassmann, Multinomial
from oracular.subspace.stepping import Backtracking, ConjugateGradient, Fixed, Gradient

seeds = st.integers(0, 10**6)
directions = st.sampled_from([Gradient(), ConjugateGradient()])


@given(seeds, directions, st.sampled_from([Backtracking(), Fixed(0.1)]))
def test_every_pairing_finds_the_dominant_eigenspace(seed, direction, step):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.standard_normal((12, 12))).Q
    matrix = axes * np.r_[3, 2.5, 2, rng.random(9)] @ axes.T
    manifold = Grassmann(12, 3)
    *_, last = descend(
        manifold,
        lambda y: (-np.vdot(y, matrix @ y), -2 * matrix @ y),
        manifold.random_point(rng),
        direction=direction,
        step=step,
        tolerance=1e-10,
    )
    assert last.converged
    assert np.allclose(last.point @ last.point.T, axes[:, :3] @ axes[:, :3].T, atol=1e-8)


@given(seeds, directions)
def test_free_energy_falls_to_the_gibbs_law(seed, direction):
    rng = np.random.default_rng(seed)
    manifold, energies = Multinomial(7, 3), rng.standard_normal((7, 3))
    reached = list(
        descend(
            manifold,
            lambda y: (np.vdot(y, energies + np.log(y)), energies + np.log(y) + 1),
            manifold.random_point(rng),
            direction=direction,
            tolerance=1e-9,
        )
    )
    assert (np.diff([each.value for each in reached]) < 1e-12).all()
    assert np.allclose(reached[-1].point, softmax(-energies, axis=0), atol=1e-7)


def test_conjugate_gradients_keep_their_rate_at_about_one_call_a_step():
    curvatures, calls = np.geomspace(1, 1000, 300), []

    def cost(x):
        calls.append(x)
        return x @ (curvatures * x) / 2, curvatures * x

    *_, last = descend(Euclidean(300), cost, np.ones(300), tolerance=1e-5)
    assert last.converged
    assert len(calls) < 300  # with exact line searches it takes 230 steps


@given(seeds)
def test_a_curved_valley_is_followed(seed):
    start = np.random.default_rng(seed).uniform(-2, 2, 2)
    *_, last = descend(Euclidean(2), lambda x: (rosen(x), rosen_der(x)), start, tolerance=1e-8)
    assert last.converged
    assert np.allclose(last.point, 1)


def test_a_step_out_of_the_domain_is_shortened():
    def cost(x):
        return (x[0] - 0.01 * np.log(x[0]), 1 - 0.01 / x) if x[0] > 0 else (np.nan, None)

    *_, last = descend(Euclidean(1), cost, [0.5])
    assert last.point == pytest.approx(0.01)


def test_a_wrong_gradient_ends_the_run_unconverged():
    *_, last = descend(Euclidean(2), lambda x: (x @ x, -x), [1.0, 1.0])
    assert not last.converged
    assert last.value <= 2


def test_faults_are_named():
    with pytest.raises(InputError, match="a pair"):
        next(descend(Euclidean(1), lambda x: 1.0, [0.0]))
    with pytest.raises(InputError, match="not finite at the start"):
        next(descend(Euclidean(1), lambda x: (np.inf, x), [0.0]))
    with pytest.raises(OracularError, match="diverges"), np.errstate(all="ignore"):
        list(descend(Euclidean(1), lambda x: (x @ x, 2 * x), [1.0], step=Fixed(1e30)))


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
@pytest.mark.parametrize("direction", [Gradient(), ConjugateGradient()])
def test_a_large_descent_holds_five_arrays_and_is_as_exact(direction, scale, monkeypatch):
    monkeypatch.setattr(tangents, "_LARGE", 1000)
    monkeypatch.setattr(tangents, "BLOCK", 1000)
    manifold, sizes = Grassmann(4000, 10), scale * np.r_[[2.0] * 10, np.linspace(0, 1, 3990)]
    factors = np.repeat(-sizes[:, None], 10, axis=1)

    def cost(basis):
        slope = factors * basis
        return np.vdot(slope, basis) / 2, slope

    tracemalloc.start()
    start = [manifold.random_point(np.random.default_rng(0))]
    steps = descend(manifold, cost, start.pop(), direction=direction, tolerance=1e-12 * scale)
    (last,) = collections.deque(steps, maxlen=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last.converged
    assert np.abs(last.point[10:]).max() < 1e-11
    # Past the range of single precision, the two arrays that it would halve stay whole.
    assert peak < (5.95 if scale == 1 else 7.95) * factors.nbytes


def test_a_large_descent_follows_a_curved_valley_and_ends_at_a_wrong_gradient(monkeypatch):
    monkeypatch.setattr(tangents, "_LARGE", 1)
    *_, last = descend(Euclidean(3), lambda x: (rosen(x), rosen_der(x)), [0, 0, 0], tolerance=1e-8)
    assert np.allclose(last.point, 1)
    *_, last = descend(Euclidean(2), lambda x: (x @ x, 2 * x * [1, 3] - 1), [5.0, 1.0])
    assert not last.converged


def test_a_cost_that_changes_its_arrays_changes_nothing():
    scales, gradient = np.geomspace(1, 30, 6), np.empty(6)

    def clean(x):
        return scales @ (x - 1) ** 2, 2 * scales * (x - 1)

    def scribbling(x):
        value, gradient[:] = clean(x)
        x[:] = np.nan
        return value, gradient

    paths = [
        [step.point.tolist() for step in descend(Euclidean(6), cost, np.zeros(6))]
        for cost in (clean, scribbling)
    ]
    assert paths[0] == paths[1]
    assert np.allclose(paths[1][-1], 1)
