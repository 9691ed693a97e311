"""The covariance game's bounds, against reference values and simulation on raw rows."""

import functools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.covariance import ledoit_wolf

import oracular
from oracular.games.exchange import Exchange
from oracular.games.ftpl import PerturbedLeader
from oracular.games.game import Context
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.strategies import Prior
from oracular.games.tables import Actions
from oracular_plugins.covariance import baselines, chains
from oracular_plugins.covariance.fixed_scale import FixedScaleTabulation
from oracular_plugins.covariance.free_scale import FreeScaleTabulation
from oracular_plugins.covariance.quadrature_game import QuadratureGame


@functools.cache
def solved(dim, samples, condition=None, driver="exchange", **options):
    problem = oracular.problem(
        "covariance", dim=dim, samples=samples, condition=condition, **options
    )
    return oracular.solve(problem, driver=driver)


@functools.cache
def trained(dim, samples, condition, driver="exchange", **options):
    """A short run of the neural oracle."""
    problem = oracular.problem(
        "covariance", dim=dim, samples=samples, condition=condition, **options
    )
    oracle = NeuralOracle(problem.game(), Context(np.random.default_rng(0), 0.2), steps=300)
    short = {"exchange": Exchange(most_rounds=1), "ftpl": PerturbedLeader(most_rounds=32)}
    return oracular.solve(problem, driver=short[driver], bayes_oracle=oracle, tolerance=0.2)


def known_risk(problem, name):
    return baselines.constant_risks(problem.statement.sampling)[name].value


def losses(estimator, problem, eigenvalues, draws=8000):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.standard_normal((problem.dim, problem.dim)))[0]
    sigma = axes * eigenvalues @ axes.T
    mean = np.full(problem.dim, 50.0 * (problem.center == "mean"))
    estimates = estimator(rng.multivariate_normal(mean, sigma, (draws, problem.samples)))
    assert (estimates == estimates.mT).all()
    assert np.linalg.eigvalsh(estimates).min() > 0
    ratio = np.linalg.solve(sigma, estimates)
    return np.trace(ratio, axis1=1, axis2=2) - np.linalg.slogdet(ratio)[1] - problem.dim


def assert_simulation_agrees(solution, scale=1.0):
    """No spectrum's risk is above the bound, and some spectrum's is near it."""
    problem, prior = solution.problem, solution.prior
    shares = [*np.tri(problem.dim + 1, problem.dim, -1), np.linspace(0, 1, problem.dim)]
    spectra = [problem.statement.top * problem.condition ** (each - 1) for each in shares]
    spectra += list(np.exp(prior.atoms[np.argsort(-prior.weights)[:2]]))
    each = np.array([losses(solution.estimator, problem, scale * s) for s in spectra])
    assert (each.mean(axis=1) - 4 * stats.sem(each, axis=1)).max() <= solution.upper
    assert each.mean(axis=1).max() > 0.9 * solution.upper


@pytest.mark.parametrize(
    ("samples", "condition", "low", "high", "james_stein"),
    [(5, 4, 0.2578105, 0.2578115, 0.66582), (8, 16, 0.27246, 0.27258, 0.39757)],
)
def test_reference_values(samples, condition, low, high, james_stein):
    solution = solved(2, samples, condition)
    assert solution.gap <= 1e-3
    assert solution.lower <= high
    assert low <= solution.upper
    assert solution.baselines["james-stein"] == pytest.approx(james_stein, abs=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: solved(1, 3, 30),
        lambda: solved(2, 1, 10, radius=1e-8),
        lambda: solved(2, 3, 6, radius=500.0, center="mean"),
        lambda: solved(2, 5, 4, "ftpl"),
        lambda: solved(2, 60, 8),
    ],
)
def test_exact_bounds_hold_in_simulation(make):
    assert make().converged
    assert_simulation_agrees(make())


@pytest.mark.parametrize(
    "make",
    [
        lambda: trained(4, 3, 10, radius=40.0, center="mean"),
        lambda: trained(3, 6, 10, "ftpl"),
        lambda: trained(2, 5, 4),
    ],
)
def test_networks_bounds_hold_in_simulation(make):
    assert make().gap < 0.35
    assert_simulation_agrees(make())


def test_with_a_free_scale_the_bound_holds_at_any_scale():
    solution = trained(3, 6, 10, radius="any")
    assert solution.lower <= solution.upper < solution.baselines["james-stein"]
    assert_simulation_agrees(solution, scale=1e-9)


@pytest.mark.parametrize("size", [(2, 2, 50), (2, 9, 10), (2, 6, 8, "ftpl")])
def test_two_variables_with_a_free_scale_are_solved_exactly(size):
    solution = solved(*size, radius="any")
    assert solution.converged
    assert solution.gap <= 3e-3
    assert solved(*size[:3]).lower < solution.lower < solution.baselines["james-stein"]
    assert_simulation_agrees(solution, scale=1e7)


@pytest.mark.parametrize("size", [(2, 1e6), (6, 1e6), (60, 79), (10**7, 1.0107), (4, 1.01)])
def test_with_a_free_scale_quadrature_gives_a_known_risk(size):
    samples, condition = size
    problem = oracular.problem(
        "covariance", dim=2, samples=samples, condition=condition, radius="any"
    )
    table = FreeScaleTabulation(problem.statement, 0)
    atoms = problem.statement.spectra.sample(20, np.random.default_rng(0))
    empirical = table.risk(Actions(samples / table.nodes))(atoms)
    assert empirical == pytest.approx(known_risk(problem, "empirical"), rel=1e-6)


@pytest.mark.parametrize("fineness", [1, 3])
@pytest.mark.parametrize(
    "size",
    [(2, 2, 1e6), (2, 6, 1e6), (2, 60, 79), (2, 10**7, 1.0107), (1, 1600, 1e6), (2, 4, 1.01)],
)
def test_quadrature_gives_a_known_risk_at_the_widest_limits(size, fineness):
    dim, samples, condition = size
    problem = oracular.problem("covariance", dim=dim, samples=samples, condition=condition)
    game, table = problem.game(), FixedScaleTabulation(problem.statement, fineness)
    assert isinstance(game, QuadratureGame)
    atoms = np.vstack([game.domain.corners(), game.domain.sample(20, np.random.default_rng(0))])
    empirical = table.risk(Actions(samples / table.nodes))(atoms)
    assert empirical == pytest.approx(known_risk(problem, "empirical"), rel=2e-7)


@pytest.mark.parametrize("size", [(1, 3, 30), (2, 1, 10), (2, 8, 16)])
def test_chains_approach_an_exact_bayes_risk_from_below(size):
    exact, rng = solved(*size), np.random.default_rng(0)
    prior = chains.Atoms(np.exp(exact.game.domain.middle - exact.prior.atoms), exact.prior.weights)
    short, long = (
        chains.risks(exact.problem.statement, prior, 3000, sweeps, rng) for sweeps in (1, 60)
    )
    assert short.mean() < 0.8 * exact.lower
    assert 0.92 * exact.lower < long.mean() < exact.lower + 4 * stats.sem(long)


def test_chains_on_the_smooth_prior_match_its_exact_bayes_risk():
    exact, rng = solved(2, 8, 16), np.random.default_rng(0)
    steps = (np.indices((24, 24)).reshape(2, -1).T + 0.5) / 24
    density = (steps * (1 - steps)).prod(axis=1)
    grid = Prior(exact.game.domain.from_unit(steps), density / density.sum())
    bayes = exact.game.bayes_oracle(exact.context()).respond(grid).value
    found = chains.risks(exact.problem.statement, chains.Smooth(2, math.log(16)), 4000, 60, rng)
    assert 0.96 * bayes < found.mean() < bayes + 4 * stats.sem(found)


def test_without_a_floor_james_stein_is_returned_with_the_reason():
    for driver in ("exchange", "ftpl"):
        solution = solved(5, 10, driver=driver)
        assert solution.converged
        assert solution.lower == solution.upper == pytest.approx(1.6550, abs=1e-4)
    assert solution.baselines["empirical"] == pytest.approx(1.8701, abs=1e-4)
    assert "which is minimax" in solution.comparison.findings[0].text
    each = losses(solution.estimator, solution.problem, [1e4, 3, 1, 1, 1e-3])
    assert each.mean() == pytest.approx(solution.upper, abs=4 * stats.sem(each))


def test_no_limits_give_a_rule_worse_than_james_stein():
    for solution in (trained(3, 6, 1e6), solved(3, 6, 1e12), solved(2, 10**5, 10)):
        problem = solution.problem
        assert solution.upper <= known_risk(problem, "james-stein")
        assert 0 < solution.lower < solution.upper
    assert solution.converged
    assert solved(3, 6, 1e12).outcome.status == "settled"


@given(st.integers(0, 1000), st.booleans())
def test_the_estimate_turns_with_the_data(seed, exact):
    solution = solved(2, 8, 16) if exact else trained(4, 3, 10, radius=40.0, center="mean")
    rng, problem = np.random.default_rng(seed), solution.problem
    rows = rng.standard_normal((problem.samples, problem.dim)) * 10.0 ** rng.integers(-3, 4)
    turn = np.linalg.qr(rng.standard_normal((problem.dim, problem.dim)))[0]
    expected = turn.T @ solution.estimator(rows) @ turn
    assert solution.estimator(rng.permutation(rows) @ turn) == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 1000))
def test_ledoit_wolf_is_scikit_learns(seed):
    rows = np.random.default_rng(seed).standard_normal((7, 4)) * [1, 2, 3, 9]
    expected = ledoit_wolf(rows, assume_centered=True)[0]
    assert baselines.ledoit_wolf(rows[None])[0] == pytest.approx(expected)
