import itertools
import math

import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from oracular import BlackBoxSolver, OracularError, SubspaceSampler, minimize
from oracular.running import run_steps
from oracular.subspace.newton import NewtonSolver
from oracular.subspace.objectives import FunctionObjective
from oracular.subspace.samplers import AffineSampler, CoordinateSampler, QRSampler, SVDSampler
from oracular.subspace.solvers import CallableSolver, Minimum, ScipySolver
from oracular.subspace.spaces import Subspace
from oracular.subspace.walk import gap_parameter, tries_for, walk

seeds = st.integers(0, 2**32)


def quadratic(rng, size, condition):
    """Its minimum is 0, away from the origin."""
    axes = np.linalg.qr(rng.normal(size=(size, size))).Q
    hessian, best = (axes * np.geomspace(1, condition, size)) @ axes.T, rng.normal(size=size)
    objective = FunctionObjective(
        lambda x: (x - best) @ hessian @ (x - best) / 2,
        lambda x: hessian @ (x - best),
        lambda x, basis: hessian @ basis,
    )
    return objective, hessian, best


@pytest.mark.parametrize("kind", [AffineSampler, CoordinateSampler, QRSampler, SVDSampler])
@given(seed=seeds, tries=st.integers(1, 3))
def test_the_loss_never_rises(kind, seed, tries):
    rng = np.random.default_rng(seed)
    objective = quadratic(rng, 15, 1e4)[0]
    steps = list(walk(objective, np.zeros(15), kind(3), NewtonSolver(), rng, steps=8, tries=tries))
    values = [objective.value(np.zeros(15)), *(objective.value(step.point) for step in steps)]
    assert np.allclose(values[1:], [step.value for step in steps])
    assert all(after <= before * (1 + 1e-12) for before, after in itertools.pairwise(values))
    assert values[-1] < values[0]


@pytest.mark.parametrize(
    "solver",
    [
        NewtonSolver(),
        ScipySolver("BFGS"),
        ScipySolver("L-BFGS-B", 1e-12),
        ScipySolver("Nelder-Mead"),
        ScipySolver("Powell"),
        CallableSolver(lambda fun, z: scipy.optimize.minimize(fun, z)),
    ],
)
@settings(max_examples=4)
@given(seed=seeds)
def test_each_solver_finds_the_minimum_in_each_plane(solver, seed):
    rng = np.random.default_rng(seed)
    (objective, hessian, best), point = quadratic(rng, 8, 10), rng.normal(size=8)
    planes = [AffineSampler(2).sample(point, rng) for _ in range(2)]
    found = solver.solve(objective, planes, [plane.project(point) for plane in planes])
    for plane, minimum in zip(planes, found, strict=True):
        bent = plane.basis.T @ hessian
        exact = point + plane.basis @ np.linalg.solve(bent @ plane.basis, bent @ (best - point))
        assert np.allclose(plane.lift(minimum.coordinates), exact, atol=1e-3)


@settings(max_examples=5)
@given(seed=seeds, condition=st.sampled_from([1, 10, 100]))
def test_quadratics_converge_at_least_at_the_proved_rate(seed, condition):
    """Theorem 2.3: with its T, each step leaves at most 1 − √(2θ₀) of the excess loss."""
    rng, steps = np.random.default_rng(seed), 4
    objective, start, sampler = quadratic(rng, 8, condition)[0], np.zeros(8), AffineSampler(3)
    first = objective.value(start)
    theta0 = gap_parameter(objective, start, sampler, NewtonSolver(), rng, known=[0, first])
    tries = tries_for(theta0, steps)
    run = run_steps(walk(objective, start, sampler, NewtonSolver(), rng, steps=steps, tries=tries))
    assert run.last.value <= (1 - math.sqrt(2 * theta0)) ** steps * first


def test_the_gap_parameter_of_a_round_bowl_has_its_closed_form():
    rng, size, k = np.random.default_rng(0), 10, 3
    objective, start = quadratic(rng, size, 1)[0], np.zeros(size)
    ends = [0, objective.value(start)]
    found = gap_parameter(
        objective, start, AffineSampler(k), NewtonSolver(), rng, draws=2000, known=ends
    )
    assert found == pytest.approx(scipy.stats.beta(k / 2, (size - k) / 2).var() / 2, rel=0.1)


@given(theta0=st.floats(1e-3, 0.49), steps=st.integers(1, 1000))
def test_the_tries_are_the_fewest_that_the_proof_needs(theta0, steps):
    tries = tries_for(theta0, steps)
    assert (1 - theta0) ** tries <= steps**-2 * (1 + 1e-9)
    assert tries == 1 or (1 - theta0) ** (tries - 1) > steps**-2


class Letter(Subspace):
    def __init__(self, word, at):
        self.word, self.at = word, at

    def lift(self, letter):
        return self.word[: self.at] + letter + self.word[self.at + 1 :]

    def project(self, word):
        return word[self.at]


class AnyLetter(SubspaceSampler):
    def sample(self, word, rng):
        return Letter(word, rng.integers(len(word)))


class Guesser(BlackBoxSolver):
    monotone = False

    def solve(self, objective, subspaces, starts):
        tried = [[Minimum(c, objective(each.lift(c))) for c in "abc"] for each in subspaces]
        return [min(guesses, key=lambda guess: guess.value) for guesses in tried]


def test_a_point_need_not_be_an_array_nor_a_solver_exact():
    def misses(word):
        return sum(a != b for a, b in zip(word, "cabba", strict=True))

    rng = np.random.default_rng(0)
    run = run_steps(walk(misses, "xxxxx", AnyLetter(), Guesser(), rng, steps=60, tolerance=0.1))
    assert (run.last.point, len(run.trace)) == ("cabba", 60)


def test_a_diverging_loss_is_an_error():
    with pytest.raises(OracularError, match="diverges"):
        next(walk(lambda word: math.nan, "x", AnyLetter(), Guesser(), np.random.default_rng(0)))


@pytest.mark.parametrize(("size", "batches"), [(100, [5]), (700_000, [2, 2, 1])])
def test_large_subspaces_are_tried_a_few_at_a_time(size, batches):
    seen = []

    class Counting(BlackBoxSolver):
        def solve(self, objective, subspaces, starts):
            seen.append(len(subspaces))
            return [Minimum(start, 0.0) for start in starts]

    options = {"solver": Counting(), "sampler": "coordinate", "tries": 5}
    minimize(np.sum, np.zeros(size), steps=1, **options)
    assert seen == batches
